//! Hidden Markov and semi-Markov models.
//!
//! Python keeps a model's parameters as arrays, which a user may change in place. So each call
//! builds a [`model::Model`] from them, which takes a few microseconds.

mod duration;
mod dynamics;
mod emissions;
mod filter;
mod fit;
mod grouped;
mod model;
mod recipe;
mod watched;

use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<duration::Duration>()?;
    module.add_class::<emissions::Emissions>()?;
    module.add_class::<filter::Filter>()?;
    module.add_class::<recipe::ChainCache>()?;
    module.add_class::<model::Model>()
}
