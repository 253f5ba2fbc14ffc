//! Identifies a recording by its content, so that it is recognised after it has been moved or
//! renamed.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::error::{Error, Result};

/// The quick checksum covers this many bytes at each of a file's start, middle and end.
const PROBE_BYTES: u64 = 1 << 15;

/// A file's size and a checksum of all its bytes, as text.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("owl.model");
/// std::fs::write(&path, "123456789")?;
/// assert_eq!(birdsong::batch::checksum(&path)?, "9:cbf43926");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn checksum(path: impl AsRef<Path>) -> Result<String> {
    let identity = Identity::of(path.as_ref())?;
    Ok(identity.checksum().unwrap_or_default())
}

/// What identifies a file: its size and the checksum of all its bytes.
///
/// The other fields save reading a whole survey again. A file whose quick checksum differs has
/// changed, and one with the same quick checksum and modification time has not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub bytes: u64,
    /// The quick checksum: the CRC-32 of the file's start, middle and end.
    pub probes: u32,
    /// When it was last written, in nanoseconds, or zero if that is not known.
    modified: u128,
    /// The CRC-32 of all the bytes, or `None` if they have not been read.
    whole: Option<u32>,
}

impl Identity {
    /// Reads the whole file.
    pub fn of(path: &Path) -> Result<Self> {
        let mut identity = Self::glance(path)?;
        identity.compute_checksum(path).map(|()| identity)
    }

    /// Reads only the metadata and the bytes of the quick checksum.
    pub fn glance(path: &Path) -> Result<Self> {
        let read = || {
            let metadata = path.metadata()?;
            if !metadata.is_file() {
                return Err(io::Error::other("a folder, pipe or device, not a file"));
            }
            let bytes = metadata.len();
            let starts = [0, bytes / 2, bytes.saturating_sub(PROBE_BYTES)];
            let modified = metadata
                .modified()
                .ok()
                .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            Ok(Self {
                bytes,
                probes: crc32(path, &starts.map(|start| start..start + PROBE_BYTES))?,
                modified: modified.unwrap_or_default().as_nanos(),
                whole: None,
            })
        };
        read().map_err(Error::file(path))
    }

    /// Whether the file at `path` is the recording `known`. `self` is that file's [quick
    /// identity](Self::glance), and the whole file is read only if the modification times do not
    /// settle it.
    pub fn is(&mut self, known: &Self, path: &Path) -> Result<bool> {
        if (self.bytes, self.probes) != (known.bytes, known.probes) {
            return Ok(false);
        }
        if known.whole.is_some() && (self.modified != known.modified || self.modified == 0) {
            self.compute_checksum(path)?;
            return Ok(self.whole == known.whole);
        }
        self.whole = self.whole.or(known.whole);
        Ok(true)
    }

    fn compute_checksum(&mut self, path: &Path) -> Result<()> {
        if self.whole.is_none() {
            let all = 0..self.bytes;
            self.whole = Some(crc32(path, &[all]).map_err(Error::file(path))?);
        }
        Ok(())
    }

    /// The size and the full checksum as text, which are the same for every copy of the file.
    /// `None` if the whole file has not been read.
    pub fn checksum(&self) -> Option<String> {
        Some(format!("{}:{:08x}", self.bytes, self.whole?))
    }

    /// Parses what `to_string` wrote. Only the size and the quick checksum are required.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split([':', ' ']);
        let (bytes, probes) = (parts.next()?.parse().ok()?, parts.next()?);
        let modified = parts.next().map(|hex| u128::from_str_radix(hex, 16));
        Some(Self {
            bytes,
            probes: u32::from_str_radix(probes, 16).ok()?,
            modified: modified.unwrap_or(Ok(0)).ok()?,
            whole: parts
                .next()
                .and_then(|hex| u32::from_str_radix(hex, 16).ok()),
        })
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:08x} {:x}", self.bytes, self.probes, self.modified)?;
        self.whole.map_or(Ok(()), |whole| write!(f, " {whole:08x}"))
    }
}

fn crc32(path: &Path, stretches: &[Range<u64>]) -> io::Result<u32> {
    let (mut file, mut hasher, mut buffer) =
        (File::open(path)?, crc32fast::Hasher::new(), [0; 1 << 16]);
    for Range { start, end } in stretches {
        file.seek(SeekFrom::Start(*start))?;
        let mut stretch = (&file).take(end - start);
        while let read @ 1.. = stretch.read(&mut buffer)? {
            hasher.update(&buffer[..read]);
        }
    }
    Ok(hasher.finalize())
}

/// The absolute path of a file, with its folder in canonical form. If the file itself is a symbolic
/// link it is not followed, since an archive may store identical recordings as links to one file.
pub(crate) fn place(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    let resolve = || {
        let folder = Path::new(".").join(path.parent()?).canonicalize().ok()?;
        Some(folder.join(path.file_name()?))
    };
    (resolve().or_else(|| std::path::absolute(path).ok())).unwrap_or_else(|| path.to_owned())
}

/// Splits a path from a table into its folder, stem and extension. Both `/` and `\` are separators,
/// since the table may come from another operating system.
pub(crate) fn split_path(path: &str) -> [&str; 3] {
    let (folder, name) = path.rsplit_once(['/', '\\']).unwrap_or(("", path));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    [folder, stem, extension]
}
