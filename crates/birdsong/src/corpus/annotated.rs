//! A recording with its annotations. The sound is read only when it is needed.

use std::ops::Range;
use std::sync::Arc;

use birdsong_io::{Presence, Segment};

use super::marks::whole_calls;
use crate::error::{Error, IntoError, Result};
use crate::sound::front_end::FrontEnd;
use crate::sound::reader::Reader;
use crate::sound::recording::Recording;
use crate::sound::source::Source;

const MAX_MARK_SECONDS: f64 = 60.0;
pub(crate) const SILENT: &str =
    "is silent, so there is nothing to learn from it; is this the right channel?";

/// One recording of a [`Corpus`](crate::Corpus). Each moment of it is *present* (in a marked call),
/// *absent* (rejected by a reviewer, or in a recording that is known to hold no call) or
/// *unreviewed*.
///
/// A file is streamed whenever it is needed, so it may have any length.
///
/// ```
/// use birdsong::Annotated;
/// use birdsong::io::{Presence, Segment};
///
/// let rows = vec![
///     Segment::new(0.1, 0.3, "owl"),
///     Segment { presence: Presence::Absent, ..Segment::new(0.6, 0.8, "owl") },
/// ];
/// let dusk = Annotated::from_samples("dusk", vec![0.1; 8000], 8000, rows)?;
/// assert_eq!((dusk.marks().len(), dusk.other_rows().len()), (1, 1));
/// assert_eq!(dusk.unmarked(), Presence::Unreviewed);
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Annotated {
    pub(super) short_name: String,
    source: Source,
    sample_rate: u32,
    seconds: f64,
    marks: Vec<Segment>,
    other_rows: Vec<Segment>,
    unmarked: Presence,
    group: Option<String>,
}

impl Annotated {
    /// Mono samples with their marks, as for [`Annotated::new`]. `name` stands in messages.
    pub fn from_samples(
        name: impl Into<String>,
        samples: impl Into<Arc<[f32]>>,
        sample_rate: u32,
        marks: Vec<Segment>,
    ) -> Result<Self> {
        Self::new(Source::samples(name, samples, sample_rate), marks)
    }

    /// A file or samples with their marks. A mark may last up to a minute, and means what a row of
    /// a label file does. The rest of the sound counts as unreviewed, even if there are no marks,
    /// unless it is [declared absent](Self::with_unmarked).
    pub fn new(source: Source, marks: Vec<Segment>) -> Result<Self> {
        let mut reader = source.open(None)?;
        // The length in the header is trusted, since decoding a whole survey would take too long.
        // Only a file without one is decoded to its end.
        while reader.stated_seconds().is_none() && reader.next_block()?.is_some() {}
        let seconds = reader.stated_seconds().unwrap_or(reader.seconds());
        Self::unreviewed(source.clone(), reader.rate, seconds)
            .with_rows(marks)
            .checked()
    }

    pub(super) fn unreviewed(source: Source, sample_rate: u32, seconds: f64) -> Self {
        Self {
            short_name: source
                .name()
                .rsplit(['/', '\\'])
                .next()
                .unwrap_or_default()
                .to_owned(),
            source,
            sample_rate,
            seconds,
            marks: Vec::new(),
            other_rows: Vec::new(),
            unmarked: Presence::Unreviewed,
            group: None,
        }
    }

    pub(super) fn decoded(recording: &Arc<Recording>) -> Self {
        let rate = recording.front_end().sample_rate();
        Self::unreviewed(Source::decoded(recording), rate, recording.seconds())
    }

    pub(super) fn with_rows(mut self, rows: Vec<Segment>) -> Self {
        let is_mark = |row: &Segment| row.presence == Presence::Present;
        (self.marks, self.other_rows) = whole_calls(rows).into_iter().partition(is_mark);
        self
    }

    /// Adds rows, which must start within the recording.
    pub(crate) fn with_more_rows(mut self, mut rows: Vec<Segment>) -> Result<Self> {
        if let Some(Segment { start, .. }) = rows.iter().find(|row| row.start >= self.seconds) {
            return Err(self.fault(format!("the row at {start} s is past its end")));
        }
        rows.append(&mut self.marks);
        rows.append(&mut self.other_rows);
        self.with_rows(rows).checked()
    }

    /// Says whether the sound outside its rows is known to hold no call, or is unreviewed. Only
    /// marks can say that a call is present, so [`Presence::Present`] counts as unreviewed.
    #[must_use]
    pub fn with_unmarked(mut self, presence: Presence) -> Self {
        self.unmarked = match presence {
            Presence::Absent => Presence::Absent,
            _ => Presence::Unreviewed,
        };
        self
    }

    /// The file's path, or the name that was given.
    pub fn name(&self) -> &str {
        self.source.name()
    }

