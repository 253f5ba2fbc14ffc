//! Re-estimating logistic transitions: a multinomial regression for each state, on expected counts.
//!
//! Each iteration of EM takes one step of Newton's method, which needs only sums over the frames.
//! If that overshoots, Böhning's bound on the curvature gives a step that cannot lower the
//! likelihood.

use fearless_simd::{Level, dispatch};
use nalgebra::DMatrix;

use super::Transitions;
use super::sum::TransitionPosteriors;
use crate::emission::solve_semidefinite;
use crate::train::em::Step;
use crate::vector::dot;
use crate::{Error, Frames, Result, check};

/// A step changes the log-odds by at most this, in root mean square over the frames.
const MAX_STEP: f64 = 2.0;
/// The most coefficients out of one state. A step takes time in their cube.
const MAX_COEFFICIENTS: usize = 512;

/// The sums for the switches out of one state, with x a 1 followed by the centred covariates.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Sums {
    #[cfg_attr(feature = "serde", serde(with = "crate::stored"))]
    gradient: DMatrix<f64>,
    /// Minus the Hessian.
    #[cfg_attr(feature = "serde", serde(with = "crate::stored"))]
    curvature: DMatrix<f64>,
    /// The sum of x xᵀ, weighted by the state's posterior.
    #[cfg_attr(feature = "serde", serde(with = "crate::stored"))]
    design: DMatrix<f64>,
}

/// The statistics of logistic transitions.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct LogisticStatistics {
    /// A typical value of each covariate. Centring keeps one that is far from 0 from being
    /// collinear with the intercept.
    centre: Vec<f64>,
    /// Empty before the first sequence, and if the rule is not logistic.
    states: Vec<Sums>,
}

impl LogisticStatistics {
    /// Allocates the sums at the first sequence, whose mean covariates become the centre.
    pub fn prepare(&mut self, transitions: &Transitions, covariates: Frames<'_>) -> Result<()> {
        let (states, width) = (transitions.state_count(), transitions.covariate_count() + 1);
        let size = (states - 1) * width;
        if self.states.is_empty() && transitions.is_logistic() && size > 0 && covariates.ncols() > 0
        {
            check::limit("coefficients out of one state", size, MAX_COEFFICIENTS)?;
            let sums = Sums {
                gradient: DMatrix::zeros(size, 1),
                curvature: DMatrix::zeros(size, size),
                design: DMatrix::zeros(width, width),
            };
            self.states = vec![sums; states];
            self.centre = covariates.row_iter().map(|row| row.mean()).collect();
        }
        self.check(states, width)
    }

    /// Checks the shapes, since the statistics may have come from another model.
    fn check(&self, states: usize, width: usize) -> Result<()> {
        let size = (states - 1) * width;
        let fits = |sums: &Sums| {
            [&sums.gradient, &sums.curvature, &sums.design].map(DMatrix::shape)
                == [(size, 1), (size, size), (width, width)]
                && (self.states.len(), self.centre.len() + 1) == (states, width)
        };
        self.states
            .iter()
            .all(fits)
            .then_some(())
            .ok_or(Error::ForeignCounts)
    }

    pub fn add(&mut self, block: &TransitionPosteriors<'_>) {
        if !self.states.is_empty() {
            dispatch!(Level::new(), _ => self.add_columns(block));
        }
    }

    /// Every sum is a dot product of two columns, with a value for each frame.
    #[inline(always)]
    fn add_columns(&mut self, block: &TransitionPosteriors<'_>) {
        let (states, width) = (self.states.len(), self.centre.len() + 1);
        let frames = block.covariates.ncols();
        let x = DMatrix::from_fn(frames, width, |t, k| {
            k.checked_sub(1)
                .map_or(1.0, |k| block.covariates[(k, t)] - self.centre[k])
        });
        let x = |k: usize| &x.as_slice()[k * frames..][..frames];
        let pairs = Vec::from_iter((0..width).flat_map(|j| (0..=j).map(move |k| (j, k))));
        let mut products = Vec::with_capacity(pairs.len() * frames);
        for &(j, k) in &pairs {
            products.extend(x(j).iter().zip(x(k)).map(|(a, b)| a * b));
        }
        let (mut weights, mut column) = (vec![0.0; frames], vec![0.0; frames]);
        let mut shares = vec![0.0; states * frames];
        for (from, sums) in self.states.iter_mut().enumerate() {
            for (t, weight) in weights.iter_mut().enumerate() {
                let row = t * states + from;
                let scale = block.matrices.scales[row];
                *weight = block.counts[row * states..][..states].iter().sum();
                for (to, odds) in block.matrices.odds[row * states..][..states]
                    .iter()
                    .enumerate()
                {
                    shares[to * frames + t] = odds * scale;
                }
            }
            add_outer(&mut sums.design, [0, 0], &pairs, &products, &weights);
            let switches = || (0..states).filter(|&to| to != from).enumerate();
            for (a, to) in switches() {
                let p = &shares[to * frames..][..frames];
                for (t, excess) in column.iter_mut().enumerate() {
                    *excess = block.counts[(t * states + from) * states + to] - weights[t] * p[t];
                }
                for k in 0..width {
                    sums.gradient[a * width + k] += dot(&column, x(k));
                }
                for (b, other) in switches().take(a + 1) {
                    let terms = weights.iter().zip(p).zip(&shares[other * frames..]);
                    for (term, ((weight, p), q)) in column.iter_mut().zip(terms) {
                        *term = weight * p * (f64::from(a == b) - q);
                    }
                    let corner = [a * width, b * width];
                    add_outer(&mut sums.curvature, corner, &pairs, &products, &column);
                }
            }
        }
    }

