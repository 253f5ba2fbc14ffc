//! Checks that recordings and their label files can be read, before any training.

use std::path::{Path, PathBuf};

use birdsong::io::{self, AudioOptions, AudioReader, LabelFinder, csv_cell};

use crate::arguments::TierArg;
use crate::{Console, Outcome};

/// Checks that recordings and their label files can be read.
///
/// It decodes each recording, finds its labels, reports every problem, and prints
/// file,rate,channels,frames,seconds,label_file,segments.
#[derive(clap::Args)]
pub struct Args {
    /// Recordings, or folders to search
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    tier: TierArg,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let recordings = console.find_recordings(&args.paths);
    let finder = LabelFinder::new(args.tier.options());
    console.print(|out| writeln!(out, "file,rate,channels,frames,seconds,label_file,segments"))?;
    for recording in &recordings {
        match describe(&recording.path, &finder, console) {
            Ok(row) => console.print(|out| writeln!(out, "{row}"))?,
            Err(error) => console.fail(error),
        }
    }
    console.warn(finder.warnings());
    Ok(())
}

fn describe(path: &Path, finder: &LabelFinder, console: &Console) -> io::Result<String> {
    let mut reader = AudioReader::open(path, AudioOptions::default())?;
    let mut frames = 0;
    while let Some(block) = reader.next_block()? {
        frames += block.len() as u64;
    }
    console.warn(reader.warnings());
    let (rate, channels) = (reader.sample_rate(), reader.source().channels);
    let seconds = frames as f64 / f64::from(rate);
    let cell = |path: &Path| csv_cell(&path.to_string_lossy()).into_owned();
    let labelled = finder
        .labels_for(path, seconds)?
        .map_or(",".into(), |labels| {
            console.warn(&labels.warnings);
            format!("{},{}", cell(&labels.path), labels.segments.len())
        });
    Ok(format!(
        "{},{rate},{channels},{frames},{seconds:.6},{labelled}",
        cell(path)
    ))
}
