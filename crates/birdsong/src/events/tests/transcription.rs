use std::sync::LazyLock;

use super::*;
use crate::events::{Transcriber, TranscriberSettings, evaluate_transcription};
use crate::progress::Progress;

/// "up" and "down" have the same frames in another order, and "short" and "long" differ only in length.
const SYLLABLES: [(&str, Note); 4] = [
    ("up", [0.0, 0.08, 2000.0, 5000.0]),
    ("down", [0.0, 0.08, 5000.0, 2000.0]),
    ("short", [0.0, 0.04, 3000.0, 3000.0]),
    ("long", [0.0, 0.14, 3000.0, 3000.0]),
];

static TRANSCRIBER: LazyLock<Transcriber> =
    LazyLock::new(|| train(&[song(8.0, 1).annotated()]).unwrap());

fn train(recordings: &[Annotated]) -> crate::Result<Transcriber> {
    Transcriber::train(
        recordings,
        &TranscriberSettings::default(),
        Progress::SILENT,
    )
}

fn song(seconds: f64, seed: u64) -> Scene {
    let (mut scene, mut time) = (Scene::new(seconds, seed), 0.2);
    while time < seconds - 0.4 {
        let (label, note) = SYLLABLES[scene.rng.random_range(0..SYLLABLES.len())];
        time = scene.sing(time, &[note], Some(label))
            + [0.02, 0.03, 0.05, 0.4][scene.rng.random_range(0..4)];
    }
    scene
}

#[test]
fn syllables_are_told_apart_at_any_level_and_rate() {
    let scene = song(5.0, 2);
    scene.assert_found_by(&*TRANSCRIBER, 0.003);
    for (gain, rate) in [(0.001, RATE), (10.0, 44_100)] {
        let samples = birdsong_io::resample(
            &Vec::from_iter(scene.samples.iter().map(|sample| sample * gain)),
            RATE,
            rate,
        );
        scene.assert_events(TRANSCRIBER.detect(&samples.unwrap(), rate).unwrap(), 0.003);
    }
}

#[test]
fn noise_of_another_colour_is_background() {
    let (mut scene, mut rumble) = (song(4.0, 3), 0.0);
    scene.samples.extend(Scene::new(4.0, 4).samples);
    for sample in &mut scene.samples {
        rumble = 0.95 * rumble + scene.rng.random_range(-0.004..0.004);
        *sample += rumble;
    }
    scene.assert_found_by(&*TRANSCRIBER, 0.005);
}

#[test]
fn a_gust_has_no_syllables() {
    let (mut scene, mut rumble) = (Scene::new(6.0, 4), 0.0);
    for (index, sample) in scene.samples.iter_mut().enumerate() {
        let swell = (index as f32 / RATE as f32 * 1.5).sin().powi(4);
        rumble = 0.7 * rumble + swell * scene.rng.random_range(-0.05..0.05);
        *sample += rumble;
    }
    assert_eq!(TRANSCRIBER.detect(&scene.samples, RATE).unwrap(), []);
}

/// Twenty marked sounds that each last about `seconds`, one a second. `sample` gives the waveform
/// at each time from a sound's start.
fn repeated(
    seconds: f64,
    seed: u64,
    mut sample: impl FnMut(f64, &mut ChaCha12Rng) -> f64,
) -> Scene {
    let mut scene = Scene::new(21.0, seed);
    for number in 0..20 {
        let start = 0.5 + f64::from(number);
        let seconds = seconds * (0.8 + 0.1 * f64::from(number % 5));
        let first = (start * f64::from(RATE)) as usize;
        for index in 0..(seconds * f64::from(RATE)) as usize {
            let time = index as f64 / f64::from(RATE);
            scene.samples[first + index] += sample(time, &mut scene.rng) as f32;
        }
        scene.marks.push(Segment::new(start, start + seconds, "a"));
    }
    scene
}

