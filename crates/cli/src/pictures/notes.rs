//! Draws a waveform above the notes that it was decoded into.

use birdsong::Recording;
use birdsong::plot::{Axis, Chart, Figure, Series};
use birdsong::systems::SungNote;

/// A picture shows this much of a recording, around its loudest sample.
const SHOWN_SECONDS: f64 = 4.0;

pub fn figure(recording: &Recording, phrases: &[&[SungNote]], notes: usize) -> Figure {
    let (samples, front_end) = (recording.samples(), recording.front_end());
    let shown = recording.around_loudest(SHOWN_SECONDS);
    let seconds = |sample| front_end.seconds_of(sample);

    let mut steps = Vec::new();
    for phrase in phrases {
        for sung in *phrase {
            steps.push((seconds(sung.samples.start), f64::from(sung.note)));
        }
        let end = phrase.last().map(|sung| seconds(sung.samples.end));
        steps.extend(end.map(|end| (end, f64::NAN)));
    }
    let (start, end) = (seconds(shown.start), seconds(shown.end));
    let waveform = Chart::waveform(&samples[shown], front_end.sample_rate(), start);
    let indexes = Chart::track(Axis::linear("Note model").range(-1.0..=notes as f64))
        .series(Series::steps(steps))
        .x_range(start..=end);
    Figure::stack([waveform, indexes]).title(recording.name())
}
