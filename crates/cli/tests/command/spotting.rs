//! What only a spotter's training, measures and pictures have.

use birdsong::io::write_wav;

use crate::scratch::{OWL, RATE, Scratch, WREN, task_flags};

#[test]
fn training_hears_the_survey_and_says_what_it_expects() {
    let scratch = Scratch::new();
    scratch.record_marked("marked/dusk", OWL, 1);
    scratch.record("survey/a.wav", OWL, 2);
    scratch.record("survey/b.wav", WREN, 3);
    let flags = format!("{} --unlabelled survey", task_flags("spot"));
    let words = [
        "owl: held-out recall 1.00: 3 of 3 calls",
        "1200 unmarked events an hour: 3 in",
        "1 label from 3 marks in 1 recording\n",
    ];
    scratch.says(&format!("train marked {flags} -o model"), 0, &words);
    let line = "train marked --task transcribe --unlabelled survey -o other";
    scratch.says(line, 2, &["--unlabelled", "--task spot"]);

    // The survey's owls are not marked, and must not count as false alarms.
    let report = scratch.run(&format!("evaluate marked {flags}"), 0).out;
    for (measure, value) in [
        ("average precision", "1.000"),
        ("false alarms an hour", " 0.0"),
    ] {
        let row = report.lines().find(|row| row.contains(measure));
        assert!(row.is_some_and(|row| row.contains(value)), "{report}");
    }
}

#[test]
fn a_picture_with_calls_has_their_close_ups() {
    let scratch = Scratch::new().with_model("spot");
    scratch.record("survey/owl.wav", OWL, 2);
    scratch.record("survey/wren.wav", WREN, 3);
    scratch.run("spot spot.model survey --out found --plot p", 0);
    let height = |name| u32::from_be_bytes(scratch.read(name)[20..24].try_into().unwrap());
    assert!(height("p/owl.png") > height("p/wren.png") + 300);
}

#[test]
fn a_folder_of_cut_out_calls_trains_without_label_files() {
    let scratch = Scratch::new();
    scratch.record("survey/owl.wav", OWL, 1);
    scratch.record("survey/wren.wav", WREN, 2);
    let sound = birdsong::Recording::read(scratch.path("survey/owl.wav"), Default::default(), None);
    std::fs::create_dir_all(scratch.path("clips/owl")).unwrap();
    let (clip, samples) = (scratch.path("clips/owl/call.wav"), sound.unwrap().0);
    write_wav(clip, &samples.samples()[..RATE as usize], RATE).unwrap();
    let train = format!("train clips {} -o model", task_flags("spot"));
    scratch.says(&train, 0, &["1 label from 1 mark in 1 recording"]);
    scratch.says(
        "spot model survey --table t.csv",
        0,
        &["3 rows from 2 recordings"],
    );
}

#[test]
fn verdicts_that_conflict_or_can_promise_nothing_are_named() {
    let scratch = Scratch::new();
    scratch.record_marked("marked/dusk", OWL, 1);
    scratch.record("owl.wav", OWL, 2);
    let train = |rows: &str, flags: &str, status, words: &[&str]| {
        scratch.write(
            "v.csv",
            format!("file,start,end,label,score,verdict\n{rows}"),
        );
        let line =
            format!("train marked --task spot --simulate 2 --verdicts v.csv -o model {flags}");
        scratch.says(&line, status, words).errors
    };
    let conflict = ["dusk.wav", "owl at 0.40 s is marked", "verdict of no"];
    train("marked/dusk.wav,0.4,0.7,owl,1,no\n", "", 1, &conflict);
    // The rows have no bands, so they are another detector's. Two like calls have opposite answers.
    let rows = "owl.wav,0.4,0.7,owl,1,yes\nowl.wav,1.3,1.6,owl,1,no\n";
    assert!(!train(rows, "", 0, &["not a spotter's rows"]).contains("expect precision"));
    train(
        rows,
        "--precision 0.999",
        0,
        &["warning: owl: no threshold reaches"],
    );
}
