//! Shows the calls that the tune system finds, and lets you hear those that it has learned.

use std::path::{Path, PathBuf};

use birdsong::io::{LabelFormat, Overwrite, write_labels, write_wav};
use birdsong::systems::Tune;
use birdsong::{Corpus, CorpusOptions, Example, FrontEnd, Identifier, Layout, Task};

use crate::arguments::TierArg;
use crate::outputs::{Content, Outputs};
use crate::{Console, Outcome};

/// Shows the calls that the tune system finds, and lets you hear those that it has learned.
#[derive(clap::Subcommand)]
pub enum Args {
    /// Writes a label file of calls, notes and silences for each training recording that has none
    ///
    /// Each label file goes beside its recording, where `train` reads it. Only marked sound
    /// is then learned, so delete other birds' calls and mark those that were missed.
    Label {
        /// A folder with one sub-folder of recordings for each class
        folder: PathBuf,
        /// The format of the label files: audacity, raven or csv
        #[arg(long, default_value = "audacity")]
        format: LabelFormat,
        /// Listen only between these frequencies, in Hz
        #[arg(long, value_name = "LOW-HIGH", default_value_t)]
        band: FrontEnd,
        /// The channel to listen to, counted from 1 [default: the labelled one, or a mix of all]
        #[arg(long, value_name = "N")]
        channel: Option<usize>,
        #[command(flatten)]
        tier: TierArg,
        /// An existing label that marks the class, as for `train`; may be repeated
        #[arg(long = "label", value_name = "[CLASS=]LABEL")]
        labels: Vec<String>,
    },
    /// Lists the call models of an identifier trained with --system tune, and synthesises each as
    /// DIR/NUMBER.wav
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
                tier_or_column: tier.tier,
                labels,
                ..CorpusOptions::default()
            };
            let corpus = console.read_corpus(&folder, Task::Identify, Layout::Folders, &options)?;
            label(&corpus, format, console)
        }
        Args::Hear { model, out, force } => hear(&model, &out, force, console),
    }
}

fn label(corpus: &Corpus, format: LabelFormat, console: &Console) -> Outcome {
    let mut outputs = Outputs::new(false, console);
    let mut label_file = |example: &Example| {
        let path = Path::new(example.original().name()).with_extension(format.extension());
        // Report it as plain text, to avoid the hint about --force, which this command lacks.
        let claimed = outputs
            .claim(&path, Content::Labels)
            .map_err(|refusal| console.fail(refusal.to_string()));
        claimed.ok().map(|()| path)
    };
    let paths: Vec<_> = (corpus.examples().iter())
        .map(|example| example.marks().is_empty().then(|| label_file(example))?)
        .collect();
    if paths.iter().all(Option::is_none) {
        return Ok(());
    }
    let transcriptions = Tune::default().transcriptions(corpus, console.progress())?;
    for (path, marks) in paths.into_iter().zip(transcriptions) {
        let Some(path) = path.filter(|_| !marks.is_empty()) else {
            continue;
        };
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
    let mut outputs = Outputs::new(force, console).sparing(model);
    let mut sounds = Vec::new();
    let calls = identifier.tune().ok_or_else(missing)?.call_models();
    for (number, call) in calls.iter().enumerate() {
        if let Some(class) = identifier.classes().get(call.class()) {
            let path = folder.join(format!("{number}.wav"));
            outputs.claim(&path, Content::Sound)?;
            sounds.push((path, class, call));
        }
    }
    let rate = identifier.front_end().sample_rate();
    for (path, class, call) in sounds {
        write_wav(&path, &call.synthesise(rate)?, rate)?;
        console.print(|out| writeln!(out, "{}: {class}, {call}", path.display()))?;
    }
    Ok(())
}
