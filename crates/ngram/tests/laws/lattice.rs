use birdsong_ngram::{Counts, Error, Lattice, Link, MAX_SYMBOL, Ngram};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::assert_mean_counts;

fn links() -> impl Strategy<Value = Vec<(Link, f64)>> {
    let link =
        (0..6usize, 1..3usize, 0..3u32, -3.0..3.0).prop_map(|(start, length, symbol, weight)| {
            (
                Link {
                    start,
                    end: start + length,
                    symbol,
                },
                weight,
            )
        });
    vec(link, 1..24)
}

fn all_paths(links: &[(Link, f64)], from: usize, to: usize) -> Vec<(Vec<u32>, f64)> {
    if from == to {
        return vec![(Vec::new(), 1.0)];
    }
    let mut paths = Vec::new();
    for (link, log_weight) in links.iter().filter(|(link, _)| link.start == from) {
        for (rest, weight) in all_paths(links, link.end, to) {
            paths.push((
                [vec![link.symbol], rest].concat(),
                weight * log_weight.exp(),
            ));
        }
    }
    paths
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn expected_counts_equal_enumeration(links in links(), max_order in 1..=6usize) {
        let first = links.iter().map(|(link, _)| link.start).min().unwrap();
        let last = links.iter().map(|(link, _)| link.end).max().unwrap();
        let paths = all_paths(&links, first, last);
        match Lattice::new(links) {
            Ok(lattice) => assert_mean_counts(&lattice.expected_counts(max_order, 0.0).unwrap(), &paths, max_order),
            Err(error) => assert_eq!((error, paths.len()), (Error::NoPath, 0)),
        }
    }

    #[test]
    fn pruning_only_takes_away_what_is_unlikely(links in links()) {
        if let Ok(lattice) = Lattice::new(links) {
            let [exact, pruned] = [0.0, 0.05].map(|least| lattice.expected_counts(3, least).unwrap());
            assert!(pruned.iter().all(|(ngram, count)| (0.05..=exact.get(ngram) + 1e-12).contains(&count)));
            // There are six places, and a trigram is pruned at each of its three links.
            assert!(exact.iter().all(|(ngram, count)| count - pruned.get(ngram) < 18.0 * 0.05));
        }
    }

    #[test]
    fn plain_symbols_are_one_path(symbols in vec(any::<char>(), 0..12), max_order in 1..=6usize) {
        let path = (symbols.iter().map(|&symbol| symbol.into()).collect(), 1.0);
        assert_mean_counts(&Counts::of_symbols(&symbols, max_order).unwrap(), &[path], max_order);
    }

    #[test]
    fn an_ngram_keeps_its_symbols(symbols in vec(prop_oneof![Just(0), Just(MAX_SYMBOL), 0..MAX_SYMBOL], 1..=6)) {
        assert!(Ngram::new(&symbols).unwrap().symbols().eq(symbols));
    }
}

#[test]
fn a_long_lattice_does_not_underflow() {
    let both = |start| {
        [0, 1].map(|symbol| {
            (
                Link {
                    start,
                    end: start + 1,
                    symbol,
                },
                -50.0,
            )
        })
    };
    let counts = Lattice::new((0..40_000).flat_map(both))
        .unwrap()
        .expected_counts(2, 0.01)
        .unwrap();
    approx::assert_relative_eq!(
        counts.get(Ngram::new(&[0u8, 1]).unwrap()),
        39_999.0 / 4.0,
        max_relative = 1e-5
    );
}

#[test]
fn bad_input_is_refused() {
    let link = Link {
        start: 0,
        end: 1,
        symbol: 0,
    };
    assert!(Lattice::new([(Link { end: 0, ..link }, 0.0)]).is_err());
    assert!(
        Lattice::new([(
            Link {
                symbol: u32::MAX,
                ..link
            },
            0.0
        )])
        .is_err()
    );
    assert!(Lattice::new([(link, f64::NAN)]).is_err());
    assert_eq!(
        Lattice::new([(link, f64::NEG_INFINITY)]),
        Err(Error::NoPath)
    );
    let empty = Lattice::new([]).unwrap();
    assert!(empty.expected_counts(3, 0.0).unwrap().is_empty());
    assert!(empty.expected_counts(7, 0.0).is_err() && empty.expected_counts(3, f64::NAN).is_err());
    assert!(Counts::of_symbols(b"abc", 0).is_err());
}
