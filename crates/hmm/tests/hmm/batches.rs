//! Many sequences at once against one at a time.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;
use rand::RngExt;

use crate::support::*;

#[test]
fn batches_score_and_train_as_single_sequences_do() {
    let mut rng = rng(31);
    for (size, tiny) in [
        (1, 0.1),
        (2, 0.1),
        (3, 1e-40),
        (5, 0.1),
        (8, 1e-20),
        (9, 1e-44),
        (19, 0.01),
    ] {
        for topology in [
            barely_mixing(&mut rng, size, tiny),
            Topology::ergodic((0..size).map(|state| state / 2)).unwrap(),
        ] {
            let means =
                Vec::from_iter((0..topology.emission_count()).map(|mean| 5.0 * mean as f64));
            let mut hmm = Hmm::new(topology, unit_gaussians(&means)).unwrap();
            let mut sequence = |index: usize| {
                let length = if index % 9 == 4 {
                    2
                } else {
                    rng.random_range(20..40)
                };
                DMatrix::from_fn(1, length, |_, _| rng.random_range(-9.0..5.0 * size as f64))
            };
            let sequences = Vec::from_iter((0..27).map(&mut sequence));
            let (mut singly, mut statistics) = (hmm.clone(), hmm.statistics());
            for (frames, found) in sequences
                .iter()
                .zip(hmm.log_likelihood_batch(&sequences).unwrap())
            {
                let scores = hmm.emissions().log_likelihoods(frames).unwrap();
                assert_close(
                    found,
                    textbook::log_likelihood(hmm.topology(), &scores).unwrap(),
                    1e-11,
                );
                hmm.accumulate(&mut statistics, frames, Method::BaumWelch)
                    .unwrap();
            }
            let training = Training {
                max_iterations: 1,
                ..Training::default()
            };
            singly.update(&statistics, &training).unwrap();
            hmm.train(&sequences, &training).unwrap();
            let values = |hmm: &Hmm<DiagonalGaussians>| {
                let arcs = hmm.topology().arcs().iter().map(|arc| arc.probability);
                Vec::from_iter(arcs.chain(hmm.emissions().means().iter().copied()))
            };
            assert_all_close(&values(&hmm), &values(&singly), 1e-9);
        }
    }
}

#[test]
fn batches_keep_their_order_and_no_sequence_affects_another() {
    let rng = &mut rng(32);
    let large = barely_mixing(rng, 259, 1e-9);
    for topology in [
        Topology::left_to_right(0..2, 0.5).unwrap(),
        barely_mixing(rng, 3, 0.1),
        Topology::ergodic((0..257).map(|state| state % 7)).unwrap(),
        large.optional(0.3).unwrap(),
        large,
    ] {
        let lengths = [5, 4, 2, 5, 3, 5, 4, 5, 3, 3, 2, 3, 3, 3];
        let mut sources = lengths.map(|length| random_scores(rng, &topology, length, 30.0));
        sources[9].column_mut(1).add_scalar_mut(-1e13);
        let paths = topology.viterbi_batch(&sources).unwrap();
        let posteriors = topology.posteriors_batch(&sources).unwrap();
        assert_eq!((paths.len(), posteriors.len()), (14, 14));
        for ((scores, path), found) in sources.iter().zip(paths).zip(posteriors) {
            assert_eq!(path, topology.viterbi(scores).unwrap());
            let expected = topology.posteriors(scores).unwrap();
            assert_close(found.log_likelihood, expected.log_likelihood, 1e-12);
            assert_all_close(found.states.as_slice(), expected.states.as_slice(), 1e-12);
            assert_all_close(&found.arc_counts, &expected.arc_counts, 1e-12);
        }
    }
}

#[test]
fn a_batch_names_its_faulty_sequence_and_leaves_no_trace_of_it() {
    for (size, fault) in [
        (2, f64::NEG_INFINITY),
        (5, f64::NAN),
        (257, f64::NEG_INFINITY),
    ] {
        let topology = Topology::ergodic(0..size).unwrap();
        let mut sources = vec![DMatrix::zeros(size, 3); 16];
        sources[11].column_mut(2).fill(fault);
        for error in [
            topology.log_likelihood_batch(&sources).unwrap_err(),
            topology.viterbi_batch(&sources).unwrap_err(),
            topology.posteriors_batch(&sources).unwrap_err(),
        ] {
            assert!(error.to_string().contains("sequence 11"), "{error}");
        }
        // This thread's buffers now hold the fault, just beyond the end of a shorter sequence.
        assert!(topology.log_likelihood(&sources[11]).is_err());
        let shorter = topology.log_likelihood(&sources[11].columns(0, 2));
        assert_close(shorter.unwrap(), 0.0, 1e-13);
    }
}
