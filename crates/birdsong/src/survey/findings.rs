//! What a detector or an identifier finds in one recording, in the form that a table takes.

use std::path::Path;

use birdsong_io::Warning;

use crate::batch::stream::{Detector, Event, stream_file};
use crate::error::Result;
use crate::identify::Identifier;
use crate::identify::files::{IdentifyOptions, Window};
use crate::systems::recogniser::Recogniser;

/// The log odds that stand for certainty, either way.
const MAX_LOG_ODDS: f64 = 40.0;

/// What a search made of one recording.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// In order of their starts.
    pub events: Vec<Event>,
    /// The length of the sound that was searched.
    pub seconds: f64,
    /// What was odd about the file and was worked around.
    pub warnings: Vec<Warning>,
}

impl Findings {
    /// The events of a spotter or of any other detector.
    pub fn of_detector(
        detector: &(impl Detector + ?Sized),
        path: &Path,
        channel: Option<usize>,
    ) -> Result<Self> {
        let mut events = Vec::new();
        let (seconds, warnings) = stream_file(detector, path, channel, &mut |event| {
            events.push(event);
            Ok(())
        })?;
        Ok(Self {
            events,
            seconds,
            warnings,
        })
    }

    /// The events of [each window](Self::add_window).
    pub fn of_identifier(
        identifier: &Identifier<impl Recogniser>,
        path: &Path,
        options: IdentifyOptions,
    ) -> Result<Self> {
        let result = identifier.identify_file(path, options);
        let mut findings = Self {
            warnings: result.warnings,
            ..Self::default()
        };
        for window in &result.windows {
            findings.add_window(window);
        }
        result.error.map_or(Ok(findings), Err)
    }

    /// Adds an event for each class of the next window. Its score is the log odds that the class
    /// is present, so it is accepted from zero.
    pub fn add_window(&mut self, window: &Window) {
        self.seconds = window.end;
        self.events.extend(window.ranking.iter().map(|class| {
            let log_odds = (class.probability / (1.0 - class.probability)).ln();
            let score = log_odds.clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS);
            Event::new(window.start, window.end, &class.label, score)
        }));
    }

    pub(super) fn listed_from(mut self, threshold: f64) -> Self {
        self.events.retain(|event| event.score >= threshold);
        self
    }
}
