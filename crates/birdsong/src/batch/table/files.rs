//! Keeps a table and its record (the list of its recordings) on disk, so that a run can be
//! interrupted at any point and resumed.
//!
//! A recording's rows go into the table before it goes into the record, so the record never names
//! rows that are missing. Rows beyond those that it names are dropped on resuming.
//!
//! Any change other than appending is first written to a journal file, which holds the new text of
//! both files. If a run stops while it rewrites them, the next run applies the journal again.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use birdsong_io::{ErrorKind, Overwrite, Sheet, csv_cell, normalised, write_atomically};

use super::record::{self, Entry, read_time, record_path};
use crate::corpus::detection::{self, Detection, Names};
use crate::error::{Error, Result};

/// A recording of the record, with its rows.
pub(super) type Listed = (Entry, Vec<Detection>);

#[derive(Debug)]
pub(super) struct TableFiles {
    table: Lines,
    record: Lines,
    journal: PathBuf,
}

impl TableFiles {
    /// Locks the table, and returns its recordings and rows, or none if it is to be replaced.
    /// `names` are the names of the run's sources. If the table is refused, nothing is changed.
    pub fn open(path: &Path, names: &[&str], overwrite: Overwrite) -> Result<(Self, Vec<Listed>)> {
        if path.exists() && !path.is_file() {
            let cause = io::Error::other("is a folder, pipe or device, not a file");
            return Err(Error::file(path)(cause));
        }
        let name = path.file_name().unwrap_or_default().display();
        let record = record_path(path);
        let journal = path.with_file_name(format!(".{name}.journal"));
        let has_content = |path: &Path| fs::metadata(path).is_ok_and(|file| file.len() > 0);
        let is_resumed = overwrite == Overwrite::Never && (has_content(path) || journal.exists());
        if is_resumed && !has_content(&record) && !journal.exists() {
            return Err(birdsong_io::Error::new(path, ErrorKind::AlreadyExists).into());
        }
        let table = Lines::open(path)?;
        // Some network drives have no locks, and are used without.
        if let Err(TryLockError::WouldBlock) = table.file.try_lock() {
            let cause = io::Error::other("is being written by another run");
            return Err(Error::file(path)(cause));
        }
        let files = Self {
            table,
            record: Lines::open(&record)?,
            journal,
        };
        files.apply_journal()?;
        if is_resumed {
            return files.read(names).map(|listed| (files, listed));
        }
        // A record without its table is replaced, but only if it is a record and not a user's file.
        if overwrite == Overwrite::Never && has_content(&record) {
            files.entries()?;
        }
        Ok((files, Vec::new()))
    }

    pub fn path(&self) -> &Path {
        &self.table.path
    }

    /// Reads both files, even if a spreadsheet has saved them since. A last row that an
    /// interruption cut short is dropped; `names` help to recognise the start of one.
    pub fn read(&self, names: &[&str]) -> Result<Vec<Listed>> {
        let (entries, bytes) = (self.entries()?, self.table.bytes()?);
        let (whole, rest) = bytes.split_at(whole_rows(&bytes));
        let starts_a_row = |name: &&str| csv_cell(name).as_bytes().starts_with(rest);
        let is_cut = !rest.is_empty() && (rest.contains(&b',') || names.iter().any(starts_a_row));
        // The last row may also be complete, and only lack the line break that an editor dropped.
        let rows = match is_cut.then(|| self.rows(whole, &entries)) {
            Some(Ok(rows)) => rows,
            _ => self.rows(&bytes, &entries)?,
        };
        Ok(entries.into_iter().zip(rows).collect())
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        let mut bytes = self.record.bytes()?;
        if bytes.starts_with(record::COLUMNS.as_bytes()) && !bytes.contains(&b'\r') {
            bytes.truncate(whole_rows(&bytes));
        }
        Entry::read_all(&self.record.sheet(&bytes, record::COLUMNS, record::HEADER)?)
    }

