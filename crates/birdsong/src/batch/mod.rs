//! Runs a model over many sources.

pub(crate) mod label_files;
pub(crate) mod stream;
