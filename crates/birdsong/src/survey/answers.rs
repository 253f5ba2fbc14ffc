//! Matches verdicts to a survey's rows.

use std::collections::HashMap;

use birdsong_io::{ClockTime, Presence};

use super::table::Survey;
use crate::corpus::detection::Detection;
use crate::corpus::names::same_name;
use crate::corpus::verdicts::{RowFinder, Verdict};

/// What verdicts say about a survey.
#[derive(Default)]
pub(super) struct Answers<'a> {
    /// The answer for each row that has one, by the row's index.
    pub by_row: HashMap<usize, Presence>,
    /// The label, site and time of each yes, in no order. This includes sounds that are in one of
    /// the survey's recordings but have no row, such as a call that only an earlier model found.
    pub yeses: Vec<(&'a str, &'a str, Option<ClockTime>)>,
}

impl Survey {
    /// Matches a round of verdicts to the survey; call it before using the round. Returns the
    /// answered verdicts that match no row. Those are in no count, but a yes still confirms its
    /// night.
    ///
    /// A verdict finds its recording by checksum, so the files may have moved since the review. If
    /// a reviewer changed a row's label to another of the survey's classes, a copy of the row is
    /// added with that label.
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

    /// Matches verdicts to rows. Of two answers about one sound, the later counts.
    pub(super) fn answers(&self, verdicts: &[Verdict]) -> Answers<'_> {
        let mut answers = Answers::default();
        if verdicts.is_empty() {
            return answers;
        }
        let rows = Vec::from_iter(&self.detections);
        let (finder, mut unlisted) = (RowFinder::new(&rows), HashMap::new());
        for verdict in verdicts {
            let (row, Some(answer)) = (&verdict.detection, verdict.answer) else {
                continue;
            };
            match finder.find(row) {
                Some(index) => answers.by_row.insert(index, answer),
                None => unlisted.insert((&*row.file, &*row.label, row.start.to_bits()), answer),
            };
        }
        unlisted.retain(|_, answer| *answer == Presence::Present);
        let recordings = self.recordings.iter().flatten();
        let by_file: HashMap<_, _> = recordings.map(|one| (&*one.file, one)).collect();
        let elsewhere = unlisted.into_keys().filter_map(|(file, label, start)| {
            let label = self.labels.iter().find(|known| *known == label)?;
            let recording = by_file.get(file)?;
            let time = recording.time_at(f64::from_bits(start));
            Some((label.as_str(), &*recording.site, time))
        });
        let yeses = answers.by_row.iter();
        let yeses = yeses.filter(|(_, answer)| **answer == Presence::Present);
        let yeses = yeses.map(|(&index, _)| &self.detections[index]);
        let yeses = yeses.map(|row| (&*row.label, &*row.site, row.time));
        answers.yeses = yeses.chain(elsewhere).collect();
        answers
    }
}
