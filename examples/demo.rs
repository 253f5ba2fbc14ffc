//! Trains on invented birds and identifies songs that it has not heard.

use birdsong::{Fusion, Progress, Trainer, synthetic};

const SPECIES: usize = 6;
const RECORDINGS: usize = 3;

fn main() -> anyhow::Result<()> {
    println!("Training on {RECORDINGS} noisy recordings of each of {SPECIES} invented birds.\n");
    let corpus = synthetic::corpus(SPECIES, RECORDINGS, 1)?;
    let identifier = Fusion::default().train(&corpus, Progress::SILENT)?;

    let mut right = 0;
    for species in 0..=SPECIES {
        let name = synthetic::name(species);
        let ranking = identifier.identify(&synthetic::recording(species, 0)?)?;
        right += usize::from(ranking[0].label == name);
        let verdict = if ranking[0].accepted {
            &ranking[0].label
        } else {
            "no class accepted"
        };
        match species {
            SPECIES => println!("A {name}, which was not in training: {verdict}"),
            _ => println!("A new {name}: {verdict}"),
        }
        for class in &ranking[..2] {
            println!("  {:10} {:3.0}%", class.label, 100.0 * class.probability);
        }
    }
    println!("\n{right} of {SPECIES} trained birds were identified.");
    Ok(())
}
