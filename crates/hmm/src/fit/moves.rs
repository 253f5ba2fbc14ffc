//! Split-and-merge moves, which lead out of a local maximum. A move frees one state by merging it
//! into another, and uses it to split a third in two.

use nalgebra::DMatrix;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use super::start::{Features, ranks_by_label};
use crate::model::with_input;
use crate::parallel::blocks;
use crate::vector::{ascending_order, highest};
use crate::{Dynamics, Emissions, Model, Result, Sequence, Training};

/// Splits are tried along at most this many rows of a frame.
const MAX_ROWS: usize = 12;
/// The lowest log-likelihood ratio that one frame can contribute, so that sums stay finite.
const MIN_SCORE: f64 = -1e4;
/// Two states are distinct if the mean log-likelihood ratio of a frame is this large, as it is for
/// Gaussians one σ apart.
const DISTINCT: f64 = 0.5;

/// The emission of each frame after a move, and the two emissions that must be estimated again.
pub(super) struct Move {
    pub labels: Vec<usize>,
    pub changed: [usize; 2],
}

/// The candidate merges and splits of one model.
pub(super) struct Moves {
    /// The likeliest emission of each frame.
    pub labels: Vec<usize>,
    /// For each emission, its substitute: the other emission that explains its frames best. It
    /// comes with the log-likelihood that a merge into it would lose.
    substitutes: Vec<(usize, f64)>,
    /// Candidate splits. Each puts every frame on one of two sides.
    cuts: Vec<Vec<bool>>,
    /// For each emission (row) and cut (column), the evidence that the two sides are different
    /// states.
    evidence: DMatrix<f64>,
}

/// The log-likelihood ratio of a 2 × 2 contingency table against independence: half the G
/// statistic.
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
        // The total log-likelihood ratio of each emission (row) against each other (column), on the
        // frames of the latter.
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

        // The first two cuts take off the frames that their own emission explains worst.
        let by_score = ascending_order(&own);
        let mut cuts = Vec::from_iter(
            [0.03, 0.3].map(|share| below(&labels, count, &by_score, &|t| own[t], share)),
        );
        let rows = features.ranks.nrows();
        for row in rand::seq::index::sample(rng, rows, rows.min(MAX_ROWS)) {
            let key = |t: usize| features.ranks[(row, t)];
            let shares = [rng.random_range(0.1..0.3), 0.5, rng.random_range(0.7..0.9)];
            // With many rows, each is cut only at its median.
            for &share in &shares[if rows <= 3 { 0..3 } else { 1..2 }] {
                cuts.push(below(&labels, count, &features.orders[row], &key, share));
            }
        }
        // If a state is really two, consecutive frames tend to fall on the same side of a cut.
        let mut evidence = DMatrix::zeros(count, cuts.len());
        for (cut, mut evidence) in cuts.iter().zip(evidence.column_iter_mut()) {
            let mut tables = vec![[0.0; 4]; count];
            for t in features
                .non_initial_frames()
                .filter(|&t| labels[t - 1] == labels[t])
            {
                tables[labels[t]][2 * usize::from(cut[t - 1]) + usize::from(cut[t])] += 1.0;
            }
            for (cell, table) in evidence.iter_mut().zip(tables) {
                *cell = dependence(table);
            }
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
        let mut losses = Vec::from_iter(self.substitutes.iter().map(|&(_, loss)| loss - margin));
        for &label in &self.labels {
            losses[label] -= DISTINCT;
        }
        losses.iter().all(|&loss| loss > 0.0)
    }

    /// The `wanted` moves with the cheapest merges and the best-supported splits. Random noise of
    /// size `noise` is added to their scores, so that a search which has failed tries others.
    pub fn choose(&self, wanted: usize, noise: f64, rng: &mut Xoshiro256PlusPlus) -> Vec<Move> {
        let mut noisy = |value: f64| (1.0 + value.max(0.0)).ln() + noise * rng.random::<f64>();
        let mut losses = Vec::from_iter(self.substitutes.iter().map(|&(_, loss)| noisy(loss)));
        let mut gains = self.evidence.map(noisy);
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
            let sides = self.labels.iter().zip(&self.cuts[cut]);
            Move {
                labels: sides.map(relabelled).collect(),
                changed: [spare, split],
            }
        };
        (0..wanted).map(choose).collect()
    }

    /// A random move. It merges a state into its substitute, and splits that or another state by
    /// the moving average of one row.
    pub fn draw(&self, features: &Features<'_>, rng: &mut Xoshiro256PlusPlus) -> Move {
        let count = self.substitutes.len();
        let spare = rng.random_range(0..count);
        let substitute = self.substitutes[spare].0;
        let split = if rng.random() {
            substitute
        } else {
            (spare + rng.random_range(1..count)) % count
        };
        let merged = |&label: &usize| if label == spare { substitute } else { label };
        let mut labels = Vec::from_iter(self.labels.iter().map(merged));
        let order =
            features.order_by_moving_average(rng.random_range(0..features.ranks.nrows()), rng);
        let ranks = ranks_by_label(&labels, count, &order);
        let share = rng.random_range(0.2..0.8);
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

/// Among the frames of each label, marks about this share: those with the lowest keys. `order`
/// sorts all frames by key. Frames with equal keys stay on the same side.
fn below(
    labels: &[usize],
    count: usize,
    order: &[usize],
    key: &dyn Fn(usize) -> f64,
    share: f64,
) -> Vec<bool> {
    let ranks = ranks_by_label(labels, count, order);
    // For each label, the largest key within the share, and the largest of all.
    let mut limits = vec![[f64::NAN; 2]; count];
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
    model: &Model<D, E>,
    data: &[Sequence<'_>],
) -> Result<Vec<usize>> {
    let (dynamics, emissions) = (&model.dynamics, &model.emissions);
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
        let covariates = dynamics.covariate_count();
        with_input(emissions, covariates, sequence.frames, |input| {
            dynamics.expect(input, sequence, training.method, &mut counts, &mut shares)
        })?;
    }
    Ok(labels)
}
