//! Labels many recordings on all cores, in a way that can be interrupted and taken up again.

use std::path::{Path, PathBuf};

use birdsong_io::{
    AudioReader, Band, LabelFormat, LabelWriter, Overwrite, RecordingPath, Warning, output_paths,
};

use crate::error::Result;
use crate::events::Detector;
use crate::parallel;
use crate::progress::Progress;

/// Where and how [`label_files`] writes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FolderOptions {
    /// The folder of the label files. They mirror the recordings' sub-folders.
    pub out: PathBuf,
    /// Their format. Default: Audacity's.
    pub format: LabelFormat,
    /// Whether a label file that exists is replaced. By default its recording is passed over.
    pub overwrite: Overwrite,
    /// The channel to listen to, counted from 1. By default all are mixed.
    pub channel: Option<usize>,
}

impl FolderOptions {
    /// The defaults, with label files in `out`.
    pub fn new(out: impl Into<PathBuf>) -> Self {
        Self {
            out: out.into(),
            format: LabelFormat::Audacity,
            overwrite: Overwrite::Never,
            channel: None,
        }
    }
}

/// What came of one recording.
#[derive(Debug)]
#[non_exhaustive]
pub struct FileOutcome {
    /// Its label file.
    pub output: PathBuf,
    /// The number of events written, or `None` if the label file was there already and was kept.
    pub events: Option<usize>,
    /// What was odd about the recording and was worked around.
    pub warnings: Vec<Warning>,
}

/// Writes a label file for each recording, and gives `sink` the outcomes in order.
///
/// A label file appears whole or not at all, so running an interrupted batch again finishes it.
/// A bad recording gets an error and no file, and the batch goes on. The only error returned is
/// that two recordings would share an output, which is found before any work starts.
pub fn label_files(
    detector: &(impl Detector + ?Sized),
    recordings: &[RecordingPath],
    options: &FolderOptions,
    progress: Progress<'_>,
    mut sink: impl FnMut(&RecordingPath, Result<FileOutcome>) + Send,
) -> Result<()> {
    let outputs = output_paths(recordings, &options.out, options.format.extension())?;
    let stage = progress.stage("labelling", recordings.len());
    let work = |index: usize, recording: &RecordingPath| {
        let outcome = label_file(detector, &recording.path, &outputs[index], options);
        _ = stage.advance();
        outcome
    };
    parallel::in_order(recordings, work, |recording, outcome| {
        sink(recording, outcome);
        Ok(())
    })
}

fn label_file(
    detector: &(impl Detector + ?Sized),
    path: &Path,
    output: &Path,
    options: &FolderOptions,
) -> Result<FileOutcome> {
    if options.overwrite == Overwrite::Never && output.is_file() {
        return Ok(FileOutcome {
            output: output.to_owned(),
            events: None,
            warnings: Vec::new(),
        });
    }
    let mut writer = LabelWriter::create(output, options.format, options.overwrite)?;
    if options.format == LabelFormat::Raven {
        writer =
            writer.with_sample_rate(AudioReader::open(path, Default::default())?.sample_rate());
    }
    let listened = Band {
        low_hz: detector.front_end().low_hz(),
        high_hz: detector.front_end().high_hz(),
    };
    let mut events = 0;
    let warnings = detector.detect_file(path, options.channel, &mut |event| {
        events += 1;
        let band = event.band.unwrap_or(listened);
        let segment = birdsong_io::Segment {
            channel: options.channel,
            ..event.into()
        };
        Ok(writer.push_with_estimate(&segment, Some(band))?)
    })?;
    writer.finish()?;
    Ok(FileOutcome {
        output: output.to_owned(),
        events: Some(events),
        warnings,
    })
}
