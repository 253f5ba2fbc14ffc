//! The crate against independent truths: formulas, brute force and slow references.

mod censoring;
mod distributions;
mod fitting;
mod hsmm;
mod kernels;
mod properties;
mod random;
mod reference;
mod refusals;
#[cfg(feature = "serde")]
mod saving;
mod streaming;
mod training;
