//! The features that recognisers share. Each is named by settings that determine it fully, and a
//! [`Recording`](crate::Recording) keeps what has been computed from it.

pub(crate) mod cepstra;
pub(crate) mod denoising;
pub(crate) mod dictionary;
pub(crate) mod local;
pub(crate) mod loudest;
pub(crate) mod network;
pub(crate) mod spectrogram;
mod tracks;
