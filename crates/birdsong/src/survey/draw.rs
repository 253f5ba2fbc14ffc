//! Chooses the detections to review: a stratified random sample, with one row from each stratum.

use std::collections::HashSet;
use std::ops::Range;

use super::table::Survey;
use crate::corpus::detection::Detection;
use crate::corpus::verdicts::{RowFinder, Verdict};
use crate::rng::Rng;
use crate::sort::{sort_by, sort_by_key, sort_descending};

/// The rows are divided into bands by score, and each band's draws are spread over its recordings.
/// These are the draws in a band above the threshold, and in one below. Bands below get fewer,
/// since the sampling density falls from one band to the next.
const BAND_DRAWS: [usize; 2] = [10, 2];

impl Survey {
    /// Draws `count` rows, or all if there are fewer. Their order is random, so the first few are a
    /// fair sample too. The `labels` get equal shares, and the same arguments draw the same rows.
    ///
    /// Rows that the `earlier` verdicts answer are left out, except those that were drawn to
    /// confirm a night. Those are the best rows, so a sample without them would be biased.
    ///
    /// Half or more of a label's draws are spread evenly over its rows at or above `threshold`,
    /// unless there are few such rows. They measure precision. The rest are below the threshold,
    /// with a density that falls with the square of the rank, because a model learns most from near
    /// misses.
    pub fn draw(
        &self,
        labels: &[impl AsRef<str>],
        count: usize,
        threshold: f64,
        earlier: &[Verdict],
    ) -> Vec<Verdict> {
        let unanswered = |label: &str| {
            let rows = self.rows_of(label);
            let finder = RowFinder::new(&rows);
            let answered = earlier
                .iter()
                .filter(|one| one.answer.is_some() && !one.is_to_confirm());
            let answered: HashSet<usize> = answered
                .filter_map(|one| finder.find(&one.detection))
                .collect();
            let others = (0..rows.len()).filter(|index| !answered.contains(index));
            Vec::from_iter(others.map(|index| rows[index]))
        };
        let mut classes = Vec::from_iter(labels.iter().map(|label| unanswered(label.as_ref())));
        // The rarest labels go first, so that the draws they cannot use go to the others.
        sort_by_key(&mut classes, Vec::len);
        let scores = self.detections.iter().map(|row| row.score.to_bits());
        let mut rng = Rng::new(scores.fold(earlier.len() as u64, u64::wrapping_add));
        let mut drawn = Vec::new();
        for (done, rows) in classes.iter_mut().enumerate() {
            let share = (count - drawn.len()) / (labels.len() - done);
            for stratum in strata(rows, share, threshold) {
                drawn.push(Verdict::open(
                    rows[stratum.start + rng.below(stratum.len())],
                    stratum.len() as f64,
                ));
            }
        }
        for last in 1..drawn.len() {
            drawn.swap(last, rng.below(last + 1));
        }
        drawn
    }

    pub(super) fn rows_of(&self, label: &str) -> Vec<&Detection> {
        let rows = self.detections.iter();
        rows.filter(|row| *row.label == *label).collect()
    }
}

/// Sorts the rows, and cuts them into `count` strata, or into single rows if there are fewer.
fn strata(rows: &mut [&Detection], count: usize, threshold: f64) -> Vec<Range<usize>> {
    sort_descending(rows, |row| row.score);
    let above = rows.partition_point(|row| row.score >= threshold);
    let (count, below) = (count.min(rows.len()), rows.len() - above);
    // Below the threshold the density is (depth / (depth + rank))², which sums to `mass`.
    let depth = above.max(count) as f64;
    let mass = depth * below as f64 / (depth + below as f64);
    let fair = (count as f64 * above as f64 / (above as f64 + mass)).round() as usize;
    let upper = (fair.min(count.saturating_sub(1)).max(count.min(1)))
        .clamp(count.saturating_sub(below), above.min(count));
    let lower = count - upper;

    let mut bands = Vec::new();
    let even = Vec::from_iter((0..=upper).map(|draw| draw * above / upper.max(1)));
    let thinning = (0..=lower).map(|draw| {
        let passed = mass * draw as f64 / lower.max(1) as f64;
        let rank = (depth * passed / (depth - passed)).round() as usize;
        above + rank.clamp(draw, below - (lower - draw))
    });
    for (edges, band_draws) in [even, thinning.collect()].into_iter().zip(BAND_DRAWS) {
        let draws = edges.len() - 1;
        let parts = draws.div_ceil(band_draws);
        for part in 0..parts {
            let [first, last] = [part, part + 1].map(|part| part * draws / parts);
            bands.push((edges[first]..edges[last], last - first));
        }
    }
    let mut strata = Vec::new();
    for (band, draws) in bands {
        sort_by(&mut rows[band.clone()], |a, b| {
            (a.file.cmp(&b.file)).then(a.start.total_cmp(&b.start))
        });
        let edge = |draw: usize| band.start + draw * band.len() / draws;
        strata.extend((0..draws).map(|draw| edge(draw)..edge(draw + 1)));
    }
    strata
}
