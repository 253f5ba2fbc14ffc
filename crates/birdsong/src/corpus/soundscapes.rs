//! Loads the sound that an identifier learns from into memory, for either layout of a corpus.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use birdsong_io::{Presence, Segment};

use super::annotated::Annotated;
use super::example::Example;
use super::marks::{Mark, MarkKind};
use super::read::check_seconds;
use super::sampling::even_windows;
use super::{Corpus, check_class_count};
use crate::error::Result;
use crate::parallel;
use crate::sample::even_sample;
use crate::sound::recording::Recording;

/// A recording with a label file is cut into pieces of about this length.
const PIECE_SECONDS: f64 = 5.0;
/// A piece counts as holding a call if it contains this much of the call, or a third of it.
const MIN_OVERLAP_SECONDS: f64 = 0.5;
/// The most windows of background that are learned from, and the most seconds.
const MAX_BACKGROUND: (usize, f64) = (360, 1800.0);

/// A stretch of a recording with a label file, and the calls in it.
struct SoundscapePiece<'a> {
    recording: usize,
    seconds: Range<f64>,
    calls: Vec<&'a Segment>,
}

impl Corpus {
    /// The corpus as an identifier learns from it, with its sound in memory.
    /// A [`Fusion`](crate::Fusion) calls this itself.
    ///
    /// A recording whose labels are the classes is cut into pieces of about 5 s. A piece is an
    /// [example](Self::examples) of each class that is marked in it, and background if none is. So
    /// every sound of the classes should be marked there.
    ///
    /// The background is cut into windows as long as the examples. Up to 360 of them, and half an
    /// hour, are drawn evenly from all of it.
    ///
    /// ```
    /// use birdsong::{Annotated, Corpus, io::Segment};
    ///
    /// let marks = vec![Segment::new(1.0, 2.0, "owl"), Segment::new(3.0, 4.0, "fox")];
    /// let mut corpus = Corpus::default();
    /// corpus.add_annotated(Annotated::from_samples("night", vec![0.1; 360_000], 24_000, marks)?);
    /// let corpus = corpus.in_memory()?;
    /// assert_eq!((corpus.examples().len(), corpus.background().count()), (2, 2));
    /// # Ok::<(), birdsong::Error>(())
    /// ```
    pub fn in_memory(&self) -> Result<Self> {
        self.with_background_up_to(MAX_BACKGROUND)
    }

    /// As [`in_memory`](Self::in_memory), but with all of the background. Evaluation needs that,
    /// since a sample of it would show too few false alarms.
    pub(crate) fn all_in_memory(&self) -> Result<Self> {
        let known = self.others.iter().filter(|one| !one.is_unreviewed());
        let seconds = known.map(Annotated::seconds).sum();
        check_seconds("the sound to test with", seconds, self.front_end())?;
        self.with_background_up_to((usize::MAX, 12.0 * 3600.0))
    }

    fn with_background_up_to(&self, (windows, seconds): (usize, f64)) -> Result<Self> {
        check_class_count(self.classes.len())?;
        let pieces =
            (self.others.iter().enumerate()).flat_map(|(index, one)| pieces_of(index, one));
        let (marked, unmarked): (Vec<_>, Vec<_>) = pieces.partition(|one| !one.calls.is_empty());
        let lengths = marked.iter().map(|one| one.seconds.end - one.seconds.start);
        check_seconds("the marked sound", lengths.sum(), self.front_end())?;

        let mut corpus = Self {
            background: Vec::new(),
            others: self.unlabelled(),
            ..self.clone()
        };
        let sounds = self.sounds_of(&Vec::from_iter(&marked))?;
        let examples = parallel::map(&sounds, |(piece, sound)| self.examples_in(piece, sound))?;
        corpus.examples.extend(examples.into_iter().flatten());

        let window = corpus.window_seconds();
        let seconds = seconds.min(windows as f64 * window);
        let absent = self.sample(Presence::Absent, window, seconds)?;
        let unmarked = self.sounds_of(&Vec::from_iter(even_sample(&unmarked, windows)))?;
        let absent = absent.into_iter().map(|(_, sound)| Arc::new(sound));
        let all = Vec::from_iter(absent.chain(unmarked.into_iter().map(|(_, sound)| sound)));
        for sound in even_sample(&all, windows) {
            corpus.push_background(Arc::clone(sound));
        }
        // This returns an error for a class with no example, as when all its marks lie past the end
        // of a truncated file.
        corpus.without(&[])
    }

