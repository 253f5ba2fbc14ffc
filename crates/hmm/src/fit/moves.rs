//! Ways out of a local maximum: merge one state into another, and use it to split a third.

use nalgebra::DMatrix;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use super::start::{Features, ranks_by_label};
use crate::model::with_input;
use crate::parallel::blocks;
use crate::vector::highest;
use crate::{Dynamics, Emissions, Model, Result, Sequence, Training};

/// The most rows of a frame that a state is tried to be split by.
const MAX_ROWS: usize = 12;
/// A frame that an emission rules out costs it this much, so that sums stay finite.
const MIN_SCORE: f64 = -1e4;
/// States are distinct if a frame tells them apart by so many nats, as Gaussians one σ apart do.
const DISTINCT: f64 = 0.5;

/// New labels for the frames, and the two emissions that have to be learned from them.
pub(super) struct Move {
    pub labels: Vec<usize>,
    pub changed: [usize; 2],
}

/// What a model makes of each frame, from which its moves are chosen.
pub(super) struct Moves {
    /// The likeliest emission of each frame.
    pub labels: Vec<usize>,
    /// For each emission, the other that explains its frames best, and how much worse that is.
    substitutes: Vec<(usize, f64)>,
    /// Ways to cut the frames of every emission in two.
    cuts: Vec<Vec<bool>>,
    /// For each emission (row) and cut, how surely its two sides are two states.
    evidence: DMatrix<f64>,
}

/// The likelihood ratio of a table of two by two against independence, as a logarithm.
fn dependence(table: [f64; 4]) -> f64 {
    let term = |count: f64| if count > 0.0 { count * count.ln() } else { 0.0 };
    let [a, b, c, d] = table;
    let margins: f64 = [a + b, c + d, a + c, b + d].map(term).iter().sum();
    table.map(term).iter().sum::<f64>() + term(a + b + c + d) - margins
}

