//! The arguments that `train` and `evaluate` share.

use std::path::{Path, PathBuf};

use birdsong::events::{SpotterSettings, TranscriberSettings};
use birdsong::systems::Embeddings;
use birdsong::{
    Corpus, CorpusOptions, FrontEnd, Fusion, Layout, ModelInfo, Network, System, Task, Weights,
};
use clap::builder::PossibleValuesParser;

use super::network::NetworkArgs;
use super::tier::TierArg;
use crate::failure::wrong_usage;
use crate::{Console, Outcome};

/// What is learned, and from which sound.
#[derive(clap::Args, Debug)]
pub struct LearningArgs {
    /// What the model is for: identify, transcribe or spot [default: identify]
    #[arg(long)]
    pub task: Option<Task>,
    /// A recogniser for --task identify; repeat it to combine several [default: patches and local]
    #[arg(long = "system", value_name = "SYSTEM", value_parser = system_parser())]
    systems: Vec<String>,
    /// Also try the systems tune, gmm and ngram, and keep those that improve the results on
    /// held-out recordings. Training takes several times as long
    #[arg(long, conflicts_with = "systems")]
    search: bool,
    /// Where the class names come from [default: to identify, folders if any sub-folder holds
    /// recordings; to spot, folders if there is no label file; otherwise labels]
    #[arg(long, value_name = "FROM")]
    classes: Option<Classes>,
    /// Give the systems equal weights, instead of weighting them by their results on held-out
    /// recordings
    #[arg(long)]
    pub equal_weights: bool,
    /// Listen only between these frequencies, in Hz [default: 200-11000]
    #[arg(long, value_name = "LOW-HIGH")]
    pub band: Option<FrontEnd>,
    /// A folder of recordings that hold none of the classes
    #[arg(long, value_name = "DIR")]
    pub background: Option<PathBuf>,
    /// A folder of unlabelled recordings from your survey, to learn its other sounds from. They may
    /// hold the classes too. Not for --task transcribe
    #[arg(long, value_name = "DIR")]
    pub unlabelled: Option<PathBuf>,
    /// For --task spot: how many minutes of training audio to simulate by mixing the marked calls
    /// with other sounds, from 2 to 120 [default: 24]
    #[arg(long, value_name = "MINUTES")]
    pub simulate: Option<f32>,
    /// The channel to listen to, counted from 1 [default: the labelled one, or a mix of all]
    #[arg(long, value_name = "N")]
    pub channel: Option<usize>,
    #[command(flatten)]
    tier: TierArg,
    /// Learn only from marks with this label, if the label files mark other sounds too. CLASS= says
    /// which class it belongs to. May be repeated
    #[arg(long = "label", value_name = "[CLASS=]LABEL")]
    pub labels: Vec<String>,
    #[command(flatten)]
    pub network: NetworkArgs,
}

/// Where the class names of a folder of recordings come from.
#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
enum Classes {
    /// Each sub-folder is a class
    Folders,
    /// Each label in the label files is a class
    Labels,
}

const EMBEDDINGS: &str = "embeddings";

fn system_parser() -> PossibleValuesParser {
    PossibleValuesParser::new(System::all().iter().map(System::name).chain([EMBEDDINGS]))
}

impl LearningArgs {
    pub fn task(&self) -> Task {
        self.task.unwrap_or_default()
    }

    fn front_end(&self) -> FrontEnd {
        self.band.unwrap_or_default()
    }

    /// The settings of `--task transcribe`.
    pub fn transcriber(&self) -> TranscriberSettings {
        TranscriberSettings {
            front_end: self.front_end(),
            ..TranscriberSettings::default()
        }
    }

    /// The settings of `--task spot`.
    pub fn spotter(&self, network: Option<Network>) -> SpotterSettings {
        let defaults = SpotterSettings::default();
        SpotterSettings {
            front_end: self.front_end(),
            simulated_minutes: self.simulate.unwrap_or(defaults.simulated_minutes),
            network,
            ..defaults
        }
    }

