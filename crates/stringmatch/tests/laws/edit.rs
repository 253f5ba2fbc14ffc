use birdsong_stringmatch::Error;
use birdsong_stringmatch::edit::{self, EditCosts, Levenshtein, Operation, Trace};
use proptest::collection::vec;
use proptest::prelude::*;

/// Arbitrary costs, neither symmetric nor metric, with some runs forbidden.
#[derive(Debug)]
struct Scrambled {
    salt: u32,
    max_run: usize,
}

impl EditCosts<u8> for Scrambled {
    fn cost(&self, from: &[u8], to: &[u8]) -> f64 {
        let items = from.iter().chain(&[9]).chain(to);
        let hash = items.fold(self.salt, |hash, &item| {
            (hash ^ u32::from(item)).wrapping_mul(2_654_435_761)
        });
        match hash >> 28 {
            15 if from.len() + to.len() > 1 => f64::INFINITY,
            cost => cost.into(),
        }
    }

    fn max_run(&self) -> usize {
        self.max_run
    }

    fn cost_up_to(&self, from: &[u8], to: &[u8], limit: f64) -> f64 {
        self.cost(from, to).min(limit + 0.5)
    }
}

fn scrambled() -> impl Strategy<Value = Scrambled> {
    (any::<u32>(), 1..5usize).prop_map(|(salt, max_run)| Scrambled { salt, max_run })
}

fn is_edit(taken: usize, given: usize, max_run: usize) -> bool {
    taken + given == 1 || (taken.min(given) == 1 && taken.max(given) <= max_run)
}

pub fn cheapest_of_all_traces<T>(a: &[T], b: &[T], costs: &impl EditCosts<T>) -> f64 {
    if a.is_empty() && b.is_empty() {
        return 0.0;
    }
    (0..=a.len())
        .flat_map(|taken| (0..=b.len()).map(move |given| (taken, given)))
        .filter(|&(taken, given)| is_edit(taken, given, costs.max_run()))
        .map(|(i, j)| {
            costs.cost(&a[..i], &b[..j]) + cheapest_of_all_traces(&a[i..], &b[j..], costs)
        })
        .fold(f64::INFINITY, f64::min)
}

#[test]
fn the_diagonal_method_gives_the_distance_of_the_table() {
    let word = |code: u32| Vec::from_iter((0..code.ilog2()).map(|bit| code >> bit & 1));
    for (a, b) in (1..64).flat_map(|a| (1..64).map(move |b| (word(a), word(b)))) {
        assert_eq!(
            Ok(Levenshtein::distance(&a, &b) as f64),
            edit::distance(&a, &b, &Levenshtein)
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn distance_is_that_of_the_cheapest_trace(
        a in vec(0..4u8, 0..6), b in vec(0..4u8, 0..6), costs in scrambled(),
    ) {
        assert_eq!(edit::distance(&a, &b, &costs), Ok(cheapest_of_all_traces(&a, &b, &costs)));
    }

    #[test]
    fn a_trace_covers_both_sequences_and_costs_its_distance(
        a in vec(0..4u8, 0..30), b in vec(0..4u8, 0..30), costs in scrambled(),
    ) {
        let Trace { distance, edits } = edit::trace(&a, &b, &costs).unwrap();
        assert_eq!(edit::distance(&a, &b, &costs), Ok(distance));
        assert_eq!(edits.iter().map(|edit| edit.cost).sum::<f64>(), distance);
        assert!(edits.iter().flat_map(|edit| edit.from.clone()).eq(0..a.len()));
        assert!(edits.iter().flat_map(|edit| edit.to.clone()).eq(0..b.len()));
        assert!(edits.iter().all(|edit| is_edit(edit.from.len(), edit.to.len(), costs.max_run)));
    }

    #[test]
    fn search_finds_the_nearest_of_all_stretches(
        a in vec(0..4u8, 0..6), b in vec(0..4u8, 0..12), costs in scrambled(),
    ) {
        let spans = (0..=b.len()).flat_map(|end| (0..=end).map(move |start| start..end));
        let expected = spans.map(|span| edit::distance(&a, &b[span], &costs).unwrap()).reduce(f64::min);
        let found = edit::search(&a, &b, &costs).unwrap();
        assert_eq!(Some(found.distance), expected);
        assert_eq!(edit::distance(&a, &b[found.span], &costs), Ok(found.distance));
    }
}

#[test]
fn levenshtein_names_its_operations() {
    let operations = |a: &[u8], b: &[u8]| -> Vec<_> {
        let edits = edit::trace(a, b, &Levenshtein).unwrap().edits;
        edits
            .iter()
            .filter(|edit| edit.cost > 0.0)
            .map(edit::Edit::operation)
            .collect()
    };
    assert_eq!(
        operations(b"kitten", b"sitting"),
        [
            Operation::Substitute,
            Operation::Substitute,
            Operation::Insert
        ]
    );
    assert_eq!(operations(b"swift", b"sift"), [Operation::Delete]);
}

#[test]
fn bad_input_is_named() {
    let constant = |cost: f64| edit::trace(&[1], &[2], &|_: &[u8], _: &[u8]| cost);
    assert_eq!(constant(f64::NAN), Err(Error::InvalidCost));
    assert_eq!(constant(-1.0), Err(Error::InvalidCost));
    assert_eq!(constant(f64::INFINITY), Err(Error::NoFiniteAlignment));
    let no_runs = edit::distance(
        &[1],
        &[2],
        &Scrambled {
            salt: 0,
            max_run: 0,
        },
    );
    assert!(matches!(
        no_runs,
        Err(Error::InvalidValue {
            name: "max_run",
            ..
        })
    ));
    let huge = [(); 1 << 20];
    assert!(matches!(
        edit::trace(&huge, &huge, &Levenshtein),
        Err(Error::TooLarge { .. })
    ));
}
