//! Writes a model, which may replace an older one but never a recording.

use std::io::{self, Write};
use std::path::Path;

use birdsong_io::{AudioOptions, AudioReader, Error, Overwrite, Result, write_atomically};

/// Writes the file atomically. It refuses to replace an audio file, so that swapping two of a
/// command's arguments cannot destroy a recording.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if path.is_file() && AudioReader::open(path, AudioOptions::default()).is_ok() {
        return Err(Error::new(
            path,
            io::Error::other("is a recording, and was left as it is"),
        ));
    }
    write_atomically(path, Overwrite::Allow, |file| file.write_all(bytes))
}
