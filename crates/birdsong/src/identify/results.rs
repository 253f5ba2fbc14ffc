//! The results of identifying a file: a ranking for each window, and the sightings that they add up
//! to.

use birdsong_io::Warning;

use super::Candidate;
use crate::batch::results::{AsEvents, Event};
use crate::error::Error;
use crate::sort::sort_ascending;

/// Log odds are clamped to plus or minus this, since a probability of 0 or 1 would make them
/// infinite.
const MAX_LOG_ODDS: f64 = 40.0;

/// The ranking of one stretch of a file, or of all of it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Window {
    /// Seconds from the start of the file.
    pub start: f64,
    /// Seconds from the start of the file.
    pub end: f64,
    /// Every class, best first. The samples of its evidence are counted from the start of the
    /// window. After the first window, only the best class and the accepted ones have evidence.
    pub ranking: Vec<Candidate>,
}

/// An event for each class. Its score is the log odds that the class is present, so a score over
/// zero means accepted.
impl AsEvents for Window {
    fn events(&self) -> Vec<Event> {
        let event = |class: &Candidate| {
            let log_odds = (class.probability / (1.0 - class.probability)).ln();
            Event::new(
                self.start,
                self.end,
                &class.label,
                log_odds.clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS),
            )
        };
        self.ranking.iter().map(event).collect()
    }
}

/// The results of one file.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct FileResult {
    /// The windows in order. A recording that is not cut has one.
    pub windows: Vec<Window>,
    /// Problems with the file that were worked around.
    pub warnings: Vec<Warning>,
    /// Why the file, or the rest of it, could not be scored.
    pub error: Option<Error>,
}

impl FileResult {
    /// Each accepted bird with its times.
    pub fn sightings(&self) -> Vec<Sighting> {
        let mut sightings = Sightings::default();
        let mut all = Vec::from_iter(
            self.windows
                .iter()
                .flat_map(|window| sightings.push(window)),
        );
        all.extend(sightings.finish());
        sort_ascending(&mut all, |sighting| sighting.start);
        all
    }
}

/// A run of windows in which one class was accepted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sighting {
    /// The class.
    pub label: String,
    /// Seconds from the start of the file.
    pub start: f64,
    /// Seconds from the start of the file.
    pub end: f64,
    /// The highest probability among the windows.
    pub probability: f64,
}

/// Makes [`Sighting`]s of one file's windows as they come.
#[derive(Clone, Debug, Default)]
pub struct Sightings {
    open: Vec<Sighting>,
}

impl Sightings {
    /// Takes the next window, and returns the sightings that ended before it.
    pub fn push(&mut self, window: &Window) -> Vec<Sighting> {
        let ended = self
            .open
            .extract_if(.., |sighting| sighting.end < window.start)
            .collect();
        for class in window.ranking.iter().filter(|class| class.accepted) {
            match self
                .open
                .iter_mut()
                .find(|sighting| sighting.label == class.label)
            {
                Some(sighting) => {
                    sighting.end = window.end;
                    sighting.probability = sighting.probability.max(class.probability);
                }
                None => self.open.push(Sighting {
                    label: class.label.clone(),
                    start: window.start,
                    end: window.end,
                    probability: class.probability,
                }),
            }
        }
        ended
    }

    /// The remaining sightings.
    pub fn finish(self) -> Vec<Sighting> {
        self.open
    }
}
