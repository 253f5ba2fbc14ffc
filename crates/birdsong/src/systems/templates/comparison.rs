//! Two recordings aligned note by note, as text and as a picture.

use std::fmt;
use std::ops::Range;

use birdsong_stringmatch::notes::{Comparison, Measure, Note, Tune};

use super::Notes;
use crate::{Error, Recording, Result};

/// An interval within a quarter tone is a repeat.
const REPEAT_OCTAVES: f64 = 1.0 / 24.0;
/// Many minutes of song. The time of a comparison grows with the square of this.
const MOST_NOTES: usize = 3000;

/// The notes of two recordings and their alignment, which it displays as tables.
#[derive(Debug)]
pub struct SongComparison<'a> {
    songs: [Song<'a>; 2],
    alignment: Comparison,
    by_measure: Vec<(Measure, Comparison)>,
}

#[derive(Debug)]
struct Song<'a> {
    recording: &'a Recording,
    tune: Tune,
    /// When each note or rest starts and ends.
    seconds: Vec<Range<f64>>,
}

impl Notes {
    /// Compares the tunes of two recordings as thesis §6.1 does. Each must hold from 1 to 3000
    /// notes and rests.
    pub fn compare<'a>(
        &self,
        first: &'a Recording,
        second: &'a Recording,
    ) -> Result<SongComparison<'a>> {
        let song = |recording: &'a Recording| {
            let tune = self.tune(recording)?;
            if tune.notes().is_empty() {
                return Err(recording.fault("has no note above the noise"));
            }
            if tune.notes().len() > MOST_NOTES {
                return Err(recording.fault(format!(
                    "has {} notes and rests, and at most {MOST_NOTES} can be compared; cut out one song",
                    tune.notes().len()
                )));
            }
            let front_end = recording.front_end();
            let time = |frame: usize| front_end.seconds_of(frame * Self::hop(front_end));
            let seconds = tune
                .spans()
                .map(|span| time(span.start)..time(span.end))
                .collect();
            Ok(Song {
                recording,
                tune,
                seconds,
            })
        };
        let songs = [song(first)?, song(second)?];
        let compare = |measure| {
            let costs = self.costs.with_measure(measure);
            costs
                .compare(songs[0].tune.notes(), songs[1].tune.notes())
                .map_err(Error::other)
        };
        let alignment = compare(self.costs.measure())?;
        let by_measure = Measure::ALL
            .into_iter()
            .map(|measure| Ok((measure, compare(measure)?)))
            .collect::<Result<_>>()?;
        Ok(SongComparison {
            songs,
            alignment,
            by_measure,
        })
    }
}

impl SongComparison<'_> {
    /// The tunes of the first recording and the second.
    pub fn tunes(&self) -> [&Tune; 2] {
        self.songs.each_ref().map(|song| &song.tune)
    }

    /// The edits from the first tune to the second, and the differences in pitch along them.
    pub fn alignment(&self) -> &Comparison {
        &self.alignment
    }
}

impl fmt::Display for Song<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{}\nnote  start s  length ms  from Hz  mean Hz    to Hz  volume",
            self.recording.name()
        )?;
        for (index, (note, seconds)) in self.tune.notes().iter().zip(&self.seconds).enumerate() {
            write!(
                f,
                "{:4} {:8.3} {:10.0}",
                index + 1,
                seconds.start,
                1e3 * (seconds.end - seconds.start)
            )?;
            match note.pitch().zip(note.mean_pitch()) {
                Some((pitch, mean)) => {
                    let [from, mean, to] =
                        [pitch.at(0.5), mean, pitch.at(note.frames() as f64 - 0.5)].map(f64::exp2);
                    writeln!(f, " {from:8.0} {mean:8.0} {to:8.0} {:7.2}", note.volume())?;
                }
                None => writeln!(f, "     rest")?,
            }
        }
        write!(f, "contour: *")?;
        self.tune
            .contour(REPEAT_OCTAVES)
            .iter()
            .try_for_each(|direction| write!(f, "{direction}"))?;
        writeln!(f)
    }
}

