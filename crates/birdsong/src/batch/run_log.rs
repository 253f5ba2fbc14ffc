//! Remembers which run wrote each label file of a folder, so that only that run is resumed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::sound::identity::Identity;

pub(super) const FILE_NAME: &str = ".birdsong-runs";

/// The model and the settings that a label file was made with. It holds no path, so that files may
/// be moved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// Any text that differs from model to model, such as the [`checksum`](super::checksum) of its file.
    pub model: String,
    /// The settings that change its results, on one line.
    pub settings: String,
}

/// A line of the log.
#[derive(Clone, Debug)]
pub(super) struct Logged {
    pub origin: Origin,
    /// `None` if the source was no file.
    pub recording: Option<Identity>,
    /// The checksum of the label file when it was written, or an empty string if that is unknown.
    pub labels: String,
}

/// A hidden file with a line for each label file. Lines are only appended, and a file's last line
/// is the one that counts.
#[derive(Debug)]
pub(super) struct RunLog {
    folder: PathBuf,
    /// Keyed by the label file's escaped path, relative to the folder.
    pub lines: HashMap<String, Logged>,
}

impl RunLog {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let bytes = match fs::read(&path) {
            Err(_) if !path.exists() => Vec::new(),
            bytes => bytes.map_err(Error::file(path))?,
        };
        Ok(Self {
            folder: folder.to_owned(),
            lines: String::from_utf8_lossy(&bytes)
                .lines()
                .filter_map(parse_line)
                .collect(),
        })
    }

    pub fn get(&self, label_file: &Path) -> Option<&Logged> {
        self.lines.get(&self.key(label_file))
    }

    pub fn add(&mut self, label_file: &Path, line: Logged) -> Result<()> {
        let (Origin { model, settings }, key) = (&line.origin, self.key(label_file));
        let recording = line
            .recording
            .map_or_else(String::new, |known| known.to_string());
        // The line break comes first, to end a line that a full disk cut short.
        let text = format!("\n{model}\t{settings}\t{recording}\t{key}\t{}", line.labels);
        let path = self.folder.join(FILE_NAME);
        fs::create_dir_all(&self.folder)
            .and_then(|()| File::options().create(true).append(true).open(&path))
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(Error::file(path))?;
        self.lines.insert(key, line);
        Ok(())
    }

    /// Each label file below the folder that has a line, with that line.
    pub fn files(&self) -> Vec<(PathBuf, &Logged)> {
        let (mut folders, mut files) = (vec![self.folder.clone()], Vec::new());
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                match self.get(&entry.path()) {
                    Some(line) => files.push((entry.path(), line)),
                    None if entry.file_type().is_ok_and(|kind| kind.is_dir()) => {
                        folders.push(entry.path())
                    }
                    None => {}
                }
            }
        }
        files
    }

    fn key(&self, label_file: &Path) -> String {
        let relative = label_file.strip_prefix(&self.folder).unwrap_or(label_file);
        let escaped = |name: &std::ffi::OsStr| name.as_encoded_bytes().escape_ascii().to_string();
        Vec::from_iter(relative.iter().map(escaped)).join("/")
    }
}

fn parse_line(line: &str) -> Option<(String, Logged)> {
    let mut fields = line.split('\t').map(String::from);
    let origin = Origin {
        model: fields.next()?,
        settings: fields.next()?,
    };
    let (recording, key) = (Identity::parse(&fields.next()?), fields.next()?);
    let labels = fields.next().unwrap_or_default();
    Some((
        key,
        Logged {
            origin,
            recording,
            labels,
        },
    ))
}
