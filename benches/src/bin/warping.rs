//! Our side of `benches/peers/warping.py`.
//!
//! Reads two lines of numbers, and prints their DTW distance by squared differences and the
//! seconds that the fastest of several runs took.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use birdsong_stringmatch::dtw::{self, Constraint};

const RUNS: usize = 30;

fn main() -> Result<(), Box<dyn Error>> {
    let read = || -> Result<Vec<f64>, Box<dyn Error>> {
        let line = std::io::stdin()
            .lines()
            .next()
            .ok_or("expected two lines of numbers")??;
        Ok(line
            .split_whitespace()
            .map(str::parse)
            .collect::<Result<_, _>>()?)
    };
    let (first, second) = (read()?, read()?);
    let (mut distance, mut seconds) = (0.0, f64::INFINITY);
    for _ in 0..RUNS {
        let start = Instant::now();
        let squared = |x: &f64, y: &f64| (x - y) * (x - y);
        distance = dtw::distance(
            black_box(&first),
            &second,
            Constraint::Unconstrained,
            squared,
        )?
        .sqrt();
        seconds = seconds.min(start.elapsed().as_secs_f64());
    }
    println!("{distance} {seconds}");
    Ok(())
}
