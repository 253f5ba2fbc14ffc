//! Reads a corpus from a folder.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use birdsong_io::{AudioOptions, AudioReader, Labels, Presence, RecordingPath, Segment};

use super::annotated::{Annotated, SILENT};
use super::example::Example;
use super::listing::{FileRole, ListedFile, Listing};
use super::load::{CorpusOptions, LoadReport};
use super::marks::{Mark, call_of};
use super::names::name_key;
use super::silences::Silences;
use crate::corpus::Corpus;
use crate::error::{Error, Result, counted};
use crate::parallel;
use crate::progress::Progress;
use crate::sort::distinct;
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;
use crate::sound::source::Source;

/// The most samples that are held in memory: twelve hours at the default rate, which take about 12
/// GB with their features.
const MAX_SAMPLES: f64 = 12.0 * 3600.0 * 24_000.0;

impl Corpus {
    /// Reads each sub-folder of `folder` as a class, with any label files beside the recordings,
    /// and holds the sound in memory.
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
        let mut listing = Listing::new(folder, options, report)?;
        let names = listing.by_folder()?;
        let entries = listing.finish()?;
        check_length(folder, &entries, options.front_end)?;
        let corpus = Self::read(entries, Storage::InMemory, options, progress, report)?;
        match names.iter().find(|name| !corpus.classes.contains(name)) {
            Some(empty) => Err(Error::EmptyClass {
                class: folder.join(empty).display().to_string(),
            }),
            None => Ok(corpus),
        }
    }

    /// Reads the label file beside each recording below `folder`, and takes each label as a class.
    /// The recordings are checked and left on disk, so they may have any length.
    ///
    /// A bad file is added to `report` and the rest are read.
    pub fn open(
        folder: impl AsRef<Path>,
        options: &CorpusOptions,
        progress: Progress<'_>,
        report: &mut LoadReport,
    ) -> Result<Self> {
        let mut listing = Listing::new(folder.as_ref(), options, report)?;
        listing.by_label();
        let mut corpus = Self::read(
            listing.finish()?,
            Storage::OnDisk,
            options,
            progress,
            report,
        )?;
        let marks = corpus.others.iter().flat_map(Annotated::marks);
        let labels = distinct(marks.map(|mark| mark.label.as_str()).collect());
        let mut spellings = HashMap::new();
        for label in &labels {
            if let Some(other) = spellings.insert(name_key(label), label) {
                report.warnings.push(format!(
                    "{other:?} and {label:?} are learned as two classes; spell them alike to join them"
                ));
            }
        }
        corpus.classes = labels.into_iter().map(String::from).collect();
        Ok(corpus)
    }

    fn read(
        entries: Vec<ListedFile>,
        background: Storage,
        options: &CorpusOptions,
        progress: Progress<'_>,
        report: &mut LoadReport,
    ) -> Result<Self> {
        let stage = progress.stage("reading", entries.len());
        let read = |entry: &ListedFile| {
            let ListedFile { file, role } = entry.clone();
            let mut reader = FileReader {
                file,
                options,
                warnings: Vec::new(),
            };
            let outcome = reader.read(role, background);
            stage.advance()?;
            Ok((outcome, reader.warnings))
        };
        let mut corpus = Self {
            front_end: Some(options.front_end),
            ..Self::default()
        };
        for (outcome, warnings) in parallel::map(&entries, read)? {
            report.warnings.extend(warnings);
            match outcome {
                Ok(LoadedFile::Example(class, example)) => corpus.push(&class, example)?,
                Ok(LoadedFile::Other(annotated, sound)) => {
                    corpus.others.push(annotated);
                    corpus.background.extend(sound);
                }
                Err(error) => report.failures.push(error),
            }
        }
        Ok(corpus)
    }
}

/// Checks from the files' headers that the sound will fit in memory, before any is decoded.
fn check_length(folder: &Path, entries: &[ListedFile], front_end: FrontEnd) -> Result<()> {
    let seconds_of = |entry: &ListedFile| {
        AudioReader::open(&entry.file.path, AudioOptions::default())
            .ok()?
            .source()
            .duration()
    };
    let is_held = |entry: &&ListedFile| !matches!(entry.role, FileRole::Unlabelled);
    let held = Vec::from_iter(entries.iter().filter(is_held));
    let seconds = parallel::map(&held, |entry| Ok(seconds_of(entry)))?;
    let name = folder.display().to_string();
    check_seconds(&name, seconds.iter().flatten().sum(), front_end)
}

