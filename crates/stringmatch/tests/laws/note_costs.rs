use approx::assert_relative_eq;
use birdsong_stringmatch::edit::{EditCosts, Operation};
use birdsong_stringmatch::notes::{Measure, Note, NoteCosts, Parabola};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::edit::cheapest_of_all_traces;

fn sounding() -> impl Strategy<Value = Note> {
    let coefficient = |limit: f64| prop_oneof![1 => Just(0.0), 4 => -limit..limit];
    (
        2..25usize,
        10.0..12.0,
        coefficient(0.05),
        coefficient(0.004),
    )
        .prop_map(|(frames, constant, linear, quadratic)| {
            Note::new(
                frames,
                Parabola {
                    constant,
                    linear,
                    quadratic,
                },
                1.0,
            )
            .unwrap()
        })
}

fn note() -> impl Strategy<Value = Note> {
    prop_oneof![3 => sounding(), 1 => (1..12usize).prop_map(|frames| Note::rest(frames).unwrap())]
}

/// The pitch at `points` evenly spaced times in each frame.
fn sample(run: &[Note], points: usize) -> Vec<Option<f64>> {
    let contour = |note: &Note| {
        let pitch = note.pitch();
        (0..note.frames() * points).map(move |k| Some(pitch?.at((k as f64 + 0.5) / points as f64)))
    };
    run.iter().flat_map(contour).collect()
}

/// Tries every whole-frame lag, giving the sampled differences to `shape`.
fn over_all_lags(a: &[Note], b: &[Note], points: usize, shape: impl Fn(Vec<f64>) -> f64) -> f64 {
    let mut sides = [sample(a, points), sample(b, points)];
    sides.sort_by_key(Vec::len);
    let [short, long] = sides;
    let at = |window: &[Option<f64>]| {
        let pairs = || window.iter().zip(&short);
        let mismatched = long.len() - pairs().filter(|(x, y)| x.is_some() == y.is_some()).count();
        let differences: Vec<f64> = pairs().filter_map(|(x, y)| Some((*x)? - (*y)?)).collect();
        let shape = if differences.is_empty() {
            0.0
        } else {
            shape(differences)
        };
        (mismatched as f64 + shape) / points as f64
    };
    long.windows(short.len())
        .step_by(points)
        .map(at)
        .fold(f64::INFINITY, f64::min)
}

