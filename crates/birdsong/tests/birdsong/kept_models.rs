//! Model files of each format version stay readable, and no altered one causes a panic.

use std::f64::consts::{PI, TAU};
use std::fs;
use std::path::{Path, PathBuf};

use birdsong::events::{
    Annotated, Detector, Spotter, SpotterSettings, Transcriber, TranscriberSettings,
};
use birdsong::io::Segment;
use birdsong::systems::{Dtw, Gmm, Ngram, Notes, Patches, Tune};
use birdsong::{
    Corpus, FrontEnd, Fusion, Identifier, Progress, Recogniser, Recording, Result, System, Task,
    Trainer,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const LABELS: [&str; 2] = ["rise", "fall"];
const NOTE_SECONDS: f64 = 0.15;
const SPACING_SECONDS: f64 = 0.5;
const HEADER_BYTES: usize = 25;

/// Rising and falling whistles in noise. It uses no generator that a dependency could change.
fn song(notes: &[usize], mut noise: u32) -> (Vec<f32>, Vec<Segment>) {
    let start_of = |place: usize| SPACING_SECONDS * (place as f64 + 0.5);
    let sample = |index: u32| {
        noise = noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let whistle = |(place, &note): (usize, &usize)| {
            let time = (f64::from(index) / 24e3 - start_of(place)).clamp(0.0, NOTE_SECONDS);
            let (hz, half_slope) = [(2e3, 4e3), (6e3, -5e3)][note];
            (PI * time / NOTE_SECONDS).sin().abs().sqrt()
                * (TAU * time * (hz + half_slope * time)).sin()
        };
        (0.2 * notes.iter().enumerate().map(whistle).sum::<f64>()
            + 0.02 * (f64::from(noise) / 2f64.powi(32) - 0.5)) as f32
    };
    let mark = |(place, &note): (usize, &usize)| {
        Segment::new(
            start_of(place),
            start_of(place) + NOTE_SECONDS,
            LABELS[note],
        )
    };
    (
        (0..(start_of(notes.len()) * 24e3) as u32)
            .map(sample)
            .collect(),
        notes.iter().enumerate().map(mark).collect(),
    )
}

fn recording(class: usize, noise: u32) -> Result<Recording> {
    Recording::new(
        LABELS[class],
        &song(&[class; 2], noise).0,
        24_000,
        FrontEnd::default(),
    )
}

fn train(task: Task, path: &Path) -> Result<()> {
    let annotated = |noise| {
        let (samples, marks) = song(&[0, 1, 1, 0, 0, 1, 0, 1], noise);
        Annotated::from_samples("song", samples, 24_000, marks)
    };
    let songs = [annotated(1)?, annotated(2)?];
    match task {
        Task::Transcribe => {
            let settings = TranscriberSettings {
                background_components: 2,
                ..Default::default()
            };
            Transcriber::train(&songs, &settings, Progress::SILENT)?.save(path)
        }
        Task::Spot => {
            Spotter::train(&songs, &SpotterSettings::default(), Progress::SILENT)?.save(path)
        }
        Task::Identify => {
            let mut corpus = Corpus::default();
            for noise in 0..4 {
                corpus.add(
                    LABELS[noise as usize % 2],
                    recording(noise as usize % 2, noise)?,
                )?;
            }
            let systems: [System; 6] = [
                Tune::default().into(),
                Patches {
                    entries: 6,
                    ..Default::default()
                }
                .into(),
                Gmm {
                    components: Some(4),
                    ..Default::default()
                }
                .into(),
                Ngram {
                    notes: Some(4),
                    ..Default::default()
                }
                .into(),
                Dtw::default().into(),
                Notes::default().into(),
            ];
            Fusion::of(systems)
                .train(&corpus, Progress::SILENT)?
                .save(path)
        }
    }
}

/// A missing file is written, and its test fails until it has been looked at and committed.
fn kept(task: Task, version: u32) -> PathBuf {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/models/{task}-{version}.model"));
    if !path.exists() {
        train(task, &path).unwrap();
        panic!(
            "{} was missing, and has been written in today's format",
            path.display()
        );
    }
    path
}

fn finds_the_notes(detector: &impl Detector) {
    let (samples, marks) = song(&[1, 0, 1], 9);
    let events = detector.detect(&samples, 24_000).unwrap();
    assert_eq!(events.len(), marks.len(), "{events:?}");
    for (event, mark) in events.iter().zip(marks) {
        assert!(
            event.label == mark.label && (event.start - mark.start).abs() < 0.02,
            "{event:?}"
        );
    }
}

#[test]
fn a_version_1_identifier_still_identifies_with_each_system() {
    let identifier = Identifier::load(kept(Task::Identify, 1)).unwrap();
    assert_eq!(identifier.recognisers().len(), 6);
    for (class, label) in LABELS.into_iter().enumerate() {
        let unseen = recording(class, 9).unwrap();
        assert_eq!(identifier.identify(&unseen).unwrap()[0].label, label);
        for (index, system) in identifier.recognisers().iter().enumerate() {
            let scores = system.score(&unseen).unwrap();
            assert!(
                scores[class].score > scores[1 - class].score,
                "system {index}"
            );
        }
    }
}

#[test]
fn a_version_1_transcriber_still_transcribes() {
    finds_the_notes(&Transcriber::load(kept(Task::Transcribe, 1)).unwrap());
}

#[test]
fn a_version_1_spotter_still_spots() {
    finds_the_notes(&Spotter::load(kept(Task::Spot, 1)).unwrap());
}

/// The checksum is put right after each change, so that the checks behind it are reached.
#[test]
fn an_altered_model_is_refused_or_runs_without_a_panic() {
    let rounds =
        std::env::var("BIRDSONG_FUZZ_ROUNDS").map_or(200, |rounds| rounds.parse().unwrap());
    let (folder, mut random) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(0));
    let (path, clip) = (
        folder.path().join("altered.model"),
        &song(&[0], 9).0[4800..12_000],
    );
    for task in [Task::Identify, Task::Transcribe, Task::Spot] {
        let (sound, mut refused) = (fs::read(kept(task, 1)).unwrap(), 0);
        for _ in 0..rounds {
            let mut bytes = sound.clone();
            // Settings and sizes are small numbers, among far more bytes of weights.
            let places = std::iter::repeat_with(|| random.random_range(HEADER_BYTES..sound.len()));
            let at = places.take(20).min_by_key(|&at| {
                sound[at..]
                    .iter()
                    .take(3)
                    .map(|&byte| u32::from(byte))
                    .sum::<u32>()
            });
            let at = if random.random() {
                at.unwrap()
            } else {
                random.random_range(HEADER_BYTES..sound.len())
            };
            bytes[at] = [0, 1, 0x7f, 0xff, random.random()][random.random_range(0..5)];
            let checksum = crc32fast::hash(&bytes[HEADER_BYTES..]).to_le_bytes();
            bytes[HEADER_BYTES - 4..HEADER_BYTES].copy_from_slice(&checksum);
            fs::write(&path, bytes).unwrap();
            let outcome = match task {
                Task::Identify => Identifier::load(&path).and_then(|model| {
                    let ranking = model.identify(&Recording::new(
                        "clip",
                        clip,
                        24_000,
                        model.front_end(),
                    )?)?;
                    Ok(ranking
                        .iter()
                        .all(|class| class.score.is_finite() && class.probability.is_finite()))
                }),
                Task::Transcribe => {
                    Transcriber::load(&path).and_then(|model| scores_are_finite(&model, clip))
                }
                Task::Spot => {
                    Spotter::load(&path).and_then(|model| scores_are_finite(&model, clip))
                }
            };
            refused += usize::from(outcome.is_err());
            assert!(
                outcome.unwrap_or(true),
                "{task}: byte {at} gave a score that is not finite"
            );
        }
        assert!(
            refused > 0 && refused < rounds,
            "{task}: {refused} of {rounds} were refused"
        );
    }
}

fn scores_are_finite(detector: &impl Detector, clip: &[f32]) -> Result<bool> {
    Ok(detector
        .detect(clip, 24_000)?
        .iter()
        .all(|event| event.score.is_finite()))
}
