//! Compares two songs by edit distance, in which one note may become several, or several one.
//!
//! `fragmentation [RECORDING RECORDING]` suits clear whistles.

use anyhow::Result;
use birdsong::dsp::{PitchSettings, synthesise};
use birdsong::io::{AudioOptions, read_audio};
use birdsong::stringmatch::notes::{Measure, NoteCosts, Segmenter, Tune};

const RATE: u32 = 24_000;

fn main() -> Result<()> {
    let read = |path| read_audio(path, AudioOptions::at_rate(RATE)).map(|audio| audio.samples);
    let songs = match &Vec::from_iter(std::env::args_os().skip(1))[..] {
        [first, second] => [read(first)?, read(second)?],
        // The second bird sings higher, and breaks the first note in three.
        [] => [
            whistle(&[(3000.0, 90), (4000.0, 30)])?,
            whistle(&[(3100.0, 25), (3100.0, 25), (3100.0, 25), (4130.0, 30)])?,
        ],
        _ => anyhow::bail!("give two recordings, or none"),
    };
    let (first, second) = (tune(&songs[0])?, tune(&songs[1])?);

    let costs = NoteCosts::new(Measure::Rhythm).with_max_run(5)?;
    let comparison = costs.compare(first.notes(), second.notes())?;
    println!(
        "The distance is {:.2}. Rests count as notes.",
        comparison.trace.distance
    );
    for edit in &comparison.trace.edits {
        println!(
            "  {:?}: notes {:?} become {:?}",
            edit.operation(),
            edit.from,
            edit.to
        );
    }
    Ok(())
}

/// A song's pitch track, cut into notes and rests.
fn tune(song: &[f32]) -> Result<Tune> {
    let tracks = PitchSettings::birds(RATE).analyse(song)?;
    let volume = tracks.normalised_volume();
    Ok(Segmenter::default().segment(&tracks.pitch_hz, &volume, &tracks.cost)?)
}

/// Synthesises notes, each given as a pitch in hertz and a length in frames of 5 ms. A short rest
/// precedes each.
fn whistle(notes: &[(f32, usize)]) -> Result<Vec<f32>> {
    let (mut pitch_hz, mut volume) = (Vec::new(), Vec::new());
    for &(hz, frames) in notes {
        volume.extend([vec![0.0; 10], vec![0.3; frames]].concat());
        pitch_hz.resize(volume.len(), hz);
    }
    Ok(synthesise(&pitch_hz, &volume, 200.0, RATE)?)
}
