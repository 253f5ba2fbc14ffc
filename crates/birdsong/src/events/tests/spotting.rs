use std::sync::LazyLock;

use birdsong_io::Presence;

use super::*;
use crate::events::{Spotter, SpotterSettings, evaluate_spotting};
use crate::progress::Progress;
use crate::sound::front_end::FrontEnd;
use crate::{Corpus, Recording};

const RISE: &[Note] = &[[0.0, 0.3, 2500.0, 3500.0]];
const FALL: &[Note] = &[[0.0, 0.3, 3500.0, 2500.0]];
const STEADY: &[Note] = &[[0.0, 0.3, 3000.0, 3000.0]];
/// Near enough to `RISE` to be another bird's version of it.
const MIMIC: &[Note] = &[[0.0, 0.27, 2700.0, 3750.0]];
const THREE_NOTES: &[Note] = &[
    [0.0, 0.1, 3400.0, 3000.0],
    [0.25, 0.1, 3400.0, 3000.0],
    [0.5, 0.1, 3400.0, 3000.0],
];

pub(super) static SPOTTER: LazyLock<Spotter> = LazyLock::new(|| train(&[marked(RISE, 1)]));

/// Clean whistles need little simulation.
fn quick() -> SpotterSettings {
    SpotterSettings {
        simulated_minutes: 5.0,
        ..SpotterSettings::default()
    }
}

fn train(scenes: &[Scene]) -> Spotter {
    train_on(&Vec::from_iter(scenes.iter().map(Scene::annotated)))
}

fn train_on(recordings: &[Annotated]) -> Spotter {
    Spotter::train(recordings, &quick(), Progress::SILENT).unwrap()
}

/// Reports from odds of 20 to 1. A sound that is partly like the call may lie just over even odds.
fn sure(spotter: Spotter) -> Spotter {
    spotter.with_threshold(3.0).unwrap()
}

/// The best score of any candidate.
fn best_score(spotter: &Spotter, scene: &Scene) -> f64 {
    let spotter = spotter.clone().with_threshold(f64::NEG_INFINITY).unwrap();
    let events = spotter.detect(&scene.samples, RATE).unwrap();
    events
        .iter()
        .map(|event| event.score)
        .fold(f64::MIN, f64::max)
}

fn marked(notes: &[Note], seed: u64) -> Scene {
    Scene::new(8.0, seed).with(&[0.5, 2.0, 3.7, 5.1, 6.6], notes, Some("call"))
}

pub(super) fn night(seed: u64) -> Scene {
    Scene::new(4.0, seed).with(&[0.6, 2.9], RISE, Some("call"))
}

#[test]
fn calls_are_timed_at_any_level_and_rate_and_at_either_end() {
    let scene = Scene::new(5.0, 2).with(&[0.0, 1.234, 1.7, 4.68], RISE, Some("call"));
    scene.assert_found_by(&*SPOTTER, 0.008);
    let quiet = birdsong_io::resample(
        &Vec::from_iter(scene.samples.iter().map(|sample| sample * 1e-3)),
        RATE,
        16_000,
    );
    scene.assert_events(SPOTTER.detect(&quiet.unwrap(), 16_000).unwrap(), 0.008);
    Scene::new(0.4, 3)
        .with(&[0.05], RISE, Some("call"))
        .assert_found_by(&*SPOTTER, 0.01);
}

#[test]
fn another_contour_rhythm_or_pitch_in_the_same_band_scores_far_less() {
    let pulses = Vec::from_iter(
        (0..5)
            .map(f64::from)
            .map(|n| [0.07 * n, 0.03, 2500.0 + 200.0 * n, 2600.0 + 200.0 * n]),
    );
    let mut scene = Scene::new(9.0, 3).with(&[0.5, 8.0], RISE, Some("call"));
    for (start, other) in [
        (1.5, FALL),
        (2.7, STEADY),
        (4.0, &pulses),
        (5.2, &[[0.0, 0.3, 1300.0, 2200.0]]),
        (6.5, &[[0.0, 0.04, 2500.0, 3500.0]]),
    ] {
        scene.sing(start, other, None);
    }
    scene.assert_found_by(&sure(SPOTTER.clone()), 0.01);
    let lowered = SPOTTER
        .clone()
        .with_threshold(f64::NEG_INFINITY)
        .unwrap()
        .detect(&scene.samples, RATE)
        .unwrap();
    assert!(lowered.iter().filter(|event| event.score < 0.0).count() >= 4);
}

