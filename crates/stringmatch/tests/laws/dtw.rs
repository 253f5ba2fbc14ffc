use approx::assert_relative_eq;
use birdsong_stringmatch::dtw::{self, Alignment, Constraint, FrameSearch};
use birdsong_stringmatch::{Error, Match};
use nalgebra::DMatrix;
use proptest::collection::vec;
use proptest::prelude::*;

/// Whole numbers, so that sums are exact and ties are common.
pub fn gap(x: &u8, y: &u8) -> f64 {
    x.abs_diff(*y).into()
}

fn obeys(path: &[(usize, usize)], a: &[u8], b: &[u8], constraint: Constraint) -> bool {
    let steps: Vec<_> = path
        .windows(2)
        .map(|pair| (pair[1].0 - pair[0].0, pair[1].1 - pair[0].1))
        .collect();
    let unit_steps = steps.iter().all(|step| matches!(step, (0, 1) | (1, 0 | 1)));
    match constraint {
        Constraint::Unconstrained => unit_steps,
        Constraint::Band(radius) => {
            unit_steps && path.iter().all(|(i, j)| i.abs_diff(*j) <= radius)
        }
        Constraint::WidenedBand(radius) => {
            // Near the diagonal through the first pair, that through the last, or between them.
            let (radius, last) = (radius as isize, b.len() as isize - a.len() as isize);
            let lags = last.min(0) - radius..=last.max(0) + radius;
            unit_steps
                && path
                    .iter()
                    .all(|&(i, j)| lags.contains(&(j as isize - i as isize)))
        }
        Constraint::FactorOfTwo => {
            steps.iter().all(|step| matches!(step, (1, 0..=2)))
                && steps.windows(2).all(|pair| pair != [(1, 0), (1, 0)])
        }
    }
}

fn path_cost(path: &[(usize, usize)], a: &[u8], b: &[u8]) -> f64 {
    path.iter().map(|&(i, j)| gap(&a[i], &b[j])).sum()
}

fn cheapest_of_all_paths(a: &[u8], b: &[u8], constraint: Constraint) -> Option<f64> {
    let mut open = vec![vec![(0, 0)]];
    let mut costs = Vec::new();
    while let Some(path) = open.pop() {
        let (i, j) = path[path.len() - 1];
        if i >= a.len() || j >= b.len() || !obeys(&path, a, b, constraint) {
            continue;
        }
        if (i + 1, j + 1) == (a.len(), b.len()) {
            costs.push(path_cost(&path, a, b));
        }
        for next in [(i, j + 1), (i + 1, j), (i + 1, j + 1), (i + 1, j + 2)] {
            open.push([&path[..], &[next]].concat());
        }
    }
    costs.into_iter().reduce(f64::min)
}

fn check_path(alignment: &Alignment, a: &[u8], b: &[u8], constraint: Constraint) {
    assert!(obeys(&alignment.path, a, b, constraint), "{alignment:?}");
    assert_eq!(path_cost(&alignment.path, a, b), alignment.distance);
    assert_eq!(alignment.path[0].0, 0);
    assert_eq!(alignment.path.last().unwrap().0, a.len() - 1);
}

fn search_constraints() -> impl Strategy<Value = Constraint> {
    prop_oneof![
        Just(Constraint::Unconstrained),
        Just(Constraint::FactorOfTwo)
    ]
}

