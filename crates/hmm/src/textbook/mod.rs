//! The algorithms as a textbook gives them, to be read. [`Topology`]'s own methods give the same
//! results many times faster, and are tested against these.
//!
//! Begin with [`Trellis`], which has the tutorial's formulas as loops over arrays. The functions
//! here do the same in log space and for any topology. `scores` is a matrix of log-likelihoods,
//! with a row for each emission and a column for each frame.
//!
//! A path takes one arc after another. An arc into an emitting state also emits the next frame,
//! and an arc into a null state takes no time. So tables are indexed by the number of frames
//! emitted so far, from 0 to all of them.
//!
//! ```
//! use birdsong_hmm::{Categorical, Emissions, Topology, textbook};
//!
//! let topology = Topology::from_rows(&[0.4, 0.6], &[[0.7, 0.3], [0.2, 0.8]])?;
//! let sales = Categorical::new(&[[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])?;
//! let scores = sales.log_likelihoods(&Categorical::frames(&[2, 2, 0, 0, 2]))?;
//! assert!((textbook::log_likelihood(&topology, &scores)?.exp() - 0.00524125).abs() < 1e-8);
//! # Ok::<(), birdsong_hmm::Error>(())
//! ```

mod trellis;

use nalgebra::DMatrix;

pub use trellis::Trellis;

use crate::source::{exact_search, read_all};
use crate::{
    ArcId, Error, Frames, Hmm, LogLikelihoods, Path, Posteriors, Result, StateId, Topology,
    Trainable, Update, check,
};

const IMPOSSIBLE: f64 = f64::NEG_INFINITY;

/// ln(eᵃ + eᵇ).
pub fn log_add(a: f64, b: f64) -> f64 {
    let (low, high) = (a.min(b), a.max(b));
    if low == IMPOSSIBLE {
        high
    } else {
        high + (low - high).exp().ln_1p()
    }
}

/// A state after some number of frames: its row and its column in a table. The start and the end
/// have the two rows after those of the states.
type Place = (usize, usize);

/// Taking one arc at one time.
struct Step {
    arc: usize,
    from: Place,
    to: Place,
    /// The log-probability of the arc, and of the frame if it emits one.
    log: f64,
}

/// Every step that a path could take, each after all the steps that lead to it.
fn steps(topology: &Topology, scores: &DMatrix<f64>) -> Vec<Step> {
    let graph = &topology.graph;
    let mut steps = Vec::new();
    for t in 0..=scores.ncols() {
        let mut enter = |node: usize, after: usize, emitted: f64| {
            for &index in graph.arcs_in(node) {
                let arc = topology.arcs()[index];
                steps.push(Step {
                    arc: index,
                    from: (graph.node(arc.from), t),
                    to: (node, after),
                    log: arc.probability.ln() + emitted,
                });
            }
        };
        for &null in &graph.null_order {
            enter(null, t, 0.0);
        }
        for state in topology.states().filter(|_| t < scores.ncols()) {
            if let Some(emission) = topology.emission(state) {
                enter(state.index(), t + 1, scores[(emission, t)]);
            }
        }
    }
    steps
}

/// Where a path may stop: at the end, or if no arc leads there, in any emitting state.
fn stops(topology: &Topology, frames: usize) -> Vec<Place> {
    if topology.is_open_ended() {
        let emitting = topology
            .states()
            .filter(|&state| topology.emission(state).is_some());
        emitting.map(|state| (state.index(), frames)).collect()
    } else {
        vec![(topology.graph.end(), frames)]
    }
}

/// Checks the scores, and makes a table in which everything is impossible.
fn blank_table(topology: &Topology, scores: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    check::index("emission", topology.emission_count() - 1, scores.nrows())?;
    check::table(8 * topology.arcs().len(), scores.ncols())?;
    scores.read_checked(0..scores.ncols(), &mut vec![0.0; scores.len()])?;
    Ok(DMatrix::repeat(
        topology.state_count() + 2,
        scores.ncols() + 1,
        IMPOSSIBLE,
    ))
}

/// α(place): the probability of getting there from the start, with the frames so far.
fn alphas(topology: &Topology, scores: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    let mut alpha = blank_table(topology, scores)?;
    alpha[(topology.graph.start(), 0)] = 0.0;
    for step in steps(topology, scores) {
        alpha[step.to] = log_add(alpha[step.to], alpha[step.from] + step.log);
    }
    Ok(alpha)
}

/// β(place): the probability of the remaining frames and of then stopping, given that a path is
/// there.
fn betas(topology: &Topology, scores: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    let mut beta = blank_table(topology, scores)?;
    for stop in stops(topology, scores.ncols()) {
        beta[stop] = 0.0;
    }
    for step in steps(topology, scores).iter().rev() {
        beta[step.from] = log_add(beta[step.from], step.log + beta[step.to]);
    }
    Ok(beta)
}