#[test]
fn a_call_is_found_under_a_louder_bird_in_another_band() {
    let song = Vec::from_iter(
        (0..12)
            .map(f64::from)
            .map(|n| [0.13 * n, 0.1, 8000.0, 6500.0]),
    );
    night(4)
        .with(&[0.1; 4], &song, None)
        .assert_found_by(&*SPOTTER, 0.01);
}

#[test]
fn a_call_of_several_notes_is_one_event() {
    marked(THREE_NOTES, 2)
        .with(&[1.4], &THREE_NOTES[..1], None)
        .assert_found_by(&sure(train(&[marked(THREE_NOTES, 1)])), 0.01);
}

#[test]
fn classes_are_told_apart_and_may_overlap() {
    let high: &[Note] = &[[0.0, 0.5, 7000.0, 7500.0]];
    let scene = |seed, high_starts: &[f64]| {
        Scene::new(9.0, seed)
            .with(&[0.5, 3.5, 6.5], RISE, Some("rise"))
            .with(&[1.5, 4.5, 7.5], FALL, Some("fall"))
            .with(high_starts, high, Some("high"))
    };
    scene(2, &[2.4, 3.7]).assert_found_by(&train(&[scene(1, &[2.4, 5.4, 8.2])]), 0.01);
}

#[test]
fn of_more_classes_than_are_searched_at_once_each_is_found_and_none_twice() {
    // Each is a quarter of an octave from the next, so neighbours are candidates for one sound.
    let pitch = |class: usize| 2000.0 * (class as f64 / 4.0).exp2();
    let scene = |seed| {
        let mut scene = Scene::new(11.0, seed);
        for class in 0..7 {
            let turn = (3 * class + seed as usize) % 7;
            let notes = [[0.0, 0.2, pitch(class), pitch(class) * [1.3, 0.8][class % 2]]];
            scene.sing(0.5 + 1.5 * turn as f64, &notes, Some(&class.to_string()));
        }
        scene
    };
    let spotter = train(&[scene(1), scene(2), scene(3)]);
    scene(4).assert_found_by(&spotter, 0.012);
    let mut twice = scene(5);
    twice.samples.extend_from_within(..);
    assert_streams(&spotter, &twice, 12.0);
}

#[test]
fn a_cut_out_call_finds_more_like_it_and_not_the_insect_that_was_cut_through() {
    let chirp: &[Note] = &[[0.0, 0.45, 7000.0, 7000.0]];
    let clip = |scene: Scene| {
        let mut corpus = Corpus::default();
        let sound = Recording::new("clip", &scene.samples, RATE, FrontEnd::default());
        corpus.add("call", sound.unwrap()).unwrap();
        corpus
    };
    let clear = Scene::new(1.5, 1)
        .with(&[0.7], RISE, None)
        .with(&[0.0; 3], chirp, None);
    let spotter = quick().train(&clip(clear), Progress::SILENT).unwrap();
    night(2)
        .with(&[1.5], chirp, None)
        .assert_found_by(&spotter, 0.02);

    let warnings = clip(Scene::new(1.0, 3)).mark_cut_out_calls().unwrap();
    assert!(warnings[0].starts_with("clip: too faint"), "{warnings:?}");
    let error = clip(Scene::new(16.0, 4)).mark_cut_out_calls().unwrap_err();
    assert!(error.to_string().contains("label file"), "{error}");
}

#[test]
fn unmarked_calls_are_not_learned_as_other_sounds() {
    let mut half = marked(RISE, 1);
    half.marks.truncate(2);
    marked(RISE, 2).assert_found_by(&train(&[half]), 0.01);
}

#[test]
fn an_absent_recording_teaches_what_to_reject() {
    let mimics = |seed| Scene::new(4.0, seed).with(&[0.3, 1.2, 2.1, 3.3], MIMIC, None);
    assert!(!SPOTTER.detect(&mimics(2).samples, RATE).unwrap().is_empty());
    let unmarked = mimics(2).annotated();
    assert_eq!(unmarked.unmarked(), Presence::Unreviewed);
    let spotter = train_on(&[
        marked(RISE, 1).annotated(),
        unmarked.with_unmarked(Presence::Absent),
    ]);
    night(3)
        .with(&[1.3, 2.1], MIMIC, None)
        .assert_found_by(&spotter, 0.01);
}

