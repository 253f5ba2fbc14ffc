//! Sequences that begin or end inside a visit.

use approx::assert_relative_eq;
use birdsong_duration::{
    Censoring, Duration, DurationTraining, Error, Family, Hsmm, Node, SegmentModel, Sigma,
    StackForm, Training, textbook,
};
use birdsong_hmm::{DiagonalGaussians, Stop, frames};
use nalgebra::DMatrix;
use rand::RngExt;
use rand::rngs::ChaCha12Rng;

use crate::random::{self, EMISSIONS, for_seeds};
use crate::reference::{NEVER, assert_log_eq};

const BOTH: Censoring = Censoring {
    first: true,
    last: true,
};

/// A random graph, with or without its end, and with any censoring.
fn model(rng: &mut ChaCha12Rng) -> SegmentModel {
    loop {
        let (closed, open_ended) = (random::model(rng, 6, 5), rng.random_bool(0.6));
        let censoring = Censoring {
            first: rng.random(),
            last: rng.random_bool(0.7),
        };
        let mut builder = SegmentModel::builder();
        for segment in closed.segments() {
            let duration = segment.duration.clone();
            builder.segment(
                segment.emission,
                if censoring.first {
                    duration.without_skip()
                } else {
                    duration
                },
            );
        }
        (0..closed.junction_count()).for_each(|_| _ = builder.junction());
        for arc in closed.arcs() {
            let to = if open_ended && arc.to == Node::End {
                Node::Segment(0)
            } else {
                arc.to
            };
            builder.arc(arc.from, to, arc.probability);
        }
        match builder
            .build()
            .and_then(|model| model.with_censoring(censoring))
        {
            Ok(model) => return model,
            Err(error) => assert!(
                matches!(error, Error::EmptyLoop(_) | Error::Censoring(_)),
                "{error}"
            ),
        }
    }
}

fn any_logs(rng: &mut ChaCha12Rng, longest: usize) -> DMatrix<f64> {
    let frames = rng.random_range(1..=longest);
    random::logs(rng, frames)
}

#[test]
fn the_kernels_equal_the_textbook_and_the_expansion() {
    for_seeds(400, |rng| {
        let (model, logs) = (model(rng), any_logs(rng, 24));
        let total = textbook::log_likelihood(&model, &logs).unwrap_or(NEVER);
        assert_log_eq(model.log_likelihood(&logs), total);
        let best = textbook::viterbi(&model, &logs).map_or(NEVER, |best| best.log_probability);
        assert_log_eq(model.viterbi(&logs).map(|best| best.log_probability), best);
        if total == NEVER {
            return;
        }
        let expected = textbook::expectations(&model, &logs).unwrap().posteriors;
        let found = model.posteriors(&logs).unwrap();
        assert_log_eq(Ok(found.log_likelihood), total);
        assert_relative_eq!(found.occupancy, expected.occupancy, epsilon = 1e-8);
        assert_relative_eq!(&found.visits[..], &expected.visits[..], epsilon = 1e-8);
        for form in [StackForm::ManyEntries, StackForm::ManyExits] {
            match model.expand(form) {
                Ok(expansion) => {
                    assert_log_eq(Ok(expansion.topology.log_likelihood(&logs).unwrap()), total)
                }
                Err(_) => assert_ne!(model.censoring().last, model.is_open_ended()),
            }
        }
    });
}

#[test]
fn the_textbook_tables_meet_in_the_expected_visits() {
    let model = SegmentModel::ergodic([
        Duration::poisson(3.0).unwrap(),
        Duration::self_loop(2.0).unwrap(),
    ])
    .unwrap();
    let logs = DMatrix::from_fn(2, 9, |row, frame| ((row + 3 * frame) as f64).sin());
    let found = model.posteriors(&logs).unwrap();
    let joint =
        textbook::forward(&model, &logs).unwrap() + textbook::backward(&model, &logs).unwrap();
    let visits = joint
        .map(|log| (log - found.log_likelihood).exp())
        .column_sum();
    assert_relative_eq!(visits.as_slice(), &found.visits[..], epsilon = 1e-12);
}

