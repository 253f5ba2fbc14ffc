//! Spectra, features, pitch and synthesis, on 1 and on 30 seconds of song in noise.

mod common;

use birdsong_dsp::{LogMelSettings, MfccSettings, PitchSettings, StftSettings, synthesise};
use criterion::{Criterion, criterion_group, criterion_main};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

const RATE: u32 = 24_000;
const FRAME_RATE: u16 = 200;

fn dsp(criterion: &mut Criterion) {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for seconds in [1, 30] {
        // A warbling whistle that sounds half of the time.
        let times = (0..seconds * FRAME_RATE).map(|frame| f32::from(frame) / f32::from(FRAME_RATE));
        let (pitch_hz, volume): (Vec<f32>, Vec<f32>) = times
            .map(|time| {
                (
                    4000.0 + 1000.0 * (40.0 * time).sin(),
                    0.5 * (9.0 * time).sin().max(0.0),
                )
            })
            .unzip();
        let sing = || synthesise(&pitch_hz, &volume, FRAME_RATE.into(), RATE).unwrap();
        let mut song = sing();
        for sample in &mut song {
            *sample += rng.random_range(-0.01..0.01);
        }

        let mut group = criterion.benchmark_group(format!("dsp/{seconds}s"));
        group.bench_function("stft", |b| {
            b.iter(|| StftSettings::new(RATE, 512, 240).analyse(&song).unwrap())
        });
        group.bench_function("log_mel", |b| {
            b.iter(|| LogMelSettings::new(RATE).analyse(&song).unwrap())
        });
        group.bench_function("mfcc", |b| {
            b.iter(|| MfccSettings::new(RATE).analyse(&song).unwrap())
        });
        group.bench_function("pitch", |b| {
            b.iter(|| PitchSettings::birds(RATE).analyse(&song).unwrap())
        });
        group.bench_function("synthesise", |b| b.iter(sing));
        group.finish();
    }
}

criterion_group! { name = benches; config = common::quick(); targets = dsp }
criterion_main!(benches);
