use maybe_rayon::prelude::*;

use crate::error::require;
use crate::{Counts, Error, LinearSvm, RankNormaliser, Result, SparseVector, SvmSettings};

const MAX_WEIGHTS: usize = 1 << 28;
/// With every negative, the SVMs' time would grow as classes × examples.
const MAX_NEGATIVES: usize = 1000;

/// Tells classes apart by their n-grams (Graciarena et al., §4): frequencies, then ranks, then a
/// linear SVM for each class against the others and the background.
///
/// The crate's front page has an example.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Classifier {
    ranks: RankNormaliser,
    machines: Vec<LinearSvm>,
}

impl Classifier {
    /// From the [`ranks`](Self::ranks) and [`machines`](Self::machines) of a trained one.
    pub fn new(ranks: RankNormaliser, machines: Vec<LinearSvm>) -> Self {
        Self { ranks, machines }
    }

    /// Learns classes numbered from zero. An example with no class, or with no n-grams, is
    /// background and counts against them all, so a class with only such examples accepts nothing.
    /// Of more than 1000 negatives, a class trains against those most like it.
    ///
    /// # Errors
    ///
    /// If a class up to the highest has no example, a setting is out of range, or classes ×
    /// different n-grams exceeds 2²⁸.
    pub fn train<'a>(
        examples: impl IntoIterator<Item = (&'a Counts, Option<usize>)>,
        settings: SvmSettings,
    ) -> Result<Self> {
        // The empty example keeps silence out of every class, and gives a lone class a negative.
        let (frequencies, labels): (Vec<Counts>, Vec<Option<usize>>) = examples
            .into_iter()
            .map(|(counts, class)| (counts.frequencies(), class))
            .chain([(Counts::default(), None)])
            .unzip();
        let last = *labels.iter().flatten().max().ok_or(Error::EmptyClass(0))?;
        if let Some(class) = (0..last).find(|&class| !labels.contains(&Some(class))) {
            return Err(Error::EmptyClass(class));
        }
        let ranks = RankNormaliser::fit(&frequencies);
        let weights = ranks.ngrams().len().saturating_mul(last + 1);
        require(
            weights <= MAX_WEIGHTS,
            "classes × n-grams",
            weights as f64,
            "at most 2^28; prune the counts",
        )?;

        let vectors: Vec<SparseVector> = frequencies
            .par_iter()
            .map(|counts| vector(&ranks, counts))
            .collect();
        let machine = |class: usize| {
            let is_own = |(counts, label): (&Counts, &Option<usize>)| {
                *label == Some(class) && !counts.is_empty()
            };
            let sides: Vec<_> = vectors
                .iter()
                .zip(frequencies.iter().zip(&labels).map(is_own))
                .collect();
            Ok(settings
                .train(&with_hardest_negatives(
                    sides,
                    ranks.ngrams().len(),
                    MAX_NEGATIVES,
                ))?
                .svm)
        };
        let machines = (0..=last)
            .into_par_iter()
            .map(machine)
            .collect::<Result<_>>()?;
        Ok(Self { ranks, machines })
    }

    /// Each class's score: near 1 for its own training examples, and near −1 for the others.
    pub fn scores(&self, counts: &Counts) -> Vec<f64> {
        let vector = vector(&self.ranks, &counts.frequencies());
        self.machines
            .iter()
            .map(|machine| machine.score(&vector))
            .collect()
    }

    /// The SVM of each class. Its weights are in the order of [`RankNormaliser::ngrams`].
    pub fn machines(&self) -> &[LinearSvm] {
        &self.machines
    }

    /// The ranks of the training examples' frequencies.
    pub fn ranks(&self) -> &RankNormaliser {
        &self.ranks
    }
}

/// Keeps the positives, the `max_negatives` nearest to their sum, and one empty negative. Those
/// farther off seldom become support vectors.
fn with_hardest_negatives(
    sides: Vec<(&SparseVector, bool)>,
    dimensions: usize,
    max_negatives: usize,
) -> Vec<(&SparseVector, bool)> {
    if sides.iter().filter(|side| !side.1).count() <= max_negatives {
        return sides;
    }
    let (mut kept, negatives): (Vec<_>, Vec<_>) = sides.into_iter().partition(|side| side.1);
    let mut sum = vec![0.0f32; dimensions];
    for (feature, value) in kept.iter().flat_map(|side| side.0.iter()) {
        sum[feature] += value;
    }
    kept.extend(negatives.iter().find(|side| side.0.iter().len() == 0));
    let mut ranked: Vec<_> = negatives
        .into_iter()
        .map(|side| (side.0.dot(&sum), side))
        .collect();
    ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
    kept.extend(ranked.into_iter().take(max_negatives).map(|(_, side)| side));
    kept
}

/// The ranks at unit length, shared equally between the orders. Otherwise the many long n-grams
/// would drown the short ones, and a longer sequence would have larger scores.
fn vector(ranks: &RankNormaliser, frequencies: &Counts) -> SparseVector {
    let mut vector = ranks.transform(frequencies);
    let order = |entry: &(u32, f32)| ranks.ngrams()[entry.0 as usize].order();
    let parts: Vec<_> = vector
        .entries
        .chunk_by_mut(|a, b| order(a) == order(b))
        .collect();
    let orders = parts.len() as f32;
    for part in parts {
        let length = (orders * part.iter().map(|entry| entry.1 * entry.1).sum::<f32>()).sqrt();
        part.iter_mut().for_each(|entry| entry.1 /= length);
    }
    vector
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_negatives_and_the_empty_one_are_kept() {
        let vector = |entries: &[(usize, f32)]| SparseVector::new(entries.iter().copied()).unwrap();
        let (own, far, empty) = (vector(&[(0, 1.0)]), vector(&[(1, 1.0)]), vector(&[]));
        let near = vector(&[(0, 0.6), (1, 0.8)]);
        let sides = vec![(&far, false), (&own, true), (&near, false), (&empty, false)];
        assert_eq!(with_hardest_negatives(sides.clone(), 2, 3), sides);
        assert_eq!(
            with_hardest_negatives(sides, 2, 1),
            [(&own, true), (&empty, false), (&near, false)]
        );
    }
}
