//! Recordings with marked events: what both tasks learn from and are measured on.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use birdsong_dsp::{LogMel, LogMelSettings, MelFrames};
use birdsong_io::{
    AudioOptions, AudioReader, LabelFinder, LabelOptions, Labels, Segment, Warning,
    find_recordings, resample,
};
use rayon::prelude::*;

use super::stream::PIECE;
use super::{Detector, Event};
use crate::{Error, FrontEnd, Progress, Result};

pub(super) const MOST_LABELS: usize = 250;
const LONGEST_MARK_SECONDS: f64 = 60.0;
pub(super) const SILENT: &str = "it has marks but is silent; is this the right channel?";

/// A recording and the events that are marked in it. With no marks, it is known to hold none.
///
/// A file is streamed whenever it is needed, so it may have any length.
#[derive(Clone, Debug)]
pub struct Annotated {
    name: String,
    source: Source,
    sample_rate: u32,
    seconds: f64,
    marks: Vec<Segment>,
    /// Whether it is known to hold no call, which it is not if its marks were all left out.
    is_negative: bool,
    group: Option<String>,
}

#[derive(Clone, Debug)]
enum Source {
    File {
        path: PathBuf,
        channel: Option<usize>,
    },
    Samples(Arc<[f32]>),
}

/// How a folder of labelled recordings is read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AnnotationOptions {
    /// The band that will be listened to. A recording that holds none of it is refused.
    pub front_end: FrontEnd,
    /// The channel to listen to, counted from 1. By default the one that a recording's labels
    /// name, or else a mix of all.
    pub channel: Option<usize>,
    /// The tier or column that holds the labels.
    pub labels: LabelOptions,
    /// The labels to learn, or all if this is empty. Sounds with other labels count as unmarked.
    pub only: Vec<String>,
    /// A folder of recordings that hold none of the labelled sounds. They need no label files.
    pub background: Option<PathBuf>,
}

/// The recordings of a folder, and what could not be used.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct AnnotatedFolder {
    /// The recordings that have a label file, and then those of the background.
    pub recordings: Vec<Annotated>,
    /// Recordings without a label file. They are left out, as nobody has said what is in them.
    pub unlabelled: Vec<PathBuf>,
    /// How many labels were left out because they mark a point in time and not a stretch.
    pub point_labels: usize,
    /// What was odd about a file and was worked around.
    pub warnings: Vec<Warning>,
    /// Files that could not be read.
    pub errors: Vec<Error>,
}

impl AnnotatedFolder {
    /// Reads the label file beside each recording below `folder`, and checks the recordings.
    pub fn load(
        folder: impl AsRef<Path>,
        options: &AnnotationOptions,
        progress: Progress<'_>,
    ) -> Self {
        let (labelled, background) = (
            find_recordings([folder]),
            find_recordings(&options.background),
        );
        let finder = LabelFinder::new(options.labels.clone());
        let files: Vec<(&Path, Option<&LabelFinder>)> = (labelled.recordings.iter())
            .filter(|file| {
                background
                    .recordings
                    .iter()
                    .all(|other| other.path != file.path)
            })
            .map(|file| (file.path.as_path(), Some(&finder)))
            .chain(
                background
                    .recordings
                    .iter()
                    .map(|file| (file.path.as_path(), None)),
            )
            .collect();
        let stage = progress.stage("reading", files.len());
        let read = |&(path, finder): &(&Path, Option<&LabelFinder>)| {
            let one = Self::of_file(path, options, finder);
            stage.advance();
            one.unwrap_or_else(|error| Self {
                errors: vec![error],
                ..Self::default()
            })
        };
        let parts: Vec<Self> = files.par_iter().map(read).collect();
        let errors = labelled
            .errors
            .into_iter()
            .chain(background.errors)
            .map(Error::from)
            .collect();
        let mut all = Self {
            errors,
            warnings: finder.warnings(),
            ..Self::default()
        };
        for part in parts {
            all.recordings.extend(part.recordings);
            all.unlabelled.extend(part.unlabelled);
            all.point_labels += part.point_labels;
            all.warnings.extend(part.warnings);
            all.errors.extend(part.errors);
        }
        all
    }

