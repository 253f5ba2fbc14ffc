//! Laws that hold for every chain of durations, on chains and frames that proptest draws.

use approx::assert_relative_eq;
use birdsong_duration::textbook::recurrences::{csdm, extended_csdm, ferguson};
use birdsong_duration::{Duration, SegmentModel, Shape};
use nalgebra::DMatrix;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::reference::assert_log_eq;

const MAX_SEGMENTS: usize = 6;

fn duration() -> impl Strategy<Value = Duration> {
    let self_loop = || prop_oneof![1 => Just(0.0), 4 => 0.05..0.8];
    let stack = vec(prop_oneof![1 => Just(0.0), 3 => 0.01..1.0], 1..12)
        .prop_map(|weights| Duration::ferguson(&[weights, vec![0.5]].concat(), 0.0));
    let plain = (1..6usize, self_loop())
        .prop_map(|(states, self_loop)| Duration::new(Shape::Csdm { states, self_loop }));
    let extended = (1..8usize, self_loop(), 0.05..1.0).prop_map(|(states, self_loop, enter)| {
        Duration::new(Shape::ExtendedCsdm {
            states,
            self_loop,
            enter,
            skip: true,
        })
    });
    prop_oneof![stack, plain, extended].prop_map(Result::unwrap)
}

/// A row of likelihoods for each segment.
fn likelihoods() -> impl Strategy<Value = DMatrix<f64>> {
    vec(prop::array::uniform::<_, MAX_SEGMENTS>(0.01..2.0), 1..40)
        .prop_map(|frames| DMatrix::from_vec(MAX_SEGMENTS, frames.len(), frames.concat()))
}

/// What flows out of a chain after each number of frames, by the textbook's recurrences.
fn outflow(chain: &[Duration], likelihoods: &DMatrix<f64>) -> Vec<f64> {
    let start = [vec![1.0], vec![0.0; likelihoods.ncols()]].concat();
    chain
        .iter()
        .zip(likelihoods.row_iter())
        .fold(start, |e, (duration, row)| {
            let b = Vec::from_iter(row.iter().copied());
            let f = match *duration.shape() {
                Shape::Ferguson { ref weights, .. } => ferguson(weights, &e, &b),
                Shape::Csdm { states, self_loop } => csdm(states, self_loop, &e, &b),
                Shape::ExtendedCsdm {
                    states,
                    self_loop,
                    enter,
                    ..
                } => extended_csdm(states, self_loop, enter, &e, &b),
                _ => unreachable!("no other shape is drawn"),
            };
            f.unwrap()
        })
}

fn model(chain: &[Duration]) -> SegmentModel {
    SegmentModel::chain(chain.iter().cloned().enumerate()).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_kernels_equal_the_recurrences(chain in vec(duration(), 1..=MAX_SEGMENTS), b in likelihoods()) {
        let (model, logs) = (model(&chain), b.map(f64::ln));
        for (frames, f) in outflow(&chain, &b).into_iter().enumerate() {
            assert_log_eq(model.log_likelihood(&logs.columns(0, frames)), f.ln());
        }
    }

    #[test]
    fn a_recurrence_gives_the_pmf_and_its_moments(duration in duration()) {
        let pmf = outflow(std::slice::from_ref(&duration), &DMatrix::repeat(1, 400, 1.0));
        let moment = |power: i32| (0..).zip(&pmf).map(|(d, p)| f64::from(d).powi(power) * p).sum::<f64>();
        assert_relative_eq!(&pmf[..30], &Vec::from_iter(duration.pmf_iter().take(30))[..], max_relative = 1e-11);
        assert_relative_eq!(moment(0), 1.0, epsilon = 1e-12);
        assert_relative_eq!(moment(1), duration.mean(), epsilon = 1e-10);
        assert_relative_eq!(moment(2) - moment(1).powi(2), duration.variance(), epsilon = 1e-9);
    }

    #[test]
    fn reversing_time_changes_neither_the_sum_nor_the_best_score(chain in vec(duration(), 1..=MAX_SEGMENTS), b in likelihoods()) {
        let (forward, logs) = (model(&chain), b.map(f64::ln));
        let backward = SegmentModel::chain(chain.into_iter().enumerate().rev()).unwrap();
        let reversed = DMatrix::from_fn(logs.nrows(), logs.ncols(), |row, t| logs[(row, logs.ncols() - 1 - t)]);
        let best = |model: &SegmentModel, logs| model.viterbi(logs).map(|best| best.log_probability);
        let [total, highest] = [forward.log_likelihood(&logs), best(&forward, &logs)].map(|log| log.unwrap_or(f64::NEG_INFINITY));
        assert_log_eq(backward.log_likelihood(&reversed), total);
        assert_log_eq(best(&backward, &reversed), highest);
        assert!(highest <= total + 1e-10);
    }
}

#[test]
fn the_recurrences_refuse_bad_input() {
    assert!(ferguson(&[], &[1.0], &[]).is_err() && csdm(0, 0.5, &[1.0], &[]).is_err());
    assert!(csdm(2, 0.5, &[1.0], &[1.0]).is_err());
    assert!(extended_csdm(2, 0.5, 0.5, &[1.0, 0.0], &[f64::NAN]).is_err());
}
