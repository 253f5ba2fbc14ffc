//! Trains a model on a folder of recordings.

use std::path::PathBuf;

use birdsong::events::{Spotter, Transcriber};
use birdsong::{Task, Trainer};

use crate::arguments::LearningArgs;
use crate::outputs::{Content, Outputs};
use crate::{Console, Outcome, duplicates, print};

/// Trains a model on a folder of recordings.
///
/// To identify, give each class a sub-folder; label files are optional. To transcribe or spot,
/// put a label file beside each recording. A file that cannot be read is named and left out, and
/// the exit status is then 1.
#[derive(clap::Args)]
pub struct Args {
    /// The training recordings
    dir: PathBuf,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    #[command(flatten)]
    learning: LearningArgs,
    /// Replace a file that is not a model
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    Outputs::new(args.force, console).claim(&args.output, Content::Model)?;
    console.warn(duplicates::warnings([&args.dir]));
    match args.learning.task() {
        Task::Identify => train_to_identify(args, console),
        Task::Transcribe | Task::Spot => train_on_marks(args, console),
    }
}

fn train_on_marks(args: Args, console: &Console) -> Outcome {
    let (learning, progress) = (&args.learning, console.progress());
    let recordings = learning.read_training(&args.dir, console)?.annotated();
    let labels = if learning.task() == Task::Spot {
        let spotter = Spotter::train(&recordings, &learning.spotter(), progress)?;
        spotter.save(&args.output)?;
        for line in print::expectation::lines(&spotter) {
            console.note(format_args!("{line}"));
        }
        spotter.labels().len()
    } else {
        let transcriber = Transcriber::train(&recordings, &learning.transcriber(), progress)?;
        transcriber.save(&args.output)?;
        transcriber.labels().len()
    };
    let marks: usize = recordings.iter().map(|one| one.marks().len()).sum();
    console.note(format_args!(
        "{}: {labels} labels from {marks} marks in {} recordings",
        args.output.display(),
        recordings.len()
    ));
    Ok(())
}

fn train_to_identify(args: Args, console: &Console) -> Outcome {
    let corpus = args.learning.read_training(&args.dir, console)?;
    let fusion = args.learning.fusion();
    let identifier = fusion.train(&corpus, console.progress())?;
    identifier.save(&args.output)?;

    let weighted = identifier.recognisers().iter().zip(identifier.weights());
    let weights: Vec<_> = weighted
        .map(|(system, weight)| format!("{} {weight:.2}", system.name()))
        .collect();
    console.note(format_args!(
        "{}: {} classes from {} recordings; weights: {}",
        args.output.display(),
        corpus.classes().len(),
        corpus.examples().len(),
        weights.join(", ")
    ));
    Ok(())
}
