//! Invents other birds: whistles, stacks, trills, rasps and songs.
//!
//! They are drawn straight into the spectrogram, which is far quicker than making samples.

use std::f32::consts::{PI, TAU};

use nalgebra::DMatrix;

use super::sound::Sound;
use crate::rng::Rng;
use crate::sound::bands::Bands;

/// A partial is drawn at this many times within each frame, so that a fast sweep leaves no gaps.
const SUBSTEPS: usize = 3;
/// How a frame's power spreads to its neighbours, as it does under the spectrogram's window.
const WINDOW: [f32; 3] = [0.16, 0.68, 0.16];

/// Draws sounds. Most are near a class in pitch and length, since only those can be confused with it.
#[derive(Debug)]
pub(crate) struct Generator<'a> {
    pub bands: &'a Bands,
    /// How much the class uses each band.
    pub weights: &'a [f32],
    /// The length of one of its calls.
    pub call_frames: f32,
}

/// What the notes of one animal have in common.
#[derive(Clone, Copy, Debug)]
struct Timbre {
    /// Which partial is the strongest, from 1.
    strongest: f32,
    /// Decibels lost for each partial away from it.
    roll_off_db: f32,
    /// The width of a partial, in bands.
    width: f32,
    /// How far its pitch and level waver from frame to frame, from 0 to 1.
    roughness: f32,
}

impl Generator<'_> {
    /// The next sound: one call, a bout or a song.
    pub fn phrase(&self, rng: &mut Rng) -> Sound {
        match rng.chance(0.4) {
            true => self.calls(rng),
            false => self.song(rng),
        }
    }

    /// One call, of one note or a few, that may be repeated.
    fn calls(&self, rng: &mut Rng) -> Sound {
        let (timbre, hz, frames) = (timbre(rng), self.pitch(rng), self.length(rng));
        let parts = 1 + rng.below(3) * rng.below(2) + (frames / 100.0) as usize;
        let mut call = Sequence::default();
        for _ in 0..parts {
            let own_hz = hz * rng.around(0.12).exp2();
            let own_frames = frames / parts as f32 * rng.uniform(0.5..1.3);
            let note = self.note(rng, timbre, own_hz, own_frames);
            call.add(&note, rng.around(3.0), frames * rng.uniform(0.0..0.15));
        }
        let (call, mut bout) = (call.finish(self.bands), Sequence::default());
        let gap = rng.log_uniform(4.0..100.0);
        for _ in 0..1 + rng.below(5) * rng.below(2) {
            bout.add(&call, rng.around(2.0), gap * rng.uniform(0.8..1.2));
        }
        bout.finish(self.bands)
    }

    /// Different notes in a row, some of them repeated as a trill or a motif.
    fn song(&self, rng: &mut Rng) -> Sound {
        let (voice, hz) = (timbre(rng), self.pitch(rng));
        let (range, gap) = (rng.uniform(0.1..0.5), rng.log_uniform(1.5..16.0));
        let usual_frames = self.length(rng).min(rng.log_uniform(6.0..50.0));
        let frames = rng.uniform(80.0..300.0).max(self.length(rng));
        let mut song = Sequence::default();
        while (song.frames(self.bands) as f32) < frames {
            let mut motif = Sequence::default();
            for _ in 0..1 + rng.below(2) * rng.below(3) {
                let timbre = if rng.chance(0.2) { timbre(rng) } else { voice };
                let own_hz = hz * rng.around(range).exp2();
                let own_frames = usual_frames * rng.around(0.7).exp2();
                let note = self.note(rng, timbre, own_hz, own_frames);
                motif.add(&note, rng.around(4.0), gap * rng.uniform(0.2..1.8));
            }
            let motif = motif.finish(self.bands);
            let most = (150 / motif.frames()).clamp(2, 12);
            for _ in 0..1 + rng.below(2) * rng.below(most) {
                song.add(&motif, rng.around(1.5), 0.0);
            }
        }
        song.finish(self.bands)
    }

    fn pitch(&self, rng: &mut Rng) -> f32 {
        let anywhere = rng.chance(0.2);
        loop {
            let band = rng.below(self.bands.count());
            if anywhere || rng.chance(self.weights[band]) {
                return self.bands.centres_hz[band] * rng.around(0.25).exp2();
            }
        }
    }

    fn length(&self, rng: &mut Rng) -> f32 {
        if rng.chance(0.6) {
            self.call_frames * rng.around(0.7).exp2()
        } else {
            rng.log_uniform(4.0..80.0)
        }
    }

    /// Partials that follow one contour. The strongest lies near `hz`.
    fn note(&self, rng: &mut Rng, timbre: Timbre, hz: f32, frames: f32) -> Sound {
        let envelope = envelope(rng, frames, timbre.roughness);
        let contour = contour(rng, SUBSTEPS * envelope.len(), timbre.roughness);
        let gain = |partial: f32| {
            let level_db =
                rng.around(3.0) - timbre.roll_off_db * (partial - timbre.strongest).abs();
            (partial, 10f32.powf(level_db / 10.0))
        };
        let mut partials = Vec::from_iter((1..=20u8).map(f32::from).map(gain));
        partials.retain(|&(_, gain)| gain > 1e-4);
        let mut note = DMatrix::zeros(self.bands.count(), envelope.len());
        for (step, octaves) in contour.iter().enumerate() {
            let (frame, lowest_hz) = (step / SUBSTEPS, hz * octaves.exp2() / timbre.strongest);
            let column = &mut note.as_mut_slice()[frame * self.bands.count()..];
            for &(partial, gain) in &partials {
                let place = self.bands.place_of(partial * lowest_hz);
                let column = &mut column[..self.bands.count()];
                draw_partial(column, place, timbre.width, gain * envelope[frame]);
            }
        }
        Sound(note)
    }
}

