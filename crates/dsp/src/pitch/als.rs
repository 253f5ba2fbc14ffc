//! Adaptive least squares (thesis §2.2) on the noise-subtracted spectrum.
//!
//! A sinusoid is fitted in each wide band, and the band with the most energy for its cost wins.
//! The fit is then repeated in a narrow band around that band's peak, where noise and other birds
//! cannot bias it. In place of the thesis's rectifier, whose harmonics alias, a weak fundamental is
//! looked for directly, at whole fractions of the pitch.

use std::{f32::consts::TAU, ops::Range};

use super::{
    Estimate,
    foreground::{Foreground, Layer},
    peaks::interpolate,
    prony::{Fit, MAX_COST, Sums, wide_bands},
    stack::StackFinder,
};
use crate::{
    Band, StftSettings,
    math::{dot, from_decibels, sum},
};

/// Added to each band's cost, so that among clear whistles the loudest wins and not the purest.
const COST_OFFSET: f32 = 0.05;
/// The narrow band reaches this share of the pitch to either side, which holds a fast sweep.
const NARROW: f32 = 0.12;
/// The highest harmonic that may be the strongest.
const MAX_HARMONIC: usize = 5;
/// What noise costs on average, and so does a stack whose comb fits no better than chance.
pub(super) const NOISE_COST: f32 = 0.2;

/// What sets a weak fundamental apart from a patch of noise or of a harsh call.
struct Evidence {
    /// Its least power, as a multiple of what the settings allow.
    level: f32,
    /// The least share of its narrow band that is above the floor.
    above_noise: f32,
    /// Its least share of what lies within half the way to the next harmonics.
    alone: f32,
    /// How far it may lie from its whole fraction, as a share of its frequency.
    mistuning: f32,
}

const TO_FIND: Evidence = Evidence {
    level: 1.0,
    above_noise: 0.6,
    alone: 0.85,
    mistuning: 0.012,
};
const TO_KEEP: Evidence = Evidence {
    level: 0.25,
    above_noise: 0.2,
    alone: 0.4,
    mistuning: 0.05,
};

/// Least-squares fits over the bins of a spectrum.
#[derive(Debug, Clone)]
pub(super) struct Als {
    bands: Vec<Range<usize>>,
    /// 1 - cos ω at each bin, and its square.
    versines: [Vec<f32>; 2],
    /// The variance by which the window spreads a tone, in squared radians per sample.
    blur: f32,
    bins_per_radian: f32,
    bin_hz: f32,
    /// The least reach of the narrow band, in bins: the window's main lobe.
    lobe: f32,
    /// The least power of a fundamental, as a share of the strongest harmonic's.
    fundamental_share: f32,
    /// The lowest pitch, and the previous frame's, in bins.
    lowest: f32,
    previous: f32,
}

impl Als {
    pub(super) fn new(stft: &StftSettings, band: Band, fundamental_db: f32) -> Self {
        let bins_per_radian = stft.fft_size as f32 / TAU;
        let versine = |bin: usize| 2.0 * (0.5 * bin as f32 / bins_per_radian).sin().powi(2);
        let to_bin = |hz: f32| ((hz / stft.bin_hz()).round() as usize).min(stft.bins() - 1);
        Self {
            bands: wide_bands(band)
                .iter()
                .map(|&[low, high]| to_bin(low)..to_bin(high) + 1)
                .collect(),
            versines: [1, 2].map(|order| {
                (0..stft.bins())
                    .map(|bin| versine(bin).powi(order))
                    .collect()
            }),
            blur: (TAU / stft.window as f32).powi(2) / 3.0,
            bins_per_radian,
            bin_hz: stft.bin_hz(),
            lobe: 2.0 * stft.fft_size as f32 / stft.window as f32,
            fundamental_share: from_decibels(-fundamental_db),
            lowest: band.low_hz() / stft.bin_hz(),
            previous: 0.0,
        }
    }

    #[inline(always)]
    pub(super) fn estimate(&mut self, frame: &Foreground) -> Estimate {
        let Some(band) = self.best_band(frame) else {
            return self.at(&frame.layer().recorded, frame.bins.start as f32);
        };
        self.estimate_from(frame, frame.layer().strongest(band))
    }

    /// A finder for the stacks whose partials this window can part.
    pub(super) fn stack_finder(&self) -> StackFinder {
        StackFinder::new(self.lowest.max(2.0 * self.lobe))
    }

    /// As [`estimate`](Self::estimate), but a stack gives its fundamental however weak that is,
    /// and the background is never voiced.
    #[inline(always)]
    pub(super) fn estimate_with(
        &mut self,
        stacks: &mut StackFinder,
        frame: &Foreground,
    ) -> Estimate {
        let band = (!frame.is_background).then(|| self.best_band(frame));
        let Some(band) = band.flatten() else {
            let estimate = self.estimate(frame);
            let cost = estimate.cost.max(NOISE_COST);
            return Estimate { cost, ..estimate };
        };
        let peak = frame.layer().strongest(band);
        if self.fundamental_share < 1.0
            && let Some(stack) = stacks.find(frame, peak, self.previous)
        {
            self.previous = stack.fundamental;
            return Estimate {
                pitch_hz: stack.fundamental * self.bin_hz,
                cost: NOISE_COST * (1.0 - stack.fit).max(0.0),
            };
        }
        let mut estimate = self.estimate_from(frame, peak);
        if stacks.is_crowded_below(self.previous) {
            estimate.cost = estimate.cost.max(NOISE_COST);
        }
        estimate
    }

