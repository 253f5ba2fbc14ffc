//! Spots calls in a stream, block by block, as a microphone would give it.
//!
//! `spotting [MODEL RECORDING]` takes a model from `birdsong train --task spot`.

use anyhow::Result;
use birdsong::dsp::synthesise;
use birdsong::events::{Detector, Event, Spotter, SpotterSettings};
use birdsong::io::{AudioOptions, AudioReader, Segment};
use birdsong::{Annotated, Progress};
use rand::{RngExt, SeedableRng, rngs::ChaCha12Rng};

const RATE: u32 = 24_000;

fn main() -> Result<()> {
    let print = |calls: Vec<Event>| {
        for call in calls {
            println!(
                "{} at {:.2} s, score {:.1}",
                call.label, call.start, call.score
            );
        }
    };
    let stream = match &Vec::from_iter(std::env::args_os().skip(1))[..] {
        [model, recording] => {
            let mut reader = AudioReader::open(recording, AudioOptions::default())?;
            let mut stream = Spotter::load(model)?.stream(reader.sample_rate())?;
            while let Some(block) = reader.next_block()? {
                print(stream.push(block)?);
            }
            stream
        }
        [] => {
            let mut stream = train()?.stream(RATE)?;
            for block in night(40, &[4, 17, 31])?.chunks(1024) {
                print(stream.push(block)?);
            }
            stream
        }
        _ => anyhow::bail!("give a model and a recording, or nothing"),
    };
    // A stream's events lag its sound by some seconds, so the last calls come when it ends.
    print(stream.finish()?);
    Ok(())
}

/// Learns the owl from three marked calls.
fn train() -> Result<Spotter> {
    let marks = [1.0, 4.0, 7.0].map(|start| Segment::new(start, start + 0.3, "owl"));
    let dusk = Annotated::from_samples("dusk", night(10, &[1, 4, 7])?, RATE, marks.into())?;
    Ok(Spotter::train(
        &[dusk],
        &SpotterSettings::default(),
        Progress::SILENT,
    )?)
}

/// Some seconds of hiss, with an owl's call at each of the `starts`.
fn night(seconds: u32, starts: &[u32]) -> Result<Vec<f32>> {
    let mut rng = ChaCha12Rng::seed_from_u64(seconds.into());
    let mut samples = Vec::from_iter((0..seconds * RATE).map(|_| rng.random_range(-0.01..0.01)));
    let call = synthesise(&[1500.0, 2100.0, 1700.0], &[0.05, 0.1, 0.05], 10.0, RATE)?;
    for start in starts {
        let stretch = samples[(start * RATE) as usize..].iter_mut();
        stretch
            .zip(&call)
            .for_each(|(sample, call)| *sample += call);
    }
    Ok(samples)
}