fn draw_partial(column: &mut [f32], place: f32, width: f32, power: f32) {
    let reach = 2.0 * width;
    let near = (place - reach).ceil().max(0.0) as usize..(place + reach).ceil().max(0.0) as usize;
    for (band, cell) in column
        .iter_mut()
        .enumerate()
        .take(near.end)
        .skip(near.start)
    {
        *cell += power * (1.0 - ((band as f32 - place) / reach).powi(2)).powi(4);
    }
}

fn timbre(rng: &mut Rng) -> Timbre {
    let (strongest, roll_off_db) = match rng.below(10) {
        0..=5 => (1.0, rng.uniform(12.0..45.0)),
        6..=8 => (1.0 + rng.below(3) as f32, rng.uniform(3.0..15.0)),
        _ => (3.0 + rng.below(5) as f32, rng.uniform(1.5..6.0)),
    };
    let is_harsh = rng.chance(0.25);
    Timbre {
        strongest,
        roll_off_db,
        width: if is_harsh {
            rng.log_uniform(1.0..5.0)
        } else {
            rng.uniform(0.75..1.1)
        },
        roughness: rng.uniform(0.0..1.0) * if is_harsh { 1.0 } else { 0.4 },
    }
}

/// Pitch in octaves about zero: a few slow waves, perhaps a jump and a vibrato, and some jitter.
fn contour(rng: &mut Rng, steps: usize, roughness: f32) -> Vec<f32> {
    let depth = rng.log_uniform(0.02..0.5);
    let waves = [1.0, 0.8, 0.35, 0.25].map(|share| rng.around(share * depth));
    let sometimes = |rng: &mut Rng, size: f32| if rng.chance(0.2) { size } else { 0.0 };
    let (jump, vibrato) = (rng.around(0.25), rng.log_uniform(0.01..0.2));
    let (jump, vibrato) = (sometimes(rng, jump), sometimes(rng, vibrato));
    let (jump_time, period) = (rng.uniform(0.1..0.9), rng.log_uniform(4.0..40.0));
    let pitch = |step: usize| {
        let time = (step as f32 + 0.5) / steps as f32;
        let wave = |(index, size): (usize, &f32)| size * (PI * (index + 1) as f32 * time).cos();
        waves.iter().enumerate().map(wave).sum::<f32>()
            + if time > jump_time { jump } else { 0.0 }
            + vibrato * (TAU * step as f32 / period).sin()
            + roughness * rng.uniform(-0.06..0.06)
    };
    (0..steps).map(pitch).collect()
}

/// Power in each frame: a rise and a fall, perhaps in pulses.
fn envelope(rng: &mut Rng, frames: f32, roughness: f32) -> Vec<f32> {
    let frames = (frames as usize).max(2);
    let (skew, sharpness) = (rng.around(0.6).exp2(), rng.log_uniform(0.5..3.0));
    let pulsing = if rng.chance(0.2) {
        rng.uniform(0.3..1.0)
    } else {
        0.0
    };
    let (period, mut drift) = (rng.log_uniform(2.5..15.0), 0.0);
    let power = |frame: usize| {
        let time = (frame as f32 + 0.5) / frames as f32;
        drift = 0.7 * drift + rng.around(roughness);
        (PI * time.powf(skew)).sin().max(1e-3).powf(sharpness)
            * (1.0 - pulsing * (PI * frame as f32 / period).sin().powi(2))
            * f32::exp2(drift)
    };
    (0..frames).map(power).collect()
}

/// Sounds in a row.
#[derive(Debug, Default)]
struct Sequence(Vec<f32>);

impl Sequence {
    fn frames(&self, bands: &Bands) -> usize {
        self.0.len() / bands.count()
    }

    /// Adds a sound with its peak at `level_db`, and then a silence.
    fn add(&mut self, sound: &Sound, level_db: f32, gap_frames: f32) {
        let gain = sound.gain_to(level_db);
        self.0.extend(sound.0.iter().map(|power| gain * power));
        let silence = gap_frames as usize * sound.0.nrows();
        self.0.resize(self.0.len() + silence, 0.0);
    }

    fn finish(self, bands: &Bands) -> Sound {
        Sound(DMatrix::from_vec(bands.count(), self.frames(bands), self.0))
    }
}

/// A drawn sound as the spectrogram's window would show it.
pub(crate) fn windowed(sound: &Sound) -> Sound {
    let mut spread = DMatrix::zeros(sound.0.nrows(), sound.frames() + WINDOW.len() - 1);
    for (delay, share) in WINDOW.into_iter().enumerate() {
        let later = &mut spread.as_mut_slice()[delay * sound.0.nrows()..];
        for (cell, power) in later.iter_mut().zip(sound.0.as_slice()) {
            *cell += share * power;
        }
    }
    Sound(spread)
}
