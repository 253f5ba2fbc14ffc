//! What the examples share: arguments, progress bars and exit statuses.

mod console;
mod learning;

pub use console::{Console, Outcome, run};
pub use learning::LearningArgs;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