#[test]
fn censored_sequences_of_each_length_have_probability_one() {
    for_seeds(100, |rng| {
        let model = model(rng);
        if model.is_open_ended() && model.censoring().last {
            for frames in [1, 3, 200] {
                assert_log_eq(
                    model.log_likelihood(&DMatrix::zeros(EMISSIONS, frames)),
                    0.0,
                );
            }
        }
    });
}

#[test]
fn viterbi_keeps_a_censored_visit_across_its_checks() {
    for_seeds(6, |rng| {
        let durations = [
            Duration::csdm(250.0, Sigma(90.0)),
            Duration::gamma(200.0, Sigma(80.0)),
        ];
        let model = SegmentModel::ergodic(durations.map(Result::unwrap))
            .unwrap()
            .with_censoring(BOTH)
            .unwrap();
        let (from, to) = (rng.random_range(0..400), rng.random_range(200..400));
        let logs = DMatrix::from_fn(2, 600, |row, frame| {
            rng.random_range(-0.5..0.0) - f64::from((row == 0) == (from..to).contains(&frame))
        });
        let (found, expected) = (
            model.viterbi(&logs).unwrap(),
            textbook::viterbi(&model, &logs).unwrap(),
        );
        assert_eq!(found.visits, expected.visits);
        assert_log_eq(Ok(found.log_probability), expected.log_probability);
    });
}

#[cfg(feature = "serde")]
#[test]
fn censored_visits_count_with_their_whole_lengths() {
    for_seeds(200, |rng| {
        let model = model(rng);
        let logs = DMatrix::from_fn(EMISSIONS, rng.random_range(1..12), |_, _| {
            rng.random_range(-2.0..0.0)
        });
        let Ok(expected) = textbook::expectations(&model, &logs) else {
            return;
        };
        let mut statistics = model.statistics(&free());
        model.accumulate(&mut statistics, &logs, |_, _| ()).unwrap();
        let found = serde_json::to_value(statistics).unwrap();
        let close = |found: &serde_json::Value, expected: f64| {
            assert_relative_eq!(
                found.as_f64().unwrap(),
                expected,
                epsilon = 1e-8,
                max_relative = 1e-8
            );
        };
        for (arc, &count) in expected.arc_counts.iter().enumerate() {
            close(&found["arcs"][arc], count);
        }
        for (index, lengths) in expected.lengths.iter().enumerate() {
            let found = &found["durations"][index];
            let moment = |power| {
                (0..)
                    .zip(lengths)
                    .map(|(k, count)| f64::from(k).powi(power) * count)
                    .sum()
            };
            close(&found["frames"], moment(1));
            if matches!(
                model.segments()[index].duration.family(),
                Family::Csdm | Family::ExtendedCsdm
            ) {
                close(&found["squares"], moment(2));
            }
            if let Some((last, bins)) = found["histogram"].as_array().unwrap().split_last() {
                bins.iter()
                    .zip(lengths)
                    .for_each(|(bin, &count)| close(bin, count));
                close(last, lengths[bins.len()..].iter().sum());
            }
        }
    });
}

pub fn free() -> Training {
    Training {
        durations: DurationTraining::Free,
        ..Training::default()
    }
}

pub fn levels(means: &[f64], variance: f64) -> DiagonalGaussians {
    let means = frames::from_values(means.iter().copied());
    DiagonalGaussians::new(means.clone(), means.map(|_| variance)).unwrap()
}

