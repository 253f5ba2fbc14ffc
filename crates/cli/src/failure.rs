//! What the command adds to an error: the flag that would help, and the exit status.

use std::io;
use std::path::PathBuf;

use birdsong::batch::LabelFiles;
use birdsong::io::ErrorKind;
use birdsong::{Error, ModelFault};

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Arguments that parse, but cannot be used as they are.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongUsage(pub String);

pub fn wrong_usage(why: impl Into<String>) -> Failure {
    WrongUsage(why.into()).into()
}

/// A path that may not be written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Refusal {
    pub path: PathBuf,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    /// With a clause that says why the file is not taken for an earlier output, or nothing.
    #[error("already exists{0}, and was left as it is")]
    Exists(&'static str),
    #[error("is write-protected, and was left as it is")]
    ReadOnly,
    #[error("is a recording, and was left as it is")]
    Recording,
    #[error("is read by this command, so the output would overwrite its input")]
    Input,
    #[error("is named for two outputs")]
    Twice,
    #[error("is a folder, where the name of a file is needed")]
    Folder,
    #[error("cannot be written: {0}")]
    Unwritable(#[from] io::Error),
}

pub fn is_wrong_usage(failure: &Failure) -> bool {
    failure.is::<WrongUsage>() || matches!(failure.downcast_ref(), Some(Error::Setting { .. }))
}

/// Advice on what to do about an error. The libraries never name flags, so that is done here.
pub fn hint(failure: &Failure) -> Option<String> {
    if let Some(error) = failure.downcast_ref() {
        library_hint(error)
    } else if let Some(error) = failure.downcast_ref() {
        file_hint(error).map(String::from)
    } else {
        refusal_hint(failure.downcast_ref()?).map(String::from)
    }
}

fn library_hint(error: &Error) -> Option<String> {
    let hint = match error {
        Error::Io(error) => file_hint(error)?,
        Error::OnlyClass { .. } => "give those with --background DIR",
        Error::MarksOutsideBand { .. } => "give a band that holds them with --band LOW-HIGH",
        Error::OtherRun { .. } => "give another --out or --table, or start again with --force",
        Error::UnclearLabels { .. } => "name each with --label [CLASS=]LABEL",
        Error::Model {
            fault: ModelFault::WrongTask { wanted, .. },
            ..
        } => return Some(format!("train one with --task {wanted}")),
        _ => return None,
    };
    Some(hint.into())
}

fn file_hint(error: &birdsong::io::Error) -> Option<&'static str> {
    match error.kind() {
        ErrorKind::AlreadyExists => Some("--force replaces it"),
        ErrorKind::NoSuchChannel { .. } => Some("choose a channel with --channel N"),
        ErrorKind::NoSuchTierOrColumn { .. } | ErrorKind::AmbiguousColumn(_) => {
            Some("choose a tier or column with --tier NAME")
        }
        ErrorKind::NoRecordings if LabelFiles::are_in(error.path()) => Some(
            "it has label files, which `measure` takes with --labels DIR and `train` needs beside their recordings",
        ),
        _ => None,
    }
}

fn refusal_hint(refusal: &Refusal) -> Option<&'static str> {
    match refusal.cause {
        Cause::Exists(_) | Cause::ReadOnly => Some("--force replaces it"),
        _ => None,
    }
}
