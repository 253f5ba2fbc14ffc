//! Song from a pitch track and a volume track (thesis §4.2.4).

use std::f64::consts::TAU;

use crate::error::{
    MAX_SAMPLE_RATE, Result, check_length, check_range, check_sample_rate, check_samples,
};

/// A sinusoid that follows a pitch track, with a volume track as its amplitude.
///
/// Frame k of the tracks lies at k / `frame_rate` seconds, and they are interpolated linearly.
/// The last frame is held for one frame's time.
///
/// ```
/// let rising = birdsong_dsp::synthesise(&[2000.0, 3000.0, 4000.0], &[0.0, 0.5, 0.0], 10.0, 24_000)?;
/// assert_eq!(rising.len(), 7200);
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
pub fn synthesise(
    pitch_hz: &[f32],
    volume: &[f32],
    frame_rate: f64,
    sample_rate: u32,
) -> Result<Vec<f32>> {
    let mut synthesiser = Synthesiser::new(frame_rate, sample_rate)?;
    let mut samples = synthesiser.push(pitch_hz, volume)?;
    samples.extend(synthesiser.finish());
    Ok(samples)
}

/// The streaming form of [`synthesise`].
///
/// The phase at a sample is the sum of the frequencies up to and including it. A pitch above half
/// the sampling rate is silent, since it would otherwise sound at a wrong pitch.
#[derive(Debug, Clone)]
pub struct Synthesiser {
    sample_rate: f64,
    samples_per_frame: f64,
    /// In cycles, not radians.
    phase: f64,
    frames: u64,
    samples: u64,
    /// The latest frame's pitch and volume.
    latest: Option<[f64; 2]>,
}

impl Synthesiser {
    /// For tracks of `frame_rate` frames a second, which need not divide the sampling rate.
    pub fn new(frame_rate: f64, sample_rate: u32) -> Result<Self> {
        check_sample_rate(sample_rate)?;
        check_range("the frame rate", frame_rate, 0.01..=MAX_SAMPLE_RATE.into())?;
        let sample_rate = f64::from(sample_rate);
        Ok(Self {
            sample_rate,
            samples_per_frame: sample_rate / frame_rate,
            // Starting a quarter of a cycle back turns the cosine into a sine.
            phase: -0.25,
            frames: 0,
            samples: 0,
            latest: None,
        })
    }

    /// Makes the wave a cosine that starts from `radians`, in place of a sine.
    pub(crate) fn with_phase(self, radians: f32) -> Self {
        let phase = f64::from(radians) / TAU;
        Self { phase, ..self }
    }

    /// Takes the next frames, and returns the samples up to the last of them.
    pub fn push(&mut self, pitch_hz: &[f32], volume: &[f32]) -> Result<Vec<f32>> {
        check_length("the volume track", volume.len(), pitch_hz.len())?;
        check_samples(pitch_hz, self.frames)?;
        check_samples(volume, self.frames)?;
        let mut samples = Vec::new();
        for (&pitch_hz, &volume) in pitch_hz.iter().zip(volume) {
            self.glide_to([pitch_hz.into(), volume.into()], &mut samples);
        }
        Ok(samples)
    }

    /// Returns the samples of the last frame.
    pub fn finish(mut self) -> Vec<f32> {
        let mut samples = Vec::new();
        if let Some(latest) = self.latest {
            self.glide_to(latest, &mut samples);
        }
        samples
    }

    /// Appends the samples from the latest frame up to the `next`, interpolating pitch and volume.
    fn glide_to(&mut self, next: [f64; 2], samples: &mut Vec<f32>) {
        let previous = self.latest.replace(next).unwrap_or(next);
        // The 1e-4 keeps rounding error in the frame rate from adding a sample.
        let end = (self.frames as f64 * self.samples_per_frame - 1e-4).ceil() as u64;
        for sample in self.samples..end {
            let share = sample as f64 / self.samples_per_frame + 1.0 - self.frames as f64;
            let [pitch_hz, volume] =
                [0, 1].map(|track| previous[track] + share * (next[track] - previous[track]));
            let turns = pitch_hz / self.sample_rate;
            self.phase = (self.phase + turns).fract();
            let audible = turns.abs() <= 0.5;
            samples.push(if audible {
                (volume * (TAU * self.phase).cos()) as f32
            } else {
                0.0
            });
        }
        self.samples = end;
        self.frames += 1;
    }
}
