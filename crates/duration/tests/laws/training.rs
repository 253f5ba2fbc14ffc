//! Baum-Welch.

use approx::assert_relative_eq;
use birdsong_duration::{
    Duration, DurationTraining, Error, Family, Node, SegmentModel, Shape, Sigma, Training, Variance,
};
use birdsong_hmm::{DiagonalGaussians, Stop};
use nalgebra::DMatrix;
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};

use crate::random::{self, EMISSIONS, for_seeds};
use crate::reference::{all_walks, log_add};

fn training(durations: DurationTraining) -> Training {
    Training {
        durations,
        ..Training::default()
    }
}

/// Gaussians a little off those that [`random::frames`] draws from.
fn rough_emissions() -> DiagonalGaussians {
    let means = DMatrix::from_fn(1, EMISSIONS, |_, emission| emission as f64 + 0.2);
    DiagonalGaussians::new(means, DMatrix::repeat(1, EMISSIONS, 0.2)).unwrap()
}

fn sample(
    rng: &mut ChaCha12Rng,
    model: &SegmentModel,
    count: usize,
    noise: f64,
) -> Vec<DMatrix<f64>> {
    let mut one = |_| {
        let path = random::path(rng, model);
        random::frames(rng, model, &path, noise)
    };
    (0..count).map(&mut one).collect()
}

#[test]
fn an_update_matches_the_counts_of_brute_force() {
    for_seeds(300, |rng| {
        let model = random::model(rng, 3, 3);
        let logs = DMatrix::from_fn(EMISSIONS, 5, |_, _| rng.random_range(-2.0..0.0));
        let options = Training {
            min_sigma: 0.0,
            ..training(DurationTraining::Free)
        };
        let mut counts = model.statistics(&options);
        let Ok(total) = model.accumulate(&mut counts, &logs, |_, _| ()) else {
            return;
        };
        let (updated, _) = model.updated(&counts, &options).unwrap();

        let walks = all_walks(&model, &logs);
        assert_relative_eq!(
            total,
            walks
                .iter()
                .map(|w| w.log_probability)
                .fold(f64::MIN, log_add),
            epsilon = 1e-10
        );
        let mut taken = vec![0.0; model.arcs().len()];
        let mut lengths = vec![[0.0; 6]; model.segments().len()];
        for walk in &walks {
            let weight = (walk.log_probability - total).exp();
            walk.arcs.iter().for_each(|&arc| taken[arc] += weight);
            walk.visits.iter().for_each(|visit| {
                lengths[visit.segment][(visit.end - visit.start) as usize] += weight
            });
        }
        for (arc, count) in updated.arcs().iter().zip(&taken) {
            let rivals = model
                .arcs()
                .iter()
                .zip(&taken)
                .filter(|(rival, _)| rival.from == arc.from);
            let leaving: f64 = rivals.map(|(_, count)| count).sum();
            if leaving > 1e-3 {
                assert_relative_eq!(arc.probability, count / leaving, epsilon = 1e-9);
            }
        }
        for (segment, histogram) in updated.segments().iter().zip(&lengths) {
            let visits: f64 = histogram.iter().sum();
            let moment = |power| {
                (0..)
                    .zip(histogram)
                    .map(|(k, count)| f64::from(k).powi(power) * count / visits)
                    .sum::<f64>()
            };
            if visits < 1e-3 || moment(1) < 1.01 {
                continue;
            }
            let duration = &segment.duration;
            assert_relative_eq!(duration.mean(), moment(1), epsilon = 1e-6);
            let sigma = (moment(2) - moment(1).powi(2)).max(0.0).sqrt();
            match duration.shape() {
                Shape::Ferguson { weights, .. } => {
                    for (weight, count) in weights[..weights.len() - 1].iter().zip(histogram) {
                        assert_relative_eq!(*weight, count / visits, epsilon = 1e-9);
                    }
                }
                Shape::ExtendedCsdm { skip: true, .. } if sigma > 0.8 => {
                    assert_relative_eq!(duration.sigma(), sigma, epsilon = 1e-6);
                }
                _ => {}
            }
        }
    });
}