impl fmt::Display for SongComparison<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = |notes: &Range<usize>| match notes.len() {
            0 => "-".to_owned(),
            1 => notes.end.to_string(),
            _ => format!("{}-{}", notes.start + 1, notes.end),
        };
        writeln!(f, "{}\n{}", self.songs[0], self.songs[1])?;
        writeln!(f, "edit           first   second     cost  semitones")?;
        for (edit, difference) in self
            .alignment
            .trace
            .edits
            .iter()
            .zip(&self.alignment.pitch_differences)
        {
            let operation = format!("{:?}", edit.operation()).to_lowercase();
            write!(
                f,
                "{operation:11} {:>8} {:>8} {:8.1}",
                numbers(&edit.from),
                numbers(&edit.to),
                edit.cost
            )?;
            writeln!(
                f,
                "{}",
                difference.map_or(String::new(), |octaves| format!(
                    " {:+10.2}",
                    12.0 * octaves
                ))
            )?;
        }

        let frames: usize = self
            .songs
            .iter()
            .flat_map(|song| song.tune.notes())
            .map(Note::frames)
            .sum();
        writeln!(
            f,
            "\nmeasure   distance  of the most  mean semitones  variance"
        )?;
        for (
            measure,
            Comparison {
                trace,
                transposition,
                ..
            },
        ) in &self.by_measure
        {
            write!(
                f,
                "{:8} {:9.1} {:11.0}%",
                measure.name(),
                trace.distance,
                100.0 * trace.distance / frames as f64
            )?;
            match transposition {
                Some(shift) => writeln!(
                    f,
                    " {:+15.2} {:9.2}",
                    12.0 * shift.mean,
                    144.0 * shift.variance
                )?,
                None => writeln!(f, "  no notes are paired")?,
            }
        }
        writeln!(f, "Costs and distances count mismatched frames of 5 ms.")
    }
}

#[cfg(feature = "plot")]
mod picture {
    use super::{Range, Result, Song, SongComparison};
    use crate::plot::{Axis, Chart, Figure, Series};

    const GAP: (f64, f64) = (f64::NAN, f64::NAN);
    const COLOURS: usize = 12;

    impl Song<'_> {
        /// Seconds and hertz along the parabolas of some notes.
        fn curves(&self, notes: Range<usize>) -> Vec<(f64, f64)> {
            let mut points = Vec::new();
            for (note, seconds) in self.tune.notes()[notes.clone()]
                .iter()
                .zip(&self.seconds[notes])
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
    }

    impl SongComparison<'_> {
        /// Both spectrograms with their notes, and the alignment between them. Notes that
        /// correspond share a colour, and a note with no partner is dashed.
        pub fn figure(&self) -> Result<Figure> {
            let spectrogram = |Song { recording, .. }: &Song<'_>| -> Result<Chart> {
                let chart = Chart::spectrogram(
                    recording.samples(),
                    recording.front_end().sample_rate(),
                    0.0,
                )?;
                Ok(chart.title(recording.name()))
            };
            let [first, second] = &self.songs;
            let (mut above, mut below) = (spectrogram(first)?, spectrogram(second)?);
            let mut between = Chart::track(Axis::categories("Alignment", ["first", "second"]));
            let mut pairs = 0;
            for (edit, difference) in self
                .alignment
                .trace
                .edits
                .iter()
                .zip(&self.alignment.pitch_differences)
            {
                let style = |points| match difference {
                    Some(_) => Series::line(points).colour(pairs % COLOURS),
                    None => Series::line(points).colour(0).dashed(),
                };
                above = above.series(style(first.curves(edit.from.clone())));
                below = below.series(style(second.curves(edit.to.clone())));
                if difference.is_some() {
                    let [top, bottom] =
                        [(first, &edit.from), (second, &edit.to)].map(|(song, notes)| {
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
    }
}
