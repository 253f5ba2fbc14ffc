//! Shows the segments of a label file as CSV, or converts it to another format.

use std::path::PathBuf;

use birdsong::io::{LabelFormat, Overwrite, csv_cell, read_labels};

use crate::arguments::TierArg;
use crate::outputs::{Content, Outputs};
use crate::print::to_nanosecond;
use crate::{Console, Outcome};

/// Shows the segments of a label file as CSV, or converts it to another format.
///
/// It reads Audacity labels, Praat TextGrids, and the tables of Raven, BirdNET and other tools, and
/// prints file,start,end,label. Times are in seconds within each recording. The column `file` is
/// empty unless the label file names its recordings.
#[derive(clap::Args)]
pub struct Args {
    /// The label file
    file: PathBuf,
    #[command(flatten)]
    tier: TierArg,
    /// Convert to this label file instead of printing, keeping bands, channels and scores
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The format of that file: audacity, raven or csv
    #[arg(long, default_value_t, requires = "out")]
    format: LabelFormat,
    /// Overwrite that file if it exists
    #[arg(long, requires = "out")]
    force: bool,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let labels = read_labels(&args.file, &args.tier.options())?;
    console.warn(&labels.warnings);
    if let Some(path) = args.out {
        Outputs::new(args.force, console).claim(&path, Content::Labels)?;
        return Ok(labels.write(path, args.format, Overwrite::Allow)?);
    }
    Ok(console.print(|out| {
        writeln!(out, "file,start,end,label")?;
        labels.segments.iter().try_for_each(|segment| {
            let file = csv_cell(segment.recording.as_deref().unwrap_or(""));
            writeln!(
                out,
                "{file},{},{},{}",
                to_nanosecond(segment.start),
                to_nanosecond(segment.end),
                csv_cell(&segment.label)
            )
        })
    })?)
}
