//! `evaluate`, on folders and on model files.

use crate::scratch::{OWL, Scratch, WREN, task_flags};

/// The name and the value of the report's first measure.
fn first_measure(report: &str) -> Vec<&str> {
    let row = report.lines().nth(4).unwrap();
    row.split('|').skip(1).take(2).map(str::trim).collect()
}

#[test]
fn a_saved_identifier_measures_as_its_training_folder_does() {
    let scratch = Scratch::new();
    scratch.record_classes("birds", 1);
    scratch.record_classes("new", 11);
    scratch.record("new/wren/mistaken.wav", OWL, 20);
    let flags = "--system dtw --band 1000-8000";
    scratch.run(&format!("train birds {flags} -o model"), 0);
    let report = scratch.run("evaluate model new --plot p", 0).out;
    assert_eq!(first_measure(&report), ["Weighted accuracy", "83.3"]);
    assert!(report.starts_with("5 recordings, 2 classes\n") && !report.contains("Top 2"));
    assert_eq!(
        report,
        scratch.run(&format!("evaluate birds new {flags}"), 0).out
    );
    assert!(scratch.has_picture("p/confusions.png") && scratch.has_picture("p/det.png"));
}

#[test]
fn each_event_task_leads_with_its_own_measure_and_draws_its_curve() {
    for (task, first) in [
        ("spot", ["event F1", "0.800"]),
        ("transcribe", ["syllable error rate", "50.00%"]),
    ] {
        let scratch = Scratch::new();
        scratch.record_marked("marked/a", OWL, 100);
        scratch.record_marked("marked/b", OWL, 101);
        scratch.record("new/c.wav", OWL, 3);
        scratch.write("new/c.txt", "0.4\t0.7\towl\n2.3\t2.6\towl\n");
        scratch.run(&format!("train marked {} -o model", task_flags(task)), 0);
        let report = scratch.run("evaluate model new --plot p", 0).out;
        assert_eq!(first_measure(&report), first);
        assert!(scratch.has_picture("p/precision_recall.png"));
        assert_eq!(scratch.path("p/det.png").exists(), task == "spot");
        let line = format!("evaluate marked new {} --plot p", task_flags(task));
        assert_eq!(report, scratch.run(&line, 0).out);
    }
}

#[test]
fn a_model_takes_no_flag_that_would_train_another() {
    let scratch = Scratch::new().with_model("spot");
    scratch.record_marked("new/a", OWL, 1);
    scratch.says("evaluate spot.model", 2, &["TEST"]);
    for (flag, value) in [
        ("--task", "identify"),
        ("--band", "500-5000"),
        ("--system", "gmm"),
        ("--background", "new"),
        ("--sweep", "fusion"),
    ] {
        scratch.says(
            &format!("evaluate spot.model new {flag} {value}"),
            2,
            &[flag],
        );
    }
    scratch.run("evaluate spot.model new --task spot", 0);
}

#[test]
fn testing_on_the_training_recordings_is_pointed_out() {
    let scratch = Scratch::new().with_model("identify");
    scratch.record_classes("birds", 100);
    for line in [
        "evaluate birds birds --system dtw",
        "evaluate identify.model birds",
    ] {
        let printed = scratch.says(line, 0, &["100.wav", "103.wav"]);
        assert_eq!(printed.errors.matches("identical").count(), 4);
    }
    scratch.record_marked("marked/a", OWL, 1);
    scratch.record_marked("new/b", OWL, 1);
    scratch.says(
        "evaluate marked new --task spot --simulate 4",
        0,
        &["identical", "a.wav", "b.wav"],
    );
}

#[test]
fn folders_that_share_no_label_are_an_error_that_lists_both_sets() {
    let scratch = Scratch::new()
        .with_model("identify")
        .with_model("transcribe");
    scratch.record_classes("birds", 1);
    scratch.record_marked("marked/a", OWL, 5);
    scratch.record_marked("new/robin/b", ("robin", WREN.1, WREN.2), 6);
    for line in [
        "birds new",
        "identify.model new",
        "marked new --task spot",
        "transcribe.model new",
    ] {
        let printed = scratch.says(
            &format!("evaluate {line}"),
            1,
            &["share no label", "\"owl\"", "\"robin\""],
        );
        assert_eq!(printed.out, "");
    }
}

#[test]
fn a_sweep_prints_its_table_by_cross_validation() {
    let scratch = Scratch::new();
    scratch.record_classes("birds", 1);
    let table = scratch.run("evaluate birds --sweep n-best", 0).out;
    assert_eq!(first_measure(&table), ["Without cost", "100.0"]);
}

#[test]
fn one_class_from_label_files_is_measured_by_its_misses_and_false_alarms() {
    let scratch = Scratch::new();
    for seed in 0..3 {
        scratch.record_marked(&format!("marked/{seed}"), OWL, seed);
        scratch.record(&format!("marked/other{seed}.wav"), WREN, seed);
        scratch.write(&format!("marked/other{seed}.txt"), "");
    }
    let said = [
        "1 class from 3 recordings",
        "accepts 100% (3 of 3)",
        "background: ",
    ];
    scratch.says("train marked --system dtw -o model", 0, &said);
    // Two hits, a wren that is marked as an owl, and an owl that is not marked.
    scratch.record_marked("new/a", OWL, 5);
    scratch.record_marked("new/b", OWL, 6);
    scratch.record_marked("new/c", ("owl", WREN.1, WREN.2), 7);
    scratch.record("new/d.wav", OWL, 8);
    scratch.write("new/d.txt", "");
    let report = scratch
        .run("evaluate model new --csv m.csv --plot p", 0)
        .out;
    assert_eq!(first_measure(&report), ["Precision", "66.7"]);
    let table = scratch.text("m.csv");
    for row in [
        ",recall,0.6667,",
        ",background_accepted,1.0000,",
        "owl,missed,1,",
        "owl,false_alarms,1,",
    ] {
        assert!(
            table.lines().any(|line| line.starts_with(row)),
            "{row}: {table}"
        );
    }
    assert!(scratch.has_picture("p/precision_recall.png"));
    scratch.says("evaluate model new --csv m.csv", 1, &["already exists"]);
}

#[test]
fn a_quieter_copy_is_named_and_is_not_tested_against_its_original() {
    let scratch = Scratch::new();
    for (seed, bird) in (0..).zip([OWL, WREN]) {
        let path = |name| format!("birds/{}/{name}.wav", bird.0);
        scratch.record(&path("loud"), bird, seed);
        let loud = birdsong::io::read_audio(scratch.path(&path("loud")), Default::default());
        let quiet = Vec::from_iter(loud.unwrap().samples.iter().map(|sample| 0.4 * sample));
        birdsong::io::write_wav(scratch.path(&path("quiet")), &quiet, 24_000).unwrap();
    }
    let said = ["quiet.wav: is a copy of", "no copies of each other"];
    scratch.says("evaluate birds --system dtw", 1, &said);
}
