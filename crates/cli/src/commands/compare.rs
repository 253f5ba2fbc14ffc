//! Prints and draws the alignment of two songs, note by note.

use std::path::PathBuf;

use birdsong::FrontEnd;
use birdsong::stringmatch::notes::Measure;
use birdsong::systems::Notes;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::outputs::{Content, Outputs};
use crate::{Console, Outcome, pictures, print};

/// Cuts two songs into notes, aligns them in any key, and gives their distances.
#[derive(clap::Args)]
pub struct Args {
    /// A recording of one song
    first: PathBuf,
    /// The song to compare it with
    second: PathBuf,
    /// The distance between notes that the alignment follows
    #[arg(long, default_value = "absolute", value_parser = measure_parser())]
    measure: Measure,
    /// Listen only between these frequencies, in Hz
    #[arg(long, value_name = "LOW-HIGH", default_value_t)]
    band: FrontEnd,
    /// The channel to listen to, counted from 1 [default: a mix of all]
    #[arg(long, value_name = "N")]
    channel: Option<usize>,
    /// Draw both songs with their notes and the alignment
    #[arg(long, value_name = "PNG")]
    plot: Option<PathBuf>,
    /// Replace a file that is not a picture of ours
    #[arg(long)]
    force: bool,
}

fn measure_parser() -> impl TypedValueParser<Value = Measure> {
    PossibleValuesParser::new(Measure::ALL.map(Measure::name)).try_map(|name| {
        let named = Measure::ALL
            .into_iter()
            .find(|measure| measure.name() == name);
        named.ok_or("no such measure")
    })
}

pub fn run(args: Args, console: &Console) -> Outcome {
    if let Some(path) = &args.plot {
        Outputs::new(args.force, console).claim(path, Content::Picture)?;
    }
    let first = console.read_recording(&args.first, args.band, args.channel)?;
    let second = console.read_recording(&args.second, args.band, args.channel)?;
    let comparison = Notes::with_measure(args.measure).compare(&first, &second)?;
    if let Some(path) = args.plot {
        pictures::alignment::figure(&comparison)?.save(path)?;
    }
    Ok(console.print(|out| write!(out, "{}", print::comparison::report(&comparison)))?)
}
