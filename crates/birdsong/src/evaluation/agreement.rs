//! How well found events agree with marked ones.

use std::collections::{BTreeMap, HashMap};

use birdsong_io::Segment;
use birdsong_stringmatch::edit::Levenshtein;

use crate::corpus::marks::{MIN_OVERLAP, overlap};
use crate::learn::detection::{
    OperatingPoint, PrecisionRecall, average_precision, det_curve, equal_error_rate,
    precision_recall_curve,
};
use crate::quantile::quantile;
use crate::sort::{sort_by, sort_descending};

/// The most unmarked seconds of one recording that count as trials, which is over a hundred days.
/// It bounds the memory.
const MAX_SECONDS: f64 = 1e7;

/// How many events were marked, found, and both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Events that were marked.
    pub marked: usize,
    /// Events that were found.
    pub found: usize,
    /// Pairs of a marked and a found event with one label, whose overlap is at least 0.3 of
    /// their union. No event is in two pairs.
    pub hits: usize,
}

impl Counts {
    /// The share of found events that were marked, if any were found.
    pub fn precision(&self) -> Option<f64> {
        share(self.hits, self.found)
    }

    /// The share of marked events that were found, if any were marked.
    pub fn recall(&self) -> Option<f64> {
        share(self.hits, self.marked)
    }

    /// The harmonic mean of precision and recall, if there are any events.
    pub fn f1(&self) -> Option<f64> {
        share(2 * self.hits, self.marked + self.found)
    }
}

/// The measures of transcription and of spotting, summed over recordings.
///
/// ```
/// use birdsong::events::Measures;
/// use birdsong::io::Segment;
///
/// let marked = [Segment::new(0.0, 1.0, "a"), Segment::new(2.0, 3.0, "b")];
/// let mut measures = Measures::default();
/// measures.add(&marked, &[Segment::new(0.25, 1.0, "a")]);
/// assert_eq!(measures.syllable_error_rate(), Some(0.5));
/// assert_eq!(measures.boundary_error(), Some(0.125));
/// assert_eq!(measures.total().f1(), Some(2.0 / 3.0));
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measures {
    counts: BTreeMap<String, Counts>,
    edits: usize,
    boundary_errors: Vec<f64>,
    /// The score of each found event, and whether it is a hit.
    found: Vec<(f64, bool)>,
    true_scores: Vec<f64>,
    false_scores: Vec<f64>,
    /// The length of the recordings whose candidates were added.
    seconds: f64,
}

impl Measures {
    /// Adds one recording's marked and found events, in any order.
    pub fn add(&mut self, marked: &[Segment], found: &[Segment]) {
        let (marked, found) = (in_order(marked), in_order(found));
        self.edits += label_edits(&marked, &found);
        for mark in &marked {
            self.counts_of(mark).marked += 1;
        }
        for (event, partner) in found.iter().zip(partners(&marked, &found)) {
            self.counts_of(event).found += 1;
            self.found
                .push((event.score.unwrap_or(0.0), partner.is_some()));
            if let Some(mark) = partner.map(|index| marked[index]) {
                self.counts_of(event).hits += 1;
                self.boundary_errors.extend([
                    (mark.start - event.start).abs(),
                    (mark.end - event.end).abs(),
                ]);
            }
        }
    }

    /// Adds one recording to the measures that sweep the threshold. It takes the marks, every
    /// candidate with its score (also those under the threshold), and the recording's length. Of
    /// the candidates that match a mark, the one with the highest score is the hit.
    pub fn add_candidates(&mut self, marked: &[Segment], candidates: &[Segment], seconds: f64) {
        self.seconds += seconds;
        let unmarked_seconds = seconds - marked.iter().map(Segment::duration).sum::<f64>();
        let false_trials =
            self.false_scores.len() + unmarked_seconds.clamp(0.0, MAX_SECONDS).ceil() as usize;
        let (marked, candidates) = (in_order(marked), in_order(candidates));
        let mut true_scores = vec![f64::MIN; marked.len()];
        for (candidate, partner) in candidates
            .iter()
            .zip(partners_by_score(&marked, &candidates))
        {
            let score = candidate.score.unwrap_or(0.0);
            match partner {
                Some(index) => true_scores[index] = score,
                None => self.false_scores.push(score),
            }
        }
        self.true_scores.extend(true_scores);
        self.false_scores
            .resize(false_trials.max(self.false_scores.len()), f64::MIN);
    }

    /// The counts of each label, in alphabetical order.
    pub fn by_label(&self) -> impl Iterator<Item = (&str, Counts)> {
        self.counts
            .iter()
            .map(|(label, &counts)| (label.as_str(), counts))
    }

    /// The counts of all labels together.
    pub fn total(&self) -> Counts {
        let sum = |field: fn(&Counts) -> usize| self.counts.values().map(field).sum();
        Counts {
            marked: sum(|c| c.marked),
            found: sum(|c| c.found),
            hits: sum(|c| c.hits),
        }
    }

