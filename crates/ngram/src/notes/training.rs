use birdsong_hmm::{DiagonalGaussians, Emissions, Frames, KMeans, Trainable, Update};
use maybe_rayon::prelude::*;
use nalgebra::DMatrix;

use super::{MIN_TRANSITION, NoteModels, STATES, check_notes};
use crate::error::{check_fraction, consistent, require};
use crate::{Error, Result};

/// The codebook is fitted to at most this many frames for each note.
const FRAMES_PER_CENTRE: usize = 400;
/// The lowest self-loop probability that training gives. Runs of one code are often under three
/// frames, and the estimate from them would be zero, so that the note could never last longer.
const MIN_SELF_LOOP: f64 = 0.1;
/// The number of frames whose statistics are accumulated at once.
const BLOCK: usize = 256;

/// Learns [`NoteModels`] from sequences of frames, with no labels.
///
/// The frames are vector-quantised, and each run of one code becomes an example of a note, cut
/// evenly into three states. Every further pass decodes the sequences with the models so far, and
/// estimates them again from that alignment.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct NoteTraining {
    /// How many notes to learn. By default the paper's best, 60.
    pub notes: usize,
    /// How many times the models are estimated. By default the paper's 2.
    pub passes: usize,
    /// No state's variance falls below this fraction of the variance of all frames in that
    /// dimension. By default 0.1.
    pub variance_floor: f64,
    /// Seeds the codebook.
    pub seed: u64,
}

impl Default for NoteTraining {
    fn default() -> Self {
        Self {
            notes: 60,
            passes: 2,
            variance_floor: 0.1,
            seed: 0,
        }
    }
}

/// A frame assigned to a state, with a weight of at most one.
struct Assignment {
    frame: usize,
    state: usize,
    weight: f64,
}

/// The assignment of one sequence's frames to states, in order of time.
#[derive(Default)]
struct Alignment {
    assignments: Vec<Assignment>,
    /// A state for each time that one is entered.
    visits: Vec<usize>,
}

impl Alignment {
    /// Gives each state a third of each run of its code, even of a run of one frame.
    fn of_codes(codes: &[usize], notes: usize) -> Self {
        let mut alignment = Self::default();
        let mut start = 0;
        for run in codes.chunk_by(|a, b| a == b) {
            alignment
                .assignments
                .extend((0..STATES * run.len()).map(|third| Assignment {
                    frame: start + third / STATES,
                    state: third / run.len() * notes + run[0],
                    weight: 1.0 / STATES as f64,
                }));
            alignment
                .visits
                .extend((0..STATES).map(|step| step * notes + run[0]));
            start += run.len();
        }
        alignment
    }

    fn of_states(states: &[usize]) -> Self {
        Self {
            assignments: states
                .iter()
                .enumerate()
                .map(|(frame, &state)| Assignment {
                    frame,
                    state,
                    weight: 1.0,
                })
                .collect(),
            visits: states.chunk_by(|a, b| a == b).map(|run| run[0]).collect(),
        }
    }
}

