use std::fs;
use std::path::Path;

use birdsong::io::find_recordings;
use birdsong::{
    Corpus, CorpusOptions, Error, Finding, IdentifyOptions, LoadReport, MarkKind, Progress,
};
use tempfile::TempDir;

use crate::{IDENTIFIER, unseen, write};

fn two_classes() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    write(
        folder.path().join("Bouscarle de Cetti/à l'aube.WAV"),
        unseen(0).samples(),
    );
    write(folder.path().join("wren/site 2/a.wav"), unseen(1).samples());
    folder
}

fn load(folder: &Path, options: &CorpusOptions) -> (Result<Corpus, Error>, LoadReport) {
    let mut report = LoadReport::default();
    (
        Corpus::load(folder, options, Progress::SILENT, &mut report),
        report,
    )
}

fn add_bad_files(class: &Path) {
    fs::write(class.join("empty.wav"), "").unwrap();
    write(class.join("short.wav"), &[0.1; 100]);
    fs::write(class.join("words.mp3"), "not sound at all").unwrap();
}

#[test]
fn bad_files_are_named_and_the_rest_are_read() {
    let folder = two_classes();
    add_bad_files(&folder.path().join("wren"));
    write(folder.path().join("wren/zeros.wav"), &[0.0; 24_000]);
    write(folder.path().join("stray.wav"), unseen(2).samples());
    write(folder.path().join(".cache/a.wav"), unseen(2).samples());
    write(folder.path().join("other/a.wav"), unseen(3).samples());

    let (corpus, report) = load(
        folder.path(),
        &CorpusOptions {
            background: Some(folder.path().join("other")),
            ..Default::default()
        },
    );
    let corpus = corpus.unwrap();
    assert_eq!(corpus.classes(), ["Bouscarle de Cetti", "wren"]);
    assert_eq!(
        (
            corpus.examples().len(),
            corpus.background().count(),
            report.failures.len()
        ),
        (2, 1, 4)
    );
    for (failure, name) in
        report
            .failures
            .iter()
            .zip(["empty.wav", "short.wav", "words.mp3", "zeros.wav"])
    {
        assert!(failure.to_string().contains(name), "{failure}");
    }
    assert!(report.warnings[0].contains("stray.wav"), "{report:?}");
}

#[test]
fn a_class_without_a_usable_recording_is_an_error() {
    let folder = two_classes();
    let owl = folder.path().join("owl");
    fs::create_dir(&owl).unwrap();
    let is_named = || matches!(load(folder.path(), &Default::default()).0, Err(Error::EmptyClass { class }) if Path::new(&class) == owl);
    assert!(is_named());
    add_bad_files(&owl);
    assert!(is_named());
}

#[test]
fn unclear_labels_are_refused_until_they_are_named() {
    let folder = two_classes();
    fs::write(
        folder.path().join("wren/site 2/a.txt"),
        "0.5\t1\tWIWR\n0.5\t0.75\tWIWR.2\n1.5\t2\tAMRO\n",
    )
    .unwrap();
    let refusal = load(folder.path(), &Default::default())
        .0
        .unwrap_err()
        .to_string();
    assert!(refusal.contains(r#"["AMRO", "WIWR"]"#), "{refusal}");

    let corpus = load(
        folder.path(),
        &CorpusOptions {
            labels: vec!["WIWR".into()],
            ..Default::default()
        },
    )
    .0
    .unwrap();
    let wren = &corpus.examples()[1];
    let marks: Vec<_> = wren
        .marks()
        .iter()
        .map(|mark| (mark.kind, mark.samples.start))
        .collect();
    assert!(
        marks.len() == 2
            && marks.contains(&(MarkKind::Call, 12_000))
            && marks.contains(&(MarkKind::Note { sub_states: 2 }, 12_000))
    );
    let energy_after_the_mark = |samples: &[f32]| {
        samples[25_000..]
            .iter()
            .map(|sample| sample * sample)
            .sum::<f32>()
    };
    assert!(
        energy_after_the_mark(wren.recording().samples())
            < 0.5 * energy_after_the_mark(wren.original().samples())
    );
}

#[test]
fn one_bad_recording_does_not_stop_a_batch() {
    let folder = two_classes();
    add_bad_files(&folder.path().join("Bouscarle de Cetti"));
    let mut best = Vec::new();
    let files = find_recordings([folder.path()]).recordings;
    let outcome = IDENTIFIER.identify_files(
        &files,
        IdentifyOptions::default(),
        Progress::SILENT,
        |_, _, _| Ok(()),
        |file, finding| {
            match finding {
                Finding::Window(window) => best.push(Some(window.ranking[0].class)),
                Finding::End {
                    error: Some(error), ..
                } => {
                    assert!(error.to_string().contains(file.path.to_str().unwrap()));
                    best.push(None);
                }
                Finding::End { .. } => {}
            }
            Ok::<(), ()>(())
        },
    );
    assert_eq!(
        (outcome, best),
        (Ok(()), vec![None, None, None, Some(0), Some(1)])
    );
}

#[test]
fn a_corpus_that_is_left_on_disk_has_groups_folds_its_band_and_a_sample() {
    let root = tempfile::tempdir().unwrap();
    let (marked, survey) = (root.path().join("marked"), root.path().join("survey"));
    for name in ["ann/1", "ann/2", "bo/1"] {
        write(marked.join(name).with_extension("wav"), unseen(0).samples());
        std::fs::write(marked.join(name).with_extension("txt"), "0.5\t0.9\towl\n").unwrap();
    }
    // Each sample holds its own time.
    write(
        survey.join("night.wav"),
        &Vec::from_iter((0..200 * 24_000).map(|n| n as f32 / 4.8e6)),
    );
    let options = CorpusOptions {
        front_end: "500-6000".parse().unwrap(),
        unlabelled: Some(survey),
        ..CorpusOptions::default()
    };
    let mut corpus = Corpus::open(
        marked,
        &options,
        Progress::SILENT,
        &mut LoadReport::default(),
    )
    .unwrap();
    assert_eq!(
        (corpus.front_end(), corpus.folds(4).len()),
        (options.front_end, 3)
    );
    corpus.set_groups(|example| example.short_name().split('/').next().map(String::from));
    assert_eq!(corpus.folds(4), [vec![0, 1, 3], vec![2]]);

    let sample = corpus
        .sample(birdsong::io::Presence::Unreviewed, 2.0, 4.0)
        .unwrap();
    let halves = sample
        .iter()
        .map(|(index, window)| (*index, window.seconds(), window.samples()[0] < 0.5));
    assert_eq!(Vec::from_iter(halves), [(3, 2.0, true), (3, 2.0, false)]);
}