pub fn constraints(widest: usize) -> impl Strategy<Value = Constraint> {
    prop_oneof![
        2 => search_constraints(),
        1 => (0..widest).prop_map(Constraint::Band),
        1 => (0..widest).prop_map(Constraint::WidenedBand),
    ]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn distance_is_that_of_the_cheapest_path(
        a in vec(0..9u8, 1..7), b in vec(0..9u8, 1..7), constraint in constraints(4),
    ) {
        let no_path = Error::LengthsTooDifferent { first: a.len(), second: b.len() };
        let expected = cheapest_of_all_paths(&a, &b, constraint).ok_or(no_path);
        assert_eq!(dtw::distance(&a, &b, constraint, gap), expected);
        assert_eq!(dtw::align(&a, &b, constraint, gap).map(|found| found.distance), expected);
    }

    #[test]
    fn long_paths_are_legal_and_cost_their_distance(
        a in vec(0..9u8, 40..90), b in vec(0..9u8, 46..80), constraint in constraints(40),
    ) {
        let distance = dtw::distance(&a, &b, constraint, gap);
        let alignment = dtw::align(&a, &b, constraint, gap);
        assert_eq!(distance, alignment.clone().map(|found| found.distance));
        if let Ok(alignment) = alignment {
            check_path(&alignment, &a, &b, constraint);
            assert_eq!(alignment.path[0].1, 0);
            assert_eq!(alignment.path.last().unwrap().1, b.len() - 1);
        }
    }

    #[test]
    fn each_match_is_the_nearest_of_the_stretches_that_are_left(
        a in vec(0..9u8, 1..8), b in vec(0..9u8, 4..24), count in 1..9usize,
        constraint in search_constraints(),
    ) {
        let spans = (1..=b.len()).flat_map(|end| (0..end).rev().map(move |start| start..end));
        let mut all: Vec<Match> = spans
            .filter_map(|span| Some(Match { distance: dtw::distance(&a, &b[span.clone()], constraint, gap).ok()?, span }))
            .collect();
        all.sort_by(|x, y| x.distance.total_cmp(&y.distance));
        let mut expected: Vec<Match> = Vec::new();
        for next in all {
            if expected.iter().all(|taken| taken.span.end <= next.span.start || next.span.end <= taken.span.start) {
                expected.push(next);
            }
        }
        expected.truncate(count);
        assert_eq!(dtw::best_matches(&a, &b, count, constraint, gap).unwrap(), expected);
        assert_eq!(dtw::search(&a, &b, constraint, gap).unwrap(), expected[0]);
        let alignment = dtw::search_path(&a, &b, constraint, gap).unwrap();
        assert_eq!(alignment.distance, expected[0].distance);
        check_path(&alignment, &a, &b, constraint);
    }

    #[test]
    fn frame_search_equals_the_generic_search(
        a in vec(any::<[i8; 3]>(), 1..12), b in vec(any::<[i8; 3]>(), 6..100),
        constraint in search_constraints(),
    ) {
        let matrix = |frames: &[[i8; 3]]| DMatrix::from_fn(3, frames.len(), |row, frame| f32::from(frames[frame][row]));
        let euclidean = |x: &[i8; 3], y: &[i8; 3]| {
            x.iter().zip(y).map(|(&x, &y)| (f64::from(x) - f64::from(y)).powi(2)).sum::<f64>().sqrt()
        };
        let expected = dtw::search(&a, &b, constraint, euclidean).unwrap();
        let found = FrameSearch::new(&matrix(&b)).find(&matrix(&a), constraint).unwrap();
        assert_relative_eq!(found.distance, expected.distance, max_relative = 1e-6);
        assert_eq!(found.span, expected.span);
    }
}

#[test]
fn factor_of_two_keeps_the_route_that_a_single_table_loses() {
    // The best route to (2, 1) holds column 1, but only the dearer one may hold it for row 3.
    let costs = [[0.0, 9.0], [1.0, 0.0], [9.0, 0.0], [9.0, 0.0]];
    let found = dtw::align(
        &costs,
        &[0, 1],
        Constraint::FactorOfTwo,
        |row, &j: &usize| row[j],
    )
    .unwrap();
    assert_eq!(found.path, [(0, 0), (1, 0), (2, 1), (3, 1)]);
    assert_eq!(found.distance, 1.0);
}

#[test]
fn a_match_may_be_many_times_as_long_as_its_template() {
    let sequence = [&[7, 7, 1][..], &[5; 60], &[9, 7]].concat();
    let found = dtw::search(&[1, 5, 9], &sequence, Constraint::Unconstrained, gap).unwrap();
    assert_eq!((found.distance, found.span), (0.0, 2..64));
}

#[test]
fn bad_input_is_named() {
    for constraint in [Constraint::Unconstrained, Constraint::FactorOfTwo] {
        let errors = |a: &[u8], b: &[u8], cost: f64| {
            [
                dtw::distance(a, b, constraint, |_, _| cost).unwrap_err(),
                dtw::align(a, b, constraint, |_, _| cost).unwrap_err(),
                dtw::search(a, b, constraint, |_, _| cost).unwrap_err(),
            ]
        };
        assert_eq!(errors(&[], &[1], 0.0), [const { Error::Empty }; 3]);
        assert_eq!(errors(&[1], &[], 0.0), [const { Error::Empty }; 3]);
        assert_eq!(
            errors(&[1; 40], &[1; 40], f64::NAN),
            [const { Error::InvalidCost }; 3]
        );
        assert_eq!(errors(&[1], &[1], -1.0), [const { Error::InvalidCost }; 3]);
        assert_eq!(
            errors(&[1], &[1], f64::INFINITY),
            [const { Error::NoFiniteAlignment }; 3]
        );
    }
    assert_eq!(
        dtw::search(&[1], &[1], Constraint::Band(1), gap),
        Err(Error::BandInSearch)
    );
    assert_eq!(
        dtw::search(&[1; 5], &[1; 2], Constraint::FactorOfTwo, gap),
        Err(Error::LengthsTooDifferent {
            first: 5,
            second: 2
        })
    );
    let huge = [(); 1 << 24];
    let refused = dtw::align(&huge, &huge, Constraint::Unconstrained, |(), ()| 0.0);
    assert!(matches!(refused, Err(Error::TooLarge { .. })));
    let search = FrameSearch::new(&DMatrix::zeros(2, 4));
    assert_eq!(
        search.find(&DMatrix::zeros(3, 4), Constraint::Unconstrained),
        Err(Error::DimensionMismatch {
            template: 3,
            sequence: 2
        })
    );
}
