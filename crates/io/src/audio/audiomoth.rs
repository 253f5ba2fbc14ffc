//! Putting back the silence that an AudioMoth leaves out of a triggered recording.
//!
//! In place of `n` silent blocks it writes one block, aligned in the file, of 32 samples and then
//! zeros. The samples are the bits of `n`, lowest first: 1 for one and -1 for zero.

use std::io::{self, Cursor, Read};
use std::path::Path;

use super::signatures::contains;

const BLOCK_LEN: u64 = 512;
const COUNT_LEN: usize = 64;
/// The recorder starts a new file every day, so more silence than this is damage.
const MAX_SILENCE_HOURS: u64 = 48;

/// Whether a WAV file's name, such as `20240501_040000T.WAV`, or its header says that it was
/// triggered.
pub(super) fn is_triggered(path: &Path, header: &[u8]) -> bool {
    let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
    matches!(stem, [.., b'0'..=b'9', b'T' | b't'])
        || (is_from_audiomoth(header)
            && (contains(header, b"hreshold") || contains(header, b"rigger")))
}

pub(super) fn is_from_audiomoth(header: &[u8]) -> bool {
    contains(header, b"AudioMoth")
}

/// The bytes of 16-bit mono samples, with the silence put back.
pub(super) struct Expanded<R> {
    samples: R,
    /// Where the next byte of `samples` is in its file.
    position: u64,
    block: Cursor<Vec<u8>>,
    zeros_left: u64,
    max_zeros: u64,
    zeros: u64,
}

impl<R: Read> Expanded<R> {
    pub fn new(samples: R, position: u64, sample_rate: u32) -> Self {
        Self {
            samples,
            position,
            block: Cursor::default(),
            zeros_left: 0,
            max_zeros: 2 * 3600 * MAX_SILENCE_HOURS * u64::from(sample_rate),
            zeros: 0,
        }
    }

    /// The number of bytes that reading would give.
    pub fn count_bytes(mut self) -> io::Result<u64> {
        let mut len = 0;
        while self.read_block()? {
            len += self.block.get_ref().len() as u64;
        }
        Ok(len + self.zeros)
    }

    /// Returns `false` at the end.
    fn read_block(&mut self) -> io::Result<bool> {
        self.block.set_position(0);
        let block = self.block.get_mut();
        block.clear();
        let wanted = BLOCK_LEN - self.position % BLOCK_LEN;
        let len = (&mut self.samples).take(wanted).read_to_end(block)?;
        self.position += len as u64;
        if let Some(count) = silent_blocks(block) {
            block.clear();
            self.zeros_left = count * BLOCK_LEN;
            self.zeros += self.zeros_left;
        }
        if self.zeros > self.max_zeros {
            let why = format!("more than {MAX_SILENCE_HOURS} hours pass between its triggers");
            return Err(io::Error::new(io::ErrorKind::InvalidData, why));
        }
        Ok(len > 0)
    }
}

impl<R: Read> Read for Expanded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.zeros_left == 0 && self.block.position() == self.block.get_ref().len() as u64 {
            self.read_block()?;
        }
        if self.zeros_left == 0 {
            return self.block.read(buffer);
        }
        let len = io::repeat(0).take(self.zeros_left).read(buffer)?;
        self.zeros_left -= len as u64;
        Ok(len)
    }
}

/// The number of silent blocks that a marker block stands for, or `None` if it is ordinary sound.
fn silent_blocks(block: &[u8]) -> Option<u64> {
    let (bits, rest) = block.split_at_checked(COUNT_LEN)?;
    let count = bits.rchunks(2).try_fold(0, |count, sample| match sample {
        [1, 0] => Some(count << 1 | 1),
        [0xff, 0xff] => Some(count << 1),
        _ => None,
    })?;
    let is_whole = block.len() as u64 == BLOCK_LEN;
    (is_whole && count > 0 && rest.iter().all(|&byte| byte == 0)).then_some(count)
}
