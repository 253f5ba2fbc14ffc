//! Measures how good a model is, or reproduces one of the papers' tables.

use std::path::{Path, PathBuf};

use birdsong::evaluation::{Experiment, Trials, measure_identification, paired_class};
use birdsong::events::{
    Measures, Transcriber, evaluate_spotting, evaluate_transcription, measure_spotting,
    measure_transcription,
};
use birdsong::io::{Overwrite, write_atomically};
use birdsong::plot::Chart;
use birdsong::{Corpus, CorpusOptions, ModelInfo, Task};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::arguments::LearningArgs;
use crate::failure::wrong_usage;
use crate::outputs::{Content, Outputs, is_recording};
use crate::pictures::evaluation::{
    confusions, det_of_calls, det_of_trials, precision_and_recall, precision_and_recall_of_trials,
};
use crate::sweeps::Sweep;
use crate::{Console, Outcome, duplicates, print};

/// A file's name, and how it is drawn from the results.
type Picture<T> = (&'static str, fn(&T) -> Chart);

const OF_TRIALS: &[Picture<Trials>] = &[
    ("confusions.png", confusions),
    ("det.png", det_of_trials),
    ("precision_recall.png", precision_and_recall_of_trials),
];
const OF_SYLLABLES: &[Picture<Measures>] = &[("precision_recall.png", precision_and_recall)];
const OF_CALLS: &[Picture<Measures>] = &[OF_SYLLABLES[0], ("det.png", det_of_calls)];

/// Measures how good a model is, or reproduces one of the papers' tables.
///
/// The folders are laid out as for `train`. A class that is in TEST but not in TRAIN counts as an
/// unknown bird, which the model should reject.
#[derive(clap::Args)]
pub struct Args {
    /// The recordings to train on, or a model file, which then gives the task, band and systems
    train: PathBuf,
    /// The recordings to test with [default: cross-validation within TRAIN]
    test: Option<PathBuf>,
    /// Print one of the papers' tables; may be repeated
    #[arg(long = "sweep", value_name = "NAME", value_parser = sweep_parser(), conflicts_with_all = ["systems", "search", "equal_weights", "network"])]
    sweeps: Vec<Sweep>,
    /// A table of each file's recordist or song type, with the columns `file` and `group`.
    /// Cross-validation never trains and tests on the same group of a class
    #[arg(long, value_name = "CSV")]
    groups: Option<PathBuf>,
    /// Draw the precision-recall and DET curves, and an identifier's confusion matrix, into this
    /// folder
    #[arg(long, value_name = "DIR", conflicts_with = "sweeps")]
    plot: Option<PathBuf>,
    /// Write an identifier's measures to this file too, as label,measure,value,low,high
    #[arg(long, value_name = "FILE", conflicts_with = "sweeps")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    learning: LearningArgs,
    /// Replace an existing --csv file, or pictures that birdsong did not draw
    #[arg(long)]
    force: bool,
}

fn sweep_parser() -> impl TypedValueParser<Value = Sweep> {
    let names = Sweep::all().map(|sweep| PossibleValue::new(sweep.name).help(sweep.description));
    PossibleValuesParser::new(names).try_map(|name| {
        Sweep::all()
            .find(|sweep| sweep.name == name)
            .ok_or("no such sweep")
    })
}

pub fn run(mut args: Args, console: &Console) -> Outcome {
    let is_model = args.train.is_file() && !is_recording(&args.train);
    let model = is_model.then(|| ModelInfo::read(&args.train)).transpose()?;
    if let Some(model) = &model {
        args.adopt(model)?;
    }
    let task = args.learning.task();
    for (flag, is_given) in [
        ("--sweep", !args.sweeps.is_empty()),
        ("--csv", args.csv.is_some()),
    ] {
        if is_given && task != Task::Identify {
            return Err(wrong_usage(format!(
                "{flag} cannot be used with --task {task}"
            )));
        }
    }
    let evaluation = Evaluation {
        args: &args,
        model,
        console,
    };
    match task {
        Task::Identify if !args.sweeps.is_empty() => evaluation.sweeps(),
        Task::Identify => {
            let trials = evaluation.show(Evaluation::trials, print::trials::report, OF_TRIALS)?;
            let write = |path| {
                write_atomically(path, Overwrite::Allow, |out| {
                    print::trials::write_csv(&trials, out)
                })
            };
            Ok(args.csv.iter().try_for_each(write)?)
        }
        Task::Transcribe | Task::Spot => {
            let pictures = if task == Task::Spot {
                OF_CALLS
            } else {
                OF_SYLLABLES
            };
            let report = |measures: &Measures| print::measures::report(measures, task);
            evaluation
                .show(Evaluation::measures, report, pictures)
                .map(drop)
        }
    }
}

impl Args {
    /// Takes the task and the band from a trained model, and refuses the flags that only apply to
    /// training.
    fn adopt(&mut self, model: &ModelInfo) -> Outcome {
        let name = self.train.display();
        if self.test.is_none() {
            return Err(wrong_usage(format!(
                "{name}: a model needs TEST, the recordings to test it with"
            )));
        }
        let own_flags = [
            ("--sweep", !self.sweeps.is_empty()),
            ("--groups", self.groups.is_some()),
        ];
        let mut flags = own_flags
            .into_iter()
            .chain(self.learning.flags_at_odds_with(model));
        if let Some((flag, _)) = flags.find(|&(_, is_given)| is_given) {
            return Err(wrong_usage(format!(
                "{name}: is a model that is already trained, so {flag} cannot apply"
            )));
        }
        (self.learning.task, self.learning.band) = (Some(model.task), Some(model.front_end));
        Ok(())
    }
}

struct Evaluation<'a> {
    args: &'a Args,
    /// What `args.train` holds, if it is a model file.
    model: Option<ModelInfo>,
    console: &'a Console,
}

