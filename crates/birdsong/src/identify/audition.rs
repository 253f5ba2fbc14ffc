//! Finds the systems that earn their time on a corpus.

use super::training_set::TrainingSet;
use crate::corpus::Corpus;
use crate::error::{Error, Result};
use crate::learn::normalisation::Moments;
use crate::progress::Progress;
use crate::systems::recogniser::{HeldOutScores, Trainer, checked_folds};

/// A system must put right this share of the tests, less those that it spoils...
const MIN_GAIN: f64 = 0.03;
/// ...and lead by this many standard errors of a sign test, which chance seldom gives.
const MIN_LEAD: f64 = 2.0;
/// A larger corpus is tried on a part, which bounds the time.
const MAX_CLASSES: usize = 40;
const MAX_EXAMPLES: usize = 200;

/// The systems after the first that make the left-out answers clearly better, by their indices.
/// `first` holds the first system's scores for the tests of `set`.
///
/// A system that is chosen has to be trained again, on the whole corpus and with mixtures and other
/// sounds among its tests. Most are not chosen, and those are spared that work.
pub(super) fn audition<T: Trainer>(
    systems: &[T],
    given: &Corpus,
    set: &TrainingSet,
    first: &HeldOutScores,
    progress: Progress<'_>,
) -> Result<Vec<usize>> {
    let right = answers_right(&[first], &set.truth);
    if !is_clearly_better(&vec![true; right.len()], &right) {
        return Ok(Vec::new());
    }
    let part = part_of(given)
        .map(|part| TrainingSet::new(&part))
        .transpose()?;
    let set = part.as_ref().unwrap_or(set);
    let mut tried = Vec::new();
    for (index, system) in systems.iter().enumerate() {
        if index == 0 && part.is_none() {
            tried.push((index, first.clone()));
            continue;
        }
        match checked_folds(system, &set.corpus, &set.folds, progress) {
            // A system that finds nothing to learn in these recordings has not earned a place.
            Err(Error::NotEnoughData(_)) if index > 0 => {}
            outcome => tried.push((index, outcome?.1)),
        }
    }
    let scores = Vec::from_iter(tried.iter().map(|(_, scores)| scores));
    Ok(choose(&scores, &set.truth)
        .into_iter()
        .skip(1)
        .map(|place| tried[place].0)
        .collect())
}

fn part_of(corpus: &Corpus) -> Option<Corpus> {
    let classes = corpus.classes().len();
    if classes <= MAX_CLASSES && corpus.examples().len() <= MAX_EXAMPLES {
        return None;
    }
    let step = classes.div_ceil(MAX_CLASSES);
    let mut room = vec![MAX_EXAMPLES / classes.div_ceil(step); classes];
    Some(corpus.filtered(|example| {
        let room = &mut room[example.class()];
        let is_taken = example.class() % step == 0 && *room > 0;
        *room -= usize::from(is_taken);
        is_taken
    }))
}

/// Starts from the first system, and adds the best of the others while that is clearly better.
fn choose(scores: &[&HeldOutScores], truth: &[Vec<usize>]) -> Vec<usize> {
    let right_with = |chosen: &[usize]| {
        answers_right(
            &Vec::from_iter(chosen.iter().map(|&index| scores[index])),
            truth,
        )
    };
    let mut chosen = vec![0];
    loop {
        let (before, rest) = (
            right_with(&chosen),
            (0..scores.len()).filter(|index| !chosen.contains(index)),
        );
        let with = |index: usize| {
            let right = right_with(&[&chosen[..], &[index]].concat());
            is_clearly_better(&right, &before)
                .then(|| (right.iter().filter(|&&right| right).count(), index))
        };
        match rest.filter_map(with).max() {
            Some((_, index)) => chosen.push(index),
            None => return chosen,
        }
    }
}

/// Whether each test's class comes first when the systems count equally.
fn answers_right(systems: &[&HeldOutScores], truth: &[Vec<usize>]) -> Vec<bool> {
    let is_right = |(test, classes): (usize, &Vec<usize>)| {
        let mut sums = vec![0.0; systems[0][test].len()];
        for scores in systems.iter().map(|system| &system[test]) {
            let standardised = Moments::of(scores).z_norm().apply_to_all(scores);
            sums.iter_mut()
                .zip(standardised)
                .for_each(|(sum, score)| *sum += score);
        }
        sums.iter().filter(|&&sum| sum >= sums[classes[0]]).count() == 1
    };
    truth.iter().enumerate().map(is_right).collect()
}

fn is_clearly_better(new: &[bool], old: &[bool]) -> bool {
    let count = |pair: (bool, bool)| {
        new.iter()
            .zip(old)
            .filter(|&(&new, &old)| (new, old) == pair)
            .count() as f64
    };
    let (mended, spoilt) = (count((true, false)), count((false, true)));
    mended - spoilt > (MIN_GAIN * new.len() as f64).max(MIN_LEAD * (mended + spoilt).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    fn system(separation: f32, tests: usize, seed: u64) -> HeldOutScores {
        let mut rng = Rng::new(seed);
        let mut score =
            |class: usize| f64::from(rng.around(1.0) + separation * f32::from(class == 0));
        (0..tests)
            .map(|_| (0..10).map(&mut score).collect())
            .collect()
    }

    #[test]
    fn a_system_joins_only_on_clear_evidence() {
        let chosen = |tests| {
            let [first, useless, good] = [(1.5, 1), (0.0, 2), (1.5, 3)]
                .map(|(separation, seed)| system(separation, tests, seed));
            choose(&[&first, &useless, &good], &vec![vec![0]; tests])
        };
        assert_eq!((chosen(400), chosen(6)), (vec![0, 2], vec![0]));
    }
}