    /// The edit distance between the sequences of labels, over the number of marks.
    pub fn syllable_error_rate(&self) -> Option<f64> {
        share(self.edits, self.total().marked)
    }

    /// The mean distance in seconds between the starts, and between the ends, of the hits.
    pub fn boundary_error(&self) -> Option<f64> {
        let errors = &self.boundary_errors;
        (!errors.is_empty()).then(|| errors.iter().sum::<f64>() / errors.len() as f64)
    }

    /// The median of the same distances.
    pub fn median_boundary_error(&self) -> Option<f64> {
        quantile(self.boundary_errors.iter().copied(), 0.5)
    }

    /// Precision and recall at each score, from the highest down: of the
    /// [candidates](Self::add_candidates) if there are any trials, and else of the found events.
    pub fn precision_recall_curve(&self) -> Vec<PrecisionRecall> {
        let (events, marks) = if self.true_scores.is_empty() {
            (self.found.clone(), self.total().marked)
        } else {
            (self.candidates().collect(), self.true_scores.len())
        };
        precision_recall_curve(events, marks)
    }

    /// The mean, over all marks, of the precision at the score that finds each: the area under the
    /// [curve](Self::precision_recall_curve). A mark that is never found counts as zero.
    pub fn average_precision(&self) -> Option<f64> {
        let area = average_precision(&self.precision_recall_curve());
        (self.total().marked + self.true_scores.len() > 0).then_some(area)
    }

    /// Found events that match no mark, for each hour of the recordings whose
    /// [candidates](Self::add_candidates) were added.
    pub fn false_alarms_per_hour(&self) -> Option<f64> {
        let Counts { found, hits, .. } = self.total();
        (self.seconds > 0.0).then(|| 3600.0 * (found - hits) as f64 / self.seconds)
    }

    /// The trials that are real candidates. The others, which score `f64::MIN`, stand for a missed
    /// mark or for a second with no candidate.
    fn candidates(&self) -> impl Iterator<Item = (f64, bool)> {
        [(&self.true_scores, true), (&self.false_scores, false)]
            .into_iter()
            .flat_map(|(scores, is_hit)| scores.iter().map(move |&score| (score, is_hit)))
            .filter(|&(score, _)| score > f64::MIN)
    }

    /// Misses per mark against false alarms per unmarked second, at every threshold.
    pub fn det_curve(&self) -> Vec<OperatingPoint> {
        det_curve(&self.true_scores, &self.false_scores)
    }

    /// The rate at the threshold where misses per mark and false alarms per unmarked second are
    /// closest. A mark with no candidate is missed at every threshold. `None` without trials.
    pub fn equal_error_rate(&self) -> Option<f64> {
        equal_error_rate(&self.true_scores, &self.false_scores)
    }

