//! The sink that writes a label file for each source.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use birdsong_io::{
    Band, LabelFormat, LabelWriter, Overwrite, RecordingPath, Segment, Warning, output_paths,
};

use super::run_log::{self, Logged, Origin, RunLog};
use super::runner::{Runner, Searched, Sink, Want};
use super::stream::{Detector, Event};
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
    /// Whether a label file that exists is replaced. By default its recording is passed over.
    pub overwrite: Overwrite,
    /// Whether a label file is kept all the same, unless it is just as a noted run wrote it.
    pub spare_edited: bool,
    /// The channel that [`label_files`] listens to, counted from 1. By default all are mixed. A
    /// [`Source`] has its own.
    pub channel: Option<usize>,
    /// If given, each file's origin is noted in `.birdsong-runs`, a hidden file in the folder, and
    /// a file of another origin or recording is refused rather than kept.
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

/// A [`Sink`] of label files. Each appears whole or not at all, and a bad source gets none.
///
/// The [module](super) has an example.
#[derive(Debug)]
pub struct LabelFiles {
    options: FolderOptions,
    /// Raven draws this for an event that has no band.
    detector_band: Band,
    /// By the source's path or name: its label file, and whether that is kept.
    outputs: HashMap<PathBuf, (PathBuf, bool)>,
    log: RunLog,
    events: Vec<Event>,
}

impl LabelFiles {
    /// Names a file for each source of a detector that listens to `front_end`, and writes nothing.
    /// Two sources with one output are an error, and so are the results of another run.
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

    /// Whether some run has noted label files in `folder`.
    pub fn are_in(folder: &Path) -> bool {
        folder.join(run_log::FILE_NAME).exists()
    }

    /// The label file of one of its sources, and whether that exists and is kept.
    pub fn output(&self, source: &Source) -> Option<(&Path, bool)> {
        let (path, is_kept) = self.outputs.get(&source.place().path)?;
        Some((path, *is_kept))
    }

    /// Says if the folder also holds label files of another model, whose labels may mean other
    /// sounds. Ask after the run.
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
        // A new file is noted before it is written and a replaced one only after, so that after an
        // interruption the log never gives old results to this run.
        if !output.exists() {
            self.log.add(&output, line(String::new()))?;
        }
        writer.finish()?;
        self.log
            .add(&output, line(checksum(&output).unwrap_or_default()))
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

/// Runs a detector into [`LabelFiles`], and gives `sink` the outcomes in order.
///
/// Running an interrupted batch again finishes it. A bad recording gets an error and no file, and
/// the batch goes on. It ends if a label file cannot be written.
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