#[test]
fn em_never_lowers_the_likelihood() {
    for_seeds(60, |rng| {
        let model = random::model(rng, 4, 6);
        let mut sequences = sample(rng, &model, 4, 0.9);
        sequences.retain(|frames| frames.ncols() < 400);
        for durations in [
            DurationTraining::Frozen,
            DurationTraining::Mean,
            DurationTraining::Free,
        ] {
            let relevance = f64::from(rng.random_range(0..2));
            let options = Training {
                max_iterations: 6,
                tolerance: 0.0,
                relevance,
                ..training(durations)
            };
            let mut trained = model.clone();
            let Ok(report) = trained.train(&mut rough_emissions(), &sequences, &options) else {
                return assert!(sequences.is_empty());
            };
            assert_ne!(report.stop, Stop::LikelihoodFell);
            assert!(
                report
                    .objectives
                    .windows(2)
                    .all(|pair| pair[1] >= pair[0] - 1e-8)
            );
            if durations == DurationTraining::Frozen {
                assert_eq!(trained.segments(), model.segments());
            }
        }
    });
}

/// A note, perhaps a second one, and a gap, over and over.
fn song(durations: [Duration; 3], second: f64) -> SegmentModel {
    let mut builder = SegmentModel::builder();
    let mut emissions = 0..;
    let [first, other, gap] =
        durations.map(|duration| builder.segment(emissions.next().unwrap(), duration));
    builder
        .arc(Node::Start, first, 1.0)
        .arc(first, other, second)
        .arc(first, gap, 1.0 - second);
    builder
        .arc(other, gap, 1.0)
        .arc(gap, first, 0.9)
        .arc(gap, Node::End, 0.1);
    builder.build().unwrap()
}

fn song_of(family: Family, shapes: [(f64, f64); 3], second: f64) -> SegmentModel {
    song(
        shapes.map(|(mean, sigma)| {
            Duration::nearest(family, mean, Sigma(sigma))
                .unwrap()
                .without_skip()
        }),
        second,
    )
}

#[test]
fn free_training_recovers_the_parameters() {
    for family in Family::ALL {
        let truth = song_of(family, [(30.0, 3.0), (12.0, 4.0), (18.0, 5.0)], 0.3);
        let sequences = sample(&mut ChaCha12Rng::seed_from_u64(1), &truth, 100, 0.6);
        let (mut model, mut emissions) =
            (song_of(family, [(20.0, 9.0); 3], 0.5), rough_emissions());
        let report = model
            .train(
                &mut emissions,
                &sequences,
                &training(DurationTraining::Free),
            )
            .unwrap();
        assert_eq!(report.stop, Stop::Converged);
        for (found, truth) in model.segments().iter().zip(truth.segments()) {
            assert_relative_eq!(
                found.duration.mean(),
                truth.duration.mean(),
                max_relative = 0.12
            );
            assert_relative_eq!(
                found.duration.sigma(),
                truth.duration.sigma(),
                max_relative = 0.15
            );
        }
        assert_relative_eq!(model.arcs()[1].probability, 0.3, epsilon = 0.05);
        assert_relative_eq!(
            emissions.means().as_slice(),
            &[0.0, 1.0, 2.0][..],
            epsilon = 0.03
        );
    }
}

#[test]
fn free_training_recovers_a_pmf_with_a_skip_and_a_tail() {
    let with = |middle: Duration| {
        song(
            [
                Duration::gaussian(5.0, Sigma(1.0)).unwrap(),
                middle,
                Duration::self_loop(3.0).unwrap(),
            ],
            1.0,
        )
    };
    let truth = Duration::ferguson(&[0.2, 0.05, 0.4, 0.05, 0.3], 0.7).unwrap();
    let sequences = sample(
        &mut ChaCha12Rng::seed_from_u64(2),
        &with(truth.clone()),
        300,
        0.4,
    );
    let mut model = with(Duration::ferguson(&[1.0; 5], 0.2).unwrap());
    let options = Training {
        frozen_durations: vec![0],
        ..training(DurationTraining::Free)
    };
    model
        .train(&mut rough_emissions(), &sequences, &options)
        .unwrap();
    for (found, expected) in model.segments()[1]
        .duration
        .pmf_iter()
        .zip(truth.pmf_iter())
        .take(12)
    {
        assert_relative_eq!(found, expected, epsilon = 0.025);
    }
    assert_eq!(
        model.segments()[0].duration,
        Duration::gaussian(5.0, Sigma(1.0)).unwrap()
    );
}

