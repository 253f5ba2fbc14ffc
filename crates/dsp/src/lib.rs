//! Pitch tracking, spectra, cepstra and synthesis for bird song.
//!
//! Use this crate to turn the samples of a field recording into features: a pitch track that
//! follows the loudest bird through wind and insects, a spectrogram with its background subtracted,
//! or plain MFCCs. It reads no files.
//!
//! ```
//! use birdsong_dsp::{PitchSettings, VOICED_COST, synthesise};
//!
//! // A whistle that rises from 2 to 4 kHz in a second, over louder mains hum.
//! let whistle = synthesise(&[2000.0, 4000.0], &[0.1, 0.1], 1.0, 24_000)?;
//! let hum = synthesise(&[50.0, 50.0], &[0.3, 0.3], 1.0, 24_000)?;
//! let recording: Vec<f32> = whistle.iter().zip(&hum).map(|(bird, hum)| bird + hum).collect();
//!
//! let settings = PitchSettings::birds(24_000);
//! let tracks = settings.analyse(&recording)?;
//! assert_eq!(settings.time_of(100), 0.5);
//! assert!((tracks.pitch_hz[100] - 3000.0).abs() < 2.0);
//! assert!((tracks.volume[100] - 0.1).abs() < 0.01);
//! assert!(tracks.cost[100] < VOICED_COST);
//! # Ok::<(), birdsong_dsp::Error>(())
//! ```
//!
//! | For | A whole signal | A stream |
//! |---|---|---|
//! | Pitch, volume, cost and spread | [`PitchSettings::analyse`] | [`PitchTracker`] |
//! | Power spectra | [`StftSettings::analyse`] | [`Stft`], or [`FlooredStft`] with the noise floor |
//! | A log-mel spectrogram without its background | [`LogMelSettings::analyse`], then [`cepstra()`] | [`LogMel`] |
//! | Cepstra of such levels, with their deltas | [`CepstraSettings::analyse`] | [`CepstraStream`] |
//! | The echo in each band | | [`Echo`] |
//! | MFCCs as librosa's | [`MfccSettings::analyse`] | [`Mfcc`] |
//! | Deltas and delta-deltas | [`with_deltas`] | [`Deltas`] |
//! | Vocal activity | [`ActivitySettings::detect`] | [`ActivityDetector`] |
//! | A complex spectrum, and back | [`Fourier`] | |
//! | The analytic signal | [`AnalyticSignal`] | [`HilbertFilter`] |
//! | The envelope | [`EnvelopeSettings::analyse`] | [`Envelope`] |
//! | Sound from pitch and volume | [`synthesise`] | [`Synthesiser`] |
//!
//! Samples are `f32`, and matrices have a column per frame. Frame k is centred on sample k × hop,
//! with every filter's delay compensated. A stream has `push` and `finish`, runs in constant
//! memory, and gives identical results however its input is cut into blocks.
//!
//! Settings have public fields and are checked when they are used. With the feature `serde` they
//! can be saved, and are checked on loading too.
//!
//! Section numbers are those of van der Merwe's thesis on recognising bird song (2008).

mod activity;
mod analytic;
mod band;
mod cepstra;
mod deltas;
mod echo;
mod envelope;
mod error;
mod filter;
mod fourier;
mod framer;
mod log_mel;
mod math;
mod mel;
mod mfcc;
mod noise;
mod peak;
mod pitch;
mod stft;
mod synthesis;

pub use activity::{ActivityDetector, ActivitySettings};
pub use analytic::{AnalyticSignal, HilbertFilter};
pub use band::Band;
pub use cepstra::{
    CepstraSettings, CepstraStream, cepstra, cosine_basis, normalise_mean_and_variance,
};
pub use deltas::{Deltas, with_deltas};
pub use echo::{Attack, Echo};
pub use envelope::{Envelope, EnvelopeSettings, VolumeMeasure};
pub use error::{Error, MAX_SAMPLE, MAX_SAMPLE_RATE, MAX_WINDOW, Result};
pub use filter::Decimator;
pub use fourier::Fourier;
pub use log_mel::{LogMel, LogMelSettings, MelFrames};
pub use mel::{MAX_BANDS, MelFilterbank, MelScale};
pub use mfcc::{Mfcc, MfccSettings};
pub use noise::{FlooredStft, NOISE_SECONDS, Spectrum};
pub use peak::RunningPeak;
pub use pitch::{PitchMethod, PitchSettings, PitchTracker, Tracks, VOICED_COST, VOLUME_FLOOR_DB};
pub use stft::{Stft, StftSettings, Taper};
pub use synthesis::{Synthesiser, synthesise};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
