//! Spectral subtraction for the pitch tracker: the part of each spectrum that is above the noise
//! floor.

use std::ops::Range;

use crate::{
    Band, Spectrum, StftSettings,
    math::{TINY_POWER, decibels, dot, index_of_largest, larger, sum, sum_of_ratios},
};

/// Half the width of a Hann window's main lobe, in bins, rounded up.
const LOBE_BINS: usize = 3;
/// The noise gate: a bin counts as signal once its power is this many times its mean noise.
const GATE: f32 = 2.5;
/// The gate rises up to this where the noise is far above the band's median. Such noise is usually
/// wind, which comes in gusts.
const MAX_GATE: f32 = 12.0;
/// Noise up to this many times the band's median does not raise the gate.
const ORDINARY_NOISE: f32 = 4.0;
/// A frame whose signal-to-noise ratio is under this holds only background.
const BACKGROUND_DB: f32 = 6.0;
/// A bin of the floor holds a steady tone if it is this many times the floor without tones.
const TONE_RATIO: f32 = 4.0;
/// A steady tone is voiced only if it has this fraction of the band's power. Weaker ones are hum.
const MIN_TONE_SHARE: f32 = 0.75;

/// One frame's tracks, apart from pitch and cost.
#[derive(Debug, Clone, Copy)]
pub(super) struct Levels {
    /// The noise-subtracted power in the band.
    pub(super) power: f32,
    /// The same, but including steady tones in a frame whose pitch follows one.
    pub(super) power_with_tones: f32,
    pub(super) snr_db: f32,
    pub(super) spread_hz: f32,
}

/// A spectrum with one noise floor subtracted. It is indexed by bin, and extends one main lobe
/// beyond the band.
#[derive(Debug, Clone)]
pub(super) struct Layer {
    /// The power above the floor.
    pub(super) clean: Vec<f32>,
    /// `clean`, weighted down where the floor is high. The pitch follows the sound for which this
    /// is largest.
    pub(super) salience: Vec<f32>,
    /// The power before subtraction, with the same weights.
    pub(super) recorded: Vec<f32>,
    gate: Vec<f32>,
    discount: Vec<f32>,
}

impl Layer {
    fn new(bins: usize) -> Self {
        Self {
            clean: vec![0.0; bins],
            salience: vec![0.0; bins],
            recorded: vec![0.0; bins],
            gate: vec![0.0; bins],
            discount: vec![0.0; bins],
        }
    }

    fn set_floor(&mut self, floor: &[f32], band: Range<usize>) {
        let mut in_band = floor[band.clone()].to_vec();
        let median = *in_band
            .select_nth_unstable_by(band.len() / 2, f32::total_cmp)
            .1;
        for ((gate, discount), &noise) in self.gate.iter_mut().zip(&mut self.discount).zip(floor) {
            let excess = larger(noise / (ORDINARY_NOISE * median), 1.0).sqrt();
            *gate = noise * (GATE * excess.sqrt()).min(MAX_GATE);
            *discount = excess.recip();
        }
    }

    #[inline(always)]
    fn set_power(&mut self, power: &[f32]) {
        for ((clean, &power), &gate) in self.clean.iter_mut().zip(power).zip(&self.gate) {
            // A Wiener-like gain. Unlike plain subtraction, it leaves a sound that is well above
            // the gate its whole power.
            let share = gate / larger(power, gate);
            *clean = power * (1.0 - share * share);
        }
        multiply(&mut self.salience, &self.clean, &self.discount);
        multiply(&mut self.recorded, power, &self.discount);
    }

    /// The bin with the highest salience in a range.
    #[inline(always)]
    pub(super) fn strongest(&self, bins: Range<usize>) -> usize {
        bins.start + index_of_largest(&self.salience[bins])
    }
}

/// The current frame, as the pitch estimators see it.
#[derive(Debug, Clone)]
pub(super) struct Foreground {
    pub(super) bin_hz: f32,
    pub(super) bins: Range<usize>,
    /// The power as recorded.
    pub(super) power: Vec<f32>,
    /// The spectrum above the whole noise floor, in which steady tones count as noise.
    transient: Layer,
    /// The spectrum above the floor without steady tones, so that those tones remain in it.
    pub(super) with_tones: Layer,
    /// Which bins are near a steady tone. Empty unless such tones are most of the background.
    near_tone: Vec<bool>,
    follows_tone: bool,
    /// Whether the frame has neither a sound above the floor nor a clear steady tone.
    pub(super) is_background: bool,
    /// Each bin's index and its square, for the spectrum's centroid and spread.
    ramps: [Vec<f32>; 2],
}

