//! Finds the stretches of background that are like none in training.
//!
//! The background's mixture has one broad component for noises never heard. A frame is strange by
//! the log-likelihood ratio of that component to the mixture, and a stretch by the largest sum.

use std::ops::Range;

use birdsong_hmm::{DiagonalGaussians, Emissions, GaussianMixtures};
use nalgebra::DMatrix;

use super::unknown::{Decoded, Kind};
use crate::error::Result;
use crate::sound::frame_buffer::FrameBuffer;

/// A frame is strange by at most a nat for each decibel that it is over this ratio to the noise.
const FAINT_DB: f32 = 10.0;
/// A stretch needs the sum of so many wholly strange frames, and ends when it has lost as much.
const MIN_FRAMES: f64 = 3.0;
/// A longer stretch is cut, so that lasting noise holds nothing up.
const MAX_FRAMES: u64 = 500;

#[derive(Debug)]
pub(super) struct OutlierFinder {
    any_sound: DiagonalGaussians,
    /// The ratio of a frame that only the broad component explains.
    highest_ratio: f64,
    /// How strange each frame is, from -1 to 1.
    frames: FrameBuffer,
    /// The next frame to search.
    next: u64,
    /// The best stretch that is still open and its sum, and the sum up to the next frame.
    best: Option<(Range<u64>, f64)>,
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

    /// Takes frames, with the log-likelihoods of all emissions, and their levels above the noise.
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

    /// The `syllables` in order, with the strange sounds among them up to the frame `settled`.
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

    /// Ends the open stretch.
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
