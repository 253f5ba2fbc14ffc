//! Forward, backward, Viterbi and Baum-Welch as plain loops over arrays.

// The indices are those of the formulas.
#![allow(clippy::needless_range_loop)]

use crate::vector::highest;
use crate::{Error, Result, check};

/// A hidden Markov model of `N` states and one sequence, in the tutorial's symbols. Frames and
/// states count from 0.
///
/// It multiplies plain probabilities, so it suits only short sequences. Where the likelihood
/// underflows, whatever depends on it is an error.
///
/// ```
/// use birdsong_hmm::textbook::Trellis;
///
/// // One of two coins is tossed twice, and gives heads both times.
/// let heads = [0.5, 1.0];
/// let trellis = Trellis::new([0.5, 0.5], [[1.0, 0.0], [0.0, 1.0]], &[heads, heads])?;
/// assert_eq!(trellis.forward(), [[0.25, 0.5], [0.125, 0.5]]);
/// assert_eq!(trellis.gamma()?[0], [0.2, 0.8]);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Trellis<const N: usize> {
    pi: [f64; N],
    a: [[f64; N]; N],
    b: Vec<[f64; N]>,
}

impl<const N: usize> Trellis<N> {
    /// `pi[j]` is the probability of starting in state j, `a[i][j]` that of going from i to j, and
    /// `b[t][j]` the likelihood of frame t in state j.
    pub fn new(pi: [f64; N], a: [[f64; N]; N], b: &[[f64; N]]) -> Result<Self> {
        check::distribution(&pi)?;
        a.iter().try_for_each(|row| check::distribution(row))?;
        check::some("frames", b.len())?;
        (b.iter().flatten()).try_for_each(|&value| check::non_negative("a likelihood", value))?;
        Ok(Self {
            pi,
            a,
            b: b.to_vec(),
        })
    }

    /// α(t, j): the probability of the frames up to t, and of being in state j at t.
    pub fn forward(&self) -> Vec<[f64; N]> {
        let Self { pi, a, b } = self;
        let mut alpha = vec![[0.0; N]; b.len()];
        for j in 0..N {
            alpha[0][j] = pi[j] * b[0][j];
        }
        for t in 1..b.len() {
            for j in 0..N {
                let arriving: f64 = (0..N).map(|i| alpha[t - 1][i] * a[i][j]).sum();
                alpha[t][j] = arriving * b[t][j];
            }
        }
        alpha
    }

    /// L: the probability of all the frames, summed over all paths.
    pub fn likelihood(&self) -> Result<f64> {
        representable(self.forward()[self.b.len() - 1].iter().sum())
    }

    /// β(t, i): the probability of the frames after t, given state i at t.
    pub fn backward(&self) -> Vec<[f64; N]> {
        let Self { a, b, .. } = self;
        let mut beta = vec![[1.0; N]; b.len()];
        for t in (0..b.len() - 1).rev() {
            for i in 0..N {
                beta[t][i] = (0..N).map(|j| a[i][j] * b[t + 1][j] * beta[t + 1][j]).sum();
            }
        }
        beta
    }

    /// The likeliest state for each frame, taken as a whole path, and that path's probability δ.
    pub fn viterbi(&self) -> Result<(Vec<usize>, f64)> {
        let Self { pi, a, b } = self;
        let (mut delta, mut came_from) = (vec![[0.0; N]; b.len()], vec![[0; N]; b.len()]);
        for j in 0..N {
            delta[0][j] = pi[j] * b[0][j];
        }
        for t in 1..b.len() {
            for j in 0..N {
                let arriving: [f64; N] = std::array::from_fn(|i| delta[t - 1][i] * a[i][j]);
                let (i, best) = highest(&arriving);
                (came_from[t][j], delta[t][j]) = (i, best * b[t][j]);
            }
        }
        let (last, probability) = highest(&delta[b.len() - 1]);
        let mut path = vec![last; b.len()];
        for t in (1..b.len()).rev() {
            path[t - 1] = came_from[t][path[t]];
        }
        Ok((path, representable(probability)?))
    }

    /// γ(t, i): the probability of state i at t, given all the frames.
    pub fn gamma(&self) -> Result<Vec<[f64; N]>> {
        let (alpha, beta, likelihood) = (self.forward(), self.backward(), self.likelihood()?);
        let mut gamma = vec![[0.0; N]; self.b.len()];
        for t in 0..self.b.len() {
            for i in 0..N {
                gamma[t][i] = alpha[t][i] * beta[t][i] / likelihood;
            }
        }
        Ok(gamma)
    }

    /// ξ(t, i, j): the probability of state i at t and state j at t + 1, given all the frames.
    pub fn xi(&self) -> Result<Vec<[[f64; N]; N]>> {
        let Self { a, b, .. } = self;
        let (alpha, beta, likelihood) = (self.forward(), self.backward(), self.likelihood()?);
        let mut xi = vec![[[0.0; N]; N]; b.len() - 1];
        for t in 0..b.len() - 1 {
            for i in 0..N {
                for j in 0..N {
                    xi[t][i][j] = alpha[t][i] * a[i][j] * b[t + 1][j] * beta[t + 1][j] / likelihood;
                }
            }
        }
        Ok(xi)
    }

    /// π and a after one iteration of Baum-Welch. A state that is never left keeps its row.
    pub fn reestimated(&self) -> Result<([f64; N], [[f64; N]; N])> {
        let (gamma, xi, mut a) = (self.gamma()?, self.xi()?, self.a);
        for i in 0..N {
            let departures: f64 = (0..xi.len()).map(|t| gamma[t][i]).sum();
            if departures > 0.0 {
                for j in 0..N {
                    a[i][j] = (0..xi.len()).map(|t| xi[t][i][j]).sum::<f64>() / departures;
                }
            }
        }
        Ok((gamma[0], a))
    }

    /// Σₜ γ(t, j) `value(t)` / Σₜ γ(t, j), which re-estimates the emission of state j.
    ///
    /// If `value(t)` is 1 where frame t is the symbol v and 0 elsewhere, this is b′(j, v). With
    /// x(t) it is a Gaussian's μ′(j), and with (x(t) − μ′(j))² its σ′²(j). It is an error if no path
    /// visits j.
    pub fn weighted_mean(&self, j: usize, value: impl Fn(usize) -> f64) -> Result<f64> {
        check::index("state", j, N)?;
        let gamma = self.gamma()?;
        let sum: f64 = (0..gamma.len()).map(|t| gamma[t][j] * value(t)).sum();
        Ok(sum / representable((0..gamma.len()).map(|t| gamma[t][j]).sum())?)
    }
}

fn representable(probability: f64) -> Result<f64> {
    let why = "the probability is 0, or too small or too large for an f64; `Topology`'s methods have no such limit";
    probability
        .is_normal()
        .then_some(probability)
        .ok_or(Error::Unsupported(why))
}
