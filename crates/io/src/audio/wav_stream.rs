//! A WAV stream that can be read only once, such as a recorder's pipe.
//!
//! Its writer cannot go back to fill in the sizes. FFmpeg states the largest size that fits, and
//! others state 2 GiB and then keep writing, with or without a new header. So the stated size does
//! not end the stream. It only marks where a new header may come.

use std::io::{self, Cursor, Read};

use super::signatures::is_wav;
use super::wav_chunks::UNKNOWN_SIZE;
use super::wav_format::{Format, Input, MAX_FORMAT_LEN, RepairedWav};
use crate::ErrorKind;

const READ_LEN: usize = 1 << 16;
/// `RIFF`, a size and `WAVE`.
const OPENING_LEN: usize = 12;

/// Reads the first header, and gives the decoder only whole samples after it.
pub(super) fn open(input: Input) -> Result<RepairedWav, ErrorKind> {
    let mut stream = WavStream {
        input,
        pending: Vec::new(),
        ready: Cursor::default(),
        format: Vec::new(),
        block_len: 1,
        samples_left: 0,
        trailer_len: 0,
    };
    if !stream.starts_at(0)? {
        return Err(match stream.pending.is_empty() {
            true => ErrorKind::EmptyRecording,
            false => ErrorKind::Undecodable("a stream must be WAV".into()),
        });
    }
    stream.format = stream.read_header()?;
    let mut format = Format::read(stream.format.clone())?;
    if format.padded_lens.is_some() {
        stream.fill(READ_LEN)?;
        format.detect_padding(&stream.pending[..])?;
    }
    stream.block_len = format.block_len as usize;
    Ok(format.with_samples(Box::new(stream)))
}

struct WavStream {
    input: Input,
    /// Bytes that have been read and not yet looked at.
    pending: Vec<u8>,
    ready: Cursor<Vec<u8>>,
    format: Vec<u8>,
    block_len: usize,
    /// The bytes up to the stated end of the samples, and those of the metadata after it.
    samples_left: u64,
    trailer_len: u64,
}

impl WavStream {
    /// Waits for `len` pending bytes, and returns whether they came.
    fn fill(&mut self, len: usize) -> io::Result<bool> {
        let mut buffer = [0; READ_LEN];
        while self.pending.len() < len {
            match self.input.read(&mut buffer) {
                Ok(0) => return Ok(false),
                Ok(read) => self.pending.extend_from_slice(&buffer[..read]),
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(true)
    }

    fn take(&mut self, len: usize) -> io::Result<Vec<u8>> {
        if !self.fill(len)? {
            return Err(io::Error::other("the stream ends within its WAV header"));
        }
        Ok(self.pending.drain(..len).collect())
    }

    fn skip(&mut self, mut len: u64) -> io::Result<()> {
        while len > 0 && self.fill(1)? {
            let skipped = len.min(self.pending.len() as u64);
            self.pending.drain(..skipped as usize);
            len -= skipped;
        }
        Ok(())
    }

    /// Whether a WAV header starts `offset` bytes ahead.
    fn starts_at(&mut self, offset: usize) -> io::Result<bool> {
        Ok(self.fill(offset + OPENING_LEN)? && is_wav(&self.pending[offset..]))
    }

    /// Reads up to the first sample, and returns the `fmt ` chunk.
    fn read_header(&mut self) -> io::Result<Vec<u8>> {
        let size = |bytes: &[u8]| u32::from_le_bytes([bytes[4], bytes[5], bytes[6], bytes[7]]);
        let riff_end = u64::from(size(&self.take(OPENING_LEN)?)) + 8;
        let (mut position, mut format) = (OPENING_LEN as u64, Vec::new());
        loop {
            let head = self.take(8)?;
            let len = u64::from(size(&head));
            position += 8 + len;
            if head.starts_with(b"data") {
                let is_stated = ![0, UNKNOWN_SIZE.into()].contains(&len);
                self.samples_left = if is_stated { len } else { u64::MAX };
                self.trailer_len = riff_end.saturating_sub(position);
                return Ok(format);
            } else if head.starts_with(b"fmt ") && len <= MAX_FORMAT_LEN {
                format = self.take(len as usize)?;
            } else {
                self.skip(len)?;
            }
            self.skip(len % 2)?;
            position += len % 2;
        }
    }

    /// Moves past the stated end of the samples, skipping any metadata and new header there. Less
    /// than one block is left before that end.
    fn pass_stated_end(&mut self) -> io::Result<()> {
        let mut rest = self.samples_left;
        if self.trailer_len > 0 {
            self.skip(std::mem::take(&mut rest) + self.trailer_len)?;
        }
        self.samples_left = u64::MAX;
        if self.starts_at(rest as usize)? {
            self.skip(rest)?;
            if self.read_header()? != self.format {
                return Err(io::Error::other("the stream changes its format"));
            }
        }
        Ok(())
    }
}

impl Read for WavStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.position() == self.ready.get_ref().len() as u64 {
            while self.samples_left < self.block_len as u64 {
                self.pass_stated_end()?;
            }
            self.fill(self.block_len)?;
            let len = self.samples_left.min(self.pending.len() as u64) as usize;
            let len = len - len % self.block_len;
            self.samples_left -= len as u64;
            self.ready = Cursor::new(self.pending.drain(..len).collect());
        }
        self.ready.read(buffer)
    }
}
