use std::f32::consts::TAU;

use birdsong::evaluation::Experiment;
use birdsong::systems::Gmm;
use birdsong::{
    Corpus, Error, FrontEnd, Fusion, IdentifyOptions, Progress, Recording, Selection, System,
    Trainer, synthetic,
};
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::{IDENTIFIER, SPECIES, short_corpus, small, small_default, start_of, unseen, write};

fn sound(samples: &[f32]) -> Recording {
    Recording::new("sound", samples, 24_000, FrontEnd::default()).unwrap()
}

fn hiss(length: usize, seed: u64) -> Vec<f32> {
    let mut random = ChaCha12Rng::seed_from_u64(seed);
    (0..length)
        .map(|_| 0.02 * random.sample::<f32, _>(StandardNormal))
        .collect()
}

#[test]
fn unseen_songs_are_accepted_as_their_species_at_any_level() {
    for species in 0..SPECIES {
        let ranking = IDENTIFIER.identify(&unseen(species)).unwrap();
        assert_eq!(
            (ranking[0].class, ranking[0].accepted),
            (species, true),
            "{ranking:?}"
        );
        assert!(!ranking[1].accepted, "{ranking:?}");
        let quiet: Vec<f32> = unseen(species)
            .samples()
            .iter()
            .map(|sample| sample / 64.0)
            .collect();
        approx::assert_abs_diff_eq!(
            IDENTIFIER.identify(&sound(&quiet)).unwrap()[0].score,
            ranking[0].score,
            epsilon = 0.02
        );
    }
}

#[test]
fn two_birds_at_once_come_first() {
    let (one, other) = (unseen(1), unseen(3));
    let both = Vec::from_iter(
        one.samples()
            .iter()
            .zip(other.samples())
            .map(|(one, other)| one + other),
    );
    let ranking = IDENTIFIER.identify(&sound(&both)).unwrap();
    let mut first = [ranking[0].class, ranking[1].class];
    first.sort_unstable();
    assert_eq!((first, ranking[2].accepted), ([1, 3], false), "{ranking:?}");
}

#[test]
fn gusts_and_a_siren_are_no_bird() {
    let mut rumble = 0.0;
    let gusts = hiss(96_000, 5).into_iter().enumerate().map(|(n, hiss)| {
        rumble += 0.1 * (hiss - rumble);
        rumble * (1.0 + 40.0 * (n as f32 / 9000.0).sin().powi(4))
    });
    let siren = hiss(96_000, 6).into_iter().enumerate().map(|(n, hiss)| {
        let phase = TAU * 900.0 * n as f32 / 24_000.0 + 600.0 * (n as f32 / 8000.0).sin();
        hiss + (1..=4u8)
            .map(f32::from)
            .map(|partial| (partial * phase).sin() / partial)
            .sum::<f32>()
    });
    for samples in [Vec::from_iter(gusts), Vec::from_iter(siren)] {
        let best = IDENTIFIER.identify(&sound(&samples)).unwrap().remove(0);
        assert!(best.probability < 0.1, "{best:?}");
    }
}

#[test]
fn forward_selection_keeps_no_system_that_only_repeats_another() {
    let mut fusion = Fusion::of([Gmm::default(), Gmm::default()]);
    fusion.selection = Selection::Forward;
    let corpus = synthetic::corpus(3, 2, 1).unwrap();
    assert_eq!(
        fusion.train(&corpus, Progress::SILENT).unwrap().weights(),
        [1.0]
    );
}

#[test]
fn strangers_are_refused_about_as_often_as_training_expected() {
    let expected = IDENTIFIER.expectation().unwrap();
    assert_eq!((expected.recall().of, expected.strangers.of), (15, 15));
    assert!(
        expected.recall().count >= 13 && expected.strangers.count <= 3,
        "{expected:?}"
    );
    let is_accepted = |&species: &usize| IDENTIFIER.identify(&unseen(species)).unwrap()[0].accepted;
    assert!((SPECIES..SPECIES + 20).filter(is_accepted).count() <= 4);
}

#[test]
fn the_default_shows_where_a_bird_sang() {
    let quiet_then_song = [hiss(5 * 24_000, 7), unseen(2).samples().to_vec()].concat();
    let best = IDENTIFIER
        .identify(&sound(&quiet_then_song))
        .unwrap()
        .remove(0);
    assert!(best.class == 2 && best.evidence.unwrap().samples.end > 5 * 24_000);
}

