//! Reads a corpus from a folder with a sub-folder for each class.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use birdsong_io::{AudioOptions, AudioReader, LabelFinder, LabelOptions, Labels, find_recordings};
use rayon::prelude::*;

use super::marks::{call_of, own_calls};
use super::{Corpus, Example, Mark};
use crate::{Error, FrontEnd, Progress, Recording, Result};

/// Twelve hours at the default rate, which take about 12 GB with their features.
const MOST_SAMPLES: f64 = 12.0 * 3600.0 * 24_000.0;

/// How a folder is read as a corpus.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CorpusOptions {
    /// The band and the rate.
    pub front_end: FrontEnd,
    /// The channel to listen to, counted from 1. By default it is the one that a recording's
    /// labels were made on, or else a mix of all.
    pub channel: Option<usize>,
    /// A folder of recordings that hold none of the classes.
    pub background: Option<PathBuf>,
    /// The tier or column of the label files that holds the labels.
    pub tier_or_column: Option<String>,
    /// Labels that mark the class of the folder that they are in, as `LABEL` or `CLASS=LABEL`.
    /// They are needed where a class's files have several labels and none is its name.
    pub labels: Vec<String>,
}

/// What went wrong while a corpus was read. Each message names its file.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct LoadReport {
    /// Files that could not be used. The corpus was built without them.
    pub failures: Vec<Error>,
    /// Things that were odd and were worked around.
    pub warnings: Vec<String>,
}

/// A recording that is yet to be decoded.
struct Entry {
    class: Option<String>,
    path: PathBuf,
    /// The segments that are this class's, and those of other sounds.
    labels: Option<[Labels; 2]>,
}

impl Corpus {
    /// Reads each sub-folder of `folder` as a class, with any label files beside the recordings.
    ///
    /// A bad file is added to `report` and the rest are read. A class that is left with no
    /// recording is an error, and `report` then says why.
    pub fn load(
        folder: impl AsRef<Path>,
        options: &CorpusOptions,
        progress: Progress<'_>,
        report: &mut LoadReport,
    ) -> Result<Self> {
        let folder = folder.as_ref();
        let classes = class_folders(folder, options, report)?;
        let names: Vec<&str> = classes.keys().map(String::as_str).collect();
        let finder = LabelFinder::new(LabelOptions {
            tier_or_column: options.tier_or_column.clone(),
        });
        let mut entries = Vec::new();
        for (class, paths) in &classes {
            entries.extend(labelled(
                folder, class, &names, paths, &finder, options, report,
            )?);
        }
        report
            .warnings
            .extend(finder.warnings().iter().map(ToString::to_string));
        if let Some(background) = &options.background {
            let mut found = find_recordings([background]);
            if let Some(error) = found.errors.pop_if(|_| found.recordings.is_empty()) {
                return Err(error.into());
            }
            report
                .failures
                .extend(found.errors.into_iter().map(Error::from));
            entries.extend(found.recordings.into_iter().map(|file| Entry {
                class: None,
                path: file.path,
                labels: None,
            }));
        }
        check_length(folder, &entries, options.front_end)?;

        let stage = progress.stage("reading", entries.len());
        let read = |entry: Entry| {
            let mut warnings = Vec::new();
            let example = read_example(&entry.path, entry.labels, options, &mut warnings);
            stage.advance();
            (entry.class, example, warnings)
        };
        let mut corpus = Self::default();
        for (class, example, warnings) in entries.into_par_iter().map(read).collect::<Vec<_>>() {
            report.warnings.extend(warnings);
            match (class, example) {
                (Some(class), Ok(example)) => corpus.push(&class, example)?,
                (None, Ok(example)) => corpus.background.push(example.original),
                (_, Err(error)) => report.failures.push(error),
            }
        }
        match names
            .iter()
            .find(|name| !corpus.classes.iter().any(|class| class == *name))
        {
            Some(empty) => Err(Error::EmptyClass {
                class: folder.join(empty).display().to_string(),
            }),
            None => Ok(corpus),
        }
    }
}

/// The recordings in each visible sub-folder, other than the background's.
fn class_folders(
    folder: &Path,
    options: &CorpusOptions,
    report: &mut LoadReport,
) -> Result<BTreeMap<String, Vec<PathBuf>>> {
    let background = options
        .background
        .as_ref()
        .and_then(|path| path.canonicalize().ok());
    let mut classes = BTreeMap::new();
    for entry in folder.read_dir().map_err(Error::file(folder))? {
        let path = entry.map_err(Error::file(folder))?.path();
        if path.is_dir() && !birdsong_io::is_hidden(&path) && path.canonicalize().ok() != background
        {
            classes.insert(
                path.file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned(),
                Vec::new(),
            );
        }
    }
    if classes.is_empty() {
        return Err(Error::NotEnoughData(format!(
            "{}: has no sub-folder; put each class's recordings in one",
            folder.display()
        )));
    }
    let found = find_recordings([folder]);
    report
        .failures
        .extend(found.errors.into_iter().map(Error::from));
    for file in found.recordings {
        if file.relative.iter().count() == 1 {
            report.warnings.push(format!(
                "{}: not used, since it is in no class's folder",
                file.path.display()
            ));
        } else if let Some(paths) = file
            .relative
            .iter()
            .next()
            .and_then(|class| classes.get_mut(&*class.to_string_lossy()))
        {
            paths.push(file.path);
        }
    }
    Ok(classes)
}

