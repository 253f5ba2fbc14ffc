//! Finds examples that are copies of each other: the same sound at another level, with a little
//! noise added, or in another file format.

use std::collections::BTreeMap;

use nalgebra::{DVector, DVectorView};

use super::Corpus;
use crate::sample::even_sample;

/// A quick first comparison uses this many evenly spaced samples.
const PROBES: usize = 512;
/// The least correlation of two copies. Separate recordings of one bird never come near it, since
/// their waveforms are not in phase.
const MIN_CORRELATION: f32 = 0.95;

impl Corpus {
    /// Pairs of indices into [`examples`](Self::examples): an example, and a later one of the same
    /// class and length whose waveform is nearly the same. Such copies are kept in one fold.
    ///
    /// ```
    /// use birdsong::{FrontEnd, Recording, synthetic};
    ///
    /// let mut corpus = synthetic::corpus(1, 2, 1)?;
    /// let samples = corpus.examples()[1].original().samples();
    /// let quieter = Vec::from_iter(samples.iter().map(|sample| sample / 3.0));
    /// let copy = Recording::new("quieter", &quieter, 24_000, FrontEnd::default())?;
    /// corpus.add(&synthetic::name(0), copy)?;
    /// assert_eq!(corpus.copies(), [(1, 2)]);
    /// # Ok::<(), birdsong::Error>(())
    /// ```
    pub fn copies(&self) -> Vec<(usize, usize)> {
        let samples = |index: usize| self.examples[index].original().samples();
        let whole = |index: usize| DVectorView::from_slice(samples(index), samples(index).len());
        let mut originals = BTreeMap::<_, Vec<(usize, DVector<f32>)>>::new();
        let mut pairs = Vec::new();
        for (index, example) in self.examples.iter().enumerate() {
            let probes = DVector::from_vec(even_sample(samples(index), PROBES).copied().collect());
            let alike = originals.entry((example.class, samples(index).len()));
            let alike = alike.or_default();
            let is_original = |(other, theirs): &&(usize, DVector<f32>)| {
                is_copy(theirs.as_view(), probes.as_view()) && is_copy(whole(*other), whole(index))
            };
            match alike.iter().find(is_original) {
                Some((original, _)) => pairs.push((*original, index)),
                None => alike.push((index, probes)),
            }
        }
        pairs
    }
}

/// Compares by Pearson's correlation, so that a shared DC offset does not count as similarity.
fn is_copy(one: DVectorView<'_, f32>, other: DVectorView<'_, f32>) -> bool {
    let [one, other] = [one, other].map(|samples| samples.add_scalar(-samples.mean()));
    one.dot(&other).abs() > MIN_CORRELATION * (one.dot(&one) * other.dot(&other)).sqrt()
}
