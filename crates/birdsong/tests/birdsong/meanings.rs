//! A label or an option means the same whether the classes are folders or labels.

use std::fs;
use std::path::Path;

use birdsong::io::{Presence, Segment};
use birdsong::{Annotated, Corpus, CorpusOptions, Error, LoadReport, Progress, System, Trainer};
use tempfile::TempDir;

use crate::{unseen, write};

/// A folder `Wren` with a recording for each name, and its label file if it has one.
fn wrens(files: &[(&str, Option<&str>)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, labels) in files {
        let path = root.path().join("Wren").join(name);
        write(path.with_extension("wav"), unseen(1).samples());
        if let Some(text) = labels {
            fs::write(path.with_extension("txt"), text).unwrap();
        }
    }
    root
}

type Known = (String, Vec<(f64, f64, String, Presence)>, Presence);

fn known(recording: &Annotated) -> Known {
    let rows = recording.marks().iter().chain(recording.other_rows());
    let row = |row: &Segment| (row.start, row.end, row.label.clone(), row.presence);
    (
        recording.short_name().to_owned(),
        rows.map(row).collect(),
        recording.unmarked(),
    )
}

fn open(root: &Path, options: &CorpusOptions) -> (Corpus, LoadReport) {
    let mut report = LoadReport::default();
    (
        Corpus::open(root, options, Progress::SILENT, &mut report).unwrap(),
        report,
    )
}

/// What both readers know of each recording, after asserting that they agree.
fn read_both_ways(root: &Path, options: &CorpusOptions) -> Vec<Known> {
    let by_folder = Corpus::load(root, options, Progress::SILENT, &mut LoadReport::default());
    let [by_folder, by_label] = [by_folder.unwrap(), open(root, options).0].map(|corpus| {
        assert_eq!(corpus.classes(), ["Wren"]);
        Vec::from_iter(corpus.annotated().iter().map(known))
    });
    assert_eq!(by_folder, by_label);
    by_label
}

fn call(start: f64, end: f64) -> (f64, f64, String, Presence) {
    (start, end, "Wren".into(), Presence::Present)
}

#[test]
fn notes_and_silences_are_parts_of_their_call() {
    let labels = "0.5\t1.5\tWren\n0.5\t0.75\tWren.3\n0.75\t1\tWren.sil\n1\t1.5\tWren.2\n";
    let root = wrens(&[("a", Some(labels))]);
    let read = read_both_ways(root.path(), &Default::default());
    assert_eq!(
        read,
        [(
            "Wren/a.wav".into(),
            vec![call(0.5, 1.5)],
            Presence::Unreviewed
        )]
    );
}

#[test]
fn a_named_label_matches_in_any_letter_case() {
    let root = wrens(&[("a", Some("0.5\t1\twiwr\n1.5\t2\tAMRO\n"))]);
    let options = CorpusOptions {
        labels: vec!["Wren=WIWR".into()],
        ..Default::default()
    };
    assert_eq!(read_both_ways(root.path(), &options)[0].1, [call(0.5, 1.0)]);
}

#[test]
fn an_empty_label_file_and_a_background_folder_hold_absent_sound() {
    let root = wrens(&[
        ("a", Some("0.5\t1\tWren\n")),
        ("empty", Some("")),
        ("site/wind", None),
    ]);
    let options = CorpusOptions {
        background: Some(root.path().join("Wren/site/../site")),
        ..Default::default()
    };
    let absent = |name: &str| (name.to_owned(), Vec::new(), Presence::Absent);
    assert_eq!(
        read_both_ways(root.path(), &options)[1..],
        [absent("wind.wav"), absent("Wren/empty.wav")]
    );
}

#[test]
fn a_survey_adds_only_the_recordings_that_are_not_labelled() {
    let (root, survey) = (wrens(&[("a", Some("0.5\t1\tWren\n"))]), "survey/night.wav");
    write(root.path().join(survey), unseen(2).samples());
    let options = CorpusOptions {
        unlabelled: Some(root.path().join("survey")),
        ..Default::default()
    };
    assert_eq!(
        read_both_ways(root.path(), &options)[1..],
        [("night.wav".into(), Vec::new(), Presence::Unreviewed)]
    );
    let options = CorpusOptions {
        unlabelled: Some(root.path().to_owned()),
        ..options
    };
    let (corpus, report) = open(root.path(), &options);
    assert_eq!((corpus.annotated().len(), report.warnings.len()), (2, 0));
}

#[test]
fn a_point_speaks_of_the_half_second_around_it_and_gives_no_call_to_learn() {
    let root = wrens(&[("a", Some("0.25\t0.5\tWren\n1\t1\tWren\n"))]);
    let by_folder = Corpus::load(
        root.path(),
        &Default::default(),
        Progress::SILENT,
        &mut LoadReport::default(),
    );
    assert_eq!(
        by_folder.unwrap().examples()[0].marks()[1].samples,
        18_000..30_000
    );
    let (by_label, report) = open(root.path(), &Default::default());
    let around = (0.75, 1.25, "Wren".into(), Presence::Unreviewed);
    assert_eq!(known(&by_label.annotated()[0]).1, [call(0.25, 0.5), around]);
    assert!(report.warnings[0].contains("a.txt: 1 label marks a point"));
}

#[test]
fn single_systems_refuse_a_corpus_that_is_left_on_disk_or_has_only_background() {
    let root = wrens(&[("a", Some("0.5\t1\tWren\n1.5\t2\towl\n"))]);
    let (on_disk, _) = open(root.path(), &Default::default());
    let refusal = System::all()[0].train(&on_disk, Progress::SILENT);
    assert!(
        refusal
            .unwrap_err()
            .to_string()
            .contains("Corpus::in_memory")
    );

    let mut background = Corpus::default();
    background.add_background(unseen(0)).unwrap();
    for system in System::all() {
        for corpus in [&on_disk, &background] {
            let outcome = system.train(corpus, Progress::SILENT);
            assert!(matches!(outcome, Err(Error::NotEnoughData(_))), "{system}");
        }
    }
}

#[test]
fn files_that_cannot_teach_are_named() {
    let root = wrens(&[
        ("other", Some("0.5\t1\towl\n")),
        ("overrun", Some("90\t91\tWren\n")),
        ("silent", Some("0.5\t1\tWren\n")),
        ("unknown", None),
    ]);
    write(root.path().join("Wren/silent.wav"), &[0.0; 48_000]);
    let options = CorpusOptions {
        labels: vec!["wren".into()],
        ..Default::default()
    };
    let (corpus, report) = open(root.path(), &options);
    let read = Vec::from_iter(corpus.annotated().iter().map(known));
    assert_eq!(
        read,
        [("Wren/other.wav".into(), Vec::new(), Presence::Unreviewed)]
    );
    let [overrun, silent] = [0, 1].map(|index| report.failures[index].to_string());
    assert!(overrun.contains("overrun.txt") && silent.contains("silent.wav: is silent"));
    assert!(report.warnings[0].contains("unknown.wav: not used"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_class_folder_whose_name_is_not_text_is_refused() {
    use std::os::unix::ffi::OsStrExt;

    let root = wrens(&[("a", None)]);
    write(
        root.path()
            .join(std::ffi::OsStr::from_bytes(b"m\xe9sange/a.wav")),
        unseen(2).samples(),
    );
    let outcome = Corpus::load(
        root.path(),
        &Default::default(),
        Progress::SILENT,
        &mut LoadReport::default(),
    );
    assert!(matches!(outcome, Err(Error::ClassName { .. })));
}
