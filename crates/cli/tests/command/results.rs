//! What a report makes of verdicts and of other detectors' tables, on invented rows.

use birdsong::io::write_wav;

use crate::scratch::Scratch;
use crate::survey::{answer, rows};

const RECORDINGS: [&str; 5] = [
    "marsh/20240501_230000",
    "marsh/20240503_010000",
    "pond/20240501_230000",
    "pond/20240502_230000",
    "pond/20240503_230000",
];

/// Imports BirdNET's rows, each given as the index of its recording, its start, its label and its
/// score, from recordings of 36 s.
fn imported(found: &[(usize, u32, &str, f64)]) -> Scratch {
    let scratch = Scratch::new();
    for (index, name) in RECORDINGS.iter().enumerate() {
        write_wav(
            scratch.path(&format!("survey/{name}.wav")),
            &vec![index as f32 / 9.0; 288_000],
            8000,
        )
        .unwrap();
    }
    let line = |&(file, start, label, score): &(usize, u32, &str, f64)| {
        format!(
            "{start},{},Genus species,{label},{score},D:\\survey\\{}.wav\n",
            start + 3,
            RECORDINGS[file].replace('/', "\\")
        )
    };
    let header = "Start (s),End (s),Scientific name,Common name,Confidence,File";
    scratch.write(
        "BirdNET.csv",
        format!("{header}\n{}", String::from_iter(found.iter().map(line))),
    );
    scratch.says(
        "import BirdNET.csv --recordings survey --table t.csv",
        0,
        &["from 5 recordings"],
    );
    scratch
}

fn column(scratch: &Scratch, name: &str, index: usize) -> Vec<String> {
    rows(scratch, name)
        .iter()
        .map(|row| row[index].into())
        .collect()
}

#[test]
fn a_history_has_what_was_confirmed_and_counts_lose_what_was_rejected() {
    let mut found = vec![(0, 3, "owl", 0.9), (0, 9, "owl", 0.8), (2, 3, "owl", 0.7)];
    found.extend([3, 9, 15, 21].map(|start| (3, start, "owl", 0.2 + f64::from(start) / 100.0)));
    let scratch = imported(&found);
    let history = |cells: &str| format!("site,2024-05-01,2024-05-02,2024-05-03\n{cells}\n");
    scratch.says("report t.csv --out raw", 0, &["no verdicts"]);
    assert_eq!(
        scratch.text("raw/history-owl.csv"),
        history("marsh,1,0,NA\npond,1,1,0")
    );
    let effort = history("marsh,0.010000,0.010000,0.000000\npond,0.010000,0.010000,0.010000");
    assert_eq!(scratch.text("raw/effort.csv"), effort);

    scratch.says(
        "review t.csv --confirm --out 1",
        0,
        &["6 rows to confirm 3 nights"],
    );
    answer(&scratch, "1/verdicts.csv", |row| &row[1] == "marsh");
    let report = "report t.csv --out s --force --verdicts 1/verdicts.csv";
    scratch.says(report, 0, &["NA for 1 night"]);
    assert_eq!(
        scratch.text("s/history-owl.csv"),
        history("marsh,1,0,NA\npond,0,NA,0")
    );
    assert_eq!(
        column(&scratch, "s/counts.csv", 3),
        ["2", "0", "0", "1", "0"]
    );
    // The best rows are no sample.
    assert_eq!(column(&scratch, "s/precision.csv", 6), [""]);

    scratch.says(
        "review t.csv --confirm --out 2 --verdicts 1/verdicts.csv",
        0,
        &["1 row to confirm"],
    );
    answer(&scratch, "2/verdicts.csv", |_| false);
    scratch.run(&format!("{report} --verdicts 2/verdicts.csv"), 0);
    assert_eq!(
        scratch.text("s/history-owl.csv"),
        history("marsh,1,0,NA\npond,0,0,0")
    );
}

/// Sixty rows, of which the 24 from a score of 0.46 up are calls.
fn graded() -> Scratch {
    imported(&Vec::from_iter((0..60).map(|n| {
        (n as usize % 5, n / 5 * 3, "owl", f64::from(n + 10) / 100.0)
    })))
}

fn is_graded_call(row: &csv::StringRecord) -> bool {
    row[6].parse::<f64>().unwrap() > 0.455
}

#[test]
fn a_review_of_every_row_gives_the_true_counts_recall_and_threshold() {
    let scratch = graded();
    scratch.run("review t.csv --out r --count 60 --threshold 0.58", 0);
    answer(&scratch, "r/verdicts.csv", is_graded_call);
    let printed = scratch
        .run(
            "report t.csv --out s --verdicts r/verdicts.csv --threshold 0.58 --precision 0.8",
            0,
        )
        .out;
    assert_eq!(column(&scratch, "s/precision.csv", 10), ["0.500000"]);
    assert!(printed.contains("| owl   | 0.4       | 30 "), "{printed}");
    assert_eq!(
        column(&scratch, "s/counts.csv", 6),
        ["2.000000", "2.000000", "2.000000", "3.000000", "3.000000"]
    );
    assert!(scratch.has_picture("s/precision-owl.png"));
}

