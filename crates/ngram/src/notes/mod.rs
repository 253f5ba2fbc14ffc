//! Note models, learned without labels (Graciarena et al., §3).

mod posterior;
mod training;

use birdsong_hmm::{DiagonalGaussians, Emissions, Frames, StateId, Topology};

use crate::error::{consistent, require};
use crate::{Link, Result};
pub use posterior::LatticeSettings;
pub use training::NoteTraining;

/// The states in a note, which is thus at least this many frames long.
pub const STATES: usize = 3;

/// The most notes in a set of models.
pub const MAX_NOTES: usize = 4096;

/// No self-loop is nearer to 0 or 1 than this.
const MIN_TRANSITION: f64 = 1e-3;

/// Three-state left-to-right HMMs in a loop, so that any note is as likely to follow any other.
///
/// [`NoteTraining`] learns them. State s of note k has the index `s * notes + k`.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Stored")
)]
pub struct NoteModels {
    gaussians: DiagonalGaussians,
    self_loops: Vec<f64>,
    #[cfg_attr(feature = "serde", serde(skip))]
    topology: Topology,
}

impl NoteModels {
    /// From each state's Gaussian and its probability of staying for another frame.
    ///
    /// # Errors
    ///
    /// Unless there are three of each for every note, and each self-loop is from 0.001 to 0.999.
    pub fn new(gaussians: DiagonalGaussians, self_loops: Vec<f64>) -> Result<Self> {
        let complete =
            self_loops.len() == gaussians.count() && self_loops.len().is_multiple_of(STATES);
        consistent(
            complete,
            "each note needs three Gaussians and three self-loops",
        )?;
        check_notes(self_loops.len() / STATES)?;
        for &stay in &self_loops {
            let valid = (MIN_TRANSITION..=1.0 - MIN_TRANSITION).contains(&stay);
            require(valid, "a self-loop", stay, "from 0.001 to 0.999")?;
        }
        let topology = note_loop(&self_loops)?;
        Ok(Self {
            gaussians,
            self_loops,
            topology,
        })
    }

    /// How many notes there are.
    pub fn notes(&self) -> usize {
        self.self_loops.len() / STATES
    }

    /// What each state emits.
    pub fn gaussians(&self) -> &DiagonalGaussians {
        &self.gaussians
    }

    /// Each state's probability of staying for another frame.
    pub fn self_loops(&self) -> &[f64] {
        &self.self_loops
    }

    /// The note loop, for the algorithms of [`birdsong_hmm`].
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The notes on the best path through the loop. Fewer than three frames hold none.
    ///
    /// # Errors
    ///
    /// If the frames are not finite, or differ in size from those trained on.
    pub fn decode<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<Vec<Link>> {
        let notes = self.notes();
        let states = self.best_states(frames.into())?;
        let mut end = 0;
        let link = |run: &[usize]| {
            let start = end;
            end += run.len();
            Link {
                start,
                end,
                symbol: (run[0] % notes) as u32,
            }
        };
        // State indices never decrease within a note, and always decrease from one note's last
        // state to the next note's first.
        Ok(states.chunk_by(|a, b| a <= b).map(link).collect())
    }

    /// The index of the state of each frame on the best path, or none if there is no path.
    fn best_states(&self, frames: Frames<'_>) -> Result<Vec<usize>> {
        let source = self.gaussians.source(frames)?;
        if frames.ncols() < STATES {
            return Ok(Vec::new());
        }
        let path = self.topology.viterbi(&source)?;
        Ok(path
            .states
            .iter()
            .filter_map(|&state| self.topology.emission(state))
            .collect())
    }
}

fn check_notes(notes: usize) -> Result<()> {
    require(
        (1..=MAX_NOTES).contains(&notes),
        "the number of notes",
        notes as f64,
        "from 1 to 4096",
    )
}

fn note_loop(self_loops: &[f64]) -> Result<Topology> {
    let notes = self_loops.len() / STATES;
    let mut builder = Topology::builder();
    let boundary = builder.null();
    builder.arc(StateId::START, boundary, 1.0);
    builder.arc(boundary, StateId::END, entry_probability(notes));
    for note in 0..notes {
        let (mut previous, mut leave) = (boundary, entry_probability(notes));
        for index in (note..self_loops.len()).step_by(notes) {
            let state = builder.emitting(index);
            builder.arc(previous, state, leave);
            builder.arc(state, state, self_loops[index]);
            (previous, leave) = (state, 1.0 - self_loops[index]);
        }
        builder.arc(previous, boundary, leave);
    }
    Ok(builder.build()?)
}

/// After a note, each note and the end are equally likely.
fn entry_probability(notes: usize) -> f64 {
    1.0 / (notes + 1) as f64
}

#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
struct Stored {
    gaussians: DiagonalGaussians,
    self_loops: Vec<f64>,
}

#[cfg(feature = "serde")]
impl TryFrom<Stored> for NoteModels {
    type Error = crate::Error;

    fn try_from(stored: Stored) -> Result<Self> {
        Self::new(stored.gaussians, stored.self_loops)
    }
}
