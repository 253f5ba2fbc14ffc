//! Trains a model on a folder of recordings.

use std::path::PathBuf;

use birdsong::events::{Aim, Annotated, Spotter, Transcriber};
use birdsong::{Network, Task, Trainer};

use crate::arguments::{LearningArgs, read_rounds};
use crate::failure::wrong_usage;
use crate::outputs::{Content, Outputs};
use crate::print::counted;
use crate::{Console, Outcome, duplicates, print};

/// Trains a model on a folder of recordings.
///
/// Put a label file beside each recording, or give each class a sub-folder. To identify, a
/// sub-folder holds recordings of the class; to spot, it holds cut-out calls. A file that cannot be
/// read is reported and skipped, and the exit status is then 1.
#[derive(clap::Args)]
pub struct Args {
    /// The training recordings
    dir: PathBuf,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    #[command(flatten)]
    learning: LearningArgs,
    /// For --task spot: verdicts from `review`, to learn from and to set the threshold. Repeat it
    /// for each round, in order
    #[arg(long, value_name = "CSV")]
    verdicts: Vec<PathBuf>,
    /// Set the threshold for this precision, such as 0.9 [default: for the best F1]
    #[arg(long, value_name = "SHARE", requires = "verdicts")]
    precision: Option<f64>,
    /// Replace the output file even if it is not a model
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    if args.learning.task() != Task::Spot && !args.verdicts.is_empty() {
        return Err(wrong_usage("--verdicts needs --task spot"));
    }
    let outputs = Outputs::new(args.force, console);
    let inputs = args
        .verdicts
        .iter()
        .chain(&args.learning.network.file.network);
    let mut outputs = inputs.fold(outputs, |all, input| all.sparing(input));
    outputs.claim(&args.output, Content::Model)?;
    let network = args.learning.open_network(Some(&args.output))?;
    console.warn(duplicates::warnings([&args.dir]));
    match args.learning.task() {
        Task::Identify => train_to_identify(args, network, console),
        Task::Transcribe | Task::Spot => train_on_marks(args, network, console),
    }
}

fn train_on_marks(args: Args, network: Option<Network>, console: &Console) -> Outcome {
    let (learning, progress) = (&args.learning, console.progress());
    let recordings = learning.read_training(&args.dir, console)?.annotated();
    let labels = if learning.task() == Task::Spot {
        train_to_spot(&args, &recordings, network, console)?
            .labels()
            .len()
    } else {
        let transcriber = Transcriber::train(&recordings, &learning.transcriber(), progress)?;
        transcriber.save(&args.output)?;
        transcriber.labels().len()
    };
    let marks = recordings.iter().map(|one| one.marks().len());
    console.note(format_args!(
        "{}: {} from {} in {}",
        args.output.display(),
        counted(labels, "label"),
        counted(marks.clone().sum(), "mark"),
        counted(marks.filter(|&count| count > 0).count(), "recording")
    ));
    Ok(())
}

fn train_to_spot(
    args: &Args,
    recordings: &[Annotated],
    network: Option<Network>,
    console: &Console,
) -> Outcome<Spotter> {
    let verdicts = read_rounds(&args.verdicts, console)?.concat();
    let aim = args.precision.map_or(Aim::BestF1, Aim::Precision);
    let (settings, progress) = (args.learning.spotter(network), console.progress());
    let (spotter, forecasts) =
        Spotter::train_with_verdicts(recordings, &verdicts, aim, &settings, progress)?;
    spotter.save(&args.output)?;
    let mut lines = print::expectation::lines(&spotter);
    if !verdicts.is_empty() {
        let forecast = |label| print::expectation::forecast(label, &verdicts, &forecasts);
        lines.extend(spotter.labels().map(forecast));
    }
    lines.iter().for_each(|line| console.note(line));
    Ok(spotter)
}

fn train_to_identify(args: Args, network: Option<Network>, console: &Console) -> Outcome {
    let corpus = args.learning.read_training(&args.dir, console)?;
    console.warn(duplicates::copies(&corpus));
    let fusion = args.learning.fusion(network)?;
    let identifier = fusion.train(&corpus, console.progress())?;
    identifier.save(&args.output)?;

    let marked = corpus.annotated().into_iter().skip(corpus.examples().len());
    let recordings = corpus.examples().len() + marked.filter(|one| !one.marks().is_empty()).count();
    let weighted = identifier.recognisers().iter().zip(identifier.weights());
    let weights: Vec<_> = weighted
        .map(|(system, weight)| format!("{} {weight:.2}", system.name()))
        .collect();
    console.note(format_args!(
        "{}: {} from {}; weights: {}",
        args.output.display(),
        counted(corpus.classes().len(), "class"),
        counted(recordings, "recording"),
        weights.join(", ")
    ));
    let expected = identifier.expectation().into_iter();
    let lines = expected.flat_map(|own| print::identifier::expectation(own, corpus.classes()));
    lines.for_each(|line| console.note(line));
    Ok(())
}
