//! Surveys that are moved, renamed, changed and saved again count as one clean run does.

use std::fs;
use std::path::Path;

use birdsong::survey::{Activity, ActivityOptions, Survey};

use crate::scratch::{OWL, Scratch, WREN};

const SPOT: &str = "spot spot.model survey --table t.csv";
const POND: &str = "survey/pond/20240501_210000.wav";

/// Two recorders in step, of which each has a night with calls and one without.
fn survey() -> Scratch {
    let scratch = Scratch::new().with_model("spot");
    for (seed, site) in [(1, "pond"), (3, "ridge")] {
        scratch.record(&format!("survey/{site}/20240501_210000.wav"), OWL, seed);
        scratch.record(
            &format!("survey/{site}/20240502_210000.wav"),
            WREN,
            seed + 1,
        );
    }
    scratch
}

impl Scratch {
    fn rename(&self, old: &str, new: &str) {
        fs::rename(self.path(old), self.path(new)).unwrap();
    }

    /// The calls and the effort that a report would count. The library skips drawing the pictures.
    fn counts(&self, table: &str) -> String {
        let survey = Survey::read([self.path(table)]).unwrap();
        assert!(survey.warnings.is_empty(), "{:?}", survey.warnings);
        let activity = Activity::new(&survey, &ActivityOptions::default()).unwrap();
        let tally = |label| (label, activity.tally(label, |slot| slot));
        let labels = survey.labels.iter().map(String::as_str);
        format!("{:.6?}", Vec::from_iter(labels.map(tally)))
    }

    #[track_caller]
    fn assert_counts_as_a_clean_run(&self, model: &str, folder: &str, table: &str) {
        self.run(
            &format!("spot {model} {folder} --table clean.csv --force"),
            0,
        );
        assert_eq!(self.counts(table), self.counts("clean.csv"));
    }

    /// A copy of what the previous release of the command wrote.
    fn released() -> Self {
        let scratch = Self::new();
        let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released");
        for entry in walkdir::WalkDir::new(&kept) {
            let path = entry.unwrap().into_path();
            if path.is_file() {
                scratch.write(
                    path.strip_prefix(&kept).unwrap().to_str().unwrap(),
                    fs::read(&path).unwrap(),
                );
            }
        }
        scratch
    }
}

#[test]
fn a_survey_that_is_killed_moved_and_renamed_is_finished() {
    let scratch = survey();
    scratch.run(SPOT, 0);
    // The run stopped within the third recording's second row.
    let (table, record) = (scratch.text("t.csv"), scratch.text("t.recordings.csv"));
    let lines = |text: &str, count| String::from_iter(text.split_inclusive('\n').take(count));
    scratch.write("t.csv", &table[..lines(&table, 5).len() + 50]);
    scratch.write("t.recordings.csv", lines(&record, 3));
    scratch.rename("survey/pond", "survey/marsh");
    scratch.rename("survey", "may");
    // A copy has another date.
    scratch.write(
        "may/marsh/20240501_210000.wav",
        scratch.read("may/marsh/20240501_210000.wav"),
    );
    let words = [
        "2 recordings have moved",
        "pond are now at marsh",
        "3 rows from 2 recordings",
    ];
    scratch.says("spot spot.model may --table t.csv", 0, &words);
    scratch.assert_counts_as_a_clean_run("spot.model", "may", "t.csv");
    assert_eq!(scratch.text("t.csv"), scratch.text("clean.csv"));

    scratch.rename(
        "may/ridge/20240502_210000.wav",
        "may/ridge/20240607_010000.wav",
    );
    scratch.says(
        "spot spot.model may --table t.csv",
        0,
        &["from 0 recordings"],
    );
    scratch.assert_counts_as_a_clean_run("spot.model", "may", "t.csv");
}

#[test]
fn a_recording_that_changed_or_grew_is_searched_again() {
    let scratch = survey();
    let whole = [scratch.read(POND), scratch.read(POND)[44..].repeat(2)].concat();
    let (mut unfinished, mut holed) = (whole.clone(), whole.clone());
    unfinished[44..].fill(0);
    // Neither the start, the middle nor the end of the file shows this.
    holed[60_000..140_000].fill(0);
    for (before, warning) in [
        (unfinished, "digital silence"),
        (holed, ""),
        (scratch.read(POND), ""),
    ] {
        scratch.write(POND, before);
        scratch.says(&format!("{SPOT} --force"), 0, &[warning]);
        scratch.write(POND, &whole);
        scratch.says(
            SPOT,
            0,
            &["1 recording has changed", "9 rows from 1 recording"],
        );
        scratch.assert_counts_as_a_clean_run("spot.model", "survey", "t.csv");
    }
}

#[test]
fn another_card_in_the_same_slot_replaces_no_rows() {
    let scratch = survey();
    scratch.run("spot spot.model survey/pond --site north --table t.csv", 0);
    let table = scratch.text("t.csv");
    fs::remove_dir_all(scratch.path("survey/pond")).unwrap();
    scratch.rename("survey/ridge", "survey/pond");
    scratch.says(
        "spot spot.model survey/pond --site south --table t.csv",
        1,
        &["another site"],
    );
    assert_eq!(scratch.text("t.csv"), table);
}

#[test]
fn equal_files_are_two_recordings_while_both_exist() {
    let scratch = survey();
    scratch.run(SPOT, 0);
    scratch.write("survey/pond/20240503_210000.wav", scratch.read(POND));
    scratch.says(SPOT, 0, &["3 rows from 1 recording"]);
    scratch.assert_counts_as_a_clean_run("spot.model", "survey", "t.csv");

    scratch.write("survey/pond/20240501_210000 (1).wav", scratch.read(POND));
    scratch.run(SPOT, 0);
    scratch.says(
        "report t.csv --out twice",
        0,
        &["(1).wav", "at pond", "cover the same time"],
    );
}

