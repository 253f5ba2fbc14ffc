//! Times the edit distance between two tunes by each measure, and by the absolute difference with
//! every frame summed at every lag, as the thesis did.
//!
//! `cargo run --release -p birdsong-benches --bin note_distances`

use std::time::Instant;

use birdsong_stringmatch::Error;
use birdsong_stringmatch::edit::{self, EditCosts};
use birdsong_stringmatch::notes::{Measure, Note, NoteCosts, Parabola};
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};

const NOTES: usize = 20;
const RUNS: usize = 3;

/// Notes of 50 to 400 ms and rests of 20 to 200 ms, in 5 ms frames.
fn tune(rng: &mut ChaCha12Rng) -> Result<Vec<Note>, Error> {
    let mut notes = Vec::new();
    for _ in 0..NOTES {
        let frames = rng.random_range(10..80usize);
        let pitch = Parabola {
            constant: rng.random_range(11.0..12.5),
            linear: rng.random_range(-0.5..0.5) / frames as f64,
            quadratic: rng.random_range(-0.5..0.5) / frames.pow(2) as f64,
        };
        notes.extend([
            Note::new(frames, pitch, 1.0)?,
            Note::rest(rng.random_range(4..40))?,
        ]);
    }
    Ok(notes)
}

struct EveryLag;

impl EditCosts<Note> for EveryLag {
    fn cost(&self, from: &[Note], to: &[Note]) -> f64 {
        let contour = |&note: &Note| {
            (0..note.frames()).map(move |frame| Some(note.pitch()?.at(frame as f64 + 0.5)))
        };
        let mut sides = [from, to].map(|run| Vec::from_iter(run.iter().flat_map(contour)));
        sides.sort_by_key(Vec::len);
        let [short, long] = sides;
        let mut differences: Vec<f64> = Vec::new();
        let at_lag = |lag: usize| {
            let pairs = || long[lag..].iter().zip(&short);
            let matched = pairs().filter(|(x, y)| x.is_some() == y.is_some()).count();
            differences.clear();
            differences.extend(pairs().filter_map(|(x, y)| Some((*x)? - (*y)?)));
            let middle = differences.len() / 2;
            let median = if differences.is_empty() {
                0.0
            } else {
                *differences.select_nth_unstable_by(middle, f64::total_cmp).1
            };
            (long.len() - matched) as f64
                + differences
                    .iter()
                    .map(|value| (value - median).abs().min(1.0))
                    .sum::<f64>()
        };
        (0..=long.len() - short.len())
            .map(at_lag)
            .fold(f64::INFINITY, f64::min)
    }

    fn max_run(&self) -> usize {
        NoteCosts::new(Measure::Absolute).max_run()
    }
}

fn time(
    name: &str,
    first: &[Note],
    second: &[Note],
    costs: &impl EditCosts<Note>,
) -> Result<(), Error> {
    let (mut distance, mut seconds) = (0.0, f64::INFINITY);
    for _ in 0..RUNS {
        let start = Instant::now();
        distance = edit::distance(first, second, costs)?;
        seconds = seconds.min(start.elapsed().as_secs_f64());
    }
    println!(
        "{name:20} {:8.2} ms   distance {distance:.6}",
        1e3 * seconds
    );
    Ok(())
}

fn main() -> Result<(), Error> {
    let mut rng = ChaCha12Rng::seed_from_u64(0);
    let (first, second) = (tune(&mut rng)?, tune(&mut rng)?);
    for measure in Measure::ALL {
        time(measure.name(), &first, &second, &NoteCosts::new(measure))?;
    }
    time("absolute, every lag", &first, &second, &EveryLag)
}
