//! General statistics, with nothing specific to sound: regression, calibration and clustering.

pub(crate) mod calibration;
mod cholesky;
pub(crate) mod clustering;
pub(crate) mod detection;
pub(crate) mod logistic;
pub(crate) mod normalisation;
pub(crate) mod proportion;
pub(crate) mod ridge;
