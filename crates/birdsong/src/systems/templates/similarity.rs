//! How alike two songs sound, by warping one spectrogram onto the other.

use birdsong_dsp::{ActivitySettings, CepstraSettings};
use birdsong_stringmatch::dtw::{Constraint, FrameSearch};
use nalgebra::DMatrix;

use crate::error::{Result, ensure};
use crate::features::spectrogram::Spectrogram;
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;

/// Deep enough to hold a finch's quiet syllables beside its loud ones.
const FLOOR_DB: f32 = 40.0;
const COEFFICIENTS: usize = 24;
/// The longest song. The time of a comparison grows with its square.
const MAX_SECONDS: f64 = 120.0;
const HOP_SECONDS: f64 = 0.008;
/// How far one song may run ahead of the other, besides their difference in length.
const MAX_DRIFT_SECONDS: f64 = 1.0;

/// The spectrogram of one song over its noise, from its first sound to its last.
///
/// Unlike a comparison of [notes](super::Notes::compare), it also works for harsh and harmonic
/// sounds, and it depends on absolute pitch.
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
    frames: DMatrix<f32>,
    /// The norm of each frame, which is its distance from silence.
    sizes: Vec<f32>,
    search: FrameSearch,
}

impl SongSpectrogram {
    /// The song must stand above the noise, and last at most two minutes.
    pub fn new(recording: &Recording) -> Result<Self> {
        let mel = recording.spectrogram(&Spectrogram {
            bands: 64,
            window_seconds: 0.016,
            hop_seconds: HOP_SECONDS,
            noise_factor: 3.0,
            ..Spectrogram::default()
        })?;
        let sounds = mel.sounds(&ActivitySettings {
            range_db: FLOOR_DB,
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
        let frames = transform.analyse(&above_floor)?;
        Ok(Self {
            front_end: recording.front_end(),
            sizes: frames.column_iter().map(|frame| frame.norm()).collect(),
            search: FrameSearch::new(&frames),
            frames,
        })
    }

    /// The length of the song.
    pub fn seconds(&self) -> f64 {
        self.sizes.len() as f64 * HOP_SECONDS
    }

    /// A similarity from 0 to 1, where 1 is the same sound at any level.
    ///
    /// Dynamic time warping pairs the frames. The result is one minus the sum of their distances,
    /// divided by the sum of their norms. One song may run a second ahead of the other, besides
    /// their difference in length. Both must have the same front end.
    pub fn similarity(&self, other: &Self) -> Result<f64> {
        ensure(
            self.front_end == other.front_end,
            "the two songs were read with different bands",
        )?;
        let band = Constraint::WidenedBand((MAX_DRIFT_SECONDS / HOP_SECONDS) as usize);
        let warped = other.search.align(&self.frames, band)?;
        let sizes = (warped.path.iter())
            .map(|&(own, theirs)| f64::from(self.sizes[own] + other.sizes[theirs]));
        Ok((1.0 - warped.distance / sizes.sum::<f64>().max(f64::MIN_POSITIVE)).max(0.0))
    }
}
