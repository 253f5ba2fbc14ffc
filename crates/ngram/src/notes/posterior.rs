//! The lattice of notes: every note, start and end whose posterior probability is worth keeping.
//!
//! Given the frames, the path is still a Markov chain, whose transitions change with time. A
//! backward pass finds them. With `u(t, s)` the likelihood of the frames from t on, in state s at
//! t, a state with self-loop a stays with probability
//!
//! ```text
//! a·u(t+1, s) / (a·u(t+1, s) + (1 − a)·u(t+1, next))
//! ```
//!
//! A forward pass then follows the probability of each note and start frame through the note's
//! three states. The probability that leaves the last state at a frame is the posterior of the link
//! that ends there.

use birdsong_hmm::{Emissions, Frames, LogLikelihoods};

use super::{NoteModels, STATES, entry_probability};
use crate::error::{check_fraction, require};
use crate::lattice::check_min_posterior;
use crate::{Lattice, Link, Result};

/// A state's scaled log-likelihood is floored this many nats below the frame's best. Every state
/// can reach every other within five frames, so with this floor one scale factor for each frame is
/// enough to keep any path from underflowing.
const MAX_PENALTY: f64 = 80.0;

const MAX_CELLS: usize = 1 << 28;

/// How [`NoteModels::lattice`] weighs and prunes paths.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct LatticeSettings {
    /// The factor on the frames' log-likelihoods. Frames overlap and are not independent, so at 1
    /// the best path takes nearly all the probability. By default 0.2.
    pub acoustic_scale: f64,
    /// Links that are less likely than this are left out. By default 0.001.
    pub min_posterior: f64,
}

impl Default for LatticeSettings {
    fn default() -> Self {
        Self {
            acoustic_scale: 0.2,
            min_posterior: 1e-3,
        }
    }
}

impl LatticeSettings {
    /// Checks the settings, as [`NoteModels::lattice`] does.
    ///
    /// # Errors
    ///
    /// If either is not from 0 to 1, or the scale is 0.
    pub fn check(&self) -> Result<()> {
        check_fraction("the acoustic scale", self.acoustic_scale)?;
        check_min_posterior(self.min_posterior)
    }
}

