//! Identification from end to end, on synthetic sound.

mod decisions;
mod folders;
mod kept_models;
mod meanings;
mod model_files;
mod networks;
mod pinned;
mod soundscapes;
mod survey;

use std::path::Path;
use std::sync::LazyLock;

use birdsong::{Corpus, Fusion, Identifier, Progress, Recording, System, Trainer, synthetic};

const SPECIES: usize = 5;
const ENTRIES: usize = 64;

/// Trained once for all tests.
static IDENTIFIER: LazyLock<Identifier> = LazyLock::new(|| {
    small_default()
        .train(&synthetic::corpus(SPECIES, 3, 1).unwrap(), Progress::SILENT)
        .unwrap()
});

/// The default fusion, with [`small`] systems.
fn small_default() -> Fusion {
    let mut fusion = Fusion::default();
    fusion.systems = small(fusion.systems);
    fusion
}

/// The same systems with small dictionaries of patches. A few synthetic birds need no more, and
/// learning the usual ones takes most of the time of training.
fn small(mut systems: Vec<System>) -> Vec<System> {
    for system in &mut systems {
        match system {
            System::Patches(patches) => patches.entries = ENTRIES,
            System::LocalPatches(local) => local.entries = ENTRIES / 2,
            _ => {}
        }
    }
    systems
}

/// The first `samples` of a recording.
fn start_of(recording: &Recording, samples: usize) -> Recording {
    let start = &recording.samples()[..samples];
    Recording::new(recording.name(), start, 24_000, recording.front_end()).unwrap()
}

/// A synthetic corpus whose recordings are cut to two seconds. Training generates its negative
/// examples at the length of the recordings, so it is quicker on these.
fn short_corpus(species: usize, recordings: usize) -> Corpus {
    let (whole, mut corpus) = (
        synthetic::corpus(species, recordings, 1).unwrap(),
        Corpus::default(),
    );
    for example in whole.examples() {
        let class = &whole.classes()[example.class()];
        corpus
            .add(class, start_of(example.original(), 48_000))
            .unwrap();
    }
    corpus
}

fn unseen(species: usize) -> Recording {
    synthetic::recording(species, 99).unwrap()
}

fn write(path: impl AsRef<Path>, samples: &[f32]) {
    birdsong::io::write_wav(path, samples, 24_000).unwrap();
}

#[test]
fn trained_models_can_be_shared_between_threads() {
    fn shared<T: Send + Sync>(_: &T) {}
    shared(&*IDENTIFIER);
    let from_a_thread = std::thread::spawn(|| IDENTIFIER.identify(&unseen(0)).unwrap())
        .join()
        .unwrap();
    assert_eq!(from_a_thread, IDENTIFIER.identify(&unseen(0)).unwrap());
}
