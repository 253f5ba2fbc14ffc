//! Compares two songs by their notes and spectrograms, or many songs in a matrix.

use std::path::PathBuf;

use birdsong::FrontEnd;
use birdsong::hmm::nalgebra::DMatrix;
use birdsong::io::csv_cell;
use birdsong::plot::{Axis, Chart};
use birdsong::stringmatch::notes::Measure;
use birdsong::systems::{Notes, SongSpectrogram};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rayon::prelude::*;

use crate::failure::wrong_usage;
use crate::outputs::{Content, Outputs};
use crate::{Console, Outcome, pictures, print};

/// The time and the size of a matrix grow with the square of these.
const MAX_SONGS: usize = 1000;
const MAX_MINUTES: f64 = 60.0;

/// Compares two songs note by note and by their spectrograms, or many songs in a matrix.
///
/// Two files are cut into notes and aligned in any key. For folders, or more than two files, it
/// prints the spectral similarity of every pair as CSV, from 0 to 1.
#[derive(clap::Args)]
pub struct Args {
    /// Recordings of one song each, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How two notes are compared in the alignment
    #[arg(long, default_value = "absolute", value_parser = measure_parser())]
    measure: Measure,
    /// Listen only between these frequencies, in Hz
    #[arg(long, value_name = "LOW-HIGH", default_value_t)]
    band: FrontEnd,
    /// The channel to listen to, counted from 1 [default: a mix of all]
    #[arg(long, value_name = "N")]
    channel: Option<usize>,
    /// Draw both songs with their notes and the alignment, or the matrix
    #[arg(long, value_name = "PNG")]
    plot: Option<PathBuf>,
    /// Replace a --plot file that birdsong did not draw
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
    match &args.paths[..] {
        [first, second] if !first.is_dir() && !second.is_dir() => pair(&args, console),
        [only] if only.is_file() => Err(wrong_usage("give a second song to compare with")),
        _ => matrix(&args, console),
    }
}

fn pair(args: &Args, console: &Console) -> Outcome {
    let first = console.read_recording(&args.paths[0], args.band, args.channel)?;
    let second = console.read_recording(&args.paths[1], args.band, args.channel)?;
    let similarity = SongSpectrogram::new(&first)
        .and_then(|first| first.similarity(&SongSpectrogram::new(&second)?));
    // Harsh songs have no notes, and long ones have no similarity. Either result is useful alone.
    match Notes::with_measure(args.measure).compare(&first, &second) {
        Ok(comparison) => {
            if let Some(path) = &args.plot {
                pictures::alignment::figure(&comparison)?.save(path)?;
            }
            console.print(|out| writeln!(out, "{}", print::comparison::report(&comparison)))?;
        }
        Err(error) if similarity.is_err() => return Err(error.into()),
        Err(error) => console.fail(error),
    }
    match similarity {
        Ok(similarity) => {
            console.print(|out| writeln!(out, "spectral similarity: {similarity:.3}"))?
        }
        Err(error) => console.warn([error]),
    }
    Ok(())
}

fn matrix(args: &Args, console: &Console) -> Outcome {
    let recordings = console.find_recordings(&args.paths);
    let count = recordings.len();
    if count > MAX_SONGS {
        return Err(
            format!("there are {count} songs, and at most {MAX_SONGS} can be compared").into(),
        );
    }
    let read = |path| {
        Ok(SongSpectrogram::new(&console.read_recording(
            path,
            args.band,
            args.channel,
        )?)?)
    };
    let read: Vec<Outcome<_>> = recordings.par_iter().map(|song| read(&song.path)).collect();
    let (mut files, mut songs) = (Vec::new(), Vec::new());
    for (file, song) in recordings.iter().zip(read) {
        match song {
            Ok(song) => {
                files.push(file);
                songs.push(song);
            }
            Err(error) => console.fail(error),
        }
    }
    if songs.len() < 2 {
        return Err("a matrix needs two songs or more".into());
    }
    let minutes = songs.iter().map(SongSpectrogram::seconds).sum::<f64>() / 60.0;
    if minutes > MAX_MINUTES {
        return Err(format!(
            "the songs last {minutes:.0} minutes, and at most {MAX_MINUTES} can be compared"
        )
        .into());
    }
    let similarities = similarities(&songs, console)?;
    if let Some(path) = &args.plot {
        let names = || {
            files
                .iter()
                .map(|file| file.relative.with_extension("").display().to_string())
        };
        let axis = || Axis::categories("", names());
        Chart::heat_map(&similarities, axis(), axis(), "Spectral similarity").save(path)?;
    }
    let names = Vec::from_iter(
        files
            .iter()
            .map(|file| csv_cell(&file.path.to_string_lossy()).into_owned()),
    );
    Ok(console.print(|out| {
        writeln!(out, "file,{}", names.join(","))?;
        names
            .iter()
            .zip(similarities.row_iter())
            .try_for_each(|(name, row)| {
                let cells = Vec::from_iter(row.iter().map(|similarity| format!("{similarity:.4}")));
                writeln!(out, "{name},{}", cells.join(","))
            })
    })?)
}

fn similarities(songs: &[SongSpectrogram], console: &Console) -> Outcome<DMatrix<f64>> {
    let stage = console
        .progress()
        .stage("comparing", songs.len() * (songs.len() - 1) / 2);
    let with_earlier = |(index, song): (usize, &SongSpectrogram)| {
        let with = |other| stage.advance().and_then(|()| song.similarity(other));
        songs[..index].iter().map(with).collect()
    };
    let rows: Vec<Vec<f64>> = songs
        .par_iter()
        .enumerate()
        .map(with_earlier)
        .collect::<birdsong::Result<_>>()?;
    let cell = |a: usize, b: usize| rows[a.max(b)].get(a.min(b)).copied().unwrap_or(1.0);
    Ok(DMatrix::from_fn(songs.len(), songs.len(), cell))
}
