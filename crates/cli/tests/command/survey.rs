//! A survey from recorders' folders to its report.

use birdsong::io::write_wav;

use crate::scratch::{Bird, OWL, Scratch, WREN, task_flags};

/// Near enough to the owl to be taken for it.
const MIMIC: Bird = ("mimic", 2600.0, 3450.0);

pub fn rows(scratch: &Scratch, name: &str) -> Vec<csv::StringRecord> {
    let reader = csv::Reader::from_path(scratch.path(name)).unwrap();
    reader.into_records().map(Result::unwrap).collect()
}

/// Fills in a file of verdicts, and saves it as a spreadsheet does in much of Europe.
pub fn answer(scratch: &Scratch, name: &str, is_call: impl Fn(&csv::StringRecord) -> bool) {
    let mut text = scratch.text(name).lines().next().unwrap().replace(',', ";");
    for row in rows(scratch, name) {
        let mut cells = Vec::from_iter(row.iter().map(|cell| cell.replace('.', ",")));
        (cells[0], cells[2]) = (row[0].into(), "01.05.2024 04:00".into());
        *cells.last_mut().unwrap() = if is_call(&row) { "Yes" } else { "NO" }.into();
        text += &format!("\r\n{}", cells.join(";"));
    }
    scratch.write(name, format!("\u{feff}Owls;;\r\n{text}\r\n;;;\r\n"));
}

#[test]
fn a_table_is_resumed_reviewed_and_reported() {
    let scratch = Scratch::new().with_model("spot");
    scratch.record("survey/=pond/20240501_235959.WAV", OWL, 1);
    scratch.write("survey/=pond/broken.wav", "not sound");
    let spot = "spot spot.model survey --table t.csv --zone -03:30";
    scratch.says(spot, 1, &["broken.wav", "3 rows from 1 recording\n"]);
    std::fs::remove_file(scratch.path("survey/=pond/broken.wav")).unwrap();
    scratch.record("survey/=pond/20240503_040000.WAV", WREN, 2);
    scratch.says(spot, 0, &["0 rows from 1 recording\n"]);
    let table = scratch.text("t.csv");
    assert!(table.starts_with("file,site,time,start,end,label,score"));
    let last = &rows(&scratch, "t.csv")[2];
    assert!(&last[1] == "'=pond" && last[2].starts_with("2024-05-02T00:00:01."));
    assert!(last[2].ends_with("-03:30"), "{table}");
    scratch.says(
        &format!("{spot} --threshold 1"),
        1,
        &["threshold", "--force"],
    );
    scratch.write("mine.csv", "notes");
    scratch.says("spot spot.model survey --table mine.csv", 1, &["exists"]);
    scratch.says("spot spot.model survey", 2, &["--out"]);

    scratch.run("review t.csv --out r", 0);
    assert!(scratch.has_picture("r/clips/0003.png"));
    scratch.says(
        "report t.csv --out s --verdicts r/verdicts.csv",
        1,
        &["no verdict yet"],
    );
    answer(&scratch, "r/verdicts.csv", |row| !row[3].starts_with('0'));
    let verdicts = scratch.read("r/verdicts.csv");
    scratch.says("review t.csv --out r --force", 1, &["never replaced"]);
    assert_eq!(
        (scratch.read("r/verdicts.csv"), scratch.text("t.csv")),
        (verdicts, table)
    );

    scratch.run("report t.csv --out s --verdicts r/verdicts.csv", 0);
    let counts = "site,night,label,calls,hours,calls_per_hour,corrected,corrected_low,corrected_high\n\
        '=pond,2024-05-01,owl,2,0.000833,2400.000000,2.000000,2.000000,2.000000\n\
        '=pond,2024-05-02,owl,0,0.000833,0.000000,0.000000,0.000000,0.000000\n";
    assert_eq!(scratch.text("s/counts.csv"), counts);
    let precision = scratch.text("s/precision.csv");
    assert!(precision.ends_with("owl,0,3,2,1,0,0.666667,0.666667,0.666667,0,\n"));
    assert!(scratch.has_picture("s/activity-owl.png"));
    scratch.says("report t.csv --out s", 1, &["counts.csv", "--force"]);
    scratch.says(
        "report t.csv --out s --force --threshold -1",
        2,
        &["threshold"],
    );
}

#[test]
fn verdicts_teach_a_new_call_and_reject_a_mimic() {
    let scratch = Scratch::new().with_model("spot");
    scratch.record_marked("marked/dusk", OWL, 100);
    scratch.record_marked("marked/dawn", OWL, 101);
    let other_call = ("owl", 3600.0, 2700.0);
    for (name, bird) in [("owl", other_call), ("mimic", MIMIC)] {
        for seed in 0..3 {
            scratch.record(&format!("survey/{name}/{seed}.wav"), bird, seed);
        }
        scratch.record(&format!("later/{name}/9.wav"), bird, 9);
    }
    let found = |model: &str| {
        scratch.run(&format!("spot {model} later --table later.csv --force"), 0);
        Vec::from_iter(
            rows(&scratch, "later.csv")
                .iter()
                .map(|row| row[1].to_owned()),
        )
    };
    assert_eq!(found("spot.model"), ["mimic"; 3]);

    scratch.run("spot spot.model survey --threshold=-100 --table t.csv", 0);
    scratch.run("review t.csv --out 1 --count 9", 0);
    let is_call = |row: &csv::StringRecord| &row[1] == "owl";
    answer(&scratch, "1/verdicts.csv", is_call);
    scratch.run(
        "review t.csv --out 2 --count 9 --verdicts 1/verdicts.csv",
        0,
    );
    answer(&scratch, "2/verdicts.csv", is_call);
    let train = "train marked --verdicts 1/verdicts.csv --verdicts 2/verdicts.csv -o better";
    scratch.says(train, 2, &["--task spot"]);
    let train = format!("{train} {}", task_flags("spot"));
    scratch.says(&format!("{train} --precision 90"), 2, &["precision"]);
    scratch.says(&train, 0, &["9 yes and 9 no set the threshold"]);
    assert_eq!(found("better"), ["owl"; 3]);
}

