//! The sink that writes a label file for each source.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use birdsong_io::{
    Band, LabelFormat, LabelWriter, Overwrite, RecordingPath, Segment, Warning, output_paths,
};

use super::results::{Event, Searched};
use super::run_log::{self, Logged, Origin, RunLog};
use super::runner::{Runner, Sink, Want};
use super::stream::Detector;
use crate::error::{Error, Result, counted};
use crate::progress::Progress;
use crate::sound::front_end::FrontEnd;
use crate::sound::identity::{Identity, checksum};
use crate::sound::source::Source;

/// Where and how label files are written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FolderOptions {
    /// The folder of the label files. They mirror the recordings' sub-folders.
    pub out: PathBuf,
    /// Their format. Default: Audacity's.
    pub format: LabelFormat,
    /// Whether an existing label file is replaced. By default it is kept, and its recording
    /// skipped.
    pub overwrite: Overwrite,
    /// Even when overwriting is allowed, keep the label files that a person wrote or edited: those
    /// that are not in the folder's log, or have changed since they were logged.
    pub spare_edited: bool,
    /// The channel that [`label_files`] reads, counted from 1. By default all are mixed.
    /// [`LabelFiles`] uses the channel of each [`Source`] instead.
    pub channel: Option<usize>,
    /// If given, each label file's origin is logged in `.birdsong-runs`, a hidden file in the
    /// folder. An existing file that came from another origin or recording is then an error.
    pub origin: Option<Origin>,
}

impl FolderOptions {
    /// The defaults, with label files in `out`.
    pub fn new(out: impl Into<PathBuf>) -> Self {
        Self {
            out: out.into(),
            ..Self::default()
        }
    }
}

impl Default for FolderOptions {
    fn default() -> Self {
        Self {
            out: PathBuf::from("."),
            format: LabelFormat::Audacity,
            overwrite: Overwrite::Never,
            spare_edited: false,
            channel: None,
            origin: None,
        }
    }
}

/// A [`Sink`] that writes label files. Each is written whole or not at all, and a source that
/// cannot be read gets none.
///
/// The [module](super) has an example.
#[derive(Debug)]
pub struct LabelFiles {
    options: FolderOptions,
    /// The band that the detector searches. A Raven table gives it to events that have no band.
    detector_band: Band,
    /// For each source's path or name: its label file, and whether that exists and is kept.
    outputs: HashMap<PathBuf, (PathBuf, bool)>,
    log: RunLog,
    events: Vec<Event>,
}

impl LabelFiles {
    /// Chooses a label file for each source, but writes nothing. `front_end` is the detector's.
    ///
    /// It is an error if two sources would share a file, or if a file holds another run's results.
    pub fn plan(sources: &[Source], front_end: FrontEnd, options: &FolderOptions) -> Result<Self> {
        let places = Vec::from_iter(sources.iter().map(Source::place));
        let outputs = output_paths(&places, &options.out, options.format.extension())?;
        let mut files = Self {
            options: options.clone(),
            detector_band: Band {
                low_hz: front_end.low_hz(),
                high_hz: front_end.high_hz(),
            },
            outputs: HashMap::new(),
            log: RunLog::read(&options.out)?,
            events: Vec::new(),
        };
        for ((source, place), output) in sources.iter().zip(places).zip(outputs) {
            let is_kept = output.is_file() && files.keeps(source, &output)?;
            files.outputs.insert(place.path, (output, is_kept));
        }
        Ok(files)
    }

    /// Whether `folder` has a log of label files that an earlier run wrote.
    pub fn are_in(folder: &Path) -> bool {
        folder.join(run_log::FILE_NAME).exists()
    }

    /// The label file of one of its sources, and whether that exists and is kept.
    pub fn output(&self, source: &Source) -> Option<(&Path, bool)> {
        let (path, is_kept) = self.outputs.get(&source.place().path)?;
        Some((path, *is_kept))
    }

    /// A warning if the folder also holds label files from another model, whose labels may mean
    /// other sounds. Call this after the run.
    pub fn warning(&self) -> Option<String> {
        let model = &self.options.origin.as_ref()?.model;
        let is_other = |line: &Logged| line.origin.model != *model;
        if !self.log.lines.values().any(is_other) {
            return None;
        }
        let files = self.log.files().into_iter();
        let others = files.filter(|(_, line)| is_other(line));
        let others = Vec::from_iter(others.map(|(path, _)| path));
        Some(format!(
            "{}: also holds {} of an earlier run with another model, such as {}",
            self.options.out.display(),
            counted(others.len(), "label file", "label files"),
            others.iter().min()?.display()
        ))
    }

