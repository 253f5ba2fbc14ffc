//! The level and the spectrum of one sound, from its own samples alone.

use std::f32::consts::FRAC_PI_2;
use std::ops::Range;

use birdsong_dsp::{Fourier, PitchSettings, StftSettings};
use birdsong_io::Band;
use nalgebra::{DMatrixView, DVector};

use crate::error::Result;
use crate::quantile::quantile;

/// The frequency limits are where the mean spectrum falls to this share of its peak: 20 dB.
const LIMIT_SHARE: f32 = 0.01;
/// A frame has a dominant frequency if it has this share of the loudest frame's power: 15% of
/// its amplitude.
const DOMINANT_SHARE: f32 = 0.15 * 0.15;
/// A sound rises out of rumble where it has this many times the background's power: 10 dB.
const OVER_RUMBLE: f32 = 10.0;

/// The measures of a sound's spectrogram, without denoising, within its frequency box and the
/// analysed band. Its frequencies and modulation leave out the background's rumble below it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SpectralMeasures {
    /// The lowest and highest frequency at which the mean spectrum is within 20 dB of its peak.
    pub limits: Band,
    /// The frequency of that peak.
    pub peak_hz: f64,
    /// The centre of gravity of the mean power spectrum.
    pub mean_hz: f64,
    /// The mean power, in dB relative to a mean square of one.
    pub level_db: f64,
    /// The mean over frames of the natural logarithm of the spectrum's geometric mean over its
    /// arithmetic mean: −0.58 for white noise, and far lower for a tone.
    pub wiener_entropy: f64,
    /// The total change in the dominant frequency, divided by its range: 1 for a sweep or a steady
    /// tone.
    pub modulation_index: f64,
}

/// A sound with some samples on either side, and with the DC offset removed.
pub(super) struct Excerpt {
    samples: Vec<f32>,
    own: Range<usize>,
    rate: u32,
}

impl Excerpt {
    pub fn new(samples: &[f32], own: Range<usize>, rate: u32) -> Self {
        Self {
            samples: without_offset(samples),
            own: own.start.min(samples.len())..own.end.min(samples.len()),
            rate,
        }
    }

    /// The sound's mean square within each band. It is filtered before it is cut out, since a cut
    /// would spread rumble into every band.
    pub fn powers<const N: usize>(
        &self,
        bands: [Range<f32>; N],
        fourier: &mut Fourier,
    ) -> [f64; N] {
        let (mut faded, length) = (self.samples.clone(), self.samples.len().next_power_of_two());
        let fade = |place: usize, of: usize| (FRAC_PI_2 * place as f32 / of as f32).sin().powi(2);
        let after = faded.len() - self.own.end;
        (0..self.own.start).for_each(|place| faded[place] *= fade(place, self.own.start));
        (0..after).for_each(|place| faded[self.samples.len() - 1 - place] *= fade(place, after));
        faded.resize(length, 0.0);
        let spectrum = fourier.forward(faded);
        let hz = |bin: usize| bin as f32 * self.rate as f32 / length as f32;
        let mut powers = [0.0; N];
        for (index, band) in bands.iter().enumerate() {
            if let Some(same) = bands[..index].iter().position(|earlier| earlier == band) {
                powers[index] = powers[same];
            } else if !band.is_empty() {
                let gain = |bin: usize| f32::from(band.contains(&hz(bin))) / length as f32;
                let kept = (0..spectrum.len()).map(|bin| spectrum[bin] * gain(bin));
                let sound = &fourier.inverse(kept.collect(), length)[self.own.clone()];
                let squares = sound.iter().map(|&sample| f64::from(sample).powi(2));
                powers[index] = squares.sum::<f64>() / sound.len().max(1) as f64;
            }
        }
        powers
    }

