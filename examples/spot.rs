//! Finds calls in recordings of any length.

use std::path::PathBuf;
use std::process::ExitCode;

use birdsong::events::Spotter;
use birdsong_examples::LabellingArgs;
use clap::Parser;

/// Finds calls in recordings of any length, and writes a label file for each.
///
/// A file that cannot be read is named and the batch goes on; the exit status is then 1.
#[derive(Parser)]
#[command(name = "spot")]
struct Args {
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

fn main() -> ExitCode {
    birdsong_examples::run(|args: Args, console| {
        let spotter = Spotter::load(&args.model)?.with_threshold(args.threshold)?;
        args.labelling.run(&spotter, "calls", console)
    })
}
