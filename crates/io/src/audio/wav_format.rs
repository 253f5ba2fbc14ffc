//! The `fmt ` chunk of a WAV file or stream, checked and rewritten in a form that Symphonia accepts.

use std::io::{self, Cursor, Read};

use symphonia::core::io::{MediaSource, ReadOnlySource};

use super::padded_samples::{Padding, Unpadded};
use super::resampler::check_rate;
use super::wav_chunks::UNKNOWN_SIZE;
use crate::ErrorKind;

pub(super) type Input = Box<dyn Read + Send + Sync>;

pub(super) const MAX_FORMAT_LEN: u64 = 1024;
const MAX_CHANNELS: u16 = 1024;
/// Symphonia needs a loudspeaker position for each channel, and WAV defines only this many.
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
    /// The number of frames, or `None` for a stream.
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

/// A checked `fmt ` chunk, with the bytes and frames in one block of samples.
pub(super) struct Format {
    chunk: Vec<u8>,
    pub sample_rate: u32,
    pub is_16_bit_mono: bool,
    /// If the block size gives each sample more bytes than its bits need: the bytes needed, and the
    /// bytes stored.
    pub padded_lens: Option<(usize, usize)>,
    /// Set by [`detect_padding`](Self::detect_padding).
    padding: Option<Padding>,
    pub block_len: u64,
    pub block_frames: u64,
    splitter: Option<ChannelSplitter>,
}

impl Format {
    /// Wraps `samples` in a header of this format and of unknown length, for the decoder.
    pub fn with_samples(self, samples: Input) -> RepairedWav {
        let samples: Input = match self.padding {
            Some(padding) => Box::new(Unpadded::new(samples, padding)),
            None => samples,
        };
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

    /// Looks for padding bytes in `samples`, if the header allows any, and counts them in
    /// `block_len`. Returns whether there are any.
    pub fn detect_padding(&mut self, samples: impl Read) -> io::Result<bool> {
        if let Some((sample_len, stored_len)) = self.padded_lens {
            self.padding = Padding::detect(samples, sample_len, stored_len)?;
            if self.padding.is_some() {
                self.block_len = self.block_len / sample_len as u64 * stored_len as u64;
            }
        }
        Ok(self.padding.is_some())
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
                // Symphonia accepts few variants of the header, so it gets the plainest. Depths
                // such as 12 or 20 bits are stored in the high bits of whole bytes, and can be read
                // as 16 or 24.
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
            padding: None,
            block_len: block_len.into(),
            block_frames,
            splitter,
        })
    }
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

/// De-interleaves a file with more channels than Symphonia accepts, which it has decoded as mono.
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