    /// The rows of each entry. The only other rows allowed are those that an interruption leaves:
    /// the rows of one more recording, at the end. They are dropped.
    fn rows(&self, bytes: &[u8], entries: &[Entry]) -> Result<Vec<Vec<Detection>>> {
        let changed = |why| {
            self.table.refusal(&format!(
                "cannot be resumed, since it has been edited: {why}"
            ))
        };
        let sheet = self
            .table
            .sheet(bytes, detection::HEADER, detection::HEADER)?;
        let files = entries
            .iter()
            .map(|entry| normalised(&entry.recording.file));
        let (places, mut names) = (HashMap::<_, _>::from_iter(files.zip(0..)), Names::default());
        let (mut rows, mut unfinished) = (vec![Vec::new(); entries.len()], None);
        for row in sheet.rows() {
            let row = row?;
            let mut detection =
                Detection::read(&row, &mut names).map_err(|error| changed(error.to_string()))?;
            match places.get(&normalised(&detection.file)) {
                Some(&place) if unfinished.is_none() => {
                    let Entry { recording, .. }: &Entry = &entries[place];
                    // A spreadsheet may have rewritten the time.
                    detection.time =
                        read_time(&row).unwrap_or_else(|_| recording.time_at(detection.start));
                    rows[place].push(detection);
                }
                None if *unfinished.get_or_insert(detection.file.clone()) == detection.file => {}
                _ => {
                    return Err(changed(
                        "it has rows of files that are not in its list of recordings".into(),
                    ));
                }
            }
        }
        match entries
            .iter()
            .zip(&rows)
            .find(|(entry, rows)| entry.rows != rows.len())
        {
            Some((entry, _)) => Err(changed(format!(
                "rows of {} were added or removed",
                entry.recording.file
            ))),
            None => Ok(rows),
        }
    }

    /// Rewrites both files to hold exactly these recordings, unless they already do.
    pub fn store(&self, listed: &[Listed]) -> Result<()> {
        let entries = listed.iter().map(|(entry, _)| entry.cells());
        let rows = listed
            .iter()
            .flat_map(|(_, rows)| rows)
            .map(Detection::line);
        let record = text([record::HEADER.to_owned()].into_iter().chain(entries));
        let table = text([detection::HEADER.to_owned()].into_iter().chain(rows));
        if self.record.bytes()? == record.as_bytes() && self.table.bytes()? == table.as_bytes() {
            return Ok(());
        }
        write_atomically(&self.journal, Overwrite::Allow, |out| {
            write!(out, "{record}\0{table}")
        })?;
        self.apply_journal()
    }

    fn apply_journal(&self) -> Result<()> {
        if !self.journal.exists() {
            return Ok(());
        }
        let journal = fs::read_to_string(&self.journal).map_err(Error::file(&self.journal))?;
        for (lines, text) in [&self.record, &self.table]
            .into_iter()
            .zip(journal.splitn(2, '\0'))
        {
            lines.file.set_len(0).map_err(Error::file(&lines.path))?;
            lines.append(text)?;
        }
        fs::remove_file(&self.journal).map_err(Error::file(&self.journal))
    }

    pub fn append(&self, (entry, rows): &Listed) -> Result<()> {
        self.table.append(&text(rows.iter().map(Detection::line)))?;
        self.record.append(&text([entry.cells()]))
    }
}

fn text(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| line + "\n").collect()
}

/// The length of `bytes` up to the last line break. A line break within quotes is part of a cell.
fn whole_rows(bytes: &[u8]) -> usize {
    let (mut is_quoted, mut length) = (false, 0);
    for (place, &byte) in bytes.iter().enumerate() {
        is_quoted ^= byte == b'"';
        if byte == b'\n' && !is_quoted {
            length = place + 1;
        }
    }
    length
}

/// A text file that is appended to.
#[derive(Debug)]
struct Lines {
    path: PathBuf,
    file: File,
}

impl Lines {
    fn open(path: &Path) -> Result<Self> {
        let open = || {
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            let mut options = File::options();
            options.read(true).write(true).create(true).open(path)
        };
        Ok(Self {
            file: open().map_err(Error::file(path))?,
            path: path.to_owned(),
        })
    }

    fn refusal(&self, cause: &str) -> Error {
        Error::OtherRun {
            path: self.path.clone(),
            cause: cause.into(),
        }
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        let (mut file, mut bytes) = (&self.file, Vec::new());
        let read = file.rewind().and_then(|()| file.read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(Error::file(&self.path))
    }

    /// Parses the file's `bytes` as a table with the `required` columns. Anything beyond the
    /// `known` columns is an error, because rewriting the file would lose it.
    fn sheet(&self, bytes: &[u8], required: &str, known: &str) -> Result<Sheet> {
        let [required, known] = [required, known].map(|header| Vec::from_iter(header.split(',')));
        match Sheet::from_bytes(&self.path, bytes, &required) {
            Ok(sheet) if sheet.has_more_than(&known) => {
                Err(self
                    .refusal("has gained a title, a note or a column, which resuming would erase"))
            }
            Ok(sheet) => Ok(sheet),
            Err(error) => Err(self.refusal(&format!(
                "cannot be resumed, since it has been edited: {}",
                error.kind()
            ))),
        }
    }

    fn append(&self, text: &str) -> Result<()> {
        let mut file = &self.file;
        let written = file
            .seek(io::SeekFrom::End(0))
            .and_then(|_| file.write_all(text.as_bytes()));
        (written.and_then(|()| file.sync_data())).map_err(Error::file(&self.path))
    }
}