    fn counts_of(&mut self, event: &Segment) -> &mut Counts {
        self.counts.entry(event.label.clone()).or_default()
    }
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

fn in_order(events: &[Segment]) -> Vec<&Segment> {
    let mut sorted = Vec::from_iter(events);
    sort_by(&mut sorted, |a, b| {
        a.start.total_cmp(&b.start).then(a.end.total_cmp(&b.end))
    });
    sorted
}

/// For each mark, the indices of the found events that match it.
fn options(marked: &[&Segment], found: &[&Segment]) -> Vec<Vec<usize>> {
    let matches_of = |mark: &&Segment| -> Vec<usize> {
        let earliest = mark.start - mark.duration() / MIN_OVERLAP;
        (found.partition_point(|event| event.start < earliest)..found.len())
            .take_while(|&index| found[index].start < mark.end)
            .filter(|&index| found[index].label == mark.label)
            .filter(|&index| {
                overlap(mark.start..mark.end, found[index].start..found[index].end)
                    >= MIN_OVERLAP - 1e-9
            })
            .collect()
    };
    marked.iter().map(matches_of).collect()
}

/// The mark that each found event is paired with, when events are paired greedily from the highest
/// score down.
fn partners_by_score(marked: &[&Segment], found: &[&Segment]) -> Vec<Option<usize>> {
    let options = options(marked, found).into_iter().enumerate();
    let mut pairs = Vec::from_iter(
        options.flat_map(|(mark, events)| events.into_iter().map(move |event| (mark, event))),
    );
    sort_descending(&mut pairs, |&(_, event)| found[event].score.unwrap_or(0.0));
    let (mut partners, mut is_taken) = (vec![None; found.len()], vec![false; marked.len()]);
    for (mark, event) in pairs {
        if !is_taken[mark] && partners[event].is_none() {
            (partners[event], is_taken[mark]) = (Some(mark), true);
        }
    }
    partners
}

/// The mark that each found event is paired with in a maximum bipartite matching, which is found by
/// augmenting paths.
fn partners(marked: &[&Segment], found: &[&Segment]) -> Vec<Option<usize>> {
    let options = options(marked, found);
    let (mut partners, mut event_of) = (vec![None; found.len()], vec![None; marked.len()]);
    for first in 0..marked.len() {
        // `taker` maps each event that the search has reached to the mark that it was reached from.
        let (mut taker, mut waiting, mut free) = (HashMap::new(), vec![first], None);
        while let (None, Some(mark)) = (free, waiting.pop()) {
            for &event in &options[mark] {
                if *taker.entry(event).or_insert(mark) == mark {
                    match partners[event] {
                        None => free = free.or(Some(event)),
                        Some(holder) => waiting.push(holder),
                    }
                }
            }
        }
        while let Some(event) = free {
            partners[event] = Some(taker[&event]);
            free = event_of[taker[&event]].replace(event);
        }
    }
    partners
}

fn label_edits(marked: &[&Segment], found: &[&Segment]) -> usize {
    let [marked, found] =
        [marked, found].map(|events| Vec::from_iter(events.iter().map(|event| &event.label)));
    Levenshtein::distance(&marked, &found)
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha12Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn random_events(rng: &mut ChaCha12Rng) -> Vec<Segment> {
        let count = rng.random_range(0..7);
        let event = |_| {
            let start = rng.random_range(0.0..2.0);
            Segment::new(
                start,
                start + rng.random_range(0.2..2.0),
                ["a", "b"][rng.random_range(0..2)],
            )
        };
        (0..count).map(event).collect()
    }

    fn fewest_edits(marked: &[&Segment], found: &[&Segment]) -> usize {
        let ([mark, marks @ ..], [event, events @ ..]) = (marked, found) else {
            return marked.len() + found.len();
        };
        let kept = fewest_edits(marks, events) + usize::from(mark.label != event.label);
        kept.min(1 + fewest_edits(marks, found))
            .min(1 + fewest_edits(marked, events))
    }

    fn most_hits(marked: &[Segment], found: &[Segment]) -> usize {
        let Some((mark, rest)) = marked.split_first() else {
            return 0;
        };
        let fits = |event: &Segment| {
            event.label == mark.label
                && overlap(mark.start..mark.end, event.start..event.end) >= 0.3
        };
        (0..found.len())
            .filter(|&index| fits(&found[index]))
            .map(|index| 1 + most_hits(rest, &[&found[..index], &found[index + 1..]].concat()))
            .fold(most_hits(rest, found), usize::max)
    }

    #[test]
    fn edits_and_hits_agree_with_brute_force() {
        let mut rng = ChaCha12Rng::seed_from_u64(1);
        for _ in 0..1000 {
            let (marked, found) = (random_events(&mut rng), random_events(&mut rng));
            let mut measures = Measures::default();
            measures.add(&marked, &found);
            assert_eq!(
                measures.edits,
                fewest_edits(&in_order(&marked), &in_order(&found))
            );
            assert_eq!(measures.total().hits, most_hits(&marked, &found));
        }
    }

    #[test]
    fn average_precision_and_false_alarms_agree_with_a_count_by_hand() {
        let at = |start: f64, score: f64| Segment {
            score: Some(score),
            ..Segment::new(start, start + 1.0, "owl")
        };
        let marked = [0.0, 10.0, 20.0, 30.0].map(|start| at(start, 0.0));
        // By score: a hit, a false alarm, a hit, the same call again, and a hit under the threshold.
        let candidates = [
            at(0.0, 9.0),
            at(5.0, 8.0),
            at(10.2, 7.0),
            at(9.9, 6.0),
            at(20.0, -1.0),
        ];
        let mut measures = Measures::default();
        assert_eq!(measures.average_precision(), None);
        measures.add_candidates(&marked, &candidates, 1800.0);
        measures.add(&marked, &candidates[..4]);
        approx::assert_abs_diff_eq!(
            measures.average_precision().unwrap(),
            (1.0 + 2.0 / 3.0 + 3.0 / 5.0) / 4.0,
            epsilon = 1e-12
        );
        assert_eq!(measures.false_alarms_per_hour(), Some(4.0));
    }

    #[test]
    fn a_mark_without_a_candidate_counts_as_missed() {
        let at = |start: f64, score| Segment {
            score,
            ..Segment::new(start, start + 0.5, "owl")
        };
        let marked = [at(0.0, None), at(1.0, None)];
        let mut measures = Measures::default();
        measures.add_candidates(
            &marked,
            &[at(0.0, Some(5.0)), at(3.0, Some(1.0)), at(4.0, Some(-1.0))],
            5.0,
        );
        assert_eq!(measures.equal_error_rate(), Some(0.5));
        let curve = measures.precision_recall_curve();
        assert_eq!(
            Vec::from_iter(
                curve
                    .iter()
                    .map(|at| (at.threshold, at.precision, at.recall))
            ),
            [(5.0, 1.0, 0.5), (1.0, 0.5, 0.5), (-1.0, 1.0 / 3.0, 0.5)]
        );
        measures.add_candidates(&[], &[], 6.0);
        assert_eq!(measures.equal_error_rate(), Some((0.5 + 0.2) / 2.0));
    }
}
