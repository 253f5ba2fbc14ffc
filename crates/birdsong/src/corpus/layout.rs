//! The two ways in which a folder of recordings names its classes.

use std::path::Path;

use birdsong_io::{LabelFinder, LabelOptions, RecordingPath, find_recordings, normalised};

use crate::corpus::Corpus;
use crate::corpus::load::{CorpusOptions, LoadReport};
use crate::error::Result;
use crate::progress::Progress;
use crate::task::Task;

/// What names the classes of a folder of recordings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Each sub-folder is a class, as [`Corpus::load`] reads them.
    Folders,
    /// Each label in the label files is a class, as [`Corpus::open`] reads them.
    Labels,
}

impl Layout {
    /// The layout that `folder` has by default for a task.
    ///
    /// To transcribe, it is always labels. To identify, it is labels only if there are label files
    /// and no sub-folder holds recordings, apart from the background and unlabelled folders of
    /// `options`. To spot, it is sub-folders only if there is no label file at all, and they then
    /// hold cut-out calls.
    pub fn of(folder: impl AsRef<Path>, task: Task, options: &CorpusOptions) -> Self {
        if task == Task::Transcribe {
            return Self::Labels;
        }
        let set_aside = [&options.background, &options.unlabelled];
        let set_aside = set_aside.into_iter().flatten();
        let set_aside = Vec::from_iter(set_aside.flat_map(|path| path.canonicalize()));
        let is_in_a_class = |file: &RecordingPath| {
            let path = file.path.canonicalize().unwrap_or_default();
            file.relative.iter().count() > 1
                && !set_aside.iter().any(|aside| path.starts_with(aside))
        };
        let files = find_recordings([folder]).recordings;
        let finder = LabelFinder::new(LabelOptions::default());
        let has_labels = |file: &RecordingPath| {
            !matches!(finder.labels_for(&file.path, f64::INFINITY), Ok(None))
        };
        let by_label = match (task, files.iter().any(is_in_a_class)) {
            (Task::Identify, true) => false,
            (Task::Spot, false) => true,
            _ => files.iter().any(has_labels),
        };
        if by_label {
            Self::Labels
        } else {
            Self::Folders
        }
    }

    /// One of [`CorpusOptions::labels`] that no recording of `corpus` has, if labels are the classes.
    /// In a training folder that is most likely a typing mistake, which would lose a class.
    pub fn unused_label(self, options: &CorpusOptions, corpus: &Corpus) -> Option<String> {
        let names_a_class = |label: &String| {
            (corpus.classes().iter())
                .any(|class| label == class || label.starts_with(&format!("{class}=")))
        };
        let mut labels = options.labels.iter().map(|label| normalised(label));
        labels.find(|label| self == Self::Labels && !names_a_class(label))
    }

    /// Reads a folder that is laid out in this way.
    pub fn read(
        self,
        folder: impl AsRef<Path>,
        options: &CorpusOptions,
        progress: Progress<'_>,
        report: &mut LoadReport,
    ) -> Result<Corpus> {
        match self {
            Self::Folders => Corpus::load(folder, options, progress, report),
            Self::Labels => Corpus::open(folder, options, progress, report),
        }
    }
}
