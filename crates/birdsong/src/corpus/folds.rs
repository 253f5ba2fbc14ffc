//! Splits a corpus for cross-validation.

use std::collections::BTreeMap;

use super::Corpus;

/// What the splitter knows of one recording.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member<'a> {
    /// The class that it teaches, if any. Each class is spread over the folds.
    pub class: Option<usize>,
    /// Within a class, the members of one group share a fold.
    pub group: Option<&'a str>,
}

/// Deals the members' indices into up to `count` folds, each of which tests some class. A class
/// with a single member or group is in no fold: it stays in training.
pub(crate) fn split<'a>(
    members: impl IntoIterator<Item = Member<'a>>,
    count: usize,
) -> Vec<Vec<usize>> {
    let mut units_by_class = BTreeMap::<_, BTreeMap<_, Vec<usize>>>::new();
    for (index, Member { class, group }) in members.into_iter().enumerate() {
        let units = units_by_class.entry(class).or_default();
        units.entry(group.ok_or(index)).or_default().push(index);
    }
    let (mut units, mut without_class) = (Vec::new(), Vec::new());
    for (class, own) in units_by_class {
        match class {
            None => without_class.extend(own.into_values()),
            Some(_) if own.len() > 1 => units.extend(own.into_values()),
            Some(_) => {}
        }
    }
    let mut folds = vec![Vec::new(); count.max(2).min(units.len())];
    let turns = (0..folds.len()).cycle();
    for (unit, fold) in units.into_iter().chain(without_class).zip(turns) {
        folds[fold].extend(unit);
    }
    folds
}

impl Corpus {
    /// Up to `count` folds of indices into [`Corpus::examples`], with each class spread evenly.
    ///
    /// Within a class, the examples of one group share a fold, so no recordist is on both sides
    /// for a species. A class with a single example or group is in no fold: it stays in training.
    pub fn folds(&self, count: usize) -> Vec<Vec<usize>> {
        let members = self.examples.iter().map(|example| Member {
            class: Some(example.class()),
            group: example.group(),
        });
        split(members, count)
    }
}

#[cfg(test)]
mod tests {
    use crate::corpus::Corpus;
    use crate::sound::front_end::FrontEnd;
    use crate::sound::recording::Recording;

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