#[test]
fn identification_lists_what_it_accepts_at_the_sites_that_are_given() {
    let scratch = Scratch::new().with_model("identify");
    scratch.record("survey/card1/a.wav", OWL, 1);
    scratch.record("survey/card2/a.wav", WREN, 2);
    scratch.write("sites.csv", "file,site\ncard1,north\ncard2/a.wav,south\n");
    let line = "identify identify.model survey --table t.csv --sites sites.csv";
    scratch.says(line, 0, &["no time", "of 2 recordings"]);
    let rows = rows(&scratch, "t.csv");
    let found = Vec::from_iter(rows.iter().map(|row| [&row[1], &row[2], &row[5]]));
    assert_eq!(found, [["north", "", "owl"], ["south", "", "wren"]]);
    scratch.says("report t.csv --out s --label robin", 2, &["no such label"]);
    scratch.run("report t.csv --out s --label wren", 0);
    assert!(
        scratch
            .text("s/counts.csv")
            .contains("north,,wren,0,0.000833")
    );
}

#[test]
fn one_search_gives_the_table_and_the_other_outputs() {
    let scratch = Scratch::new().with_model("spot").with_model("identify");
    scratch.record("survey/a.wav", OWL, 1);
    scratch.record("survey/c.wav", OWL, 2);
    scratch.write("survey/b.wav", "not sound");
    for (task, other) in [("spot", "--out both"), ("identify", "--csv")] {
        let line = format!("{task} {task}.model survey missing");
        scratch.run(&format!("{line} --table alone.csv --force"), 1);
        let printed = scratch.run(&format!("{line} --table both.csv --force {other}"), 1);
        assert_eq!(printed.errors.matches("error: ").count(), 2, "{task}");
        for end in ["csv", "recordings.csv"] {
            let text = |name: &str| scratch.text(&format!("{name}.{end}"));
            assert_eq!(text("both"), text("alone"));
        }
        let other = other.replace("both", "alone");
        assert_eq!(printed.out, scratch.run(&format!("{line} {other}"), 1).out);
    }
    assert_eq!(scratch.text("both/c.txt"), scratch.text("alone/c.txt"));

    let line = "spot spot.model survey --out both --table";
    scratch.says(&format!("{line} late.csv"), 1, &["kept", "6 rows from 2"]);
    scratch.says(&format!("{line} no.csv --threshold 1"), 1, &["another run"]);
    assert!(!scratch.path("no.csv").exists());
}

#[test]
fn a_recording_counts_once_however_its_path_is_spelled() {
    let scratch = Scratch::new().with_model("spot");
    scratch.record("survey/pond/a.wav", OWL, 1);
    let spot = |paths: &str, table: &str, added: &str| {
        scratch.says(
            &format!("spot spot.model {paths} --table {table}"),
            0,
            &[added],
        )
    };
    spot("survey ./survey/pond", "t.csv", "3 rows from 1");
    spot("survey/../survey", "t.csv", "0 rows from 0");
    spot("./survey", "u.csv", "3 rows from 1");
    scratch.says("report t.csv u.csv --out s", 1, &["would count twice"]);
    scratch.record("more/b.wav", OWL, 2);
    spot("more --threshold=-5", "v.csv", "from 1");
    scratch.says(
        "report t.csv v.csv --out s",
        0,
        &["thresholds from -5 to 0"],
    );
}

#[test]
fn a_run_loses_no_other_runs_rows() {
    let scratch = Scratch::new().with_model("spot");
    scratch.record("a.wav", OWL, 1);
    scratch.record("b.wav", OWL, 2);
    scratch.run("spot spot.model a.wav --table night.1", 0);
    scratch.run("spot spot.model b.wav --table night.2", 0);
    assert!(scratch.text("night.1.recordings.csv").contains("a.wav"));

    scratch.write("night.1.recordings.csv", "");
    scratch.says("spot spot.model b.wav --table night.1", 1, &["night.1"]);
    assert_eq!(rows(&scratch, "night.1").len(), 3);
}

#[test]
fn ultrasound_is_played_as_much_slower_as_the_page_says() {
    let scratch = Scratch::new();
    write_wav(scratch.path("bat.wav"), &[0.1; 48_000], 48_000).unwrap();
    let header = "file,site,time,start,end,label,score,low_hz,high_hz";
    scratch.write(
        "t.csv",
        format!("{header}\nbat.wav,,,0.4,0.5,bat,1,18000,22000\n"),
    );
    scratch.run("review t.csv --out r", 0);
    assert!(scratch.text("r/index.html").contains("\"slowing\":10"));
    // The call and a tenth of a second on each side.
    let listed = scratch.run("recordings r/clips/0001.wav", 0).out;
    let seconds: f64 = listed.rsplit(',').nth(2).unwrap().parse().unwrap();
    assert!((seconds - 3.0).abs() < 0.01, "{listed}");
}
