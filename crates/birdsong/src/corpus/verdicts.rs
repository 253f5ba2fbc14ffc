//! Detections with what a reviewer said of them.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use birdsong_io::{Presence, Sheet, normalised};

use super::detection::{self, Detection, Names, or_empty};
use crate::corpus::marks::MIN_OVERLAP;
use crate::error::Result;

/// A detection that was chosen for review.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// Its row of the table. One that was read from a file has no time.
    pub detection: Detection,
    /// How many rows of the table it was drawn from, and so stands for. `None` if it was not drawn
    /// at random.
    pub weight: Option<f64>,
    /// Yes is present, no is absent and unsure is unreviewed. `None` until somebody answers.
    pub answer: Option<Presence>,
}

impl Verdict {
    /// Whether it is a call, if the answer is yes or no.
    pub fn is_call(&self) -> Option<bool> {
        let decided = self.answer.filter(|&answer| answer != Presence::Unreviewed);
        decided.map(|answer| answer == Presence::Present)
    }

    /// The header of a file of verdicts.
    pub fn header() -> String {
        format!("{},weight,verdict", detection::HEADER)
    }

    /// Its line in a file of verdicts, which ends with the answer.
    pub fn line(&self) -> String {
        let answer = self.answer.map(|answer| match answer {
            Presence::Present => "yes",
            Presence::Absent => "no",
            Presence::Unreviewed => "unsure",
        });
        let (weight, answer) = (or_empty(self.weight), or_empty(answer));
        format!("{},{weight},{answer}", self.detection.cells())
    }
}

/// Writes a table of the detections, with the columns `weight` and `verdict` at its end.
pub fn write_verdicts(out: &mut impl Write, verdicts: &[Verdict]) -> io::Result<()> {
    writeln!(out, "{}", Verdict::header())?;
    (verdicts.iter()).try_for_each(|verdict| writeln!(out, "{}", verdict.line()))
}

/// Reads what [`write_verdicts`] wrote, however a spreadsheet has saved it since. Any table of
/// detections with a column `verdict` will do.
pub fn read_verdicts(path: impl AsRef<Path>) -> Result<Vec<Verdict>> {
    let sheet = Sheet::read(path, &["file", "start", "end", "label", "score", "verdict"])?;
    let (mut names, mut verdicts) = (Names::default(), Vec::new());
    for row in sheet.rows() {
        let row = row?;
        let weight = row.number("weight")?;
        if let Some(weight) = weight.filter(|weight| !(1.0..=1e12).contains(weight)) {
            let why = format!("the weight {weight} is not a number of rows");
            return Err(row.fault(why).into());
        }
        verdicts.push(Verdict {
            detection: Detection::read(&row, &mut names)?,
            weight,
            answer: row.verdict("verdict")?,
        });
    }
    Ok(verdicts)
}

/// Finds the row that a verdict is about, also among those of another model.
pub(crate) struct RowFinder<'a> {
    rows: &'a [&'a Detection],
    /// An editor may have saved the accents of a name in another form.
    by_file: HashMap<String, Vec<usize>>,
}

impl<'a> RowFinder<'a> {
    pub fn new(rows: &'a [&'a Detection]) -> Self {
        let mut by_file = HashMap::<_, Vec<_>>::new();
        for (index, row) in rows.iter().enumerate() {
            by_file
                .entry(normalised(&row.file))
                .or_default()
                .push(index);
        }
        Self { rows, by_file }
    }

    /// The index of the row that overlaps `sound` most, if enough to be the same call.
    pub fn find(&self, sound: &Detection) -> Option<usize> {
        let near = self.by_file.get(&normalised(&sound.file))?.iter().copied();
        near.filter(|&index| self.rows[index].label == sound.label)
            .map(|index| (self.rows[index].overlap(sound), index))
            .filter(|&(overlap, _)| overlap >= MIN_OVERLAP)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, index)| index)
    }
}
