//! A labelled stretch of a recording.

use crate::{ErrorKind, SAMPLE_RATES};

/// A range of frequencies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Band {
    /// The lowest frequency.
    pub low_hz: f64,
    /// The highest frequency, or [`Band::NO_LIMIT_HZ`] if only the lowest was marked.
    pub high_hz: f64,
}

/// What a row of a label file says of its sound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Presence {
    /// The labelled sound is there: an ordinary mark.
    #[default]
    Present,
    /// Somebody listened and it is not there: a rejected row, or `NEG`.
    Absent,
    /// Nobody has decided: `UNK`, or a verdict such as `unsure`.
    Unreviewed,
}

impl Presence {
    /// Combines two verdicts on one sound. `Absent` overrides `Unreviewed`, which overrides
    /// `Present`.
    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Present, _) | (_, Self::Absent) => other,
            _ => self,
        }
    }
}

/// A labelled stretch of a recording.
///
/// ```
/// use birdsong_io::Segment;
///
/// let call = Segment { score: Some(0.9), ..Segment::new(1.5, 2.0, "owl") };
/// assert_eq!(call.duration(), 0.5);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Segment {
    /// Seconds from the start of its recording.
    pub start: f64,
    /// Seconds from the start of its recording; equal to `start` for a point label.
    pub end: f64,
    /// The label, which may be empty.
    pub label: String,
    /// Whether the labelled sound is there.
    pub presence: Presence,
    /// The frequencies that were marked.
    pub band: Option<Band>,
    /// The channel that was marked, counted from 1. `None` stands for all.
    pub channel: Option<usize>,
    /// A detector's score or confidence.
    pub score: Option<f64>,
    /// The recording's name, if the label file has a column for it.
    pub recording: Option<String>,
    /// The recording's path, if the file gives one beside its name.
    pub recording_path: Option<String>,
    /// Raven can open several recordings as one sequence. This is the time in seconds at which this
    /// segment's recording starts in that sequence, and otherwise zero.
    pub recording_start: f64,
    /// The line of the label file that it was read from, counted from 1.
    pub line: Option<usize>,
}

impl Segment {
    /// A segment with only its times, in seconds, and its label.
    pub fn new(start: f64, end: f64, label: impl Into<String>) -> Self {
        Self {
            start,
            end,
            label: label.into(),
            ..Self::default()
        }
    }

    /// Its length in seconds.
    pub fn duration(&self) -> f64 {
        self.end - self.start
    }

    /// Checks what must hold of every segment that is read or written.
    pub(super) fn check(&self) -> Result<(), ErrorKind> {
        let Self { start, end, .. } = *self;
        let malformed = |why| Err(ErrorKind::MalformedLabels(why));
        if !(start >= 0.0 && start.is_finite() && end.is_finite()) {
            return malformed(format!(
                "{start} to {end} s is not a time within a recording"
            ));
        }
        if end < start {
            return Err(ErrorKind::ReversedSegment { start, end });
        }
        if !self.recording_start.is_finite() {
            return malformed(format!(
                "a recording cannot start at {} s",
                self.recording_start
            ));
        }
        if let Some(Band { low_hz, high_hz }) = self.band.filter(|band| !band.is_valid()) {
            return malformed(format!(
                "{low_hz} to {high_hz} Hz is not a band from low to high"
            ));
        }
        match self.score {
            Some(score) if !score.is_finite() => {
                malformed(format!("the score {score} is not finite"))
            }
            _ => Ok(()),
        }
    }
}

impl Band {
    /// The `high_hz` of a band with no upper limit: the Nyquist frequency of the highest supported
    /// rate.
    pub const NO_LIMIT_HZ: f64 = (*SAMPLE_RATES.end() / 2) as f64;

    /// Whether the top of the band was marked. Audacity can mark the bottom alone.
    pub fn has_high_limit(&self) -> bool {
        self.high_hz < Self::NO_LIMIT_HZ
    }

    pub(super) fn is_valid(&self) -> bool {
        0.0 <= self.low_hz && self.low_hz < self.high_hz && self.high_hz.is_finite()
    }

    /// The band between a file's two limits. Audacity writes -1 for a limit that is not set.
    pub(super) fn marked(low_hz: Option<f64>, high_hz: Option<f64>) -> Option<Self> {
        let band = Self {
            low_hz: low_hz.unwrap_or(0.0).max(0.0),
            high_hz: high_hz.filter(|&hz| hz >= 0.0).unwrap_or(Self::NO_LIMIT_HZ),
        };
        let is_all = band.low_hz == 0.0 && !band.has_high_limit();
        (!is_all && band.high_hz > 0.0 && band.high_hz != band.low_hz).then_some(band)
    }
}
