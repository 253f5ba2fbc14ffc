//! Decides whether a path may be written. Every command checks its outputs before it starts work.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use birdsong::ModelInfo;
use birdsong::io::{AudioOptions, AudioReader, Overwrite};
use birdsong::plot::is_saved_figure;

use crate::Console;
use crate::failure::{Cause, Refusal};
use crate::resynthesis::is_resynthesis;

/// What an output holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Model,
    Picture,
    Sound,
    Labels,
    /// A table or a page.
    Text,
}

impl Content {
    /// Whether the file is an earlier output of this kind, which a new run may replace.
    fn is_in(self, path: &Path) -> bool {
        match self {
            Self::Model => ModelInfo::read(path).is_ok(),
            Self::Picture => is_saved_figure(path),
            Self::Sound => is_resynthesis(path),
            // People correct label files by hand, whoever wrote them first.
            Self::Labels | Self::Text => false,
        }
    }

    /// The clause of a refusal that says what the file is not.
    fn mismatch(self) -> &'static str {
        match self {
            Self::Model => ", is not a model that can be read",
            Self::Picture => ", is not a picture that birdsong drew",
            Self::Sound | Self::Labels | Self::Text => "",
        }
    }
}

/// The files that one command will write.
pub struct Outputs<'a> {
    console: &'a Console,
    force: bool,
    inputs: HashSet<PathBuf>,
    claimed: HashSet<PathBuf>,
    writable_folders: HashSet<PathBuf>,
}

impl<'a> Outputs<'a> {
    pub fn new(force: bool, console: &'a Console) -> Self {
        Self {
            console,
            force,
            inputs: HashSet::new(),
            claimed: HashSet::new(),
            writable_folders: HashSet::new(),
        }
    }

    /// Protects a file that the command reads, so that not even `--force` replaces it.
    pub fn sparing(mut self, input: &Path) -> Self {
        self.inputs.extend(fs::canonicalize(input));
        self
    }

    /// Reserves a path for an output. It is refused if it cannot be written, or if it holds a
    /// user's file. Nothing is created on disk.
    pub fn claim(&mut self, path: &Path, content: Content) -> Result<(), Refusal> {
        self.console.outlive_reader();
        self.check(path, content).map_err(|cause| Refusal {
            path: path.to_owned(),
            cause,
        })
    }

    /// As [`claim`](Self::claim), but an existing file is allowed, because the run resumes it.
    pub fn claim_to_resume(&mut self, path: &Path, content: Content) -> Result<(), Refusal> {
        match self.claim(path, content) {
            Err(Refusal {
                cause: Cause::Exists(_),
                ..
            }) => Ok(()),
            claimed => claimed,
        }
    }

    fn check(&mut self, path: &Path, content: Content) -> Result<(), Cause> {
        let existing = metadata(path)?;
        if existing.as_ref().is_some_and(Metadata::is_dir) || names_a_folder(path) {
            return Err(Cause::Folder);
        }
        // A device or a pipe, such as /dev/null, holds nothing to lose.
        if existing.as_ref().is_some_and(|old| !old.is_file()) {
            return Ok(());
        }
        let target = resolved(path)?;
        // If `path` goes through a missing folder and then `..`, it can resolve to an existing
        // file.
        if let Some(old) = metadata(&target)? {
            self.check_replacing(&target, &old, content)?;
        } else if target.is_symlink() && !self.force {
            return Err(Cause::Exists(content.mismatch()));
        }
        self.check_folder(&target)?;
        self.claimed
            .insert(target)
            .then_some(())
            .ok_or(Cause::Twice)
    }

    fn check_replacing(&self, path: &Path, old: &Metadata, content: Content) -> Result<(), Cause> {
        if old.is_dir() {
            Err(Cause::Folder)
        } else if self.inputs.contains(path) {
            Err(Cause::Input)
        } else if content != Content::Sound && is_recording(path) {
            Err(Cause::Recording)
        } else if self.force {
            Ok(())
        } else if !content.is_in(path) {
            Err(Cause::Exists(content.mismatch()))
        } else if old.permissions().readonly() {
            Err(Cause::ReadOnly)
        } else {
            Ok(())
        }
    }

    /// Tries to create a file in the nearest existing folder, since permission bits do not reveal a
    /// locked memory card or an access list.
    fn check_folder(&mut self, target: &Path) -> io::Result<()> {
        let folder = target.ancestors().skip(1).find(|folder| folder.exists());
        if let Some(folder) = folder.filter(|folder| !self.writable_folders.contains(*folder)) {
            tempfile::tempfile_in(folder).map_err(|error| io::Error::from(error.kind()))?;
            self.writable_folders.insert(folder.to_owned());
        }
        Ok(())
    }
}

/// What `--force` means to the library's writers.
pub fn overwrite(force: bool) -> Overwrite {
    if force {
        Overwrite::Allow
    } else {
        Overwrite::Never
    }
}

pub fn is_recording(path: &Path) -> bool {
    AudioReader::open(path, AudioOptions::default()).is_ok()
}

fn metadata(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

fn names_a_folder(path: &Path) -> bool {
    let text = path.to_string_lossy();
    let last = text.rsplit(std::path::is_separator).next();
    matches!(last, None | Some("" | "." | ".."))
}

/// The absolute path with symbolic links resolved as far as it exists, so that two spellings of one
/// file compare equal.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let mut target = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        if component == std::path::Component::ParentDir {
            target.pop();
        } else {
            target.push(component);
            target = fs::canonicalize(&target).unwrap_or(target);
        }
    }
    Ok(target)
}
