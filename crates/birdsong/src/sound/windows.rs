//! Cuts a stream of samples into windows.

use super::reader::Reader;
use crate::error::Result;

/// Some samples, and the index in the stream of the first.
#[derive(Debug)]
pub(crate) struct Excerpt {
    pub first: u64,
    pub samples: Vec<f32>,
}

/// Cuts a stream into windows. A remainder of up to half a window is added to the last window,
/// since it would be too short to score by itself.
#[derive(Debug)]
pub(crate) struct Windower {
    window: usize,
    hop: usize,
    /// At the end of the stream, up to this many samples form the last window.
    longest_last: usize,
    waiting: Vec<f32>,
    first: u64,
}

impl Windower {
    /// Windows that start `hop` samples apart. A stream of up to `whole` samples is not cut.
    pub fn new(window: usize, hop: usize, whole: usize) -> Self {
        Self {
            window,
            hop,
            longest_last: whole.max(window * 3 / 2),
            waiting: Vec::new(),
            first: 0,
        }
    }

    pub fn push(&mut self, samples: &[f32]) {
        self.waiting.extend_from_slice(samples);
    }

    /// The next window, if it is certain not to be the last.
    pub fn pop(&mut self) -> Option<Excerpt> {
        if self.waiting.len() <= self.longest_last {
            return None;
        }
        let (first, samples) = (self.first, self.waiting[..self.window].to_vec());
        self.longest_last = self.window * 3 / 2;
        self.waiting.drain(..self.hop);
        self.first += self.hop as u64;
        Some(Excerpt { first, samples })
    }

    /// The last window, once [`pop`](Self::pop) has no more.
    pub fn finish(self) -> Excerpt {
        Excerpt {
            first: self.first,
            samples: self.waiting,
        }
    }

    /// The windows of all that `reader` has left. They end at an error.
    pub fn read(self, reader: &mut Reader<'_>) -> impl Iterator<Item = Result<Excerpt>> + Send {
        self.windows(|waiting| {
            Ok(reader
                .next_block()?
                .map(|block| waiting.extend(block))
                .is_some())
        })
    }

    /// The windows of the samples that `more` appends to its argument, until it returns `false`.
    pub fn windows(
        self,
        mut more: impl FnMut(&mut Vec<f32>) -> Result<bool> + Send,
    ) -> impl Iterator<Item = Result<Excerpt>> + Send {
        let mut running = Some(self);
        std::iter::from_fn(move || {
            let mut windower = running.take()?;
            loop {
                if let Some(window) = windower.pop() {
                    running = Some(windower);
                    return Some(Ok(window));
                }
                match more(&mut windower.waiting) {
                    Ok(true) => {}
                    Ok(false) => return Some(Ok(windower.finish())),
                    Err(error) => return Some(Err(error)),
                }
            }
        })
    }
}
