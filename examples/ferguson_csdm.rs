//! Two ways to give an HMM state a duration: a Ferguson stack, and compounded self-loops (CSDM).
//!
//! `ferguson_csdm [CSV]` takes lengths in frames from the table's column `frames`.

use std::time::Instant;

use birdsong::duration::{Duration, SegmentModel, Sigma};
use birdsong::hmm::nalgebra::DMatrix;
use birdsong::io::Sheet;

const NOTES: usize = 8;

fn main() -> anyhow::Result<()> {
    let mut lengths = vec![182.0, 204.0, 197.0, 231.0, 168.0, 215.0, 190.0, 209.0];
    if let Some(path) = std::env::args_os().nth(1) {
        lengths.clear();
        for row in Sheet::read(path, &["frames"])?.rows() {
            lengths.extend(row?.number("frames")?);
        }
    }
    let count = lengths.len() as f64;
    let mean = lengths.iter().sum::<f64>() / count;
    let squares = lengths.iter().map(|length| (length - mean).powi(2));
    let sigma = (squares.sum::<f64>() / count).sqrt();
    println!("The lengths have a mean of {mean:.1} frames and a deviation of {sigma:.1}.\n");

    println!("model     states  log-likelihood  forward pass");
    for (name, duration) in [
        ("self-loop", Duration::self_loop(mean)?),
        ("Ferguson", Duration::gaussian(mean, Sigma(sigma))?),
        ("CSDM", Duration::csdm(mean, Sigma(sigma))?),
    ] {
        let log_pmf = |length: &f64| duration.pmf(length.round() as usize).ln();
        let fit: f64 = lengths.iter().map(log_pmf).sum();

        // A call of several such notes, and sound that fits each of them equally well.
        let call = SegmentModel::chain((0..NOTES).map(|note| (note, duration.clone())))?;
        let scores = DMatrix::<f64>::zeros(NOTES, NOTES * mean.round() as usize);
        let start = Instant::now();
        call.log_likelihood(&scores)?;
        let (states, time) = (duration.states(), start.elapsed());
        println!("{name:9} {states:6}  {fit:14.2}  {time:12.1?}");
    }
    Ok(())
}
