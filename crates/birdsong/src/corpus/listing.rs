//! Lists a corpus's recordings and matches their labels to classes, before any sound is decoded.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use birdsong_io::{
    LabelFinder, LabelOptions, Labels, RecordingPath, Segment, find_recordings, normalised,
};

use super::load::{CorpusOptions, LoadReport};
use super::marks::call_of;
use super::names::{class_of, own_calls};
use crate::error::{Error, Result};
use crate::sort::distinct;

/// A recording that is yet to be read.
#[derive(Clone)]
pub(super) struct ListedFile {
    pub file: RecordingPath,
    pub role: FileRole,
}

/// What a recording is used for.
#[derive(Clone)]
pub(super) enum FileRole {
    /// It is in the folder of a class. `own` are the names of the calls that mark that class.
    Example {
        class: String,
        labels: Option<Labels>,
        own: HashSet<String>,
    },
    /// Its labels are the classes.
    Marked(Labels),
    /// It holds none of the classes.
    Background,
    /// Nobody has reviewed it, so it may hold any of the classes.
    Unlabelled,
}

type FileAndLabels = (RecordingPath, Option<Labels>);

/// A listing in progress. Call `by_folder` or `by_label`, and then `finish`.
pub(super) struct Listing<'a> {
    folder: &'a Path,
    options: &'a CorpusOptions,
    report: &'a mut LoadReport,
    finder: LabelFinder,
    /// The recordings below the folder, other than the background's.
    files: Vec<RecordingPath>,
    entries: Vec<ListedFile>,
    background: Vec<RecordingPath>,
}

impl<'a> Listing<'a> {
    pub fn new(
        folder: &'a Path,
        options: &'a CorpusOptions,
        report: &'a mut LoadReport,
    ) -> Result<Self> {
        let background = recordings_in(options.background.as_deref(), report)?;
        let mut files = recordings_in(Some(folder), report)?;
        remove_repeats(&mut files, &background);
        let finder = LabelFinder::new(LabelOptions {
            tier_or_column: options.tier_or_column.clone(),
        });
        Ok(Self {
            folder,
            options,
            report,
            finder,
            files,
            entries: Vec::new(),
            background,
        })
    }

    /// Takes each visible sub-folder as a class, and returns their names.
    pub fn by_folder(&mut self) -> Result<Vec<String>> {
        let mut classes = self.class_folders()?;
        let names: Vec<String> = classes.keys().cloned().collect();
        for file in std::mem::take(&mut self.files) {
            let class = file
                .relative
                .parent()
                .and_then(|parent| parent.iter().next());
            match class.and_then(|class| classes.get_mut(class.to_str()?)) {
                Some(files) => files.push(file),
                None if self.is_unlabelled(&file.path) => {}
                None => self.warn(&file.path, "not used, since it is in no class's folder"),
            }
        }
        for (class, files) in classes {
            self.add_class(&class, &names, files)?;
        }
        Ok(names)
    }

    /// Takes each label as a class.
    pub fn by_label(&mut self) {
        let named = Vec::from_iter(self.options.labels.iter().map(|name| normalised(name)));
        let (files, mut without_labels) = (std::mem::take(&mut self.files), Vec::new());
        for (file, labels) in self.with_labels(files) {
            let Some(mut labels) = labels else {
                if !self.is_unlabelled(&file.path) {
                    without_labels.push(file.path);
                }
                continue;
            };
            for rows in [&mut labels.segments, &mut labels.other_rows] {
                *rows = rows
                    .drain(..)
                    .filter_map(|row| as_class(row, &named))
                    .collect();
            }
            self.entries.push(ListedFile {
                file,
                role: FileRole::Marked(labels),
            });
        }
        if let Some((first, rest)) = without_labels.split_first() {
            let more = if rest.is_empty() {
                String::new()
            } else {
                format!(", nor are {} more", rest.len())
            };
            self.warn(first, format!("not used{more}, since there is no label file; an empty label file says that there is nothing to find"));
        }
    }

    /// The recordings with a class or with marks, then the background, then the unlabelled.
    pub fn finish(mut self) -> Result<Vec<ListedFile>> {
        self.report
            .warnings
            .extend(self.finder.warnings().iter().map(ToString::to_string));
        let background = self.background.into_iter().map(|file| ListedFile {
            file,
            role: FileRole::Background,
        });
        self.entries.extend(background);
        let mut unlabelled = recordings_in(self.options.unlabelled.as_deref(), self.report)?;
        remove_repeats(
            &mut unlabelled,
            self.entries.iter().map(|entry| &entry.file),
        );
        self.entries
            .extend(unlabelled.into_iter().map(|file| ListedFile {
                file,
                role: FileRole::Unlabelled,
            }));
        Ok(self.entries)
    }

