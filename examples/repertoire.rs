//! Finds one bird's syllable types without labels, and then transcribes its songs.
//!
//! `repertoire [PATH...]` takes recordings, or folders of them.

use birdsong::batch::{Runner, Searched, Sink};
use birdsong::events::{DiscoverySettings, Event};
use birdsong::io::find_recordings;
use birdsong::{LoadReport, Progress, Result, Source, synthetic};

/// Prints a line of syllables for each recording.
struct Songs(String);

impl Sink for Songs {
    fn push(&mut self, _: &Source, syllable: &Event) -> Result<()> {
        self.0 += &syllable.label;
        Ok(())
    }

    fn end(&mut self, source: &Source, _: Option<&Searched>) -> Result<()> {
        println!("{}: {}", source.name(), std::mem::take(&mut self.0));
        Ok(())
    }
}

fn main() -> anyhow::Result<()> {
    let found = find_recordings(std::env::args_os().skip(1));
    if let Some(error) = found.errors.into_iter().next() {
        return Err(error.into());
    }
    let mut sources = Vec::from_iter(found.recordings.iter().map(Source::from));
    if sources.is_empty() {
        for seed in 0..6 {
            let song = synthetic::recording(0, seed)?;
            let rate = song.front_end().sample_rate();
            sources.push(Source::samples(song.name(), song.samples(), rate));
        }
    }

    // A file that cannot be read is reported below, when it is transcribed.
    let (settings, mut report) = (DiscoverySettings::default(), LoadReport::default());
    let repertoire = settings.train(&sources, Progress::SILENT, &mut report)?;
    for syllable in &repertoire.types {
        let (label, count) = (&syllable.label, syllable.count);
        println!(
            "{label} lasts {:.0} ms, and was sung {count} times",
            1e3 * syllable.seconds
        );
    }

    let mut songs = Songs(String::new());
    Runner::new(&sources)
        .sink(&mut songs)
        .detect(&repertoire.transcriber, |_, outcome| {
            if let Err(error) = outcome {
                eprintln!("{error}");
            }
        })?;
    Ok(())
}
