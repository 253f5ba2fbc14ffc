//! Turns another detector's results into a survey's table.

use std::path::PathBuf;

use birdsong::io::LabelOptions;
use birdsong::survey::Import;
use birdsong::{LoadReport, Source};

use crate::arguments::TableArgs;
use crate::{Console, Outcome};

/// Turns another detector's results into a survey's table, for `review`, `report` and `train`.
///
/// It reads the tables of BirdNET, Kaleidoscope and any other format that `labels` reads. Every
/// recording in DIR counts as searched. Every row counts as a detection, unless you give `review`
/// or `report` a --threshold.
#[derive(clap::Args)]
#[command(mut_arg("table", |table| table.required(true).help("The table to write, with NAME.recordings.csv beside it")))]
pub struct Args {
    /// The detector's tables, or folders of them
    #[arg(required = true, value_name = "TABLE")]
    tables: Vec<PathBuf>,
    /// The folder of recordings that the detector searched
    #[arg(long, value_name = "DIR")]
    recordings: PathBuf,
    #[command(flatten)]
    output: TableArgs,
    /// The column that holds the labels
    #[arg(long, visible_alias = "tier", value_name = "NAME")]
    column: Option<String>,
    /// Replace an existing --table
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let recordings = console.find_recordings(&[&args.recordings]);
    let sources = Vec::from_iter(recordings.iter().map(Source::from));
    let Some((table, options)) = args
        .output
        .plan(&args.tables, &sources, args.force, console)?
    else {
        return Ok(());
    };
    let labels = LabelOptions {
        tier_or_column: args.column,
    };
    let mut report = LoadReport::default();
    let results = Import::read(&args.tables, &recordings, &labels, &mut report);
    let added =
        results.and_then(|results| results.write(table, &options, console.progress(), &mut report));
    console.warn(report.warnings);
    console.fail_each(report.failures);
    args.output.report(Some(&added?), console);
    Ok(())
}
