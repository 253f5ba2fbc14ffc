//! Results as text. Everything that is laid out in columns is a [`Table`].

pub mod comparison;
pub mod events;
pub mod expectation;
pub mod identifier;
pub mod measures;
mod numbers;
pub mod ranking;
pub mod survey;
pub mod syntax;
mod table;
pub mod trials;

pub use numbers::{counted, short_probability, single_precision, to_nanosecond};
pub use table::{Table, fixed, percent};
