//! Measures how good a model is, or reproduces one of the papers' tables.

use std::path::{Path, PathBuf};

use birdsong::evaluation::Experiment;
use birdsong::events::{evaluate_spotting, evaluate_transcription};
use birdsong::{CorpusOptions, Task};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::arguments::LearningArgs;
use crate::sweeps::Sweep;
use crate::{Console, Outcome, pictures, print};

/// Measures how good a model is, or reproduces one of the papers' tables.
///
/// The folders are laid out as for `train`. A class that only TEST has counts as an unknown bird.
#[derive(clap::Args)]
pub struct Args {
    /// The recordings to train on
    train: PathBuf,
    /// The recordings to test with [default: cross-validation within TRAIN]
    test: Option<PathBuf>,
    /// Print one of the papers' tables; may be repeated
    #[arg(long = "sweep", value_name = "NAME", value_parser = sweep_parser(), conflicts_with_all = ["systems", "equal_weights"])]
    sweeps: Vec<Sweep>,
    /// A table of each file's recordist or song type, with the columns `file` and `group`.
    /// Cross-validation keeps a class's group on one side
    #[arg(long, value_name = "CSV")]
    groups: Option<PathBuf>,
    /// Draw the confusions and the DET curve into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "sweeps")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    learning: LearningArgs,
}

fn sweep_parser() -> impl TypedValueParser<Value = Sweep> {
    let names = Sweep::all().map(|sweep| PossibleValue::new(sweep.name).help(sweep.description));
    PossibleValuesParser::new(names).try_map(|name| {
        Sweep::all()
            .find(|sweep| sweep.name == name)
            .ok_or("no such sweep")
    })
}

pub fn run(args: Args, console: &Console) -> Outcome {
    match args.learning.task {
        Task::Identify => evaluate_identification(args, console),
        Task::Transcribe | Task::Spot => evaluate_events(args, console),
    }
}

fn evaluate_events(args: Args, console: &Console) -> Outcome {
    let (learning, progress) = (&args.learning, console.progress());
    let for_identification = !args.sweeps.is_empty() || args.plot.is_some();
    let mut train = learning.load_training(&args.train, for_identification, console)?;
    if let Some(table) = &args.groups {
        train.read_groups(table)?;
    }
    let train = train.annotated();
    let mut options = learning.corpus_options();
    options.background = None;
    let test = (args.test).map(|folder| console.open_corpus(&folder, &options));
    let test = test.transpose()?.map(|corpus| corpus.annotated());
    let measures = if learning.task == Task::Spot {
        evaluate_spotting(&train, test.as_deref(), &learning.spotter(), progress)?
    } else {
        evaluate_transcription(&train, test.as_deref(), &learning.transcriber(), progress)?
    };
    Ok(
        console
            .print(|out| write!(out, "{}", print::measures::report(&measures, learning.task)))?,
    )
}

fn evaluate_identification(args: Args, console: &Console) -> Outcome {
    let load = |folder: &Path, options: &CorpusOptions| -> Outcome<_> {
        let mut corpus = console.load_corpus(folder, options)?;
        if let Some(table) = &args.groups {
            corpus.read_groups(table)?;
        }
        Ok(corpus)
    };
    let options = args.learning.corpus_options();
    let train = load(&args.train, &options)?;
    let options = CorpusOptions {
        background: None,
        ..options
    };
    let test = args
        .test
        .as_ref()
        .map(|folder| load(folder, &options))
        .transpose()?;
    let experiment = Experiment::new(&train, test.as_ref(), console.progress());

    for sweep in &args.sweeps {
        let table = (sweep.run)(&experiment)?;
        console.print(|out| writeln!(out, "{table}"))?;
    }
    if args.sweeps.is_empty() {
        let trials = experiment.run_fusion(&args.learning.fusion())?;
        console.print(|out| write!(out, "{}", print::trials::report(&trials)))?;
        if let Some(folder) = &args.plot {
            pictures::evaluation::plot(&trials, folder)?;
        }
    }
    Ok(())
}
