//! What the subcommands print, and their exit statuses.

use crate::scratch::{OWL, Scratch, WREN};

#[test]
fn birds_are_identified_and_a_bad_file_does_not_stop_the_rest() {
    let scratch = Scratch::new().with_model("identify");
    scratch.record("=dawn,long.wav", WREN, 1);
    scratch.write("broken.wav", "RIFF");
    let line = "identify identify.model broken.wav =dawn,long.wav";
    let ranking = scratch.says(line, 1, &["broken.wav"]).out;
    assert!(ranking.contains(" 1. wren"), "{ranking}");

    let table = scratch.run(&format!("{line} --csv --window 1"), 1).out;
    let rows: Vec<_> = csv::Reader::from_reader(table.as_bytes())
        .records()
        .flatten()
        .collect();
    assert!(table.starts_with("file,rank,label,score,probability,accepted,start,end\n"));
    assert_eq!(
        (rows.len(), &rows[0][0], &rows[0][2]),
        (8, "'=dawn,long.wav", "wren")
    );
}

#[test]
fn wrong_usage_is_status_2() {
    let scratch = Scratch::new();
    for line in [
        "",
        "sing",
        "train birds",
        "train birds -o model --task spot --system gmm",
        "identify model a.wav --window 0",
        "duration_cost --means 0",
    ] {
        let printed = scratch.run(line, 2);
        assert!(
            printed.out.is_empty() && !printed.errors.is_empty(),
            "{line}"
        );
    }
}

#[test]
fn an_error_names_the_flag_that_helps() {
    let scratch = Scratch::new().with_model("spot");
    scratch.record_marked("one/owl/a", OWL, 1);
    scratch.record_classes("unclear", 1);
    scratch.write("unclear/owl/1.txt", "0.4\t0.7\tx\n1.3\t1.6\ty\n");
    scratch.write("a.csv", "start,end,label\n1,2,owl\n");
    for (line, flag) in [
        ("identify spot.model one", "--task identify"),
        ("spot spot.model one --out found --channel 2", "--channel"),
        ("pitch one/owl/a.wav --channel 2", "--channel"),
        ("labels a.csv --column species", "--tier"),
        ("train unclear -o model", "--label"),
        ("train one -o model", "--background"),
    ] {
        scratch.says(line, 1, &[flag]);
    }
}

#[test]
fn one_sound_under_two_classes_is_named_whatever_its_tags() {
    let scratch = Scratch::new();
    scratch.record_classes("birds", 1);
    let line = "train birds --system dtw -o model";
    assert!(!scratch.run(line, 0).errors.contains("identical"));

    let sound = scratch.read("birds/owl/1.wav");
    let mut tagged = [&sound[..], b"note\x02\0\0\0hi"].concat();
    let size = tagged.len() as u32 - 8;
    tagged[4..8].copy_from_slice(&size.to_le_bytes());
    scratch.write("birds/wren/copy.wav", tagged);
    let mut other_ending = sound.clone();
    other_ending[sound.len() - 2] ^= 1;
    scratch.write("birds/wren/alike.wav", other_ending);
    let printed = scratch.says(line, 0, &["identical", "1.wav", "copy.wav"]);
    let mut lines = printed.errors.lines();
    let about_alike = lines.find(|line| line.contains("alike.wav")).unwrap();
    assert!(about_alike.contains("is a copy of"), "{}", printed.errors);
}

#[test]
fn a_comparison_gives_the_interval_between_two_songs() {
    let scratch = Scratch::new();
    scratch.record("low.wav", OWL, 1);
    scratch.record("high.wav", ("owl", 2.0 * OWL.1, 2.0 * OWL.2), 1);
    let report = scratch.run("compare low.wav high.wav", 0).out;
    let row = report
        .lines()
        .find(|row| row.starts_with("| absolute"))
        .unwrap();
    let semitones: f64 = row.split('|').nth(4).unwrap().trim().parse().unwrap();
    assert!(
        (semitones - 12.0).abs() < 0.3 && report.contains("| substitute"),
        "{report}"
    );
}

#[test]
fn found_calls_are_written_beside_recordings_without_labels() {
    let scratch = Scratch::new();
    scratch.record_classes("birds", 1);
    scratch.write("birds/owl/1.txt", "0.4\t0.7\towl\n");
    scratch.run("calls label birds", 0);
    assert_eq!(scratch.text("birds/owl/1.txt"), "0.4\t0.7\towl\n");
    let listing = scratch.run("recordings birds", 0).out;
    assert_eq!(listing.matches(".txt,").count(), 4, "{listing}");
    assert!(scratch.text("birds/wren/3.txt").contains("\twren"));
}

#[test]
fn completions_know_the_subcommands_and_their_flags() {
    let script = Scratch::new().run("completions fish", 0).out;
    assert!(script.contains("note_models") && script.contains("-l threshold"));
}

#[test]
fn info_tells_how_a_model_was_trained() {
    let scratch = Scratch::new().with_model("identify").with_model("spot");
    for (task, words) in [
        (
            "identify",
            [
                "| identify",
                "200-11000 Hz",
                "Weight of tune",
                "| wren/102.wav | 3.0",
            ],
        ),
        ("spot", ["| spot", "| owl", "| noise_seconds", "| dusk.wav"]),
    ] {
        let info = scratch.run(&format!("info {task}.model"), 0).out;
        assert!(words.iter().all(|word| info.contains(word)), "{info}");
    }
    scratch.write("notes.txt", "no model");
    scratch.says("info notes.txt", 1, &["notes.txt: not a birdsong model"]);
}
