use std::ops::Range;

use super::note::check_volume;
use super::{Note, Parabola, Tune};
use crate::Error;
use crate::error::require;

/// Cuts tracks into notes (§5.2.1) and fits each with a parabola (§5.2.2).
///
/// A note needs one frame that passes both `onset` thresholds, and extends on either side of it
/// for as long as frames pass the looser `sustain` ones.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Segmenter {
    /// The volume that starts a note, as a share of the loudest frame's. By default 0.1.
    pub onset_volume: f64,
    /// The share that keeps a note going. By default 0.05.
    pub sustain_volume: f64,
    /// The highest cost of a pitch estimate that starts a note. By default the thesis's 0.15.
    pub onset_cost: f64,
    /// The highest cost that keeps a note going. By default 0.2.
    pub sustain_cost: f64,
    /// Notes at most this many frames apart are merged. By default 1.
    pub max_gap: usize,
    /// Notes shorter than this after merging are dropped. By default 2.
    pub min_frames: usize,
}

impl Default for Segmenter {
    fn default() -> Self {
        Self {
            onset_volume: 0.1,
            sustain_volume: 0.05,
            onset_cost: 0.15,
            sustain_cost: 0.2,
            max_gap: 1,
            min_frames: 2,
        }
    }
}

impl Segmenter {
    /// Checks the thresholds, as [`segment`](Self::segment) does.
    ///
    /// # Errors
    ///
    /// If one is out of range, or a `sustain` threshold is stricter than its `onset`.
    pub fn check(&self) -> Result<(), Error> {
        let Self {
            onset_volume,
            sustain_volume,
            onset_cost,
            sustain_cost,
            ..
        } = *self;
        require(
            (0.0..=1.0).contains(&onset_volume),
            "onset_volume",
            onset_volume,
            "from 0 to 1",
        )?;
        let looser = (0.0..=onset_volume).contains(&sustain_volume);
        require(
            looser,
            "sustain_volume",
            sustain_volume,
            "from 0 to onset_volume",
        )?;
        require(onset_cost >= 0.0, "onset_cost", onset_cost, "at least 0")?;
        require(
            sustain_cost >= onset_cost,
            "sustain_cost",
            sustain_cost,
            "at least onset_cost",
        )
    }

    /// The tune from the first note to the last, with rests between notes. Silence has no notes.
    ///
    /// `volume` is an amplitude, and each note's volume is a fraction of the loudest frame's.
    /// `cost` is the uncertainty of each pitch estimate: pass zeros if the tracker gives none. A
    /// pitch that is not a positive number marks an unvoiced frame. A note of two frames is fitted
    /// with a line, and a note of one with a constant.
    ///
    /// # Errors
    ///
    /// If the tracks differ in length, a volume is negative or not finite, a cost is NaN, or a
    /// threshold is out of range.
    pub fn segment<T: Copy + Into<f64>>(
        &self,
        pitch_hz: &[T],
        volume: &[T],
        cost: &[T],
    ) -> Result<Tune, Error> {
        self.check()?;
        let frames = Frame::gather(pitch_hz, volume, cost)?;
        let spans = self.spans(&frames);
        let mut notes = Vec::with_capacity(2 * spans.len());
        let start = spans.first().map_or(0, |span| span.start);
        let mut end = start;
        for span in spans {
            if span.start > end {
                notes.push(Note::rest(span.start - end)?);
            }
            end = span.end;
            notes.push(self.fit(&frames[span])?);
        }
        Ok(Tune::new(start, notes))
    }

    fn sustains(&self, frame: &Frame) -> bool {
        frame.passes(self.sustain_volume, self.sustain_cost)
    }

    fn spans(&self, frames: &[Frame]) -> Vec<Range<usize>> {
        let mut spans: Vec<Range<usize>> = Vec::new();
        let mut end = 0;
        for run in frames.chunk_by(|a, b| self.sustains(a) == self.sustains(b)) {
            let start = end;
            end += run.len();
            if run
                .iter()
                .any(|frame| frame.passes(self.onset_volume, self.onset_cost))
            {
                match spans.last_mut() {
                    Some(last) if start - last.end <= self.max_gap => last.end = end,
                    _ => spans.push(start..end),
                }
            }
        }
        spans.retain(|span| span.len() >= self.min_frames);
        spans
    }

    fn fit(&self, frames: &[Frame]) -> Result<Note, Error> {
        // The weight is the squared volume, as if each frame's equation were multiplied by its
        // volume. The frames of a merged gap are left out, because their pitch is unreliable
        // however loud they are.
        let points: Vec<[f64; 3]> = frames
            .iter()
            .enumerate()
            .filter(|(_, frame)| self.sustains(frame))
            .map(|(index, frame)| [index as f64 + 0.5, frame.octaves, frame.volume.powi(2)])
            .collect();
        let energy: f64 = frames.iter().map(|frame| frame.volume.powi(2)).sum();
        match Parabola::fit(&points) {
            Some(pitch) => Note::new(frames.len(), pitch, (energy / frames.len() as f64).sqrt()),
            None => Note::rest(frames.len()),
        }
    }
}

struct Frame {
    octaves: f64,
    /// As a share of the loudest frame's.
    volume: f64,
    cost: f64,
}

impl Frame {
    fn gather<T: Copy + Into<f64>>(
        pitch_hz: &[T],
        volume: &[T],
        cost: &[T],
    ) -> Result<Vec<Self>, Error> {
        let expected = pitch_hz.len();
        for (track, frames) in [("volume", volume.len()), ("cost", cost.len())] {
            if frames != expected {
                return Err(Error::TrackLength {
                    track,
                    frames,
                    expected,
                });
            }
        }
        let loudest = volume
            .iter()
            .map(|&volume| volume.into())
            .fold(f64::MIN_POSITIVE, f64::max);
        let frame = |((&hz, &volume), &cost): ((&T, &T), &T)| {
            let (hz, volume, cost): (f64, f64, f64) = (hz.into(), volume.into(), cost.into());
            check_volume(volume)?;
            require(!cost.is_nan(), "a frame's cost", cost, "a number")?;
            Ok(Self {
                octaves: hz.log2(),
                volume: volume / loudest,
                cost,
            })
        };
        pitch_hz.iter().zip(volume).zip(cost).map(frame).collect()
    }

    fn passes(&self, volume: f64, cost: f64) -> bool {
        self.octaves.is_finite() && self.volume > 0.0 && self.volume >= volume && self.cost <= cost
    }
}
