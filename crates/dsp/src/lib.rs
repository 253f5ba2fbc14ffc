//! Pitch tracking, spectra, cepstra and synthesis for bird song.

mod activity;
mod analytic;
mod band;
mod cepstra;
mod deltas;
mod envelope;
mod error;
mod filter;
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
pub use cepstra::{cepstra, cosine_basis, normalise_mean, normalise_mean_and_variance};
pub use deltas::{Deltas, with_deltas};
pub use envelope::{Envelope, EnvelopeSettings, VolumeMeasure};
pub use error::{Error, MAX_SAMPLE, MAX_SAMPLE_RATE, Result};
pub use filter::Decimator;
pub use log_mel::{LogMel, LogMelSettings, MelFrames};
pub use mel::{MAX_BANDS, MelFilterbank, MelScale};
pub use mfcc::{Mfcc, MfccSettings};
pub use noise::{FlooredStft, NOISE_SECONDS, Spectrum};
pub use peak::RunningPeak;
pub use pitch::{PitchMethod, PitchSettings, PitchTracker, Tracks, VOLUME_FLOOR_DB};
pub use stft::{MAX_WINDOW, Stft, StftSettings, Taper};
pub use synthesis::{Synthesiser, synthesise};
