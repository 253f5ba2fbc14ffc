//! Draws a decision: the winning call model over the place where it matched.

use std::ops::Range;

use birdsong::io::Segment;
use birdsong::plot::{Chart, Figure, Series};
use birdsong::systems::tune::{Alignment, TuneModel};
use birdsong::{Identifier, Recogniser, Recording, Result, Window};

/// The close view shows this much on either side of the match.
const AROUND_SECONDS: f64 = 0.25;

/// The spectrogram of a window with the best class's match marked and, if the model has the
/// tune system, a close view with the call model laid over it.
pub fn figure(identifier: &Identifier, recording: &Recording, window: &Window) -> Result<Figure> {
    let mut whole = spectrogram(recording, 0..recording.samples().len(), window.start)?;
    let Some(best) = window.ranking.first() else {
        return Ok(Figure::stack([whole]));
    };
    let tune = identifier.tune();
    let of_tune = tune
        .map(|tune| tune.score(recording))
        .transpose()?
        .and_then(|scores| scores.get(best.class)?.evidence.clone());
    if let Some(evidence) = of_tune.as_ref().or(best.evidence.as_ref()) {
        let seconds = |sample| window.start + recording.front_end().seconds_of(sample);
        whole = whole.spans(&[Segment::new(
            seconds(evidence.samples.start),
            seconds(evidence.samples.end),
            &best.label,
        )]);
    }
    let close = tune
        .zip(of_tune)
        .map(|(tune, evidence)| close_view(tune, recording, evidence.model, window.start));
    let figure = match close.transpose()?.flatten() {
        Some(close) => Figure::grid([whole, close], 1),
        None => Figure::stack([whole]),
    };
    Ok(figure.title(format!(
        "{}, probability {:.2}: {}",
        best.label,
        best.probability,
        recording.name()
    )))
}

/// The place where a call model aligns, with each state's pitch drawn over it.
/// The recording begins `start` seconds into its file.
fn close_view(
    tune: &TuneModel,
    recording: &Recording,
    model: usize,
    start: f64,
) -> Result<Option<Chart>> {
    let Some(Alignment {
        states,
        transposition_octaves,
        stretch,
        ..
    }) = tune.align(recording, model)?
    else {
        return Ok(None);
    };
    let (Some(first), Some(last)) = (states.first(), states.last()) else {
        return Ok(None);
    };
    let sample = |seconds: f64| {
        recording
            .front_end()
            .samples_in(seconds)
            .min(recording.samples().len())
    };
    let samples =
        sample(first.seconds.start - AROUND_SECONDS)..sample(last.seconds.end + AROUND_SECONDS);
    let steps = states.iter().map(|state| {
        (
            state.seconds.start,
            state.pitch_hz.map_or(f64::NAN, f64::from),
        )
    });
    let steps = steps
        .chain([(last.seconds.end, f64::NAN)])
        .map(|(seconds, hz)| (start + seconds, hz));
    let name =
        format!("call model, {transposition_octaves:+.2} octave, {stretch:.2} times as long");
    let chart = spectrogram(recording, samples, start)?.series(Series::steps(steps).named(name));
    Ok(Some(
        chart.title(format!("Like {}", tune.call_models()[model])),
    ))
}

fn spectrogram(recording: &Recording, samples: Range<usize>, start: f64) -> Result<Chart> {
    let front_end = recording.front_end();
    let start = start + front_end.seconds_of(samples.start);
    let chart = Chart::spectrogram(
        &recording.samples()[samples],
        front_end.sample_rate(),
        start,
    )?;
    Ok(chart.y_range(0.0..=front_end.high_hz()))
}
