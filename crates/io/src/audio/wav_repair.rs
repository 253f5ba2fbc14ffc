//! Showing the decoder a WAV file whose sizes are right.
//!
//! Recorders lose power before they fill in the sizes, programs that write to a pipe cannot, and
//! past 4 GiB the sizes do not fit. So the decoder gets a fresh header of unknown length, then
//! exactly the bytes that are samples.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};

use symphonia::core::io::{MediaSource, ReadOnlySource};

use super::frame_scan::starts_with_tag;
use super::resampler::check_rate;
use crate::ErrorKind;

const UNKNOWN_SIZE: u32 = u32::MAX;
const MAX_FORMAT_LEN: u64 = 1024;
const MAX_CHUNKS: usize = 1000;
/// Some recorders fill up the last sector of a card with whatever was in memory.
const SECTOR_LEN: u64 = 512;
const MAX_CHANNELS: u16 = 1024;
/// The decoder wants a loudspeaker position for each channel, and WAV names this many.
const MAX_DECODER_CHANNELS: u16 = 18;

const PCM: u16 = 0x01;
const MICROSOFT_ADPCM: u16 = 0x02;
const FLOAT: u16 = 0x03;
const A_LAW: u16 = 0x06;
const MU_LAW: u16 = 0x07;
const IMA_ADPCM: u16 = 0x11;
const EXTENSIBLE: u16 = 0xfffe;

/// A WAV file, ready for the decoder.
pub(super) struct RepairedWav {
    pub source: Box<dyn MediaSource>,
    pub frames: u64,
    pub sizes_were_wrong: bool,
    pub splitter: Option<ChannelSplitter>,
}

/// Whether a file's first twelve bytes are those of WAV, or of its 64-bit forms.
pub(super) fn is_wav(start: &[u8]) -> bool {
    matches!(start.get(..4), Some(b"RIFF" | b"RF64" | b"BW64")) && start.ends_with(b"WAVE")
}

pub(super) fn repair(file: File) -> Result<RepairedWav, ErrorKind> {
    let file_len = file.metadata()?.len();
    let mut reader = BufReader::new(file);
    let Layout {
        format,
        data_start,
        data_len: stated_len,
    } = read_layout(&mut reader)?;
    let format = Format::read(format)?;
    let available = file_len.saturating_sub(data_start);
    let is_right = stated_len <= available && {
        let end = data_start + stated_len;
        metadata_follows(&mut reader, end, file_len)?
            || (stated_len > 0 && is_padding(&mut reader, end, file_len)?)
    };
    let blocks = if is_right { stated_len } else { available } / format.block_len;

    if blocks == 0 {
        return Err(ErrorKind::EmptyRecording);
    }

    let unknown = UNKNOWN_SIZE.to_le_bytes();
    let format_len = (format.chunk.len() as u32).to_le_bytes();
    let header = [
        &b"RIFF"[..],
        &unknown,
        b"WAVEfmt ",
        &format_len,
        &format.chunk,
        b"data",
        &unknown,
    ]
    .concat();
    reader.seek(SeekFrom::Start(data_start))?;
    let bytes = Cursor::new(header).chain(reader.take(blocks * format.block_len));
    Ok(RepairedWav {
        source: Box::new(ReadOnlySource::new(bytes)),
        frames: blocks * format.block_frames,
        sizes_were_wrong: !is_right,
        splitter: format.splitter,
    })
}

/// Parts the channels of a large microphone array, which the decoder was told are one.
pub(super) struct ChannelSplitter {
    channels: usize,
    /// The start of a frame that the next packet completes.
    pending: Vec<f32>,
}

