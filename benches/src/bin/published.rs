//! The Rust side of `benches/peers/published.py`: default fits with a stationary start.
//!
//! Usage: `published poisson|levels|lagged STATES`, with one value a line on standard input. It
//! prints the seconds on one thread, and the log-likelihood.

use std::error::Error;

use birdsong_benches::{least_time, use_one_thread};
use birdsong_hmm::{
    DiagonalGaussians, Family, Fitting, Hmm, Parameters, Regression, Trainable, Univariate, frames,
};
use nalgebra::DMatrix;

fn fit<E>(emissions: E, shared: Option<&str>, data: &DMatrix<f64>) -> Result<(), Box<dyn Error>>
where
    E: Trainable + Parameters + Clone + Send,
{
    let mut model = Hmm::ergodic(emissions)?.with_stationary_start()?;
    if let Some(name) = shared {
        model = model.sharing([name])?;
    }
    let (seconds, fit) = least_time(15, || model.fit([data], &Fitting::default()))?;
    println!("{seconds} {}", fit.log_likelihood);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    use_one_thread()?;
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [case, states] = &arguments[..] else {
        return Err("run this through benches/peers/published.py".into());
    };
    let text = std::io::read_to_string(std::io::stdin())?;
    let values: Result<Vec<f64>, _> = text.lines().map(str::parse).collect();
    let (data, states) = (frames::from_values(values?), states.parse()?);
    match &case[..] {
        "poisson" => fit(Univariate::new(Family::Poisson, states)?, None, &data),
        "levels" => fit(
            DiagonalGaussians::standard(1, states)?,
            Some("variance[*]"),
            &data,
        ),
        "lagged" => {
            let (lags, lagged) = (
                Regression::autoregressive(1, 1, states)?,
                Regression::lagged(&data, 1)?,
            );
            fit(lags, Some("covariance[*][0][0]"), &lagged)
        }
        _ => Err("the cases are poisson, levels and lagged".into()),
    }
}