    /// With no `finder`, the recording is background.
    fn of_file(
        path: &Path,
        options: &AnnotationOptions,
        finder: Option<&LabelFinder>,
    ) -> Result<Self> {
        let mut labels = match finder
            .map(|finder| finder.labels_for(path, f64::INFINITY))
            .transpose()?
        {
            Some(None) => {
                return Ok(Self {
                    unlabelled: vec![path.to_owned()],
                    ..Self::default()
                });
            }
            found => found.flatten(),
        };
        let mut channel = options.channel;
        let is_negative = labels
            .as_ref()
            .is_none_or(|labels| labels.segments.is_empty());
        if let Some(Labels { segments, .. }) = &mut labels {
            let only = Vec::from_iter(
                options
                    .only
                    .iter()
                    .map(|label| birdsong_io::normalised(label)),
            );
            segments.retain(|mark| only.is_empty() || only.contains(&mark.label));
            let first = segments.first().and_then(|mark| mark.channel);
            channel =
                channel.or(first.filter(|_| segments.iter().all(|mark| mark.channel == first)));
        }
        let mut reader = AudioReader::open(
            path,
            AudioOptions {
                channel,
                sample_rate: None,
            },
        )?;
        let name = path.display().to_string();
        options
            .front_end
            .check_audible(&name, reader.sample_rate())?;
        let (mut samples, mut is_silent) = (0, true);
        while let Some(block) = reader.next_block()? {
            samples += block.len() as u64;
            is_silent = is_silent && block.iter().all(|&sample| sample == 0.0);
        }
        let (sample_rate, mut warnings) = (reader.sample_rate(), reader.warnings());
        let seconds = samples as f64 / f64::from(sample_rate);
        if let Some(labels) = &mut labels {
            labels.fit_to(seconds)?;
            warnings.append(&mut labels.warnings);
        }
        let segments = labels.map_or_else(Vec::new, |labels| labels.segments);
        let (marks, points): (Vec<_>, Vec<_>) =
            segments.into_iter().partition(|mark| mark.duration() > 0.0);
        if is_silent && !marks.is_empty() {
            return Err(Error::Recording {
                name,
                cause: SILENT.into(),
            });
        }
        if marks.is_empty() && !points.is_empty() {
            return Err(Error::Recording {
                name,
                cause: "its labels are all points; mark each sound from start to end".into(),
            });
        }
        let source = Source::File {
            path: path.to_owned(),
            channel,
        };
        let recording = Annotated {
            name,
            source,
            sample_rate,
            seconds,
            marks,
            is_negative,
            group: None,
        }
        .checked()?;
        Ok(Self {
            recordings: vec![recording],
            point_labels: points.len(),
            warnings,
            ..Self::default()
        })
    }
}

impl Annotated {
    /// Mono samples with their marks, which may last up to a minute each. `name` stands in messages.
    pub fn from_samples(
        name: impl Into<String>,
        samples: impl Into<Arc<[f32]>>,
        sample_rate: u32,
        marks: Vec<Segment>,
    ) -> Result<Self> {
        let samples = samples.into();
        let seconds = samples.len() as f64 / f64::from(sample_rate);
        Self {
            name: name.into(),
            source: Source::Samples(samples),
            sample_rate,
            seconds,
            is_negative: marks.is_empty(),
            marks,
            group: None,
        }
        .checked()
    }

    /// The file's path, or the name that was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The length in seconds.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// The marks, in order of their starts.
    pub fn marks(&self) -> &[Segment] {
        &self.marks
    }

    /// Its recordist, site or night. Cross-validation keeps a group on one side.
    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    /// Sets its [`group`](Self::group).
    pub fn set_group(&mut self, group: Option<String>) {
        self.group = group;
    }

    /// Sets the groups of the recordings with marks from a table with the columns `file` and `group`.
    pub fn read_groups(recordings: &mut [Self], table: impl AsRef<Path>) -> Result<()> {
        let group_of = crate::corpus::group_table(table.as_ref())?;
        for recording in recordings.iter_mut().filter(|one| !one.marks.is_empty()) {
            recording.group = Some(group_of(&recording.name)?);
        }
        Ok(())
    }

    fn checked(mut self) -> Result<Self> {
        for Segment { start, end, .. } in &self.marks {
            if !(0.0 <= *start
                && start < end
                && *start < self.seconds
                && end - start <= LONGEST_MARK_SECONDS)
            {
                return Err(self.fault(format!(
                    "the mark from {start} to {end} s must lie within the recording and last up to {LONGEST_MARK_SECONDS} s"
                )));
            }
        }
        self.marks.sort_by(|a, b| a.start.total_cmp(&b.start));
        Ok(self)
    }

