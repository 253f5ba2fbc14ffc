//! Arguments that several subcommands share.

mod labelling;
mod learning;
mod tracker;

pub use labelling::{LabellingArgs, Run};
pub use learning::LearningArgs;
pub use tracker::TrackerArgs;