/// A transcriber that labels nothing `?`, so that only the onset and the bandwidth can tell a
/// syllable from a gust.
fn lenient(scene: &Scene) -> Transcriber {
    let transcriber = train(&[scene.annotated()]).unwrap();
    transcriber.with_tolerance(f64::INFINITY).unwrap()
}

#[test]
fn gusts_are_not_taken_for_a_harsh_syllable() {
    let mut rumble = 0.0;
    let mut noise = |rng: &mut ChaCha12Rng| {
        rumble = 0.7 * rumble + rng.random_range(-0.05..0.05);
        rumble
    };
    let mut rasps = |seed| repeated(0.1, seed, |_, rng| noise(rng));
    let transcriber = lenient(&rasps(1));
    let (mut scene, mut wind) = (rasps(2), Scene::new(8.0, 3));
    for (index, sample) in wind.samples.iter_mut().enumerate() {
        let swell = (index as f32 / RATE as f32 * 1.5).sin().powi(8);
        *sample += swell * noise(&mut wind.rng) as f32;
    }
    scene.samples.extend(wind.samples);
    scene.assert_found_by(&transcriber, 0.01);
    assert_streams(&transcriber, &scene, 3.6);
}

#[test]
fn a_whistle_that_swells_is_not_taken_for_a_gust() {
    let whistle = |time: f64, _: &mut ChaCha12Rng| 0.1 * time * (TAU * 3000.0 * time).sin();
    let transcriber = lenient(&repeated(0.4, 1, whistle));
    repeated(0.4, 2, whistle).assert_found_by(&transcriber, 0.02);
}

#[test]
fn a_new_type_is_unknown_and_that_label_is_not_learned() {
    let mut scene = song(6.0, 3);
    scene.samples.extend(Scene::new(2.0, 4).samples);
    let scene = scene.with(&[6.6, 6.8, 7.0], &[[0.0, 0.1, 7000.0, 6000.0]], Some("?"));
    scene.assert_found_by(&*TRANSCRIBER, 0.004);
    assert_eq!(
        train(&[scene.annotated()]).unwrap().labels(),
        TRANSCRIBER.labels()
    );
    let lenient = TRANSCRIBER.with_tolerance(f64::INFINITY).unwrap();
    let events = lenient.detect(&scene.samples, RATE).unwrap();
    assert!(events.iter().all(|event| event.label != "?"));
}

#[test]
fn a_run_of_outliers_is_unknown_and_one_alone_is_background() {
    let mut rumble = 0.0;
    let mut rustles = |starts: &[f64]| {
        let mut scene = Scene::new(4.0, 5);
        for start in starts {
            for sample in &mut scene.samples[(start * f64::from(RATE)) as usize..][..1500] {
                rumble = 0.9 * rumble + scene.rng.random_range(-0.05..0.05);
                *sample += rumble;
            }
        }
        Vec::from_iter(
            TRANSCRIBER
                .detect(&scene.samples, RATE)
                .unwrap()
                .into_iter()
                .map(|event| event.label),
        )
    };
    assert_eq!(rustles(&[1.0, 1.2, 1.4, 1.6, 1.8]), ["?"; 5]);
    assert!(rustles(&[0.5, 1.2, 1.9, 2.6, 3.3]).is_empty());
}

#[test]
fn one_outlier_between_two_syllables_is_unknown() {
    let mut scene = Scene::new(3.0, 6);
    let end = scene.sing(1.0, &[SYLLABLES[0].1], Some("up"));
    let end = scene.sing(end + 0.05, &[[0.0, 0.06, 7000.0, 6000.0]], Some("?"));
    scene.sing(end + 0.05, &[SYLLABLES[1].1], Some("down"));
    scene.assert_found_by(&*TRANSCRIBER, 0.005);
}

#[test]
fn edges_are_finer_than_frames() {
    let scene = song(8.0, 2);
    let events = TRANSCRIBER.detect(&scene.samples, RATE).unwrap();
    let spread = |start: fn(f64) -> f64| {
        let errors = events
            .iter()
            .zip(&scene.marks)
            .map(|(event, mark)| start(event.start) - mark.start);
        nalgebra::DVector::from_vec(errors.collect())
            .variance()
            .sqrt()
    };
    let refined = spread(|time| time);
    let on_frames = spread(|time| (time * 250.0).round() / 250.0);
    assert!(refined < 0.9 * on_frames, "{refined} and {on_frames}");
}

