//! Learns notes without labels, and shows them under each waveform (Graciarena et al., figures 1 to 3).

use std::path::PathBuf;

use birdsong::io::output_paths;
use birdsong::systems::{Ngram, SungNote};
use birdsong::{Error, FrontEnd};

use crate::outputs::{Content, Outputs};
use crate::{Console, Outcome, pictures};

/// All the recordings are held in memory.
const MAX_HOURS: f64 = 5.0;

/// Learns a set of notes from unlabelled recordings, and prints each recording as note numbers.
///
/// A | marks a pause.
#[derive(clap::Args)]
pub struct Args {
    /// A folder of recordings, searched recursively
    dir: PathBuf,
    /// How many notes to learn [default: 80, or fewer if there is little sound]
    #[arg(long, value_name = "N")]
    notes: Option<usize>,
    /// Listen only between these frequencies, in Hz
    #[arg(long, value_name = "LOW-HIGH", default_value_t)]
    band: FrontEnd,
    /// The channel to listen to, counted from 1 [default: a mix of all]
    #[arg(long, value_name = "N")]
    channel: Option<usize>,
    /// Draw the loudest four seconds of each recording over its notes, into this folder
    #[arg(long, value_name = "DIR")]
    plot: Option<PathBuf>,
    /// Replace pictures that birdsong did not draw
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let files = console.find_recordings(&[&args.dir]);
    let paths = args
        .plot
        .map(|folder| output_paths(&files, folder, "png"))
        .transpose()?;
    let mut outputs = Outputs::new(args.force, console);
    for path in paths.iter().flatten() {
        outputs.claim(path, Content::Picture)?;
    }
    let (mut recordings, mut hours) = (Vec::new(), 0.0);
    for (index, file) in files.iter().enumerate() {
        match console.read_recording(&file.path, args.band, args.channel) {
            Ok(recording) => {
                hours += recording.seconds() / 3600.0;
                recordings.push((index, recording));
            }
            Err(error) => console.fail(error),
        }
        if hours > MAX_HOURS {
            let (name, longest_hours) = (args.dir.display().to_string(), MAX_HOURS);
            return Err(Error::TooLong {
                name,
                longest_hours,
            }
            .into());
        }
    }
    let settings = Ngram {
        notes: args.notes,
        ..Ngram::default()
    };
    let alphabet = settings.learn_notes(&Vec::from_iter(
        recordings.iter().map(|(_, recording)| recording),
    ))?;

    for (index, recording) in &recordings {
        let notes = alphabet.decode(recording)?;
        let phrases: Vec<&[SungNote]> = notes
            .chunk_by(|a, b| a.samples.end == b.samples.start)
            .collect();
        let spelled = |phrase: &&[SungNote]| {
            Vec::from_iter(phrase.iter().map(|sung| sung.note.to_string())).join(" ")
        };
        let text = Vec::from_iter(phrases.iter().map(spelled)).join(" | ");
        console.print(|out| writeln!(out, "{}: {text}", recording.name()))?;
        if let Some(paths) = &paths {
            let figure = pictures::notes::figure(recording, &phrases, alphabet.models().notes());
            figure.save(&paths[*index])?;
        }
    }
    Ok(())
}
