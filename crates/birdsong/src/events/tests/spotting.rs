use std::sync::LazyLock;

use super::*;
use crate::corpus::front_end::FrontEnd;
use crate::events::{Spotter, SpotterSettings, evaluate_spotting};
use crate::progress::Progress;

const RISE: &[Note] = &[[0.0, 0.3, 2500.0, 3500.0]];
const FALL: &[Note] = &[[0.0, 0.3, 3500.0, 2500.0]];
const STEADY: &[Note] = &[[0.0, 0.3, 3000.0, 3000.0]];
const THREE_NOTES: &[Note] = &[
    [0.0, 0.1, 3400.0, 3000.0],
    [0.25, 0.1, 3400.0, 3000.0],
    [0.5, 0.1, 3400.0, 3000.0],
];

pub(super) static SPOTTER: LazyLock<Spotter> = LazyLock::new(|| train(&[marked(RISE, 1)]));

fn train(scenes: &[Scene]) -> Spotter {
    Spotter::train(
        &Vec::from_iter(scenes.iter().map(Scene::annotated)),
        &SpotterSettings::default(),
        Progress::SILENT,
    )
    .unwrap()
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
fn another_contour_rhythm_or_pitch_in_the_same_band_is_rejected() {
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
    scene.assert_found_by(&*SPOTTER, 0.01);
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
        .assert_found_by(&train(&[marked(THREE_NOTES, 1)]), 0.01);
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
fn unmarked_calls_are_not_learned_as_other_sounds() {
    let mut half = marked(RISE, 1);
    half.marks.truncate(2);
    marked(RISE, 2).assert_found_by(&train(&[half]), 0.01);
}

#[test]
fn a_recording_without_marks_teaches_what_to_reject() {
    let mimic: &[Note] = &[[0.0, 0.25, 2800.0, 3900.0]];
    let mimics = |seed| Scene::new(4.0, seed).with(&[0.3, 1.2, 2.1, 3.3], mimic, None);
    assert!(!SPOTTER.detect(&mimics(2).samples, RATE).unwrap().is_empty());
    night(3)
        .with(&[1.3, 2.1], mimic, None)
        .assert_found_by(&train(&[marked(RISE, 1), mimics(2)]), 0.01);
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
        ..SpotterSettings::default()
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
        &Scene::new(16.0, 6).with(&[1.0, 4.0, 8.5, 12.0, 15.0], RISE, None),
        7.0,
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
fn a_saved_model_gives_the_same_events_and_a_damaged_one_no_panic() {
    let (folder, scene) = (
        tempfile::tempdir().unwrap(),
        night(7).with(&[0.1], RISE, None),
    );
    SPOTTER.save(folder.path().join("owl.model")).unwrap();
    let loaded = Spotter::load(folder.path().join("owl.model")).unwrap();
    assert_eq!(
        loaded.detect(&scene.samples, RATE).unwrap(),
        SPOTTER.detect(&scene.samples, RATE).unwrap()
    );
    assert!(loaded.with_threshold(f64::NAN).is_err());
}
