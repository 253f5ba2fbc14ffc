//! Arguments that several subcommands share.

mod grouping;
mod labelling;
mod learning;
mod network;
mod survey;
mod table;
mod tier;
mod tracker;

pub use grouping::GroupingArgs;
pub use labelling::LabellingArgs;
pub use learning::LearningArgs;
pub use network::NetworkFile;
pub use survey::{SurveyArgs, read_rounds};
pub use table::{Search, TableArgs};
pub use tier::TierArg;
pub use tracker::TrackerArgs;