#[test]
fn a_converted_recording_takes_the_place_of_its_original() {
    let scratch = survey();
    scratch.run(SPOT, 0);
    let converted = [&scratch.read(POND)[..], b"LIST\x04\0\0\0INFO"].concat();
    scratch.write("survey/pond/20240501_210000.bwf", converted);
    fs::remove_file(scratch.path(POND)).unwrap();
    scratch.says(SPOT, 0, &["dropped 1 recording"]);
    scratch.assert_counts_as_a_clean_run("spot.model", "survey", "t.csv");
}

#[test]
fn a_table_that_was_saved_again_is_added_to_unless_that_would_lose_a_note() {
    let scratch = survey();
    for separator in [",", ";"] {
        scratch.run("spot spot.model survey/pond --table t.csv --force", 0);
        for name in ["t.csv", "t.recordings.csv"] {
            let text = scratch
                .text(name)
                .trim_end()
                .replace('\n', "\r\n")
                .replace(',', separator);
            scratch.write(name, format!("\u{feff}{text}"));
        }
        scratch.says(SPOT, 0, &["3 rows from 2 recordings"]);
        scratch.assert_counts_as_a_clean_run("spot.model", "survey", "t.csv");
    }
    let noted = scratch
        .text("t.csv")
        .replacen("channel\n", "channel,notes\n", 1);
    scratch.write("t.csv", &noted);
    scratch.says(SPOT, 1, &["t.csv", "a column"]);
    assert_eq!(scratch.text("t.csv"), noted);
}

#[test]
fn a_run_that_stopped_while_it_rewrote_its_table_loses_nothing() {
    let scratch = survey();
    scratch.run(SPOT, 0);
    let (table, record) = (scratch.text("t.csv"), scratch.text("t.recordings.csv"));
    scratch.write(".t.csv.journal", format!("{record}\0{table}"));
    scratch.write("t.csv", "");
    scratch.says(SPOT, 0, &["from 0 recordings"]);
    assert!(scratch.text("t.csv") == table && !scratch.path(".t.csv.journal").exists());
}

#[test]
fn verdicts_follow_their_recordings() {
    let scratch = survey();
    scratch.run(SPOT, 0);
    scratch.run("review t.csv --out r", 0);
    scratch.write(
        "v.csv",
        scratch.text("r/verdicts.csv").replace(",\n", ",yes\n"),
    );
    let yeses = |folder: &str, warning: &str| {
        scratch.run(
            &format!("spot spot.model {folder} --table u.csv --force"),
            0,
        );
        let printed = scratch.says(
            "report u.csv --out s --force --verdicts v.csv",
            0,
            &[warning],
        );
        assert_eq!(
            printed.errors.contains("no row matches"),
            !warning.is_empty()
        );
        let precision = scratch.text("s/precision.csv");
        precision
            .lines()
            .nth(1)
            .unwrap()
            .split(',')
            .nth(3)
            .unwrap()
            .to_owned()
    };
    assert_eq!(yeses("./survey", ""), "6");
    scratch.rename("survey/pond", "survey/marsh");
    scratch.rename("survey", "may");
    assert_eq!(yeses("may", ""), "6");
    // The other recorder's files have the same names, and calls at the same times.
    assert_eq!(yeses("may/ridge", "no row matches 3 verdicts"), "3");

    scratch.record_marked("marked/dusk", OWL, 100);
    let train = "train marked --task spot --simulate 2 --verdicts v.csv -o better";
    scratch.says(train, 1, &["survey/"]);
    scratch.says(&format!("{train} --unlabelled may"), 0, &["6 yes"]);
}

#[test]
fn a_verdict_on_one_window_is_not_about_the_next() {
    let scratch = Scratch::new();
    let header = "file,site,time,start,end,label,score";
    scratch.write("t.csv", format!("{header}\na.wav,pond,,5,15,owl,1\n"));
    scratch.write(
        "v.csv",
        format!("{header},verdict\na.wav,pond,,0,10,owl,2,no\n"),
    );
    scratch.says(
        "report t.csv --out s --verdicts v.csv",
        0,
        &["no row matches 1 verdict"],
    );
    assert!(scratch.text("s/precision.csv").contains("owl,0,1,0,0,0"));
}

#[test]
fn what_the_released_command_wrote_opens_and_resumes() {
    let assert_reviewed = |scratch: &Scratch| {
        scratch.run(
            "report calls.csv --out s --force --verdicts verdicts.csv",
            0,
        );
        assert!(
            scratch
                .text("s/precision.csv")
                .contains("rise,0,3,2,1,0,0.666667")
        );
    };
    let scratch = Scratch::released();
    let table = scratch.text("calls.csv");
    assert_reviewed(&scratch);
    let line = "spot spot-2.model survey --table calls.csv --out found";
    scratch.says(line, 0, &["wrote 0 label files", "from 0 recordings"]);
    assert_eq!(scratch.text("calls.csv"), table);
    scratch.says(
        "spot spot-2.model survey --out found --threshold 1",
        1,
        &["another run"],
    );

    let scratch = Scratch::released();
    scratch.rename("survey/pond", "survey/marsh");
    scratch.rename("survey", "may");
    scratch.says(
        "spot spot-2.model may --table calls.csv",
        0,
        &["from 1 recording\n"],
    );
    scratch.assert_counts_as_a_clean_run("spot-2.model", "may", "calls.csv");
    assert_reviewed(&scratch);
}
