mod models;
mod transcriptions;

use birdsong_duration::DurationTraining;
use birdsong_io::Segment;
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::augment::synthetic;
use crate::corpus::Corpus;
use crate::corpus::marks::{Mark, MarkKind};
use crate::error::Error;
use crate::progress::Progress;
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;
use crate::systems::recogniser::{Fold, score_tests};
use crate::systems::recogniser::{Recogniser, Trainer};

/// Hertz and milliseconds. A pitch of zero is a rest.
type Notes = [(f32, usize)];

const RISING: &Notes = &[
    (2000.0, 120),
    (0.0, 80),
    (3000.0, 200),
    (0.0, 60),
    (4200.0, 100),
];
const FALLING: &Notes = &[
    (4200.0, 100),
    (0.0, 60),
    (3000.0, 200),
    (0.0, 80),
    (2000.0, 120),
];
/// The pitches of `RISING`, in another rhythm.
const LIMPING: &Notes = &[
    (2000.0, 220),
    (0.0, 40),
    (3000.0, 80),
    (0.0, 160),
    (4200.0, 120),
];

/// The notes in faint hiss, after and before a rest of `rest` milliseconds.
fn sung(notes: &Notes, rest: usize) -> Recording {
    let all = [&[(0.0, rest)], notes, &[(0.0, rest)]].concat();
    let pitch_hz: Vec<f32> = all
        .iter()
        .flat_map(|&(hz, length)| vec![hz; length])
        .collect();
    let volume: Vec<f32> = pitch_hz
        .iter()
        .map(|&hz| if hz > 0.0 { 0.3 } else { 0.0 })
        .collect();
    let mut samples = birdsong_dsp::synthesise(&pitch_hz, &volume, 1000.0, 24_000).unwrap();
    let mut random = ChaCha12Rng::seed_from_u64(samples.len() as u64);
    samples
        .iter_mut()
        .for_each(|sample| *sample += random.random_range(-0.01..0.01f32));
    Recording::new("song", &samples, 24_000, FrontEnd::default()).unwrap()
}

fn corpus_of(classes: &[&Notes], rest: usize) -> Corpus {
    let mut corpus = Corpus::default();
    for (class, notes) in classes.iter().enumerate() {
        corpus
            .add(&format!("bird {class}"), sung(notes, rest))
            .unwrap();
    }
    corpus
}

fn marked(recording: Recording, labels: &[(f64, f64, &str)]) -> Corpus {
    let mark = |&(start, end, label): &(f64, f64, &str)| {
        Mark::from_segment(
            &Segment::new(start, end, label),
            FrontEnd::default(),
            recording.samples().len(),
        )
    };
    let (mut corpus, marks) = (Corpus::default(), labels.iter().map(mark).collect());
    corpus.add_marked("owl", recording, marks).unwrap();
    corpus
}

fn train(tune: &Tune, corpus: &Corpus) -> TuneModel {
    tune.train(corpus, Progress::SILENT).unwrap()
}

fn scores(model: &TuneModel, recording: &Recording) -> Vec<f64> {
    model
        .score(recording)
        .unwrap()
        .iter()
        .map(|class| class.score)
        .collect()
}

fn best(model: &TuneModel, recording: &Recording) -> usize {
    let scores = scores(model, recording);
    (0..scores.len())
        .max_by(|&one, &other| scores[one].total_cmp(&scores[other]))
        .unwrap()
}

fn whole_calls() -> Tune {
    Tune {
        excerpt_seconds: Vec::new(),
        ..Tune::default()
    }
}

fn repeated(rounds: usize) -> Vec<(f32, usize)> {
    [(3000.0, 100), (0.0, 100)].repeat(rounds)
}

#[test]
fn a_higher_and_slower_song_is_found_among_others_and_aligned() {
    let model = train(&whole_calls(), &corpus_of(&[RISING, FALLING], 500));
    let changed: Vec<_> = RISING
        .iter()
        .map(|&(hz, length)| (1.07 * hz, length * 115 / 100))
        .collect();
    let recording = sung(
        &[LIMPING, &[(0.0, 2380)], &changed, &[(0.0, 900)], FALLING].concat(),
        1000,
    );
    let evidence = model
        .score(&recording)
        .unwrap()
        .swap_remove(0)
        .evidence
        .unwrap();
    let [start, end] =
        [evidence.samples.start, evidence.samples.end].map(|sample| sample as f64 / 24_000.0);
    assert!(
        (start - 4.0).abs() < 0.045 && (end - 4.644).abs() < 0.045,
        "{start} to {end}"
    );

    let alignment = model.align(&recording, evidence.model).unwrap().unwrap();
    assert!(
        alignment.transposition_octaves > 0.0 && alignment.stretch > 1.0,
        "{alignment:?}"
    );
    let middle = alignment
        .states
        .iter()
        .find(|state| state.seconds.contains(&4.35))
        .unwrap();
    assert!(
        (middle.pitch_hz.unwrap() / 3210.0 - 1.0).abs() < 0.03,
        "{middle:?}"
    );
    assert!(model.align(&recording, 2).is_err());
}

