//! Invented birds in noise, for trying the library without recordings.
//!
//! Each species has a fixed tune. Each recording of it holds a few songs at random times, by an
//! individual with its own pitch and tempo, over hiss and hum.
//!
//! ```
//! use birdsong::synthetic;
//!
//! let corpus = synthetic::corpus(3, 2, 7)?;
//! assert_eq!((corpus.classes().len(), corpus.examples().len()), (3, 6));
//! # Ok::<(), birdsong::Error>(())
//! ```

use std::f32::consts::{PI, TAU};

use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::corpus::Corpus;
use crate::error::Result;
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;

const FRAME_RATE: f32 = 1000.0;
const SONGS: usize = 3;
const NAMES: [&str; 8] = [
    "piper",
    "whistler",
    "chatterer",
    "fluter",
    "triller",
    "warbler",
    "bellringer",
    "squeaker",
];

/// A parabola in pitch, and the silence after it.
struct Note {
    hz: f32,
    slope_octaves: f32,
    bend_octaves: f32,
    seconds: f32,
    gap_seconds: f32,
}

/// The name of a species.
pub fn name(species: usize) -> String {
    match (NAMES[species % NAMES.len()], species / NAMES.len()) {
        (name, 0) => name.to_owned(),
        (name, round) => format!("{name} {}", round + 1),
    }
}

/// A few seconds of one species, at the default front end. Equal arguments give equal sound.
pub fn recording(species: usize, seed: u64) -> Result<Recording> {
    let mut random = ChaCha12Rng::seed_from_u64(seed.wrapping_mul(1 << 20) ^ species as u64);
    let (transposition, tempo) = (
        random.random_range(-0.04..0.04f32),
        random.random_range(0.94..1.06f32),
    );
    let (mut pitch_hz, mut volume) = (Vec::new(), Vec::new());
    let frames = |seconds: f32| (seconds * tempo * FRAME_RATE) as usize;
    for song in 0..=SONGS {
        volume.resize(volume.len() + frames(random.random_range(0.3..0.7)), 0.0);
        pitch_hz.resize(volume.len(), 0.0);
        let loudness = random.random_range(0.15..0.4f32);
        for note in tune(species).iter().filter(|_| song < SONGS) {
            let length = frames(note.seconds * random.random_range(0.95..1.05f32));
            for frame in 0..length {
                let time = (frame as f32 + 0.5) / length as f32;
                let octaves = transposition
                    + note.slope_octaves * (time - 0.5)
                    + note.bend_octaves * (2.0 * time - 1.0).powi(2);
                pitch_hz.push(note.hz * octaves.exp2());
                volume.push(loudness * (PI * time).sin().sqrt());
            }
            volume.resize(volume.len() + frames(note.gap_seconds), 0.0);
            pitch_hz.resize(volume.len(), note.hz);
        }
    }
    let front_end = FrontEnd::default();
    let mut samples = birdsong_dsp::synthesise(
        &pitch_hz,
        &volume,
        FRAME_RATE.into(),
        front_end.sample_rate(),
    )?;
    let hiss = random.random_range(0.01..0.03f32);
    for (index, sample) in samples.iter_mut().enumerate() {
        let hum = 0.03 * (TAU * 50.0 * front_end.seconds_of(index) as f32).sin();
        *sample += hiss * random.sample::<f32, _>(StandardNormal) + hum;
    }
    Recording::at_working_rate(format!("{} {seed}", name(species)), samples, front_end)
}

/// `recordings` recordings of each of the first `species` species. Another `seed` gives other
/// recordings of the same species.
pub fn corpus(species: usize, recordings: usize, seed: u64) -> Result<Corpus> {
    let mut corpus = Corpus::default();
    for species in 0..species {
        for index in 0..recordings as u64 {
            corpus.add(
                &name(species),
                recording(species, seed.wrapping_mul(1000).wrapping_add(index))?,
            )?;
        }
    }
    Ok(corpus)
}

fn tune(species: usize) -> Vec<Note> {
    let mut random = ChaCha12Rng::seed_from_u64(!(species as u64));
    let centre_hz = 1500.0 * random.random_range(0.0..1.6f32).exp2();
    (0..random.random_range(3..6))
        .map(|_| Note {
            hz: centre_hz * random.random_range(-0.4..0.4f32).exp2(),
            slope_octaves: random.random_range(-0.5..0.5),
            bend_octaves: random.random_range(-0.2..0.2),
            seconds: random.random_range(0.05..0.18),
            gap_seconds: random.random_range(0.03..0.1),
        })
        .collect()
}
