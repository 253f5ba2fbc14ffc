//! One E-step on a million frames with 500 segments. Run it under `/usr/bin/time -v` for its memory.

use std::error::Error;
use std::time::Instant;

use birdsong_duration::{Duration, SegmentModel, Training};
use birdsong_hmm::{DiagonalGaussians, Emissions, Trainable};
use nalgebra::DMatrix;

const SEGMENTS: usize = 500;
const SEGMENT_FRAMES: usize = 2000;

fn main() -> Result<(), Box<dyn Error>> {
    let duration = Duration::csdm_with_states(SEGMENT_FRAMES as f64, 4)?;
    let model = SegmentModel::chain((0..SEGMENTS).map(|emission| (emission, duration.clone())))?;
    let means = DMatrix::from_fn(2, SEGMENTS, |_, emission| emission as f64);
    let emissions = DiagonalGaussians::new(means, DMatrix::repeat(2, SEGMENTS, 1.0))?;
    let frames = DMatrix::from_fn(2, SEGMENTS * SEGMENT_FRAMES, |row, frame| {
        (frame / SEGMENT_FRAMES) as f64 + ((2 * frame + row) as f64).sin()
    });

    let start = Instant::now();
    let (mut counts, mut statistics) = (
        model.statistics(&Training::default()),
        emissions.accumulator(),
    );
    let mut shared_out = 0.0;
    model.accumulate(
        &mut counts,
        &emissions.source(&frames)?,
        |block, weights| {
            shared_out += weights.iter().sum::<f64>();
            emissions.accumulate(
                &mut statistics,
                frames.columns(block.start, block.len()),
                weights,
            );
        },
    )?;
    let (states, seconds) = (model.states(), start.elapsed().as_secs_f64());
    println!("{states} states, {shared_out:.6} frames shared out, {seconds:.1} s");
    Ok(())
}
