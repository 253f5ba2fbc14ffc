//! Splits a corpus for cross-validation.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Corpus;
use super::annotated::Annotated;
use super::example::Example;

/// What the splitter knows of one recording.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member<'a> {
    /// Its class, if it has one. Each class is spread over the folds.
    pub class: Option<usize>,
    /// Within a class, the members of one group share a fold.
    pub group: Option<&'a str>,
}

/// Assigns the members' indices to up to `count` folds, each of which gets a member with a class. A
/// class with a single member or group is in no fold, so it is always trained on.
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

/// The folds of recordings whose labels are the classes. One recording may hold several labels, so
/// all marked recordings are treated as one class.
pub(crate) fn split_marked(recordings: &[Annotated], count: usize) -> Vec<Vec<usize>> {
    let has_marks = |recording: &&Annotated| !recording.marks().is_empty();
    let marked_groups: HashSet<_> = recordings
        .iter()
        .filter(has_marks)
        .filter_map(Annotated::group)
        .collect();
    let members = recordings.iter().map(|recording| {
        let group = recording.group();
        let has_class =
            has_marks(&recording) || group.is_some_and(|group| marked_groups.contains(group));
        Member {
            class: has_class.then_some(0),
            group,
        }
    });
    split(members, count)
}

impl Corpus {
    /// Up to `count` folds of indices into [`Corpus::examples`], with each class spread evenly.
    ///
    /// Within a class, the examples of one group share a fold, so no recordist's recordings of a
    /// species are in both training and test. A class with a single example or group is in no fold,
    /// so it is always trained on. Examples that come from the same sound share a fold too, and so
    /// do [copies](Self::copies).
    ///
    /// Where labels are the classes, the indices are those of [`Corpus::annotated`].
    pub fn folds(&self, count: usize) -> Vec<Vec<usize>> {
        if self.examples.is_empty() {
            return split_marked(&self.others, count);
        }
        let (units, sizes) = (self.units(), self.class_sizes());
        // A unit that holds several classes is sorted under the rarest, since that one most needs
        // to be spread over the folds.
        let mut rarest = vec![(usize::MAX, 0); units.len()];
        for (example, &unit) in self.examples.iter().zip(&units) {
            rarest[unit] = rarest[unit].min((sizes[example.class], example.class));
        }
        let is_mixed = self.by_sound().len() < self.examples.len();
        let name = |&unit: &usize| {
            let group = self.examples[unit].group().unwrap_or_default();
            format!("{:09} {group}\0{unit:09}", rarest[unit].1)
        };
        let names = Vec::from_iter(units.iter().map(name));
        let members = (self.examples.iter().zip(&names)).map(|(example, name)| Member {
            class: Some(if is_mixed { 0 } else { example.class }),
            group: Some(name),
        });
        let mut folds = split(members, count);
        for fold in &mut folds {
            let mut left = sizes.clone();
            (fold.iter()).for_each(|&index| left[self.examples[index].class] -= 1);
            // If the fold holds all of a class's examples, one unit of that class is returned to
            // training.
            while let Some(&last) = fold.iter().find(|&&at| left[self.examples[at].class] == 0) {
                for back in fold.extract_if(.., |index| units[*index] == units[last]) {
                    left[self.examples[back].class] += 1;
                }
            }
        }
        folds.retain(|fold| !fold.is_empty());
        folds
    }

    /// Adds the background to `folds`, as indices into [`recordings`](Self::recordings). A window
    /// joins the fold that holds its own recording's examples, if there is just one. The rest go to
    /// each fold in turn.
    pub(crate) fn assign_background(&self, folds: &mut [Vec<usize>]) {
        let mut fold_of = HashMap::new();
        for (number, fold) in folds.iter().enumerate() {
            for example in fold.iter().map(|&index| &self.examples[index]) {
                let known = fold_of
                    .entry(example.original().name())
                    .or_insert(Some(number));
                *known = known.filter(|&known| known == number);
            }
        }
        let background = (self.examples.len()..).zip(self.background());
        for ((index, sound), turn) in background.zip((0..folds.len()).cycle()) {
            let own = fold_of.get(sound.name()).copied().flatten();
            folds[own.unwrap_or(turn)].push(index);
        }
    }

    /// Groups the examples into units that must share a fold, by union-find. Returns, for each
    /// example, the index of the first example in its unit.
    fn units(&self) -> Vec<usize> {
        let mut links = self.copies();
        let sounds = self.by_sound().into_iter();
        links.extend(sounds.flat_map(|own| own.clone().map(move |index| (own.start, index))));
        // A soundscape's pieces stay together, unless their class is in no other recording.
        fn origin(example: &Example) -> Option<&str> {
            let name = example.is_soundscape.then(|| example.original().name());
            example.group().or(name)
        }
        let mut origins = vec![HashSet::new(); self.classes.len()];
        for example in &self.examples {
            origins[example.class].insert(origin(example));
        }
        let mut firsts = HashMap::new();
        for (index, example) in self.examples.iter().enumerate() {
            let key = match example.is_soundscape && origins[example.class].len() == 1 {
                true => Some(example.short_name()),
                false => origin(example),
            };
            if key.is_some() {
                links.push((*firsts.entry((example.class, key)).or_insert(index), index));
            }
        }

        let mut units = Vec::from_iter(0..self.examples.len());
        for (one, other) in links {
            let [one, other] = [one, other].map(|mut index| {
                while units[index] != index {
                    (units[index], index) = (units[units[index]], units[index]);
                }
                index
            });
            units[one.max(other)] = one.min(other);
        }
        for index in 0..units.len() {
            units[index] = units[units[index]];
        }
        units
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
