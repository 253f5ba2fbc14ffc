//! The crate against brute force, a log-space reference, closed forms and published figures.

mod emissions;
mod extremes;
mod faults;
mod laws;
mod mixtures;
mod reference;
#[cfg(feature = "serde")]
mod stored;
mod support;
mod topologies;
mod training;
