//! The fundamental of a harmonic stack, from the spacing of its partials.
//!
//! A stack is a call with many harmonics, such as a zebra finch's, and its fundamental is often too
//! weak to be seen. But the strongest partial is one of the harmonics, so each of its subharmonics
//! is tried as the spacing of a comb, whose teeth are matched to the spectrum's peaks. Peaks are
//! scored and not bins, because a sweep widens the upper harmonics without moving their peaks.

use super::foreground::Foreground;
use crate::math::{interpolate_peak, larger, largest};

/// A peak needs this fraction of the strongest one's power, which is just above the window's side
/// lobes.
const MIN_SHARE: f32 = 1.2e-3;
/// A peak must keep this fraction of its power through the noise gate, which noise seldom does.
const MIN_CLEAN: f32 = 0.75;
/// The strongest partial may be any harmonic up to this one.
const MAX_HARMONIC: usize = 16;
/// A peak is a harmonic if it lies within this share of the spacing from a tooth of the comb.
const IN_TUNE: f32 = 0.08;
/// The minimum number of pairs of consecutive harmonics. Two birds' whistles fit some comb by
/// chance, but not on neighbouring teeth.
const MIN_NEIGHBOURS: u32 = 2;
/// The number of such pairs must also be this fraction of the strongest partial's harmonic number,
/// because the finer the comb, the more easily it fits by chance.
const MIN_FILLED: f32 = 0.6;
/// The minimum ratio of the highest harmonic to the lowest. A buzz, or a sweep and its echo, has
/// evenly spaced peaks too, but only near its own pitch.
const MIN_RANGE: u32 = 2;
/// The minimum fit of a new stack, and of one that continues from the previous frame.
const FIT_TO_ACQUIRE: f32 = 0.65;
const FIT_TO_KEEP: f32 = 0.2;
/// A stack continues if its fundamental is within this fraction of the previous pitch.
const MAX_STEP: f32 = 0.08;
/// A finer comb must fit better by this much, since it has all the teeth of a coarser one. A comb
/// that continues the previous pitch gets it as a bonus.
const MARGIN: f32 = 0.08;

/// A partial is not a fundamental if there are `MANY_PEAKS` peaks under `WELL_BELOW` times its
/// frequency, each with `STRONG_WEIGHT` times its weight (12 dB less). Another bird's whistle and
/// its harmonics would make fewer.
const MANY_PEAKS: usize = 4;
const STRONG_WEIGHT: f32 = 0.125;
const WELL_BELOW: f32 = 0.7;

/// A fundamental, in bins, and how well its comb fits: 1 if every peak is on a tooth, and about
/// 0 for peaks at random.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stack {
    pub(super) fundamental: f32,
    pub(super) fit: f32,
}

#[derive(Debug, Clone, Copy)]
struct Peak {
    bin: f32,
    /// Its power to the exponent 3/4. With amplitude as the weight, the many weak noise peaks of a
    /// harsh stack would count for too much.
    weight: f32,
}

#[derive(Debug, Clone)]
pub(super) struct StackFinder {
    /// The lowest fundamental allowed, in bins.
    lowest: f32,
    peaks: Vec<Peak>,
}

impl StackFinder {
    pub(super) fn new(lowest: f32) -> Self {
        Self {
            lowest,
            peaks: Vec::new(),
        }
    }

    /// The stack that holds the partial at bin `strongest`, if there is one. `previous` is the
    /// pitch of the frame before, in bins.
    #[inline(always)]
    pub(super) fn find(
        &mut self,
        frame: &Foreground,
        strongest: usize,
        previous: f32,
    ) -> Option<Stack> {
        self.find_peaks(frame, strongest)?;
        let strongest = interpolate_peak(&frame.power, strongest);
        let total: f32 = self.peaks.iter().map(|peak| peak.weight).sum();
        let (mut best, mut to_beat) = (None, f32::MIN);
        for harmonic in 1..=MAX_HARMONIC.min((strongest / self.lowest) as usize) {
            let spacing = strongest / harmonic as f32;
            let fit = self.fit(spacing) / total;
            let continues = (spacing - previous).abs() < MAX_STEP * spacing;
            let merit = fit + if continues { MARGIN } else { 0.0 };
            if merit > to_beat {
                to_beat = merit + MARGIN;
                best = Some((harmonic, fit, continues));
            }
        }
        let (harmonic, fit, continues) = best?;
        let (teeth, fundamental) = self.harmonics(strongest / harmonic as f32);
        let is_stack = if continues {
            fit > FIT_TO_KEEP && neighbours(teeth) > 0
        } else {
            fit > FIT_TO_ACQUIRE && is_series(teeth, harmonic)
        };
        is_stack.then_some(Stack { fundamental, fit })
    }

