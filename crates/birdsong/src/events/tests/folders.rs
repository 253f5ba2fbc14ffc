use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use birdsong_io::{LabelFormat, Overwrite, find_recordings, read_labels, write_wav};

use super::spotting::{SPOTTER, night};
use super::*;
use crate::batch::{LabelFiles, Runner, Sink};
use crate::error::Error;
use crate::error::Result;
use crate::events::{FolderOptions, label_files};
use crate::progress::Progress;

fn record(path: &Path, seed: u64) {
    write_wav(path, &night(seed).samples, RATE).unwrap();
}

/// How many events each recording got, or `Err` if it failed.
fn label(folder: &Path, options: &FolderOptions) -> Result<Vec<Result<Option<usize>, ()>>> {
    let mut outcomes = Vec::new();
    label_files(
        &*SPOTTER,
        &find_recordings([folder]).recordings,
        options,
        Progress::SILENT,
        |_, outcome| {
            outcomes.push(outcome.map(|outcome| outcome.events).map_err(drop));
        },
    )?;
    Ok(outcomes)
}

#[test]
fn a_batch_mirrors_folders_survives_a_bad_file_and_goes_on_without_overwriting() {
    let root = tempfile::tempdir().unwrap();
    let (survey, out) = (root.path().join("survey"), root.path().join("out"));
    record(&survey.join("north/0400.wav"), 1);
    record(&survey.join("south/0400.wav"), 2);
    fs::write(survey.join("broken.wav"), "RIFF").unwrap();
    let mut options = FolderOptions::new(&out);
    assert_eq!(
        label(&survey, &options).unwrap(),
        [Err(()), Ok(Some(2)), Ok(Some(2))]
    );
    assert_eq!(fs::read_dir(&out).unwrap().count(), 2);

    fs::write(out.join("north/0400.txt"), "corrected").unwrap();
    fs::remove_file(out.join("south/0400.txt")).unwrap();
    assert_eq!(
        label(&survey, &options).unwrap(),
        [Err(()), Ok(None), Ok(Some(2))]
    );
    assert_eq!(
        fs::read_to_string(out.join("north/0400.txt")).unwrap(),
        "corrected"
    );
    options.overwrite = Overwrite::Allow;
    assert_eq!(
        label(&survey, &options).unwrap(),
        [Err(()), Ok(Some(2)), Ok(Some(2))]
    );
}

#[test]
fn raven_tables_hold_the_scores() {
    let root = tempfile::tempdir().unwrap();
    record(&root.path().join("dusk.wav"), 1);
    let options = FolderOptions {
        format: LabelFormat::Raven,
        ..FolderOptions::new(root.path())
    };
    label(root.path(), &options).unwrap();
    let table = read_labels(
        root.path().join("dusk.Table.1.selections.txt"),
        &Default::default(),
    )
    .unwrap();
    assert_eq!(
        table
            .segments
            .iter()
            .filter(|call| call.label == "call" && call.score > Some(0.0))
            .count(),
        2
    );
}

#[test]
fn two_recordings_with_one_output_are_refused_before_any_work() {
    let root = tempfile::tempdir().unwrap();
    record(&root.path().join("dusk.wav"), 1);
    record(&root.path().join("dusk.wave"), 2);
    assert!(label(root.path(), &FolderOptions::new(root.path().join("out"))).is_err());
    assert!(!root.path().join("out").exists());
}

/// Cancels at the first call, or fails.
struct Impatient<'a>(Option<&'a AtomicBool>);

impl Sink for Impatient<'_> {
    fn push(&mut self, _: &Source, _: &Event) -> Result<()> {
        let flag = self.0.ok_or_else(|| Error::other("the disk is full"))?;
        flag.store(true, Ordering::Relaxed);
        Ok(())
    }
}

#[test]
fn a_run_that_is_cancelled_or_whose_sink_fails_stops_within_a_source_and_writes_no_part_of_it() {
    let (root, flag) = (tempfile::tempdir().unwrap(), AtomicBool::new(false));
    let sources = ["a", "b"].map(|name| Source::samples(name, night(1).samples.repeat(12), RATE));
    for (mut sink, message) in [
        (Impatient(None), "the disk is full"),
        (Impatient(Some(&flag)), "the work was cancelled"),
    ] {
        let mut files = LabelFiles::plan(
            &sources,
            SPOTTER.front_end(),
            &FolderOptions::new(root.path()),
        )
        .unwrap();
        let runner = Runner::new(&sources).sink(&mut files).sink(&mut sink);
        let run = runner
            .progress(Progress::SILENT.cancelled_by(&flag))
            .detect(&*SPOTTER, |_, _| ());
        assert_eq!(run.unwrap_err().to_string(), message);
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
    }
}

#[test]
fn an_error_about_a_source_keeps_its_type() {
    let source = Source::samples("phone", vec![0.0; 4000], 4000);
    let Err(Error::Recording { name, cause }) = events_in(&*SPOTTER, &source, Progress::SILENT).1
    else {
        panic!("the source is not named");
    };
    assert!(
        name == "phone"
            && matches!(
                *cause,
                Error::ClassAboveRate {
                    sample_rate: 4000,
                    ..
                }
            )
    );
}
