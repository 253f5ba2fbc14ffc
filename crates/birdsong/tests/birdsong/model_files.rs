use std::fs;

use birdsong::systems::{Dtw, Gmm, Tune};
use birdsong::{
    Corpus, Fusion, Identifier, LoadReport, ModelInfo, Progress, System, Task, Trainer, synthetic,
};

use crate::{IDENTIFIER, small, start_of, unseen, write};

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
            let mut corpus = Corpus::default();
            for (species, seed) in [(0, 1), (0, 2), (1, 1), (1, 2)] {
                let whole = synthetic::recording(species, seed).unwrap();
                let first_song = start_of(&whole, 30_000);
                corpus.add(&synthetic::name(species), first_song).unwrap();
            }
            Fusion::of(small(System::all()))
                .train(&corpus, Progress::SILENT)
                .unwrap()
        };
        let path = folder.path().join("birds.model");
        pool.install(train).save(&path).unwrap();
        fs::read(path).unwrap()
    };
    assert!(file_from(1) == file_from(3));
}

#[test]
fn a_model_keeps_its_settings_and_only_the_names_below_its_folder() {
    let root = tempfile::tempdir().unwrap();
    let (folder, path) = (
        root.path().join("private place"),
        root.path().join("birds.model"),
    );
    write(folder.join("owl/a.wav"), unseen(0).samples());
    write(folder.join("wren/site 2/a.wav"), unseen(1).samples());
    let corpus = Corpus::load(
        folder,
        &Default::default(),
        Progress::SILENT,
        &mut LoadReport::default(),
    );
    let gmm = Gmm {
        relevance: 7.0,
        ..Gmm::default()
    };
    let systems: [System; 3] = [gmm.into(), Tune::default().into(), Dtw::default().into()];
    let identifier = Fusion::of(systems).train(&corpus.unwrap(), Progress::SILENT);
    identifier.unwrap().save(&path).unwrap();

    assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("private"));
    let info = ModelInfo::read(&path).unwrap();
    assert_eq!((info.format_version, info.task), (2, Task::Identify));
    assert!(info.parts.contains(&("tune".into(), 1)));
    let training = info.training.unwrap();
    assert_eq!(training.settings["systems"][0]["gmm"]["relevance"], 7.0);
    let names = training.recordings.iter().map(|recording| &recording.name);
    assert!(names.eq(["owl/a.wav", "wren/site 2/a.wav"]));
}

#[test]
fn a_boxed_system_still_tells_its_settings() {
    let settings = Fusion::of([System::from(Gmm::paper()).boxed()]).settings();
    assert_eq!(settings["systems"][0]["gmm"]["relevance"], 16.0);
}

#[test]
fn a_model_never_replaces_a_recording() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("dawn.wav");
    write(&path, &[0.5; 100]);
    let before = fs::read(&path).unwrap();
    assert!(IDENTIFIER.save(&path).is_err());
    assert_eq!(fs::read(&path).unwrap(), before);
}
