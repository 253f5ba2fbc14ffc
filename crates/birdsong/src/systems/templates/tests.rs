use approx::assert_relative_eq;

use super::{Dtw, Notes, SongSpectrogram};
use crate::augment::synthetic;
use crate::corpus::Corpus;
use crate::error::Error;
use crate::progress::Progress;
use crate::rng::Rng;
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;
use crate::systems::System;
use crate::systems::recogniser::{Fold, score_tests};
use crate::systems::recogniser::{Recogniser, Trainer};

fn systems() -> [System; 2] {
    [Dtw::default().into(), Notes::default().into()]
}

/// Two seconds of near silence, with a sweep of 0.2 s at `start`.
fn sweep(start: f64, from_hz: f64, to_hz: f64) -> Recording {
    let sample = |index: u32| {
        let time = f64::from(index) / 24_000.0 - start;
        let cycles = time * (from_hz + (to_hz - from_hz) * time / 0.4);
        let hiss =
            1e-4 * f64::from(index.wrapping_mul(index).wrapping_mul(2_654_435_761) >> 24) / 256.0;
        (hiss + f64::from((0.0..0.2).contains(&time)) * (std::f64::consts::TAU * cycles).sin())
            as f32
    };
    Recording::new(
        "sweep",
        &Vec::from_iter((0..48_000).map(sample)),
        24_000,
        FrontEnd::default(),
    )
    .unwrap()
}

fn silence() -> Recording {
    Recording::new("silence", &[0.0; 2400], 24_000, FrontEnd::default()).unwrap()
}

fn sweeps() -> Corpus {
    let mut corpus = Corpus::default();
    corpus.add("rising", sweep(0.5, 3000.0, 4000.0)).unwrap();
    corpus.add("falling", sweep(0.5, 4000.0, 3000.0)).unwrap();
    corpus
}

#[test]
fn one_example_is_enough_to_name_a_call_and_say_where_it_is() {
    for system in systems() {
        let model = system.train(&sweeps(), Progress::SILENT).unwrap();
        let scores = model.score(&sweep(1.3, 4050.0, 3020.0)).unwrap();
        assert!(
            scores[1].score > scores[0].score + 1.0,
            "{system}: {scores:?}"
        );
        let samples = &scores[1].evidence.as_ref().unwrap().samples;
        assert!(
            samples.start.abs_diff(31_200) < 1500 && samples.end.abs_diff(36_000) < 1500,
            "{system}: {samples:?}"
        );

        let quiet = model.score(&silence()).unwrap();
        assert!(
            quiet
                .iter()
                .all(|class| class.score <= 0.0 && class.evidence.is_none()),
            "{system}: {quiet:?}"
        );
    }
}

#[test]
fn a_fold_scores_as_if_it_had_been_left_out_of_training() {
    let (corpus, fold) = (synthetic::corpus(3, 2, 1).unwrap(), vec![0, 3]);
    for system in systems() {
        let (_, shared) = system
            .train_with_folds(&corpus, &[Fold::of(&corpus, &fold)], Progress::SILENT)
            .unwrap();
        let alone = system
            .train(&corpus.without(&fold).unwrap(), Progress::SILENT)
            .unwrap();
        let expected = score_tests(&alone, &corpus, &Fold::of(&corpus, &fold)).unwrap();
        assert_relative_eq!(&shared.concat()[..], &expected.concat()[..], epsilon = 1e-9);
    }
}

#[test]
fn a_silent_class_is_named() {
    let mut corpus = sweeps();
    corpus.add("mute", silence()).unwrap();
    for system in systems() {
        let error = system.train(&corpus, Progress::SILENT).unwrap_err();
        assert!(
            matches!(&error, Error::NotEnoughData(text) if text.starts_with("mute: ")),
            "{error}"
        );
    }
}

#[test]
fn a_song_a_semitone_higher_is_reported_as_that() {
    let semitone = 2f64.powf(1.0 / 12.0);
    let (low, high) = (
        sweep(0.5, 3000.0, 4000.0),
        sweep(1.0, 3000.0 * semitone, 4000.0 * semitone),
    );
    let comparison = Notes::default().compare(&low, &high).unwrap();
    assert!(
        comparison.alignment().trace.distance < 3.0,
        "{:?}",
        comparison.alignment()
    );
    assert_relative_eq!(
        12.0 * comparison.alignment().transposition.unwrap().mean,
        1.0,
        epsilon = 0.1
    );
    assert!(
        Notes::default()
            .compare(&low, &silence())
            .unwrap_err()
            .to_string()
            .starts_with("silence: ")
    );
}

#[test]
fn a_faint_song_can_be_compared_and_noise_alone_cannot() {
    let mut rng = Rng::new(1);
    let mut in_noise = |gain: f32, song: Recording| {
        let samples = song.samples().iter().map(|x| gain * x + rng.around(0.1));
        SongSpectrogram::new(&song.with_samples(samples.collect()).unwrap())
    };
    let faint = in_noise(0.2, sweep(0.5, 3e3, 5e3)).unwrap();
    let [same, other] = [(3e3, 5e3), (5e3, 3e3)].map(|(from_hz, to_hz)| {
        let song = in_noise(0.2, sweep(1.0, from_hz, to_hz)).unwrap();
        faint.similarity(&song).unwrap()
    });
    assert!(same > other + 0.1, "{same} {other}");
    assert!(in_noise(0.0, sweep(0.5, 3e3, 5e3)).is_err());
}