/// Pairs a class's recordings with their labels, and settles which labels mean the class.
fn labelled(
    folder: &Path,
    class: &str,
    classes: &[&str],
    paths: &[PathBuf],
    finder: &LabelFinder,
    options: &CorpusOptions,
    report: &mut LoadReport,
) -> Result<Vec<Entry>> {
    let mut found = Vec::new();
    for path in paths {
        match finder.labels_for(path, f64::INFINITY) {
            Ok(labels) => found.push((path, labels)),
            Err(error) => report.failures.push(error.into()),
        }
    }
    let segments = found
        .iter()
        .flat_map(|(_, labels)| labels)
        .flat_map(|labels| &labels.segments);
    let calls: BTreeSet<&str> = segments.map(|segment| call_of(&segment.label)).collect();
    let (own, is_guess) =
        own_calls(class, classes, &calls, &options.labels).ok_or_else(|| Error::UnclearLabels {
            folder: folder.join(class),
            labels: calls.iter().map(ToString::to_string).collect(),
        })?;
    if let Some(label) = own.first().filter(|_| is_guess) {
        report.warnings.push(format!(
            "{}: its only label, {label:?}, is taken to mark this class",
            folder.join(class).display()
        ));
    }
    let mut entries = Vec::new();
    for (path, labels) in &found {
        let labels = labels.as_ref().map(|labels| {
            let (mut ours, mut others) = (labels.clone(), labels.clone());
            (ours.segments, others.segments) = labels
                .segments
                .iter()
                .cloned()
                .partition(|segment| own.contains(call_of(&segment.label)));
            [ours, others]
        });
        match &labels {
            Some([ours, _]) if ours.segments.is_empty() => {
                report.warnings.push(format!(
                    "{}: not used, since {} marks no {class} in it",
                    path.display(),
                    ours.path.display()
                ));
            }
            _ => entries.push(Entry {
                class: Some(class.to_owned()),
                path: (*path).clone(),
                labels,
            }),
        }
    }
    Ok(entries)
}

/// Refuses too much sound from the files' headers, before any is decoded.
fn check_length(folder: &Path, entries: &[Entry], front_end: FrontEnd) -> Result<()> {
    let seconds_of = |entry: &Entry| {
        AudioReader::open(&entry.path, AudioOptions::default())
            .ok()?
            .source()
            .duration()
    };
    let longest_hours = MOST_SAMPLES / f64::from(front_end.sample_rate()) / 3600.0;
    if entries.par_iter().filter_map(seconds_of).sum::<f64>() > 3600.0 * longest_hours {
        return Err(Error::TooLong {
            name: folder.display().to_string(),
            longest_hours,
        });
    }
    Ok(())
}

fn read_example(
    path: &Path,
    labels: Option<[Labels; 2]>,
    options: &CorpusOptions,
    warnings: &mut Vec<String>,
) -> Result<Example> {
    let front_end = options.front_end;
    let channels: BTreeSet<_> = labels
        .iter()
        .flat_map(|[ours, _]| &ours.segments)
        .map(|segment| segment.channel)
        .collect();
    let marked_channel = channels
        .first()
        .copied()
        .flatten()
        .filter(|_| channels.len() == 1);
    let channel = options.channel.or(marked_channel);
    let (recording, audio_warnings) = Recording::read(path, front_end, channel)?;
    warnings.extend(audio_warnings.iter().map(ToString::to_string));
    if recording.samples().iter().all(|&sample| sample == 0.0) {
        return Err(recording.fault("is silent, so there is nothing to learn from it"));
    }
    let Some([mut ours, mut others]) = labels else {
        return Example::new(recording, Vec::new(), &[]);
    };
    ours.fit_to(recording.seconds())?;
    others.fit_to(recording.seconds())?;
    warnings.extend(ours.warnings.iter().map(ToString::to_string));
    let [ours, others] = [ours, others].map(|labels| {
        labels
            .segments
            .iter()
            .map(|segment| Mark::from_segment(segment, front_end, recording.samples().len()))
            .collect::<Vec<_>>()
    });
    Example::new(recording, ours, &others)
}
