//! Simulates a survey: marked calls, altered as other birds would give them, among other sounds.

mod generate;
pub(crate) mod sound;

use std::ops::Range;

use nalgebra::DMatrix;

use generate::{Generator, windowed};
use sound::{Alteration, Sound};

use crate::error::Result;
use crate::rng::Rng;
use crate::sound::bands::Bands;
use crate::sound::frame_buffer::FrameBuffer;

/// The length of the generated noise, which is looped.
const NOISE_FRAMES: usize = 1000;
/// The share of other sounds that are decoys: marked calls, distorted beyond their species.
const DECOY_SHARE: f32 = 0.25;
/// A shorter call is not chopped into pulses, which the spectrogram could not resolve.
const MIN_CHOPPED_FRAMES: usize = 24;
/// An echo is cut off after this many frames.
const ECHO_FRAMES: usize = 150;

/// A marked call, to be pasted.
#[derive(Clone, Debug)]
pub(crate) struct Specimen {
    pub sound: Sound,
    /// The frames to the next call of its recording, if it is known.
    pub gap_frames: Option<usize>,
    /// Whether it sounds like itself when played backwards.
    pub is_symmetric: bool,
}

/// A stretch of simulated survey.
#[derive(Debug)]
pub(crate) struct Simulated {
    pub heard: FrameBuffer,
    pub calls: Vec<Pasted>,
}

/// Where a specimen was pasted.
#[derive(Clone, Debug)]
pub(crate) struct Pasted {
    pub frames: Range<u64>,
    pub specimen: usize,
}

/// The spectrogram of white noise, over its mean.
pub(crate) fn white_noise(bands: &Bands) -> Result<DMatrix<f32>> {
    let mut rng = Rng::new(0);
    let samples = (0..(NOISE_FRAMES + 8) * bands.mel.stft.hop).map(|_| rng.around(0.1));
    let power = bands.mel.analyse(&Vec::from_iter(samples))?.power;
    let (power, means) = (power.columns(4, NOISE_FRAMES), power.column_mean());
    Ok(power.map_with_location(|band, _, power| power / means[band].max(1e-30)))
}

/// Makes stretches of survey around the calls of one class.
#[derive(Debug)]
pub(crate) struct Simulator<'a> {
    pub bands: &'a Bands,
    /// How much the class uses each band.
    pub weights: &'a [f32],
    pub specimens: &'a [Specimen],
    /// From [`white_noise`].
    pub noise: &'a DMatrix<f32>,
}

impl Simulator<'_> {
    /// `frames` of other sounds alone. Equal seeds give equal sound.
    pub fn other_sounds(&self, frames: usize, seed: u64) -> FrameBuffer {
        let mut rng = Rng::new(seed);
        let mut mix = Mix::new(self.bands.count(), frames);
        let (loudest_db, pause) = (rng.uniform(15.0..60.0), rng.log_uniform(20.0..200.0));
        for _ in 0..1 + rng.below(2) {
            self.add_others(&mut mix, &mut rng, loudest_db, pause, DECOY_SHARE);
        }
        mix.finish(self.noise, &mut rng)
    }

    /// `frames` in which birds give the calls `chosen`, in turn, among fewer other sounds.
    pub fn calls(&self, frames: usize, seed: u64, chosen: &[usize]) -> Simulated {
        let mut rng = Rng::new(!seed);
        let (mut mix, mut calls) = (Mix::new(self.bands.count(), frames), Vec::new());
        let mut now = rng.below(50);
        'birds: loop {
            let index = chosen[rng.below(chosen.len())];
            let specimen = &self.specimens[index];
            let (bird, reverberation) = (another_bird(&mut rng), Reverberation::new(&mut rng));
            let level_db = call_level_db(&mut rng, specimen.sound.peak_db());
            let usual_gap = specimen.gap_frames.filter(|_| rng.chance(0.6));
            let gap = usual_gap.map_or(rng.log_uniform(15.0..150.0), |gap| gap.min(150) as f32);
            for _ in 0..1 + rng.below(3) {
                let change = Alteration {
                    shift: bird.shift + rng.around(0.02),
                    stretch: bird.stretch * rng.around(0.07).exp2(),
                    ..bird
                };
                let call = specimen.sound.altered(&change, self.bands);
                if now + call.frames() > frames {
                    break 'birds;
                }
                mix.add(&call, now, level_db + rng.around(1.5), &reverberation);
                calls.push(Pasted {
                    frames: now as u64..(now + call.frames()) as u64,
                    specimen: index,
                });
                now += call.frames() + (gap * rng.uniform(0.8..1.3)) as usize;
            }
            now += 20 + rng.below(100);
        }
        if rng.chance(0.7) {
            let (loudest_db, pause) = (rng.uniform(8.0..30.0), rng.log_uniform(50.0..600.0));
            self.add_others(&mut mix, &mut rng, loudest_db, pause, 0.0);
        }
        Simulated {
            heard: mix.finish(self.noise, &mut rng),
            calls,
        }
    }

    /// Fills the mix with one sound after another, at most `pause` frames apart. A decoy is a call
    /// that is altered until it is another species'.
    fn add_others(
        &self,
        mix: &mut Mix,
        rng: &mut Rng,
        loudest_db: f32,
        pause: f32,
        decoy_share: f32,
    ) {
        let mut now = rng.uniform(0.0..pause) as usize;
        while now < mix.direct.ncols() {
            let specimen = &self.specimens[rng.below(self.specimens.len())];
            let generator = Generator {
                bands: self.bands,
                weights: self.weights,
                call_frames: specimen.sound.frames() as f32,
            };
            let sound = if rng.chance(decoy_share) {
                let change = another_species(rng, specimen);
                specimen.sound.altered(&change, self.bands)
            } else {
                windowed(&generator.phrase(rng))
            };
            let level_db = rng.uniform(5.0..loudest_db);
            mix.add(&sound, now, level_db, &Reverberation::new(rng));
            now += sound.frames() + rng.uniform(0.0..pause) as usize;
        }
    }
}

