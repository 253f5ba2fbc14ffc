//! Lowers everything but the marked calls to the noise floor.
//!
//! This is done to the samples and not to the features, so it removes other birds for every system.
//! The noise is kept, since removing it too would leave edges that look like calls.

use std::f32::consts::PI;

use birdsong_dsp::{FlooredStft, Fourier, Spectrum, StftSettings};

use super::marks::Mark;
use crate::error::Result;
use crate::sound::recording::Recording;

const WINDOW_SECONDS: f64 = 0.016;
/// The span of the noise floor. It is the longest possible, so that a bird that sings continuously
/// is not taken for noise.
const NOISE_SECONDS: f32 = 120.0;
/// A bin is lowered to this share of the noise's RMS magnitude, which is the noise's 30th
/// percentile.
const LOWERED_SHARE: f32 = 0.6;
/// A bin is lowered only if it is over this many times that level. Noise exceeds that in one bin of
/// 25.
const NOISE_CEILING: f32 = 3.0;

/// Keeps the time-frequency boxes of `own`. Where one overlaps a box of `others`, the more specific
/// mark decides: the shorter one, or at equal lengths the one with a band. If they tie, the sound
/// is kept.
pub(super) fn isolate(recording: &Recording, own: &[Mark], others: &[Mark]) -> Result<Recording> {
    let (samples, front_end) = (recording.samples(), recording.front_end());
    let size = front_end.samples_in(WINDOW_SECONDS);
    let hop = size / 2;
    let bin_hz = f64::from(front_end.sample_rate()) / size as f64;
    // The sine window is applied before the transform and after its inverse. At half overlap its
    // squares sum to one, so overlap-add restores the signal.
    let window: Vec<f32> = (0..size)
        .map(|n| (PI * n as f32 / size as f32).sin())
        .collect();
    let mut fourier = Fourier::default();
    let sample_index = |frame: usize, n: usize| {
        (frame * hop + n)
            .checked_sub(hop)
            .filter(|&at| at < samples.len())
    };

    let frames = samples.len().div_ceil(hop) + 1;
    let floors = noise_floors(recording, size)?;
    let (own_by_frame, others_by_frame) =
        (by_frame(own, hop, frames), by_frame(others, hop, frames));
    let mut isolated = vec![0.0; samples.len()];
    for frame in 0..frames {
        let tapered = |n: usize| sample_index(frame, n).map_or(0.0, |at| samples[at] * window[n]);
        let mut spectrum = fourier.forward((0..size).map(tapered).collect());
        let (_, noise) = &floors[floors.partition_point(|(first, _)| *first <= frame) - 1];
        for (index, (bin, &noise)) in spectrum.iter_mut().zip(noise).enumerate() {
            let hz = index as f64 * bin_hz;
            let most_exact = |marks: &[&Mark]| {
                let holds = |(low, high): (f64, f64)| low - bin_hz <= hz && hz <= high + bin_hz;
                let here = marks.iter().filter(|mark| mark.band_hz.is_none_or(holds));
                here.map(|mark| (mark.samples.len(), mark.band_hz.is_none()))
                    .min()
            };
            let kept = most_exact(&own_by_frame[frame]).is_some_and(|own| {
                most_exact(&others_by_frame[frame]).is_none_or(|other| own <= other)
            });
            if !kept && bin.norm() > NOISE_CEILING * noise {
                *bin *= noise / bin.norm();
            }
        }
        for (n, value) in fourier.inverse(spectrum, size).iter().enumerate() {
            if let Some(at) = sample_index(frame, n) {
                isolated[at] += value * window[n] / size as f32;
            }
        }
    }
    Recording::at_working_rate(recording.name().to_owned(), isolated, front_end)
}

/// The magnitude that each bin is lowered to, for each update of the noise floor, with the frame of
/// that update.
fn noise_floors(recording: &Recording, size: usize) -> Result<Vec<(usize, Vec<f32>)>> {
    let stft = StftSettings {
        fft_size: size,
        ..StftSettings::new(recording.front_end().sample_rate(), size, size / 2)
    };
    // Under the sine window, noise of this power has the RMS magnitude √power × size / 2.
    let magnitude = |power: &f32| LOWERED_SHARE * power.sqrt() * size as f32 / 2.0;
    let (mut floors, mut frame) = (Vec::new(), 0);
    let mut note = |spectrum: Spectrum<'_>| {
        if spectrum.noise_changed {
            floors.push((frame, spectrum.noise.iter().map(magnitude).collect()));
        }
        frame += 1;
    };
    let mut floored = FlooredStft::new(stft, NOISE_SECONDS)?;
    floored
        .push(recording.samples(), &mut note)
        .map_err(|error| recording.fault(error))?;
    floored.finish(note);
    Ok(floors)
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
    use crate::corpus::marks::MarkKind;
    use crate::sound::front_end::FrontEnd;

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
        assert_eq!(amplitudes_left(None, &other(FIRST)), [1.0, 1.0, 0.0, 0.0]);
    }

    #[test]
    fn another_bird_with_a_band_is_taken_out_of_a_mark_without_one() {
        assert_eq!(
            amplitudes_left(None, &[mark(Some((1e3, 3e3)))]),
            [0.0, 1.0, 0.0, 0.0]
        );
    }
}