#[test]
fn training_the_mean_keeps_the_rest() {
    let truth = song_of(
        Family::Ferguson,
        [(34.0, 2.0), (14.0, 2.0), (20.0, 2.0)],
        0.5,
    );
    let sequences = sample(&mut ChaCha12Rng::seed_from_u64(3), &truth, 20, 0.4);
    for family in Family::ALL {
        let start = song_of(family, [(24.0, 6.0); 3], 0.5);
        let mut model = start.clone();
        model
            .train(
                &mut rough_emissions(),
                &sequences,
                &training(DurationTraining::Mean),
            )
            .unwrap();
        for ((found, truth), old) in model
            .segments()
            .iter()
            .zip(truth.segments())
            .zip(start.segments())
        {
            assert_relative_eq!(found.duration.mean(), truth.duration.mean(), epsilon = 0.7);
            match found.duration.shape() {
                Shape::Gaussian { spread, .. } => {
                    assert!(
                        matches!(old.duration.shape(), Shape::Gaussian { spread: old, .. } if old == spread)
                    );
                }
                _ => assert_eq!(found.duration.states(), old.duration.states()),
            }
        }
    }
}

#[test]
fn one_example_leaves_a_sigma_and_an_unvisited_segment_is_reported() {
    let frames = DMatrix::from_fn(1, 40, |_, frame| if frame < 25 { 0.0 } else { 2.0 });
    let start = song_of(Family::Ferguson, [(20.0, 4.0); 3], 0.5);
    let mut model = start.clone();
    let report = model
        .train(
            &mut rough_emissions(),
            [&frames],
            &training(DurationTraining::Free),
        )
        .unwrap();
    assert_eq!(
        (report.durations.unvisited, report.durations.floored),
        (vec![1], vec![0, 2])
    );
    assert_eq!(report.emissions.starved, [1]);
    assert_eq!(model.segments()[1], start.segments()[1]);
    assert_relative_eq!(model.segments()[0].duration.sigma(), 1.0, epsilon = 0.01);
}

#[test]
fn csdm_keeps_the_least_sigma_on_visits_of_one_length() {
    let start = Duration::csdm_with_states(11.0, 10).unwrap();
    let mut model = SegmentModel::chain([(0, start)]).unwrap();
    let frames = DMatrix::from_fn(1, 10, |_, t| (t as f64).sin());
    let mut emissions = DiagonalGaussians::standard(1, 1).unwrap();
    let options = training(DurationTraining::Free);
    model.train(&mut emissions, [&frames; 5], &options).unwrap();
    assert!(model.segments()[0].duration.sigma() > options.min_sigma - 1e-9);
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let start = song_of(Family::Csdm, [(8.0, 3.0); 3], 0.5);
    let sequences = sample(&mut ChaCha12Rng::seed_from_u64(4), &start, 150, 0.7);
    let train = |threads: usize| {
        let (mut model, mut emissions) = (start.clone(), rough_emissions());
        let options = Training {
            max_iterations: 2,
            ..training(DurationTraining::Free)
        };
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| model.train(&mut emissions, &sequences, &options))
            .unwrap();
        (model, emissions)
    };
    assert_eq!(train(1), train(3));
}

#[test]
fn a_sequence_that_cannot_reach_the_end_is_named_and_changes_nothing() {
    let start = song_of(Family::Csdm, [(20.0, 2.0); 3], 0.5);
    let (mut model, mut emissions) = (start.clone(), rough_emissions());
    let error = model.train(
        &mut emissions,
        &[DMatrix::zeros(1, 50), DMatrix::zeros(1, 5)],
        &Training::default(),
    );
    assert_eq!(
        error,
        Err(Error::InSequence {
            index: 1,
            cause: Box::new(Error::Impossible { frames: 5 })
        })
    );
    assert_eq!((model, emissions), (start, rough_emissions()));
}

#[test]
fn a_segment_that_is_always_skipped_stays_a_duration() {
    let logs = DMatrix::from_fn(2, 12, |emission, _| [0.0, f64::NEG_INFINITY][emission]);
    let optional = [
        Duration::ferguson(&[1.0, 1.0, 1.0], 0.5),
        Duration::extended_csdm(4.0, Variance(6.0), 8),
    ];
    for optional in optional.map(Result::unwrap) {
        for options in [DurationTraining::Mean, DurationTraining::Free].map(training) {
            let chain = [
                (0, Duration::self_loop(5.0).unwrap()),
                (1, optional.clone()),
            ];
            let mut model = SegmentModel::chain(chain).unwrap();
            for _ in 0..30 {
                let mut counts = model.statistics(&options);
                model.accumulate(&mut counts, &logs, |_, _| ()).unwrap();
                model = model.updated(&counts, &options).unwrap().0;
            }
            assert_relative_eq!(model.segments()[1].duration.pmf(0), 1.0, epsilon = 1e-6);
        }
    }
}
