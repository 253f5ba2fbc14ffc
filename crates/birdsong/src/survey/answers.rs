//! Lays verdicts on a survey's rows.

use std::collections::HashMap;

use birdsong_io::Presence;

use super::table::Survey;
use crate::corpus::detection::Detection;
use crate::corpus::names::same_name;
use crate::corpus::verdicts::{RowFinder, Verdict};

impl Survey {
    /// Takes in a round of verdicts before it is used, and returns those of its answers that are
    /// about no row, and so count for nothing.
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
