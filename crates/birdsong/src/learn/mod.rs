//! Statistics that know nothing of sound: regression, score normalisation and calibration.

pub(crate) mod calibration;
pub(crate) mod detection;
pub(crate) mod logistic;
pub(crate) mod normalisation;
pub(crate) mod proportion;
pub(crate) mod ridge;
