//! What a sweep is.

use birdsong::Result;
use birdsong::evaluation::Experiment;

use crate::print::Table;

/// A named series of experiments that gives one table.
#[derive(Clone, Copy, Debug)]
pub struct Sweep {
    pub name: &'static str,
    /// What it varies, and which of the papers' tables it stands for.
    pub description: &'static str,
    pub run: fn(&Experiment<'_>) -> Result<Table>,
}