    #[inline(always)]
    fn estimate_from(&mut self, frame: &Foreground, peak: usize) -> Estimate {
        let strongest = self.refine(frame, frame.layer(), peak as f32);
        self.previous = self.fundamental(frame, strongest);
        self.at(&frame.layer().recorded, self.previous)
    }

    /// A pitch given in bins, with the cost of the best wide band that holds it. The cost is of the
    /// sound as recorded: what subtraction leaves of noise is sparse, and would look like a tone.
    #[inline(always)]
    pub(super) fn at(&self, recorded: &[f32], bin: f32) -> Estimate {
        let mut cost = MAX_COST;
        for band in self
            .bands
            .iter()
            .filter(|band| band.contains(&((bin + 0.5) as usize)))
        {
            if let Some(fit) = self.fit(recorded, band.clone()) {
                // A band that is sure of another frequency says little for this one.
                let miss = (fit.frequency * self.bins_per_radian - bin) / bin.max(1.0);
                cost = cost.min((fit.cost * fit.cost + 0.5 * miss * miss).sqrt());
            }
        }
        Estimate {
            pitch_hz: bin * self.bin_hz,
            cost,
        }
    }

    #[inline(always)]
    fn fit(&self, power: &[f32], bins: Range<usize>) -> Option<Fit> {
        let power = &power[bins.clone()];
        let first = dot(power, &self.versines[0][bins.clone()]);
        Sums([sum(power), first, dot(power, &self.versines[1][bins])]).fit(self.blur)
    }

    #[inline(always)]
    fn best_band(&self, frame: &Foreground) -> Option<Range<usize>> {
        let mut best = (0.0, None);
        // The wide bands at the top usually hold the most, and then the rest need no fit.
        for band in self.bands.iter().rev() {
            let energy = sum(&frame.layer().salience[band.clone()]);
            if energy / COST_OFFSET > best.0
                && let Some(fit) = self.fit(&frame.layer().salience, band.clone())
                && energy / (fit.cost + COST_OFFSET) > best.0
            {
                best = (energy / (fit.cost + COST_OFFSET), Some(band.clone()));
            }
        }
        best.1
    }

    #[inline(always)]
    fn narrow_band(&self, frame: &Foreground, bin: f32) -> Range<usize> {
        let reach = (NARROW * bin).max(self.lobe);
        let end = frame.power.len().min((bin + reach + 1.0) as usize);
        ((bin - reach + 0.999) as usize).min(end)..end
    }

    /// The frequency, in bins, of the sinusoid near a bin.
    #[inline(always)]
    fn refine(&self, frame: &Foreground, layer: &Layer, mut bin: f32) -> f32 {
        if NARROW * bin < self.lobe {
            // So low, the narrow band would be the window's own lobe. Its top is then the better
            // guide, because hum and the gate distort its sides.
            return interpolate(&frame.power, (bin + 0.5) as usize);
        }
        let mut fitted = 0..0;
        for _ in 0..2 {
            let band = self.narrow_band(frame, bin);
            if band != fitted
                && let Some(fit) = self.fit(&layer.clean, band.clone())
            {
                (bin, fitted) = (fit.frequency * self.bins_per_radian, band);
            }
        }
        bin
    }

    /// The lowest whole fraction of a frequency at which a sinusoid stands clear, or the frequency itself.
    #[inline(always)]
    fn fundamental(&self, frame: &Foreground, strongest: f32) -> f32 {
        if self.fundamental_share >= 1.0 {
            return strongest;
        }
        // A long call's fundamental wavers least, so it is the first harmonic to sink into the floor.
        let layer = &frame.with_tones;
        let loudest = sum(&layer.salience[self.narrow_band(frame, strongest)]);
        for harmonic in (2..=MAX_HARMONIC).rev() {
            let expected = strongest / harmonic as f32;
            if expected < self.lowest {
                continue;
            }
            // Hysteresis keeps a fundamental near a threshold from flickering by an octave.
            let held = (expected - self.previous).abs() < 0.5 * NARROW * expected;
            let evidence = if held { &TO_KEEP } else { &TO_FIND };
            let near = self.narrow_band(frame, expected);
            let near = near.start.max(frame.bins.start).min(near.end)..near.end;
            let energy = sum(&layer.salience[near.clone()]);
            if energy <= evidence.level * self.fundamental_share * loudest {
                continue;
            }
            let surroundings = frame.around(expected as usize, (0.45 * expected) as usize);
            let tolerance = evidence.mistuning * expected.max(5.0 * self.lobe);
            if energy > evidence.above_noise * sum(&layer.recorded[near])
                && energy > evidence.alone * sum(&layer.salience[surroundings])
                && (self.refine(frame, layer, expected) - expected).abs() < tolerance
            {
                return expected;
            }
        }
        strongest
    }
}
