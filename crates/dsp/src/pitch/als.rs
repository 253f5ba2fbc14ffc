//! Adaptive least squares (thesis §2.2) on the noise-subtracted spectrum.
//!
//! A sinusoid is fitted in each wide band, and the band with the most energy for its cost wins.
//! The fit is then repeated in a narrow band around that band's peak, where noise and other birds
//! cannot bias it. In place of the thesis's rectifier, whose harmonics alias, a weak fundamental is
//! looked for directly, at whole fractions of the pitch.

use std::{f32::consts::TAU, ops::Range};

use super::{
    Estimate,
    foreground::Foreground,
    prony::{Fit, MAX_COST, Sums, wide_bands},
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
/// How far a harmonic may lie from its multiple of the fundamental, as a share of its frequency.
const HARMONIC_TOLERANCE: f32 = 0.02;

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
        }
    }

    #[inline(always)]
    pub(super) fn estimate(&self, frame: &Foreground) -> Estimate {
        let Some(band) = self.best_band(frame) else {
            return self.at(&frame.recorded, frame.bins.start as f32);
        };
        let strongest = self.refine(frame, frame.strongest(band) as f32);
        self.at(&frame.recorded, self.fundamental(frame, strongest))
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
            let energy = sum(&frame.salience[band.clone()]);
            if energy / COST_OFFSET > best.0
                && let Some(fit) = self.fit(&frame.salience, band.clone())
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
        let end = frame.clean.len().min((bin + reach + 1.0) as usize);
        ((bin - reach + 0.999) as usize).min(end)..end
    }

    /// The frequency, in bins, of the sinusoid near a bin.
    #[inline(always)]
    fn refine(&self, frame: &Foreground, mut bin: f32) -> f32 {
        for _ in 0..2 {
            if let Some(fit) = self.fit(&frame.clean, self.narrow_band(frame, bin)) {
                bin = fit.frequency * self.bins_per_radian;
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
        let needed =
            self.fundamental_share * sum(&frame.salience[self.narrow_band(frame, strongest)]);
        for harmonic in (2..=MAX_HARMONIC).rev() {
            let expected = strongest / harmonic as f32;
            let near = self.narrow_band(frame, expected);
            let energy = sum(&frame.salience[near.clone()]);
            if expected < frame.bins.start as f32 || energy <= needed {
                continue;
            }
            // A fundamental is well above the noise and alone, which a patch of a harsh call is not.
            let surroundings = frame.around(expected as usize, (0.45 * expected) as usize);
            let stands_clear = energy > 0.7 * sum(&frame.recorded[near])
                && energy > 0.8 * sum(&frame.salience[surroundings]);
            let found = self.refine(frame, expected);
            if stands_clear
                && (found - expected).abs() < (HARMONIC_TOLERANCE * expected).max(0.1 * self.lobe)
            {
                return expected;
            }
        }
        strongest
    }
}