    fn class_folders(&self) -> Result<BTreeMap<String, Vec<RecordingPath>>> {
        let (folder, options) = (self.folder, self.options);
        let set_aside =
            [&options.background, &options.unlabelled].map(|path| path.as_deref().map(real_path));
        let mut classes = BTreeMap::new();
        for entry in folder.read_dir().map_err(Error::file(folder))? {
            let entry = entry.map_err(Error::file(folder))?;
            let path = entry.path();
            if path.is_dir()
                && !birdsong_io::is_hidden(&path)
                && !set_aside.contains(&Some(real_path(&path)))
            {
                let name = entry
                    .file_name()
                    .into_string()
                    .map_err(|_| Error::ClassName { folder: path })?;
                classes.insert(name, Vec::new());
            }
        }
        if classes.is_empty() {
            return Err(Error::NotEnoughData(format!(
                "{}: has no sub-folder; put each class's recordings in one",
                folder.display()
            )));
        }
        Ok(classes)
    }

    /// Pairs recordings with their labels. One whose label file is empty joins the background.
    fn with_labels(&mut self, files: Vec<RecordingPath>) -> Vec<FileAndLabels> {
        let mut found = Vec::new();
        for file in files {
            match self.finder.labels_for(&file.path, f64::INFINITY) {
                Ok(Some(labels)) if labels.segments.is_empty() && labels.other_rows.is_empty() => {
                    self.background.push(file)
                }
                Ok(labels) => found.push((file, labels)),
                Err(error) => self.report.failures.push(error.into()),
            }
        }
        found
    }

    fn add_class(
        &mut self,
        class: &str,
        classes: &[String],
        files: Vec<RecordingPath>,
    ) -> Result<()> {
        let found = self.with_labels(files);
        let own = self.calls_of_class(class, classes, &found)?;
        for (file, labels) in found {
            let is_own = |mark: &Segment| own.contains(call_of(&mark.label));
            if let Some(labels) = labels
                .as_ref()
                .filter(|labels| !labels.segments.iter().any(is_own))
            {
                self.warn(
                    &file.path,
                    format!(
                        "not used, since {} marks no {class} in it",
                        labels.path.display()
                    ),
                );
                continue;
            }
            let role = FileRole::Example {
                class: class.to_owned(),
                labels,
                own: own.clone(),
            };
            self.entries.push(ListedFile { file, role });
        }
        Ok(())
    }

    fn calls_of_class(
        &mut self,
        class: &str,
        classes: &[String],
        found: &[FileAndLabels],
    ) -> Result<HashSet<String>> {
        let folder = self.folder.join(class);
        let marks = found
            .iter()
            .flat_map(|(_, labels)| labels)
            .flat_map(|labels| &labels.segments);
        let calls = distinct(marks.map(|mark| call_of(&mark.label)).collect());
        let classes = Vec::from_iter(classes.iter().map(String::as_str));
        let Some((own, is_guess)) = own_calls(class, &classes, &calls, &self.options.labels) else {
            let labels = calls.into_iter().map(String::from).collect();
            return Err(Error::UnclearLabels { folder, labels });
        };
        if let Some(label) = own.first().filter(|_| is_guess) {
            self.warn(
                &folder,
                format!("its only label, {label:?}, is taken to mark this class"),
            );
        }
        Ok(own.into_iter().map(String::from).collect())
    }

    fn is_unlabelled(&self, path: &Path) -> bool {
        let folder = self.options.unlabelled.as_deref();
        folder.is_some_and(|folder| real_path(path).starts_with(real_path(folder)))
    }

    fn warn(&mut self, path: &Path, remark: impl std::fmt::Display) {
        self.report
            .warnings
            .push(format!("{}: {remark}", path.display()));
    }
}

/// The row with its call renamed to its class, or `None` if the call is not among those `named`.
fn as_class(row: Segment, named: &[String]) -> Option<Segment> {
    let call = call_of(&row.label);
    let ending = &row.label.trim()[call.len()..];
    let label = format!("{}{ending}", class_of(call, named)?);
    Some(Segment { label, ..row })
}

/// The recordings below `folder`. If there are none, that is an error. Other failures go into
/// `report`.
fn recordings_in(folder: Option<&Path>, report: &mut LoadReport) -> Result<Vec<RecordingPath>> {
    let mut found = find_recordings(folder);
    if let Some(error) = found.errors.pop_if(|_| found.recordings.is_empty()) {
        return Err(error.into());
    }
    report
        .failures
        .extend(found.errors.into_iter().map(Error::from));
    Ok(found.recordings)
}

/// Drops the files that are among `known`, however their paths are spelled.
fn remove_repeats<'a>(
    files: &mut Vec<RecordingPath>,
    known: impl IntoIterator<Item = &'a RecordingPath>,
) {
    let known: HashSet<PathBuf> = known
        .into_iter()
        .map(|file| real_path(&file.path))
        .collect();
    files.retain(|file| known.is_empty() || !known.contains(&real_path(&file.path)));
}

fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
