//! Labels every syllable in recordings of one bird.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use birdsong::events::{Event, Transcriber, UNKNOWN_LABEL};
use birdsong::io::{RecordingPath, read_pairs};

use crate::arguments::LabellingArgs;
use crate::label_batch::{LabelBatch, Run};
use crate::{Console, Outcome};

/// With fewer unknown sounds than this, their share of a recording says little.
const MIN_UNKNOWN: usize = 5;

/// Labels every syllable in recordings of one bird, and writes a label file for each.
///
/// A sound that fits no type is labelled ?. A file that cannot be read is named and the batch goes
/// on; the exit status is then 1.
#[derive(clap::Args)]
pub struct Args {
    /// A model from `train --task transcribe` or from `discover`
    model: PathBuf,
    #[command(flatten)]
    labelling: LabellingArgs,
    /// A table with the columns type and name, as `discover` writes. Types with one name are merged
    #[arg(long, value_name = "CSV")]
    names: Option<PathBuf>,
    /// How many times further than usual a sound may be from its type before it is labelled ?;
    /// with inf none is [default: 2]
    #[arg(long, value_name = "TIMES")]
    tolerance: Option<f64>,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let (mut transcriber, mut settings) = (Transcriber::load(&args.model)?, String::new());
    if let Some(table) = &args.names {
        let names = read_pairs(table, "type", "name")?;
        let about = |cause| format!("{}: {cause}", table.display());
        transcriber = transcriber.renamed(&names).map_err(about)?;
        settings += &format!("names {:?} ", BTreeMap::from_iter(names));
    }
    if let Some(tolerance) = args.tolerance {
        transcriber = transcriber.with_tolerance(tolerance)?;
        settings += &format!("tolerance {tolerance}");
    }
    let recordings = console.find_recordings(&args.labelling.paths);
    label(
        &args.labelling,
        &recordings,
        &transcriber,
        &args.model,
        settings,
        console,
    )
}

/// Writes the label files of a transcriber that was loaded from `model`.
pub fn label(
    labelling: &LabellingArgs,
    recordings: &[RecordingPath],
    transcriber: &Transcriber,
    model: &Path,
    settings: String,
    console: &Console,
) -> Outcome {
    let run = Run {
        model,
        settings,
        event: "syllable",
        close_ups_to_hz: None,
    };
    if let Some(batch) = LabelBatch::plan(labelling, recordings, run, console)? {
        batch.write(transcriber, console, |path, findings| {
            console.warn(stranger_warning(path, &findings.events));
        })?;
    }
    Ok(())
}

/// Names a recording in which a third of the sounds or more are unknown.
fn stranger_warning(path: &Path, sounds: &[Event]) -> Option<String> {
    let is_unknown = |sound: &&Event| sound.label == UNKNOWN_LABEL;
    let (unknown, all) = (sounds.iter().filter(is_unknown).count(), sounds.len());
    (unknown >= MIN_UNKNOWN && 3 * unknown >= all).then(|| {
        format!(
            "{}: {unknown} of {all} sounds fit no type; is this another bird, or another microphone?",
            path.display()
        )
    })
}
