//! Says where each recording was made.

use std::ffi::OsStr;
use std::path::Path;

use birdsong_io::FileTable;
use birdsong_io::jiff::civil::Date;

use crate::error::{Error, Result};

/// How recordings get their sites. It does not matter which part of an archive a run is given.
#[derive(Clone, Debug, Default)]
pub enum Sites {
    /// The name of the recording's folder. Folders that a recorder makes are passed over: a Song
    /// Meter's `Data`, and those named by a date.
    #[default]
    Folder,
    /// One site for all.
    Named(String),
    /// The value that a table gives the recording, or else the nearest folder above it.
    Listed(FileTable),
}

impl Sites {
    /// The site of a recording. One that a table does not list is an error.
    ///
    /// ```
    /// let site = birdsong::events::survey::Sites::Folder.of("survey/pond/Data/1.wav")?;
    /// assert_eq!(site, "pond");
    /// # Ok::<(), birdsong::Error>(())
    /// ```
    pub fn of(&self, recording: impl AsRef<Path>) -> Result<String> {
        let recording = recording.as_ref();
        let mut path = std::path::absolute(recording).map_err(Error::file(recording))?;
        match self {
            Self::Named(site) => Ok(site.clone()),
            Self::Folder => {
                path.pop();
                while path.file_name().is_some_and(is_recorders_own) {
                    path.pop();
                }
                if path.ends_with("..") {
                    path = path.canonicalize().map_err(Error::file(recording))?;
                }
                Ok(path.file_name().unwrap_or_default().display().to_string())
            }
            Self::Listed(table) => {
                let site = path.ancestors().find_map(|path| table.get(path));
                let cause = "the table of sites has no row for it, or for a folder above it";
                site.map(String::from)
                    .ok_or_else(|| Error::recording(recording.display(), cause))
            }
        }
    }
}

fn is_recorders_own(folder: &OsStr) -> bool {
    let name = folder.to_string_lossy();
    // A site may have eight digits too, but seldom those of a recent date.
    name == "Data" || (name.starts_with("20") && name.parse::<Date>().is_ok())
}
