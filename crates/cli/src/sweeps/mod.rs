//! The papers' tables, on any corpus.

mod durations;
mod graciarena;
mod repetitive;
mod sweep;
mod thesis;
mod unknown;

pub use sweep::Sweep;

impl Sweep {
    pub fn all() -> impl Iterator<Item = Self> {
        [
            thesis::SWEEPS,
            durations::SWEEPS,
            graciarena::SWEEPS,
            unknown::SWEEPS,
        ]
        .into_iter()
        .flatten()
        .copied()
    }
}
