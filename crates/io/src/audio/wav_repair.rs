//! Showing the decoder a WAV file whose sizes are right.
//!
//! Recorders lose power before they fill in the sizes, programs that write to a pipe cannot, and
//! past 4 GiB the sizes do not fit. So the decoder gets a fresh header of unknown length, then
//! exactly the bytes that are samples.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};

use symphonia::core::io::{MediaSource, ReadOnlySource};

use super::resampler::check_rate;
use crate::ErrorKind;

const UNKNOWN_SIZE: u32 = u32::MAX;
const MAX_FORMAT_LEN: u64 = 1024;
const MAX_CHUNKS: usize = 1000;
const MAX_CHANNELS: u16 = 256;

/// A WAV file, ready for the decoder.
pub(super) struct RepairedWav {
    pub source: Box<dyn MediaSource>,
    pub frames: u64,
    pub sizes_were_wrong: bool,
}

/// Returns `None`, with the file rewound, if it is not WAV.
pub(super) fn repair(file: &File) -> Result<Option<RepairedWav>, ErrorKind> {
    let file_len = file.metadata()?.len();
    let mut reader = BufReader::new(file.try_clone()?);
    let riff = chunk_at(&mut reader, 0)?;
    let form = chunk_at(&mut reader, 8)?;
    let (
        Some(([b'R', b'I', b'F', b'F'] | [b'R', b'F', b'6', b'4'] | [b'B', b'W', b'6', b'4'], _)),
        Some(([b'W', b'A', b'V', b'E'], _)),
    ) = (riff, form)
    else {
        reader.rewind()?;
        return Ok(None);
    };

    let Layout {
        format,
        data_start,
        data_len: stated_len,
    } = read_layout(&mut reader)?;
    let (block_len, block_frames) = check_format(&format)?;
    let available = file_len.saturating_sub(data_start);
    let is_right =
        stated_len <= available && ends_data(&mut reader, data_start + stated_len, file_len)?;
    let data_len = if is_right { stated_len } else { available };
    let blocks = data_len / block_len;

    let mut header = [b"RIFF", &UNKNOWN_SIZE.to_le_bytes(), b"WAVE", b"fmt "]
        .map(|field| *field)
        .concat();
    header.extend((format.len() as u32).to_le_bytes());
    header.extend(&format);
    header.resize(header.len().next_multiple_of(2), 0);
    header.extend(b"data");
    header.extend(UNKNOWN_SIZE.to_le_bytes());
    reader.seek(SeekFrom::Start(data_start))?;
    let bytes = Cursor::new(header).chain(reader.take(blocks * block_len));
    Ok(Some(RepairedWav {
        source: Box::new(ReadOnlySource::new(bytes)),
        frames: blocks * block_frames,
        sizes_were_wrong: !is_right,
    }))
}

struct Layout {
    format: Vec<u8>,
    data_start: u64,
    data_len: u64,
}

fn read_layout(reader: &mut BufReader<File>) -> Result<Layout, ErrorKind> {
    let (mut format, mut long_data_len) = (Vec::new(), None);
    let mut position = 12;
    for _ in 0..MAX_CHUNKS {
        let Some((id, len)) = chunk_at(reader, position)? else {
            break;
        };
        position += 8;
        match &id {
            b"fmt " => {
                format.clear();
                reader
                    .take(len.min(MAX_FORMAT_LEN))
                    .read_to_end(&mut format)?;
            }
            b"ds64" => {
                let mut sizes = [[0; 8]; 2];
                reader.read_exact(sizes.as_flattened_mut())?;
                long_data_len = Some(u64::from_le_bytes(sizes[1]));
            }
            b"data" => {
                let data_len = long_data_len
                    .filter(|_| len == UNKNOWN_SIZE.into())
                    .unwrap_or(len);
                return Ok(Layout {
                    format,
                    data_start: position,
                    data_len,
                });
            }
            _ => {}
        }
        position += len;
        // An odd chunk should be padded, but not every writer knows.
        if len % 2 == 1 && chunk_at(reader, position)?.is_none_or(|(id, _)| !is_chunk_id(id)) {
            position += 1;
        }
    }
    Err(ErrorKind::Undecodable(
        "the WAV header is damaged or cut off before the samples".into(),
    ))
}

/// The name and length of the chunk at `position`, or `None` at the end of the file.
fn chunk_at(reader: &mut BufReader<File>, position: u64) -> io::Result<Option<([u8; 4], u64)>> {
    reader.seek(SeekFrom::Start(position))?;
    let mut fields = [[0; 4]; 2];
    match reader.read_exact(fields.as_flattened_mut()) {
        Ok(()) => Ok(Some((fields[0], u32::from_le_bytes(fields[1]).into()))),
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        Err(cause) => Err(cause),
    }
}

fn is_chunk_id(id: [u8; 4]) -> bool {
    id.iter()
        .all(|&byte| byte.is_ascii_alphanumeric() || byte == b' ' || byte == b'_')
}

/// Whether the samples really stop at `end`: the file ends there too, or metadata follows.
/// Otherwise the size is one that a recorder wrote at the start, or some time before it died.
fn ends_data(reader: &mut BufReader<File>, end: u64, file_len: u64) -> io::Result<bool> {
    for position in [end, end.next_multiple_of(2)] {
        let Some((id, len)) = chunk_at(reader, position)? else {
            return Ok(true);
        };
        let is_tag = id.starts_with(b"ID3") || id.starts_with(b"TAG") || &id == b"APET";
        let fits = position + 8 + len <= file_len + 1;
        if is_tag || &id == b"LIST" || (is_chunk_id(id) && fits) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Checks a `fmt ` chunk, and returns the bytes and frames in one block of samples.
fn check_format(format: &[u8]) -> Result<(u64, u64), ErrorKind> {
    let damaged = || ErrorKind::Undecodable("the WAV header's format is damaged".into());
    let field = |at: usize| match format.get(at..at + 2) {
        Some(&[low, high]) => Ok(u16::from_le_bytes([low, high])),
        _ => Err(damaged()),
    };
    let (channels, block_len, bits) = (field(2)?, u64::from(field(12)?), field(14)?);
    check_rate(u32::from(field(4)?) | u32::from(field(6)?) << 16)?;
    if !(1..=MAX_CHANNELS).contains(&channels) || bits > 64 {
        return Err(damaged());
    }
    let tag = if field(0)? == 0xfffe {
        field(24)?
    } else {
        field(0)?
    };
    let channels = u64::from(channels);
    let adpcm = |header_len: u64, header_frames: u64| {
        let coded = block_len
            .checked_sub(header_len * channels)
            .ok_or_else(damaged)?;
        Ok((block_len, coded * 2 / channels + header_frames))
    };
    let unsupported = |name: &str| Err(ErrorKind::UnsupportedCodec(name.into()));
    match tag {
        0x01 | 0x03 | 0x06 | 0x07 if bits >= 8 => Ok((channels * u64::from(bits / 8), 1)),
        0x01 | 0x03 | 0x06 | 0x07 => Err(damaged()),
        0x02 => adpcm(7, 2),
        0x11 => adpcm(4, 1),
        0x31 => unsupported("GSM 6.10"),
        0x50 | 0x55 => unsupported("MPEG audio inside WAV"),
        0x5741 => unsupported("W4V"),
        _ => unsupported(&format!("with WAV format tag {tag:#06x}")),
    }
}
