//! Each stage of the note n-gram system, on a small and a large set of songs.

mod common;

use birdsong_ngram::{Classifier, Counts, LatticeSettings, NoteTraining, SvmSettings};
use criterion::{Criterion, criterion_group, criterion_main};
use nalgebra::DMatrix;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

const CLASSES: usize = 4;
const NOTE_FRAMES: usize = 10;

/// Noisy frames that step through the notes, by a stride that depends on the class.
fn song(class: usize, notes: usize, frames: usize, rng: &mut ChaCha8Rng) -> DMatrix<f64> {
    DMatrix::from_fn(13, frames, |row, frame| {
        let note = frame / NOTE_FRAMES * (class + 1) % notes;
        (((row + 1) * note) as f64).sin() + rng.random_range(-0.5..0.5)
    })
}

fn ngram(criterion: &mut Criterion) {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for (notes, count, frames) in [(8, 8, 100), (60, 24, 500)] {
        let songs =
            Vec::from_iter((0..count).map(|index| song(index % CLASSES, notes, frames, &mut rng)));
        let training = NoteTraining {
            notes,
            ..NoteTraining::default()
        };
        let models = training.fit(&songs).unwrap();
        let lattice =
            |song: &DMatrix<f64>| models.lattice(song, LatticeSettings::default()).unwrap();
        let lattices = Vec::from_iter(songs.iter().map(lattice));
        let count_one = |index: usize| lattices[index].expected_counts(3, 0.01).unwrap();
        let counts: Vec<Counts> = (0..count).map(count_one).collect();
        let train = || {
            let classes = (0..CLASSES).cycle().map(Some);
            Classifier::train(counts.iter().zip(classes), SvmSettings::default()).unwrap()
        };
        let classifier = train();

        let mut group = criterion.benchmark_group(format!("ngram/{notes}x{frames}"));
        group.bench_function("fit_notes", |b| b.iter(|| training.fit(&songs).unwrap()));
        group.bench_function("lattice", |b| b.iter(|| lattice(&songs[0])));
        group.bench_function("expected_counts", |b| b.iter(|| count_one(0)));
        group.bench_function("train_classifier", |b| b.iter(train));
        group.bench_function("scores", |b| b.iter(|| classifier.scores(&counts[0])));
        group.finish();
    }
}

criterion_group! { name = benches; config = common::quick(); targets = ngram }
criterion_main!(benches);
