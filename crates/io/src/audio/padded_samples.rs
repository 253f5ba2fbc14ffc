//! WAV samples that are stored in more bytes than their bits need.
//!
//! The WAV format puts a sample in the high bytes, but ALSA's `S24_LE` puts it in the low ones
//! under the same header. The two can be told apart only by looking at the samples.

use std::io::{self, Cursor, Read};

const SAMPLES_PER_READ: usize = 1 << 14;

/// Where a sample lies among the bytes that store it.
#[derive(Clone, Copy)]
pub(super) struct Padding {
    stored_len: usize,
    sample_start: usize,
    sample_len: usize,
}

impl Padding {
    /// Reads samples until the bytes at one end turn out not to be padding. `None` means that
    /// neither end is padding, so the header's block size is wrong.
    pub fn detect(
        mut samples: impl Read,
        sample_len: usize,
        stored_len: usize,
    ) -> io::Result<Option<Self>> {
        let padding_len = stored_len - sample_len;
        let at = |sample_start| Self {
            stored_len,
            sample_start,
            sample_len,
        };
        loop {
            let bytes = read_samples(&mut samples, stored_len)?;
            let stored = || bytes.chunks_exact(stored_len);
            let is_low_padded =
                stored().all(|bytes| bytes[..padding_len].iter().all(|&byte| byte == 0));
            let is_high_padded = stored().all(|bytes| {
                let sign = if bytes[sample_len - 1] < 0x80 {
                    0
                } else {
                    0xff
                };
                bytes[sample_len..]
                    .iter()
                    .all(|&byte| byte == 0 || byte == sign)
            });
            return Ok(match (is_low_padded, is_high_padded) {
                (true, true) if !bytes.is_empty() => continue,
                (_, true) => Some(at(0)),
                (true, false) => Some(at(padding_len)),
                // ALSA lets a device leave anything in the fourth byte.
                (false, false) => ((sample_len, stored_len) == (3, 4)).then(|| at(0)),
            });
        }
    }
}

fn read_samples(samples: impl Read, stored_len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    samples
        .take((SAMPLES_PER_READ * stored_len) as u64)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The bytes of samples without their padding.
pub(super) struct Unpadded<R> {
    samples: R,
    padding: Padding,
    ready: Cursor<Vec<u8>>,
}

impl<R> Unpadded<R> {
    pub fn new(samples: R, padding: Padding) -> Self {
        Self {
            samples,
            padding,
            ready: Cursor::default(),
        }
    }
}

impl<R: Read> Read for Unpadded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Padding {
            stored_len,
            sample_start,
            sample_len,
        } = self.padding;
        if self.ready.position() == self.ready.get_ref().len() as u64 {
            let bytes = read_samples(&mut self.samples, stored_len)?;
            let samples = bytes
                .chunks_exact(stored_len)
                .flat_map(|stored| &stored[sample_start..][..sample_len]);
            self.ready = Cursor::new(samples.copied().collect());
        }
        self.ready.read(buffer)
    }
}
