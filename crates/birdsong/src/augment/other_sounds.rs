//! Generates recordings without birds: gusts, knocks, voices, barks and sirens, over coloured noise.

use std::f32::consts::{PI, TAU};
use std::ops::Range;

use birdsong_dsp::Fourier;
use nalgebra::Complex;

use crate::corpus::Corpus;
use crate::error::Result;
use crate::parallel;
use crate::rng::Rng;
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;

/// The lengths of the recordings stay within these seconds.
const SECONDS: (f64, f64) = (0.5, 5.0);
const MAX_PARTIALS: usize = 24;
/// Noise is coloured in transforms of a multiple of this length, which keeps them quick.
const FFT_STEP: usize = 4096;
/// Each thread makes this many sounds at a time, so that they share the plans of their transforms.
const BATCH: usize = 24;

/// Which of two disjoint sets of sounds is wanted.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    Training,
    Testing,
}

impl Corpus {
    /// `count` invented recordings, about as long as its own.
    pub(crate) fn other_sounds(&self, purpose: Purpose, count: usize) -> Result<Vec<Recording>> {
        other_sounds(self.front_end(), self.median_seconds(), purpose, count)
    }
}

pub(crate) fn other_sounds(
    front_end: FrontEnd,
    seconds: f64,
    purpose: Purpose,
    count: usize,
) -> Result<Vec<Recording>> {
    let seconds = seconds.clamp(SECONDS.0, SECONDS.1);
    let sound = |index: usize, fourier: &mut Fourier| {
        let mut generator = Generator {
            rng: Rng::new(2 * index as u64 + purpose as u64),
            rate: front_end.sample_rate() as f32,
            fourier,
        };
        let samples = generator.recording(Kind::ALL[index % Kind::ALL.len()], seconds as f32);
        Recording::at_working_rate(format!("invented sound {index}"), samples, front_end)
    };
    let batches = parallel::map_indices(count.div_ceil(BATCH), |batch| {
        let (mut fourier, indices) = (Fourier::default(), (batch * BATCH..count).take(BATCH));
        indices
            .map(|index| sound(index, &mut fourier))
            .collect::<Result<Vec<_>>>()
    })?;
    Ok(batches.into_iter().flatten().collect())
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    /// Wind, waves, rain or traffic.
    Gust,
    /// Drops, ticks, twigs or a fire.
    Knock,
    /// Speech or an engine.
    Voice,
    /// A child or a farm animal.
    Cry,
    /// A dog, a deer or a cough: short, rough and low.
    Bark,
    Siren,
}

impl Kind {
    const ALL: [Self; 6] = [
        Self::Gust,
        Self::Knock,
        Self::Voice,
        Self::Cry,
        Self::Bark,
        Self::Siren,
    ];

    fn recipe(self) -> Recipe {
        let any = Recipe {
            seconds: 0.4..4.0,
            gap_seconds: 0.02..1.0,
            centre_hz: 200.0..6000.0,
            octaves: 0.4..3.0,
            pitch_hz: 80.0..700.0,
            breath: 0.01..0.7,
            arch_octaves: None,
        };
        match self {
            Self::Gust => any,
            Self::Knock => Recipe {
                seconds: 0.004..0.15,
                ..any
            },
            Self::Voice => Recipe {
                seconds: 0.08..1.5,
                arch_octaves: Some(0.0),
                ..any
            },
            Self::Siren => Recipe {
                pitch_hz: 300.0..1500.0,
                arch_octaves: Some(0.0),
                ..any
            },
            Self::Cry => Recipe {
                seconds: 0.2..1.2,
                gap_seconds: 0.1..1.0,
                centre_hz: 700.0..2500.0,
                pitch_hz: 250.0..700.0,
                arch_octaves: Some(0.3),
                ..any
            },
            Self::Bark => Recipe {
                seconds: 0.12..0.4,
                gap_seconds: 0.15..3.0,
                centre_hz: 500.0..1600.0,
                octaves: 0.25..0.9,
                pitch_hz: 250.0..800.0,
                breath: 0.2..3.0,
                arch_octaves: Some(0.5),
            },
        }
    }
}

/// The ranges that a recording's sounds are drawn from.
struct Recipe {
    seconds: Range<f32>,
    gap_seconds: Range<f32>,
    centre_hz: Range<f32>,
    octaves: Range<f32>,
    pitch_hz: Range<f32>,
    /// The noise's amplitude over the tone's.
    breath: Range<f32>,
    /// How far under its pitch the tone begins and ends. `None` is noise alone.
    arch_octaves: Option<f32>,
}

/// A spectral envelope with one peak.
#[derive(Clone, Copy, Debug)]
struct Colour {
    centre_hz: f32,
    octaves: f32,
}

impl Colour {
    fn gain(self, hz: f32) -> f32 {
        (1.0 + ((hz.max(20.0) / self.centre_hz).log2() / self.octaves).powi(2)).recip()
    }
}

struct Generator<'a> {
    rng: Rng,
    rate: f32,
    fourier: &'a mut Fourier,
}

