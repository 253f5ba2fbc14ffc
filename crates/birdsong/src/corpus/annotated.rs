//! A recording with what is known about it, read only when its sound is needed.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use birdsong_dsp::{LogMel, LogMelSettings, MelFrames};
use birdsong_io::{AudioOptions, AudioReader, Presence, Segment, resample};

use super::marks::whole_calls;
use crate::error::{Error, Result};
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;

const MAX_MARK_SECONDS: f64 = 60.0;
/// Sound in memory is handed on in blocks of this many samples, as a file's is.
pub(crate) const BLOCK_SAMPLES: usize = 1 << 14;
pub(crate) const SILENT: &str =
    "is silent, so there is nothing to learn from it; is this the right channel?";

/// One recording of a [`Corpus`](crate::Corpus). Each moment of it is *present* (a marked call),
/// *absent* (rejected, or in a recording that is known to hold no call) or *unreviewed*.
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
    name: String,
    pub(super) short_name: String,
    source: Source,
    sample_rate: u32,
    seconds: f64,
    marks: Vec<Segment>,
    other_rows: Vec<Segment>,
    unmarked: Presence,
    group: Option<String>,
    /// A file is read no further than this.
    last_second: f64,
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    File {
        path: PathBuf,
        channel: Option<usize>,
    },
    Samples(Arc<[f32]>),
    Decoded(Arc<Recording>),
}

impl Annotated {
    /// Mono samples with their marks, which may last up to a minute each and mean what the rows of
    /// a label file do. With no marks at all, they are known to hold no call. `name` stands in
    /// messages.
    pub fn from_samples(
        name: impl Into<String>,
        samples: impl Into<Arc<[f32]>>,
        sample_rate: u32,
        marks: Vec<Segment>,
    ) -> Result<Self> {
        let samples = samples.into();
        let seconds = samples.len() as f64 / f64::from(sample_rate);
        let sound = Self::new(name.into(), Source::Samples(samples), sample_rate, seconds);
        if marks.is_empty() {
            return Ok(sound.with_unmarked(Presence::Absent));
        }
        sound.with_rows(marks).checked()
    }

    /// Sound that nobody has reviewed.
    pub(super) fn new(name: String, source: Source, sample_rate: u32, seconds: f64) -> Self {
        Self {
            short_name: name
                .rsplit(['/', '\\'])
                .next()
                .unwrap_or_default()
                .to_owned(),
            name,
            source,
            sample_rate,
            seconds,
            marks: Vec::new(),
            other_rows: Vec::new(),
            unmarked: Presence::Unreviewed,
            group: None,
            last_second: f64::INFINITY,
        }
    }

    pub(super) fn decoded(recording: &Arc<Recording>) -> Self {
        let (name, rate) = (
            recording.name().to_owned(),
            recording.front_end().sample_rate(),
        );
        Self::new(
            name,
            Source::Decoded(Arc::clone(recording)),
            rate,
            recording.seconds(),
        )
    }

    pub(super) fn with_rows(mut self, rows: Vec<Segment>) -> Self {
        let is_mark = |row: &Segment| row.presence == Presence::Present;
        (self.marks, self.other_rows) = whole_calls(rows).into_iter().partition(is_mark);
        self
    }

    /// The same recording with these rows too, which must start within it.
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
        &self.name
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

    /// The stretches that were rejected as their label, and those left open, in order of their
    /// starts. A point label leaves open where its call lies in the half second around it.
    pub fn other_rows(&self) -> &[Segment] {
        &self.other_rows
    }

    /// What the sound outside all rows is: absent or unreviewed.
    pub fn unmarked(&self) -> Presence {
        self.unmarked
    }

    /// Its recordist, site or night. Cross-validation keeps a group on one side.
    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    /// Sets its [`group`](Self::group).
    pub fn set_group(&mut self, group: Option<String>) {
        self.group = group;
    }

    /// Refuses marks that no call can be learned from.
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

    /// The rate that it is kept at: a file's own.
    pub(crate) fn sample_rate(&self) -> u32 {
        self.sample_rate
    }

    pub(crate) fn unreviewed_rows(&self) -> impl Iterator<Item = &Segment> {
        self.other_rows
            .iter()
            .filter(|row| row.presence == Presence::Unreviewed)
    }

    /// Whether nothing at all is known about it.
    pub(crate) fn is_unreviewed(&self) -> bool {
        self.marks.is_empty() && self.other_rows.is_empty() && self.unmarked != Presence::Absent
    }

    /// Its length without the rows that were left open.
    pub(crate) fn reviewed_seconds(&self) -> f64 {
        let (mut seconds, mut covered) = (self.seconds, 0.0);
        for row in self.unreviewed_rows() {
            seconds -= (row.end - row.start.max(covered)).max(0.0);
            covered = row.end.max(covered);
        }
        seconds.max(0.0)
    }

    /// The same recording with a stretch left open, in place of the rows that start in it.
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

    /// The same recording, of whose file little more than the first `seconds` will be read.
    pub(crate) fn first_seconds(&self, seconds: f64) -> Self {
        Self {
            last_second: seconds,
            ..self.clone()
        }
    }

    pub(crate) fn fault(&self, cause: impl ToString) -> Error {
        Error::recording(&self.name, cause)
    }

    /// Gives `sink` the samples at `rate`, block by block.
    pub(crate) fn blocks_at(
        &self,
        rate: u32,
        mut sink: impl FnMut(&[f32]) -> Result<()>,
    ) -> Result<()> {
        let samples = match &self.source {
            Source::Samples(samples) => samples,
            Source::Decoded(recording) => recording.samples(),
            Source::File { path, channel } => {
                let options = AudioOptions {
                    channel: *channel,
                    ..AudioOptions::at_rate(rate)
                };
                let mut reader = AudioReader::open(path, options)?;
                let mut samples_left = self.last_second * f64::from(rate);
                while samples_left > 0.0
                    && let Some(block) = reader.next_block()?
                {
                    samples_left -= block.len() as f64;
                    sink(block)?;
                }
                return Ok(());
            }
        };
        let samples =
            resample(samples, self.sample_rate, rate).map_err(|error| self.fault(error))?;
        samples.chunks(BLOCK_SAMPLES).try_for_each(sink)
    }

    /// Gives `sink` the spectrogram, block by block.
    pub(crate) fn spectra(
        &self,
        front_end: FrontEnd,
        settings: LogMelSettings,
        sink: impl FnMut(&MelFrames) -> Result<()>,
    ) -> Result<()> {
        front_end.check_audible(&self.name, self.sample_rate)?;
        self.first_spectra(settings, f64::INFINITY, sink)
    }

    /// Gives `sink` the spectrogram of at least the first `seconds`, at the rate of `settings`.
    pub(super) fn first_spectra(
        &self,
        settings: LogMelSettings,
        seconds: f64,
        mut sink: impl FnMut(&MelFrames) -> Result<()>,
    ) -> Result<()> {
        let mut mel = LogMel::new(settings)?;
        let mut give = |frames: MelFrames| {
            if frames.is_empty() {
                Ok(())
            } else {
                sink(&frames)
            }
        };
        let rate = settings.stft.sample_rate;
        let mut samples_left = seconds * f64::from(rate);
        self.blocks_at(rate, |block| {
            if samples_left < 0.0 {
                return Ok(());
            }
            samples_left -= block.len() as f64;
            give(mel.push(block).map_err(|error| self.fault(error))?)
        })?;
        give(mel.finish())
    }
}
