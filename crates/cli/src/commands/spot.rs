//! Finds calls in recordings of any length.

use std::path::PathBuf;

use birdsong::batch::Sink;
use birdsong::survey::Tabulator;

use crate::arguments::{LabellingArgs, NetworkFile, Search, TableArgs};
use crate::failure::wrong_usage;
use crate::label_batch::{LabelBatch, Run};
use crate::reading::is_live;
use crate::{Console, Outcome};

/// Finds calls in recordings of any length, and writes a label file for each or one table for all.
///
/// With - as the recording and no other output, each call is printed as it is found, as
/// start,end,label,score. A file that cannot be read is reported and skipped, and the exit status
/// is then 1.
#[derive(clap::Args)]
pub struct Args {
    /// A model from `train --task spot`
    model: PathBuf,
    #[command(flatten)]
    labelling: LabellingArgs,
    #[command(flatten)]
    table: TableArgs,
    #[command(flatten)]
    network: NetworkFile,
    /// The lowest score that counts as a call. 0 is the threshold that training chose; -2 finds
    /// more calls and more false alarms, and 2 fewer of both
    #[arg(
        long,
        value_name = "SCORE",
        default_value_t = 0.0,
        allow_negative_numbers = true
    )]
    threshold: f64,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    if args.labelling.out.is_none() && args.table.table.is_none() && !is_live(&args.labelling.paths)
    {
        return Err(wrong_usage("give --out DIR or --table CSV for the calls"));
    }
    let spotter = args
        .network
        .spotter(&args.model)?
        .with_threshold(args.threshold)?;
    let LabellingArgs { force, channel, .. } = args.labelling;
    let sources = console.find_sources(&args.labelling.paths, channel)?;
    let run = Run {
        model: &args.model,
        // Adding zero turns -0 into 0, so that the two are logged as the same setting.
        settings: format!("threshold {}", args.threshold + 0.0),
        event: "call",
        close_ups_to_hz: (spotter.labels().filter_map(|label| spotter.band(label)))
            .map(|band| band.high_hz)
            .reduce(f64::max),
        spares_edited: false,
    };
    let batch = LabelBatch::plan(&args.labelling, run, &spotter, &sources, console)?;
    let search = Search {
        model: &args.model,
        labels: spotter.labels().map(String::from).collect(),
        settings: String::new(),
        threshold: args.threshold,
        sources: &sources,
        channel,
        force,
    };
    let mut table = args.table.open(search, console)?;
    batch.run(
        table.as_mut().map(|table| table as &mut dyn Sink),
        args.table.table.is_some(),
        console,
    )?;
    args.table
        .report(table.as_ref().map(Tabulator::added), console);
    Ok(())
}