/// The part of a table that has an emitting state for a row and a frame for a column.
fn by_frame(topology: &Topology, table: &DMatrix<f64>) -> DMatrix<f64> {
    DMatrix::from_fn(topology.state_count(), table.ncols() - 1, |state, frame| {
        topology
            .emission(StateId::new(state))
            .map_or(IMPOSSIBLE, |_| table[(state, frame + 1)])
    })
}

fn possible(log: f64, scores: &DMatrix<f64>) -> Result<f64> {
    if log == IMPOSSIBLE {
        return Err(Error::Impossible {
            frames: scores.ncols(),
        });
    }
    Ok(log)
}

/// ln α, as [`Topology::forward`] gives it.
pub fn forward(topology: &Topology, scores: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    Ok(by_frame(topology, &alphas(topology, scores)?))
}

/// ln β, as [`Topology::backward`] gives it.
pub fn backward(topology: &Topology, scores: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    Ok(by_frame(topology, &betas(topology, scores)?))
}

/// The sum of α over the states where a path may stop, as [`Topology::log_likelihood`] gives it.
pub fn log_likelihood(topology: &Topology, scores: &DMatrix<f64>) -> Result<f64> {
    let alpha = alphas(topology, scores)?;
    let stops = stops(topology, scores.ncols()).into_iter();
    possible(
        stops.map(|stop| alpha[stop]).fold(IMPOSSIBLE, log_add),
        scores,
    )
}

/// The forward algorithm with a maximum for its sum, and a pointer back along the best step.
///
/// A huge score at one frame would hide the others in its rounding error. If the best path has one,
/// the search runs again with each frame's scores taken relative to that path.
pub fn viterbi(topology: &Topology, scores: &DMatrix<f64>) -> Result<Path> {
    let search = |source: &dyn LogLikelihoods| Ok([best_path(topology, &read_all(source)?)?]);
    check::index("emission", topology.emission_count() - 1, scores.nrows())?;
    let [path] = exact_search(scores, &search, &|path| path.emissions(topology))?;
    Ok(path)
}

fn best_path(topology: &Topology, scores: &DMatrix<f64>) -> Result<Path> {
    let mut best = blank_table(topology, scores)?;
    let mut came_by = best.map(|_| None);
    best[(topology.graph.start(), 0)] = 0.0;
    for step in steps(topology, scores) {
        if best[step.from] + step.log > best[step.to] {
            best[step.to] = best[step.from] + step.log;
            came_by[step.to] = Some((step.arc, step.from));
        }
    }
    let stops = stops(topology, scores.ncols());
    let mut place = stops
        .iter()
        .fold(stops[0], |a, &b| if best[b] > best[a] { b } else { a });
    let log_probability = possible(best[place], scores)?;
    let mut arcs = Vec::new();
    while let Some((arc, from)) = came_by[place] {
        arcs.push(ArcId::new(arc));
        place = from;
    }
    Ok(Path::from_reversed(topology, log_probability, arcs))
}

/// With L the likelihood, a state has the posterior α β / L, and a step α(from) p β(to) / L.
pub fn posteriors(topology: &Topology, scores: &DMatrix<f64>) -> Result<Posteriors> {
    let (alpha, beta) = (alphas(topology, scores)?, betas(topology, scores)?);
    let log_likelihood = possible(beta[(topology.graph.start(), 0)], scores)?;
    let mut arc_counts = vec![0.0; topology.arcs().len()];
    for step in steps(topology, scores) {
        arc_counts[step.arc] +=
            (alpha[step.from] + step.log + beta[step.to] - log_likelihood).exp();
    }
    let states = by_frame(topology, &(alpha + beta)).map(|log| (log - log_likelihood).exp());
    Ok(Posteriors {
        log_likelihood,
        states,
        arc_counts,
    })
}

/// One iteration of Baum-Welch: each arc gets its share of the expected counts out of its state,
/// and each emission is fitted to the frames, weighted by the posteriors of its states.
pub fn baum_welch<'a, E: Trainable + Clone>(
    hmm: &Hmm<E>,
    sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
) -> Result<Hmm<E>> {
    hmm.check_learned_by_em()?;
    let (topology, mut emissions) = (hmm.topology(), hmm.emissions().clone());
    let (mut arc_counts, mut accumulator) =
        (vec![0.0; topology.arcs().len()], emissions.accumulator());
    for frames in sequences.into_iter().map(Into::into) {
        let found = posteriors(topology, &emissions.log_likelihoods(frames)?)?;
        for (sum, count) in arc_counts.iter_mut().zip(&found.arc_counts) {
            *sum += count;
        }
        let emission = |state| topology.emission(StateId::new(state));
        let weights = crate::predict::pooled(&found.states, emissions.count(), &emission);
        emissions.accumulate(&mut accumulator, frames, weights.as_slice());
    }
    emissions.update(&accumulator, &Update::default())?;
    Hmm::new(topology.reestimated(&arc_counts)?, emissions)
}
