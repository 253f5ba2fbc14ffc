//! Splits a corpus for cross-validation.

use std::collections::BTreeMap;

use super::Corpus;

impl Corpus {
    /// Up to `count` folds of indices into [`Corpus::examples`], with each class spread evenly.
    ///
    /// Within a class, the examples of one group share a fold, so no recordist is on both sides
    /// for a species. A class with a single example or group is in no fold: it stays in training.
    pub fn folds(&self, count: usize) -> Vec<Vec<usize>> {
        let mut folds = vec![Vec::new(); count.max(2)];
        let mut units_by_class = vec![BTreeMap::<_, Vec<usize>>::new(); self.classes.len()];
        for (index, example) in self.examples.iter().enumerate() {
            units_by_class[example.class]
                .entry(example.group().ok_or(index))
                .or_default()
                .push(index);
        }
        let mut next = 0;
        for units in units_by_class.into_iter().filter(|units| units.len() > 1) {
            for unit in units.into_values() {
                folds[next].extend(unit);
                next = (next + 1) % folds.len();
            }
        }
        folds.retain(|fold| !fold.is_empty());
        folds
    }
}

#[cfg(test)]
mod tests {
    use crate::{Corpus, FrontEnd, Recording};

    #[test]
    fn folds_keep_a_group_together_and_leave_every_class_an_example() {
        let mut corpus = Corpus::default();
        let examples = [
            ("a", "ann"),
            ("a", "bo"),
            ("a", "ann"),
            ("a", "cy"),
            ("b", "ann"),
            ("b", "ann"),
            ("c", "bo"),
        ];
        for (class, group) in examples {
            corpus
                .add(
                    class,
                    Recording::new(group, &[0.0; 2400], 24_000, FrontEnd::default()).unwrap(),
                )
                .unwrap();
        }
        assert_eq!(corpus.folds(2), [vec![0, 2, 4], vec![1, 3, 5]]);
        corpus.set_groups(|example| Some(example.original().name().to_owned()));
        assert_eq!(corpus.folds(4), [vec![0, 2], vec![1], vec![3]]);
        assert_eq!(corpus.without(&[0, 2]).unwrap().examples().len(), 5);
        assert!(corpus.without(&[6]).is_err());
    }
}
