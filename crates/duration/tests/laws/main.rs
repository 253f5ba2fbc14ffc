//! The crate against independent truths: formulas, brute force and slow references.

mod distributions;
mod kernels;
mod random;
mod reference;
mod refusals;
#[cfg(feature = "serde")]
mod saving;
mod streaming;
mod training;
