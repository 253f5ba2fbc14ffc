//! Forward, backward, posteriors and Viterbi against brute force, references and expansions.

use approx::assert_relative_eq;
use birdsong_duration::{
    Duration, Error, Expansion, Family, SegmentModel, Sigma, StackForm, Visit,
};
use nalgebra::DMatrix;
use rand::RngExt;

use crate::random::{self, for_seeds};
use crate::reference::{NEVER, Reference, all_walks, assert_log_eq, log_add};

#[test]
fn everything_equals_brute_force() {
    for_seeds(300, |rng| {
        let model = random::model(rng, 3, 3);
        let frames = rng.random_range(0..6);
        let logs = random::logs(rng, frames);
        let walks = all_walks(&model, &logs);
        let scores = || walks.iter().map(|walk| walk.log_probability);
        let total = scores().fold(NEVER, log_add);
        assert_log_eq(model.log_likelihood(&logs), total);
        assert_log_eq(
            model.viterbi(&logs).map(|best| best.log_probability),
            scores().fold(NEVER, f64::max),
        );
        assert_log_eq(
            model.posteriors(&logs).map(|found| found.log_likelihood),
            total,
        );
        let Ok(posteriors) = model.posteriors(&logs) else {
            return;
        };
        let mut occupancy = DMatrix::zeros(model.segments().len(), frames);
        let mut visits = vec![0.0; model.segments().len()];
        for walk in &walks {
            let weight = (walk.log_probability - total).exp();
            for &Visit {
                segment,
                start,
                end,
            } in &walk.visits
            {
                visits[segment] += weight;
                (start..end).for_each(|frame| occupancy[(segment, frame as usize)] += weight);
            }
        }
        assert!(
            (posteriors.occupancy - occupancy)
                .iter()
                .all(|error| error.abs() < 1e-10)
        );
        assert_relative_eq!(&posteriors.visits[..], &visits[..], epsilon = 1e-10);
    });
}

#[test]
fn forward_and_backward_equal_the_log_space_reference() {
    for_seeds(120, |rng| {
        let (model, logs) = (random::model(rng, 11, 14), random::logs(rng, 90));
        let total = Reference::total(&model, &logs);
        assert_log_eq(model.log_likelihood(&logs), total);
        assert_log_eq(
            model.posteriors(&logs).map(|found| found.log_likelihood),
            total,
        );
        assert_log_eq(
            birdsong_duration::textbook::log_likelihood(&model, &logs),
            total,
        );
    });
}

#[test]
fn viterbi_finds_the_best_score_and_a_path_that_has_it() {
    for_seeds(150, |rng| {
        let (model, logs) = (random::model(rng, 8, 10), random::logs(rng, 130));
        let best = Reference::best(&model, &logs, None);
        let mut decoder = model
            .decoder(u64::MAX)
            .with_check_interval(rng.random_range(1..150));
        let found = decoder
            .push(&logs)
            .and_then(|early| Ok((early, decoder.finish()?)));
        assert_log_eq(found.clone().map(|(_, rest)| rest.log_probability), best);
        if let Ok((early, rest)) = found {
            let path = [early, rest.visits].concat();
            assert_log_eq(Ok(Reference::best(&model, &logs, Some(&path))), best);
            assert_eq!(
                path.iter()
                    .map(|visit| visit.end - visit.start)
                    .sum::<u64>(),
                130
            );
        }
    });
}

#[test]
fn each_kernel_equals_its_expansion() {
    for_seeds(150, |rng| {
        let (model, logs) = (random::model(rng, 9, 20), random::logs(rng, 150));
        for form in [StackForm::ManyEntries, StackForm::ManyExits] {
            let Expansion {
                topology, segments, ..
            } = model.expand(form).unwrap();
            assert_eq!(topology.emitting_count(), model.states());
            assert_log_eq(
                model.log_likelihood(&logs),
                topology.log_likelihood(&logs).unwrap_or(NEVER),
            );
            let (Ok(ours), Ok(plain)) = (model.posteriors(&logs), topology.posteriors(&logs))
            else {
                continue;
            };
            let mut summed = DMatrix::zeros(model.segments().len(), logs.ncols());
            for (state, segment) in segments.iter().enumerate() {
                if let Some(segment) = *segment {
                    let mut row = summed.row_mut(segment);
                    row += plain.states.row(state);
                }
            }
            assert_relative_eq!(ours.occupancy, summed, epsilon = 1e-9);
        }
    });
}

#[test]
fn an_expanded_duration_has_its_pmf() {
    for_seeds(100, |rng| {
        let duration = random::duration(rng, 8);
        for form in [StackForm::ManyEntries, StackForm::ManyExits] {
            let topology = duration.expand(0, form).unwrap();
            for (frames, pmf) in duration.pmf_iter().enumerate().take(20).skip(1) {
                let found = topology
                    .log_likelihood(&DMatrix::zeros(1, frames))
                    .unwrap_or(NEVER);
                assert_relative_eq!(found.exp(), pmf, epsilon = 0.0, max_relative = 1e-11);
            }
        }
    });
}