#[test]
fn the_background_follows_the_noise_and_not_a_long_bout() {
    let starts = Vec::from_iter((0..24).map(|n| 14.0 + 0.5 * f64::from(n)));
    let mut scene = Scene::new(27.0, 5);
    scene.samples[..8 * RATE as usize]
        .iter_mut()
        .for_each(|sample| *sample *= 0.1);
    scene
        .with(&[2.0], RISE, Some("call"))
        .with(&starts, RISE, Some("call"))
        .assert_found_by(&*SPOTTER, 0.012);
}

#[test]
fn a_bat_is_found_in_its_own_band() {
    // Read at eight times the rate, the calls last 40 ms and rise from 20 to 28 kHz.
    let fast = |scene: &Scene| {
        let marks = scene
            .marks
            .iter()
            .map(|mark| Segment::new(mark.start / 8.0, mark.end / 8.0, "bat"));
        [Annotated::from_samples("bat", &scene.samples[..], 8 * RATE, marks.collect()).unwrap()]
    };
    let settings = SpotterSettings {
        front_end: FrontEnd::band(15e3, 60e3).unwrap(),
        ..quick()
    };
    let test = fast(&night(2).with(&[1.7], FALL, None));
    let measures = evaluate_spotting(
        &fast(&marked(RISE, 1)),
        Some(&test),
        &settings,
        Progress::SILENT,
    )
    .unwrap();
    assert_eq!(
        (measures.total().f1(), measures.equal_error_rate()),
        (Some(1.0), Some(0.0))
    );
    let spotter = Spotter::train(&test, &settings, Progress::SILENT).unwrap();
    assert!(
        spotter
            .stream(22_050)
            .unwrap_err()
            .to_string()
            .contains("holds nothing of the band")
    );
}

#[test]
fn a_stream_gives_the_same_events_promptly() {
    assert_streams(
        &*SPOTTER,
        &Scene::new(22.0, 6).with(&[1.0, 4.0, 8.5, 9.0, 12.0, 15.0, 21.0], RISE, None),
        10.0,
    );
}

#[test]
fn silence_has_no_calls_to_find_or_to_learn() {
    assert_hears_nothing_in_silence(&*SPOTTER);
    let silent = Annotated::from_samples(
        "silent",
        vec![0.0; 48_000],
        RATE,
        vec![Segment::new(0.5, 1.0, "owl")],
    )
    .unwrap();
    let error =
        Spotter::train(&[silent], &SpotterSettings::default(), Progress::SILENT).unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("no call marked \"owl\" can be heard"),
        "{error}"
    );
}

#[test]
fn a_saved_model_gives_the_same_events() {
    let folder = tempfile::tempdir().unwrap();
    let scene = night(7).with(&[0.1], RISE, None);
    SPOTTER.save(folder.path().join("owl.model")).unwrap();
    let loaded = Spotter::load(folder.path().join("owl.model")).unwrap();
    assert_eq!(
        loaded.detect(&scene.samples, RATE).unwrap(),
        SPOTTER.detect(&scene.samples, RATE).unwrap()
    );
    assert!(loaded.with_threshold(f64::NAN).is_err());
}

#[test]
fn a_call_too_faint_for_the_decoder_is_found_by_its_shape() {
    let faint = |seed| {
        let mut scene = marked(RISE, seed);
        let hiss = Scene::new(8.0, 100 + seed).samples;
        for (sample, hiss) in scene.samples.iter_mut().zip(hiss) {
            *sample += 35.0 * hiss;
        }
        scene
    };
    let (spotter, test) = (train(&[faint(1), faint(2)]), [faint(3).annotated()]);
    let spotter = spotter.with_threshold(f64::NEG_INFINITY).unwrap();
    let measures = crate::events::measure_spotting(&spotter, &test, Progress::SILENT).unwrap();
    assert!(measures.average_precision().unwrap() > 0.75, "{measures:?}");
}

