//! Finding the chunks of a WAV file.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use super::file_part::FilePart;
use super::signatures::is_wav;

pub(super) const UNKNOWN_SIZE: u32 = u32::MAX;
const MAX_CHUNKS: usize = 1000;

/// Up to `max_len` bytes of the first chunk called `id`. There are none if the file is not WAV or
/// lacks the chunk.
pub(crate) fn read_wav_chunk(path: &Path, id: &[u8; 4], max_len: u64) -> io::Result<Vec<u8>> {
    let mut reader = BufReader::new(FilePart::open(path, 0..u64::MAX)?);
    if !is_wav(&bytes_at(&mut reader, 0, 12)?) {
        return Ok(Vec::new());
    }
    read_chunk(&mut reader, id, max_len)
}

pub(super) fn read_chunk(
    reader: &mut BufReader<FilePart>,
    id: &[u8; 4],
    max_len: u64,
) -> io::Result<Vec<u8>> {
    let (start, len) = find_chunk(reader, id)?.unwrap_or_default();
    bytes_at(reader, start, len.min(max_len))
}

/// Where the contents of the first chunk called `wanted` start, and their stated length.
pub(super) fn find_chunk(
    reader: &mut BufReader<FilePart>,
    wanted: &[u8; 4],
) -> io::Result<Option<(u64, u64)>> {
    let (mut position, mut long_data_len) = (12, None);
    for _ in 0..MAX_CHUNKS {
        let Some((id, mut len)) = chunk_at(reader, position)? else {
            break;
        };
        position += 8;
        // RF64 states the length of its samples in a chunk of its own, after that of the file.
        if &id == b"ds64" {
            let bytes = bytes_at(reader, position + 8, 8)?;
            long_data_len = bytes.try_into().ok().map(u64::from_le_bytes);
        } else if &id == b"data" && len == UNKNOWN_SIZE.into() {
            len = long_data_len.unwrap_or(len);
        }
        if &id == wanted {
            return Ok(Some((position, len)));
        }
        position = position.saturating_add(len).min(reader.get_ref().len());
        // A chunk of odd length should be followed by a padding byte, but some writers leave it
        // out.
        if len % 2 == 1 && chunk_at(reader, position)?.is_none_or(|(id, _)| !is_chunk_id(id)) {
            position += 1;
        }
    }
    Ok(None)
}

/// The name and length of the chunk at `position`, or `None` at the end of the file.
pub(super) fn chunk_at(
    reader: &mut BufReader<FilePart>,
    position: u64,
) -> io::Result<Option<([u8; 4], u64)>> {
    Ok(match bytes_at(reader, position, 8)?.as_chunks().0 {
        &[id, len] => Some((id, u32::from_le_bytes(len).into())),
        _ => None,
    })
}

pub(super) fn is_chunk_id(id: [u8; 4]) -> bool {
    id.iter()
        .all(|&byte| byte.is_ascii_alphanumeric() || byte == b' ' || byte == b'_')
}

pub(super) fn bytes_at(
    reader: &mut BufReader<FilePart>,
    position: u64,
    len: u64,
) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.seek(SeekFrom::Start(position))?;
    reader.take(len).read_to_end(&mut bytes)?;
    Ok(bytes)
}
