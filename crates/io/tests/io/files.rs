use std::fs;
use std::io::{self, Write};

use birdsong_io::{ErrorKind, Overwrite, find_recordings, output_paths, write_atomically};

use crate::encode::wav;
use crate::{Scratch, assert_says};

#[test]
fn a_messy_folder_gives_its_recordings_in_order() {
    let scratch = Scratch::new();
    for name in [
        "b/é 1.WAV",
        "a.flac",
        "a.txt",
        "CONFIG.TXT",
        "b/._é 1.WAV",
        ".trash/c.wav",
        "b/map.png",
        "z.opus",
    ] {
        scratch.write(&format!(".card/{name}"), "not looked at");
    }
    scratch.write(".card/no extension", wav(&[1], 1));
    let notes = scratch.write("other/notes.txt", "");
    let found = find_recordings([
        scratch.path(".card"),
        scratch.path("gone"),
        scratch.path("other"),
        notes,
        scratch.path(".card/a.flac"),
    ]);
    let names: Vec<_> = found
        .recordings
        .iter()
        .map(|recording| recording.relative.clone())
        .collect();
    assert_eq!(
        names,
        ["a.flac", "b/é 1.WAV", "no extension", "z.opus", "notes.txt"]
            .map(std::path::PathBuf::from)
    );
    assert_eq!(
        found
            .errors
            .iter()
            .map(|error| error.path())
            .collect::<Vec<_>>(),
        [scratch.path("gone"), scratch.path("other")]
    );
}

#[cfg(unix)]
#[test]
fn links_are_followed_but_not_round_a_loop() {
    let scratch = Scratch::new();
    scratch.write("elsewhere/a.wav", "");
    fs::create_dir(scratch.path("survey")).unwrap();
    for (target, link) in [
        ("elsewhere", "survey/site"),
        ("survey", "survey/loop"),
        ("gone", "survey/broken.wav"),
    ] {
        std::os::unix::fs::symlink(scratch.path(target), scratch.path(link)).unwrap();
    }
    let found = find_recordings([scratch.path("survey")]);
    assert_eq!((found.recordings.len(), found.errors.len()), (1, 1));
    assert_says(&found.errors[0], "broken.wav");
}

#[test]
fn outputs_mirror_folders_and_never_collide() {
    let scratch = Scratch::new();
    scratch.write("in/pond/04.00.wav", "");
    scratch.write("in/wood/04.00.wav", "");
    let outputs = |roots: &[&str]| {
        output_paths(
            &find_recordings(roots.iter().map(|root| scratch.path(root))).recordings,
            "out",
            "txt",
        )
    };
    assert_eq!(
        outputs(&["in"]).unwrap(),
        ["out/pond/04.00.txt", "out/wood/04.00.txt"].map(std::path::PathBuf::from)
    );
    assert!(matches!(
        outputs(&["in/pond", "in/wood"]).unwrap_err().kind(),
        ErrorKind::OutputClash { .. }
    ));
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let scratch = Scratch::new();
    let path = scratch.write("a.txt", "old");
    let failed = write_atomically(&path, Overwrite::Allow, |out| {
        out.write_all(&[0; 99_999])
            .and(Err(io::Error::other("disk full")))
    });
    assert_says(failed.unwrap_err(), "a.txt: disk full");
    assert_eq!(
        (
            fs::read(&path).unwrap(),
            fs::read_dir(scratch.path("")).unwrap().count()
        ),
        (b"old".to_vec(), 1)
    );
}

#[test]
fn a_file_that_appears_meanwhile_is_not_overwritten() {
    let scratch = Scratch::new();
    let path = scratch.path("a.txt");
    let raced = write_atomically(&path, Overwrite::Never, |_| fs::write(&path, "theirs"));
    assert!(matches!(
        raced.unwrap_err().kind(),
        ErrorKind::AlreadyExists
    ));
    assert_eq!(fs::read(&path).unwrap(), b"theirs");
}

#[cfg(unix)]
#[test]
fn permissions_are_the_usual_ones_or_those_of_the_replaced_file() {
    use std::os::unix::fs::PermissionsExt;
    let scratch = Scratch::new();
    let (usual, path) = (scratch.write("usual", ""), scratch.path("ours"));
    let mode_after_writing = || {
        write_atomically(&path, Overwrite::Allow, |_| Ok(())).unwrap();
        path.metadata().unwrap().permissions().mode()
    };
    assert_eq!(
        mode_after_writing(),
        usual.metadata().unwrap().permissions().mode()
    );
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    assert_eq!(mode_after_writing() & 0o777, 0o640);
}