/// Returns an error if `seconds` of sound are more than may be held in memory.
pub(super) fn check_seconds(name: &str, seconds: f64, front_end: FrontEnd) -> Result<()> {
    let rates = front_end.sample_rate() + front_end.network_rate().unwrap_or(0);
    let longest_hours = MAX_SAMPLES / f64::from(rates) / 3600.0;
    if seconds > 3600.0 * longest_hours {
        return Err(Error::TooLong {
            name: name.to_owned(),
            longest_hours,
        });
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Storage {
    InMemory,
    OnDisk,
}

enum LoadedFile {
    Example(String, Example),
    /// A recording that is not an example, and its sound if it is background that is held in
    /// memory.
    Other(Annotated, Option<Arc<Recording>>),
}

struct FileReader<'a> {
    file: RecordingPath,
    options: &'a CorpusOptions,
    warnings: Vec<String>,
}

impl FileReader<'_> {
    fn read(&mut self, role: FileRole, background: Storage) -> Result<LoadedFile> {
        let channel = self.options.channel;
        let mut read = match role {
            FileRole::Example { class, labels, own } => {
                let example = self.example(&class, labels, &own)?;
                LoadedFile::Example(class, example)
            }
            FileRole::Marked(labels) => LoadedFile::Other(self.marked(labels)?, None),
            FileRole::Background if background == Storage::InMemory => {
                let sound = self.decode(channel)?;
                LoadedFile::Other(
                    Annotated::decoded(&sound).with_unmarked(Presence::Absent),
                    Some(sound),
                )
            }
            FileRole::Background => {
                LoadedFile::Other(self.scan(channel)?.0.with_unmarked(Presence::Absent), None)
            }
            FileRole::Unlabelled => LoadedFile::Other(self.unlabelled(channel)?, None),
        };
        let (LoadedFile::Example(_, Example { annotated, .. }) | LoadedFile::Other(annotated, _)) =
            &mut read;
        let parts = self.file.relative.iter().map(|part| part.to_string_lossy());
        annotated.short_name = Vec::from_iter(parts).join("/");
        Ok(read)
    }

    fn example(
        &mut self,
        class: &str,
        labels: Option<Labels>,
        own: &HashSet<String>,
    ) -> Result<Example> {
        let is_own = |row: &&Segment| own.contains(call_of(&row.label));
        let marks = labels.iter().flat_map(|labels| &labels.segments);
        let channel = self.channel_of(marks.filter(is_own));
        let sound = self.decode(channel)?;
        let mut silences = Silences::new(sound.front_end().sample_rate());
        silences.push(sound.samples());
        if silences.is_all_silent() {
            return Err(sound.fault(SILENT));
        }
        let Some(mut labels) = labels else {
            return Ok(Example::unmarked(&sound));
        };
        self.fit_labels(&mut labels, sound.seconds())?;
        silences
            .check(labels.segments.iter().filter(is_own))
            .map_err(|cause| sound.fault(cause))?;
        let (ours, mut others): (Vec<_>, Vec<_>) = labels.segments.iter().partition(is_own);
        others.extend(
            labels
                .other_rows
                .iter()
                .filter(is_own)
                .filter(|row| row.presence == Presence::Absent),
        );
        others.retain(|row| {
            channel
                .zip(row.channel)
                .is_none_or(|(heard, marked)| heard == marked)
        });
        let mark = |row| Mark::from_segment(row, sound.front_end(), sound.samples().len());
        let [ours, others] = [ours, others].map(|rows| Vec::from_iter(rows.into_iter().map(mark)));
        Example::new(class, sound, ours, &others)
    }

    fn marked(&mut self, mut labels: Labels) -> Result<Annotated> {
        let (sound, silences) = self.scan(self.channel_of(&labels.segments))?;
        self.fit_labels(&mut labels, sound.seconds())?;
        silences
            .check(&labels.segments)
            .map_err(|cause| sound.fault(cause))?;
        let points = labels
            .segments
            .iter()
            .filter(|mark| mark.duration() == 0.0)
            .count();
        if points > 0 {
            self.warnings.push(format!(
                "{}: {} a point, and no call is learned from a point; mark each sound from start to end", labels.path.display(), counted(points, "label marks", "labels mark")
            ));
        }
        let is_whole = |mark: &&Segment| call_of(&mark.label) == mark.label.trim();
        let whole = labels.segments.iter().filter(is_whole).count();
        let annotated = sound.with_rows([labels.segments, labels.other_rows].concat());
        if annotated.marks().len() > whole {
            self.warnings.push(format!(
                "{}: a label such as a.2 marks a note of the call a, so runs of such notes are taken as calls",
                labels.path.display()
            ));
        }
        annotated.checked()
    }

    /// The channel that was asked for, or else the one that all the marks were made on.
    fn channel_of<'s>(&self, marks: impl IntoIterator<Item = &'s Segment>) -> Option<usize> {
        let mut channels = marks.into_iter().map(|mark| mark.channel);
        let first = channels.next().flatten();
        let marked = first.filter(|_| channels.all(|channel| channel == first));
        self.options.channel.or(marked)
    }

    fn fit_labels(&mut self, labels: &mut Labels, seconds: f64) -> Result<()> {
        labels.fit_to(seconds)?;
        self.warnings
            .extend(labels.warnings.iter().map(ToString::to_string));
        Ok(())
    }

    fn decode(&mut self, channel: Option<usize>) -> Result<Arc<Recording>> {
        let (sound, warnings) = Recording::read(&self.file.path, self.options.front_end, channel)?;
        self.warnings
            .extend(warnings.iter().map(ToString::to_string));
        Ok(Arc::new(sound))
    }

    /// Decodes the whole file without keeping it, to check it and to find its length and its
    /// digital silences.
    fn scan(&mut self, channel: Option<usize>) -> Result<(Annotated, Silences)> {
        let source = Source::from(&self.file).with_channel(channel);
        let mut reader = source.open(None)?;
        let mut silences = Silences::new(reader.rate);
        self.options
            .front_end
            .check_audible(source.name(), reader.rate)?;
        while let Some(block) = reader.next_block()? {
            silences.push(block);
        }
        self.warnings
            .extend(reader.warnings().iter().map(ToString::to_string));
        Ok((
            Annotated::unreviewed(source.clone(), reader.rate, reader.seconds()),
            silences,
        ))
    }

    fn unlabelled(&self, channel: Option<usize>) -> Result<Annotated> {
        let sound = Annotated::new(Source::from(&self.file).with_channel(channel), Vec::new())?;
        self.options
            .front_end
            .check_audible(sound.name(), sound.sample_rate())?;
        Ok(sound)
    }
}
