//! A Poisson HMM for a series of counts, with its number of states chosen by BIC.

use std::path::{Path, PathBuf};

use anyhow::Result;
use birdsong::hmm::nalgebra::DMatrix;
use birdsong::hmm::{Distribution, Family, Fitting, Hmm, Topology, Univariate, frames};
use birdsong::io::Sheet;
use clap::Parser;

/// Fits Poisson HMMs of 1 to 4 states to counts, such as major earthquakes a year.
#[derive(Parser)]
#[command(name = "earthquakes")]
struct Args {
    /// A table with a column `count`. Without one, a century is simulated
    csv: Option<PathBuf>,
}

fn main() -> Result<()> {
    let counts = [Args::parse().csv.as_deref().map_or_else(simulate, read)?];
    let mut fits = Vec::new();
    for states in 1..=4 {
        let model = Hmm::ergodic(Univariate::new(Family::Poisson, states)?)?;
        let fit = model.fit(&counts, &Fitting::default())?;
        println!("{states}-state model: {fit}");
        fits.push(fit);
    }
    fits.sort_by(|a, b| a.bic().total_cmp(&b.bic()));
    let best = &fits[0].model;

    let shares = best.topology().stationary_distribution()?;
    println!("\nBIC chooses the {}-state model:", shares.len());
    for estimate in best.standard_errors(&counts)? {
        println!("  {estimate:.3}");
    }
    let ahead = best
        .forecast(&counts[0], 5)?
        .means(&best.emissions().means())?;
    println!("Share of the time in each state: {shares:.3?}");
    println!("Expected counts to come: {ahead:.1?}");
    Ok(())
}

fn read(path: &Path) -> Result<DMatrix<f64>> {
    let mut counts = Vec::new();
    for row in Sheet::read(path, &["count"])?.rows() {
        counts.push(row?.number("count")?.unwrap_or(f64::NAN));
    }
    Ok(frames::from_values(counts))
}

fn simulate() -> Result<DMatrix<f64>> {
    let topology = Topology::from_rows(&[1.0, 0.0], &[[0.9, 0.1], [0.15, 0.85]])?;
    let rates =
        Univariate::from_distributions([15.0, 26.0].map(|rate| Distribution::Poisson { rate }))?;
    Ok(Hmm::new(topology, rates)?.sample(100, 0)?.0)
}
