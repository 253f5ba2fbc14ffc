//! Laws that hold for every model, on models and frames that proptest draws.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::textbook::Trellis;
use birdsong_hmm::{Categorical, Emissions, Hmm, Parameters, Topology, Training};
use proptest::array::uniform;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{assert_all_close, assert_close, assert_never_falls, from_here};

const STATES: usize = 4;
const SYMBOLS: usize = 3;

/// A distribution in which each outcome is impossible with the probability `zeros`, but never all.
fn distribution<const N: usize>(zeros: f64) -> impl Strategy<Value = [f64; N]> {
    (uniform((0.01..1.0, prop::bool::weighted(zeros))), 0..N).prop_map(
        |(draws, sure): ([(f64, bool); N], _)| {
            let mut weights = draws.map(|(weight, is_zero)| weight * f64::from(!is_zero));
            weights[sure] = draws[sure].0;
            weights.map(|weight| weight / weights.iter().sum::<f64>())
        },
    )
}

/// Initial probabilities, transitions, and each state's probability of each symbol.
type Arrays = (
    [f64; STATES],
    [[f64; STATES]; STATES],
    [[f64; SYMBOLS]; STATES],
);

fn arrays(zeros: f64) -> impl Strategy<Value = Arrays> {
    (
        distribution(zeros),
        uniform(distribution(zeros)),
        uniform(distribution(0.0)),
    )
}

fn model((pi, a, b): &Arrays) -> Hmm<Categorical> {
    Hmm::new(
        Topology::from_rows(pi, a).unwrap(),
        Categorical::new(b).unwrap(),
    )
    .unwrap()
}

fn symbols() -> impl Strategy<Value = DMatrix<f64>> {
    vec(0..SYMBOLS, 1..30).prop_map(|symbols| Categorical::frames(&symbols))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_kernels_equal_the_loops_over_arrays(arrays in prop_oneof![arrays(0.0), arrays(0.5)], frames in symbols()) {
        let hmm = model(&arrays);
        let (topology, scores) = (hmm.topology(), hmm.emissions().log_likelihoods(&frames).unwrap());
        let b = scores.map(f64::exp);
        let trellis = Trellis::new(arrays.0, arrays.1, b.as_slice().as_chunks().0).unwrap();
        let logs = |table: Vec<[f64; STATES]>| Vec::from_iter(table.concat().into_iter().map(f64::ln));
        assert_close(hmm.log_likelihood(&frames).unwrap(), trellis.likelihood().unwrap().ln(), 1e-12);
        assert_all_close(topology.forward(&scores).unwrap().as_slice(), &logs(trellis.forward()), 1e-12);
        assert_all_close(topology.backward(&scores).unwrap().as_slice(), &logs(trellis.backward()), 1e-12);

        // Paths may tie, so the one from the arrays is held to the kernel's score.
        let (best, (path, probability)) = (hmm.viterbi(&frames).unwrap(), trellis.viterbi().unwrap());
        let step = |t: usize| if t == 0 { arrays.0[path[0]] } else { arrays.1[path[t - 1]][path[t]] };
        let walked: f64 = (0..path.len()).map(|t| step(t) * b[(path[t], t)]).product();
        assert_all_close(&[probability.ln(), walked.ln()], &[best.log_probability; 2], 1e-12);

        let posteriors = hmm.posteriors(&frames).unwrap();
        assert_all_close(posteriors.states.as_slice(), &trellis.gamma().unwrap().concat(), 1e-12);
        let (trained, (pi, a)) = (topology.reestimated(&posteriors.arc_counts).unwrap(), trellis.reestimated().unwrap());
        assert_all_close(&trained.initial_probabilities(), &pi, 1e-10);
        assert_all_close(trained.transition_matrix().unwrap().transpose().as_slice(), &a.concat(), 1e-10);
    }

    #[test]
    fn a_sequence_is_as_likely_as_all_its_continuations_together(arrays in arrays(0.3), frames in symbols()) {
        let hmm = model(&arrays);
        let longer = |symbol| frames.clone().insert_column(frames.ncols(), symbol as f64);
        let total: f64 = (0..SYMBOLS).map(|symbol| hmm.log_likelihood(&longer(symbol)).unwrap().exp()).sum();
        assert_close(total.ln(), hmm.log_likelihood(&frames).unwrap(), 1e-12);
    }

    #[test]
    fn training_never_lowers_the_likelihood(arrays in arrays(0.3), data in vec(symbols(), 1..4)) {
        let report = model(&arrays).train(&data, &Training { max_iterations: 8, ..Training::default() }).unwrap();
        assert_never_falls(&report);
    }

    #[test]
    fn a_stationary_start_looks_the_same_a_frame_later(arrays in arrays(0.0)) {
        let hmm = model(&arrays).with_stationary_start().unwrap();
        let pi = hmm.topology().initial_probabilities();
        let later = (0..STATES).map(|j| (0..STATES).map(|i| pi[i] * arrays.1[i][j]).sum());
        assert_all_close(&Vec::from_iter(later), &pi, 1e-14);
    }

    #[test]
    fn a_fixed_probability_survives_sorting_and_fitting(
        arrays in arrays(0.0),
        frames in symbols(),
        (from, to) in (0..STATES, 0..STATES),
        value in prop_oneof![Just(0.0), Just(1.0), 0.0..1.0],
    ) {
        let fixed = model(&arrays).fixing(&format!("transition[{from}][{to}]"), value).unwrap();
        let reversed = fixed.sorted_by(|state| -(state as f64)).unwrap();
        assert_close(reversed.log_likelihood(&frames).unwrap(), fixed.log_likelihood(&frames).unwrap(), 1e-12);
        let fitting = birdsong_hmm::Fitting { max_iterations: 3, ..from_here() };
        let fitted = reversed.fit([&frames], &fitting).unwrap().model;
        let [from, to] = [from, to].map(|state| STATES - 1 - state);
        assert_close(fitted.parameter(&format!("transition[{from}][{to}]")).unwrap(), value, 1e-12);
    }
}
