use rayon::prelude::*;

use crate::error::require;
use crate::{Counts, Error, LinearSvm, RankNormaliser, Result, SparseVector, SvmSettings};

const MAX_WEIGHTS: usize = 1 << 28;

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
    /// Learns classes numbered from zero. An example with no class, or with no n-grams, is
    /// background and counts against them all.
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
            Ok(settings.train(&sides)?.svm)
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
