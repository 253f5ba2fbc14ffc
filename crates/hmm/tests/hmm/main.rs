//! The crate against brute force, its textbook module, closed forms and published figures.

mod batches;
mod constraints;
mod covariates;
mod degenerate;
mod emissions;
mod extremes;
mod families;
mod faults;
mod fitting;
mod intervals;
mod kernels;
mod laws;
mod mixtures;
mod models;
mod priors;
mod properties;
mod racing;
mod reference;
mod sorting;
#[cfg(feature = "serde")]
mod stored;
mod support;
mod topologies;
mod training;
mod tutorial;
mod varying;
