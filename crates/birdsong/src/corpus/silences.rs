//! The stretches of a recording that are digital silence, in which nothing can have been marked.

use std::ops::Range;

use birdsong_io::Segment;

use super::annotated::SILENT;
use super::marks::call_of;

/// A shorter run of zeros is not kept, since quiet sound has many.
const MIN_SECONDS: f64 = 0.1;

pub(super) struct Silences {
    rate: f64,
    heard: u64,
    /// In samples. The last is the run that the sound so far ends in, which may be empty.
    runs: Vec<Range<u64>>,
}

impl Silences {
    pub fn new(sample_rate: u32) -> Self {
        Self {
            rate: sample_rate.into(),
            heard: 0,
            runs: Vec::from([Range::default()]),
        }
    }

    pub fn push(&mut self, samples: &[f32]) {
        let shortest = (MIN_SECONDS * self.rate) as u64;
        let mut run = self.runs.pop().unwrap_or_default();
        for &sample in samples {
            self.heard += 1;
            if sample != 0.0 {
                if run.end - run.start >= shortest {
                    self.runs.push(run.clone());
                }
                run.start = self.heard;
            }
            run.end = self.heard;
        }
        self.runs.push(run);
    }

    /// Refuses a call that is marked where there is no sound at all.
    pub fn check<'a>(&self, marks: impl IntoIterator<Item = &'a Segment>) -> Result<(), String> {
        for mark in marks {
            let [start, end] =
                [mark.start, mark.end].map(|time| ((time * self.rate) as u64).min(self.heard));
            let run = &self.runs[self.runs.partition_point(|run| run.end < end)];
            if *run == (0..self.heard) {
                return Err(SILENT.into());
            } else if run.start <= start && start < end && call_of(&mark.label) == mark.label.trim()
            {
                return Err(format!(
                    "the mark at {} s lies in digital silence; an editor shows a triggered recording without \
                     its silence, so expand it with AudioMoth's app, and mark the expanded file",
                    mark.start
                ));
            }
        }
        Ok(())
    }
}
