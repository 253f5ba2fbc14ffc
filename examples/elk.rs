//! An animal-movement HMM: step lengths and turning angles, with switches that depend on a covariate.

mod table;

use std::path::PathBuf;
use std::process::ExitCode;

use birdsong::hmm::Distribution::{VonMises, ZeroInflatedGamma};
use birdsong::hmm::nalgebra::DMatrix;
use birdsong::hmm::{Family, Fitting, Product, Transitions, Univariate, VaryingHmm, frames};
use birdsong_cli::{Console, Outcome};
use clap::Parser;

/// Finds two ways of moving in animals' tracks, and how water bears on switching between them.
#[derive(Parser)]
#[command(name = "elk")]
struct Args {
    /// A table with the columns `animal`, `step_km`, `angle` (in radians) and `water`. Steps and
    /// angles may be empty. Without one, four tracks are simulated
    csv: Option<PathBuf>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    Console::run(|console| {
        let tracks = match &args.csv {
            Some(path) => table::read(path, Some("animal"), &["step_km", "angle", "water"])?,
            None => simulate()?,
        };
        analyse(&tracks, console)
    })
}

fn analyse(tracks: &[DMatrix<f64>], console: &Console) -> Outcome {
    let steps = Univariate::new(Family::ZeroInflatedGamma, 2)?;
    let angles = Univariate::new(Family::VonMises, 2)?;
    let movement = Product::new([steps, angles])?.with_missing([0, 1])?;
    let model = VaryingHmm::new(Transitions::logistic(2, 1)?, movement)?;
    let fit = model.fit(tracks, &Fitting::default())?;

    let estimates = fit.model.standard_errors(tracks)?;
    Ok(console.print(|out| {
        writeln!(out, "{fit}\nFactor 0 is the step, and factor 1 the angle.")?;
        estimates
            .iter()
            .try_for_each(|estimate| writeln!(out, "  {estimate:.3}"))
    })?)
}

fn simulate() -> Outcome<Vec<DMatrix<f64>>> {
    let steps = [0.4, 3.0].map(|mean| ZeroInflatedGamma {
        zero_mass: 0.02,
        mean,
        shape: 1.5,
    });
    let angles = [3.0, 0.0].map(|mean| VonMises {
        mean,
        concentration: 1.0,
    });
    let movement = Product::new([
        Univariate::from_distributions(steps)?,
        Univariate::from_distributions(angles)?,
    ])?;
    let switches = Transitions::logistic(2, 1)?
        .with_coefficients(0, 1, &[-2.0, -0.5])?
        .with_coefficients(1, 0, &[-1.0, 1.0])?;
    let model = VaryingHmm::new(switches, movement)?;
    let water = frames::from_values((0..200).map(|day| 1.5 * (f64::from(day) / 9.0).sin()));
    (0..4)
        .map(|seed| Ok(model.sample(&water, seed)?.0))
        .collect()
}
