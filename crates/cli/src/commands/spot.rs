//! Finds calls in recordings of any length.

use std::path::PathBuf;

use birdsong::events::Spotter;

use crate::arguments::{LabellingArgs, Run};
use crate::{Console, Outcome};

/// Finds calls in recordings of any length, and writes a label file for each.
///
/// A file that cannot be read is named and the batch goes on; the exit status is then 1.
#[derive(clap::Args)]
pub struct Args {
    /// A model from `train --task spot`
    model: PathBuf,
    #[command(flatten)]
    labelling: LabellingArgs,
    /// The least score of a call. 0 is the threshold that training chose; -2 finds more calls and
    /// more that is wrong, and 2 fewer of both
    #[arg(
        long,
        value_name = "SCORE",
        default_value_t = 0.0,
        allow_negative_numbers = true
    )]
    threshold: f64,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let spotter = Spotter::load(&args.model)?.with_threshold(args.threshold)?;
    let run = Run {
        model: &args.model,
        // Adding zero makes one setting of -0 and 0.
        settings: format!("threshold {}", args.threshold + 0.0),
        events: "calls",
        close_ups_to_hz: (spotter.labels().filter_map(|label| spotter.band(label)))
            .map(|band| band.high_hz)
            .reduce(f64::max),
    };
    args.labelling.run(&spotter, run, console)
}
