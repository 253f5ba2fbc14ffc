//! `spot` and `transcribe` on folders: resuming one run, and refusing to mix two.

use std::fs;

use birdsong::io::read_labels;

use crate::scratch::{OWL, STARTS, Scratch, WREN};

fn survey(task: &str) -> Scratch {
    let scratch = Scratch::new().with_model(task);
    scratch.record("survey/north/0400.wav", OWL, 1);
    scratch.record("survey/south/0400.wav", OWL, 2);
    scratch
}

#[test]
fn each_recording_gets_its_calls_and_a_bad_one_is_named() {
    for task in ["spot", "transcribe"] {
        let scratch = survey(task);
        scratch.write("survey/broken.wav", "RIFF");
        let line = format!("{task} {task}.model survey --out found");
        scratch.says(&line, 1, &["broken.wav", "wrote 2 label files with 6"]);
        let found = read_labels(scratch.path("found/south/0400.txt"), &Default::default());
        for (call, start) in found.unwrap().segments.iter().zip(STARTS) {
            assert!(
                call.label == "owl" && (call.start - start).abs() < 0.03,
                "{call:?}"
            );
        }
        assert!(!scratch.path("found/broken.txt").exists());
    }
}

#[test]
fn scores_are_written_in_single_precision() {
    let scratch = survey("spot");
    scratch.run("spot spot.model survey --out found --format csv", 0);
    let text = scratch.text("found/north/0400.csv");
    let score = text.lines().nth(1).unwrap().split(',').nth(3).unwrap();
    assert_eq!(score.parse::<f32>().unwrap().to_string(), score);
}

#[test]
fn the_same_run_goes_on_where_it_stopped_even_if_its_files_have_moved() {
    let scratch = survey("spot");
    scratch.run("spot spot.model survey --out found", 0);
    let corrected = "1\t2\tcorrected\n";
    scratch.write("found/north/0400.txt", corrected);
    fs::remove_file(scratch.path("found/south/0400.txt")).unwrap();
    for (old, new) in [
        ("spot.model", "owl.model"),
        ("survey", "may"),
        ("found", "out"),
    ] {
        fs::rename(scratch.path(old), scratch.path(new)).unwrap();
    }
    scratch.says(
        "spot owl.model may --out out --plot p",
        0,
        &["kept", "wrote 1 label"],
    );
    assert_eq!(scratch.text("out/north/0400.txt"), corrected);
    assert!(scratch.has_picture("p/north/0400.png") && scratch.has_picture("p/south/0400.png"));
}

#[test]
fn the_results_of_another_run_are_refused_until_they_are_replaced() {
    let scratch = survey("spot").with_model("transcribe");
    scratch.record("other/north/0400.wav", WREN, 3);
    scratch.run("spot spot.model survey --out found", 0);
    fs::remove_file(scratch.path("found/south/0400.txt")).unwrap();
    for (line, difference) in [
        ("spot spot.model survey --threshold 1e6", "threshold"),
        ("spot spot.model survey --channel 1", "channel"),
        ("transcribe transcribe.model survey", "model"),
        ("spot spot.model other", "recording"),
    ] {
        let words = ["0400.txt", "another run", difference, "--force"];
        scratch.says(&format!("{line} --out found"), 1, &words);
    }
    assert!(!scratch.path("found/south/0400.txt").exists());

    scratch.run(
        "spot spot.model survey --threshold 1e6 --out found --force",
        0,
    );
    assert_eq!(scratch.text("found/north/0400.txt"), "");
    scratch.run("spot spot.model survey --threshold 1e6 --out found", 0);
    scratch.says("spot spot.model survey --out found", 1, &["another run"]);
}

#[test]
fn a_label_file_made_by_hand_is_kept() {
    let scratch = survey("spot");
    scratch.write("survey/north/0400.txt", "mine");
    scratch.says(
        "spot spot.model survey --out survey",
        0,
        &["kept", "wrote 1 label"],
    );
    assert_eq!(scratch.text("survey/north/0400.txt"), "mine");
}

#[test]
fn a_folder_that_cannot_be_written_fails_once_and_first() {
    let scratch = survey("spot");
    scratch.write("notes", "a file");
    for outputs in ["--out notes", "--out found --plot notes"] {
        let line = format!("spot spot.model survey {outputs}");
        assert_eq!(
            scratch
                .says(&line, 1, &["cannot be written"])
                .errors
                .lines()
                .count(),
            1
        );
    }
    assert!(!scratch.path("found").exists());
}