impl Foreground {
    pub(super) fn new(stft: &StftSettings, band: Band) -> Self {
        let bins = stft.bins_in(band);
        let length = stft.bins().min(bins.end + LOBE_BINS);
        Self {
            bin_hz: stft.bin_hz(),
            bins,
            power: vec![0.0; length],
            transient: Layer::new(length),
            with_tones: Layer::new(length),
            near_tone: Vec::new(),
            follows_tone: false,
            is_background: true,
            ramps: [1, 2].map(|order| (0..length).map(|bin| (bin as f32).powi(order)).collect()),
        }
    }

    /// The layer in which to look for this frame's pitch.
    pub(super) fn layer(&self) -> &Layer {
        if self.follows_tone {
            &self.with_tones
        } else {
            &self.transient
        }
    }

    /// Moves on to the next frame.
    #[inline(always)]
    pub(super) fn update(&mut self, spectrum: Spectrum<'_>) -> Levels {
        let (bins, length) = (self.bins.clone(), self.power.len());
        if spectrum.noise_changed {
            self.set_floors(spectrum.noise, spectrum.toneless_noise);
        }
        self.power.copy_from_slice(&spectrum.power[..length]);
        self.transient.set_power(spectrum.power);
        self.with_tones.set_power(spectrum.power);

        let peak = self.transient.strongest(bins.clone());
        let near = self.around(peak, (peak / 6).max(2 * LOBE_BINS));
        let ratio = sum_of_ratios(&spectrum.power[near.clone()], &spectrum.noise[near.clone()]);
        let snr_db = larger(decibels(ratio / near.len() as f32), 0.0);
        // If all that exceeds the floor is a steady tone's own fluctuation, the pitch follows that
        // tone.
        self.follows_tone = self
            .near_tone
            .get(peak)
            .is_some_and(|&near| near || snr_db < BACKGROUND_DB);

        let salience = &self.layer().salience[bins.clone()];
        let total = larger(sum(salience), TINY_POWER);
        let is_clear_tone = self.follows_tone
            && total > MIN_TONE_SHARE * sum(&self.with_tones.recorded[bins.clone()]);
        let mean = dot(salience, &self.ramps[0][bins.clone()]) / total;
        let square = dot(salience, &self.ramps[1][bins.clone()]) / total;
        self.is_background = snr_db < BACKGROUND_DB && !is_clear_tone;
        Levels {
            power: sum(&self.transient.clean[bins.clone()]),
            power_with_tones: sum(&self.layer().clean[bins]),
            snr_db,
            spread_hz: larger(square - mean * mean, 0.0).sqrt() * self.bin_hz,
        }
    }

    /// The bins within `radius` of `bin` that are in the band.
    pub(super) fn around(&self, bin: usize, radius: usize) -> Range<usize> {
        let end = self.bins.end.min(bin + radius + 1);
        self.bins.start.max(bin.saturating_sub(radius)).min(end)..end
    }

    fn set_floors(&mut self, noise: &[f32], toneless: &[f32]) {
        self.transient.set_floor(noise, self.bins.clone());
        self.with_tones.set_floor(toneless, self.bins.clone());
        let is_tone = |bin: usize| noise[bin] > TONE_RATIO * toneless[bin];
        let tones: f32 = self
            .bins
            .clone()
            .filter(|&bin| is_tone(bin))
            .map(|bin| noise[bin])
            .sum();
        self.near_tone = if tones > 0.6 * sum(&noise[self.bins.clone()]) {
            (0..self.bins.end)
                .map(|bin| self.around(bin, LOBE_BINS).any(is_tone))
                .collect()
        } else {
            Vec::new()
        };
    }
}

#[inline(always)]
fn multiply(products: &mut [f32], a: &[f32], b: &[f32]) {
    for ((product, a), b) in products.iter_mut().zip(a).zip(b) {
        *product = a * b;
    }
}
