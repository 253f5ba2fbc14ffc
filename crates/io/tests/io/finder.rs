use birdsong_io::{ErrorKind, LabelFinder, Result};

use crate::{Scratch, assert_says};

const WREN: &str = "1\t2\twren\n";

fn folder(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    for name in ["a.wav", "a.1.wav", "b.flac"] {
        scratch.write(&format!("pond/{name}"), "");
    }
    for (name, text) in files {
        scratch.write(&format!("pond/{name}"), text);
    }
    scratch
}

/// The labels of a recording ten seconds long, joined by spaces.
fn labels_of(recording: &str, files: &[(&str, &str)]) -> Result<Option<String>> {
    let labels = LabelFinder::default()
        .labels_for(folder(files).path(&format!("pond/{recording}")), 10.0)?;
    Ok(labels.map(|labels| {
        labels
            .segments
            .into_iter()
            .map(|segment| segment.label)
            .collect::<Vec<_>>()
            .join(" ")
    }))
}

#[test]
fn each_tools_name_is_found() {
    for name in [
        "a.txt",
        "A.TXT",
        "a.TextGrid",
        "a.wav.csv",
        "a_labels.txt",
        "a.Table.1.selections.txt",
        "a.Band.Limited.Energy.Detector.selections.txt",
        "a.BirdNET.selection.table.txt",
        "a.BirdNET.results.csv",
    ] {
        assert_eq!(
            labels_of("a.wav", &[(name, WREN)]).unwrap().as_deref(),
            Some("wren"),
            "{name}"
        );
    }
}

#[test]
fn another_recordings_labels_are_not_taken() {
    for name in [
        "a.1.txt",
        "a.1.Table.1.selections.txt",
        "a.2.Table.1.selections.txt",
        "a_2.txt",
        "ab.txt",
        "._a.txt",
        "a.txt.bak",
    ] {
        assert_eq!(labels_of("a.wav", &[(name, WREN)]).unwrap(), None, "{name}");
    }
}

#[test]
fn an_empty_file_says_that_there_is_nothing() {
    assert_eq!(
        labels_of("a.wav", &[("a.txt", "")]).unwrap().as_deref(),
        Some("")
    );
}

#[test]
fn notes_and_stray_labels_are_passed_over_aloud() {
    let scratch = folder(&[
        ("a.txt", "Windy, 12 C\n2 wrens by the pond\n"),
        ("Label Track.txt", WREN),
        ("README.txt", "Hello"),
    ]);
    let finder = LabelFinder::default();
    assert_eq!(
        finder.labels_for(scratch.path("pond/a.wav"), 10.0).unwrap(),
        None
    );
    let [stray, notes] = &finder.warnings()[..] else {
        panic!("{:?}", finder.warnings())
    };
    assert_says(stray, "Label Track.txt: passed over");
    assert_says(notes, "a.txt: passed over: not a label file");
}

#[test]
fn two_files_must_agree() {
    let with_table = |table| labels_of("a.wav", &[("a.txt", WREN), ("a.csv", table)]);
    assert_eq!(
        with_table("start,end,label\n1.0001,2,wren")
            .unwrap()
            .as_deref(),
        Some("wren")
    );
    assert!(matches!(
        with_table("start,end,label\n1,2,owl").unwrap_err().kind(),
        ErrorKind::AmbiguousLabelFiles { .. }
    ));
    assert_says(
        with_table("start,end,label\n1,?,owl").unwrap_err(),
        "a.csv:2:",
    );
}

#[test]
fn a_table_of_several_recordings_gives_each_its_rows() {
    let table =
        "file,start,end,label\nC:\\x\\a.wav,3,4,late\nb.wav,1,2,owl\nC:\\x\\a.wav,1,2,early\n";
    for name in ["survey.csv", "a.csv"] {
        let found = ["a.wav", "b.flac", "a.1.wav"]
            .map(|recording| labels_of(recording, &[(name, table)]).unwrap());
        assert_eq!(
            found,
            [Some("early late".into()), Some("owl".into()), None],
            "{name}"
        );
    }
    assert_says(
        labels_of("a.1.wav", &[("a.1.csv", table)]).unwrap_err(),
        "for other recordings",
    );
}

#[test]
fn a_tables_rows_are_not_lost_to_the_spelling_of_a_name() {
    let table = "file,start,end,label\na.wav,1,2,one\na.WAV,3,4,two\na,5,6,three\n,7,8,four";
    let found = labels_of("a.wav", &[("all.csv", table)]).unwrap();
    assert_eq!(found.as_deref(), Some("one two three"));

    let (scratch, finder) = (folder(&[("all.csv", table)]), LabelFinder::default());
    finder.labels_for(scratch.path("pond/a.wav"), 10.0).unwrap();
    assert_says(
        &finder.warnings()[0],
        "all.csv:5: passed over: some rows name no recording",
    );
}

#[test]
fn sites_with_the_same_file_names_are_told_apart() {
    let with_sites = |site: &str| {
        labels_of(
            "a.wav",
            &[(
                "all.csv",
                &format!("file,start,end,label\nwood/a.wav,1,2,owl\n{site}/a.wav,1,2,coot"),
            )],
        )
    };
    assert_eq!(with_sites("pond").unwrap().as_deref(), Some("coot"));
    assert_says(with_sites("heath").unwrap_err(), "could be");
}

#[test]
fn a_table_renamed_with_its_recording_still_counts() {
    let files = [("a.csv", "file,start,end,label\nold name.wav,1,2,wren")];
    assert_eq!(labels_of("a.wav", &files).unwrap().as_deref(), Some("wren"));
}

#[test]
fn segments_are_held_to_the_recordings_length() {
    assert_says(
        labels_of("a.wav", &[("a.txt", "1\t2\ta\n11\t12\tb\n")]).unwrap_err(),
        "a.txt:2: the segment at 11 s is past the end",
    );
    let scratch = folder(&[("a.txt", "8\t10.01\ta\n9\t12\tb\n")]);
    let labels = LabelFinder::default()
        .labels_for(scratch.path("pond/a.wav"), 10.0)
        .unwrap()
        .unwrap();
    assert_eq!(
        (
            labels.segments[0].end,
            labels.segments[1].end,
            labels.warnings.len()
        ),
        (10.0, 10.0, 1)
    );
    assert_says(&labels.warnings[0], "a.txt:2:");
}
