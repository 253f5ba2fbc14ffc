//! Training.

pub(crate) mod report;

pub use report::{Stop, TrainingReport};
