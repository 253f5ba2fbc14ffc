//! What a search gives: events, and facts about the source.

use birdsong_io::{Band, Segment, Warning};

use crate::error::Result;
use crate::sound::identity::Identity;
use crate::sound::reader::Reader;

/// A syllable or a call that was found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// Seconds from the first sample.
    pub start: f64,
    /// Seconds from the first sample.
    pub end: f64,
    /// One of the labels that were trained on, or [`UNKNOWN_LABEL`](crate::events::UNKNOWN_LABEL).
    pub label: String,
    /// The confidence; higher is more confident. Each detector has its own scale.
    pub score: f64,
    /// The frequencies that hold nearly all of its sound, if the detector measures them.
    pub band: Option<Band>,
}

impl Event {
    /// An event from `start` to `end`, in seconds.
    pub fn new(start: f64, end: f64, label: impl Into<String>, score: f64) -> Self {
        Self {
            start,
            end,
            label: label.into(),
            score,
            band: None,
        }
    }
}

/// The band is dropped, because a segment's band means one that a person marked.
impl From<Event> for Segment {
    fn from(event: Event) -> Self {
        Self {
            score: Some(event.score),
            ..Self::new(event.start, event.end, event.label)
        }
    }
}

/// A callback for each result of a search. If it returns an error, the search stops.
pub type Found<'a, T = Event> = &'a mut (dyn FnMut(T) -> Result<()> + Send);

/// What is known of a source once it has been searched to its end.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Searched {
    /// Its length in seconds.
    pub seconds: f64,
    /// The rate that it was recorded at.
    pub sample_rate: u32,
    /// How many results it gave. The [`Runner`](super::Runner) fills this in.
    pub found: usize,
    /// Problems in the source that did not stop it from being read.
    pub warnings: Vec<Warning>,
    /// The file's identity before the search, so that a later run notices if it changed meanwhile.
    pub(crate) identity: Option<Identity>,
}

impl From<Reader<'_>> for Searched {
    fn from(reader: Reader<'_>) -> Self {
        let mut warnings = reader.warnings();
        warnings.extend(reader.silence());
        Self {
            seconds: reader.seconds(),
            sample_rate: reader.source_rate,
            warnings,
            ..Self::default()
        }
    }
}

/// A result that can be written as rows of a table: an [`Event`], or an identifier's
/// [`Window`](crate::Window).
pub trait AsEvents {
    /// One event for each row.
    fn events(&self) -> Vec<Event>;
}

impl AsEvents for Event {
    fn events(&self) -> Vec<Event> {
        vec![self.clone()]
    }
}
