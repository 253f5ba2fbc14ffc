//! Signals whose truth is known.

use std::f64::consts::TAU;

use rand::{SeedableRng, rngs::ChaCha12Rng};
use rand_distr::{Distribution, Normal};

pub const RATE: u32 = 24_000;

/// A call with these harmonics' amplitudes, whose pitch is a function of time.
pub fn call(rate: u32, seconds: f64, harmonics: &[f64], pitch_hz: impl Fn(f64) -> f64) -> Vec<f32> {
    let (step, mut phase) = (f64::from(rate).recip(), 0.0);
    let sample = |n: usize| {
        phase += TAU * step * pitch_hz((n as f64 - 0.5) * step);
        let partials = (1..)
            .zip(harmonics)
            .map(|(k, amplitude)| amplitude * (f64::from(k) * phase).sin());
        partials.sum::<f64>() as f32
    };
    (0..(seconds * f64::from(rate)).round() as usize)
        .map(sample)
        .collect()
}

pub fn tone(seconds: f64, hz: f64, amplitude: f64) -> Vec<f32> {
    call(RATE, seconds, &[amplitude], |_| hz)
}

pub fn wobble(centre_hz: f64, depth: f64, per_second: f64) -> impl Fn(f64) -> f64 + Copy {
    move |time| centre_hz * (1.0 + depth * (TAU * per_second * time).sin())
}

pub fn hiss(samples: usize, deviation: f32) -> Vec<f32> {
    let normal = Normal::new(0.0, deviation).unwrap();
    normal
        .sample_iter(ChaCha12Rng::seed_from_u64(samples as u64))
        .take(samples)
        .collect()
}

/// Adds `sound` to `mix`, from sample `start` on.
pub fn add(mix: &mut [f32], start: usize, sound: &[f32]) {
    mix[start..]
        .iter_mut()
        .zip(sound)
        .for_each(|(mix, sound)| *mix += sound);
}

/// The sound in white noise, with mains hum.
pub fn in_noise(rate: u32, sound: &[f32], snr_db: f32) -> Vec<f32> {
    let level =
        (sound.iter().map(|sample| sample * sample).sum::<f32>() / sound.len() as f32).sqrt();
    let mut mix = hiss(sound.len(), level * 10f32.powf(-snr_db / 20.0));
    add(&mut mix, 0, sound);
    add(
        &mut mix,
        0,
        &call(
            rate,
            sound.len() as f64 / f64::from(rate),
            &[0.5 * f64::from(level)],
            |_| 50.0,
        ),
    );
    mix
}

pub fn decibels(ratio: f32) -> f32 {
    10.0 * ratio.log10()
}

pub fn largest_difference<'a>(
    a: impl IntoIterator<Item = &'a f32>,
    b: impl IntoIterator<Item = &'a f32>,
) -> f32 {
    let differences = a.into_iter().zip(b).map(|(a, b)| (a - b).abs());
    differences
        .max_by(f32::total_cmp)
        .expect("something to compare")
}
