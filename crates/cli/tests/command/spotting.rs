//! What only a spotter's training, measures and pictures have.

use crate::scratch::{OWL, Scratch, WREN, task_flags};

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
