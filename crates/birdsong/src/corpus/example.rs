//! A recording of one class, in memory: what a recogniser learns from.

use std::sync::Arc;

use birdsong_io::Segment;

use super::annotated::Annotated;
use super::isolate::isolate;
use super::marks::Mark;
use crate::error::Result;
use crate::sort::sort_by_key;
use crate::sound::recording::Recording;

/// One recording of one class. A recording with several classes is an example of each.
#[derive(Clone, Debug)]
pub struct Example {
    pub(super) class: usize,
    pub(crate) original: Arc<Recording>,
    pub(super) isolated: Arc<Recording>,
    pub(super) marks: Arc<[Mark]>,
    pub(super) annotated: Annotated,
    /// Whether it is part of a soundscape, in which every sound of the corpus's classes is marked.
    /// The unmarked sound there is known to belong to no class.
    pub(crate) is_soundscape: bool,
}

impl Example {
    /// The index of its class in [`Corpus::classes`](crate::Corpus::classes).
    pub fn class(&self) -> usize {
        self.class
    }

    /// The sound to learn from. If there are marks, everything outside their times and bands has
    /// been lowered to the noise floor, so that no system learns another bird.
    pub fn recording(&self) -> &Recording {
        &self.isolated
    }

    /// The sound as it was recorded. This is what is scored when the example is held out.
    pub fn original(&self) -> &Recording {
        &self.original
    }

    /// The calls, notes and silences that were marked as this class, in order of their starts.
    /// If there are none, a system finds the calls for itself.
    pub fn marks(&self) -> &[Mark] {
        &self.marks
    }

    /// Its recordist or song type, if one was given.
    pub fn group(&self) -> Option<&str> {
        self.annotated.group()
    }

    pub(crate) fn set_group(&mut self, group: String) {
        self.annotated.set_group(Some(group));
    }

    /// Its name below the corpus's folder, or else without any folder. A model keeps this name.
    pub fn short_name(&self) -> &str {
        self.annotated.short_name()
    }

    /// `marks` are the class's own, and `others` mark the sounds of other birds.
    pub(super) fn new(
        class_name: &str,
        original: Arc<Recording>,
        mut marks: Vec<Mark>,
        others: &[Mark],
    ) -> Result<Self> {
        let length = original.samples().len();
        if let Some(mark) = marks
            .iter()
            .find(|mark| mark.samples.is_empty() || mark.samples.end > length)
        {
            return Err(original.fault(format!(
                "the mark at samples {:?} is empty or past the end",
                mark.samples
            )));
        }
        sort_by_key(&mut marks, |mark| mark.samples.start);
        let isolated = match marks.is_empty() {
            true => Arc::clone(&original),
            false => Arc::new(isolate(&original, &marks, others)?),
        };
        let as_row = |mark: &Mark| -> Segment {
            let call = class_name.to_owned();
            Mark {
                call,
                ..mark.clone()
            }
            .to_segment(original.front_end())
        };
        Ok(Self {
            class: 0,
            annotated: Annotated::decoded(&original).with_rows(marks.iter().map(as_row).collect()),
            original,
            isolated,
            marks: marks.into(),
            is_soundscape: false,
        })
    }

    pub(super) fn unmarked(recording: &Arc<Recording>) -> Self {
        Self {
            class: 0,
            original: Arc::clone(recording),
            isolated: Arc::clone(recording),
            marks: Arc::default(),
            is_soundscape: false,
            annotated: Annotated::decoded(recording),
        }
    }
}
