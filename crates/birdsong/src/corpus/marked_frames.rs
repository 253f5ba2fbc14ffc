//! Marks as training uses them, with numbered classes and with times in frames.

use std::collections::BTreeMap;
use std::ops::Range;

use birdsong_io::Segment;

use crate::corpus::annotated::Annotated;
use crate::error::{Error, Result};

pub(crate) const MAX_LABELS: usize = 250;

/// A mark with its class's index and its frames.
#[derive(Clone, Debug)]
pub(crate) struct Mark<'a> {
    pub segment: &'a Segment,
    pub class: usize,
    /// At least one frame.
    pub frames: Range<u64>,
    /// Whether it is trained on. If a class has very many marks, only an even sample of them is.
    pub sampled: bool,
}

/// The labels in alphabetical order, and the marks of each recording.
pub(crate) fn index_marks(
    recordings: &[Annotated],
    frame_rate: f64,
    max_sampled: usize,
) -> Result<(Vec<String>, Vec<Vec<Mark<'_>>>)> {
    let mut totals: BTreeMap<&str, usize> = BTreeMap::new();
    for mark in recordings.iter().flat_map(Annotated::marks) {
        *totals.entry(&mark.label).or_default() += 1;
    }
    if totals.is_empty() {
        let needed = "no recording has a marked sound: put a label file beside each, such as dawn.txt beside dawn.wav, or to spot, put cut-out calls in a sub-folder for each class";
        return Err(Error::NotEnoughData(needed.into()));
    }
    check_label_count(totals.len())?;
    let labels: Vec<String> = totals.keys().map(|&label| label.to_owned()).collect();
    let mut seen = vec![0; labels.len()];
    let mut marks = vec![Vec::new(); recordings.len()];
    for (recording, marks) in recordings.iter().zip(&mut marks) {
        for segment in recording.marks() {
            let class = labels.partition_point(|label| *label < segment.label);
            let sampled = seen[class] * max_sampled % totals[segment.label.as_str()] < max_sampled;
            seen[class] += 1;
            marks.push(Mark {
                segment,
                class,
                frames: frames_of(segment, frame_rate),
                sampled,
            });
        }
    }
    Ok((labels, marks))
}

pub(crate) fn check_label_count(count: usize) -> Result<()> {
    if count <= MAX_LABELS {
        return Ok(());
    }
    let expected = format!("at most {MAX_LABELS}; were they read from the right tier or column?");
    Err(Error::setting(
        "the number of different labels",
        count,
        expected,
    ))
}

/// The frames nearest to a segment: at least one.
pub(crate) fn frames_of(segment: &Segment, frame_rate: f64) -> Range<u64> {
    let [start, end] = [segment.start, segment.end].map(|time| (time * frame_rate).round() as u64);
    start..end.max(start + 1)
}
