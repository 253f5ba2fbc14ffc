//! Detections with what a reviewer said of them.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use birdsong_io::{Presence, Sheet};

use super::detection::{self, CHECKSUM_PREFIX, Detection, Names, or_empty};
use crate::corpus::locator::{Known, Locator};
use crate::corpus::marks::overlap;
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
        format!("{},checksum,weight,verdict", detection::HEADER)
    }

    /// Its line in a file of verdicts, which ends with the answer.
    pub fn line(&self) -> String {
        let answer = self.answer.map(|answer| match answer {
            Presence::Present => "yes",
            Presence::Absent => "no",
            Presence::Unreviewed => "unsure",
        });
        let (weight, answer) = (or_empty(self.weight), or_empty(answer));
        let checksum = or_empty(
            self.detection
                .checksum
                .as_ref()
                .map(|text| format!("{CHECKSUM_PREFIX}{text}")),
        );
        format!("{},{checksum},{weight},{answer}", self.detection.cells())
    }
}

/// Writes a table of the detections, with the columns `checksum`, `weight` and `verdict` at its end.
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
    recordings: Locator<'a>,
    /// The rows of each of those.
    by_recording: Vec<Vec<usize>>,
}

impl<'a> RowFinder<'a> {
    pub fn new(rows: &'a [&'a Detection]) -> Self {
        let (mut numbers, mut known, mut by_recording) =
            (HashMap::new(), Vec::new(), Vec::<Vec<_>>::new());
        for (index, row) in rows.iter().enumerate() {
            let number = *numbers.entry(&*row.file).or_insert_with(|| {
                known.push(Known {
                    file: &row.file,
                    site: &row.site,
                    checksum: row.checksum.as_deref(),
                });
                by_recording.push(Vec::new());
                known.len() - 1
            });
            by_recording[number].push(index);
        }
        Self {
            rows,
            recordings: Locator::new(known),
            by_recording,
        }
    }

    /// The index of the row that overlaps `sound` most, if enough to be the same call.
    pub fn find(&self, sound: &Detection) -> Option<usize> {
        let Some(recording) = self.recordings.find(sound) else {
            return self.twin(sound);
        };
        let shared = |index: usize| {
            overlap(
                self.rows[index].start..self.rows[index].end,
                sound.start..sound.end,
            )
        };
        let own = self.by_recording[recording].iter().copied();
        own.filter(|&index| self.rows[index].is_same_sound(sound))
            .max_by(|&one, &other| shared(one).total_cmp(&shared(other)))
    }

    /// Without checksums, a site that was renamed shows only in a row that is just the same.
    fn twin(&self, sound: &Detection) -> Option<usize> {
        let namesakes = self.recordings.namesakes(sound).iter();
        let rows = namesakes.flat_map(|&recording| &self.by_recording[recording]);
        rows.copied().find(|&index| {
            let row = self.rows[index];
            (row.checksum.is_none() || sound.checksum.is_none())
                && (row.start, row.end, row.score, &row.label)
                    == (sound.start, sound.end, sound.score, &sound.label)
                && !Path::new(&*sound.file).exists()
        })
    }
}