    pub(super) fn is_negative(&self) -> bool {
        self.is_negative
    }

    pub(super) fn fault(&self, cause: impl ToString) -> Error {
        Error::Recording {
            name: self.name.clone(),
            cause: cause.to_string(),
        }
    }

    /// Gives `sink` the spectrogram, block by block.
    pub(super) fn spectra(
        &self,
        front_end: FrontEnd,
        settings: LogMelSettings,
        mut sink: impl FnMut(&MelFrames) -> Result<()>,
    ) -> Result<()> {
        front_end.check_audible(&self.name, self.sample_rate)?;
        let (rate, mut mel) = (front_end.sample_rate(), LogMel::new(settings)?);
        let mut give = |frames: MelFrames| {
            if frames.is_empty() {
                Ok(())
            } else {
                sink(&frames)
            }
        };
        let mut take = |block: &[f32]| give(mel.push(block).map_err(|error| self.fault(error))?);
        match &self.source {
            Source::Samples(samples) => {
                resample(samples, self.sample_rate, rate)
                    .map_err(|error| self.fault(error))?
                    .chunks(PIECE)
                    .try_for_each(take)?;
            }
            Source::File { path, channel } => {
                let mut reader = AudioReader::open(
                    path,
                    AudioOptions {
                        channel: *channel,
                        sample_rate: Some(rate),
                    },
                )?;
                while let Some(block) = reader.next_block()? {
                    take(block)?;
                }
            }
        }
        give(mel.finish())
    }

    /// What `detector` finds, by the very calls that serve users.
    pub(super) fn detected_by(&self, detector: &impl Detector) -> Result<Vec<Event>> {
        match &self.source {
            Source::Samples(samples) => detector
                .detect(samples, self.sample_rate)
                .map_err(|error| self.fault(error)),
            Source::File { path, channel } => {
                let mut events = Vec::new();
                detector.detect_file(path, *channel, &mut |event| {
                    events.push(event);
                    Ok(())
                })?;
                Ok(events)
            }
        }
    }
}

/// A mark in the terms of a model.
#[derive(Clone, Debug)]
pub(super) struct Mark<'a> {
    pub segment: &'a Segment,
    pub class: usize,
    /// At least one frame.
    pub frames: Range<u64>,
    /// Whether its sound is learned from. Of very many marks of a class, an even sample is.
    pub sampled: bool,
}

/// The labels in alphabetical order, and the marks of each recording.
pub(super) fn index_marks(
    recordings: &[Annotated],
    frame_rate: f64,
    most_sampled: usize,
) -> Result<(Vec<String>, Vec<Vec<Mark<'_>>>)> {
    let mut totals: BTreeMap<&str, usize> = BTreeMap::new();
    for mark in recordings.iter().flat_map(Annotated::marks) {
        *totals.entry(&mark.label).or_default() += 1;
    }
    if totals.is_empty() {
        let needed = "no recording has a marked sound: put a label file beside each, such as dawn.txt beside dawn.wav";
        return Err(Error::NotEnoughData(needed.into()));
    }
    if totals.len() > MOST_LABELS {
        let expected =
            format!("at most {MOST_LABELS}; were they read from the right tier or column?");
        return Err(Error::setting(
            "the number of different labels",
            totals.len(),
            expected,
        ));
    }
    let labels: Vec<String> = totals.keys().map(|&label| label.to_owned()).collect();
    let mut seen = vec![0; labels.len()];
    let mut marks = vec![Vec::new(); recordings.len()];
    for (recording, marks) in recordings.iter().zip(&mut marks) {
        for segment in &recording.marks {
            let class = labels.partition_point(|label| *label < segment.label);
            let [start, end] =
                [segment.start, segment.end].map(|time| (time * frame_rate).round() as u64);
            let sampled =
                seen[class] * most_sampled % totals[segment.label.as_str()] < most_sampled;
            seen[class] += 1;
            marks.push(Mark {
                segment,
                class,
                frames: start..end.max(start + 1),
                sampled,
            });
        }
    }
    Ok((labels, marks))
}