    /// Where its sound comes from.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Its name below the corpus's folder, or else without any folder. A model keeps this name.
    pub fn short_name(&self) -> &str {
        &self.short_name
    }

    /// The length in seconds.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// The calls that are marked from start to end, in order of their starts.
    pub fn marks(&self) -> &[Segment] {
        &self.marks
    }

    /// The rows that a reviewer rejected or was unsure of, in order of their starts. A point label
    /// becomes an unreviewed row of half a second, since it does not say where its call starts and
    /// ends.
    pub fn other_rows(&self) -> &[Segment] {
        &self.other_rows
    }

    /// What the sound outside all rows is: absent or unreviewed.
    pub fn unmarked(&self) -> Presence {
        self.unmarked
    }

    /// Its recordist, site or night. Cross-validation keeps a group in one fold.
    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    /// Sets its [`group`](Self::group).
    pub fn set_group(&mut self, group: Option<String>) {
        self.group = group;
    }

    /// Returns an error if a mark is empty, too long, or outside the recording.
    pub(super) fn checked(self) -> Result<Self> {
        for &Segment { start, end, .. } in &self.marks {
            if !(0.0 <= start
                && start < end
                && start < self.seconds
                && end - start <= MAX_MARK_SECONDS)
            {
                return Err(self.fault(format!(
                    "the mark from {start} to {end} s must lie within the recording and last up to {MAX_MARK_SECONDS} s"
                )));
            }
        }
        Ok(self)
    }

    /// The sample rate of its source, before any resampling.
    pub(crate) fn sample_rate(&self) -> u32 {
        self.sample_rate
    }

    pub(crate) fn unreviewed_rows(&self) -> impl Iterator<Item = &Segment> {
        self.other_rows
            .iter()
            .filter(|row| row.presence == Presence::Unreviewed)
    }

    /// Whether it has no rows and is not known to be free of calls.
    pub(crate) fn is_unreviewed(&self) -> bool {
        self.has_no_rows() && self.unmarked != Presence::Absent
    }

    pub(crate) fn has_no_rows(&self) -> bool {
        self.marks.is_empty() && self.other_rows.is_empty()
    }

    /// Its length in seconds, less the time that unreviewed rows cover.
    pub(crate) fn reviewed_seconds(&self) -> f64 {
        let (mut seconds, mut covered) = (self.seconds, 0.0);
        for row in self.unreviewed_rows() {
            seconds -= (row.end - row.start.max(covered)).max(0.0);
            covered = row.end.max(covered);
        }
        seconds.max(0.0)
    }

    /// Marks `stretch` as unreviewed, and removes the rows that start in it.
    pub(crate) fn left_open(mut self, stretch: Range<f64>) -> Self {
        if !stretch.is_empty() {
            self.marks.retain(|row| !stretch.contains(&row.start));
            self.other_rows.retain(|row| !stretch.contains(&row.start));
            let place = self
                .other_rows
                .partition_point(|row| row.start < stretch.start);
            let open = Segment {
                presence: Presence::Unreviewed,
                ..Segment::new(stretch.start, stretch.end, "")
            };
            self.other_rows.insert(place, open);
        }
        self
    }

    pub(crate) fn fault(&self, cause: impl IntoError) -> Error {
        Error::recording(self.name(), cause)
    }

    /// Opens its sound at the working rate. It is an error if its own rate is too low for the band.
    pub(crate) fn open(&self, front_end: FrontEnd) -> Result<Reader<'_>> {
        front_end.check_audible(self.name(), self.sample_rate)?;
        self.source.open(Some(front_end.sample_rate()))
    }

    /// The sound of each stretch, which is given in seconds. Stretches that are too short to be a
    /// [`Recording`] are left out.
    pub(crate) fn excerpts(
        &self,
        stretches: &[Range<f64>],
        front_end: FrontEnd,
    ) -> Result<Vec<Recording>> {
        if stretches.is_empty() {
            return Ok(Vec::new());
        }
        let mut reader = self.source.open(None)?;
        let excerpt = |seconds: &Range<f64>| {
            let [start, end] = [seconds.start, seconds.end]
                .map(|time| (time * f64::from(self.sample_rate)).round() as u64);
            match self.source.recording() {
                Some(whole) => {
                    let end = whole.samples().len().min(end as usize);
                    whole.part(end.min(start as usize)..end)
                }
                None => Recording::new(
                    self.name(),
                    &reader.samples(start..end)?,
                    self.sample_rate,
                    front_end,
                ),
            }
        };
        let excerpts = stretches.iter().map(excerpt);
        excerpts
            .filter(|one| !matches!(one, Err(Error::TooShort { .. })))
            .collect()
    }
}