#[test]
fn a_song_lies_whole_in_its_evidence_wherever_it_is_sung() {
    let songs = unseen(2);
    let is_loud = |sample: &f32| sample.abs() > 0.2;
    let from_first = &songs.samples()[songs.samples().iter().position(is_loud).unwrap()..];
    let pause = from_first
        .chunks(1200)
        .collect::<Vec<_>>()
        .windows(4)
        .position(|blocks| !blocks.concat().iter().any(is_loud));
    let song = &from_first[..1200 * pause.unwrap()];
    for start in (24_000..96_000).step_by(6000) {
        let mut samples = hiss(8 * 24_000, 7);
        for (sample, sung) in samples[start..].iter_mut().zip(song) {
            *sample += sung;
        }
        let best = IDENTIFIER.identify(&sound(&samples)).unwrap().remove(0);
        let shown = best.evidence.unwrap().samples;
        let shared = shown
            .end
            .min(start + song.len())
            .saturating_sub(shown.start.max(start));
        assert!(10 * shared >= 8 * song.len(), "{start}: {shown:?}");
    }
}

#[test]
fn one_class_is_measured_against_its_background() {
    let mut corpus = synthetic::corpus(1, 2, 1).unwrap();
    for species in 1..3 {
        corpus
            .add_background(synthetic::recording(species, 1).unwrap())
            .unwrap();
    }
    let fusion = Fusion::of([Gmm::default()]);
    let trials = Experiment::new(&corpus, None, Progress::SILENT)
        .run_fusion(&fusion)
        .unwrap();
    assert_eq!(
        trials
            .trials
            .iter()
            .filter(|trial| trial.class.is_none())
            .count(),
        2
    );

    let mut mislabelled = Corpus::default();
    mislabelled.add(&synthetic::name(0), unseen(1)).unwrap();
    let trials = Experiment::new(&corpus, Some(&mislabelled), Progress::SILENT).run_fusion(&fusion);
    let counts = trials.unwrap().counts(None);
    assert_eq!((counts.marked, counts.found), (1, 0));
}

#[test]
fn silence_hiss_and_hum_are_never_a_bird() {
    for length in [1_200, 6_000, 24_000, 240_000] {
        let harmonic = |n: usize, number: u8| {
            (TAU * 50.0 * f32::from(number) * (n % 480) as f32 / 24_000.0).sin() / f32::from(number)
        };
        let hum: Vec<f32> = (0..length)
            .map(|n| 0.1 * (1..=12).map(|number| harmonic(n, number)).sum::<f32>())
            .collect();
        let pure_hum = (0..length).map(|n| 0.5 * harmonic(n, 1)).collect();
        let both = hum
            .iter()
            .zip(hiss(length, 2))
            .map(|(hum, hiss)| hum + hiss)
            .collect();
        let hiss_after_silence = [vec![0.0; length], hiss(length, 3)].concat();
        for (kind, samples) in [
            vec![0.0; length],
            hiss(length, 1),
            hum,
            pure_hum,
            both,
            hiss_after_silence,
        ]
        .iter()
        .enumerate()
        {
            let ranking = IDENTIFIER.identify(&sound(samples)).unwrap();
            assert!(
                ranking
                    .iter()
                    .all(|candidate| candidate.score.is_finite() && !candidate.accepted),
                "{kind} {length}: {ranking:?}"
            );
        }
    }
}

#[test]
fn every_system_learns_from_one_recording_of_each_of_two_classes() {
    let corpus = short_corpus(2, 1);
    for system in small(System::all()) {
        let identifier = Fusion::of([system.clone()])
            .train(&corpus, Progress::SILENT)
            .unwrap();
        assert_eq!(
            [0, 1].map(|species| identifier.identify(&unseen(species)).unwrap()[0].class),
            [0, 1],
            "{system}"
        );
        assert!(
            !identifier.identify(&sound(&[0.0; 1200])).unwrap()[0].accepted,
            "{system}"
        );
    }
}

#[test]
fn two_classes_accept_their_own_birds_and_few_others() {
    for recordings in [1, 3] {
        let identifier = small_default()
            .train(&short_corpus(2, recordings), Progress::SILENT)
            .unwrap();
        let best: Vec<_> = (0..10)
            .map(|species| identifier.identify(&unseen(species)).unwrap().remove(0))
            .collect();
        let strangers_accepted = best[2..].iter().filter(|best| best.accepted).count();
        assert!(
            best[0].accepted && best[1].accepted && strangers_accepted <= 2,
            "{recordings}: {best:?}"
        );
    }
}

#[test]
fn a_single_class_asks_for_a_background_and_then_works() {
    let mut corpus = short_corpus(1, 3);
    let refusal = Fusion::default()
        .train(&corpus, Progress::SILENT)
        .unwrap_err();
    assert!(matches!(refusal, Error::OnlyClass { .. }), "{refusal}");
    for species in 1..5 {
        corpus
            .add_background(synthetic::recording(species, 1).unwrap())
            .unwrap();
    }
    let identifier = small_default().train(&corpus, Progress::SILENT).unwrap();
    let decisions = |species| {
        Vec::from_iter(
            identifier
                .identify(&unseen(species))
                .unwrap()
                .iter()
                .map(|candidate| candidate.accepted),
        )
    };
    assert_eq!([0, 1].map(decisions), [[true], [false]]);
}