    /// The length of an identifier's windows: the median length of the examples, since its
    /// probabilities are calibrated on those.
    pub(crate) fn window_seconds(&self) -> f64 {
        self.median_seconds().round().clamp(2.0, 30.0)
    }

    /// Reads the sound of each piece. The pieces must be sorted by recording.
    fn sounds_of<'p>(
        &self,
        pieces: &[&'p SoundscapePiece<'p>],
    ) -> Result<Vec<(&'p SoundscapePiece<'p>, Arc<Recording>)>> {
        let runs = Vec::from_iter(pieces.chunk_by(|one, other| one.recording == other.recording));
        let sounds = parallel::map(&runs, |run| {
            let stretches = Vec::from_iter(run.iter().map(|piece| piece.seconds.clone()));
            let sounds = self.others[run[0].recording].excerpts(&stretches, self.front_end())?;
            Ok(Vec::from_iter(
                run.iter().copied().zip(sounds.into_iter().map(Arc::new)),
            ))
        })?;
        Ok(sounds.concat())
    }

    fn examples_in(
        &self,
        piece: &SoundscapePiece<'_>,
        sound: &Arc<Recording>,
    ) -> Result<Vec<Example>> {
        let (whole, start) = (&self.others[piece.recording], piece.seconds.start);
        let mut by_class = BTreeMap::<usize, Vec<Mark>>::new();
        for &call in &piece.calls {
            let within = Segment {
                start: (call.start - start).max(0.0),
                end: call.end - start,
                ..call.clone()
            };
            let mark = Mark {
                call: call.label.clone(),
                kind: MarkKind::Call,
                ..Mark::from_segment(&within, self.front_end(), sound.samples().len())
            };
            let class = self.classes.iter().position(|class| *class == call.label);
            if let Some(class) = class {
                by_class.entry(class).or_default().push(mark);
            }
        }
        let example = |(&class, marks): (&usize, &Vec<Mark>)| {
            let others = by_class.iter().filter(|(other, _)| **other != class);
            let others = Vec::from_iter(others.flat_map(|(_, marks)| marks).cloned());
            let name = &self.classes[class];
            let mut example = Example::new(name, Arc::clone(sound), marks.clone(), &others)?;
            (example.class, example.is_soundscape) = (class, true);
            example.annotated.set_group(whole.group().map(String::from));
            example.annotated.short_name = whole.short_name().to_owned();
            if start > 0.0 {
                example.annotated.short_name += &format!(" (from {start:.2} s on)");
            }
            Ok(example)
        };
        by_class.iter().map(example).collect()
    }
}

/// Cuts a recording that has rows into pieces. A piece that holds no call is left out if it
/// overlaps the edge of one or an unreviewed row, since it is not certain to be background.
fn pieces_of(index: usize, recording: &Annotated) -> Vec<SoundscapePiece<'_>> {
    if recording.has_no_rows() {
        return Vec::new();
    }
    let piece = |seconds: Range<f64>| {
        let overlap = |row: &Segment| row.end.min(seconds.end) - row.start.max(seconds.start);
        let is_inside =
            |row: &&Segment| overlap(row) >= MIN_OVERLAP_SECONDS.min(row.duration() / 3.0);
        let calls = Vec::from_iter(recording.marks().iter().filter(is_inside));
        let mut rows = recording.marks().iter().chain(recording.unreviewed_rows());
        let is_unsure = calls.is_empty() && rows.any(|row| overlap(row) > 0.0);
        (!is_unsure).then_some(SoundscapePiece {
            recording: index,
            seconds,
            calls,
        })
    };
    let stretches = even_windows(&[recording.seconds()], PIECE_SECONDS, f64::INFINITY);
    stretches.into_iter().flatten().filter_map(piece).collect()
}
