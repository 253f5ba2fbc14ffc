use maybe_rayon::prelude::*;

use crate::error::require;
use crate::{Counts, Error, LinearSvm, RankNormaliser, Result, SparseVector, SvmSettings};

const MAX_WEIGHTS: usize = 1 << 28;
/// The most negative examples that one class trains against. With all of them, training time would
/// grow as classes × examples.
const MAX_NEGATIVES: usize = 1000;

/// Classifies sequences by their n-grams (Graciarena et al., §4). Counts become frequencies, which
/// are rank-normalised, and a linear SVM scores each class against the others and the background.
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
    /// background: it is a negative example for every class. A class that has only empty examples
    /// therefore scores low on everything. If a class has more than 1000 negative examples, it
    /// trains against the 1000 that are most like it.
    ///
    /// # Errors
    ///
    /// If a class up to the highest has no example, a setting is out of range, or classes ×
    /// different n-grams exceeds 2²⁸.
    pub fn train<'a>(
        examples: impl IntoIterator<Item = (&'a Counts, Option<usize>)>,
        settings: SvmSettings,
    ) -> Result<Self> {
        // An empty background example is added, so that silence scores low in every class and a
        // single class has a negative example.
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
            let examples: Vec<_> = vectors
                .iter()
                .zip(frequencies.iter().zip(&labels).map(is_own))
                .collect();
            let examples = with_hardest_negatives(examples, ranks.ngrams().len(), MAX_NEGATIVES);
            Ok(settings.train(&examples)?.svm)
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

/// Keeps the positive examples, one empty negative, and the `max_negatives` negatives with the
/// largest dot product with the sum of the positives. The others seldom become support vectors.
fn with_hardest_negatives(
    examples: Vec<(&SparseVector, bool)>,
    dimensions: usize,
    max_negatives: usize,
) -> Vec<(&SparseVector, bool)> {
    if examples.iter().filter(|example| !example.1).count() <= max_negatives {
        return examples;
    }
    let (mut kept, negatives): (Vec<_>, Vec<_>) =
        examples.into_iter().partition(|example| example.1);
    let mut sum = vec![0.0f32; dimensions];
    for (feature, value) in kept.iter().flat_map(|example| example.0.iter()) {
        sum[feature] += value;
    }
    kept.extend(negatives.iter().find(|example| example.0.iter().len() == 0));
    let mut ranked: Vec<_> = negatives
        .into_iter()
        .map(|example| (example.0.dot(&sum), example))
        .collect();
    ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
    kept.extend(
        ranked
            .into_iter()
            .take(max_negatives)
            .map(|(_, example)| example),
    );
    kept
}

/// The feature vector: the ranks, scaled to unit length with an equal norm for each n-gram order.
/// Otherwise the many long n-grams would outweigh the short ones, and a longer sequence would have
/// larger scores.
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
        let examples = vec![(&far, false), (&own, true), (&near, false), (&empty, false)];
        assert_eq!(with_hardest_negatives(examples.clone(), 2, 3), examples);
        assert_eq!(
            with_hardest_negatives(examples, 2, 1),
            [(&own, true), (&empty, false), (&near, false)]
        );
    }
}
