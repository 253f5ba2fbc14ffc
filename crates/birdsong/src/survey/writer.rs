//! Adds to a table and its record, so that a run can stop anywhere and be taken up again.
//!
//! A recording's rows go into the table before it goes into the record, so the record never names
//! rows that are missing. Rows beyond those that it names are dropped on resuming.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};

use birdsong_io::{ErrorKind, Overwrite, csv_cell};

use super::record::{self, Entry, Run, SurveyRecording, identity, record_path};
use crate::batch::stream::Event;
use crate::corpus::detection::{self, Detection};
use crate::error::{Error, Result};

#[derive(Debug)]
pub(super) struct TableWriter {
    table: Lines,
    record: Lines,
    /// Loses its labels once they are in the record.
    run: Run,
    /// What the record held when it was opened, by [`identity`].
    done: HashMap<PathBuf, Entry>,
}

impl TableWriter {
    /// `files` are those that are to be searched. Nothing is changed if the table is refused.
    pub fn open(path: &Path, run: &Run, files: &[&str], overwrite: Overwrite) -> Result<Self> {
        let record_path = record_path(path);
        if path.exists() && !path.is_file() {
            let cause = io::Error::other("is a folder, pipe or device, not a file");
            return Err(Error::file(path)(cause));
        }
        let has_content = |path: &Path| fs::metadata(path).is_ok_and(|file| file.len() > 0);
        let is_resumed = overwrite == Overwrite::Never && has_content(path);
        if is_resumed && !has_content(&record_path) {
            return Err(birdsong_io::Error::new(path, ErrorKind::AlreadyExists).into());
        }
        let table = Lines::open(path)?;
        // Some network drives have no locks, and are used without.
        if let Err(TryLockError::WouldBlock) = table.file.try_lock() {
            let cause = io::Error::other("is being written by another run");
            return Err(Error::file(path)(cause));
        }
        let record = Lines::open(&record_path)?;
        let (mut entries, mut lengths) = (Vec::new(), [0, 0]);
        if overwrite == Overwrite::Never && has_content(&record_path) {
            let whole = record.whole_length()?;
            if is_resumed {
                record.cut(whole, record::HEADER)?;
                entries = Entry::read_all(&record_path)?;
                if let Some(what) = entries.iter().find_map(|old| difference(&old.run, run)) {
                    return Err(table.refusal(what));
                }
                lengths = [table.recorded_length(&entries, files)?, whole];
            }
        }
        record.cut(lengths[1], record::HEADER)?;
        table.cut(lengths[0], detection::HEADER)?;
        let mut run = run.clone();
        run.labels.retain(|_| entries.is_empty());
        let by_file = |entry: Entry| (identity(Path::new(&*entry.recording.file)), entry);
        Ok(Self {
            table,
            record,
            run,
            done: entries.into_iter().map(by_file).collect(),
        })
    }

    pub fn done(&self, file: &Path) -> Option<&Entry> {
        self.done.get(&identity(file))
    }

    pub fn add(&mut self, recording: SurveyRecording, bytes: u64, events: &[Event]) -> Result<()> {
        let row = |event: &Event| Detection {
            file: recording.file.clone(),
            site: recording.site.clone(),
            time: recording.time.map(|time| time.after(event.start)),
            start: event.start,
            // A row has four decimals, and must keep a length in them.
            end: event.end.max(event.start + 2e-4),
            label: event.label.as_str().into(),
            score: event.score,
            band: event.band,
            channel: self.run.channel,
        };
        (self.table).add(events.iter().map(|event| row(event).cells()))?;
        let entry = Entry {
            recording,
            bytes,
            rows: events.len(),
            run: self.run.clone(),
        };
        self.run.labels.clear();
        self.record.add([entry.cells()])
    }
}

fn difference(old: &Run, new: &Run) -> Option<&'static str> {
    if old.model_checksum != new.model_checksum {
        Some("was made with another model")
    } else {
        let differs = (old.threshold, old.channel) != (new.threshold, new.channel);
        differs.then_some("was made with another threshold or channel")
    }
}

/// A file that grows by lines.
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

    /// The length of a record without a last line that was cut short.
    fn whole_length(&self) -> Result<u64> {
        let bytes = fs::read(&self.path).map_err(Error::file(&self.path))?;
        if !bytes.starts_with(format!("{}\n", record::HEADER).as_bytes()) {
            return Err(self.refusal("is not as a run left it"));
        }
        Ok(bytes.iter().rposition(|&byte| byte == b'\n').unwrap_or(0) as u64 + 1)
    }

    /// The length of a table's header and of the rows that `entries` name. The rest must be what
    /// an interruption leaves: the first rows of one of `files`.
    fn recorded_length(&self, entries: &[Entry], files: &[&str]) -> Result<u64> {
        let mut reader = BufReader::new(&self.file);
        let mut next_row = || -> Result<Vec<u8>> {
            let mut row = Vec::new();
            // A line end within quotes is part of a label.
            while (reader.read_until(b'\n', &mut row)).map_err(Error::file(&self.path))? > 0
                && row.iter().filter(|&&byte| byte == b'"').count() % 2 == 1
            {}
            Ok(row)
        };
        let changed = || self.refusal("is not as a run on these recordings left it");
        let first_cell = |file: &str| format!("{},", csv_cell(file)).into_bytes();
        let header = (format!("{}\n", detection::HEADER).into_bytes(), 1);
        let recorded = entries.iter();
        let recorded = recorded.map(|entry| (first_cell(&entry.recording.file), entry.rows));
        let mut length = 0;
        for (start, rows) in std::iter::once(header).chain(recorded) {
            for _ in 0..rows {
                let row = next_row()?;
                if !(row.starts_with(&start) && row.ends_with(b"\n")) {
                    return Err(changed());
                }
                length += row.len() as u64;
            }
        }
        let mut unfinished = Vec::from_iter(files.iter().map(|file| first_cell(file)));
        loop {
            let row = next_row()?;
            if row.is_empty() {
                return Ok(length);
            }
            unfinished.retain(|start| row.starts_with(start) || start.starts_with(&row));
            let is_recorded = |entry: &Entry| row.starts_with(&first_cell(&entry.recording.file));
            if unfinished.is_empty() || entries.last().is_some_and(is_recorded) {
                return Err(changed());
            }
        }
    }

    /// Keeps the first `length` bytes, or starts again with the header if that is none.
    fn cut(&self, length: u64, header: &str) -> Result<()> {
        let cut = self.file.set_len(length);
        cut.and_then(|()| (&self.file).seek(io::SeekFrom::End(0)))
            .map_err(Error::file(&self.path))?;
        self.add((length == 0).then(|| header.to_owned()))
    }

    fn add(&self, lines: impl IntoIterator<Item = String>) -> Result<()> {
        let text = String::from_iter(lines.into_iter().map(|line| line + "\n"));
        let written = (&self.file).write_all(text.as_bytes());
        (written.and_then(|()| self.file.sync_data())).map_err(Error::file(&self.path))
    }
}
