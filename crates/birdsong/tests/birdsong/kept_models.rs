//! Model files of each format version give the answers that they gave when they were released, and
//! no altered one causes a panic.

use std::fs;
use std::path::{Path, PathBuf};

use birdsong::events::{Detector, Spotter, Transcriber};
use birdsong::{Identifier, Model, Recording, Result, Task};
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};

use crate::networks::BandPowers;
use crate::pinned::{events_of, scores_of, song};

const HEADER_BYTES: usize = 25;
const VERSIONS: [u32; 2] = [1, 2];
/// Processors round differently, and the answers were written with six decimals.
const TOLERANCE: f64 = 2e-4;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/models")
        .join(name)
}

fn kept(name: impl std::fmt::Display, version: u32) -> PathBuf {
    fixture(&format!("{name}-{version}.model"))
}

/// The answers were written with the file of the first of `versions`. The later files hold the
/// same model.
fn assert_pinned(name: &str, versions: &[u32], answers_of: impl Fn(&Path) -> String) {
    let pinned = fs::read_to_string(fixture(&format!("{name}.answers"))).unwrap();
    let agree = |(old, new): (&str, &str)| match (old.parse::<f64>(), new.parse::<f64>()) {
        (Ok(old), Ok(new)) => (old - new).abs() <= TOLERANCE * old.abs().max(1.0),
        _ => old == new,
    };
    for &version in versions {
        let answers = answers_of(&kept(name, version));
        assert_eq!(pinned.lines().count(), answers.lines().count(), "{answers}");
        for (old, new) in pinned.lines().zip(answers.lines()) {
            assert!(
                old.split(' ').zip(new.split(' ')).all(agree),
                "{name}-{version}: {old} became {new}"
            );
        }
    }
}

#[test]
fn kept_identifiers_give_the_pinned_scores_with_every_system() {
    let scores = |path: &Path| scores_of(&Identifier::load(path).unwrap());
    for name in ["identify", "identify-papers"] {
        assert_pinned(name, &VERSIONS, scores);
    }
    for name in [
        "identify-presence",
        "identify-default",
        "identify-all",
        "identify-local",
    ] {
        assert_pinned(name, &VERSIONS[1..], scores);
    }
}

#[test]
fn kept_transcribers_give_the_pinned_events() {
    let events = |path: &Path| events_of(&Transcriber::load(path).unwrap());
    assert_pinned("transcribe", &VERSIONS, events);
    for name in ["transcribe-unknown", "transcribe-default"] {
        assert_pinned(name, &VERSIONS[1..], events);
    }
}

#[test]
fn kept_spotters_give_the_pinned_candidates() {
    let events =
        |path: &Path| events_of(&Spotter::load(path).unwrap().with_threshold(-100.0).unwrap());
    assert_pinned("spot", &VERSIONS, events);
    for name in ["spot-survey", "spot-default", "spot-local"] {
        assert_pinned(name, &VERSIONS[1..], events);
    }
}

#[test]
fn kept_models_with_a_network_give_the_pinned_answers() {
    let network = BandPowers::network();
    assert_pinned("identify-network", &VERSIONS[1..], |path| {
        scores_of(
            &Identifier::load(path)
                .unwrap()
                .with_network(&network)
                .unwrap(),
        )
    });
    assert_pinned("spot-network", &VERSIONS[1..], |path| {
        events_of(&Spotter::load(path).unwrap().with_network(&network).unwrap())
    });
}

#[test]
fn a_migrated_model_is_saved_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("migrated.model");
    for name in ["identify", "identify-papers"] {
        let old = Identifier::load(kept(name, 1)).unwrap();
        old.save(&path).unwrap();
        assert_eq!(
            scores_of(&Identifier::load(&path).unwrap()),
            scores_of(&old)
        );
    }
    let old = Transcriber::load(kept("transcribe", 1)).unwrap();
    old.save(&path).unwrap();
    assert_eq!(
        events_of(&Transcriber::load(&path).unwrap()),
        events_of(&old)
    );
    let old = Spotter::load(kept("spot", 1))
        .unwrap()
        .with_threshold(f64::NEG_INFINITY)
        .unwrap();
    old.save(&path).unwrap();
    assert_eq!(events_of(&Spotter::load(&path).unwrap()), events_of(&old));
}

#[test]
fn a_model_of_any_task_goes_through_bytes() {
    for task in [Task::Identify, Task::Transcribe, Task::Spot] {
        let model = Model::load(kept(task, 2)).unwrap();
        let bytes = model.to_bytes().unwrap();
        let again = Model::from_bytes(&bytes).unwrap();
        let events = events_of(again.detector());
        assert!(
            again.task() == task && !events.is_empty() && events == events_of(model.detector())
        );
        assert_eq!(Spotter::from_bytes(&bytes).is_ok(), task == Task::Spot);
        assert!(
            Model::from_bytes(&bytes[..bytes.len() - 1]).is_err()
                && Model::from_bytes(&bytes[..3]).is_err()
        );
    }
}

/// The checksum is recomputed after each change, so that loading reaches the later checks.
#[test]
fn an_altered_model_is_refused_or_runs_without_a_panic() {
    let rounds =
        std::env::var("BIRDSONG_FUZZ_ROUNDS").map_or(200, |rounds| rounds.parse().unwrap());
    let (folder, mut random) = (tempfile::tempdir().unwrap(), ChaCha12Rng::seed_from_u64(0));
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
