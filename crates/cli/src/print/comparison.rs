//! Two songs' notes and their alignment, as tables.

use std::ops::Range;

use birdsong::stringmatch::notes::Note;
use birdsong::systems::{ComparedSong, SongComparison};

use super::{Table, fixed};

/// An interval within a quarter tone is a repeat.
const REPEAT_OCTAVES: f64 = 1.0 / 24.0;

pub fn report(comparison: &SongComparison<'_>) -> String {
    let [first, second] = comparison.songs().each_ref().map(notes);
    format!(
        "{first}\n{second}\n{}\n{}",
        edits(comparison),
        distances(comparison)
    )
}

fn notes(song: &ComparedSong<'_>) -> String {
    let header = [
        "note",
        "start s",
        "length ms",
        "from Hz",
        "mean Hz",
        "to Hz",
        "volume",
    ];
    let mut table = Table::new(song.recording.name(), header);
    for (number, (note, seconds)) in (1..).zip(song.tune.notes().iter().zip(&song.seconds)) {
        let mut cells = vec![
            fixed(seconds.start, 3),
            fixed(1e3 * (seconds.end - seconds.start), 0),
        ];
        match note.pitch().zip(note.mean_pitch()) {
            Some((pitch, mean)) => {
                let octaves = [pitch.at(0.5), mean, pitch.at(note.frames() as f64 - 0.5)];
                cells.extend(octaves.map(|octaves| fixed(octaves.exp2(), 0)));
                cells.push(format!("{:.2}", note.volume()));
            }
            None => cells.push("rest".into()),
        }
        table.push(number, cells);
    }
    let contour = song.tune.contour(REPEAT_OCTAVES);
    let contour: String = contour.iter().map(ToString::to_string).collect();
    format!("{table}\ncontour: *{contour}\n")
}

fn edits(comparison: &SongComparison<'_>) -> Table {
    let numbers = |notes: &Range<usize>| match notes.len() {
        0 => "-".to_owned(),
        1 => notes.end.to_string(),
        _ => format!("{}-{}", notes.start + 1, notes.end),
    };
    let alignment = comparison.alignment();
    let mut table = Table::new(
        "Alignment",
        ["edit", "first", "second", "cost", "semitones"],
    );
    for (edit, difference) in alignment
        .trace
        .edits
        .iter()
        .zip(&alignment.pitch_differences)
    {
        let mut cells = vec![numbers(&edit.from), numbers(&edit.to), fixed(edit.cost, 1)];
        cells.extend(difference.map(semitones));
        table.push(format!("{:?}", edit.operation()).to_lowercase(), cells);
    }
    table
}

fn distances(comparison: &SongComparison<'_>) -> Table {
    let notes = comparison.tunes().into_iter().flat_map(|tune| tune.notes());
    let frames: usize = notes.map(Note::frames).sum();
    let mut table = Table::new(
        "Distances, which like the costs count mismatched frames of 5 ms",
        [
            "measure",
            "distance",
            "of the most",
            "mean semitones",
            "variance",
        ],
    );
    for (measure, alignment) in comparison.by_measure() {
        let distance = alignment.trace.distance;
        let mut cells = vec![
            fixed(distance, 1),
            format!("{:.0}%", 100.0 * distance / frames as f64),
        ];
        match alignment.transposition {
            Some(shift) => cells.extend([semitones(shift.mean), fixed(144.0 * shift.variance, 2)]),
            None => cells.push("no notes are paired".into()),
        }
        table.push(measure.name(), cells);
    }
    table
}

fn semitones(octaves: f64) -> String {
    format!("{:+.2}", 12.0 * octaves)
}
