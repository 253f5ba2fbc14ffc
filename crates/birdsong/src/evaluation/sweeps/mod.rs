//! The papers' tables, on any corpus.

mod graciarena;
mod repetitive;
mod thesis;
mod unknown;

use std::str::FromStr;

use super::{Experiment, Table};
use crate::{Error, Result};

/// A named series of experiments that gives one table.
#[derive(Clone, Copy, Debug)]
pub struct Sweep {
    name: &'static str,
    description: &'static str,
    run: fn(&Experiment<'_>) -> Result<Table>,
}

impl Sweep {
    /// Every sweep.
    pub fn all() -> impl Iterator<Item = Self> {
        [thesis::SWEEPS, graciarena::SWEEPS, unknown::SWEEPS]
            .into_iter()
            .flatten()
            .copied()
    }

    /// The name that it is parsed from.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it varies, and which of the papers' tables it stands for.
    pub fn description(&self) -> &'static str {
        self.description
    }

    /// Runs every cell of the table.
    pub fn run(&self, experiment: &Experiment<'_>) -> Result<Table> {
        (self.run)(experiment)
    }
}

impl FromStr for Sweep {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::all().find(|sweep| sweep.name == name).ok_or_else(|| {
            let names: Vec<_> = Self::all().map(|sweep| sweep.name).collect();
            Error::setting("the sweep", name, format!("one of {}", names.join(", ")))
        })
    }
}