impl NoteTraining {
    /// Learns from sequences with one column for each frame. The result does not depend on the
    /// number of threads.
    ///
    /// # Errors
    ///
    /// If there are fewer than three frames for each note, the frames differ in size or are not
    /// finite, or a setting is out of range.
    pub fn fit<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<NoteModels> {
        check_notes(self.notes)?;
        let (passes, floor) = (self.passes as f64, self.variance_floor);
        let valid = (1..=100).contains(&self.passes);
        require(valid, "the number of passes", passes, "from 1 to 100")?;
        check_fraction("the variance floor", floor)?;
        let sequences: Vec<Frames<'a>> = sequences
            .into_iter()
            .map(Into::into)
            .filter(|frames| frames.ncols() > 0)
            .collect();
        let sample = self.sample(&sequences)?;
        let codebook = KMeans {
            seed: self.seed,
            ..KMeans::new(self.notes)
        }
        .fit(&sample)?;

        let centres = codebook.centres();
        let shape = (centres.nrows(), STATES * self.notes);
        // A constant dimension gets a variance of one in every state, and so does not affect
        // decoding. Subtracting the first frame makes its values exactly zero, so that rounding
        // error is not mistaken for a variance.
        let deviation = |row, frame| sample[(row, frame)] - sample[(row, 0)];
        let spread = DMatrix::from_fn(sample.nrows(), sample.ncols(), deviation)
            .column_variance()
            .map(|variance| if variance > 1e-100 { variance } else { 1.0 });
        let gaussians = DiagonalGaussians::new(
            DMatrix::from_fn(shape.0, shape.1, |row, state| {
                centres[(row, state % self.notes)]
            }),
            DMatrix::from_fn(shape.0, shape.1, |row, _| spread[row]),
        )?;
        let update = Update {
            variance_floors: spread.iter().map(|variance| variance * floor).collect(),
            ..Update::default()
        };

        let quantise =
            |frames: &Frames<'_>| Ok(Alignment::of_codes(&codebook.assign(frames)?, self.notes));
        let mut models = estimate(gaussians, &sequences, &update, &quantise)?;
        for _ in 1..self.passes {
            let decode =
                |frames: &Frames<'_>| Ok(Alignment::of_states(&models.best_states(*frames)?));
            models = estimate(models.gaussians.clone(), &sequences, &update, &decode)?;
        }
        Ok(models)
    }

    /// Evenly spaced frames, enough for the codebook.
    fn sample(&self, sequences: &[Frames<'_>]) -> Result<DMatrix<f64>> {
        let frames: usize = sequences.iter().map(Frames::ncols).sum();
        if frames < STATES * self.notes {
            return Err(Error::TooFewFrames {
                frames,
                notes: self.notes,
            });
        }
        let dimensions = sequences[0].nrows();
        consistent(
            sequences.iter().all(|other| other.nrows() == dimensions),
            "the sequences' frames differ in size",
        )?;
        let stride = frames.div_ceil(FRAMES_PER_CENTRE * self.notes);
        let columns = sequences
            .iter()
            .flat_map(Frames::column_iter)
            .step_by(stride);
        let values = columns.flat_map(|column| column.into_iter().copied());
        Ok(DMatrix::from_iterator(
            dimensions,
            frames.div_ceil(stride),
            values,
        ))
    }
}

/// Estimates the models from each sequence's alignment. A state with no frames keeps its Gaussian.
fn estimate(
    mut gaussians: DiagonalGaussians,
    sequences: &[Frames<'_>],
    update: &Update,
    align: &(dyn Fn(&Frames<'_>) -> Result<Alignment> + Sync),
) -> Result<NoteModels> {
    let states = gaussians.count();
    let gather = |frames: &Frames<'_>| {
        gaussians.check(*frames)?;
        let alignment = align(frames)?;
        let mut statistics = gaussians.accumulator();
        for block in alignment
            .assignments
            .chunk_by(|a, b| a.frame / BLOCK == b.frame / BLOCK)
        {
            let first = block[0].frame;
            let length = block[block.len() - 1].frame + 1 - first;
            let mut weights = vec![0.0; length * states];
            for share in block {
                weights[(share.frame - first) * states + share.state] += share.weight;
            }
            gaussians.accumulate(&mut statistics, frames.columns(first, length), &weights);
        }
        Ok((statistics, alignment))
    };

    let mut statistics = gaussians.accumulator();
    // A prior of one visit of two frames gives an unused state a self-loop of a half.
    let (mut frames, mut visits) = (vec![2.0; states], vec![1.0; states]);
    for batch in sequences.chunks(64) {
        for (part, alignment) in batch.par_iter().map(gather).collect::<Result<Vec<_>>>()? {
            gaussians.merge(&mut statistics, part)?;
            for share in alignment.assignments {
                frames[share.state] += share.weight;
            }
            for state in alignment.visits {
                visits[state] += 1.0;
            }
        }
    }
    gaussians.update(&statistics, update)?;
    let self_loop = |(visits, frames): (f64, f64)| {
        (1.0 - visits / frames).clamp(MIN_SELF_LOOP, 1.0 - MIN_TRANSITION)
    };
    NoteModels::new(
        gaussians,
        visits.into_iter().zip(frames).map(self_loop).collect(),
    )
}
