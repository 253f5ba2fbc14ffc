//! Seeded random models and data.

use birdsong_duration::{Duration, Node, SegmentModel, Shape, Visit};
use nalgebra::DMatrix;
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};

pub const EMISSIONS: usize = 3;

/// Runs a property once for each seed, and names the seed that fails.
pub fn for_seeds(count: u64, property: impl Fn(&mut ChaCha12Rng)) {
    for seed in 0..count {
        println!("seed {seed}");
        property(&mut ChaCha12Rng::seed_from_u64(seed));
    }
}

/// Any shape, of up to `size` states, with its corner cases.
pub fn duration(rng: &mut ChaCha12Rng, size: usize) -> Duration {
    let states = rng.random_range(1..=size);
    let self_loop = if rng.random_bool(0.15) {
        0.0
    } else {
        rng.random_range(0.05..0.9)
    };
    let shape = match rng.random_range(0..5) {
        0 => Shape::SelfLoop { self_loop },
        1 => {
            let mut weights: Vec<f64> = (0..=states)
                .map(|_| rng.random_range(-0.4f64..1.0).max(0.0))
                .collect();
            weights[rng.random_range(1..=states)] += 0.5;
            return Duration::ferguson(&weights, self_loop).unwrap();
        }
        2 => Shape::Gaussian {
            centre: rng.random_range(0.0..states as f64),
            spread: rng.random_range(0.5..3.0),
            states,
        },
        3 => Shape::Csdm { states, self_loop },
        _ => Shape::ExtendedCsdm {
            states,
            self_loop,
            enter: rng.random_range(0.05f64..1.1).min(1.0),
            skip: rng.random(),
        },
    };
    Duration::new(shape).unwrap()
}

/// A graph that loops, branches and skips, with tied emissions.
pub fn model(rng: &mut ChaCha12Rng, segments: usize, size: usize) -> SegmentModel {
    loop {
        let mut builder = SegmentModel::builder();
        let mut nodes: Vec<Node> = (0..rng.random_range(1..=segments))
            .map(|_| builder.segment(rng.random_range(0..EMISSIONS), duration(rng, size)))
            .collect();
        nodes.extend((0..rng.random_range(0..3)).map(|_| builder.junction()));
        let targets = [&nodes[..], &[Node::End]].concat();
        for (place, from) in [Node::Start].into_iter().chain(nodes).enumerate() {
            let weights: Vec<f64> = (0..rng.random_range(1..=3))
                .map(|_| rng.random_range(0.1..1.0))
                .collect();
            for (arc, weight) in weights.iter().enumerate() {
                let to = if arc == 0 {
                    place
                } else {
                    rng.random_range(0..targets.len())
                };
                builder.arc(from, targets[to], weight / weights.iter().sum::<f64>());
            }
        }
        match builder.build() {
            Ok(model) => return model,
            Err(error) => assert!(
                matches!(error, birdsong_duration::Error::EmptyLoop(_)),
                "{error}"
            ),
        }
    }
}

/// Log-likelihoods that lie close together or thousands of nats apart, a few of them impossible.
pub fn logs(rng: &mut ChaCha12Rng, frames: usize) -> DMatrix<f64> {
    let spread = [0.1, 2.0, 30.0, 5000.0][rng.random_range(0..4)];
    let impossible = if rng.random_bool(0.3) { 0.04 } else { 0.0 };
    DMatrix::from_fn(EMISSIONS, frames, |_, _| {
        if rng.random_bool(impossible) {
            f64::NEG_INFINITY
        } else {
            spread * rng.random_range(-1.0..0.2)
        }
    })
}

fn draw(rng: &mut ChaCha12Rng, probabilities: impl Iterator<Item = f64>) -> usize {
    let mut left: f64 = rng.random();
    probabilities
        .take_while(|probability| {
            left -= probability;
            left >= 0.0
        })
        .count()
}

/// A path drawn from the model.
pub fn path(rng: &mut ChaCha12Rng, model: &SegmentModel) -> Vec<Visit> {
    let (mut node, mut visits, mut now) = (Node::Start, Vec::new(), 0);
    while node != Node::End {
        let arcs: Vec<_> = model.arcs().iter().filter(|arc| arc.from == node).collect();
        node = arcs[draw(rng, arcs.iter().map(|arc| arc.probability))].to;
        if let Node::Segment(segment) = node {
            let end = now + draw(rng, model.segments()[segment].duration.pmf_iter()) as u64;
            visits.extend((end > now).then_some(Visit {
                segment,
                start: now,
                end,
            }));
            now = end;
        }
    }
    visits
}

/// One-dimensional frames along a path: emission e lies within `noise` of e.
pub fn frames(
    rng: &mut ChaCha12Rng,
    model: &SegmentModel,
    path: &[Visit],
    noise: f64,
) -> DMatrix<f64> {
    let centres = path.iter().flat_map(|visit| {
        (visit.start..visit.end).map(|_| model.segments()[visit.segment].emission)
    });
    let values: Vec<f64> = centres
        .map(|centre| centre as f64 + rng.random_range(-noise..noise))
        .collect();
    DMatrix::from_vec(1, values.len(), values)
}