    /// Each training flag, and whether its value conflicts with an already trained model.
    pub fn flags_at_odds_with(&self, model: &ModelInfo) -> Vec<(&'static str, bool)> {
        let edges = |band: FrontEnd| (band.low_hz(), band.high_hz());
        vec![
            ("--task", self.task.is_some_and(|task| task != model.task)),
            (
                "--band",
                self.band
                    .is_some_and(|band| edges(band) != edges(model.front_end)),
            ),
            ("--system", !self.systems.is_empty()),
            ("--search", self.search),
            ("--equal-weights", self.equal_weights),
            ("--background", self.background.is_some()),
            ("--unlabelled", self.unlabelled.is_some()),
            ("--simulate", self.simulate.is_some()),
            ("--network-rate", self.network.network_rate.is_some()),
        ]
    }

    /// Opens the network to train with, if one is given. `model` is where the result is saved.
    pub fn open_network(&self, model: Option<&Path>) -> Outcome<Option<Network>> {
        let (is_given, task) = (self.network.file.network.is_some(), self.task());
        let is_named = self.systems.iter().any(|name| name == EMBEDDINGS);
        if is_given && task == Task::Transcribe {
            return Err(wrong_usage(format!(
                "--network cannot be used with --task {task}"
            )));
        }
        if !self.systems.is_empty() && is_given != is_named {
            let why = format!("--system {EMBEDDINGS} and --network must be given together");
            return Err(wrong_usage(why));
        }
        self.network.open(model)
    }

    /// Reads the recordings to train on. Flags that the task has no use for are refused rather than
    /// ignored.
    pub fn read_training(&self, folder: &Path, console: &Console) -> Outcome<Corpus> {
        let task = self.task();
        if task != Task::Identify && (self.equal_weights || self.search || !self.systems.is_empty())
        {
            return Err(wrong_usage(format!(
                "--system, --search and --equal-weights cannot be used with --task {task}"
            )));
        }
        if task != Task::Spot && self.simulate.is_some() {
            return Err(wrong_usage("--simulate needs --task spot"));
        }
        let has_local = self.systems.is_empty() || self.systems.iter().any(|name| name == "local");
        if self.unlabelled.is_some() && (task == Task::Transcribe || !has_local) {
            let why =
                "--unlabelled needs --task spot, or an identifier that includes --system local";
            return Err(wrong_usage(why));
        }
        let layout = self.layout(folder)?;
        let options = self.corpus_options()?;
        let corpus = console.read_corpus(folder, task, layout, &options)?;
        if let Some(label) = layout.unused_label(&options, &corpus) {
            return Err(wrong_usage(format!(
                "--label {label}: no training recording has this label"
            )));
        }
        Ok(corpus)
    }

    /// How a folder is laid out. A transcriber always learns from label files.
    pub fn layout(&self, folder: &Path) -> Outcome<Layout> {
        match (self.task(), self.classes) {
            (task, None) => Ok(Layout::of(folder, task, &self.corpus_options()?)),
            (_, Some(Classes::Labels)) => Ok(Layout::Labels),
            (Task::Identify | Task::Spot, Some(Classes::Folders)) => Ok(Layout::Folders),
            (task, Some(Classes::Folders)) => Err(wrong_usage(format!(
                "--classes folders cannot be used with --task {task}"
            ))),
        }
    }

    /// The systems that were asked for.
    pub fn fusion(&self, network: Option<Network>) -> Outcome<Fusion> {
        let system = |name: &String| match &network {
            Some(network) if name == EMBEDDINGS => Ok(Embeddings {
                network: network.clone(),
            }
            .into()),
            _ => name.parse::<System>(),
        };
        let mut fusion = if self.systems.is_empty() {
            network.map_or_else(Fusion::default, Fusion::with_network)
        } else {
            Fusion::of(
                self.systems
                    .iter()
                    .map(system)
                    .collect::<Result<Vec<_>, _>>()?,
            )
        };
        if self.search {
            fusion = fusion.searching();
        }
        if self.equal_weights {
            fusion.weights = Weights::Equal;
        }
        Ok(fusion)
    }

    /// How recordings and labels are to be read.
    pub fn corpus_options(&self) -> Outcome<CorpusOptions> {
        let front_end = match self.network.network_rate {
            Some(rate) if self.task() == Task::Identify => {
                self.front_end().with_network_rate(rate)?
            }
            _ => self.front_end(),
        };
        Ok(CorpusOptions {
            front_end,
            channel: self.channel,
            background: self.background.clone(),
            tier_or_column: self.tier.tier.clone(),
            labels: self.labels.clone(),
            unlabelled: self.unlabelled.clone(),
        })
    }
}