impl Evaluation<'_> {
    /// Checks the output paths, runs `measure`, prints the report and draws the pictures.
    fn show<T>(
        &self,
        measure: impl Fn(&Self) -> Outcome<T>,
        report: impl Fn(&T) -> String,
        pictures: &[Picture<T>],
    ) -> Outcome<T> {
        let mut outputs = Outputs::new(self.args.force, self.console).sparing(&self.args.train);
        if let Some(groups) = &self.args.groups {
            outputs = outputs.sparing(groups);
        }
        if let Some(path) = &self.args.csv {
            outputs.claim(path, Content::Text)?;
        }
        let mut wanted = Vec::new();
        if let Some(folder) = &self.args.plot {
            for (name, draw) in pictures {
                outputs.claim(&folder.join(name), Content::Picture)?;
                wanted.push((folder.join(name), draw));
            }
        }
        let results = measure(self)?;
        let report = report(&results);
        self.console.print(|out| write!(out, "{report}"))?;
        for (path, draw) in wanted {
            draw(&results).save(path)?;
        }
        Ok(results)
    }

    fn sweeps(&self) -> Outcome {
        let (train, test) = self.corpora()?;
        let experiment = Experiment::new(&train, test.as_ref(), self.console.progress());
        for sweep in &self.args.sweeps {
            let table = (sweep.run)(&experiment)?;
            self.console.print(|out| writeln!(out, "{table}"))?;
        }
        Ok(())
    }

    fn trials(&self) -> Outcome<Trials> {
        let (learning, progress) = (&self.args.learning, self.console.progress());
        if let Some(test) = self.test_of_model()? {
            let identifier = learning.network.file.identifier(&self.args.train)?;
            return Ok(measure_identification(&identifier, &test, progress)?);
        }
        let fusion = learning.fusion(learning.open_network(None)?)?;
        let (train, test) = self.corpora()?;
        Ok(Experiment::new(&train, test.as_ref(), progress).run_fusion(&fusion)?)
    }

    fn measures(&self) -> Outcome<Measures> {
        let (learning, progress) = (&self.args.learning, self.console.progress());
        let is_spotting = learning.task() == Task::Spot;
        if let Some(test) = self.test_of_model()? {
            let (path, test) = (&self.args.train, test.annotated());
            return Ok(if is_spotting {
                let spotter = learning.network.file.spotter(path)?;
                let spotter = spotter.with_threshold(f64::NEG_INFINITY)?;
                measure_spotting(&spotter, &test, progress)?
            } else {
                measure_transcription(&Transcriber::load(path)?, &test, progress)?
            });
        }
        let network = learning.open_network(None)?;
        let (train, test) = self.corpora()?;
        let (train, test) = (train.annotated(), test.as_ref().map(Corpus::annotated));
        Ok(if is_spotting {
            let settings = learning.spotter(network);
            evaluate_spotting(&train, test.as_deref(), &settings, progress)?
        } else {
            evaluate_transcription(&train, test.as_deref(), &learning.transcriber(), progress)?
        })
    }

    /// The recordings to train on, and those to test with if there is such a folder.
    fn corpora(&self) -> Outcome<(Corpus, Option<Corpus>)> {
        let Args {
            train,
            test,
            learning,
            ..
        } = self.args;
        self.console
            .warn(duplicates::warnings([train].into_iter().chain(test)));
        let train = self.grouped(learning.read_training(train, self.console)?)?;
        self.console.warn(duplicates::copies(&train));
        let test = test
            .as_ref()
            .map(|folder| self.read_test(folder, train.classes()))
            .transpose()?;
        Ok((train, test))
    }

    /// The recordings to test a model file with, if one was given.
    fn test_of_model(&self) -> Outcome<Option<Corpus>> {
        let given = self.model.as_ref().zip(self.args.test.as_ref());
        let read = |(model, folder): (&ModelInfo, &PathBuf)| {
            self.console.warn(duplicates::warnings([folder]));
            let test = self.read_test(folder, &model.classes)?;
            self.console.warn(duplicates::trained_on(model, &test));
            Ok(test)
        };
        given.map(read).transpose()
    }

    fn read_test(&self, folder: &Path, trained: &[String]) -> Outcome<Corpus> {
        let learning = &self.args.learning;
        let options = CorpusOptions {
            background: None,
            unlabelled: None,
            ..learning.corpus_options()?
        };
        let (task, layout) = (learning.task(), learning.layout(folder)?);
        let test = self.console.read_corpus(folder, task, layout, &options)?;
        let tested = test.classes();
        let is_trained = |class: &String| match task {
            Task::Identify => paired_class(trained, class).is_some(),
            // Letter case tells one syllable from another.
            Task::Transcribe | Task::Spot => trained.contains(class),
        };
        if !tested.iter().any(is_trained) {
            let (train, test) = (self.args.train.display(), folder.display());
            return Err(format!("{train} and {test} share no label: the first has {trained:?}, and the second {tested:?}").into());
        }
        // Spotting and transcription use groups only for cross-validation.
        if task == Task::Identify {
            self.grouped(test)
        } else {
            Ok(test)
        }
    }

    fn grouped(&self, mut corpus: Corpus) -> Outcome<Corpus> {
        if let Some(table) = &self.args.groups {
            corpus.read_groups(table)?;
        }
        Ok(corpus)
    }
}
