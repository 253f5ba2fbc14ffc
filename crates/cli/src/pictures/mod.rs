//! Results as figures.

pub mod alignment;
pub mod calls;
pub mod decision;
pub mod durations;
pub mod evaluation;