#[test]
fn a_long_recording_gives_each_bird_with_its_times() {
    let window = 4 * 24_000;
    let mut samples = hiss(10 * window + 1000, 4);
    for (species, windows) in [(1, 2..4), (3, 7..8)] {
        for start in windows.map(|index| index * window) {
            samples[start..start + window]
                .iter_mut()
                .zip(unseen(species).samples())
                .for_each(|(sample, song)| *sample = *song);
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("=dawn, long.wav");
    write(&path, &samples);

    let result = IDENTIFIER.identify_file(
        &path,
        IdentifyOptions {
            window_seconds: Some(4.0),
            channel: None,
        },
    );
    let found: Vec<_> = result
        .sightings()
        .into_iter()
        .map(|bird| (bird.label, bird.start, bird.end))
        .collect();
    // A window that holds half of a song may be accepted too.
    assert_eq!(found.len(), 2, "{found:?}");
    for ((label, start, end), (species, sung)) in
        found.iter().zip([(1, 8.0..16.0), (3, 28.0..32.0)])
    {
        assert_eq!(*label, synthetic::name(species));
        assert!(
            [0.0, 2.0].contains(&(sung.start - start)) && [0.0, 2.0].contains(&(end - sung.end)),
            "{found:?}"
        );
    }
    let starts = result.windows.iter().map(|window| window.start);
    assert!(starts.eq((0..19).map(|index| 2.0 * f64::from(index))));
    assert_eq!(result.windows[18].end, samples.len() as f64 / 24_000.0);
    assert!(
        IDENTIFIER
            .identify_file(&path, IdentifyOptions::default())
            .windows
            .len()
            > 5
    );
}

#[test]
fn a_whistle_that_fills_its_clip_is_accepted_by_a_model_of_such_clips() {
    let whistle = |hz: f32, length: usize, seed: u64| {
        let tone = |(n, noise)| 0.3 * (TAU * hz * n as f32 / 24_000.0).sin() + noise;
        sound(&Vec::from_iter(
            hiss(length, seed).into_iter().enumerate().map(tone),
        ))
    };
    let mut corpus = Corpus::default();
    for seed in 0..8 {
        let (name, hz) = [("low", 2000.0), ("high", 4000.0)][seed % 2];
        let clip = whistle(hz + 10.0 * seed as f32, 7200, seed as u64);
        corpus.add(name, clip).unwrap();
    }
    let identifier = small_default().train(&corpus, Progress::SILENT).unwrap();
    let best = |clip: &Recording| identifier.identify(clip).unwrap().remove(0);
    let found = best(&whistle(4035.0, 7200, 9));
    assert!(found.label == "high" && found.accepted, "{found:?}");
    for other in [whistle(6000.0, 7200, 9), sound(&[0.0; 7200])] {
        assert!(!best(&other).accepted, "{other:?}");
    }
}

#[test]
fn a_band_shuts_out_what_lies_beyond_it() {
    let front_end: FrontEnd = "1000-7000".parse().unwrap();
    let with_cricket = |recording: &Recording, loudness: f32| {
        let cricket = |n: usize| {
            loudness
                * (TAU * (n % 4800) as f32 / 4800.0).sin().max(0.0).powi(2)
                * (TAU * (n % 12) as f32 * 5.0 / 12.0).sin()
        };
        let samples: Vec<f32> = recording
            .samples()
            .iter()
            .enumerate()
            .map(|(n, sample)| sample + cricket(n))
            .collect();
        Recording::new("song", &samples, 24_000, front_end).unwrap()
    };
    let mut corpus = Corpus::default();
    for species in 0..3 {
        corpus
            .add(
                &synthetic::name(species),
                with_cricket(
                    &start_of(&synthetic::recording(species, 1).unwrap(), 48_000),
                    0.0,
                ),
            )
            .unwrap();
    }
    let identifier = small_default().train(&corpus, Progress::SILENT).unwrap();
    let [clean, disturbed] = [0.0, 2.0].map(|loudness| {
        identifier
            .identify(&with_cricket(&unseen(1), loudness))
            .unwrap()
            .remove(0)
    });
    assert_eq!((clean.class, disturbed.class), (1, 1));
    approx::assert_abs_diff_eq!(clean.score, disturbed.score, epsilon = 0.1);
    let other_band = Fusion::of([Gmm::default()])
        .train(&corpus, Progress::SILENT)
        .unwrap()
        .identify(&unseen(1));
    assert!(
        other_band
            .unwrap_err()
            .to_string()
            .contains("not for 1000-7000 Hz")
    );
}
