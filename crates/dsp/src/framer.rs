//! Cuts a stream into overlapping, centred frames.

use crate::error::{Result, check_samples};

/// Long blocks are taken in pieces of this many samples, so that they are never copied whole.
const PIECE: usize = 8192;

/// Frame k holds sample k × hop at index `length / 2`, with zeros beyond the signal's ends.
#[derive(Debug, Clone)]
pub(crate) struct Framer {
    length: usize,
    hop: usize,
    buffer: Vec<f32>,
    /// Where the next frame starts in the buffer. Past its end when the hop exceeds the length.
    next: usize,
    samples: u64,
    frames: u64,
}

impl Framer {
    pub(crate) fn new(length: usize, hop: usize) -> Self {
        Self {
            length,
            hop,
            buffer: vec![0.0; length / 2],
            next: 0,
            samples: 0,
            frames: 0,
        }
    }

    pub(crate) fn push(&mut self, samples: &[f32], sink: impl FnMut(&[f32])) -> Result<()> {
        self.check(samples)?;
        self.feed(samples, sink);
        Ok(())
    }

    pub(crate) fn check(&self, samples: &[f32]) -> Result<()> {
        check_samples(samples, self.samples)
    }

    /// [`push`](Self::push) for samples that have already been checked.
    pub(crate) fn feed(&mut self, samples: &[f32], mut sink: impl FnMut(&[f32])) {
        for piece in samples.chunks(PIECE) {
            self.samples += piece.len() as u64;
            self.buffer.extend_from_slice(piece);
            self.emit(&mut sink);
        }
    }

    pub(crate) fn finish(mut self, sink: impl FnMut(&[f32])) {
        self.buffer.resize(self.buffer.len() + self.length, 0.0);
        self.emit(sink);
    }

    fn emit(&mut self, mut sink: impl FnMut(&[f32])) {
        while self.frames * (self.hop as u64) < self.samples
            && let Some(frame) = self.buffer.get(self.next..self.next + self.length)
        {
            sink(frame);
            self.next += self.hop;
            self.frames += 1;
        }
        let used = self.next.min(self.buffer.len());
        self.buffer.drain(..used);
        self.next -= used;
    }
}
