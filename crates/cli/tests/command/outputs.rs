//! Nothing of the user's is replaced, and an output that cannot be written fails first.

use birdsong::io::{AudioOptions, read_audio};

use crate::scratch::{OWL, RATE, Scratch, WREN};

/// The start of a picture from a camera.
const PHOTO: &[u8] =
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR and a great deal more that birdsong did not draw";

#[test]
fn a_model_replaces_only_a_model() {
    let scratch = Scratch::new().with_model("transcribe");
    scratch.record_marked("marked/a", OWL, 1);
    scratch.write("empty.txt", "");
    scratch.write("notes", "BIRDSONG heard at dusk, by the pond");
    for name in ["notes", "marked/a.txt", "new/../marked/a.txt", "empty.txt"] {
        let line = format!("train marked --task spot -o {name}");
        scratch.says(&line, 1, &[name, "not a model", "--force"]);
    }
    assert_eq!(scratch.text("marked/a.txt").lines().count(), 3);

    let train = "train marked --task transcribe";
    let before = scratch.read("transcribe.model");
    scratch.run(&format!("{train} -o transcribe.model"), 0);
    scratch.run(&format!("{train} -o empty.txt --force"), 0);
    assert_ne!(scratch.read("transcribe.model"), before);
    assert_eq!(scratch.read("empty.txt"), scratch.read("transcribe.model"));
    scratch.says(
        "train marked --task spot -o marked/a.wav --force",
        1,
        &["is a recording"],
    );
}

#[test]
fn an_output_that_cannot_be_written_fails_before_the_input_is_read() {
    let scratch = Scratch::new();
    scratch.write("birds/owl/broken.wav", "RIFF");
    scratch.write("notes", "a file, not a folder");
    for output in [
        ".",
        "birds",
        "new/",
        "notes/birds.model",
        &"long".repeat(100),
    ] {
        let printed = scratch.says(&format!("train birds -o {output} --force"), 1, &[output]);
        assert!(!printed.errors.contains("broken.wav"), "{}", printed.errors);
    }
    assert!(!scratch.path("new").exists());
}

#[test]
fn a_resynthesis_replaces_only_a_resynthesis() {
    let scratch = Scratch::new();
    scratch.record("a.wav", OWL, 1);
    scratch.record("b.wav", WREN, 2);
    let recording = scratch.read("b.wav");
    let refused = scratch.says("pitch a.wav --synth b.wav", 1, &["b.wav", "--force"]);
    assert!(refused.out.is_empty() && scratch.read("b.wav") == recording);

    scratch.run("pitch a.wav --synth b.wav --force", 0);
    scratch.run("pitch a.wav --synth b.wav", 0);
    let sound = read_audio(scratch.path("b.wav"), AudioOptions::default()).unwrap();
    assert_eq!(
        (sound.samples.len(), sound.warnings.len()),
        (3 * RATE as usize, 0)
    );
    scratch.says(
        "pitch b.wav --synth ./b.wav --force",
        1,
        &["overwrite its input"],
    );
    scratch.says("pitch a.wav --synth both --plot both", 1, &["two outputs"]);
}

#[test]
fn no_command_draws_over_a_picture_that_is_not_ours() {
    let scratch = Scratch::new().with_model("identify").with_model("spot");
    scratch.record_marked("in/a", OWL, 1);
    for (line, picture) in [
        ("pitch in/a.wav --plot p/a.png", "p/a.png"),
        ("compare in/a.wav in/a.wav --plot p/a.png", "p/a.png"),
        (
            "duration_cost --means 10 --sigmas 10 --plot p/a.png",
            "p/a.png",
        ),
        ("note_models in --notes 2 --plot p", "p/a.png"),
        ("identify identify.model in --plot p", "p/a.png"),
        (
            "identify identify.model in --window 1.5 --plot p",
            "p/a.at-0.75s.png",
        ),
        ("evaluate spot.model in --plot p", "p/det.png"),
        ("spot spot.model in --out found --plot p", "p/a.png"),
    ] {
        scratch.write(picture, PHOTO);
        let refused = scratch.says(line, 1, &[picture, "--force"]);
        assert!(
            refused.out.is_empty() && scratch.read(picture) == PHOTO,
            "{line}"
        );
        scratch.run(&format!("{line} --force"), 0);
        assert!(
            scratch.has_picture(picture) && scratch.read(picture) != PHOTO,
            "{line}"
        );
    }
    scratch.run("pitch in/a.wav --plot p/a.png", 0);
}

#[test]
fn files_are_written_although_the_reader_has_gone() {
    let scratch = Scratch::new().with_model("identify");
    scratch.record("a.wav", OWL, 1);
    scratch.run_into_closed_pipe("pitch a.wav --plot a.png --synth tune.wav");
    scratch.run_into_closed_pipe("identify identify.model a.wav --csv --plot p");
    assert!(scratch.has_picture("a.png") && scratch.has_picture("p/a.png"));
    assert!(scratch.path("tune.wav").exists());
    scratch.run_into_closed_pipe("pitch a.wav");
    scratch.run_into_closed_pipe("completions bash");
}

#[test]
fn a_label_file_is_replaced_only_by_force() {
    let scratch = Scratch::new();
    scratch.record_marked("a", OWL, 1);
    scratch.write("b.csv", "mine");
    scratch.says(
        "labels a.txt --format csv --out b.csv",
        1,
        &["b.csv", "--force"],
    );
    assert_eq!(scratch.text("b.csv"), "mine");
    scratch.run("labels a.txt --format csv --out b.csv --force", 0);
    assert_eq!(
        scratch.run("labels b.csv", 0).out.matches(",owl").count(),
        3
    );
    scratch.says("labels a.txt --out a.wav --force", 1, &["is a recording"]);
}

#[test]
fn no_call_is_written_if_one_would_replace_a_file() {
    let scratch = Scratch::new().with_model("identify");
    scratch.write("sounds/1.wav", "mine");
    scratch.says(
        "calls hear identify.model --out sounds",
        1,
        &["1.wav", "--force"],
    );
    assert!(!scratch.path("sounds/0.wav").exists());
    let listed = scratch.run("calls hear identify.model --out sounds --force", 0);
    assert!(listed.out.contains("0.wav: owl") && scratch.read("sounds/1.wav").starts_with(b"RIFF"));
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_write_protection_is_honoured() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let scratch = Scratch::new().with_model("spot");
    scratch.record("a.wav", OWL, 1);
    symlink("a.wav", scratch.path("link.wav")).unwrap();
    scratch.says(
        "pitch a.wav --synth link.wav --force",
        1,
        &["overwrite its input"],
    );
    std::fs::set_permissions(scratch.path("spot.model"), PermissionsExt::from_mode(0o444)).unwrap();
    scratch.says("train . --task spot -o spot.model", 1, &["write-protected"]);
}
