//! Reads the recordings in a folder at 24 kHz, and prints the seconds of audio and of work.

use std::error::Error;
use std::time::Instant;

use birdsong_io::{AudioOptions, find_recordings, read_audio};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args().nth(1).ok_or("usage: audio FOLDER")?;
    let found = find_recordings([folder]);
    if let Some(error) = found.errors.first() {
        return Err(error.to_string().into());
    }
    let start = Instant::now();
    let mut seconds = 0.0;
    for recording in found.recordings {
        seconds += read_audio(recording.path, AudioOptions::at_rate(24_000))?.duration();
    }
    println!("{seconds} {}", start.elapsed().as_secs_f64());
    Ok(())
}
