//! The arguments that `train` and `evaluate` share.

use std::path::{Path, PathBuf};

use birdsong::{
    Corpus, CorpusOptions, FrontEnd, Fusion, LoadReport, Recording, System, Task, Weights,
};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::{Console, Outcome};

/// What is learned, and from which sound.
#[derive(clap::Args, Debug)]
pub struct LearningArgs {
    /// What the model is for: identify, transcribe or spot
    #[arg(long, default_value_t)]
    pub task: Task,
    /// A system to identify with; repeat it to fuse several [default: the best combination]
    #[arg(long = "system", value_name = "SYSTEM", value_parser = system_parser())]
    pub systems: Vec<System>,
    /// Weigh the systems equally, and not by how well each does on left-out recordings
    #[arg(long)]
    pub equal_weights: bool,
    /// Listen only between these frequencies, in Hz
    #[arg(long, value_name = "LOW-HIGH", default_value_t)]
    pub band: FrontEnd,
    /// Recordings that hold none of the classes
    #[arg(long, value_name = "DIR")]
    pub background: Option<PathBuf>,
    /// The channel to listen to, counted from 1 [default: the labelled one, or a mix of all]
    #[arg(long, value_name = "N")]
    pub channel: Option<usize>,
    /// The TextGrid tier or table column that holds the labels
    #[arg(long, visible_alias = "column", value_name = "NAME")]
    pub tier: Option<String>,
    /// A label that marks the class, where label files mark other sounds too; may be repeated
    #[arg(long = "label", value_name = "[CLASS=]LABEL")]
    pub labels: Vec<String>,
}

fn system_parser() -> impl TypedValueParser<Value = System> {
    PossibleValuesParser::new(System::all().iter().map(System::name))
        .try_map(|name| name.parse::<System>())
}

impl LearningArgs {
    /// The systems that were asked for.
    pub fn fusion(&self) -> Fusion {
        let mut fusion = if self.systems.is_empty() {
            Fusion::default()
        } else {
            Fusion::of(self.systems.clone())
        };
        if self.equal_weights {
            fusion.weights = Weights::Equal;
        }
        fusion
    }

    /// How recordings and labels are to be read.
    pub fn corpus_options(&self) -> CorpusOptions {
        CorpusOptions {
            front_end: self.band,
            channel: self.channel,
            background: self.background.clone(),
            tier_or_column: self.tier.clone(),
            labels: self.labels.clone(),
            unlabelled: None,
        }
    }
}

impl Console {
    /// Reads one recording, and shows any warnings about it.
    pub fn read_recording(
        &self,
        path: &Path,
        front_end: FrontEnd,
        channel: Option<usize>,
    ) -> Outcome<Recording> {
        let (recording, warnings) = Recording::read(path, front_end, channel)?;
        self.warn(warnings);
        Ok(recording)
    }

    /// Reads a folder of classes, naming each file that could not be used.
    pub fn load_corpus(&self, folder: &Path, options: &CorpusOptions) -> Outcome<Corpus> {
        self.reported(|report| Corpus::load(folder, options, self.progress(), report))
    }

    pub(super) fn reported(
        &self,
        read: impl FnOnce(&mut LoadReport) -> birdsong::Result<Corpus>,
    ) -> Outcome<Corpus> {
        let mut report = LoadReport::default();
        let corpus = read(&mut report);
        self.warn(report.warnings);
        self.fail_each(report.failures);
        Ok(corpus?)
    }
}