impl NoteModels {
    /// The notes that the frames may hold, with their posterior probabilities over all paths
    /// through the loop. Fewer than three frames hold none.
    ///
    /// A state's log-likelihood, after scaling, is floored 80 nats below the best in its frame.
    ///
    /// # Errors
    ///
    /// If the frames are not finite or differ in size from those trained on, a setting is out of
    /// range, or frames × states exceeds 2²⁸ (four hours for 60 notes at 100 frames a second).
    pub fn lattice<'a>(
        &self,
        frames: impl Into<Frames<'a>>,
        settings: LatticeSettings,
    ) -> Result<Lattice> {
        settings.check()?;
        let frames = frames.into();
        let source = self.gaussians.source(frames)?;
        if frames.ncols() < STATES {
            return Ok(Lattice::default());
        }
        let cells = frames.ncols().saturating_mul(self.self_loops.len());
        require(
            cells <= MAX_CELLS,
            "frames × states",
            cells as f64,
            "at most 2^28; split the sequence",
        )?;
        let mut table = vec![0.0; cells];
        source.read_checked(0..frames.ncols(), &mut table)?;
        self.backward(&mut table, settings.acoustic_scale);
        let mut links = self.forward(&table, settings.min_posterior);
        links.sort_by_key(|(link, _)| link.start);
        Ok(Lattice { links })
    }

    /// The backward pass. It replaces the log-likelihoods with u, scaled by a factor for each
    /// frame.
    fn backward(&self, table: &mut [f64], acoustic_scale: f64) {
        let mut ahead = BackwardStep::new(self);
        for row in table.chunks_exact_mut(self.self_loops.len()).rev() {
            let best = row.iter().copied().fold(f64::MIN, f64::max);
            let scale = ahead.total.iter().sum::<f64>().recip();
            for (cell, total) in row.iter_mut().zip(&ahead.total) {
                *cell = (acoustic_scale * (*cell - best)).max(-MAX_PENALTY).exp() * (total * scale);
            }
            ahead.update(Some(row));
        }
    }

    fn forward(&self, table: &[f64], min_posterior: f64) -> Vec<(Link, f64)> {
        let (notes, width) = (self.notes(), self.self_loops.len());
        let least = min_posterior.max(f64::MIN_POSITIVE);
        let mut ahead = BackwardStep::new(self);
        // The posterior of each state, without pruning. The probability of starting a note is taken
        // from it, so that the errors of pruning do not accumulate.
        let mut occupancy = vec![[0.0; STATES]; notes];
        let mut boundary = 1.0;
        let mut open: Vec<(usize, usize, [f64; STATES])> = Vec::new();
        let mut links = Vec::new();
        let mut stays = vec![0.0; width];
        for (frame, row) in table.chunks_exact(width).enumerate() {
            let scale = boundary / row[..notes].iter().sum::<f64>().max(f64::MIN_POSITIVE);
            for (note, (states, entry)) in occupancy.iter_mut().zip(row).enumerate() {
                let posterior = entry * scale;
                states[0] += posterior;
                if posterior >= least {
                    open.push((frame, note, [posterior, 0.0, 0.0]));
                }
            }

            ahead.update(table[frame * width..].chunks_exact(width).nth(1));
            for (stay, (part, total)) in stays.iter_mut().zip(ahead.stay.iter().zip(&ahead.total)) {
                *stay = part / total.max(f64::MIN_POSITIVE);
            }
            // Advances one note's states by a frame, and returns the probability that leaves its
            // last state.
            let advance = |note: usize, states: &mut [f64; STATES]| {
                let mut moving = 0.0;
                for (state, mass) in states.iter_mut().enumerate() {
                    let staying = *mass * stays[state * notes + note];
                    (*mass, moving) = (staying + moving, *mass - staying);
                }
                moving
            };
            boundary = occupancy
                .iter_mut()
                .enumerate()
                .map(|(note, states)| advance(note, states))
                .sum();
            open.retain_mut(|(start, note, states)| {
                let posterior = advance(*note, states);
                if posterior >= least {
                    let (start, end, symbol) = (*start, frame + 1, *note as u32);
                    links.push((Link { start, end, symbol }, posterior));
                }
                states.iter().sum::<f64>() >= least
            });
        }
        links
    }
}

/// One step of the backward recurrence: for each state, the likelihood of the frames after the
/// current one.
struct BackwardStep<'a> {
    models: &'a NoteModels,
    /// The part that takes the state's self-loop.
    stay: Vec<f64>,
    /// The sum over the self-loop and the arc to the next state.
    total: Vec<f64>,
}

impl<'a> BackwardStep<'a> {
    /// The values at the last frame, where a path must leave the last state of a note.
    fn new(models: &'a NoteModels) -> Self {
        let zeros = vec![0.0; models.self_loops.len()];
        let mut ahead = Self {
            models,
            stay: zeros.clone(),
            total: zeros,
        };
        ahead.update(None);
        ahead
    }

    /// Takes the next frame's u, if there is a next frame.
    fn update(&mut self, next: Option<&[f64]>) {
        let (notes, loops) = (self.models.notes(), &self.models.self_loops);
        let (inner, last) = self.total.split_at_mut(loops.len() - notes);
        if let Some(next) = next {
            inner.copy_from_slice(&next[notes..]);
            last.fill(entry_probability(notes) * next[..notes].iter().sum::<f64>());
            for ((stay, a), u) in self.stay.iter_mut().zip(loops).zip(next) {
                *stay = a * u;
            }
        } else {
            inner.fill(0.0);
            last.fill(1.0);
            self.stay.fill(0.0);
        }
        for ((total, a), stay) in self.total.iter_mut().zip(loops).zip(&self.stay) {
            *total = stay + (1.0 - a) * *total;
        }
    }
}
