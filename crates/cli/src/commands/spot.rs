//! Finds calls in recordings of any length.

use std::path::PathBuf;

use birdsong::events::survey::Findings;

use crate::arguments::{LabellingArgs, NetworkFile, Search, TableArgs};
use crate::label_batch::{LabelBatch, Run};
use crate::{Console, Outcome};

/// Finds calls in recordings of any length, and writes a label file for each or one table for all.
///
/// A file that cannot be read is named and the batch goes on; the exit status is then 1.
#[derive(clap::Args)]
#[command(mut_arg("out", |out| out.required(false).required_unless_present("table")))]
pub struct Args {
    /// A model from `train --task spot`
    model: PathBuf,
    #[command(flatten)]
    labelling: LabellingArgs,
    #[command(flatten)]
    table: TableArgs,
    #[command(flatten)]
    network: NetworkFile,
    /// The least score of a call. 0 is the threshold that training chose; -2 finds more calls and
    /// more that is wrong, and 2 fewer of both
    #[arg(
        long,
        value_name = "SCORE",
        default_value_t = 0.0,
        allow_negative_numbers = true
    )]
    threshold: f64,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let spotter = args
        .network
        .spotter(&args.model)?
        .with_threshold(args.threshold)?;
    let LabellingArgs { force, channel, .. } = args.labelling;
    let recordings = console.find_recordings(&args.labelling.paths);
    let run = Run {
        model: &args.model,
        // Adding zero makes one setting of -0 and 0.
        settings: format!("threshold {}", args.threshold + 0.0),
        event: "call",
        close_ups_to_hz: (spotter.labels().filter_map(|label| spotter.band(label)))
            .map(|band| band.high_hz)
            .reduce(f64::max),
    };
    let batch = LabelBatch::plan(&args.labelling, &recordings, run, console)?;
    let search = Search {
        model: &args.model,
        labels: spotter.labels().map(String::from).collect(),
        settings: String::new(),
        threshold: args.threshold,
        recordings: &recordings,
        channel,
        force,
    };
    let find = |path: &_| Findings::of_detector(&spotter, path, channel);
    match (batch, args.table.open(search, console)?) {
        (Some(batch), Some(mut table)) => {
            // One search gives both the label files and the rows.
            let mut added = Ok(());
            let unsearched = batch.write(&spotter, console, |path, findings| {
                if added.is_ok() {
                    added = table.add(path, findings);
                }
            })?;
            added?;
            table.finish(&unsearched, find)
        }
        (Some(batch), None) => batch.write(&spotter, console, |_, _| ()).map(drop),
        (None, Some(table)) => table.finish(&recordings, find),
        (None, None) => Ok(()),
    }
}
