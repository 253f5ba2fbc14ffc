//! What a model remembers of its training.

use serde::Serialize;
use serde_json::Value;

use super::annotated::Annotated;

/// How a model was trained. It is only for information, and affects none of the model's results.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TrainingRecord {
    /// The version of birdsong that trained it.
    pub release: String,
    /// The settings, by the names that they had in that release.
    pub settings: Value,
    /// The recordings that it learned from.
    pub recordings: Vec<TrainedOn>,
}

/// One recording in a [`TrainingRecord`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TrainedOn {
    /// Its name below the training folder.
    pub name: String,
    /// Its length.
    pub seconds: f64,
    /// How many calls were marked in it.
    pub marks: usize,
}

impl TrainingRecord {
    pub(crate) fn new(settings: &impl Serialize, recordings: &[Annotated]) -> Self {
        let entry = |recording: &Annotated| TrainedOn {
            name: recording.short_name().to_owned(),
            seconds: recording.seconds(),
            marks: recording.marks().len(),
        };
        Self {
            release: env!("CARGO_PKG_VERSION").to_owned(),
            settings: serde_json::to_value(settings).unwrap_or_default(),
            recordings: recordings.iter().map(entry).collect(),
        }
    }
}
