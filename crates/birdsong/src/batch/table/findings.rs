//! All that was found in one recording, in the form that a table takes.

use std::path::Path;

use birdsong_io::Warning;

use crate::batch::results::Event;
use crate::batch::stream::{Detector, events_in};
use crate::error::Result;
use crate::progress::Progress;
use crate::sound::source::Source;

/// The results of searching one recording.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// In order of their starts.
    pub events: Vec<Event>,
    /// The length of the sound that was searched.
    pub seconds: f64,
    /// Problems in the file that did not stop it from being read.
    pub warnings: Vec<Warning>,
}

impl Findings {
    /// The events of a spotter or of any other detector.
    pub fn of_detector(
        detector: &(impl Detector + ?Sized),
        path: &Path,
        channel: Option<usize>,
    ) -> Result<Self> {
        let (events, searched) = events_in(
            detector,
            &Source::file(path).with_channel(channel),
            Progress::SILENT,
        );
        searched.map(|searched| Self {
            events,
            seconds: searched.seconds,
            warnings: searched.warnings,
        })
    }
}