impl ChannelSplitter {
    pub fn split(&mut self, planes: &mut Vec<Vec<f32>>) {
        self.pending.extend(planes.iter().flatten());
        let frames = self.pending.chunks_exact(self.channels);
        *planes = (0..self.channels)
            .map(|channel| frames.clone().map(|frame| frame[channel]).collect())
            .collect();
        self.pending = frames.remainder().to_vec();
    }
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
fn metadata_follows(reader: &mut BufReader<File>, end: u64, file_len: u64) -> io::Result<bool> {
    for position in [end, end.next_multiple_of(2)] {
        let Some((id, len)) = chunk_at(reader, position)? else {
            return Ok(true);
        };
        let fits = position + 8 + len <= file_len + 1;
        if starts_with_tag(&id) || &id == b"LIST" || (is_chunk_id(id) && fits) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether all that follows `end` is filler.
fn is_padding(reader: &mut BufReader<File>, end: u64, file_len: u64) -> io::Result<bool> {
    reader.seek(SeekFrom::Start(end))?;
    Ok(file_len - end < SECTOR_LEN || reader.bytes().all(|byte| matches!(byte, Ok(0))))
}

/// A checked `fmt ` chunk, with the bytes and frames in one block of samples.
struct Format {
    chunk: Vec<u8>,
    block_len: u64,
    block_frames: u64,
    splitter: Option<ChannelSplitter>,
}

impl Format {
    fn read(mut chunk: Vec<u8>) -> Result<Self, ErrorKind> {
        let damaged = || ErrorKind::Undecodable("the WAV header's format is damaged".into());
        let field = |at: usize| match chunk.get(at..at + 2) {
            Some(&[low, high]) => Ok(u16::from_le_bytes([low, high])),
            _ => Err(damaged()),
        };
        let (channels, stated_block_len, bits) = (field(2)?, field(12)?, field(14)?);
        check_rate(u32::from(field(4)?) | u32::from(field(6)?) << 16)?;
        if !(1..=MAX_CHANNELS).contains(&channels) || bits > 64 {
            return Err(damaged());
        }
        let tag = if field(0)? == EXTENSIBLE {
            field(24)?
        } else {
            field(0)?
        };
        let adpcm = |header_len: u16, header_frames: u64| {
            let coded = stated_block_len
                .checked_sub(header_len * channels)
                .ok_or_else(damaged)?;
            Ok::<_, ErrorKind>((
                stated_block_len,
                u64::from(coded) * 2 / u64::from(channels) + header_frames,
            ))
        };
        let unsupported = |name: &str| Err(ErrorKind::UnsupportedCodec(name.into()));
        let mut splitter = None;
        let (block_len, block_frames) = match tag {
            PCM | FLOAT | A_LAW | MU_LAW if bits == 0 => return Err(damaged()),
            PCM | FLOAT | A_LAW | MU_LAW => {
                // The decoder accepts few spellings, so it gets the plainest. Odd depths, such as
                // 12 or 20 bits, fill whole bytes from the top.
                let sample_len = bits.div_ceil(8);
                let shown_channels = if channels > MAX_DECODER_CHANNELS {
                    1
                } else {
                    channels
                };
                splitter = (shown_channels != channels).then(|| ChannelSplitter {
                    channels: channels.into(),
                    pending: Vec::new(),
                });
                chunk.resize(18, 0);
                for (at, value) in [
                    (0, tag),
                    (2, shown_channels),
                    (12, shown_channels * sample_len),
                    (14, 8 * sample_len),
                    (16, 0),
                ] {
                    chunk[at..at + 2].copy_from_slice(&value.to_le_bytes());
                }
                (channels * sample_len, 1)
            }
            MICROSOFT_ADPCM => adpcm(7, 2)?,
            IMA_ADPCM => adpcm(4, 1)?,
            0x31 => return unsupported("GSM 6.10"),
            0x50 | 0x55 => return unsupported("MPEG audio inside WAV"),
            0x5741 => return unsupported("W4V"),
            _ => return unsupported(&format!("the WAV codec {tag:#06x}")),
        };
        Ok(Self {
            chunk,
            block_len: block_len.into(),
            block_frames,
            splitter,
        })
    }
}