    /// Whether the existing file `output` is kept, so that `source` is skipped.
    fn keeps(&self, source: &Source, output: &Path) -> Result<bool> {
        let logged = self.log.get(output);
        if self.options.overwrite == Overwrite::Allow {
            let is_as_written = |line: &Logged| {
                line.labels.is_empty() || checksum(output).is_ok_and(|now| now == line.labels)
            };
            return Ok(self.options.spare_edited && !logged.is_some_and(is_as_written));
        }
        let Some((old, new)) = logged.zip(self.origin_of(source)) else {
            return Ok(true);
        };
        let is_same_recording = || {
            let (path, known) = source.path().zip(old.recording)?;
            Identity::glance(path).ok()?.is(&known, path).ok()
        };
        let difference = if old.origin.model != new.model {
            "model"
        } else if old.origin.settings != new.settings {
            "threshold, tolerance, channel or table of names"
        } else if is_same_recording() != Some(true) {
            "recording of the same name"
        } else {
            return Ok(true);
        };
        Err(Error::OtherRun {
            path: output.to_owned(),
            cause: format!("holds the results of another run, with another {difference}"),
        })
    }

    fn origin_of(&self, source: &Source) -> Option<Origin> {
        let Origin { model, settings } = self.options.origin.clone()?;
        let channel = source
            .channel()
            .map_or("mix".into(), |channel| channel.to_string());
        let settings = format!("channel {channel} {settings}");
        Some(Origin { model, settings })
    }

    fn planned(&self, source: &Source) -> Result<(&Path, bool)> {
        let unknown = || Error::recording(source.name(), "no label file was planned for it");
        self.output(source).ok_or_else(unknown)
    }
}

impl Sink for LabelFiles {
    fn wants(&self, source: &Source) -> Result<Want> {
        self.planned(source)
            .map(|(_, is_kept)| if is_kept { Want::No } else { Want::Yes })
    }

    fn resumes(&self) -> bool {
        self.options.origin.is_some()
    }

    fn push(&mut self, _: &Source, event: &Event) -> Result<()> {
        self.events.push(event.clone());
        Ok(())
    }

    fn end(&mut self, source: &Source, searched: Option<&Searched>) -> Result<()> {
        let (events, Some(searched)) = (std::mem::take(&mut self.events), searched) else {
            return Ok(());
        };
        let output = self.planned(source)?.0.to_owned();
        let writer = LabelWriter::create(&output, self.options.format, self.options.overwrite)?;
        let mut writer = writer.with_sample_rate(searched.sample_rate);
        for event in events {
            let band = event.band.unwrap_or(self.detector_band);
            let segment = Segment {
                channel: source.channel(),
                // The shortest decimals that give the score in single precision.
                score: (event.score as f32).to_string().parse().ok(),
                ..event.into()
            };
            writer.push_with_estimate(&segment, Some(band))?;
        }
        let Some(origin) = self.origin_of(source) else {
            return Ok(writer.finish()?);
        };
        let line = |labels| Logged {
            origin: origin.clone(),
            recording: searched.identity,
            labels,
        };
        // A new file is logged before it is written, and a replaced file only afterwards. So if the
        // run is interrupted, the log never attributes old results to it.
        if !output.exists() {
            self.log.add(&output, line(String::new()))?;
        }
        writer.finish()?;
        self.log
            .add(&output, line(checksum(&output).unwrap_or_default()))
    }
}

/// The result of labelling one recording.
#[derive(Debug)]
#[non_exhaustive]
pub struct FileOutcome {
    /// Its label file.
    pub output: PathBuf,
    /// The number of events written, or `None` if the label file was there already and was kept.
    pub events: Option<usize>,
    /// Problems in the recording that did not stop it from being read.
    pub warnings: Vec<Warning>,
}

/// Runs a detector into [`LabelFiles`], and gives `sink` the outcomes in order.
///
/// Running an interrupted batch again finishes it. A recording that cannot be read gets an error
/// and no file, and the batch continues. The batch stops if a label file cannot be written.
pub fn label_files(
    detector: &(impl Detector + ?Sized),
    recordings: &[RecordingPath],
    options: &FolderOptions,
    progress: Progress<'_>,
    mut sink: impl FnMut(&RecordingPath, Result<FileOutcome>) + Send,
) -> Result<()> {
    let source = |recording| Source::from(recording).with_channel(options.channel);
    let sources = Vec::from_iter(recordings.iter().map(source));
    let mut outputs =
        output_paths(recordings, &options.out, options.format.extension())?.into_iter();
    let mut files = LabelFiles::plan(&sources, detector.front_end(), options)?;
    let runner = Runner::new(&sources).sink(&mut files).progress(progress);
    runner.detect(detector, |source, outcome| {
        let output = outputs.next().unwrap_or_default();
        let outcome = outcome.map(|searched| FileOutcome {
            output,
            events: searched.as_ref().map(|searched| searched.found),
            warnings: searched.unwrap_or_default().warnings,
        });
        sink(&source.place(), outcome);
    })
}