    /// The change in the expected log-likelihood, to second order, if `new` replaces the rule `old`
    /// that the statistics were gathered under.
    pub fn gain(&self, old: &Transitions, new: &Transitions) -> f64 {
        let (Some(old), Some(new)) = (old.logistic_coefficients(), new.logistic_coefficients())
        else {
            return 0.0;
        };
        let mut change = Vec::from_iter(new.iter().zip(old).map(|(new, old)| new - old));
        for own in change.chunks_exact_mut(self.centre.len() + 1) {
            own[0] += dot(&own[1..], &self.centre);
        }
        let gain = |(state, sums): (usize, &Sums)| {
            let size = sums.gradient.len();
            let change = DMatrix::from_column_slice(size, 1, &change[state * size..][..size]);
            change.dot(&(&sums.gradient - &sums.curvature * &change / 2.0))
        };
        self.states.iter().enumerate().map(gain).sum()
    }

    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.states.is_empty() {
            self.clone_from(other);
            return Ok(());
        }
        let (states, width) = (self.states.len(), self.centre.len() + 1);
        self.check(states, width).and(other.check(states, width))?;
        // The other sums have another centre. Changing it adds a multiple of the constant 1 to each
        // covariate.
        let mut shift = DMatrix::identity(width, width);
        for (k, (ours, theirs)) in self.centre.iter().zip(&other.centre).enumerate() {
            shift[(k + 1, 0)] = theirs - ours;
        }
        let each = DMatrix::<f64>::identity(states - 1, states - 1).kronecker(&shift);
        for (ours, theirs) in self.states.iter_mut().zip(&other.states) {
            ours.gradient += &each * &theirs.gradient;
            ours.curvature += &each * &theirs.curvature * each.transpose();
            ours.design += &shift * &theirs.design * shift.transpose();
        }
        Ok(())
    }

    /// The rule after one step.
    pub fn stepped(&self, transitions: &Transitions, step: Step) -> Result<Transitions> {
        let Some(mut coefficients) = transitions.logistic_coefficients().map(<[f64]>::to_vec)
        else {
            return Ok(transitions.clone());
        };
        let (states, width) = (transitions.state_count(), transitions.covariate_count() + 1);
        self.check(states, width)?;
        let mut switches = coefficients.chunks_exact_mut(width);
        for sums in &self.states {
            let bound = |row: usize, column: usize| {
                let share = f64::from(row / width == column / width) - 1.0 / states as f64;
                0.5 * share * sums.design[(row % width, column % width)]
            };
            let curvature = match step {
                Step::Approximate => sums.curvature.clone(),
                Step::Exact => sums
                    .curvature
                    .map_with_location(|row, column, _| bound(row, column)),
            };
            let change = solve_semidefinite(&curvature, &sums.gradient).ok_or(
                Error::Unsupported("the covariates are too large to train on; scale them down"),
            )?;
            let by_switch = DMatrix::from_column_slice(width, states - 1, change.as_slice());
            let squares = (by_switch.transpose() * &sums.design * &by_switch)
                .diagonal()
                .max();
            let scale = (MAX_STEP / (squares / sums.design[0]).sqrt()).min(1.0);
            for (change, own) in change.as_slice().chunks_exact(width).zip(&mut switches) {
                own[0] += scale * change[0];
                for (k, centre) in self.centre.iter().enumerate() {
                    own[k + 1] += scale * change[k + 1];
                    own[0] -= scale * change[k + 1] * centre;
                }
            }
        }
        Transitions::checked(states, width - 1, coefficients)
    }
}

/// Adds the weighted sum of x xᵀ to the block of a symmetric matrix at `corner`, and to its mirror.
/// `products` has a column for each of `pairs`.
#[inline(always)]
fn add_outer(
    matrix: &mut DMatrix<f64>,
    [row, column]: [usize; 2],
    pairs: &[(usize, usize)],
    products: &[f64],
    weights: &[f64],
) {
    for (&(j, k), products) in pairs.iter().zip(products.chunks_exact(weights.len())) {
        let sum = matrix[(row + j, column + k)] + dot(products, weights);
        for (a, b) in [(row + j, column + k), (row + k, column + j)] {
            (matrix[(a, b)], matrix[(b, a)]) = (sum, sum);
        }
    }
}
