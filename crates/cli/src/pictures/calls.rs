//! Draws a recording with the calls that were spotted in it, and close-ups of them.

use std::ops::Range;
use std::path::Path;

use birdsong::io::{AudioOptions, Band, Segment};
use birdsong::plot::{Chart, Figure};

use crate::Outcome;
use crate::print::counted;

const MAX_CLOSE_UPS: usize = 16;
const COLUMNS: usize = 4;
/// The least margin on either side of a call. It is shorter for bands that reach above 4 kHz.
const MARGIN_SECONDS: f64 = 0.3;

/// The whole recording, and under it close-ups of some of `calls`, none of which lies above `high_hz`.
pub fn calls_in_recording(
    path: &Path,
    audio: AudioOptions,
    calls: &[Segment],
    high_hz: f64,
) -> Outcome<Figure> {
    // A lower rate leaves out the empty top, and gives a low call the longer window that it needs.
    let rate = (2.6 * high_hz / 1000.0).ceil().max(3.0) as u32 * 1000;
    let audio = AudioOptions {
        sample_rate: Some(audio.sample_rate.map_or(rate, |most| rate.min(most))),
        ..audio
    };
    let shown = chosen(calls);
    let least_margin = MARGIN_SECONDS * (4000.0 / high_hz).min(1.0);
    let around = |call: &&Segment| -> Range<f64> {
        let margin = (call.duration() / 2.0).max(least_margin);
        (call.start - margin).max(0.0)..call.end + margin
    };
    let charts =
        Chart::spectrograms_of_stretches(path, audio, &Vec::from_iter(shown.iter().map(around)))?;
    let close_ups = charts.into_iter().zip(&shown).map(|(chart, &call)| {
        let score = call
            .score
            .map_or_else(String::new, |score| format!(", score {score:.1}"));
        // A span with a band is an outline, which does not tint the call.
        let outline = Segment {
            band: call.band.or(Some(Band {
                low_hz: 0.0,
                high_hz,
            })),
            ..call.clone()
        };
        let chart = chart.over_background().spans(&[outline]);
        chart.title(format!("{:.2} s{score}", call.start))
    });
    let whole = Chart::spectrogram_of_file(path, audio)?
        .over_background()
        .spans(calls);
    let figure = Figure::stack([whole]);
    Ok(match shown.len() {
        0 => figure,
        count => figure.above(
            Figure::grid(close_ups, COLUMNS)
                .title(format!("{count} of {}", counted(calls.len(), "call"))),
        ),
    })
}

/// Calls at even steps from the best score to the worst, or from first to last if there are no scores.
fn chosen(calls: &[Segment]) -> Vec<&Segment> {
    let mut ranked = Vec::from_iter(calls);
    ranked.sort_by(|a, b| b.score.unwrap_or(0.0).total_cmp(&a.score.unwrap_or(0.0)));
    if ranked.len() <= MAX_CLOSE_UPS {
        return ranked;
    }
    let step = |place: usize| ranked[place * (ranked.len() - 1) / (MAX_CLOSE_UPS - 1)];
    (0..MAX_CLOSE_UPS).map(step).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn close_ups_run_from_the_best_call_to_the_worst() {
        let call = |n: u8| Segment {
            score: Some(f64::from(n)),
            ..Segment::new(f64::from(n), f64::from(n) + 0.5, "owl")
        };
        let calls = Vec::from_iter((0..=30).map(call));
        let starts = Vec::from_iter(chosen(&calls).iter().map(|call| call.start as u8));
        assert_eq!(starts, Vec::from_iter((0..=30).rev().step_by(2)));
    }
}