    /// Whether the frame that was last searched has many strong partials below `pitch`, in bins. If
    /// so, `pitch` is an upper formant of a stack that is too noisy to fit any comb.
    #[inline(always)]
    pub(super) fn is_crowded_below(&self, pitch: f32) -> bool {
        let split = self
            .peaks
            .partition_point(|peak| peak.bin < WELL_BELOW * pitch);
        let (below, rest) = self.peaks.split_at(split);
        let least = STRONG_WEIGHT * rest.iter().map(|peak| peak.weight).fold(0.0, f32::max);
        below.iter().filter(|peak| peak.weight >= least).count() >= MANY_PEAKS
    }

    /// Lists the clear peaks, unless there are too few for a stack, as in a whistle or in noise.
    #[inline(always)]
    fn find_peaks(&mut self, frame: &Foreground, strongest: usize) -> Option<()> {
        self.peaks.clear();
        let layer = &frame.with_tones;
        let least = MIN_SHARE * layer.salience[strongest];
        let bins = frame.bins.start.max(1)..frame.bins.end.min(frame.power.len() - 1);
        let [below, above] = [
            bins.start..strongest.saturating_sub(self.lowest as usize),
            strongest + self.lowest as usize..bins.end,
        ]
        .map(|side| layer.salience.get(side).map_or(0.0, largest));
        if larger(below, above) <= least {
            return None;
        }
        for first in bins.clone().step_by(u64::BITS as usize) {
            // Collect the peaks in a bit mask. That is quicker than a branch for each bin, which
            // noise makes unpredictable.
            let run = first..bins.end.min(first + u64::BITS as usize);
            let [before, at, after] =
                [first - 1, first, first + 1].map(|from| &frame.power[from..][..run.len()]);
            let (salience, recorded) = (&layer.salience[run.clone()], &layer.recorded[run.clone()]);
            let mut marks = 0u64;
            for index in 0..run.len() {
                let is_clear = salience[index] > larger(least, MIN_CLEAN * recorded[index]);
                let is_top = (at[index] > before[index]) & (at[index] >= after[index]);
                marks |= u64::from(is_clear & is_top) << index;
            }
            while marks != 0 {
                let index = marks.trailing_zeros() as usize;
                marks &= marks - 1;
                self.peaks.push(Peak {
                    bin: interpolate_peak(&frame.power, first + index),
                    weight: (salience[index] * salience[index].sqrt()).sqrt(),
                });
            }
        }
        (self.peaks.len() > MIN_NEIGHBOURS as usize).then_some(())
    }

    /// The sum of the peaks' weights, each multiplied by a cosine-like function that is 1 on a
    /// tooth and -1 halfway between two.
    #[inline(always)]
    fn fit(&self, spacing: f32) -> f32 {
        let term = |peak: &Peak| {
            let off = 2.0 * nearest_tooth(peak.bin, spacing).1;
            peak.weight * (1.0 - off * off * (6.0 - 4.0 * off))
        };
        self.peaks.iter().map(term).sum()
    }

    /// A bit mask of the teeth that have a peak on them, and the least-squares fundamental of those
    /// peaks.
    #[inline(always)]
    fn harmonics(&self, spacing: f32) -> (u64, f32) {
        let (mut teeth, mut products, mut squares) = (0, 0.0, 0.0);
        for peak in &self.peaks {
            let (tooth, off) = nearest_tooth(peak.bin, spacing);
            if off < IN_TUNE && tooth > 0 {
                teeth |= 1u64.checked_shl(tooth).unwrap_or(0);
                products += peak.weight * tooth as f32 * peak.bin;
                squares += peak.weight * (tooth as f32).powi(2);
            }
        }
        (teeth, products / squares)
    }
}

/// The number of pairs of consecutive teeth in a mask.
fn neighbours(teeth: u64) -> u32 {
    (teeth & (teeth >> 1)).count_ones()
}

/// Whether peaks on these teeth, with the strongest on tooth `strongest`, are unlikely to fit the
/// comb by chance.
fn is_series(teeth: u64, strongest: usize) -> bool {
    neighbours(teeth) >= MIN_NEIGHBOURS
        && neighbours(teeth) as f32 >= MIN_FILLED * strongest as f32
        && teeth.ilog2() >= MIN_RANGE * teeth.trailing_zeros()
}

/// The number of the tooth nearest to a bin, and how far off it is, as a share of the spacing.
#[inline(always)]
fn nearest_tooth(bin: f32, spacing: f32) -> (u32, f32) {
    let place = bin / spacing;
    let tooth = (place + 0.5) as u32;
    (tooth, (place - tooth as f32).abs())
}