    /// The measures of the frames that lie wholly within the sound, and whether the spectrum peaks
    /// at an edge of the settings' band. `None` for digital silence, or a sound of only a few
    /// samples. `background` is what is heard just before and after the sound.
    pub fn measures(
        &self,
        settings: &PitchSettings,
        power: f64,
        background: &[f32],
    ) -> Result<Option<(SpectralMeasures, bool)>> {
        let usual = StftSettings::from_seconds(self.rate, settings.window_seconds.into(), 1.0);
        let window = usual.window.min(self.own.len() / 2);
        if window < 4 {
            return Ok(None);
        }
        let mut stft = StftSettings::new(self.rate, window, settings.hop.min(window / 3));
        stft.fft_size = usual.fft_size.min(8 * stft.fft_size);
        // Centre the frames within the sound.
        let spare = self.own.len() - window;
        let (count, centre) = (spare / stft.hop + 1, window / 2 + spare % stft.hop / 2);
        let first = centre.div_ceil(stft.hop);
        let padding = vec![0.0; first * stft.hop - centre];
        let spectra = stft.analyse(&[&padding, &self.samples[self.own.clone()]].concat())?;
        let bins = stft.bins_in(settings.band);
        let hz = |bin: usize| (bins.start + bin) as f64 * f64::from(stft.bin_hz());
        let spectra = spectra.view_range(bins.clone(), first..first + count);
        let end_to_end = StftSettings {
            hop: window,
            ..stft
        };
        let background = end_to_end.analyse(&without_offset(background))?;
        let rumble = rumble_bins(spectra, background.rows_range(bins.clone()));
        let measures = measures(spectra, rumble, hz, power);
        Ok(measures.map(|own| (own, [hz(0), hz(bins.len() - 1)].contains(&own.peak_hz))))
    }
}

fn without_offset(samples: &[f32]) -> Vec<f32> {
    let mean = samples.iter().copied().map(f64::from).sum::<f64>() / samples.len() as f64;
    samples.iter().map(|sample| sample - mean as f32).collect()
}

/// How many of the lowest bins hold only rumble: noise that falls from the band's lower edge, and
/// that is also heard around the sound. It is zero if nothing rises out of it.
fn rumble_bins(sound: DMatrixView<'_, f32>, background: DMatrixView<'_, f32>) -> usize {
    // The background may hold other calls, or more of this one. So the rumble is taken to be no
    // louder in a bin than in any lower one.
    let (edge, mut rumble) = (sound.row(0).mean(), f32::INFINITY);
    let mut bins = sound.row_iter().zip(background.row_iter());
    let first = bins.position(|(sound, around)| {
        let median = quantile(around.iter().map(|&power| power.into()), 0.5);
        rumble = rumble.min(median.unwrap_or(0.0) as f32);
        sound.mean() > edge.min(OVER_RUMBLE * rumble)
    });
    first.unwrap_or(0)
}

fn measures(
    all_bins: DMatrixView<'_, f32>,
    rumble: usize,
    hz: impl Fn(usize) -> f64,
    power: f64,
) -> Option<SpectralMeasures> {
    let (spectra, hz) = (all_bins.rows_range(rumble..), |bin| hz(rumble + bin));
    let powers = spectra.row_sum();
    let loudest = powers
        .iter()
        .copied()
        .reduce(f32::max)
        .filter(|&power| power > 0.0)?;
    let mean: DVector<f32> = spectra.column_mean();
    let (peak, top) = mean.argmax();
    let is_within = |&power: &f32| power >= LIMIT_SHARE * top;
    let moment: f64 = (mean.iter().enumerate())
        .map(|(bin, &power)| hz(bin) * f64::from(power))
        .sum();

    let sounding = all_bins.column_iter().filter(|frame| frame.sum() > 0.0);
    let entropies = Vec::from_iter(sounding.map(|frame| wiener_entropy(frame.as_slice())));
    let frames = spectra.column_iter().zip(powers.iter().copied());
    let loud = frames.filter(|&(_, power)| power >= DOMINANT_SHARE * loudest);
    let dominant = Vec::from_iter(loud.map(|(frame, _)| frame.argmax().0));
    let steps: usize = dominant
        .windows(2)
        .map(|pair| pair[0].abs_diff(pair[1]))
        .sum();
    let range = dominant.iter().max()? - dominant.iter().min()?;
    Some(SpectralMeasures {
        limits: Band {
            low_hz: hz(mean.as_slice().iter().position(is_within)?),
            high_hz: hz(mean.as_slice().iter().rposition(is_within)?),
        },
        peak_hz: hz(peak),
        mean_hz: moment / f64::from(mean.sum()),
        level_db: 10.0 * power.max(f64::MIN_POSITIVE).log10(),
        wiener_entropy: entropies.iter().sum::<f64>() / entropies.len() as f64,
        modulation_index: steps.max(1) as f64 / range.max(1) as f64,
    })
}

fn wiener_entropy(spectrum: &[f32]) -> f64 {
    let powers = || {
        spectrum
            .iter()
            .map(|&power| f64::from(power.max(f32::MIN_POSITIVE)))
    };
    let bins = spectrum.len() as f64;
    powers().map(f64::ln).sum::<f64>() / bins - (powers().sum::<f64>() / bins).ln()
}
