//! Rows that a reviewer has rejected or doubts.

use birdsong_io::Presence::{Absent, Present, Unreviewed};
use birdsong_io::{LabelFinder, write_wav};

use crate::labels::read_from;
use crate::other_tools::assert_rows;
use crate::{Scratch, assert_says};

fn reviewed(title: &str, [first, second, third]: [&str; 3]) -> String {
    format!("start,end,label,{title}\n1,1.5,owl,{first}\n2,2.5,owl,{second}\n3,3.5,owl,{third}")
}

#[test]
fn a_rejected_row_is_absent_and_an_empty_cell_is_a_mark() {
    for (title, cells, second) in [
        ("Valid", ["yes", "no", ""], Absent),
        ("verdict", ["Y", "unsure", "NA"], Unreviewed),
        ("Is correct?", ["TRUE", "FALSE", ""], Absent),
        ("manual_validation", ["1.0", "0.0", ""], Absent),
        ("Outcome", ["TP", "FP", "TP"], Absent),
        ("Rejected", ["no", "yes", ""], Absent),
        ("TP/FP", ["TP", "FP", ""], Absent),
        ("True/False", ["True", "False", ""], Absent),
        ("Correct or incorrect", ["yes", "no", ""], Absent),
        ("Rejected (true/false)", ["false", "true", ""], Absent),
        ("Rejected", ["accepted", "rejected", ""], Absent),
        ("False positive", ["TP", "FP", ""], Absent),
        ("Call present", ["yes", "no", ""], Absent),
        ("Reviewed", ["yes", "no", ""], Unreviewed),
        ("Q", ["POS", "NEG", "POS"], Absent),
        ("Notes", ["far", "False positive", "no"], Absent),
    ] {
        let table = reviewed(title, cells);
        assert_rows(
            &table,
            &[
                (1.0, 1.5, "owl", Present),
                (3.0, 3.5, "owl", Present),
                (2.0, 2.5, "owl", second),
            ],
        );
        assert_eq!(read_from(table, None).unwrap().segments.len(), 2);
    }
}

#[test]
fn verdicts_are_never_the_labels() {
    assert_rows(
        "start,end,Valid\n1,1.5,yes\n2,2.5,no",
        &[(1.0, 1.5, "", Present), (2.0, 2.5, "", Absent)],
    );
}

#[test]
fn a_column_that_might_reject_rows_is_not_passed_over() {
    let read = |title, cells| read_from(reviewed(title, cells), None);
    assert_says(
        read("Valid", ["yes", "x", ""]).unwrap_err(),
        "a.txt:3: \"x\" in the column \"Valid\"",
    );
    assert_says(
        read("Exclude", ["", "x", ""]).unwrap_err(),
        "\"x\" in the column",
    );
    for title in ["Ann's", "Harmonics present", "Good quality", "Needs review"] {
        assert_says(
            read(title, ["yes", "no", ""]).unwrap_err(),
            "name the column Valid",
        );
    }
    assert_says(
        &read("Ann's", ["1", "0", "1"]).unwrap().warnings[0],
        "name it Valid",
    );
    for (title, cells) in [
        ("Overlap", ["yes", "no", ""]),
        ("Rain present", ["yes", "no", ""]),
        ("Review notes", ["ok", "faint call", ""]),
        ("Sex", ["F", "", "?"]),
        ("Status", ["breeding", "", "passing"]),
    ] {
        let labels = read(title, cells).unwrap();
        assert_eq!(
            (labels.segments.len(), labels.warnings),
            (3, vec![]),
            "{title}"
        );
    }
}

#[test]
fn dcase_tables_name_their_classes_in_the_header() {
    assert_rows(
        "Audiofilename,Starttime,Endtime,Q\na.wav,1,1.5,POS\na.wav,2,2.5,NEG\na.wav,3,3.5,UNK",
        &[
            (1.0, 1.5, "Q", Present),
            (2.0, 2.5, "Q", Absent),
            (3.0, 3.5, "Q", Unreviewed),
        ],
    );
    assert_rows(
        "Audiofilename,Starttime,Endtime,OVEN,SWTH\na.wav,1,1.5,POS,NEG\na.wav,2,2.5,UNK,POS",
        &[
            (1.0, 1.5, "OVEN", Present),
            (2.0, 2.5, "SWTH", Present),
            (2.0, 2.5, "OVEN", Unreviewed),
        ],
    );
    let slip = read_from("start,end,OVEN\n1,2,POS.\n3,4,NEG", None);
    assert_says(slip.unwrap_err(), "a.txt:2: \"POS.\"");
    assert_rows(
        "start,end,species\n1,1.5,UNK",
        &[(1.0, 1.5, "UNK", Present)],
    );
}

#[test]
fn the_finder_gives_each_recording_its_own_rejected_rows() {
    let scratch = Scratch::new();
    scratch.write(
        "review.csv",
        "file,start,end,label,valid\na.wav,1,2,owl,yes\nb.wav,3,9,owl,no",
    );
    let [a, b] = ["a.wav", "b.wav"].map(|name| scratch.path(name));
    for path in [&a, &b] {
        write_wav(path, &[0.0], 8000).unwrap();
    }
    let finder = LabelFinder::default();
    let [a, b] = [a, b].map(|path| finder.labels_for(path, 5.0).unwrap().unwrap());
    assert_eq!(
        (a.segments.len(), a.other_rows.len(), b.segments.len()),
        (1, 0, 0)
    );
    assert_eq!((b.other_rows[0].start, b.other_rows[0].end), (3.0, 5.0));
}