impl Moves {
    /// The model has at least two emissions.
    pub fn new<D: Dynamics, E: Emissions>(
        model: &Model<D, E>,
        data: &[Sequence<'_>],
        features: &Features<'_>,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Result<Self> {
        let (count, labels) = (model.emissions.count(), likeliest_emissions(model, data)?);
        let (mut own, mut scores) = (Vec::with_capacity(labels.len()), Vec::new());
        // What each emission (row) scores on the frames of each (column).
        let mut totals = DMatrix::<f64>::zeros(count, count);
        for (_, block) in (features.sequences.iter()).flat_map(|frames| blocks(frames, count)) {
            scores.resize(block.ncols() * count, 0.0);
            model.emissions.score(block, &mut scores);
            for scores in scores.chunks_exact(count) {
                let label = labels[own.len()];
                own.push(scores[label]);
                let sums = totals.as_mut_slice()[label * count..].iter_mut();
                sums.zip(scores)
                    .for_each(|(sum, score)| *sum += (score - scores[label]).max(MIN_SCORE));
            }
        }
        let substitute = |state: usize| {
            let mut totals = totals.column(state).as_slice().to_vec();
            totals[state] = f64::NEG_INFINITY;
            let (substitute, total) = highest(&totals);
            (substitute, -total)
        };

        let mut by_score = Vec::from_iter(0..labels.len());
        by_score.sort_by(|&a, &b| own[a].total_cmp(&own[b]));
        let mut cuts = Vec::from_iter(
            [0.03, 0.3].map(|share| below(&labels, count, &by_score, &|t| own[t], share)),
        );
        let rows = features.ranks.nrows();
        for row in rand::seq::index::sample(rng, rows, rows.min(MAX_ROWS)) {
            let key = |t: usize| features.ranks[(row, t)];
            let shares = [rng.random_range(0.1..0.3), 0.5, rng.random_range(0.7..0.9)];
            let shares = if rows <= 3 {
                &shares[..]
            } else {
                &shares[1..2]
            };
            cuts.extend(
                shares
                    .iter()
                    .map(|&share| below(&labels, count, &features.orders[row], &key, share)),
            );
        }
        // If a state is really two, consecutive frames tend to fall on the same side of a cut.
        let mut evidence = DMatrix::zeros(count, cuts.len());
        for (cut, mut evidence) in cuts.iter().zip(evidence.column_iter_mut()) {
            let mut tables = vec![[0.0; 4]; count];
            for t in features.followers().filter(|&t| labels[t - 1] == labels[t]) {
                tables[labels[t]][2 * usize::from(cut[t - 1]) + usize::from(cut[t])] += 1.0;
            }
            evidence
                .iter_mut()
                .zip(tables)
                .for_each(|(cell, table)| *cell = dependence(table));
        }
        let substitutes = (0..count).map(substitute).collect();
        Ok(Self {
            labels,
            substitutes,
            cuts,
            evidence,
        })
    }

    /// How many frames the rarest emission has.
    pub fn least_frames(&self) -> usize {
        let mut counts = vec![0; self.substitutes.len()];
        self.labels.iter().for_each(|&label| counts[label] += 1);
        counts.into_iter().min().unwrap_or(0)
    }

    /// Whether merging any state into its substitute would cost `margin` nats, plus [`DISTINCT`] for
    /// each of its frames.
    pub fn states_are_distinct(&self, margin: f64) -> bool {
        let mut losses = Vec::from_iter(
            self.substitutes
                .iter()
                .map(|substitute| substitute.1 - margin),
        );
        self.labels
            .iter()
            .for_each(|&label| losses[label] -= DISTINCT);
        losses.iter().all(|&loss| loss > 0.0)
    }

    /// The `wanted` moves that promise most. Random noise of size `noise` is added to their scores, so
    /// that a search which has failed tries others.
    pub fn choose(&self, wanted: usize, noise: f64, rng: &mut Xoshiro256PlusPlus) -> Vec<Move> {
        let mut blurred = |value: f64| (1.0 + value.max(0.0)).ln() + noise * rng.random::<f64>();
        let mut losses = Vec::from_iter(
            self.substitutes
                .iter()
                .map(|substitute| blurred(substitute.1)),
        );
        let mut gains = self.evidence.map(blurred);
        let choose = |_| {
            let spare = highest(&Vec::from_iter(losses.iter().map(|loss| -loss))).0;
            let mut others = gains.clone();
            others.row_mut(spare).fill(f64::NEG_INFINITY);
            let cell = highest(others.as_slice()).0;
            let (split, cut) = (cell % losses.len(), cell / losses.len());
            // The next move should differ from this one.
            losses[spare] += 0.5;
            gains.row_mut(split).add_scalar_mut(-0.7);
            gains[(split, cut)] -= 1.0;
            let relabelled = |(&label, &side): (&usize, &bool)| match label {
                _ if label == split && side => spare,
                _ if label == spare => self.substitutes[spare].0,
                _ => label,
            };
            let labels = self
                .labels
                .iter()
                .zip(&self.cuts[cut])
                .map(relabelled)
                .collect();
            Move {
                labels,
                changed: [spare, split],
            }
        };
        (0..wanted).map(choose).collect()
    }

    /// Merges any state into its substitute, and splits that or another by its level over time.
    pub fn draw(&self, features: &Features<'_>, rng: &mut Xoshiro256PlusPlus) -> Move {
        let count = self.substitutes.len();
        let spare = rng.random_range(0..count);
        let substitute = self.substitutes[spare].0;
        let split = if rng.random() {
            substitute
        } else {
            (spare + rng.random_range(1..count)) % count
        };
        let merged = self
            .labels
            .iter()
            .map(|&label| if label == spare { substitute } else { label });
        let mut labels = Vec::from_iter(merged);
        let order = features.order_by_level(rng.random_range(0..features.ranks.nrows()), rng);
        let (ranks, share) = (
            ranks_by_label(&labels, count, &order),
            rng.random_range(0.2..0.8),
        );
        for (label, rank) in labels.iter_mut().zip(ranks) {
            if *label == split && rank < share {
                *label = spare;
            }
        }
        Move {
            labels,
            changed: [spare, split],
        }
    }
}

/// Marks about this share of the frames of each label, from the lowest key up. `order` sorts the
/// frames by key. Equal keys stay on one side.
fn below(
    labels: &[usize],
    count: usize,
    order: &[usize],
    key: &dyn Fn(usize) -> f64,
    share: f64,
) -> Vec<bool> {
    let (ranks, mut limits) = (
        ranks_by_label(labels, count, order),
        vec![[f64::NAN; 2]; count],
    );
    for &t in order {
        let [limit, last] = &mut limits[labels[t]];
        if ranks[t] <= share || limit.is_nan() {
            *limit = key(t);
        }
        *last = key(t);
    }
    let is_below = |t: usize| {
        let [limit, last] = limits[labels[t]];
        key(t) <= limit && key(t) < last
    };
    (0..labels.len()).map(is_below).collect()
}

/// For each frame, the emission with the highest posterior.
fn likeliest_emissions<D: Dynamics, E: Emissions>(
    Model {
        dynamics,
        emissions,
        ..
    }: &Model<D, E>,
    data: &[Sequence<'_>],
) -> Result<Vec<usize>> {
    let (training, mut labels) = (Training::default(), Vec::new());
    let mut counts = dynamics.no_counts(&training);
    for sequence in data {
        let done = labels.len();
        labels.resize(done + sequence.frames.ncols(), 0);
        let mut shares = |first: usize, weights: &[f64]| {
            let frames = weights.chunks_exact(emissions.count());
            (labels[done + first..].iter_mut().zip(frames))
                .for_each(|(label, row)| *label = highest(row).0);
        };
        with_input(
            emissions,
            dynamics.covariate_count(),
            sequence.frames,
            |input| dynamics.expect(input, sequence, training.method, &mut counts, &mut shares),
        )?;
    }
    Ok(labels)
}