#[test]
fn a_topology_read_as_segments_keeps_its_likelihood() {
    for_seeds(40, |rng| {
        let (model, logs) = (random::model(rng, 4, 5), random::logs(rng, 40));
        let plain =
            SegmentModel::from_topology(&model.expand(StackForm::default()).unwrap().topology)
                .unwrap();
        assert_eq!(plain.segments().len(), model.states());
        assert_log_eq(
            plain.log_likelihood(&logs),
            model.log_likelihood(&logs).unwrap_or(NEVER),
        );
    });
}

/// A forward pass with one scale factor a frame loses these paths to underflow.
#[test]
fn a_state_far_behind_is_not_lost() {
    let long = 1e9;
    let chain = [
        (0, Duration::self_loop(2.0).unwrap()),
        (1, Duration::self_loop(long).unwrap()),
    ];
    let gaussians = |second: f64, input: &[f64]| {
        DMatrix::from_fn(2, input.len(), |state, frame| {
            -0.5 * ((input[frame] - second * state as f64).powi(2) + std::f64::consts::TAU.ln())
        })
    };
    // The expected values are a plain HMM's, which pays nothing to leave its last state.
    let model = SegmentModel::chain(chain.clone()).unwrap();
    let found = model.log_likelihood(&gaussians(40.0, &[0.0; 10])).unwrap() + long.ln();
    assert_relative_eq!(found, -815.43, epsilon = 0.005);

    let logs = gaussians(10.0, &[&[0.0][..], &[10.0; 20], &[0.0; 100]].concat());
    let first_only = SegmentModel::chain(chain[..1].to_vec()).unwrap();
    let either = log_add(
        first_only.log_likelihood(&logs).unwrap() + 2f64.ln(),
        model.log_likelihood(&logs).unwrap() + long.ln(),
    );
    assert_relative_eq!(either, -1194.37, epsilon = 0.005);
    let late = model.viterbi(&logs).unwrap();
    assert_eq!(late.visits[1].start, 120);
}

/// Viterbi over sub-states scores every split of the frames alike, and so cannot find this.
#[test]
fn csdm_places_a_boundary_by_its_durations_alone() {
    let chain = [
        Duration::csdm_with_states(50.0, 20),
        Duration::csdm_with_states(100.0, 40),
    ];
    let model = SegmentModel::chain(chain.map(|duration| (0, duration.unwrap()))).unwrap();
    let boundary = model.viterbi(&DMatrix::zeros(1, 150)).unwrap().visits[1].start;
    assert!((49..=51).contains(&boundary), "{boundary}");
}

#[test]
fn a_compound_may_last_far_beyond_its_mean() {
    for family in [Family::Csdm, Family::ExtendedCsdm] {
        let duration = Duration::nearest(family, 12.0, Sigma(9.0))
            .unwrap()
            .without_skip();
        let model = SegmentModel::chain([(0, duration.clone()), (1, duration.clone())]).unwrap();
        let logs = DMatrix::from_fn(2, 2500, |row, frame| {
            if (frame >= 1500) == (row == 1) {
                0.0
            } else {
                -4.0
            }
        });
        let best = model.viterbi(&logs).unwrap();
        assert_eq!(
            best.visits[1],
            Visit {
                segment: 1,
                start: 1500,
                end: 2500
            }
        );
        let expected = duration.pmf(1500).ln() + duration.pmf(1000).ln();
        assert_relative_eq!(best.log_probability, expected, max_relative = 1e-12);
    }
}

#[test]
fn a_huge_penalty_acts_as_an_impossible_frame() {
    for_seeds(60, |rng| {
        let (model, logs) = (random::model(rng, 6, 6), random::logs(rng, 80));
        let floored = logs.map(|log| log.max(-1e30));
        if let Ok(best) = model.viterbi(&logs) {
            assert_log_eq(
                model.viterbi(&floored).map(|found| found.log_probability),
                best.log_probability,
            );
            assert_log_eq(
                model.log_likelihood(&floored),
                model.log_likelihood(&logs).unwrap(),
            );
        }
    });
}

#[test]
fn posteriors_add_up_to_one_all_along_a_long_sequence() {
    for_seeds(8, |rng| {
        let model = random::model(rng, 5, 6);
        let logs = DMatrix::from_fn(random::EMISSIONS, 30_000, |_, _| {
            rng.random_range(-8.0..0.0)
        });
        match model.posteriors(&logs) {
            Ok(found) => assert!(
                found
                    .occupancy
                    .row_sum()
                    .iter()
                    .all(|sum| (sum - 1.0).abs() < 1e-10)
            ),
            Err(error) => {
                assert_eq!(error, Error::Impossible { frames: 30_000 });
                assert!(model.viterbi(&logs).is_err());
            }
        }
    });
}