#[test]
fn the_interval_allows_for_noes_that_were_left_blank() {
    let scratch = graded();
    scratch.run("review t.csv --out r --count 30", 0);
    answer(&scratch, "r/verdicts.csv", is_graded_call);
    scratch.write(
        "r/verdicts.csv",
        scratch.text("r/verdicts.csv").replace("NO", ""),
    );
    scratch.says(
        "report t.csv --out s --verdicts r/verdicts.csv",
        0,
        &["rows unanswered, of 30"],
    );
    let low: f64 = column(&scratch, "s/precision.csv", 7)[0].parse().unwrap();
    assert!(low < 0.4, "{low}");
}

#[test]
fn a_corrected_label_is_a_no_and_a_yes() {
    let scratch = imported(&[(0, 3, "owl", 0.9), (2, 3, "owl", 0.8), (4, 3, "wren", 0.7)]);
    scratch.run("review t.csv --out r", 0);
    answer(&scratch, "r/verdicts.csv", |row| &row[6] != "0.8000");
    let sheet = scratch
        .text("r/verdicts.csv")
        .replace("owl;0,8", "Wren;0,8");
    // Older sheets lack the column `detected`.
    for sheet in [sheet.replace("detected", "note"), sheet] {
        scratch.write("r/verdicts.csv", sheet);
        scratch.run("report t.csv --out s --force --verdicts r/verdicts.csv", 0);
        assert_eq!(
            column(&scratch, "s/precision.csv", 6),
            ["0.500000", "1.000000"]
        );
        assert!(scratch.text("s/history-owl.csv").ends_with("pond,0,0,0\n"));
        assert!(scratch.text("s/history-wren.csv").ends_with("pond,1,0,1\n"));
    }
}

#[test]
fn windows_that_overlap_are_one_call_and_an_edited_time_is_named() {
    let scratch = imported(&[3, 4, 6, 9, 20].map(|start| (0, start, "owl", 0.9)));
    scratch.write(
        "t.csv",
        scratch.text("t.csv").replace("T23:00:20", "T21:00:20"),
    );
    scratch.says("report t.csv --out s", 0, &["1 row has another time"]);
    assert_eq!(column(&scratch, "s/counts.csv", 3)[0], "3");
}

#[test]
fn a_row_that_fits_two_recordings_or_none_is_never_guessed() {
    let scratch = imported(&[(0, 3, "owl", 0.9)]);
    for (file, cause) in [
        ("20240501_230000.wav", "could be those of"),
        ("other.wav", "no recording matches"),
    ] {
        scratch.write("own.csv", format!("file,start,end,label\n{file},0,3,owl\n"));
        scratch.says(
            "import own.csv --recordings survey --table u.csv",
            1,
            &[cause],
        );
    }
}

#[test]
fn a_review_that_fails_can_be_tried_again() {
    let scratch = imported(&[(0, 3, "owl", 0.9)]);
    scratch.write("r/clips", "in the way");
    scratch.says("review t.csv --out r", 1, &["clips"]);
    std::fs::remove_file(scratch.path("r/clips")).unwrap();
    scratch.run("review t.csv --out r", 0);
}

#[test]
fn another_sites_rows_are_not_laid_on_recordings_of_the_same_name() {
    let scratch = imported(&[(0, 3, "owl", 0.9), (3, 3, "owl", 0.9)]);
    scratch.says(
        "import BirdNET.csv --recordings survey/pond --table u.csv",
        1,
        &["1 row is left out"],
    );
    assert_eq!(rows(&scratch, "u.csv").len(), 1);
}

#[test]
fn a_no_parts_no_call_and_a_yes_on_an_earlier_models_row_confirms_its_night() {
    let scratch = imported(&[3, 5, 7].map(|start| (0, start, "owl", 0.9)));
    let verdicts = "survey/marsh/20240501_230000.wav,5,8,owl,0.9,no\nsurvey/pond/20240502_230000.wav,1,2,owl,0.1,yes";
    scratch.write(
        "v.csv",
        format!("file,start,end,label,score,verdict\n{verdicts}\n"),
    );
    scratch.run("report t.csv --out s --verdicts v.csv", 0);
    assert_eq!(column(&scratch, "s/counts.csv", 3)[0], "1");
    assert!(scratch.text("s/history-owl.csv").ends_with("pond,0,1,0\n"));
}

#[test]
fn a_night_with_a_yes_on_an_earlier_models_row_needs_no_confirming() {
    let scratch = imported(&[(0, 9, "owl", 0.9), (3, 9, "owl", 0.9)]);
    let yes = "survey/pond/20240502_230000.wav,1,2,owl,0.1,yes";
    scratch.write(
        "v.csv",
        format!("file,start,end,label,score,verdict\n{yes}\n"),
    );
    scratch.run("review t.csv --confirm --out r --verdicts v.csv", 0);
    assert_eq!(column(&scratch, "r/verdicts.csv", 1), ["marsh"]);
}

#[test]
fn a_species_that_another_detector_never_found_has_a_history_of_zeros() {
    let scratch = imported(&[]);
    scratch.says("report t.csv --out s --label owl", 0, &["never detected"]);
    let history = scratch.text("s/history-owl.csv");
    assert!(history.ends_with("marsh,0,0,NA\npond,0,0,0\n"), "{history}");
    let again = "import BirdNET.csv --recordings survey --table t.csv";
    scratch.says(again, 1, &["already exists", "--force"]);
}
