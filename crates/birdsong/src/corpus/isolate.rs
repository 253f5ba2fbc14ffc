//! Lowers everything but the marked calls to the noise floor.
//!
//! Doing this to the sound, not to features, keeps other birds from every system at once. The
//! noise stays, since cutting it too would leave edges that look like calls.

use std::f32::consts::PI;

use realfft::RealFftPlanner;

use super::Mark;
use crate::{Recording, Result};

const WINDOW_SECONDS: f64 = 0.016;
/// Enough frames, spread over the recording, for a steady estimate of the noise.
const NOISE_FRAMES: usize = 2000;
const NOISE_PERCENTILE: usize = 30;
/// Noise exceeds three times the magnitude of its 30th percentile in one bin of 25.
const NOISE_CEILING: f32 = 3.0;

/// Keeps the boxes of `own`. Where one overlaps a box of `others`, the more exact of the two wins:
/// the shorter, or else the one with a band.
pub(super) fn isolate(recording: &Recording, own: &[Mark], others: &[Mark]) -> Result<Recording> {
    let (samples, front_end) = (recording.samples(), recording.front_end());
    let size = front_end.samples_in(WINDOW_SECONDS);
    let hop = size / 2;
    let bin_hz = f64::from(front_end.sample_rate()) / size as f64;
    // Applied before and after, the squares of these windows sum to one.
    let window: Vec<f32> = (0..size)
        .map(|n| (PI * n as f32 / size as f32).sin())
        .collect();
    let mut planner = RealFftPlanner::new();
    let (forward, inverse) = (
        planner.plan_fft_forward(size),
        planner.plan_fft_inverse(size),
    );
    let (mut block, mut spectrum) = (forward.make_input_vec(), forward.make_output_vec());
    let sample_index = |frame: usize, n: usize| {
        (frame * hop + n)
            .checked_sub(hop)
            .filter(|&at| at < samples.len())
    };
    let analyse = |frame: usize, block: &mut [f32], spectrum: &mut [_]| {
        for (n, value) in block.iter_mut().enumerate() {
            *value = sample_index(frame, n).map_or(0.0, |at| samples[at] * window[n]);
        }
        forward
            .process(block, spectrum)
            .map_err(|error| recording.fault(error))
    };

    let frames = samples.len().div_ceil(hop) + 1;
    let mut magnitudes = vec![Vec::new(); spectrum.len()];
    for frame in (0..frames).step_by(frames.div_ceil(NOISE_FRAMES)) {
        analyse(frame, &mut block, &mut spectrum)?;
        magnitudes
            .iter_mut()
            .zip(&spectrum)
            .for_each(|(seen, bin)| seen.push(bin.norm()));
    }
    let noise = noise_floor(magnitudes);

    let (own_by_frame, others_by_frame) =
        (by_frame(own, hop, frames), by_frame(others, hop, frames));
    let mut isolated = vec![0.0; samples.len()];
    for frame in 0..frames {
        analyse(frame, &mut block, &mut spectrum)?;
        for (index, (bin, &noise)) in spectrum.iter_mut().zip(&noise).enumerate() {
            let hz = index as f64 * bin_hz;
            let most_exact = |marks: &[&Mark]| {
                let holds = |(low, high): (f64, f64)| low - bin_hz <= hz && hz <= high + bin_hz;
                let here = marks.iter().filter(|mark| mark.band_hz.is_none_or(holds));
                here.map(|mark| (mark.samples.len(), mark.band_hz.is_none()))
                    .min()
            };
            let kept = most_exact(&own_by_frame[frame]).is_some_and(|own| {
                most_exact(&others_by_frame[frame]).is_none_or(|other| own < other)
            });
            if !kept && bin.norm() > NOISE_CEILING * noise {
                *bin *= noise / bin.norm();
            }
        }
        inverse
            .process(&mut spectrum, &mut block)
            .map_err(|error| recording.fault(error))?;
        for (n, value) in block.iter().enumerate() {
            if let Some(at) = sample_index(frame, n) {
                isolated[at] += value * window[n] / size as f32;
            }
        }
    }
    Recording::at_working_rate(recording.name().to_owned(), isolated, front_end)
}

fn noise_floor(magnitudes_by_bin: Vec<Vec<f32>>) -> Vec<f32> {
    let percentile = |mut seen: Vec<f32>| {
        let rank = seen.len() * NOISE_PERCENTILE / 100;
        *seen.select_nth_unstable_by(rank, f32::total_cmp).1
    };
    magnitudes_by_bin.into_iter().map(percentile).collect()
}

/// The marks that each frame's window touches.
fn by_frame(marks: &[Mark], hop: usize, frames: usize) -> Vec<Vec<&Mark>> {
    let mut touched = vec![Vec::new(); frames];
    for mark in marks {
        for frame in touched
            .iter_mut()
            .take(mark.samples.end.div_ceil(hop) + 1)
            .skip(mark.samples.start / hop)
        {
            frame.push(mark);
        }
    }
    touched
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;
    use std::ops::Range;

    use super::*;
    use crate::{FrontEnd, MarkKind};

    const FIRST: Range<usize> = 24_000..30_000;
    const SECOND: Range<usize> = 48_000..54_000;

    fn phase(hz: f64, n: usize) -> f64 {
        TAU * hz * n as f64 / 24_000.0
    }

    /// The amplitudes at 2 and 6 kHz in the first and then the second burst of both tones.
    fn amplitudes_left(own: Option<(f64, f64)>, others: &[Mark]) -> Vec<f64> {
        let sound = |n| {
            f64::from(FIRST.contains(&n) || SECOND.contains(&n))
                * (phase(2e3, n).sin() + phase(6e3, n).sin())
        };
        let samples: Vec<f32> = (0..72_000).map(|n| sound(n) as f32).collect();
        let recording = Recording::new("two birds", &samples, 24_000, FrontEnd::default()).unwrap();
        let isolated = isolate(&recording, &[mark(own)], others).unwrap();
        let amplitude = |burst: Range<usize>, hz| {
            let sum: f64 = burst
                .map(|n| f64::from(isolated.samples()[n]) * phase(hz, n).sin())
                .sum();
            (sum / 30.0).round() / 100.0
        };
        [(FIRST, 2e3), (FIRST, 6e3), (SECOND, 2e3), (SECOND, 6e3)]
            .map(|(burst, hz)| amplitude(burst, hz))
            .to_vec()
    }

    fn mark(band_hz: Option<(f64, f64)>) -> Mark {
        Mark {
            call: "song".into(),
            kind: MarkKind::Call,
            samples: FIRST,
            band_hz,
        }
    }

    #[test]
    fn only_the_marked_time_and_band_are_left() {
        assert_eq!(amplitudes_left(None, &[]), [1.0, 1.0, 0.0, 0.0]);
        assert_eq!(amplitudes_left(Some((1e3, 3e3)), &[]), [1.0, 0.0, 0.0, 0.0]);
    }

    #[test]
    fn of_two_overlapping_marks_the_shorter_wins() {
        let other = |samples| {
            [Mark {
                samples,
                ..mark(None)
            }]
        };
        assert_eq!(
            amplitudes_left(None, &other(0..72_000)),
            [1.0, 1.0, 0.0, 0.0]
        );
        assert!(amplitudes_left(None, &other(24_000..29_900))[0] < 0.05);
    }

    #[test]
    fn another_bird_with_a_band_is_taken_out_of_a_mark_without_one() {
        assert_eq!(
            amplitudes_left(None, &[mark(Some((1e3, 3e3)))]),
            [0.0, 1.0, 0.0, 0.0]
        );
    }
}
