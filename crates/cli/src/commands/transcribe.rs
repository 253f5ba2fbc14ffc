//! Labels every syllable in recordings of one bird.

use std::path::PathBuf;

use birdsong::events::Transcriber;

use crate::arguments::{LabellingArgs, Run};
use crate::{Console, Outcome};

/// Labels every syllable in recordings of one bird, and writes a label file for each.
///
/// A file that cannot be read is named and the batch goes on; the exit status is then 1.
#[derive(clap::Args)]
pub struct Args {
    /// A model from `train --task transcribe`
    model: PathBuf,
    #[command(flatten)]
    labelling: LabellingArgs,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let transcriber = Transcriber::load(&args.model)?;
    let run = Run {
        model: &args.model,
        settings: String::new(),
        events: "syllables",
        close_ups_to_hz: None,
    };
    args.labelling.run(&transcriber, run, console)
}
