//! Joins the windows in which a class was accepted.

use super::files::Window;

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
