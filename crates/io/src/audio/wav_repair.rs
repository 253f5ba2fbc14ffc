//! Finding the samples of a WAV file whose header may state the wrong sizes.
//!
//! Recorders lose power before they fill in the sizes, programs that write to a pipe cannot, and
//! past 4 GiB the sizes do not fit. So the decoder gets a fresh header of unknown length, then
//! exactly the bytes that are samples.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use super::audiomoth::{self, Expanded};
use super::file_part::{FilePart, read_at};
use super::signatures::{SIGNATURE_LEN, is_container, tag_len};
use super::wav_chunks::{UNKNOWN_SIZE, bytes_at, chunk_at, find_chunk, is_chunk_id, read_chunk};
use super::wav_format::{Format, Input, MAX_FORMAT_LEN, RepairedWav};
use crate::ErrorKind;

/// Fewer bytes than this after the samples are ignored, because some recorders fill the card's last
/// sector with whatever was in memory.
const SECTOR_LEN: u64 = 512;
/// How far from either end of a file its metadata is looked for.
const MAX_METADATA_LEN: u64 = 1 << 16;
/// Chunks that recorders and editors put after the samples.
const METADATA_CHUNKS: [&[u8; 4]; 9] = [
    b"LIST", b"guan", b"wamd", b"iXML", b"bext", b"id3 ", b"ID3 ", b"cue ", b"_PMX",
];

/// Reads the header of the WAV file that starts at byte `start`. `first_frame` must be zero unless
/// the file is seekable.
pub(super) fn repair(path: &Path, start: u64, first_frame: u64) -> Result<RepairedWav, ErrorKind> {
    let mut reader = BufReader::new(FilePart::open(path, start..u64::MAX)?);
    let layout = read_layout(&mut reader)?;
    let mut format = Format::read(layout.format.clone())?;
    let is_right = is_data_len_right(&mut reader, &layout)?;
    let data_len = if is_right {
        layout.data_len
    } else {
        len_before_metadata(&mut reader, layout.data_start)?
    };
    let data_start = start + layout.data_start;
    let data = |skipped, len| FilePart::open(path, data_start + skipped..data_start + len);

    let is_padded = format.detect_padding(data(0, data_len)?)?;
    let blocks = data_len / format.block_len;
    if blocks == 0 {
        return Err(ErrorKind::EmptyRecording);
    }
    let mut frames = blocks * format.block_frames;
    let data = || data(first_frame * format.block_len, blocks * format.block_len);

    let header = read_at(
        path,
        start,
        layout.data_start.min(MAX_METADATA_LEN) as usize,
    )?;
    let is_triggered = audiomoth::is_triggered(path, &header);
    let may_have_gaps =
        format.is_16_bit_mono && (is_triggered || audiomoth::is_from_audiomoth(&header));
    let samples: Input = if may_have_gaps && !is_padded {
        let expanded = || {
            data().map(|data| {
                Expanded::new(BufReader::new(data), layout.data_start, format.sample_rate)
            })
        };
        // Counting reads the whole file, which is a waste for the many that were not triggered.
        if is_triggered {
            frames = expanded()?.count_bytes()? / format.block_len;
        }
        Box::new(expanded()?)
    } else {
        Box::new(data()?)
    };
    Ok(RepairedWav {
        frames: Some(frames - first_frame),
        is_seekable: format.block_frames == 1 && !may_have_gaps,
        is_triggered,
        end: data_start + data_len,
        sizes_were_wrong: !is_right,
        ..format.with_samples(samples)
    })
}

struct Layout {
    format: Vec<u8>,
    data_start: u64,
    data_len: u64,
}

fn read_layout(reader: &mut BufReader<FilePart>) -> Result<Layout, ErrorKind> {
    let (data_start, data_len) = find_chunk(reader, b"data")?.ok_or_else(|| {
        ErrorKind::Undecodable("the WAV header is damaged or cut off before the samples".into())
    })?;
    Ok(Layout {
        format: read_chunk(reader, b"fmt ", MAX_FORMAT_LEN)?,
        data_start,
        data_len,
    })
}

/// Whether the samples stop where the header says: the file ends there too, or metadata or filler
/// follows. Otherwise the size is one that a recorder wrote some time before it died.
fn is_data_len_right(reader: &mut BufReader<FilePart>, layout: &Layout) -> io::Result<bool> {
    let file_len = reader.get_ref().len();
    let end = layout.data_start.saturating_add(layout.data_len);
    if end > file_len {
        return Ok(false);
    }
    // A truncated chunk is still recognised, because it fits within the size that the RIFF header
    // states.
    let riff_len = chunk_at(reader, 0)?.map_or(0, |(_, len)| len);
    let planned_len = if riff_len == UNKNOWN_SIZE.into() {
        0
    } else {
        riff_len + 8
    };
    for position in [end, end.next_multiple_of(2)] {
        let Some((id, len)) = chunk_at(reader, position)? else {
            return Ok(true);
        };
        let fits = position + 8 + len <= file_len.max(planned_len) + 1;
        let bytes = bytes_at(reader, position, SIGNATURE_LEN as u64)?;
        if METADATA_CHUNKS.contains(&&id)
            || (is_chunk_id(id) && fits)
            || tag_len(&bytes).is_some()
            || id.starts_with(b"ID3")
            || is_container(&bytes)
        {
            return Ok(true);
        }
    }
    reader.seek(SeekFrom::Start(end))?;
    Ok(layout.data_len > 0
        && (file_len - end < SECTOR_LEN || reader.bytes().all(|byte| matches!(byte, Ok(0)))))
}

/// The length of the samples when the header does not give it: up to any metadata at the end.
fn len_before_metadata(reader: &mut BufReader<FilePart>, data_start: u64) -> io::Result<u64> {
    let file_len = reader.get_ref().len();
    let tail_start = file_len.saturating_sub(MAX_METADATA_LEN).max(data_start);
    let tail = bytes_at(reader, tail_start, MAX_METADATA_LEN)?;
    // A known name and the two zero high bytes of a length make six bytes, too many for audio to
    // match by chance.
    let is_chunk = |bytes: &[u8]| {
        METADATA_CHUNKS.iter().any(|id| bytes.starts_with(*id)) && bytes.ends_with(&[0, 0])
    };
    let samples_len = tail.windows(8).position(is_chunk).unwrap_or(tail.len());
    Ok(tail_start - data_start + samples_len as u64)
}
