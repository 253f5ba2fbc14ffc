//! Results as figures.

pub mod activity;
pub mod alignment;
pub mod calls;
pub mod clusters;
pub mod decision;
pub mod durations;
pub mod evaluation;
pub mod notes;
pub mod precision;
pub mod repertoire;
