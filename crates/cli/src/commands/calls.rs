//! Shows the calls that the tune system finds, and lets you hear those that it has learned.

use std::path::{Path, PathBuf};

use crate::{Console, Outcome};
use birdsong::io::{LabelFormat, Overwrite, write_labels, write_wav};
use birdsong::systems::Tune;
use birdsong::{Corpus, CorpusOptions, FrontEnd, Identifier};

/// Shows the calls that the tune system finds, and lets you hear those that it has learned.
#[derive(clap::Subcommand)]
pub enum Args {
    /// Writes the calls, notes and silences of each training recording that has no labels yet
    ///
    /// Each label file goes beside its recording, where `train` reads it. Only marked sound
    /// is then learned, so delete other birds' calls and mark those that were missed.
    Label {
        /// A folder with one sub-folder of recordings for each class
        folder: PathBuf,
        /// audacity, raven or csv
        #[arg(long, default_value = "audacity")]
        format: LabelFormat,
        /// Listen only between these frequencies, in Hz
        #[arg(long, value_name = "LOW-HIGH", default_value_t)]
        band: FrontEnd,
        /// The channel to listen to, counted from 1 [default: the labelled one, or a mix of all]
        #[arg(long, value_name = "N")]
        channel: Option<usize>,
        /// The TextGrid tier or table column that holds the existing labels
        #[arg(long, visible_alias = "column", value_name = "NAME")]
        tier: Option<String>,
        /// An existing label that marks the class, as for `train`; may be repeated
        #[arg(long = "label", value_name = "[CLASS=]LABEL")]
        labels: Vec<String>,
    },
    /// Lists the call models in a model file, and writes each as DIR/NUMBER.wav
    Hear {
        /// A model file written by `train`
        model: PathBuf,
        /// The folder for the sounds
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// Replace files that are already there
        #[arg(long)]
        force: bool,
    },
}

pub fn run(args: Args, console: &Console) -> Outcome {
    match args {
        Args::Label {
            folder,
            format,
            band,
            channel,
            tier,
            labels,
        } => {
            let options = CorpusOptions {
                front_end: band,
                channel,
                tier_or_column: tier,
                labels,
                ..CorpusOptions::default()
            };
            label(&console.load_corpus(&folder, &options)?, format, console)
        }
        Args::Hear { model, out, force } => hear(&model, &out, force, console),
    }
}

fn label(corpus: &Corpus, format: LabelFormat, console: &Console) -> Outcome {
    let transcriptions = Tune::default().transcriptions(corpus, console.progress())?;
    for (example, marks) in corpus.examples().iter().zip(transcriptions) {
        if !example.marks().is_empty() || marks.is_empty() {
            continue;
        }
        let path = Path::new(example.original().name()).with_extension(format.extension());
        let segments: Vec<_> = marks
            .iter()
            .map(|mark| mark.to_segment(corpus.front_end()))
            .collect();
        match write_labels(&path, &segments, format, Overwrite::Never) {
            Ok(()) => console.note(format_args!("wrote {}", path.display())),
            Err(error) => console.fail(error),
        }
    }
    Ok(())
}

fn hear(model: &Path, folder: &Path, force: bool, console: &Console) -> Outcome {
    let identifier = Identifier::load(model)?;
    let missing = || {
        format!(
            "{}: has no call models; train it with --system tune",
            model.display()
        )
    };
    let mut list = String::new();
    let rate = identifier.front_end().sample_rate();
    for (number, call) in identifier
        .tune()
        .ok_or_else(missing)?
        .call_models()
        .iter()
        .enumerate()
    {
        let Some(class) = identifier.classes().get(call.class()) else {
            continue;
        };
        let path = folder.join(format!("{number}.wav"));
        if !force && path.exists() {
            return Err(format!("{}: exists; --force replaces it", path.display()).into());
        }
        write_wav(&path, &call.synthesise(rate)?, rate)?;
        list += &format!("{}: {class}, {call}\n", path.display());
    }
    Ok(console.print(|out| write!(out, "{list}"))?)
}
