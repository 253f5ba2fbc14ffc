//! Two recordings aligned note by note.

use std::ops::Range;

use birdsong_stringmatch::notes::{Comparison, Measure, Tune};

use super::notes::Notes;
use crate::error::{Error, Result};
use crate::sound::recording::Recording;

/// The most notes in a song, which is many minutes' worth. The time of a comparison grows with its
/// square.
const MAX_NOTES: usize = 3000;

/// The notes of two recordings and their alignment.
#[derive(Debug)]
pub struct SongComparison<'a> {
    songs: [ComparedSong<'a>; 2],
    alignment: Comparison,
    by_measure: Vec<(Measure, Comparison)>,
}

/// One side of a [`SongComparison`].
#[derive(Debug)]
#[non_exhaustive]
pub struct ComparedSong<'a> {
    /// The sound.
    pub recording: &'a Recording,
    /// Its notes and rests.
    pub tune: Tune,
    /// When each of them starts and ends.
    pub seconds: Vec<Range<f64>>,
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
            if tune.notes().len() > MAX_NOTES {
                return Err(recording.fault(format!(
                    "has {} notes and rests, and at most {MAX_NOTES} can be compared; cut out one song",
                    tune.notes().len()
                )));
            }
            let front_end = recording.front_end();
            let time = |frame: usize| front_end.seconds_of(frame * Self::hop(front_end));
            let seconds = tune
                .spans()
                .map(|span| time(span.start)..time(span.end))
                .collect();
            Ok(ComparedSong {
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
                .map_err(Error::from)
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

    /// The first recording and the second, with the times of their notes.
    pub fn songs(&self) -> &[ComparedSong<'_>; 2] {
        &self.songs
    }

    /// The alignment that each measure of distance gives.
    pub fn by_measure(&self) -> &[(Measure, Comparison)] {
        &self.by_measure
    }

    /// The edits from the first tune to the second, and the differences in pitch along them.
    pub fn alignment(&self) -> &Comparison {
        &self.alignment
    }
}
