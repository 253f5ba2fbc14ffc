//! Labels every syllable in recordings of one bird.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use birdsong::Source;
use birdsong::batch::{Searched, Sink, Want};
use birdsong::events::{Event, Transcriber, UNKNOWN_LABEL};
use birdsong::io::read_pairs;

use crate::arguments::LabellingArgs;
use crate::failure::wrong_usage;
use crate::label_batch::{LabelBatch, Run};
use crate::reading::is_live;
use crate::{Console, Outcome};

/// With fewer unknown sounds than this, their share of a recording says little.
const MIN_UNKNOWN: usize = 5;

/// Labels every syllable in recordings of one bird, and writes a label file for each.
///
/// A sound that fits no type gets the label "?". With - as the recording and no --out, each
/// syllable is printed as it is found, as start,end,label,score. A file that cannot be read is
/// reported and skipped, and the exit status is then 1.
#[derive(clap::Args)]
pub struct Args {
    /// A model from `train --task transcribe` or from `discover`
    model: PathBuf,
    #[command(flatten)]
    labelling: LabellingArgs,
    /// Rename the types by this table, which has the columns type and name, like the types.csv of
    /// `discover`. Types with the same name are merged
    #[arg(long, value_name = "CSV")]
    names: Option<PathBuf>,
    /// Label a sound "?" if it is this many times further from its type than is usual. At least 1;
    /// inf turns this off [default: 2]
    #[arg(long, value_name = "TIMES")]
    tolerance: Option<f64>,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    if args.labelling.out.is_none() && !is_live(&args.labelling.paths) {
        return Err(wrong_usage("give --out DIR for the label files"));
    }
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
    let sources = console.find_sources(&args.labelling.paths, args.labelling.channel)?;
    let run = Run {
        settings,
        ..syllables(&args.model)
    };
    label(&args.labelling, run, &transcriber, &sources, console)
}

/// Describes a run of the transcriber in the file `model`, with default settings.
pub fn syllables(model: &Path) -> Run<'_> {
    Run {
        model,
        settings: String::new(),
        event: "syllable",
        close_ups_to_hz: None,
        spares_edited: false,
    }
}

pub fn label(
    labelling: &LabellingArgs,
    run: Run<'_>,
    transcriber: &Transcriber,
    sources: &[Source],
    console: &Console,
) -> Outcome {
    let mut warner = UnknownWarner {
        console,
        unknown: 0,
    };
    let batch = LabelBatch::plan(labelling, run, transcriber, sources, console)?;
    batch.run(Some(&mut warner), false, console)
}

/// Warns of each recording in which a third of the sounds or more are unknown.
struct UnknownWarner<'a> {
    console: &'a Console,
    unknown: usize,
}

impl Sink for UnknownWarner<'_> {
    fn wants(&self, _: &Source) -> birdsong::Result<Want> {
        Ok(Want::IfSearched)
    }

    fn push(&mut self, _: &Source, sound: &Event) -> birdsong::Result<()> {
        self.unknown += usize::from(sound.label == UNKNOWN_LABEL);
        Ok(())
    }

    fn end(&mut self, source: &Source, searched: Option<&Searched>) -> birdsong::Result<()> {
        let (unknown, name) = (std::mem::take(&mut self.unknown), source.name());
        let all = searched
            .map(|searched| searched.found)
            .filter(|&all| unknown >= MIN_UNKNOWN && 3 * unknown >= all);
        self.console.warn(all.map(|all| {
            format!("{name}: {unknown} of {all} sounds fit no type; is this another bird, or another microphone?")
        }));
        Ok(())
    }
}
