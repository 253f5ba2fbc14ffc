//! A Poisson HMM for a series of counts, with its number of states chosen by BIC.

mod table;

use std::path::PathBuf;
use std::process::ExitCode;

use birdsong::hmm::nalgebra::DMatrix;
use birdsong::hmm::{Distribution, Family, Fitting, Hmm, Topology, Univariate};
use birdsong_cli::{Console, Outcome};
use clap::Parser;

/// Fits Poisson HMMs of 1 to 4 states to counts, such as major earthquakes a year.
#[derive(Parser)]
#[command(name = "earthquakes")]
struct Args {
    /// A table with a column `count`. Without one, a century is simulated
    csv: Option<PathBuf>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    Console::run(|console| {
        let counts = match &args.csv {
            Some(path) => table::read(path, None, &["count"])?,
            None => simulate()?,
        };
        analyse(&counts, console)
    })
}

fn analyse(counts: &[DMatrix<f64>], console: &Console) -> Outcome {
    let mut fits = Vec::new();
    for states in 1..=4 {
        let model = Hmm::ergodic(Univariate::new(Family::Poisson, states)?)?;
        let fit = model.fit(counts, &Fitting::default())?;
        console.print(|out| writeln!(out, "{states}-state model: {fit}"))?;
        fits.push(fit);
    }
    fits.sort_by(|a, b| a.bic().total_cmp(&b.bic()));
    let best = &fits[0].model;

    let estimates = best.standard_errors(counts)?;
    let shares = best.topology().stationary_distribution()?;
    let ahead = best
        .forecast(&counts[0], 5)?
        .means(&best.emissions().means())?;
    Ok(console.print(|out| {
        writeln!(out, "\nBIC chooses the {}-state model:", shares.len())?;
        estimates
            .iter()
            .try_for_each(|estimate| writeln!(out, "  {estimate:.3}"))?;
        writeln!(out, "Share of the time in each state: {shares:.3?}")?;
        writeln!(out, "Expected counts to come: {ahead:.1?}")
    })?)
}

fn simulate() -> Outcome<Vec<DMatrix<f64>>> {
    let topology = Topology::from_rows(&[1.0, 0.0], &[[0.9, 0.1], [0.15, 0.85]])?;
    let rates =
        Univariate::from_distributions([15.0, 26.0].map(|rate| Distribution::Poisson { rate }))?;
    Ok(vec![Hmm::new(topology, rates)?.sample(100, 0)?.0])
}
