//! Detections with what a reviewer said of them.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use birdsong_io::{Presence, Sheet, csv_cell, normalised};

use super::detection::{self, CHECKSUM_PREFIX, Detection, Names, or_empty};
use crate::corpus::locator::{Known, Locator};
use crate::corpus::marks::overlap;
use crate::corpus::names::same_name;
use crate::error::Result;

/// A detection that was chosen for review.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// Its row of the table. One that was read from a file has no time.
    pub detection: Detection,
    /// Its sampling weight: the number of the table's rows that it represents. It is `None` if the
    /// row was not drawn at random, and zero if it was drawn to confirm presence on a night.
    pub weight: Option<f64>,
    /// Yes is present, no is absent and unsure is unreviewed. `None` until somebody answers.
    pub answer: Option<Presence>,
    /// Whether the reviewer gave it this label, in place of the one that was detected.
    pub is_correction: bool,
}

impl Verdict {
    /// Whether it is a call, if the answer is yes or no.
    pub fn is_call(&self) -> Option<bool> {
        let decided = self.answer.filter(|&answer| answer != Presence::Unreviewed);
        decided.map(|answer| answer == Presence::Present)
    }

    /// The header of a file of verdicts.
    pub fn header() -> String {
        format!("{},checksum,detected,weight,verdict", detection::HEADER)
    }

    /// Its cells in a file of verdicts, as CSV holds them. The last is the answer.
    pub fn cells(&self) -> Vec<String> {
        let answer = self.answer.map(|answer| match answer {
            Presence::Present => "yes",
            Presence::Absent => "no",
            Presence::Unreviewed => "unsure",
        });
        let checksum = self
            .detection
            .checksum
            .as_ref()
            .map(|text| format!("{CHECKSUM_PREFIX}{text}"));
        let detected = csv_cell(&self.detection.label).into_owned();
        let own = [
            or_empty(checksum),
            detected,
            or_empty(self.weight),
            or_empty(answer),
        ];
        self.detection.cells().into_iter().chain(own).collect()
    }

    /// Its line in a file of verdicts, which ends with the answer.
    pub fn line(&self) -> String {
        self.cells().join(",")
    }

    /// A row that is yet to be answered.
    pub(crate) fn open(row: &Detection, weight: f64) -> Self {
        Self {
            detection: row.clone(),
            weight: Some(weight),
            answer: None,
            is_correction: false,
        }
    }

    /// Whether it was drawn to confirm presence on a night, and so is no part of the random sample.
    pub fn is_to_confirm(&self) -> bool {
        self.weight == Some(0.0)
    }

    /// The two verdicts that follow when a reviewer changes a row's label: a no for the label that
    /// was `detected`, and a yes for the new one. Both are unsure if the reviewer was.
    pub(crate) fn corrected(self, detected: Arc<str>) -> [Self; 2] {
        let is_sure = self.answer != Some(Presence::Unreviewed);
        let answer = |sure| Some(if is_sure { sure } else { Presence::Unreviewed });
        let mut old = Self {
            answer: answer(Presence::Absent),
            ..self.clone()
        };
        old.detection.label = detected;
        [
            old,
            Self {
                answer: answer(Presence::Present),
                weight: None,
                is_correction: true,
                ..self
            },
        ]
    }
}

/// Writes a table of the detections, with the columns `checksum`, `detected`, `weight` and
/// `verdict` at its end.
pub fn write_verdicts(out: &mut impl Write, verdicts: &[Verdict]) -> io::Result<()> {
    writeln!(out, "{}", Verdict::header())?;
    (verdicts.iter()).try_for_each(|verdict| writeln!(out, "{}", verdict.line()))
}

/// Reads what [`write_verdicts`] wrote, however a spreadsheet has saved it since. Any table of
/// detections with a column `verdict` will do.
///
/// A row whose `label` differs from its `detected` gives two verdicts: a no for the detected label,
/// and a yes for the new one.
pub fn read_verdicts(path: impl AsRef<Path>) -> Result<Vec<Verdict>> {
    let sheet = Sheet::read(path, &["file", "start", "end", "label", "score", "verdict"])?;
    let (mut names, mut verdicts) = (Names::default(), Vec::new());
    for row in sheet.rows() {
        let row = row?;
        let weight = row.number("weight")?;
        if let Some(weight) =
            weight.filter(|&weight| weight != 0.0 && !(1.0..=1e12).contains(&weight))
        {
            let why = format!("the weight {weight} is not a number of rows");
            return Err(row.fault(why).into());
        }
        let mut verdict = Verdict {
            detection: Detection::read(&row, &mut names)?,
            weight,
            answer: row.verdict("verdict")?,
            is_correction: false,
        };
        let detected = names.shared(&normalised(row.text("detected")));
        if !detected.is_empty() && !same_name(&detected, &verdict.detection.label) {
            verdicts.extend(verdict.corrected(detected));
            continue;
        } else if !detected.is_empty() {
            verdict.detection.label = detected;
        }
        verdicts.push(verdict);
    }
    Ok(verdicts)
}

/// Finds the table row that a verdict refers to. The table may come from another model than the
/// verdict did.
pub(crate) struct RowFinder<'a> {
    rows: &'a [&'a Detection],
    recordings: Locator<'a>,
    /// The indices of the rows of each recording.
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
            return self.identical_row(sound);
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

    /// The row with the same times and score as `sound` but another label, which means that a
    /// reviewer changed the label.
    pub fn relabelled(&self, sound: &Detection) -> Option<usize> {
        let mut own = self.by_recording[self.recordings.find(sound)?]
            .iter()
            .copied();
        own.find(|&index| {
            let row = self.rows[index];
            let gaps = [
                row.start - sound.start,
                row.end - sound.end,
                row.score - sound.score,
            ];
            row.label != sound.label && gaps.iter().all(|gap| gap.abs() < 1e-3)
        })
    }

    /// A row with the same file stem, times, score and label. Without checksums, this is the only
    /// way to match a verdict whose site has been renamed.
    fn identical_row(&self, sound: &Detection) -> Option<usize> {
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
