//! Finds digital silence (runs of zero samples), to catch marks that cannot hold any sound.

use std::ops::Range;

use birdsong_io::Segment;

use super::annotated::SILENT;
use super::marks::call_of;

/// A shorter run of zeros is not kept, since quiet sound has many.
const MIN_SECONDS: f64 = 0.1;

pub(super) struct Silences {
    rate: f64,
    sample_count: u64,
    /// The runs of zeros, in samples. The last one ends at the latest sample, and may be short or
    /// empty.
    runs: Vec<Range<u64>>,
}

impl Silences {
    pub fn new(sample_rate: u32) -> Self {
        Self {
            rate: sample_rate.into(),
            sample_count: 0,
            runs: Vec::from([Range::default()]),
        }
    }

    pub fn push(&mut self, samples: &[f32]) {
        let shortest = (MIN_SECONDS * self.rate) as u64;
        let mut run = self.runs.pop().unwrap_or_default();
        for &sample in samples {
            self.sample_count += 1;
            if sample != 0.0 {
                if run.end - run.start >= shortest {
                    self.runs.push(run.clone());
                }
                run.start = self.sample_count;
            }
            run.end = self.sample_count;
        }
        self.runs.push(run);
    }

    /// Whether every sample so far is zero.
    pub fn is_all_silent(&self) -> bool {
        self.runs.last() == Some(&(0..self.sample_count))
    }

    /// Returns an error if a whole call is marked within digital silence.
    pub fn check<'a>(&self, marks: impl IntoIterator<Item = &'a Segment>) -> Result<(), String> {
        for mark in marks {
            let [start, end] = [mark.start, mark.end]
                .map(|time| ((time * self.rate) as u64).min(self.sample_count));
            let run = &self.runs[self.runs.partition_point(|run| run.end < end)];
            if self.is_all_silent() {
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
