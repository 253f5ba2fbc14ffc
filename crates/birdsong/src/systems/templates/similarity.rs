//! How alike two songs sound, by warping one spectrogram onto the other.

use birdsong_dsp::{ActivitySettings, CepstraSettings};
use birdsong_stringmatch::dtw::{self, Constraint};

use crate::error::{Result, ensure};
use crate::features::spectrogram::Spectrogram;
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;

/// Deep enough to hold a finch's quiet syllables beside its loud ones.
const FLOOR_DB: f32 = 40.0;
const COEFFICIENTS: usize = 24;
/// The time of a comparison grows with the square of this.
const MAX_SECONDS: f64 = 120.0;

type Frame = [f32; COEFFICIENTS];

/// The spectrogram of one song over its noise, from its first sound to its last.
///
/// Unlike [notes](super::Notes::compare) it holds harsh and harmonic sounds too, and it depends on
/// the key.
///
/// ```
/// use birdsong::dsp::synthesise;
/// use birdsong::systems::SongSpectrogram;
/// use birdsong::{FrontEnd, Recording, Result};
///
/// let glide = |pitch_hz: [f32; 2], seconds: f64| -> Result<SongSpectrogram> {
///     let sound = synthesise(&pitch_hz, &[0.5; 2], 1.0 / seconds, 24_000)?;
///     SongSpectrogram::new(&Recording::new("glide", &sound, 24_000, FrontEnd::default())?)
/// };
/// let rise = glide([2e3, 4e3], 0.2)?;
/// assert!(rise.similarity(&glide([2e3, 4e3], 0.3)?)? > 0.8);
/// assert!(rise.similarity(&glide([4e3, 2e3], 0.2)?)? < 0.5);
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct SongSpectrogram {
    front_end: FrontEnd,
    /// Cepstra of the level above the floor, so that a silent frame is all zeros.
    frames: Vec<Frame>,
}

impl SongSpectrogram {
    /// The song must stand above the noise, and last at most two minutes.
    pub fn new(recording: &Recording) -> Result<Self> {
        let mel = recording.spectrogram(&Spectrogram {
            bands: 64,
            window_seconds: 0.016,
            hop_seconds: 0.008,
            noise_factor: 3.0,
            ..Spectrogram::default()
        })?;
        let sounds = mel.sounds(&ActivitySettings {
            range_db: FLOOR_DB,
            min_snr_db: 6.0,
            ..ActivitySettings::default()
        })?;
        let song = sounds
            .first()
            .zip(sounds.last())
            .map(|(first, last)| first.start..last.end);
        let song = song.ok_or_else(|| recording.fault("has no sound above the noise"))?;
        if mel.stft.time_of(song.len()) > MAX_SECONDS {
            return Err(recording.fault(format!(
                "sounds for more than {MAX_SECONDS} s, which is the most that can be compared; cut out one song"
            )));
        }
        let above_floor = mel
            .log_mel
            .columns_range(song)
            .map(|level| (level + FLOOR_DB).max(0.0));
        let transform = CepstraSettings {
            coefficients: COEFFICIENTS,
            delta_radius: 0,
            delta_weight: 1.0,
        };
        Ok(Self {
            front_end: recording.front_end(),
            frames: transform
                .analyse(&above_floor)?
                .as_slice()
                .as_chunks()
                .0
                .to_vec(),
        })
    }

    /// From 0 to 1, for the same sound at any level: one minus the distance between the frames that
    /// dynamic time warping pairs, over their distances from silence. Both must have one band.
    pub fn similarity(&self, other: &Self) -> Result<f64> {
        ensure(
            self.front_end == other.front_end,
            "the two songs were heard in different bands",
        )?;
        let warped = dtw::align(
            &self.frames,
            &other.frames,
            Constraint::Unconstrained,
            distance,
        )?;
        let size = |frame: &Frame| distance(frame, &[0.0; COEFFICIENTS]);
        let sizes = warped
            .path
            .iter()
            .map(|&(own, theirs)| size(&self.frames[own]) + size(&other.frames[theirs]));
        Ok((1.0 - warped.distance / sizes.sum::<f64>().max(f64::MIN_POSITIVE)).max(0.0))
    }
}

fn distance(a: &Frame, b: &Frame) -> f64 {
    let squares = a.iter().zip(b).map(|(a, b)| (a - b) * (a - b));
    squares.sum::<f32>().sqrt().into()
}
