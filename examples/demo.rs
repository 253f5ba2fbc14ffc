//! Trains on invented birds and identifies songs that it has not heard.

use std::process::ExitCode;

use birdsong::{Fusion, Trainer, synthetic};
use birdsong_cli::{Console, Outcome, write_ranking};
use clap::Parser;

const SPECIES: usize = 6;
const RECORDINGS: usize = 3;

/// Synthesises a small noisy corpus, trains on it, and identifies songs that it has not heard.
#[derive(Parser)]
#[command(name = "demo")]
struct Args;

fn main() -> ExitCode {
    Args::parse();
    Console::run(demo)
}

fn demo(console: &Console) -> Outcome {
    console.print(|out| {
        writeln!(
            out,
            "Training on {RECORDINGS} noisy recordings of each of {SPECIES} invented birds.\n"
        )
    })?;
    let corpus = synthetic::corpus(SPECIES, RECORDINGS, 1)?;
    let identifier = Fusion::default().train(&corpus, console.progress())?;

    let mut right = 0;
    for species in 0..=SPECIES {
        let name = synthetic::name(species);
        let ranking = identifier.identify(&synthetic::recording(species, 0)?)?;
        right += usize::from(ranking[0].label == name);
        let title = if species < SPECIES {
            format!("A new {name}")
        } else {
            format!("A {name}, which was not in training")
        };
        console.print(|out| write_ranking(out, &title, &ranking[..2], identifier.front_end()))?;
    }
    console.print(|out| writeln!(out, "\n{right} of {SPECIES} trained birds were identified."))?;
    Ok(())
}
