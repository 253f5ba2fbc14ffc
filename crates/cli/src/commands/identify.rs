//! Says which bird each recording holds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use birdsong::batch::{Runner, Searched, Sink};
use birdsong::io::output_paths;
use birdsong::survey::Tabulator;
use birdsong::{Error, IdentifyOptions, Source, Window};

use crate::arguments::{NetworkFile, Search, TableArgs};
use crate::failure::wrong_usage;
use crate::outputs::{Content, Outputs};
use crate::pictures::decision;
use crate::print::events::EventRows;
use crate::print::ranking::{Printer, Report};
use crate::reading::is_live;
use crate::{Console, Outcome};

/// Says which bird each recording holds.
///
/// A class is accepted when the probability that it is present is over a half. A recording that is
/// much longer than the training recordings is read in windows, and each bird is reported with its
/// times. With - as the recording and no other output, each accepted class is printed as
/// start,end,label,score.
///
/// A file that cannot be read is reported and skipped, and the exit status is then 1.
#[derive(clap::Args)]
pub struct Args {
    /// A model file written by `train`
    model: PathBuf,
    /// Recordings, or folders to search for them, or - for a WAV stream on standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How many classes the ranking shows
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    top: u16,
    /// Print every class as file,rank,label,score,probability,accepted,start,end
    #[arg(long)]
    csv: bool,
    /// Cut every recording into windows of this length, from 0.1 to 600
    #[arg(long, value_name = "SECONDS")]
    window: Option<f64>,
    /// Draw each recording's spectrogram into this folder, marking where the best class matched
    #[arg(long, value_name = "DIR")]
    plot: Option<PathBuf>,
    /// The channel to listen to, counted from 1 [default: a mix of all]
    #[arg(long, value_name = "N")]
    channel: Option<usize>,
    #[command(flatten)]
    table: TableArgs,
    #[command(flatten)]
    network: NetworkFile,
    /// The lowest score to list in --table or in a stream's rows. The score is the log odds that a
    /// class is present in a window [default: 0]
    #[arg(long, value_name = "SCORE", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Replace an existing --table, or pictures that birdsong did not draw
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let options = IdentifyOptions {
        channel: args.channel,
        window_seconds: args.window,
    };
    options.check()?;
    let (is_live, threshold) = (is_live(&args.paths), args.threshold.unwrap_or(0.0));
    let prints_rows = is_live && args.table.table.is_none() && !args.csv && args.plot.is_none();
    if args
        .threshold
        .is_some_and(|score| score.is_nan() || !(prints_rows || args.table.table.is_some()))
    {
        return Err(wrong_usage(
            "--threshold must be a number, and applies only to --table or to a stream's rows",
        ));
    }
    let identifier = args.network.identifier(&args.model)?;
    let sources = console.find_sources(&args.paths, args.channel)?;
    let recordings = Vec::from_iter(sources.iter().map(Source::place));
    let pictures = (args
        .plot
        .map(|folder| output_paths(&recordings, folder, "png")))
    .transpose()?;
    if let Some(pictures) = &pictures {
        let mut outputs = Outputs::new(args.force, console).sparing(&args.model);
        for path in pictures.iter().chain(&of_later_windows(pictures)) {
            outputs.claim(path, Content::Picture)?;
        }
    }

    let search = Search {
        model: &args.model,
        labels: identifier.classes().to_vec(),
        settings: (args.window).map_or_else(String::new, |seconds| format!(" window {seconds}")),
        threshold,
        sources: &sources,
        channel: args.channel,
        force: args.force,
    };
    let mut table = args.table.open(search, console)?;
    let (mut runner, mut rows, mut printer) = (Runner::new(&sources), None, None);
    if !is_live {
        runner = runner.progress(console.progress());
    }
    if prints_rows {
        runner = runner.sink(rows.insert(EventRows::start(threshold, console)?));
    } else if table.is_none() || args.csv || pictures.is_some() {
        let report = if args.csv {
            Report::Csv
        } else {
            Report::Ranking {
                top: args.top.into(),
            }
        };
        console.print(|out| report.write_header(out))?;
        let rankings = Rankings(Printer::new(report, identifier.front_end()), console);
        runner = runner.sink(printer.insert(rankings));
    }
    if let Some(table) = &mut table {
        runner = runner.sink(table);
    }
    let draw = |index: usize, recording: &_, window: &_| match &pictures {
        Some(paths) => Ok(decision::figure(&identifier, recording, window)?
            .save(picture_of(window, &paths[index]))?),
        None => Ok(()),
    };
    runner.identify(&identifier, options, draw, |_, outcome| {
        console.report(outcome)
    })?;
    args.table
        .report(table.as_ref().map(Tabulator::added), console);
    Ok(())
}

/// Prints each window's ranking as it comes.
struct Rankings<'a>(Printer, &'a Console);

impl Sink<Window> for Rankings<'_> {
    fn push(&mut self, source: &Source, window: &Window) -> birdsong::Result<()> {
        let printed = self
            .1
            .print(|out| self.0.window(out, source.name().as_ref(), window.clone()));
        printed.map_err(Error::other)
    }

    fn end(&mut self, source: &Source, _: Option<&Searched>) -> birdsong::Result<()> {
        let printed = self.1.print(|out| self.0.end(out, source.name().as_ref()));
        printed.map_err(Error::other)
    }
}

/// A window after the first has its time in the name, as in `dawn.at-60s.png`.
fn picture_of(window: &Window, first: &Path) -> PathBuf {
    if window.start > 0.0 {
        first.with_extension(format!("at-{}s.png", (window.start * 1e3).round() / 1e3))
    } else {
        first.to_owned()
    }
}

/// The existing files whose names [`picture_of`] could give to a later window. They must all be
/// checked, since the number of windows is unknown until a recording is read.
fn of_later_windows(firsts: &[PathBuf]) -> Vec<PathBuf> {
    let firsts: BTreeSet<&Path> = firsts.iter().map(PathBuf::as_path).collect();
    let folders: BTreeSet<&Path> = firsts.iter().filter_map(|path| path.parent()).collect();
    let first_of = |path: &Path| {
        let name = path.file_name()?.to_string_lossy();
        let (_, time) = name.strip_suffix("s.png")?.rsplit_once(".at-")?;
        time.parse::<f64>().ok()?;
        // Each dot begins an extension: that of the time, of its fraction and of the picture.
        let stem =
            (0..time.split('.').count()).fold(path.to_owned(), |path, _| path.with_extension(""));
        Some(stem.with_extension("png"))
    };
    let entries = folders
        .into_iter()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten();
    entries
        .map(|entry| entry.path())
        .filter(|path| !firsts.contains(path.as_path()))
        .filter(|path| first_of(path).is_some_and(|first| firsts.contains(first.as_path())))
        .collect()
}
