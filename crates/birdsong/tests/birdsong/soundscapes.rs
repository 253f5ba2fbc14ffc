//! Identifiers that learn from recordings whose labels are the classes.

use birdsong::evaluation::{Experiment, measure_identification};
use birdsong::io::{Presence, Segment};
use birdsong::systems::{Gmm, LocalPatches};
use birdsong::{
    Annotated, Corpus, FrontEnd, Fusion, Progress, Recogniser, Recording, Trainer, synthetic,
};

use crate::{small_default, unseen};

const RATE: u32 = 24_000;
const PIECE: usize = 5 * RATE as usize;
/// Species from this one on sing unmarked.
const CLASSES: usize = 3;

/// Five seconds in which the species sing at once.
fn chorus(species: &[usize], seed: u64) -> Vec<f32> {
    let mut samples = vec![0.0; PIECE];
    for &species in species {
        let songs = synthetic::recording(species, seed).unwrap();
        let songs = songs.samples().iter().cycle();
        (samples.iter_mut().zip(songs)).for_each(|(sum, sample)| *sum += sample);
    }
    samples
}

/// Several choruses in a row, with the classes marked.
fn soundscape(pieces: &[&[usize]], seed: u64) -> Annotated {
    let (mut samples, mut marks) = (Vec::new(), Vec::new());
    for (index, species) in (0u32..).zip(pieces) {
        samples.extend(chorus(species, 100 * seed + u64::from(index)));
        let start = 5.0 * f64::from(index);
        let marked = species.iter().filter(|&&species| species < CLASSES);
        marks.extend(
            marked.map(|&one| Segment::new(start + 0.3, start + 4.7, synthetic::name(one))),
        );
    }
    Annotated::from_samples(format!("site {seed}"), samples, RATE, marks).unwrap()
}

fn corpus_of(recordings: impl IntoIterator<Item = Annotated>) -> Corpus {
    let mut corpus = Corpus::default();
    (recordings.into_iter()).for_each(|recording| corpus.add_annotated(recording));
    corpus
}

const PIECES: [&[usize]; 7] = [&[0, 3], &[1], &[2, 4], &[0, 1], &[3], &[1, 2], &[4]];

#[test]
fn classes_are_learned_together_and_the_unmarked_birds_beside_them_are_not() {
    let corpus = corpus_of((0..3).map(|seed| soundscape(&PIECES, seed)));
    let identifier = small_default().train(&corpus, Progress::SILENT).unwrap();
    let expected = identifier.expectation().unwrap();
    assert_eq!((expected.recall().of, expected.background.of), (21, 6));

    let test = corpus_of([soundscape(&[&[0], &[0, 2], &[1], &[3], &[3, 4]], 9)]);
    let trials = measure_identification(&identifier, &test, Progress::SILENT).unwrap();
    let accepted = trials
        .trials
        .iter()
        .map(|trial| &trial.accepted_classes[..]);
    assert_eq!(
        Vec::from_iter(accepted),
        [&[0][..], &[0, 2], &[1], &[], &[]]
    );
    assert_eq!(trials.counts(None).f1(), Some(1.0));
    assert_eq!(trials.background_accepted(), Some(0.0));
}

#[test]
fn folds_keep_a_recording_together_unless_it_is_a_class_s_only_one() {
    let names = |corpus: &Corpus, fold: &Vec<usize>| {
        let mut names = Vec::from_iter(
            fold.iter()
                .map(|&at| corpus.examples()[at].original().name().to_owned()),
        );
        names.dedup();
        names.len()
    };
    let several = corpus_of((0..3).map(|seed| soundscape(&[&[0], &[0, 1], &[1]], seed)));
    let several = several.in_memory().unwrap();
    let folds = several.folds(4);
    assert!(
        folds.len() == 3
            && folds
                .iter()
                .all(|fold| fold.len() == 4 && names(&several, fold) == 1)
    );

    // Class 2 is in one piece, which therefore stays in training.
    let one = corpus_of([soundscape(&[&[0, 1], &[0], &[1, 2], &[1], &[3]], 0)]);
    let mut folds = one.in_memory().unwrap().folds(4);
    folds.sort();
    assert_eq!(folds, [vec![0, 1], vec![2], vec![5]]);
    let trials = Experiment::new(&one, None, Progress::SILENT)
        .run(&Gmm::default())
        .unwrap();
    assert_eq!((trials.trials.len(), trials.counts(None).marked), (4, 4));
}

#[test]
fn unlabelled_sound_teaches_what_is_common() {
    let mut corpus = synthetic::corpus(2, 2, 1).unwrap();
    let strangers = |corpus: &Corpus| {
        let model = LocalPatches { entries: 32 }
            .train(corpus, Progress::SILENT)
            .unwrap();
        let scores = (2..8).flat_map(|species| model.score(&unseen(species)).unwrap());
        scores.map(|class| class.score.abs()).sum::<f64>()
    };
    let before = strangers(&corpus);
    let survey = Vec::from_iter((0..18).flat_map(|index| chorus(&[2 + index % 6], index as u64)));
    corpus.add_annotated(Annotated::from_samples("survey", survey, RATE, Vec::new()).unwrap());
    let after = strangers(&corpus);
    assert!(after < 0.7 * before, "{after} against {before}");
}

#[test]
fn background_teaches_the_same_as_clips_and_joined_into_one_file() {
    let clip = |species, seed| chorus(&[species], seed)[..2 * RATE as usize].to_vec();
    let clips = Vec::from_iter((2..8).map(|species| clip(species, 1)));
    let scores = |background: &[Vec<f32>]| {
        let mut corpus = Corpus::default();
        for seed in 0..4 {
            let songs = Recording::new(
                "songs",
                &clip(seed % 2, seed as u64),
                RATE,
                FrontEnd::default(),
            );
            corpus
                .add(&synthetic::name(seed % 2), songs.unwrap())
                .unwrap();
        }
        for samples in background {
            let sound = Annotated::from_samples("others", &samples[..], RATE, Vec::new()).unwrap();
            corpus.add_annotated(sound.with_unmarked(Presence::Absent));
        }
        let identifier = Fusion::of([LocalPatches { entries: 16 }])
            .train(&corpus, Progress::SILENT)
            .unwrap();
        Vec::from_iter(
            (2..8).map(|species| identifier.identify(&unseen(species)).unwrap().remove(0)),
        )
    };
    let joined = scores(&[clips.concat()]);
    assert_eq!(joined, scores(&clips));
    assert!(joined.iter().all(|best| !best.accepted), "{joined:?}");
}
