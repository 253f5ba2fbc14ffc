//! The argument that says where a label file keeps its labels.

use birdsong::io::LabelOptions;

#[derive(clap::Args, Debug)]
pub struct TierArg {
    /// The TextGrid tier or table column that holds the labels
    #[arg(long, visible_alias = "column", value_name = "NAME")]
    pub tier: Option<String>,
}

impl TierArg {
    pub fn options(&self) -> LabelOptions {
        LabelOptions {
            tier_or_column: self.tier.clone(),
        }
    }
}
