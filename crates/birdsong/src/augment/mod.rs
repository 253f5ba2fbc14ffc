//! Generated sounds, and transforms of real ones.

pub(crate) mod other_sounds;
pub(crate) mod spectrogram;
pub(crate) mod survey;
pub mod synthetic;
mod transforms;
