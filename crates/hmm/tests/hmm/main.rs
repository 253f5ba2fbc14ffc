//! The crate against brute force, its textbook module, closed forms and published figures.

mod constraints;
mod emissions;
mod extremes;
mod families;
mod faults;
mod fitting;
mod intervals;
mod laws;
mod mixtures;
mod models;
mod properties;
mod racing;
mod reference;
#[cfg(feature = "serde")]
mod stored;
mod support;
mod topologies;
mod training;
mod tutorial;
mod varying;