#[test]
fn the_short_cuts_find_what_the_exhaustive_search_finds() {
    let corpus = synthetic::corpus(3, 2, 1).unwrap();
    let scoring = Scoring::Anywhere(Search {
        exhaustive: true,
        ..Search::default()
    });
    let [fast, full] = [
        Tune::default(),
        Tune {
            scoring,
            ..Tune::default()
        },
    ]
    .map(|tune| train(&tune, &corpus));
    for species in 0..3 {
        let recording = synthetic::recording(species, 77).unwrap();
        assert_eq!(
            [best(&fast, &recording), best(&full, &recording)],
            [species; 2]
        );
        let (fast, full) = (
            scores(&fast, &recording)[species],
            scores(&full, &recording)[species],
        );
        assert!((fast - full).abs() < 0.1 * full, "{fast} against {full}");
    }
}

#[test]
fn quarter_second_clips_and_silence_get_sensible_scores() {
    let (up, down): (&Notes, &Notes) =
        (&[(3000.0, 80), (5000.0, 80)], &[(5000.0, 80), (3000.0, 80)]);
    let silence = Recording::new("silence", &[0.0; 1200], 24_000, FrontEnd::default()).unwrap();
    for tune in [Tune::default(), Tune::thesis()] {
        let model = train(&tune, &corpus_of(&[up, down], 45));
        assert_eq!(
            [best(&model, &sung(up, 30)), best(&model, &sung(down, 60))],
            [0, 1]
        );
        assert_eq!(model.call_models()[0].frame_rate, 200.0);
        let alone = train(&tune, &corpus_of(&[up], 45));
        let (own, other, nothing) = (
            scores(&alone, &sung(up, 30))[0],
            scores(&alone, &sung(down, 30))[0],
            scores(&alone, &silence)[0],
        );
        assert!(
            own > other && own > nothing && nothing.is_finite(),
            "{own} {other} {nothing}"
        );
    }
    let mut corpus = corpus_of(&[up], 45);
    corpus.add("mute", silence).unwrap();
    assert!(
        Tune::default()
            .train(&corpus, Progress::SILENT)
            .unwrap_err()
            .to_string()
            .starts_with("mute: ")
    );
}

#[test]
fn held_out_scores_are_close_to_those_of_training_again() {
    let corpus = synthetic::corpus(3, 3, 5).unwrap();
    let folds = corpus.folds(3);
    let (model, shared) = Tune::default()
        .train_with_folds(
            &corpus,
            &Vec::from_iter(folds.iter().map(|fold| Fold::of(&corpus, fold))),
            Progress::SILENT,
        )
        .unwrap();
    let recording = corpus.examples()[0].original();
    assert_eq!(
        scores(&model, recording),
        scores(&train(&Tune::default(), &corpus), recording)
    );
    let score = |fold: &Vec<usize>| {
        score_tests(
            &train(&Tune::default(), &corpus.without(fold).unwrap()),
            &corpus,
            &Fold::of(&corpus, fold),
        )
        .unwrap()
    };
    let again: Vec<_> = folds.iter().flat_map(score).collect();
    // Only the background, which uses no labels, has heard the fold.
    let pairs = || shared.iter().flatten().zip(again.iter().flatten());
    assert!(
        pairs().count() == 27
            && pairs().all(|(shared, again)| (shared - again).abs() < 0.4 + 0.25 * again.abs()),
        "{shared:?} {again:?}"
    );
}

#[test]
fn a_held_out_recording_teaches_its_class_nothing() {
    let mut corpus = corpus_of(&[RISING, LIMPING], 300);
    corpus.add("bird 0", sung(FALLING, 300)).unwrap();
    let (model, held_out) = whole_calls()
        .train_with_folds(&corpus, &[Fold::of(&corpus, &[2])], Progress::SILENT)
        .unwrap();
    let learned = scores(&model, corpus.examples()[2].original())[0];
    assert!(held_out[0][0] + 1.0 < learned, "{held_out:?} {learned}");
}

#[test]
fn a_saved_model_with_counted_rounds_and_optional_notes_scores_the_same() {
    let tune = Tune {
        repetition: Repetition::Counted,
        optional_notes: true,
        states: States::Simple,
        ..whole_calls()
    };
    let corpus = corpus_of(&[RISING, &repeated(3)], 100);
    let model = crate::Fusion::of([crate::System::from(tune)])
        .train(&corpus, Progress::SILENT)
        .unwrap();
    let (file, recording) = (tempfile::NamedTempFile::new().unwrap(), sung(RISING, 50));
    model.save(&file).unwrap();
    let loaded = crate::Identifier::load(&file).unwrap();
    assert_eq!(
        scores(loaded.tune().unwrap(), &recording),
        scores(model.tune().unwrap(), &recording)
    );
}