fn transposed(tune: &[Note], octaves: f64) -> Vec<Note> {
    let shift = |note: &Note| match note.pitch() {
        Some(pitch) => Note::new(note.frames(), pitch - Parabola::level(-octaves), 1.0).unwrap(),
        None => *note,
    };
    tune.iter().map(shift).collect()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn absolute_difference_equals_the_full_search(a in note(), run in vec(note(), 1..4), clip in 0.05..1.5f64) {
        let expected = over_all_lags(&[a], &run, 1, |mut differences| {
            differences.sort_by(f64::total_cmp);
            let count = differences.len();
            let median = (differences[count / 2] + differences[(count - 1) / 2]) / 2.0;
            differences.iter().map(|value| ((value - median).abs() / clip).min(1.0)).sum()
        });
        let costs = NoteCosts::new(Measure::Absolute).with_mismatch_octaves(clip).unwrap();
        assert_relative_eq!(costs.cost(&[a], &run), expected, epsilon = 1e-8);
        assert_relative_eq!(costs.cost(&run, &[a]), expected, epsilon = 1e-8);
    }

    #[test]
    fn squared_error_equals_numerical_integration(a in note(), run in vec(note(), 1..4), unit in 0.05..1.5f64) {
        let expected = over_all_lags(&[a], &run, 100, |differences| {
            let mean = differences.iter().sum::<f64>() / differences.len() as f64;
            differences.iter().map(|value| ((value - mean) / unit).powi(2)).sum()
        });
        let costs = NoteCosts::new(Measure::Squared).with_mismatch_octaves(unit).unwrap();
        assert_relative_eq!(costs.cost(&[a], &run), expected, epsilon = 1e-9, max_relative = 1e-4);
        assert_relative_eq!(costs.cost(&run, &[a]), expected, epsilon = 1e-9, max_relative = 1e-4);
    }

    #[test]
    fn pruning_never_changes_the_edit_distance(a in vec(note(), 0..4), b in vec(note(), 0..5)) {
        for costs in Measure::ALL.map(NoteCosts::new) {
            let distance = costs.compare(&a, &b).unwrap().trace.distance;
            assert_relative_eq!(distance, cheapest_of_all_traces(&a, &b, &costs), epsilon = 1e-9);
        }
    }

    #[test]
    fn a_transposed_tune_has_no_pitch_variance(first in sounding(), more in vec(note(), 0..8), octaves in -1.0..1.0) {
        let tune = [vec![first], more].concat();
        for costs in Measure::ALL.map(NoteCosts::new) {
            let comparison = costs.compare(&tune, &transposed(&tune, octaves)).unwrap();
            let shift = comparison.transposition.unwrap();
            assert!(comparison.trace.distance < 1e-9 && shift.variance < 1e-18, "{comparison:?}");
            assert_relative_eq!(shift.mean, octaves, epsilon = 1e-9);
        }
    }

    #[test]
    fn a_note_split_in_two_costs_nothing(whole in sounding(), cut in any::<prop::sample::Index>()) {
        let (cut, pitch) = (1 + cut.index(whole.frames() - 1), whole.pitch().unwrap());
        let halves = [
            Note::new(cut, pitch, 1.0).unwrap(),
            Note::new(whole.frames() - cut, pitch.seen_from(cut as f64), 1.0).unwrap(),
        ];
        for costs in Measure::ALL.map(NoteCosts::new) {
            let split = costs.compare(&[whole], &halves).unwrap();
            let joined = costs.compare(&halves, &[whole]).unwrap();
            assert_eq!(split.trace.edits[0].operation(), Operation::Fragment);
            assert_eq!(joined.trace.edits[0].operation(), Operation::Consolidate);
            assert!(split.trace.distance < 1e-9 && joined.trace.distance < 1e-9);
            assert!(split.transposition.unwrap().mean.abs() < 1e-9);
        }
    }
}

fn level(frames: usize, octaves: f64) -> Note {
    Note::new(frames, Parabola::level(octaves), 1.0).unwrap()
}

#[test]
fn rhythm_compares_summed_lengths() {
    let costs = NoteCosts::new(Measure::Rhythm);
    let rest = Note::rest(3).unwrap();
    assert_eq!(
        costs.cost(&[level(10, 11.0)], &[level(4, 9.0), rest, level(5, 12.0)]),
        2.0
    );
    assert_eq!(costs.cost(&[level(3, 11.0)], &[rest]), 6.0);
}

#[test]
fn a_changed_interval_shows_in_the_variance_alone() {
    let costs = NoteCosts::new(Measure::Squared);
    let comparison = costs
        .compare(
            &[level(9, 11.0), level(5, 11.5)],
            &[level(9, 11.0), level(5, 12.0)],
        )
        .unwrap();
    let shift = comparison.transposition.unwrap();
    assert_eq!(
        (comparison.trace.distance, shift.mean, shift.variance),
        (0.0, 0.25, 0.0625)
    );
}

#[test]
fn an_empty_tune_is_as_far_as_the_other_is_long() {
    let comparison = NoteCosts::new(Measure::Absolute)
        .compare(&[], &[level(7, 11.0)])
        .unwrap();
    assert_eq!(
        (comparison.trace.distance, comparison.transposition),
        (7.0, None)
    );
}

#[cfg(feature = "serde")]
#[test]
fn stored_notes_and_costs_are_checked() {
    let stored = (
        vec![level(7, 11.1), Note::rest(2).unwrap()],
        NoteCosts::new(Measure::Squared),
    );
    let text = serde_json::to_string(&stored).unwrap();
    let load = |text: &str| serde_json::from_str::<(Vec<Note>, NoteCosts)>(text);
    assert_eq!(load(&text).unwrap(), stored);
    assert!(load(&text.replace("\"frames\":7", "\"frames\":0")).is_err());
    assert!(load(&text.replace("11.1", "1e300")).is_err());
    assert!(load(&text.replace("\"max_run\":5", "\"max_run\":999")).is_err());
}
