//! The HMM crate on its own: guessing the weather from ice-cream sales (thesis §2.6.3).

use birdsong::hmm::{Categorical, Hmm, Topology, Training};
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

fn main() -> anyhow::Result<()> {
    let Args { sales, dot } = Args::parse();
    let topology = Topology::from_rows(&[0.4, 0.6], &[[0.7, 0.3], [0.2, 0.8]])?;
    let emissions = Categorical::new(&[[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])?;
    let hmm = Hmm::new(topology, emissions)?;
    if dot {
        print!("{}", hmm.topology().to_dot());
        return Ok(());
    }

    let symbols = Vec::from_iter(sales.iter().map(|&sold| usize::from(sold) - 1));
    let frames = Categorical::frames(&symbols);
    let posteriors = hmm.posteriors(&frames)?;
    let likelihood = probability(posteriors.log_likelihood);
    println!("Likelihood of the sales: {likelihood}\n\nMost probable weather:");
    for path in hmm.best_paths(&frames, 3)? {
        let days = Vec::from_iter(path.states.iter().map(|state| WEATHER[state.index()]));
        let joint = probability(path.log_probability);
        println!("  {joint}  {}", days.join(", "));
    }
    println!("\nday  sold  chance that it was sunny");
    for (day, sold) in sales.iter().enumerate() {
        println!(
            "{:3}  {sold:4}  {:.3}",
            day + 1,
            posteriors.states[(1, day)]
        );
    }

    // Learn the model back from sales alone, starting from a rough guess.
    let years = (0..30).map(|seed| hmm.sample(365, seed));
    let years = years.collect::<Result<Vec<_>, _>>()?;
    let guess = Categorical::new(&[[0.5, 0.3, 0.2], [0.2, 0.3, 0.5]])?;
    let mut learner = Hmm::new(Topology::ergodic(0..2)?, guess)?;
    let report = learner.train(years.iter().map(|year| &year.0), &Training::default())?;
    println!("\nBaum-Welch on 30 sampled years of sales: {report}");
    for (name, model) in [("true", &hmm), ("learned", &learner)] {
        let (topology, sales) = (model.topology(), model.emissions().probabilities());
        for (state, sales) in topology.states().zip(sales) {
            let (weather, stays) = (WEATHER[state.index()], topology.probability(state, state));
            println!("  {name:7} {weather}: stays {stays:.2}, sales {sales:.2?}");
        }
    }
    Ok(())
}

/// A probability in full, or by its logarithm once it is too small to read.
fn probability(log: f64) -> String {
    match log > -12.0 {
        true => format!("{:.10}", log.exp()),
        false => format!("exp({log:.4})"),
    }
}
