//! The trained model of one kind of call.

use std::fmt;
use std::ops::Range;

use birdsong_hmm::{DiagonalGaussians, Emissions};

use super::features::FLOOR_DB;
use super::layout::{CallLayout, SILENCE};
use crate::error::{Result, check_count, check_range};

/// The rate of the contour that is synthesised.
const CONTOUR_RATE: f64 = 1000.0;
/// A note fades in and out over this many points of the contour, so that it does not click.
const FADE: f32 = 5.0;
const LOUDEST: f32 = 0.7;
/// The silence around a synthesised call.
const REST_SECONDS: f64 = 0.1;

/// The model of one kind of call: a Gaussian and a duration for each of its states.
///
/// It prints as the call that it was first built from.
#[derive(Clone, Debug, PartialEq)]
pub struct CallModel {
    pub(crate) class: usize,
    pub(crate) name: String,
    pub(crate) source: String,
    pub(crate) source_seconds: Range<f64>,
    pub(crate) calls: usize,
    pub(crate) frame_rate: f64,
    pub(crate) gaussians: DiagonalGaussians,
    /// The mean pitch and level of each emission. They are kept for drawing and synthesis, since
    /// the features may not include them.
    pub(crate) tones: Vec<Tone>,
    pub(crate) layout: CallLayout,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tone {
    pub octaves: f32,
    pub level_db: f32,
}

/// One state of a call model, at a place in time.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PlacedState {
    /// When it begins and ends.
    pub seconds: Range<f64>,
    /// Its mean pitch, or `None` for a silence.
    pub pitch_hz: Option<f32>,
    /// Its mean level in dB, relative to the running maximum.
    pub level_db: f32,
}

impl CallModel {
    /// The index of its class.
    pub fn class(&self) -> usize {
        self.class
    }

    /// The label of its calls, or the class's name if they had none.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many calls were pooled to train it.
    pub fn calls(&self) -> usize {
        self.calls
    }

    /// Its states laid out from time zero, each with its mean duration. A loop is repeated for its
    /// mean number of rounds.
    pub fn states(&self) -> Vec<PlacedState> {
        let repeat = self.layout.repeat.as_ref();
        let gap = repeat.map(|repeat| (SILENCE, repeat.gap.clone()));
        let (mut states, mut end) = (Vec::new(), 0.0);
        for round in 0..self.layout.rounds().round() as usize {
            let gap = gap.iter().filter(|_| round > 0);
            for (emission, duration) in gap.chain(self.layout.states()) {
                states.push(self.placed(*emission, end..end + duration.mean(), 0.0));
                end += duration.mean();
            }
        }
        states
    }

    /// Synthesises the model as a whistle, which glides from each state's pitch and volume to those
    /// of the next.
    pub fn synthesise(&self, sample_rate: u32) -> Result<Vec<f32>> {
        let states = self.states();
        let points = |seconds: f64| ((seconds + REST_SECONDS) * CONTOUR_RATE) as usize;
        let length = points(states.last().map_or(0.0, |last| last.seconds.end) + REST_SECONDS);
        let (mut pitch_hz, mut volume) = (vec![0.0; length], vec![0.0; length]);
        for note in states
            .split(|state| state.pitch_hz.is_none())
            .filter(|note| !note.is_empty())
        {
            let centre =
                |state: &PlacedState| points(state.seconds.start.midpoint(state.seconds.end));
            let span = points(note[0].seconds.start)..points(note[note.len() - 1].seconds.end);
            for point in span.clone() {
                let next = note.partition_point(|state| centre(state) <= point);
                let from = &note[next.saturating_sub(1)];
                let to = &note[next.min(note.len() - 1)];
                let share = (point.saturating_sub(centre(from)) as f32
                    / (centre(to) - centre(from)).max(1) as f32)
                    .min(1.0);
                let between = |from: f32, to: f32| from + share * (to - from);
                let fade = ((point - span.start).min(span.end - 1 - point) as f32 / FADE).min(1.0);
                pitch_hz[point] = between(from.pitch_hz.unwrap_or(0.0), to.pitch_hz.unwrap_or(0.0));
                volume[point] =
                    LOUDEST * fade * 10f32.powf(between(from.level_db, to.level_db) / 20.0);
            }
        }
        Ok(birdsong_dsp::synthesise(
            &pitch_hz,
            &volume,
            CONTOUR_RATE,
            sample_rate,
        )?)
    }

    pub(super) fn placed(
        &self,
        emission: usize,
        frames: Range<f64>,
        transposition: f64,
    ) -> PlacedState {
        let Tone { octaves, level_db } = self.tones[emission];
        let sounds = emission != SILENCE;
        PlacedState {
            seconds: frames.start / self.frame_rate..frames.end / self.frame_rate,
            pitch_hz: sounds.then(|| (octaves + transposition as f32).exp2()),
            level_db: if sounds { level_db } else { FLOOR_DB },
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let emissions = self.gaussians.count();
        check_count("the number of tones", self.tones.len(), emissions)?;
        for tone in &self.tones {
            check_range("a pitch in octaves", tone.octaves, 0.0..=18.0)?;
            check_range("a level in dB", tone.level_db, FLOOR_DB..=0.0)?;
        }
        check_range("the number of pooled calls", self.calls, 1..=usize::MAX)?;
        check_range("the frame rate", self.frame_rate, 10.0..=400.0)?;
        self.layout.check(emissions)
    }
}

impl fmt::Display for CallModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Range { start, end } = self.source_seconds;
        write!(f, "the call at {start:.2}-{end:.2} s in {}", self.source)?;
        match self.calls {
            1 => Ok(()),
            calls => write!(f, " and {} like it", calls - 1),
        }
    }
}
