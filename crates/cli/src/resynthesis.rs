//! Writes resynthesised sound with a tag, so that a later run can tell it from a recording and
//! replace it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use birdsong::io::{Error, Result, write_wav};

/// A chunk that names the software, as the last bytes of the file.
const MARK: &[u8; 30] = b"LIST\x16\0\0\0INFOISFT\x0a\0\0\0birdsong\0\0";
/// A RIFF file's size field is at bytes 4 to 8, and counts the bytes after it.
const SIZE_OFFSET: u64 = 4;
const SIZE_END: u64 = 8;

pub fn write_resynthesis(path: &Path, samples: &[f32], sample_rate: u32) -> Result<()> {
    write_wav(path, samples, sample_rate)?;
    if path.is_file() {
        append_mark(path).map_err(|cause| Error::new(path, cause))?;
    }
    Ok(())
}

fn append_mark(path: &Path) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    let length = file.seek(SeekFrom::End(0))? + MARK.len() as u64;
    let size = u32::try_from(length - SIZE_END).map_err(io::Error::other)?;
    file.write_all(MARK)?;
    file.seek(SeekFrom::Start(SIZE_OFFSET))?;
    file.write_all(&size.to_le_bytes())
}

pub fn is_resynthesis(path: &Path) -> bool {
    let mut end = [0; MARK.len()];
    let read = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::End(-(MARK.len() as i64)))?;
        file.read_exact(&mut end)
    });
    read.is_ok() && end == *MARK
}
