//! The thesis's two measures of volume (§4.2.3.2).

use std::f32::consts::FRAC_PI_2;

use num_complex::Complex32;

use crate::{
    Decimator, HilbertFilter,
    error::{Result, check_hop, check_sample_rate, check_samples, checked_serde},
};

/// How the amplitude of a signal is measured. Both give a sinusoid's amplitude.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum VolumeMeasure {
    /// The magnitude of the analytic signal. It is accurate for sounds above 150 Hz.
    #[default]
    Analytic,
    /// The absolute value, times π / 2. It ripples at twice the pitch unless low-pass filtered.
    Rectified,
}

/// The settings of an [`Envelope`].
///
/// ```
/// let tone: Vec<f32> = (0..4800).map(|n| 0.3 * (0.7 * n as f32).sin()).collect();
/// let volume = birdsong_dsp::EnvelopeSettings::new(24_000, 120).analyse(&tone)?;
/// assert!((volume[20] - 0.3).abs() < 1e-3);
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(remote = "Self")
)]
pub struct EnvelopeSettings {
    /// Samples per second.
    pub sample_rate: u32,
    /// Samples from one value to the next.
    pub hop: usize,
    /// How the amplitude is measured.
    pub measure: VolumeMeasure,
    /// Whether to low-pass filter before decimating. Without it, beats between harmonics alias.
    pub low_pass: bool,
}
checked_serde!(EnvelopeSettings);

impl EnvelopeSettings {
    /// The analytic envelope, low-pass filtered.
    pub fn new(sample_rate: u32, hop: usize) -> Self {
        Self {
            sample_rate,
            hop,
            measure: VolumeMeasure::default(),
            low_pass: true,
        }
    }

    /// Returns an error if a setting is out of range.
    pub fn check(&self) -> Result<()> {
        check_sample_rate(self.sample_rate)?;
        check_hop(self.hop)
    }

    /// The envelope of a whole signal.
    pub fn analyse(&self, samples: &[f32]) -> Result<Vec<f32>> {
        let mut envelope = Envelope::new(*self)?;
        let mut volume = envelope.push(samples)?;
        volume.extend(envelope.finish());
        Ok(volume)
    }
}

/// The amplitude of a stream as recorded, noise and all. Value k belongs to sample k × hop.
///
/// For the volume of a bird in field noise, see [`Tracks::volume`](crate::Tracks::volume).
#[derive(Debug, Clone)]
pub struct Envelope {
    hilbert: Option<HilbertFilter>,
    decimator: Decimator,
    samples: u64,
}

impl Envelope {
    /// Designs the filters.
    pub fn new(settings: EnvelopeSettings) -> Result<Self> {
        settings.check()?;
        let hilbert = match settings.measure {
            VolumeMeasure::Analytic => Some(HilbertFilter::new(
                (settings.sample_rate as usize / 100).max(16),
            )?),
            VolumeMeasure::Rectified => None,
        };
        Ok(Self {
            hilbert,
            decimator: Decimator::new(settings.hop, settings.low_pass)?,
            samples: 0,
        })
    }

    /// Takes the next samples, and returns the values that are now complete.
    pub fn push(&mut self, samples: &[f32]) -> Result<Vec<f32>> {
        check_samples(samples, self.samples)?;
        self.samples += samples.len() as u64;
        let amplitude = match &mut self.hilbert {
            Some(hilbert) => magnitudes(&hilbert.push(samples)?),
            None => samples
                .iter()
                .map(|sample| FRAC_PI_2 * sample.abs())
                .collect(),
        };
        Ok(without_undershoot(self.decimator.feed(&amplitude)))
    }

    /// Ends the signal and returns the rest.
    pub fn finish(mut self) -> Vec<f32> {
        let tail = self.hilbert.map(HilbertFilter::finish).unwrap_or_default();
        let mut volume = self.decimator.feed(&magnitudes(&tail));
        volume.extend(self.decimator.finish());
        without_undershoot(volume)
    }
}

fn magnitudes(analytic: &[Complex32]) -> Vec<f32> {
    analytic
        .iter()
        .map(|value| value.norm_sqr().sqrt())
        .collect()
}

/// Clips negative values, which the low-pass filter's ringing gives beside a sharp onset.
fn without_undershoot(mut volume: Vec<f32>) -> Vec<f32> {
    volume.iter_mut().for_each(|value| *value = value.max(0.0));
    volume
}
