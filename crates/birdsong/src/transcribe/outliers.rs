//! Finds outliers: stretches that the decoder left to the background, but that are unlike any
//! background in training.
//!
//! The background's mixture has one broad component for unfamiliar noises. A frame's score is the
//! log-likelihood ratio of that component to the whole mixture, scaled to lie from -1 to 1. An
//! outlier is a stretch of frames with the largest sum of scores.

use std::ops::Range;

use birdsong_hmm::{DiagonalGaussians, Emissions, GaussianMixtures};
use nalgebra::DMatrix;

use super::unknown::{Decoded, Kind};
use crate::error::Result;
use crate::sound::frame_buffer::FrameBuffer;

/// A frame's log-likelihood ratio is capped at one nat for each decibel by which its
/// signal-to-noise ratio exceeds this, so that faint sounds are not outliers.
const FAINT_DB: f32 = 10.0;
/// An outlier's scores must sum to more than this. It ends once the sum has fallen this far below
/// its peak.
const MIN_FRAMES: f64 = 3.0;
/// A longer outlier is cut, so that continuous noise does not delay a stream's events.
const MAX_FRAMES: u64 = 500;

#[derive(Debug)]
pub(super) struct OutlierFinder {
    any_sound: DiagonalGaussians,
    /// The log-likelihood ratio of a frame that only the broad component explains.
    highest_ratio: f64,
    /// Each frame's score.
    frames: FrameBuffer,
    /// The next frame to search.
    next: u64,
    /// The current candidate, and the sum of its scores.
    best: Option<(Range<u64>, f64)>,
    /// The sum of the scores from the candidate's start up to `next`.
    sum: f64,
}

impl OutlierFinder {
    pub fn new(emissions: &GaussianMixtures) -> Result<Self> {
        // Each state has one Gaussian, and the broad one is the first of the background's.
        let (all, first) = (emissions.components(), emissions.count() - 1);
        let [means, variances] =
            [all.means(), all.variances()].map(|all| all.columns(first, 1).into_owned());
        Ok(Self {
            any_sound: DiagonalGaussians::new(means, variances)?,
            highest_ratio: -emissions.weights()[first][0].clamp(1e-9, 0.5).ln(),
            frames: FrameBuffer::new(1, 0),
            next: 0,
            best: None,
            sum: 0.0,
        })
    }

    /// Scores new frames. `logs` holds the log-likelihoods of all emissions, with the background's
    /// last.
    pub fn push_frames(
        &mut self,
        features: &DMatrix<f64>,
        logs: &DMatrix<f64>,
        snr_db: &[f32],
    ) -> Result<()> {
        let ratios = self.any_sound.log_likelihoods(features)? - logs.row(logs.nrows() - 1);
        let share = |(&ratio, &snr_db): (&f64, &f32)| {
            ((ratio as f32).min(snr_db - FAINT_DB) / self.highest_ratio as f32).max(-1.0)
        };
        self.frames.extend(ratios.iter().zip(snr_db).map(share));
        Ok(())
    }

    /// No stretch that is still to come starts before this frame.
    pub fn settled(&self) -> u64 {
        self.best
            .as_ref()
            .map_or(self.next, |(frames, _)| frames.start)
    }

    /// Returns the `syllables` and the outliers between them, in order, up to frame `settled`.
    pub fn merge_with(&mut self, syllables: Vec<Decoded>, settled: u64) -> Vec<Decoded> {
        let mut sounds = Vec::new();
        for syllable in syllables {
            self.search(syllable.frames.start, &mut sounds);
            sounds.extend(self.close());
            self.next = syllable.frames.end;
            sounds.push(syllable);
        }
        self.search(settled.min(self.frames.frames().end), &mut sounds);
        self.frames.forget_before(self.next);
        sounds
    }

    /// Ends the current candidate, and returns it if it is an outlier.
    pub fn close(&mut self) -> Option<Decoded> {
        self.sum = 0.0;
        let (frames, sum) = self.best.take().filter(|(_, sum)| *sum > MIN_FRAMES)?;
        Some(Decoded {
            frames,
            kind: Kind::Outlier { frames: sum },
        })
    }

    fn search(&mut self, end: u64, sounds: &mut Vec<Decoded>) {
        for frame in self.next..end {
            self.sum += f64::from(self.frames.slice(frame..frame + 1)[0]);
            let (start, best) = self
                .best
                .as_ref()
                .map_or((frame, 0.0), |(frames, sum)| (frames.start, *sum));
            if self.sum > best {
                self.best = Some((start..frame + 1, self.sum));
            }
            if self.sum <= (best - MIN_FRAMES).max(0.0) || frame - start >= MAX_FRAMES {
                sounds.extend(self.close());
            }
        }
        self.next = self.next.max(end);
    }
}
