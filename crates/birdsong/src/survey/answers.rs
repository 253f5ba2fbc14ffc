//! Lays verdicts on a survey's rows.

use std::collections::HashMap;

use birdsong_io::{ClockTime, Presence};

use super::table::Survey;
use crate::corpus::detection::Detection;
use crate::corpus::names::same_name;
use crate::corpus::verdicts::{RowFinder, Verdict};

impl Survey {
    /// Takes in a round of verdicts before it is used, and returns those of its answers that are
    /// about no row. Those are in no count, but a yes still confirms its night.
    ///
    /// A verdict finds its recording by the sound, so the survey may have moved since the review.
    /// Where a reviewer took a row for another of the survey's classes, that class gains the row.
    pub fn reconcile(&mut self, round: &mut Vec<Verdict>) -> Vec<Verdict> {
        let rows = Vec::from_iter(&self.detections);
        let finder = RowFinder::new(&rows);
        let (mut gained, mut unmatched) = (Vec::new(), Vec::new());
        for mut verdict in std::mem::take(round) {
            let label = &mut verdict.detection.label;
            let own = self.labels.iter().find(|known| ***known == **label);
            let class = own.or_else(|| self.labels.iter().find(|known| same_name(known, label)));
            *label = class.map_or(label.clone(), |class| class.as_str().into());
            if finder.find(&verdict.detection).is_none() {
                if let Some(old) = finder.relabelled(&verdict.detection) {
                    let label = verdict.detection.label.clone();
                    gained.extend(class.map(|_| Detection {
                        label,
                        ..rows[old].clone()
                    }));
                    // A sheet without the column `detected` does not say that it was corrected.
                    if !verdict.is_correction {
                        round.extend(verdict.corrected(rows[old].label.clone()));
                        continue;
                    }
                } else if verdict.answer.is_some() && !verdict.is_correction {
                    unmatched.push(verdict.clone());
                }
            }
            round.push(verdict);
        }
        self.detections.extend(gained);
        unmatched
    }

    /// The label, site and time of each yes on a sound that is in one of its recordings but in no
    /// row, as a call is that only an earlier model listed.
    pub(super) fn heard_elsewhere(
        &self,
        verdicts: &[Verdict],
    ) -> Vec<(&str, &str, Option<ClockTime>)> {
        let Some(recordings) = self.recordings.as_ref().filter(|_| !verdicts.is_empty()) else {
            return Vec::new();
        };
        let by_file: HashMap<_, _> = recordings.iter().map(|one| (&*one.file, one)).collect();
        let rows = Vec::from_iter(&self.detections);
        let finder = RowFinder::new(&rows);
        let answered = verdicts
            .iter()
            .filter(|one| one.answer.is_some() && finder.find(&one.detection).is_none());
        let sound = |row: &Detection| (row.file.clone(), row.label.clone(), row.start.to_bits());
        let last: HashMap<_, _> = answered.map(|one| (sound(&one.detection), one)).collect();
        let place = |Verdict { detection: row, .. }: &Verdict| {
            let (label, recording) = (
                self.labels.iter().find(|label| ***label == *row.label)?,
                by_file.get(&*row.file)?,
            );
            Some((
                label.as_str(),
                &*recording.site,
                recording.time_at(row.start),
            ))
        };
        last.into_values()
            .filter(|one| one.is_call() == Some(true))
            .filter_map(place)
            .collect()
    }

    /// The last answer on each row that has one, by the row's index.
    pub(super) fn answers(&self, verdicts: &[Verdict]) -> HashMap<usize, Presence> {
        if verdicts.is_empty() {
            return HashMap::new();
        }
        let rows = Vec::from_iter(&self.detections);
        let finder = RowFinder::new(&rows);
        let answer = |verdict: &Verdict| Some((finder.find(&verdict.detection)?, verdict.answer?));
        verdicts.iter().filter_map(answer).collect()
    }
}