#[test]
fn syllables_that_touch_are_parted() {
    let pairs = |seed| {
        let mut scene = Scene::new(4.0, seed);
        for start in [0.3, 1.0, 1.6, 2.5, 3.2] {
            let end = scene.sing(start, &[SYLLABLES[0].1], Some("up"));
            scene.sing(end, &[SYLLABLES[3].1], Some("long"));
        }
        scene
    };
    pairs(2).assert_found_by(&train(&[pairs(1).annotated()]).unwrap(), 0.004);
}

#[test]
fn a_stream_gives_the_same_events_promptly() {
    assert_streams(&*TRANSCRIBER, &song(9.0, 5), 3.6);
}

#[test]
fn silence_has_no_syllables() {
    assert_hears_nothing_in_silence(&*TRANSCRIBER);
}

#[test]
fn a_saved_model_gives_the_same_events() {
    let (folder, scene) = (tempfile::tempdir().unwrap(), song(2.0, 6));
    let path = folder.path().join("finch.model");
    TRANSCRIBER.save(&path).unwrap();
    let loaded = Transcriber::load(&path).unwrap();
    assert_eq!(
        loaded.detect(&scene.samples, RATE).unwrap(),
        TRANSCRIBER.detect(&scene.samples, RATE).unwrap()
    );
    assert!(
        crate::events::Spotter::load(&path)
            .unwrap_err()
            .to_string()
            .contains("is a model to transcribe")
    );
}

#[test]
fn cross_validation_tests_every_mark_once_and_never_trains_on_it() {
    let mut scenes = [song(4.0, 1), song(4.0, 2), song(4.0, 3)];
    scenes[2].marks[0].label = "once".into();
    let mut recordings = scenes.each_ref().map(Scene::annotated);
    let evaluate = |recordings: &[Annotated]| {
        evaluate_transcription(
            recordings,
            None,
            &TranscriberSettings::default(),
            Progress::SILENT,
        )
    };
    let measures = evaluate(&recordings).unwrap();
    assert_eq!(
        measures.total().marked,
        scenes.iter().map(|scene| scene.marks.len()).sum::<usize>()
    );
    assert_eq!(
        measures
            .by_label()
            .find(|(label, _)| *label == "once")
            .unwrap()
            .1
            .hits,
        0
    );
    assert!(
        measures.syllable_error_rate().unwrap() < 0.1,
        "{measures:?}"
    );
    recordings
        .iter_mut()
        .for_each(|recording| recording.set_group(Some("one day".into())));
    assert!(
        evaluate(&recordings)
            .unwrap_err()
            .to_string()
            .contains("different groups")
    );
}

#[test]
fn unusable_training_data_is_refused_with_its_cause() {
    let fault = |recordings: &[Annotated]| train(recordings).unwrap_err().to_string();
    assert!(fault(&[Scene::new(1.0, 1).annotated()]).contains("no recording has a marked sound"));
    let marked = |samples: Vec<f32>, start| {
        Annotated::from_samples(
            "take",
            samples,
            RATE,
            vec![Segment::new(start, start + 0.1, "a")],
        )
    };
    assert!(fault(&[marked(vec![0.0; 24_000], 0.5).unwrap()]).starts_with("take: is silent"));
    assert!(fault(&[marked(vec![f32::NAN; 24_000], 0.5).unwrap()]).starts_with("take: "));
    assert!(
        marked(vec![0.0; 24_000], 2.0)
            .unwrap_err()
            .to_string()
            .contains("within the recording")
    );
}

#[test]
fn a_long_song_is_shared_among_cores() {
    assert_shares_among_cores(&*TRANSCRIBER, &song(7.3, 2), 300);
}
