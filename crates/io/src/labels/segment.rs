//! A labelled stretch of a recording.

/// A range of frequencies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Band {
    /// The lowest frequency.
    pub low_hz: f64,
    /// The highest frequency.
    pub high_hz: f64,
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
    /// The frequencies that were marked.
    pub band: Option<Band>,
    /// The channel that was marked, counted from 1.
    pub channel: Option<usize>,
    /// A detector's score or confidence.
    pub score: Option<f64>,
    /// The recording, as a label file with a column for it names it.
    pub recording: Option<String>,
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
}