#[test]
fn em_with_censoring_and_a_prior_never_lowers_its_objective() {
    for_seeds(100, |rng| {
        let truth = Hsmm::new(model(rng), levels(&[0.0, 1.0, 2.0], 0.3)).unwrap();
        let mut sequences: Vec<_> = (0..4)
            .map(|seed| truth.sample(25, seed).unwrap().0)
            .collect();
        sequences.retain(|frames| truth.log_likelihood(frames).is_ok());
        for durations in [DurationTraining::Mean, DurationTraining::Free]
            .into_iter()
            .filter(|_| !sequences.is_empty())
        {
            let relevance = f64::from(rng.random_range(0..2));
            let training = Training {
                durations,
                relevance,
                max_iterations: 8,
                tolerance: 0.0,
                ..Training::default()
            };
            let report = truth.clone().train(&sequences, &training).unwrap();
            assert_ne!(report.stop, Stop::LikelihoodFell);
            assert!(
                report
                    .objectives
                    .windows(2)
                    .all(|pair| pair[1] >= pair[0] - 1e-7)
            );
        }
    });
}

/// A duration of every kind that has a mean and a spread of its own.
fn kinds(mean: f64, sigma: f64) -> Vec<Duration> {
    let weights: Vec<f64> = Duration::gaussian(mean, Sigma(sigma))
        .unwrap()
        .pmf_iter()
        .take(25)
        .collect();
    let all = [
        Duration::poisson(mean),
        Duration::negative_binomial(mean, Sigma(sigma)),
        Duration::gamma(mean, Sigma(sigma)),
        Duration::log_normal(mean, Sigma(sigma)),
        Duration::ferguson(&weights, 0.3),
        Duration::self_loop(mean),
        Duration::nearest(Family::Ferguson, mean, Sigma(sigma)),
        Duration::nearest(Family::Csdm, mean, Sigma(sigma)),
        Duration::nearest(Family::ExtendedCsdm, mean, Sigma(sigma)),
    ];
    all.map(|duration| duration.unwrap().without_skip()).into()
}

#[test]
fn every_kind_of_duration_is_recovered_from_short_windows() {
    let truths = kinds(8.0, 3.0).into_iter().zip(kinds(16.0, 5.0));
    for ((short, long), guess) in truths.zip(kinds(11.0, 6.0)) {
        for first in [false, true] {
            println!("{:?}, {} states, {first}", long.family(), long.states());
            let model = |durations: [Duration; 2]| {
                let model = SegmentModel::ergodic(durations).unwrap();
                let model = model
                    .with_censoring(Censoring { first, last: true })
                    .unwrap();
                Hsmm::new(model, levels(&[0.0, 5.0], 1.0)).unwrap()
            };
            let truth = model([short.clone(), long.clone()]);
            let windows: Vec<_> = (0..250)
                .map(|seed| truth.sample(32, seed).unwrap().0)
                .collect();
            let mut found = model([guess.clone(), guess.clone()]);
            let report = found
                .train(
                    &windows,
                    &Training {
                        max_iterations: 40,
                        tolerance: 2e-5,
                        ..free()
                    },
                )
                .unwrap();
            assert_eq!(report.stop, Stop::Converged);
            for (found, truth) in found.segment_model().segments().iter().zip([&short, &long]) {
                assert_relative_eq!(found.duration.mean(), truth.mean(), max_relative = 0.1);
                if truth.family() == Family::Csdm {
                    // Its σ comes in steps.
                    assert!(found.duration.states().abs_diff(truth.states()) <= 1);
                } else {
                    assert_relative_eq!(found.duration.sigma(), truth.sigma(), max_relative = 0.2);
                }
            }
        }
    }
}

#[test]
fn censoring_that_cannot_work_is_refused() {
    let skippable = Duration::ferguson(&[0.5, 0.5], 0.0).unwrap();
    let model = SegmentModel::ergodic([skippable, Duration::poisson(2.0).unwrap()]).unwrap();
    assert!(matches!(
        model.with_censoring(BOTH),
        Err(Error::Censoring(_))
    ));
    let nothing = DMatrix::zeros(2, 0);
    assert!(model.log_likelihood(&nothing).is_err() && model.viterbi(&nothing).is_err());
}
