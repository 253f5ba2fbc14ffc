//! Labels every syllable in recordings of one bird.

use std::path::PathBuf;
use std::process::ExitCode;

use birdsong::events::Transcriber;
use birdsong_examples::LabellingArgs;
use clap::Parser;

/// Labels every syllable in recordings of one bird, and writes a label file for each.
///
/// A file that cannot be read is named and the batch goes on; the exit status is then 1.
#[derive(Parser)]
#[command(name = "transcribe")]
struct Args {
    /// A model from `train --task transcribe`
    model: PathBuf,
    #[command(flatten)]
    labelling: LabellingArgs,
}

fn main() -> ExitCode {
    birdsong_examples::run(|args: Args, console| {
        let transcriber = Transcriber::load(&args.model)?;
        args.labelling.run(&transcriber, "syllables", console)
    })
}
