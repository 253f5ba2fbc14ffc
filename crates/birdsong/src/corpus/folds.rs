//! Splits a corpus for cross-validation.

use std::collections::{BTreeMap, HashSet};

use super::Corpus;
use super::annotated::Annotated;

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

/// The folds of recordings whose labels are the classes. Labels share recordings, so all marked
/// recordings are dealt as one class.
pub(crate) fn split_marked(recordings: &[Annotated], count: usize) -> Vec<Vec<usize>> {
    let has_marks = |recording: &&Annotated| !recording.marks().is_empty();
    let marked_groups: HashSet<_> = recordings
        .iter()
        .filter(has_marks)
        .filter_map(Annotated::group)
        .collect();
    let members = recordings.iter().map(|recording| {
        let group = recording.group();
        let teaches =
            has_marks(&recording) || group.is_some_and(|group| marked_groups.contains(group));
        Member {
            class: teaches.then_some(0),
            group,
        }
    });
    split(members, count)
}

impl Corpus {
    /// Up to `count` folds of indices into [`Corpus::examples`], with each class spread evenly.
    ///
    /// Within a class, the examples of one group share a fold, so no recordist is on both sides
    /// for a species. A class with a single example or group is in no fold: it stays in training.
    ///
    /// Where labels are the classes, the indices are those of [`Corpus::annotated`].
    pub fn folds(&self, count: usize) -> Vec<Vec<usize>> {
        if self.examples.is_empty() {
            return split_marked(&self.others, count);
        }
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
