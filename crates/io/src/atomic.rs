//! Writing a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::{Error, ErrorKind, Result};

/// What to do when the file to be written exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Overwrite {
    /// Replace it.
    Allow,
    /// Leave it, and fail with [`ErrorKind::AlreadyExists`].
    Never,
}

/// Writes a file so that it is never seen half-written, making its folder if need be.
///
/// `write` fills a hidden file beside `path`, which then takes its name. A new file gets the
/// usual permissions and a replaced one keeps its own. A symbolic link is written through.
///
/// ```
/// use birdsong_io::{Overwrite, write_atomically};
/// use std::io::Write;
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("site 1/notes.txt");
/// write_atomically(&path, Overwrite::Never, |out| out.write_all(b"wren"))?;
/// assert!(write_atomically(&path, Overwrite::Never, |out| out.write_all(b"robin")).is_err());
/// assert_eq!(std::fs::read(&path)?, b"wren");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn write_atomically(
    path: impl AsRef<Path>,
    overwrite: Overwrite,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    let path = path.as_ref();
    replace(path, overwrite, write).map_err(|cause| {
        if cause.kind() == io::ErrorKind::AlreadyExists && path.exists() {
            Error::new(path, ErrorKind::AlreadyExists)
        } else {
            Error::new(path, cause)
        }
    })
}

fn replace(
    path: &Path,
    overwrite: Overwrite,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> io::Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        out.flush()
    };
    let existing = fs::metadata(path).ok();
    let path = match &existing {
        None => std::path::absolute(path)?,
        Some(_) if overwrite == Overwrite::Never => return Err(io::ErrorKind::AlreadyExists.into()),
        // Renaming would replace a device or a pipe with a file.
        Some(old) if !old.is_file() => return fill(&File::create(path)?),
        Some(_) => fs::canonicalize(path)?,
    };
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    // The file is opened with `create_new`, because `tempfile` would let only its owner read it.
    let draft = tempfile::Builder::new()
        .prefix(".birdsong-")
        .suffix(".part")
        .make_in(folder, |draft| File::create_new(draft))?;
    if let Some(old) = existing {
        // A failure is ignored, because the file systems of memory cards have no permissions.
        draft.as_file().set_permissions(old.permissions()).ok();
    }
    fill(draft.as_file())?;
    draft.as_file().sync_all()?;
    match overwrite {
        Overwrite::Allow => draft.persist(&path)?,
        Overwrite::Never => draft.persist_noclobber(&path)?,
    };
    Ok(())
}
