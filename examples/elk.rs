//! An animal-movement HMM: step lengths and turning angles, with switches that depend on a covariate.

use std::path::{Path, PathBuf};

use anyhow::Result;
use birdsong::hmm::Distribution::{VonMises, ZeroInflatedGamma};
use birdsong::hmm::nalgebra::DMatrix;
use birdsong::hmm::{Family, Fitting, Product, Transitions, Univariate, VaryingHmm, frames};
use birdsong::io::Sheet;
use clap::Parser;

/// Finds two movement states in animals' tracks, and how water affects the switching between them.
#[derive(Parser)]
#[command(name = "elk")]
struct Args {
    /// A table with the columns `animal`, `step_km`, `angle` (in radians) and `water`. Steps and
    /// angles may be empty. Without one, four tracks are simulated
    csv: Option<PathBuf>,
}

fn main() -> Result<()> {
    let tracks = Args::parse().csv.as_deref().map_or_else(simulate, read)?;
    let steps = Univariate::new(Family::ZeroInflatedGamma, 2)?;
    let angles = Univariate::new(Family::VonMises, 2)?;
    let movement = Product::new([steps, angles])?.with_missing([0, 1])?;
    let model = VaryingHmm::new(Transitions::logistic(2, 1)?, movement)?;
    let fit = model.fit(&tracks, &Fitting::default())?;

    println!("{fit}\nFactor 0 is the step, and factor 1 the angle.");
    for estimate in fit.model.standard_errors(&tracks)? {
        println!("  {estimate:.3}");
    }
    Ok(())
}

/// One track for each run of consecutive rows with the same animal. A missing value is NaN.
fn read(path: &Path) -> Result<Vec<DMatrix<f64>>> {
    let mut days = Vec::new();
    for row in Sheet::read(path, &["animal", "step_km", "angle", "water"])?.rows() {
        let row = row?;
        let value = |column| row.number(column).map(|value| value.unwrap_or(f64::NAN));
        let values = [value("step_km")?, value("angle")?, value("water")?];
        days.push((row.text("animal").to_owned(), values));
    }
    let tracks = days.chunk_by(|one, next| one.0 == next.0);
    tracks
        .map(|track| Ok(frames::from_rows(track.iter().map(|day| day.1))?))
        .collect()
}

fn simulate() -> Result<Vec<DMatrix<f64>>> {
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
