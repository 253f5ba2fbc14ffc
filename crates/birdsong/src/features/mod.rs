//! The features that recognisers share. Each is determined fully by its settings, and a
//! [`Recording`](crate::Recording) caches the features that have been computed from it.

pub(crate) mod cepstra;
pub(crate) mod denoising;
pub(crate) mod dictionary;
pub(crate) mod local;
pub(crate) mod loudest;
pub(crate) mod network;
pub(crate) mod spectrogram;
mod tracks;
