//! Draws two songs aligned note by note.

use std::ops::Range;

use birdsong::plot::{Axis, Chart, Figure, Result, Series};
use birdsong::systems::{ComparedSong, SongComparison};

const GAP: (f64, f64) = (f64::NAN, f64::NAN);
const COLOURS: usize = 12;

/// Points of time and frequency along the pitch curves of some notes.
fn curves(song: &ComparedSong<'_>, notes: Range<usize>) -> Vec<(f64, f64)> {
    let mut points = Vec::new();
    for (note, seconds) in song.tune.notes()[notes.clone()]
        .iter()
        .zip(&song.seconds[notes])
    {
        let Some(pitch) = note.pitch() else { continue };
        let period = (seconds.end - seconds.start) / note.frames() as f64;
        let point = |frame: usize| {
            (
                seconds.start + frame as f64 * period,
                pitch.at(frame as f64 + 0.5).exp2(),
            )
        };
        points.extend((0..note.frames()).map(point).chain([GAP]));
    }
    points
}

/// Both spectrograms with their notes, and the alignment between them. Notes that
/// correspond share a colour, and a note with no partner is dashed.
pub fn figure(comparison: &SongComparison<'_>) -> Result<Figure> {
    let spectrogram = |ComparedSong { recording, .. }: &ComparedSong<'_>| -> Result<Chart> {
        let chart = Chart::spectrogram(
            recording.samples(),
            recording.front_end().sample_rate(),
            0.0,
        )?;
        Ok(chart.title(recording.name()))
    };
    let [first, second] = comparison.songs();
    let alignment = comparison.alignment();
    let (mut above, mut below) = (spectrogram(first)?, spectrogram(second)?);
    let mut between = Chart::track(Axis::categories("Alignment", ["first", "second"]));
    let mut pairs = 0;
    for (edit, difference) in alignment
        .trace
        .edits
        .iter()
        .zip(&alignment.pitch_differences)
    {
        let style = |points| match difference {
            Some(_) => Series::line(points).colour(pairs % COLOURS),
            None => Series::line(points).colour(0).dashed(),
        };
        above = above.series(style(curves(first, edit.from.clone())));
        below = below.series(style(curves(second, edit.to.clone())));
        if difference.is_some() {
            let [top, bottom] = [(first, &edit.from), (second, &edit.to)].map(|(song, notes)| {
                song.seconds[notes.start].start..song.seconds[notes.end - 1].end
            });
            let outline = [
                (top.start, 0.0),
                (top.end, 0.0),
                (bottom.end, 1.0),
                (bottom.start, 1.0),
                (top.start, 0.0),
            ];
            between = between.series(style(outline.to_vec()));
            pairs += 1;
        }
    }
    Ok(Figure::stack([above, between, below]))
}
