//! What is left of a spectrum once the background is taken away.

use std::ops::Range;

use crate::{
    Band, Spectrum, StftSettings,
    math::{TINY_POWER, decibels, dot, larger, largest, sum, sum_of_ratios},
};

/// Half the width of a Hann window's main lobe, in bins, rounded up.
pub(super) const LOBE: usize = 3;
/// A bin counts once its power is this many times its mean noise...
const GATE: f32 = 2.5;
/// ...or up to this many where the noise is far above the band's median, since wind comes in gusts.
const GUSTY_GATE: f32 = 12.0;
/// Noise up to this many times the band's median is ordinary.
const ORDINARY_NOISE: f32 = 4.0;
/// Under this level above the floor, a frame holds only background.
const BACKGROUND_DB: f32 = 6.0;

/// One frame's tracks, apart from pitch and cost.
#[derive(Debug, Clone, Copy)]
pub(super) struct Levels {
    /// The noise-subtracted power in the band.
    pub(super) power: f32,
    /// The power of a tone in the background, if nothing else sounds.
    pub(super) steady_power: f32,
    pub(super) snr_db: f32,
    pub(super) spread_hz: f32,
}

/// The current frame's spectra. They are indexed by bin, and reach a lobe beyond the band.
#[derive(Debug, Clone)]
pub(super) struct Foreground {
    pub(super) bin_hz: f32,
    pub(super) bins: Range<usize>,
    /// The power above the background.
    pub(super) clean: Vec<f32>,
    /// `clean`, discounted where the background is loud. This is what sounds compete on.
    pub(super) salience: Vec<f32>,
    /// The power as recorded, with the same discount.
    pub(super) recorded: Vec<f32>,
    gate: Vec<f32>,
    discount: Vec<f32>,
    /// Each bin's number, and its square.
    ramps: [Vec<f32>; 2],
    /// The bins of a tone that dominates the background.
    steady_tone: Option<Range<usize>>,
}

impl Foreground {
    pub(super) fn new(stft: &StftSettings, band: Band) -> Self {
        let bins = stft.bins_in(band);
        let zeros = vec![0.0; stft.bins().min(bins.end + LOBE)];
        Self {
            bin_hz: stft.bin_hz(),
            bins,
            ramps: [1, 2].map(|order| {
                (0..zeros.len())
                    .map(|bin| (bin as f32).powi(order))
                    .collect()
            }),
            clean: zeros.clone(),
            salience: zeros.clone(),
            recorded: zeros.clone(),
            gate: zeros.clone(),
            discount: zeros,
            steady_tone: None,
        }
    }

    /// Moves on to the next frame.
    #[inline(always)]
    pub(super) fn update(&mut self, spectrum: Spectrum<'_>) -> Levels {
        if spectrum.noise_changed {
            self.set_noise(spectrum.noise);
        }
        for ((clean, &power), &gate) in self.clean.iter_mut().zip(spectrum.power).zip(&self.gate) {
            // Unlike plain subtraction this leaves a sound well above the gate its whole power.
            let share = gate / larger(power, gate);
            *clean = power * (1.0 - share * share);
        }
        multiply(&mut self.salience, &self.clean, &self.discount);
        multiply(&mut self.recorded, spectrum.power, &self.discount);

        let bins = self.bins.clone();
        let salience = &self.salience[bins.clone()];
        let total = larger(sum(salience), TINY_POWER);
        let [mean, square] =
            [0, 1].map(|order| dot(salience, &self.ramps[order][bins.clone()]) / total);
        let peak = self.strongest(bins.clone());
        let near = self.around(peak, (peak / 6).max(2 * LOBE));
        let ratio = sum_of_ratios(&spectrum.power[near.clone()], &spectrum.noise[near.clone()])
            / near.len() as f32;
        let mut levels = Levels {
            power: sum(&self.clean[bins]),
            steady_power: 0.0,
            snr_db: larger(decibels(ratio), 0.0),
            spread_hz: larger(square - mean * mean, 0.0).sqrt() * self.bin_hz,
        };
        if let Some(tone) = self
            .steady_tone
            .clone()
            .filter(|_| levels.snr_db < BACKGROUND_DB)
        {
            // With nothing above the floor, the tone within it is the best pitch there is.
            let power = &spectrum.power[tone.clone()];
            self.clean[tone.clone()].copy_from_slice(power);
            self.salience[tone.clone()].copy_from_slice(power);
            self.recorded[tone].copy_from_slice(power);
            levels.steady_power = sum(power);
        }
        levels
    }

    /// The most salient of some bins.
    #[inline(always)]
    pub(super) fn strongest(&self, bins: Range<usize>) -> usize {
        let salience = &self.salience[bins.clone()];
        let top = largest(salience);
        bins.start + salience.iter().position(|&value| value == top).unwrap_or(0)
    }

    /// The band's bins within `radius` of one.
    pub(super) fn around(&self, bin: usize, radius: usize) -> Range<usize> {
        let end = self.bins.end.min(bin + radius + 1);
        self.bins.start.max(bin.saturating_sub(radius)).min(end)..end
    }

    fn set_noise(&mut self, noise: &[f32]) {
        let mut in_band = noise[self.bins.clone()].to_vec();
        let median = *in_band
            .select_nth_unstable_by(self.bins.len() / 2, f32::total_cmp)
            .1;
        for ((gate, discount), &noise) in self.gate.iter_mut().zip(&mut self.discount).zip(noise) {
            let excess = larger(noise / (ORDINARY_NOISE * median), 1.0).sqrt();
            *gate = noise * (GATE * excess.sqrt()).min(GUSTY_GATE);
            *discount = excess.recip();
        }
        self.steady_tone = self.dominant_tone(noise);
    }

    /// The bins of a peak in the floor that stands 15 dB clear and holds most of the band's noise.
    fn dominant_tone(&self, noise: &[f32]) -> Option<Range<usize>> {
        let is_peak = |&bin: &usize| noise[bin] > noise[bin.saturating_sub(1)];
        let peak = self
            .bins
            .clone()
            .filter(is_peak)
            .max_by(|&a, &b| noise[a].total_cmp(&noise[b]))?;
        let reach = LOBE + peak / 32;
        let dominates =
            sum(&noise[self.around(peak, reach)]) > 0.6 * sum(&noise[self.bins.clone()]);
        let tone = peak.saturating_sub(reach)..self.clean.len().min(peak + reach + 1);
        // Rumble and hum lie below a tone, so the side above it is the telling one.
        let beside = noise.get(tone.end).unwrap_or(&noise[tone.start]);
        (dominates && noise[peak] > 30.0 * beside).then_some(tone)
    }
}

#[inline(always)]
fn multiply(products: &mut [f32], a: &[f32], b: &[f32]) {
    for ((product, a), b) in products.iter_mut().zip(a).zip(b) {
        *product = a * b;
    }
}
