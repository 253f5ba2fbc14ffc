//! Tracks a song's pitch by adaptive least squares (ALS), and resynthesises it without the noise.
//!
//! `resynthesis [RECORDING [NEW.wav]]` saves the new sound if it is given a file name.

use std::path::PathBuf;

use birdsong::dsp::{PitchMethod, PitchSettings, VOICED_COST, synthesise};
use birdsong::io::{AudioOptions, read_audio, write_wav};
use birdsong::synthetic;

const RATE: u32 = 24_000;

fn main() -> anyhow::Result<()> {
    let mut paths = std::env::args_os().skip(1).map(PathBuf::from);
    let song = match paths.next() {
        Some(path) => read_audio(path, AudioOptions::at_rate(RATE))?.samples,
        None => synthetic::recording(0, 1)?.samples().to_vec(),
    };

    let settings = PitchSettings {
        method: PitchMethod::Als,
        ..PitchSettings::birds(RATE)
    };
    let tracks = settings.analyse(&song)?;
    // The cost says how badly one sinusoid fits a frame, so it tells song from noise.
    let is_voiced = |frame: &usize| tracks.cost[*frame] < VOICED_COST;
    let voiced = Vec::from_iter((0..tracks.len()).filter(is_voiced));
    let mut volume = vec![0.0; tracks.len()];
    for &frame in &voiced {
        volume[frame] = tracks.volume[frame];
    }
    let whistle = synthesise(&tracks.pitch_hz, &volume, settings.frame_rate(), RATE)?;

    let again = settings.analyse(&whistle)?;
    let agrees =
        |&&frame: &&usize| (again.pitch_hz[frame] / tracks.pitch_hz[frame] - 1.0).abs() < 0.01;
    println!("{} of {} frames are voiced.", voiced.len(), tracks.len());
    println!(
        "In {} of them the whistle has the song's pitch, within 1%.",
        voiced.iter().filter(agrees).count()
    );

    if let Some(path) = paths.next() {
        anyhow::ensure!(!path.exists(), "{} exists already", path.display());
        write_wav(path, &whistle, RATE)?;
    }
    Ok(())
}
