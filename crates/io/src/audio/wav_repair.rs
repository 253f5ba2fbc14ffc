//! Showing the decoder a WAV file whose sizes are right.
//!
//! Recorders lose power before they fill in the sizes, programs that write to a pipe cannot, and
//! past 4 GiB the sizes do not fit. So the decoder gets a fresh header of unknown length, then
//! exactly the bytes that are samples.

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use symphonia::core::io::{MediaSource, ReadOnlySource};

use super::audiomoth::{self, Expanded};
use super::file_part::{FilePart, read_at};
use super::padded_samples::{Padding, Unpadded};
use super::resampler::check_rate;
use super::signatures::{SIGNATURE_LEN, is_container, tag_len};
use super::wav_chunks::{UNKNOWN_SIZE, bytes_at, chunk_at, find_chunk, is_chunk_id, read_chunk};
use super::wav_stream::Input;
use crate::ErrorKind;

pub(super) const MAX_FORMAT_LEN: u64 = 1024;
/// Some recorders fill up the last sector of a card with whatever was in memory.
const SECTOR_LEN: u64 = 512;
/// How far from either end of a file its metadata is looked for.
const MAX_METADATA_LEN: u64 = 1 << 16;
/// Chunks that recorders and editors put after the samples.
const METADATA_CHUNKS: [&[u8; 4]; 9] = [
    b"LIST", b"guan", b"wamd", b"iXML", b"bext", b"id3 ", b"ID3 ", b"cue ", b"_PMX",
];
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
    /// `None` for a stream.
    pub frames: Option<u64>,
    /// Whether each frame has a known place in the file.
    pub is_seekable: bool,
    /// Whether the recorder left out the silence between its sounds.
    pub is_triggered: bool,
    /// Where the samples end in the file.
    pub end: u64,
    pub sizes_were_wrong: bool,
    pub splitter: Option<ChannelSplitter>,
}

/// Reads the header of the WAV file that starts at byte `start`. Only one that is seekable may be
/// read from another `first_frame` than zero.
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

    let mut padding = None;
    if let Some((sample_len, stored_len)) = format.padded_lens {
        padding = Padding::detect(data(0, data_len)?, sample_len, stored_len)?;
        if padding.is_some() {
            format.block_len = format.block_len / sample_len as u64 * stored_len as u64;
        }
    }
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
    let samples: Input = if let Some(padding) = padding {
        Box::new(Unpadded::new(data()?, padding))
    } else if may_have_gaps {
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

fn header_of_unknown_length(format: &[u8]) -> Vec<u8> {
    let unknown = UNKNOWN_SIZE.to_le_bytes();
    let format_len = (format.len() as u32).to_le_bytes();
    [
        &b"RIFF"[..],
        &unknown,
        b"WAVEfmt ",
        &format_len,
        format,
        b"data",
        &unknown,
    ]
    .concat()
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
    // A chunk that was cut short still fits the length that the whole file was to have.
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
    // A name and a length under 64 KiB are six bytes, too many for sound to have by chance.
    let is_chunk = |bytes: &[u8]| {
        METADATA_CHUNKS.iter().any(|id| bytes.starts_with(*id)) && bytes.ends_with(&[0, 0])
    };
    let samples_len = tail.windows(8).position(is_chunk).unwrap_or(tail.len());
    Ok(tail_start - data_start + samples_len as u64)
}

/// A checked `fmt ` chunk, with the bytes and frames in one block of samples.
pub(super) struct Format {
    chunk: Vec<u8>,
    sample_rate: u32,
    is_16_bit_mono: bool,
    /// The bytes that a sample needs and those that it has, if the block size gives it more.
    pub padded_lens: Option<(usize, usize)>,
    pub block_len: u64,
    block_frames: u64,
    splitter: Option<ChannelSplitter>,
}

impl Format {
    /// The decoder's view of `samples` in this format, whose length is unknown.
    pub fn with_samples(self, samples: Input) -> RepairedWav {
        let bytes = Cursor::new(header_of_unknown_length(&self.chunk)).chain(samples);
        RepairedWav {
            source: Box::new(ReadOnlySource::new(bytes)),
            frames: None,
            is_seekable: false,
            is_triggered: false,
            end: 0,
            sizes_were_wrong: false,
            splitter: self.splitter,
        }
    }

    pub fn read(mut chunk: Vec<u8>) -> Result<Self, ErrorKind> {
        let damaged = || ErrorKind::Undecodable("the WAV header's format is damaged".into());
        let field = |at: usize| match chunk.get(at..at + 2) {
            Some(&[low, high]) => Ok(u16::from_le_bytes([low, high])),
            _ => Err(damaged()),
        };
        let (channels, stated_block_len, bits) = (field(2)?, field(12)?, field(14)?);
        let sample_rate = u32::from(field(4)?) | u32::from(field(6)?) << 16;
        check_rate(sample_rate)?;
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
        let (mut splitter, mut padded_lens) = (None, None);
        let (block_len, block_frames) = match tag {
            PCM | FLOAT | A_LAW | MU_LAW if bits == 0 => return Err(damaged()),
            PCM | FLOAT | A_LAW | MU_LAW => {
                // The decoder accepts few spellings, so it gets the plainest. Odd depths, such as
                // 12 or 20 bits, fill whole bytes from the top.
                let sample_len = bits.div_ceil(8);
                let stored_len = stated_block_len / channels;
                if tag == PCM && (sample_len + 1..=8).contains(&stored_len) {
                    padded_lens = Some((sample_len.into(), stored_len.into()));
                }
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
            sample_rate,
            is_16_bit_mono: (tag, bits, channels) == (PCM, 16, 1),
            padded_lens,
            block_len: block_len.into(),
            block_frames,
            splitter,
        })
    }
}