/// The level of a pasted call: half the time near that of the marked call, and otherwise anywhere.
fn call_level_db(rng: &mut Rng, marked_db: f32) -> f32 {
    if rng.chance(0.5) {
        (marked_db + rng.uniform(-10.0..4.0)).max(marked_db.min(11.0))
    } else {
        rng.log_uniform(12.0..50.0)
    }
}

/// How a call differs between two birds of a species: often a little, and sometimes much.
fn another_bird(rng: &mut Rng) -> Alteration {
    let spread = rng.uniform(0.3..1.5);
    Alteration {
        shift: rng.around(0.11 * spread),
        slope: rng.around(0.05 * spread),
        bend: rng.around(0.06 * spread),
        stretch: rng.around(0.3 * spread).exp2(),
        swing: rng.around(0.07 * spread),
        tilt_db: rng.around(4.0),
        is_reversed: false,
        pulses: 1,
    }
}

/// A change so great that the call is no longer the species'.
fn another_species(rng: &mut Rng, specimen: &Specimen) -> Alteration {
    let mut change = another_bird(rng);
    let sign = if rng.chance(0.5) { 1.0 } else { -1.0 };
    match rng.below(6) {
        0 => change.slope = sign * rng.uniform(0.35..0.8),
        1 => change.stretch = rng.uniform(0.15..0.3),
        2 if !specimen.is_symmetric => change.is_reversed = true,
        3 if specimen.sound.is_unbroken() && specimen.sound.frames() >= MIN_CHOPPED_FRAMES => {
            change.pulses = 3 + rng.below(4);
        }
        _ => change.shift = sign * rng.uniform(0.55..1.3),
    }
    change
}

/// The echo that a sound gains on its way to the microphone.
#[derive(Clone, Copy, Debug)]
struct Reverberation {
    /// The share of the sound's energy that comes back as echo.
    share: f32,
    /// What is left of the echo after one frame.
    fade: f32,
}

impl Reverberation {
    fn new(rng: &mut Rng) -> Self {
        Self {
            share: rng.log_uniform(0.01..1.5),
            fade: 1.0 - rng.log_uniform(0.04..0.3),
        }
    }
}

/// Sounds added up, in units of the noise.
#[derive(Debug)]
struct Mix {
    direct: DMatrix<f32>,
    /// Echoes, whose power fluctuates at random as that of noise does.
    diffuse: DMatrix<f32>,
}

impl Mix {
    fn new(bands: usize, frames: usize) -> Self {
        Self {
            direct: DMatrix::zeros(bands, frames),
            diffuse: DMatrix::zeros(bands, frames),
        }
    }

    /// Adds as much of `sound` as fits, with its peak `level_db` over the noise.
    fn add(&mut self, sound: &Sound, start: usize, level_db: f32, reverberation: &Reverberation) {
        let bands = self.direct.nrows();
        let gain = sound.gain_to(level_db);
        let (mut echo, silence) = (vec![0.0; bands], vec![0.0; bands]);
        let frames = (sound.0.as_slice().chunks(bands))
            .chain(std::iter::repeat_n(&silence[..], ECHO_FRAMES));
        let direct = self.direct.as_mut_slice()[start * bands..].chunks_mut(bands);
        let diffuse = self.diffuse.as_mut_slice()[start * bands..].chunks_mut(bands);
        let Reverberation { share, fade } = *reverberation;
        let echo_gain = gain * share * (1.0 - fade);
        for ((frame, direct), diffuse) in frames.zip(direct).zip(diffuse) {
            let cells = frame.iter().zip(&mut echo).zip(direct).zip(diffuse);
            for (((power, echo), direct), diffuse) in cells {
                *direct += gain * power;
                *diffuse += *echo;
                // Without the constant, the echo would decay into slow denormal numbers.
                *echo = *echo * fade + echo_gain * power + 1e-9;
            }
        }
    }

    /// Adds noise whose level drifts a little, and gives each frame a noise floor of one.
    fn finish(self, noise: &DMatrix<f32>, rng: &mut Rng) -> FrameBuffer {
        let bands = self.direct.nrows();
        let (mut heard, first) = (FrameBuffer::new(2 * bands, 0), rng.below(NOISE_FRAMES));
        let (drift, mut swell) = (rng.uniform(0.0..0.05), 0.0);
        let columns =
            (self.direct.as_slice().chunks(bands)).zip(self.diffuse.as_slice().chunks(bands));
        for (frame, (direct, diffuse)) in columns.enumerate() {
            swell = 0.98 * swell + rng.around(drift);
            let floor = 1.0 + f32::abs(swell);
            let flutter = &noise.as_slice()[(first + frame) % NOISE_FRAMES * bands..][..bands];
            let cells = direct.iter().zip(diffuse).zip(flutter);
            heard.extend(cells.map(|((direct, diffuse), flutter)| {
                // A sound no louder than the noise interferes with it, and so fluctuates with it.
                let beating = direct.min(1.0);
                direct - beating + (floor + beating + diffuse) * flutter
            }));
            heard.extend(std::iter::repeat_n(1.0, bands));
        }
        heard
    }
}
