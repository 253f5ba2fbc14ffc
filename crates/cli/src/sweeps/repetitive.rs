//! Synthetic calls with a known number of repetitions, which field recordings do not provide.

use std::f32::consts::PI;

use birdsong::{FrontEnd, Recording, Result, synthetic};
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

const FRAME_RATE: f32 = 1000.0;
const HISS: f32 = 0.05;

/// A clip of one call: the species' one or two glides, repeated `rounds` times. The species are
/// similar and individuals vary widely, so that no model gets them all right.
pub(super) fn repeated_call(species: usize, rounds: usize, individual: u64) -> Result<Recording> {
    let mut kind = ChaCha12Rng::seed_from_u64(species as u64);
    let mut own = ChaCha12Rng::seed_from_u64((individual + 1) << 32 | species as u64);
    let mut draw = |range: std::ops::Range<f32>, departure: f32| {
        kind.random_range(range) + departure * own.sample::<f32, _>(StandardNormal)
    };
    let notes: Vec<[f32; 4]> = (0..1 + species % 2)
        .map(|_| {
            [
                draw(10.8..11.4, 0.08),
                draw(-0.4..0.4, 0.1),
                draw(-4.0..-2.3, 0.15),
                draw(-4.0..-2.3, 0.15),
            ]
        })
        .collect();
    let frames = |log_seconds: f32| (log_seconds.exp2() * FRAME_RATE) as usize;
    let (mut pitch_hz, mut volume) = (vec![0.0; frames(draw(-3.0..-2.9, 0.3))], Vec::new());
    for &[octaves, glide, log_seconds, log_gap] in std::iter::repeat_n(&notes, rounds).flatten() {
        volume.resize(pitch_hz.len(), 0.0);
        let length = frames(log_seconds);
        for time in (0..length).map(|frame| (frame as f32 + 0.5) / length as f32) {
            pitch_hz.push((octaves + glide * (time - 0.5)).exp2());
            volume.push(0.3 * (PI * time).sin().sqrt());
        }
        pitch_hz.resize(pitch_hz.len() + frames(log_gap), 0.0);
    }
    volume.resize(pitch_hz.len(), 0.0);
    let front_end = FrontEnd::default();
    let mut samples = birdsong::dsp::synthesise(
        &pitch_hz,
        &volume,
        FRAME_RATE.into(),
        front_end.sample_rate(),
    )?;
    samples
        .iter_mut()
        .for_each(|sample| *sample += HISS * own.sample::<f32, _>(StandardNormal));
    let name = format!("{} {individual}", synthetic::name(species));
    Recording::new(name, &samples, front_end.sample_rate(), front_end)
}