#[test]
fn an_event_has_the_band_of_its_sound() {
    for event in SPOTTER.detect(&night(1).samples, RATE).unwrap() {
        let band = event.band.unwrap();
        assert!((2200.0..2650.0).contains(&band.low_hz), "{band:?}");
        assert!((3350.0..3900.0).contains(&band.high_hz), "{band:?}");
    }
    let band = SPOTTER.band("call").unwrap();
    assert!(
        band.low_hz < 2500.0 && (3500.0..7000.0).contains(&band.high_hz),
        "{band:?}"
    );
    let error = SPOTTER.stream(4000).unwrap_err().to_string();
    assert!(error.contains("call"), "{error}");
}

#[test]
fn a_note_of_another_song_scores_less_than_the_same_note_alone() {
    let alone = || Scene::new(5.0, 9).with(&[2.5], RISE, None);
    let song = alone()
        .with(&[0.7, 1.9, 3.1], FALL, None)
        .with(&[1.3, 3.7], STEADY, None);
    assert!(best_score(&SPOTTER, &song) < best_score(&SPOTTER, &alone()) - 1.0);
}

#[test]
fn a_rejected_row_teaches_what_to_reject_and_an_open_one_nothing() {
    let taught = |presence| {
        let mut scene = Scene::new(4.0, 2).with(&[0.3, 1.2, 2.1, 3.3], MIMIC, Some("call"));
        scene
            .marks
            .iter_mut()
            .for_each(|row| row.presence = presence);
        train(&[marked(RISE, 1), scene])
    };
    let test = night(3).with(&[1.3, 2.1], MIMIC, None);
    test.assert_found_by(&taught(Presence::Absent), 0.01);
    let [open, untaught] = [&taught(Presence::Unreviewed), &*SPOTTER]
        .map(|spotter| spotter.detect(&test.samples, RATE).unwrap());
    assert_eq!((open.len(), untaught.len()), (4, 4));
    // The quiet between the open rows is still learned from, which moves the scores a little.
    for (open, untaught) in open.iter().zip(untaught) {
        approx::assert_abs_diff_eq!(open.score, untaught.score, epsilon = 1.0);
    }
}

#[test]
fn a_survey_teaches_its_other_sounds_and_not_its_calls() {
    let survey = |starts: &[f64], notes| {
        let scene = Scene::new(8.0, 4).with(starts, notes, None);
        scene.annotated().with_unmarked(Presence::Unreviewed)
    };
    let starts = Vec::from_iter((0..12).map(|n| 0.3 + 0.6 * f64::from(n)));
    let spotter = train_on(&[
        marked(RISE, 1).annotated(),
        survey(&starts, RISE),
        survey(&starts, FALL),
    ]);
    marked(RISE, 2).assert_found_by(&spotter, 0.01);
    let other = Scene::new(3.0, 5).with(&[1.0], FALL, None);
    assert!(best_score(&spotter, &other) < best_score(&SPOTTER, &other));

    let expected = spotter.expectation("call").unwrap();
    assert_eq!(
        (expected.recall(), expected.across_recordings),
        (Some(1.0), false)
    );
    assert_eq!(
        (expected.unreviewed.events, expected.absent.per_hour()),
        (12, None)
    );
    approx::assert_abs_diff_eq!(expected.unreviewed.seconds, 24.0, epsilon = 0.1);
}

#[test]
fn one_recording_is_cross_validated_in_time_and_a_survey_is_never_tested() {
    let survey = night(4).annotated().left_open(0.0..4.0);
    let unreviewed = Annotated::from_samples("survey", night(5).samples, RATE, Vec::new()).unwrap();
    let recordings = [night(1).annotated(), survey, unreviewed];
    let measures = evaluate_spotting(&recordings, None, &quick(), Progress::SILENT).unwrap();
    assert_eq!(
        (measures.total().marked, measures.average_precision()),
        (2, Some(1.0))
    );
    assert_eq!(measures.false_alarms_per_hour(), Some(0.0));
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(3)
        .build()
        .unwrap();
    let (spotter, samples) = (pool.install(|| train(&[marked(RISE, 1)])), night(1).samples);
    assert_eq!(
        spotter.detect(&samples, RATE).unwrap(),
        SPOTTER.detect(&samples, RATE).unwrap()
    );
}

#[test]
fn a_long_night_is_shared_among_cores() {
    assert_shares_among_cores(&*SPOTTER, &night(2), 700);
}
