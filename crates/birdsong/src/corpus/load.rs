//! The options for loading a corpus from a folder, and the report of what went wrong.

use std::path::PathBuf;

use crate::error::Error;
use crate::sound::front_end::FrontEnd;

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
    /// The labels that mark a class, as `LABEL` or `CLASS=LABEL`, in any letter case.
    ///
    /// If folders are the classes, this is needed only for a folder whose files have several
    /// labels, none of which is the folder's name. If labels are the classes, the default is all
    /// labels, and sound with any other label counts as unmarked.
    pub labels: Vec<String>,
    /// A folder of recordings that nobody has reviewed, which may hold the classes too.
    pub unlabelled: Option<PathBuf>,
}

/// What went wrong while a corpus was read. Each message names its file.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct LoadReport {
    /// Files that could not be used. The corpus was built without them.
    pub failures: Vec<Error>,
    /// Problems that were worked around.
    pub warnings: Vec<String>,
}
