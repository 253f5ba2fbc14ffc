//! Adaptive least squares (thesis §2.2) on the noise-subtracted spectrum.
//!
//! A sinusoid is fitted in each wide band, and the band with the highest ratio of energy to cost is
//! chosen. The fit is then repeated in a narrow band around that band's peak, where noise and other
//! birds cannot bias it. The thesis restores a weak fundamental with a rectifier, whose harmonics
//! alias. Here it is looked for directly, at the subharmonics f/2, f/3 and so on.

use std::{f32::consts::TAU, ops::Range};

use super::{
    Estimate,
    foreground::{Foreground, Layer},
    prony::{Fit, MAX_COST, Sums, wide_bands},
    stack::StackFinder,
};
use crate::{
    Band, StftSettings,
    math::{dot, from_decibels, interpolate_peak, sum},
};

/// Added to each band's cost, so that among clear whistles the loudest wins and not the purest.
const COST_OFFSET: f32 = 0.05;
/// The narrow band extends this fraction of the pitch to either side, which is wide enough for a
/// fast sweep.
const NARROW_HALF_WIDTH: f32 = 0.12;
/// The strongest partial may be any harmonic up to this one.
const MAX_HARMONIC: usize = 5;
/// The mean cost of noise. A harmonic stack whose comb fits no better than chance gets it too.
pub(super) const NOISE_COST: f32 = 0.2;

/// The tests that tell a weak fundamental from a patch of noise or part of a harsh call. They are
/// strict for a new fundamental, and looser for one that the previous frame had.
struct FundamentalThresholds {
    /// Its minimum power, as a multiple of the minimum that `fundamental_db` sets.
    level: f32,
    /// The minimum fraction of the power in its narrow band that is above the noise floor.
    above_noise: f32,
    /// The minimum fraction of the surrounding power that is in its narrow band. The surroundings
    /// extend almost halfway to the next harmonic.
    isolation: f32,
    /// How far it may be from the exact subharmonic, as a fraction of its frequency.
    mistuning: f32,
}

const TO_ACQUIRE: FundamentalThresholds = FundamentalThresholds {
    level: 1.0,
    above_noise: 0.6,
    isolation: 0.85,
    mistuning: 0.012,
};
const TO_KEEP: FundamentalThresholds = FundamentalThresholds {
    level: 0.25,
    above_noise: 0.2,
    isolation: 0.4,
    mistuning: 0.05,
};

/// Least-squares fits over the bins of a spectrum.
#[derive(Debug, Clone)]
pub(super) struct Als {
    bands: Vec<Range<usize>>,
    /// 1 - cos ω at each bin, and its square.
    versines: [Vec<f32>; 2],
    /// The variance of the window's own spectrum, which widens every tone, in (radians per
    /// sample)².
    window_variance: f32,
    bins_per_radian: f32,
    bin_hz: f32,
    /// The minimum half-width of the narrow band in bins, which is that of the window's main lobe.
    lobe: f32,
    /// The minimum power of a fundamental, as a fraction of the strongest harmonic's.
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
            window_variance: (TAU / stft.window as f32).powi(2) / 3.0,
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

    /// A finder for harmonic stacks whose partials this window can resolve.
    pub(super) fn stack_finder(&self) -> StackFinder {
        StackFinder::new(self.lowest.max(2.0 * self.lobe))
    }

    /// As [`estimate`](Self::estimate), but a harmonic stack gives its fundamental however weak
    /// that is, and a frame of background always has the cost of noise or more.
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

    /// The estimate for a pitch given in bins, with the lowest cost among the wide bands that
    /// contain it. The cost is measured before noise subtraction, because the residue of subtracted
    /// noise is sparse and would look like a tone.
    #[inline(always)]
    pub(super) fn at(&self, recorded: &[f32], bin: f32) -> Estimate {
        let mut cost = MAX_COST;
        for band in self
            .bands
            .iter()
            .filter(|band| band.contains(&((bin + 0.5) as usize)))
        {
            if let Some(fit) = self.fit(recorded, band.clone()) {
                // Add a penalty for the distance between this pitch and the frequency that the band
                // fitted.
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
        Sums([sum(power), first, dot(power, &self.versines[1][bins])]).fit(self.window_variance)
    }

    #[inline(always)]
    fn best_band(&self, frame: &Foreground) -> Option<Range<usize>> {
        let mut best = (0.0, None);
        // The top bands usually have the most energy. Trying them first lets most of the others be
        // ruled out without a fit.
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
        let reach = (NARROW_HALF_WIDTH * bin).max(self.lobe);
        let end = frame.power.len().min((bin + reach + 1.0) as usize);
        ((bin - reach + 0.999) as usize).min(end)..end
    }

    /// The frequency, in bins, of the sinusoid near a bin.
    #[inline(always)]
    fn refine(&self, frame: &Foreground, layer: &Layer, mut bin: f32) -> f32 {
        if NARROW_HALF_WIDTH * bin < self.lobe {
            // At so low a pitch the narrow band is just the window's main lobe. Hum and the noise
            // gate distort the lobe's sides, so the position of its peak is more accurate than a
            // fit.
            return interpolate_peak(&frame.power, (bin + 0.5) as usize);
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

    /// The lowest subharmonic of `strongest` at which there is a clear sinusoid, or else
    /// `strongest` itself.
    #[inline(always)]
    fn fundamental(&self, frame: &Foreground, strongest: f32) -> f32 {
        if self.fundamental_share >= 1.0 {
            return strongest;
        }
        // A long call's fundamental varies least in frequency, so it is the first harmonic to be
        // absorbed into the noise floor. Look for it above the floor without steady tones.
        let layer = &frame.with_tones;
        let loudest = sum(&layer.salience[self.narrow_band(frame, strongest)]);
        for harmonic in (2..=MAX_HARMONIC).rev() {
            let expected = strongest / harmonic as f32;
            if expected < self.lowest {
                continue;
            }
            // Hysteresis keeps a fundamental near a threshold from flickering by an octave.
            let held = (expected - self.previous).abs() < 0.5 * NARROW_HALF_WIDTH * expected;
            let thresholds = if held { &TO_KEEP } else { &TO_ACQUIRE };
            let near = self.narrow_band(frame, expected);
            let near = near.start.max(frame.bins.start).min(near.end)..near.end;
            let energy = sum(&layer.salience[near.clone()]);
            if energy <= thresholds.level * self.fundamental_share * loudest {
                continue;
            }
            let surroundings = frame.around(expected as usize, (0.45 * expected) as usize);
            let tolerance = thresholds.mistuning * expected.max(5.0 * self.lobe);
            if energy > thresholds.above_noise * sum(&layer.recorded[near])
                && energy > thresholds.isolation * sum(&layer.salience[surroundings])
                && (self.refine(frame, layer, expected) - expected).abs() < tolerance
            {
                return expected;
            }
        }
        strongest
    }
}
