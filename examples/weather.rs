//! The HMM crate on its own: guessing the weather from ice-cream sales (thesis §2.6.3).

use std::io::{self, Write};
use std::process::ExitCode;

use birdsong::hmm::{Categorical, Hmm, Path, Topology, Training};
use birdsong_cli::{Console, Outcome};
use clap::Parser;

const WEATHER: [&str; 2] = ["rainy", "sunny"];

/// Guesses the weather from ice-cream sales, with a hidden Markov model.
#[derive(Parser)]
#[command(name = "weather")]
struct Args {
    /// How many ice-creams were sold on each day, from 1 to 3
    #[arg(default_values_t = [3, 3, 1, 1, 3], value_parser = clap::value_parser!(u8).range(1..=3))]
    sales: Vec<u8>,
    /// Print the model's graph for Graphviz instead
    #[arg(long)]
    dot: bool,
}

fn names(path: &Path) -> String {
    let days: Vec<&str> = path
        .states
        .iter()
        .map(|state| WEATHER[state.index()])
        .collect();
    days.join(", ")
}

/// A probability in full, or by its logarithm once it is too small to read.
fn probability(log: f64) -> String {
    if log > -12.0 {
        format!("{:.10}", log.exp())
    } else {
        format!("exp({log:.4})")
    }
}

fn main() -> ExitCode {
    let args = Args::parse();
    Console::run(|console| weather(args, console))
}

fn weather(args: Args, console: &Console) -> Outcome {
    let topology = Topology::from_rows(&[0.4, 0.6], &[[0.7, 0.3], [0.2, 0.8]])?;
    let hmm = Hmm::new(
        topology,
        Categorical::new(&[[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])?,
    )?;
    if args.dot {
        return Ok(console.print(|out| write!(out, "{}", hmm.topology().to_dot()))?);
    }

    let symbols: Vec<usize> = args.sales.iter().map(|&n| usize::from(n) - 1).collect();
    let frames = Categorical::frames(&symbols);
    let (paths, posteriors) = (hmm.best_paths(&frames, 3)?, hmm.posteriors(&frames)?);
    console.print(|out| {
        let likelihood = probability(posteriors.log_likelihood);
        writeln!(out, "Likelihood of the sales: {likelihood}")?;
        writeln!(out, "\nMost probable weather:")?;
        for path in &paths {
            let joint = probability(path.log_probability);
            writeln!(out, "  {joint}  {}", names(path))?;
        }
        writeln!(out, "\nday  sold  chance that it was sunny")?;
        for (day, sold) in args.sales.iter().enumerate() {
            let sunny = posteriors.states[(1, day)];
            writeln!(out, "{:3}  {sold:4}  {sunny:.3}", day + 1)?;
        }
        Ok(())
    })?;

    // Learn the model back from sales alone, starting from a rough guess.
    let years = (0..30).map(|seed| hmm.sample(365, seed));
    let years = years.collect::<Result<Vec<_>, _>>()?;
    let guess = Categorical::new(&[[0.5, 0.3, 0.2], [0.2, 0.3, 0.5]])?;
    let mut learner = Hmm::new(Topology::ergodic(0..2)?, guess)?;
    let report = learner.train(years.iter().map(|year| &year.0), &Training::default())?;
    Ok(console.print(|out| {
        writeln!(out, "\nBaum-Welch on 30 sampled years of sales: {report}")?;
        describe(out, "true", &hmm)?;
        describe(out, "learned", &learner)
    })?)
}

fn describe(out: &mut dyn Write, name: &str, hmm: &Hmm<Categorical>) -> io::Result<()> {
    for (state, sales) in hmm.topology().states().zip(hmm.emissions().probabilities()) {
        let (weather, stays) = (
            WEATHER[state.index()],
            hmm.topology().probability(state, state),
        );
        writeln!(
            out,
            "  {name:7} {weather}: stays {stays:.2}, sales {sales:.2?}"
        )?;
    }
    Ok(())
}
