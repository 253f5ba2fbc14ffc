use std::fs;

use birdsong::{Fusion, Identifier, Progress, System, Trainer, synthetic};

use crate::{IDENTIFIER, unseen};

#[test]
fn a_saved_model_scores_exactly_as_before() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("birds.model");
    IDENTIFIER.save(&path).unwrap();
    assert_eq!(
        Identifier::load(&path)
            .unwrap()
            .identify(&unseen(2))
            .unwrap(),
        IDENTIFIER.identify(&unseen(2)).unwrap()
    );
}

#[test]
fn one_thread_and_three_give_the_same_file() {
    let folder = tempfile::tempdir().unwrap();
    let file_from = |threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let train = || {
            Fusion::of(System::all())
                .train(&synthetic::corpus(2, 2, 1).unwrap(), Progress::SILENT)
                .unwrap()
        };
        let path = folder.path().join("birds.model");
        pool.install(train).save(&path).unwrap();
        fs::read(path).unwrap()
    };
    assert!(file_from(1) == file_from(3));
}
