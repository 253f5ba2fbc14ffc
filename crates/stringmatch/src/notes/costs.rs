//! The costs of edits between notes, and the comparison of two tunes.

use super::note::{sounding_frames, total_frames};
use super::overlap::RunPair;
use super::{Note, absolute, mean_pitch, squared};
use crate::Error;
use crate::edit::{self, Edit, EditCosts, Trace};
use crate::error::require;

/// The three distances between notes of §5.2.3. None depends on absolute pitch.
///
/// The unit is one wholly mismatched frame, so adding or dropping a note costs its length. The
/// two measures of shape slide the shorter side along the longer to the best whole-frame lag.
/// Frames that it does not reach, and frames of sound against silence, are mismatched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Measure {
    /// The difference in length. Replacing a note with a rest, or the reverse, costs the sum of
    /// their lengths.
    Rhythm,
    /// The sum over frames of the absolute difference in pitch, after subtracting the median
    /// difference. Each frame's term is clipped at one mismatched frame.
    Absolute,
    /// The integral of the squared difference in pitch, after subtracting the mean difference.
    Squared,
}

impl Measure {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Rhythm, Self::Absolute, Self::Squared];

    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rhythm => "rhythm",
            Self::Absolute => "absolute",
            Self::Squared => "squared",
        }
    }
}

/// The costs of editing one tune into another, for [`compare`](Self::compare) or [`edit`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "StoredCosts")
)]
pub struct NoteCosts {
    measure: Measure,
    mismatch_octaves: f64,
    max_run: usize,
}

impl NoteCosts {
    /// Costs with a mismatch of one octave, as in the thesis, and runs of up to five notes and
    /// rests.
    pub fn new(measure: Measure) -> Self {
        Self {
            measure,
            mismatch_octaves: 1.0,
            max_run: 5,
        }
    }

    /// The distance between notes.
    pub fn measure(&self) -> Measure {
        self.measure
    }

    /// The difference in pitch that is as bad as a missing frame.
    pub fn mismatch_octaves(&self) -> f64 {
        self.mismatch_octaves
    }

    /// The same costs with another distance between notes.
    #[must_use]
    pub fn with_measure(self, measure: Measure) -> Self {
        Self { measure, ..self }
    }

    /// Sets the difference in pitch that is as bad as a missing frame. A smaller one gives shape
    /// more weight against rhythm.
    ///
    /// # Errors
    ///
    /// Unless it is from 0.001 to 1000 octaves.
    pub fn with_mismatch_octaves(self, mismatch_octaves: f64) -> Result<Self, Error> {
        let valid = (1e-3..=1e3).contains(&mismatch_octaves);
        require(
            valid,
            "mismatch_octaves",
            mismatch_octaves,
            "from 0.001 to 1000",
        )?;
        Ok(Self {
            mismatch_octaves,
            ..self
        })
    }

    /// Sets how many notes and rests one note may be split into, or joined from.
    ///
    /// # Errors
    ///
    /// Unless it is from 1 to [`MAX_RUN`](edit::MAX_RUN).
    pub fn with_max_run(self, max_run: usize) -> Result<Self, Error> {
        edit::check_max_run(max_run)?;
        Ok(Self { max_run, ..self })
    }

    /// The comparison of §6.1. It finds the cheapest edits without regard to absolute pitch, and
    /// then measures the difference in pitch across each edit.
    ///
    /// # Errors
    ///
    /// If the product of the numbers of notes exceeds [`MAX_CELLS`](crate::MAX_CELLS).
    pub fn compare(&self, first: &[Note], second: &[Note]) -> Result<Comparison, Error> {
        let trace = edit::trace(first, second, self)?;
        let difference = |edit: &Edit| {
            Some(mean_pitch(&second[edit.to.clone()])? - mean_pitch(&first[edit.from.clone()])?)
        };
        let pitch_differences: Vec<Option<f64>> = trace.edits.iter().map(difference).collect();
        let paired = || pitch_differences.iter().flatten();
        let count = paired().count() as f64;
        let transposition = (count > 0.0).then(|| {
            let mean = paired().sum::<f64>() / count;
            let variance = paired().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
            Transposition { mean, variance }
        });
        Ok(Comparison {
            trace,
            pitch_differences,
            transposition,
        })
    }
}

impl EditCosts<Note> for NoteCosts {
    fn cost(&self, from: &[Note], to: &[Note]) -> f64 {
        self.cost_up_to(from, to, f64::INFINITY)
    }

    fn max_run(&self) -> usize {
        self.max_run
    }

    fn cost_up_to(&self, from: &[Note], to: &[Note], limit: f64) -> f64 {
        if from.is_empty() || to.is_empty() {
            return (total_frames(from) + total_frames(to)) as f64;
        }
        let distance = match self.measure {
            Measure::Rhythm => return rhythm(from, to),
            Measure::Absolute => absolute::distance,
            Measure::Squared => squared::distance,
        };
        let slide = RunPair::new(from, to);
        if slide.least_mismatch as f64 > limit {
            return f64::INFINITY;
        }
        distance(&slide, self.mismatch_octaves, limit)
    }
}

fn rhythm(from: &[Note], to: &[Note]) -> f64 {
    let (a, b) = (total_frames(from), total_frames(to));
    let alike = (sounding_frames(from) == 0) == (sounding_frames(to) == 0);
    (if alike { a.abs_diff(b) } else { a + b }) as f64
}

/// How two tunes differ.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// The edit distance and its edits.
    pub trace: Trace,
    /// For each edit with sound on both sides, the octaves by which the second tune is higher.
    pub pitch_differences: Vec<Option<f64>>,
    /// The mean and variance of those differences, if there are any.
    pub transposition: Option<Transposition>,
}

/// The differences in pitch between notes that correspond.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transposition {
    /// The octaves by which the second tune is higher.
    pub mean: f64,
    /// In octaves squared. It is zero when one tune is the other in another key.
    pub variance: f64,
}

#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
struct StoredCosts {
    measure: Measure,
    mismatch_octaves: f64,
    max_run: usize,
}

#[cfg(feature = "serde")]
impl TryFrom<StoredCosts> for NoteCosts {
    type Error = Error;

    fn try_from(stored: StoredCosts) -> Result<Self, Error> {
        Self::new(stored.measure)
            .with_mismatch_octaves(stored.mismatch_octaves)?
            .with_max_run(stored.max_run)
    }
}
