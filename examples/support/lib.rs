//! What the examples share: arguments, progress bars and exit statuses.

mod console;
mod events;
mod learning;
mod tracker;

pub use console::{Console, Outcome, run};
pub use events::LabellingArgs;
pub use learning::LearningArgs;
pub use tracker::TrackerArgs;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