impl Generator<'_> {
    /// Sounds of one kind and colour, one after another.
    fn recording(&mut self, kind: Kind, seconds: f32) -> Vec<f32> {
        let total = (seconds * self.rng.uniform(0.6..1.2) * self.rate) as usize;
        let recipe = kind.recipe();
        let [
            usual_seconds,
            gap_seconds,
            pitch_hz,
            centre_hz,
            octaves,
            breath,
        ] = [
            recipe.seconds,
            recipe.gap_seconds,
            recipe.pitch_hz,
            recipe.centre_hz,
            recipe.octaves,
            recipe.breath,
        ]
        .map(|range| self.rng.log_uniform(range));
        let colour = Colour { centre_hz, octaves };
        let mut samples = vec![0.0; total];
        let mut start = (self.rng.uniform(0.0..0.1) * total as f32) as usize;
        while start < total {
            let length =
                ((usual_seconds * self.rng.log_uniform(0.6..1.6) * self.rate) as usize).min(total);
            let mut carrier = self.noise(length, colour);
            if let Some(arch_octaves) = recipe.arch_octaves {
                let tone = self.stack(length, pitch_hz, arch_octaves, colour);
                carrier.iter_mut().zip(tone).for_each(|(noise, tone)| {
                    *noise = (tone + breath * *noise) / breath.hypot(1.0)
                });
            }
            let envelope = self.envelope(kind, length);
            for ((sample, carrier), envelope) in
                samples[start..].iter_mut().zip(carrier).zip(envelope)
            {
                *sample = carrier * envelope;
            }
            start += length + (gap_seconds * self.rng.log_uniform(0.5..2.0) * self.rate) as usize;
        }
        let hum = Colour {
            centre_hz: self.rng.log_uniform(50.0..2000.0),
            octaves: 2.0,
        };
        let (background, level) = (self.noise(total, hum), self.rng.log_uniform(0.001..0.3));
        samples
            .iter()
            .zip(background)
            .map(|(sound, noise)| 0.1 * (sound + level * noise))
            .collect()
    }

    fn envelope(&mut self, kind: Kind, length: usize) -> Vec<f32> {
        let (level, sharpness) = (self.rng.log_uniform(0.3..1.0), self.rng.uniform(0.3..2.0));
        let at = |(index, flutter): (usize, f32)| {
            let progress = index as f32 / length as f32;
            level
                * match kind {
                    Kind::Knock => (-5.0 * progress).exp(),
                    Kind::Bark => (PI * progress.sqrt()).sin().abs().powf(1.0 + sharpness),
                    _ => (PI * progress).sin().abs().powf(sharpness) * (0.4 * flutter).exp(),
                }
        };
        self.wander(length, 10.0)
            .into_iter()
            .enumerate()
            .map(at)
            .collect()
    }

    /// Noise of unit power.
    fn noise(&mut self, length: usize, colour: Colour) -> Vec<f32> {
        let padded = length.next_multiple_of(FFT_STEP);
        let (mut spectrum, bin_hz) = (vec![Complex::ZERO; padded / 2], self.rate / padded as f32);
        for (index, bin) in spectrum.iter_mut().enumerate().skip(1) {
            let gain = colour.gain(index as f32 * bin_hz);
            *bin = Complex::new(self.rng.around(gain), self.rng.around(gain));
        }
        let mut samples = self.fourier.inverse(spectrum, padded);
        samples.truncate(length);
        with_unit_power(samples)
    }

    /// Uneven partials of a wandering pitch.
    fn stack(
        &mut self,
        length: usize,
        pitch_hz: f32,
        arch_octaves: f32,
        colour: Colour,
    ) -> Vec<f32> {
        let formant = Colour {
            centre_hz: colour.centre_hz.min(2500.0),
            ..colour
        };
        let pitch_hz = pitch_hz * self.rng.log_uniform(0.85..1.2);
        let partials = ((0.4 * self.rate / pitch_hz) as usize).min(MAX_PARTIALS);
        let gains = Vec::from_iter((1..=partials).map(|partial| {
            formant.gain(partial as f32 * pitch_hz) * self.rng.log_uniform(0.5..2.0)
        }));
        let (turns_per_second, mut phase) = (self.rng.log_uniform(1.0..8.0), 0.0f32);
        let contour = self.wander(length, turns_per_second);
        let sample = |(index, wander): (usize, f32)| {
            let from_middle = 2.0 * index as f32 / length as f32 - 1.0;
            let octaves = 0.15 * wander - arch_octaves * from_middle * from_middle;
            phase = (phase + TAU * pitch_hz * octaves.exp2() / self.rate) % TAU;
            // sin (k + 1)φ = 2 cos φ sin kφ − sin (k − 1)φ
            let ((mut sine, cosine), mut below, mut sum) = (phase.sin_cos(), 0.0, 0.0);
            for gain in &gains {
                sum += gain * sine;
                (below, sine) = (sine, 2.0 * cosine * sine - below);
            }
            sum
        };
        with_unit_power(contour.into_iter().enumerate().map(sample).collect())
    }

    /// Straight lines between random values of unit deviation.
    fn wander(&mut self, length: usize, turns_per_second: f32) -> Vec<f32> {
        let step = turns_per_second / self.rate;
        let turns =
            Vec::from_iter((0..(length as f32 * step) as usize + 2).map(|_| self.rng.around(1.0)));
        let at = |index: usize| {
            let place = index as f32 * step;
            let (from, to) = (turns[place as usize], turns[place as usize + 1]);
            from + place.fract() * (to - from)
        };
        (0..length).map(at).collect()
    }
}

pub(crate) fn with_unit_power(mut samples: Vec<f32>) -> Vec<f32> {
    let power = samples
        .iter()
        .map(|&sample| f64::from(sample).powi(2))
        .sum::<f64>()
        / samples.len() as f64;
    let gain = power.max(1e-30).sqrt().recip() as f32;
    samples.iter_mut().for_each(|sample| *sample *= gain);
    samples
}
