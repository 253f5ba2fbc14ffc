//! Cuts a long recording into windows as it is decoded.

use std::ops::Range;

use birdsong_io::AudioReader;

use crate::corpus::Corpus;
use crate::error::{Result, check_range};
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;

/// The most that is scored in one piece.
pub(super) const MAX_SECONDS: f64 = 600.0;

/// When a recording is cut, and how finely.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Windowing {
    pub window_seconds: f64,
    /// A recording up to this long is scored whole.
    pub whole_seconds: f64,
    /// The share of a window that the next one hears too, so that no song is only heard cut in two.
    pub overlap: f64,
}

impl Windowing {
    /// Windows as long as a typical training recording, since the probabilities hold for those.
    pub fn like(corpus: &Corpus) -> Self {
        let lengths = corpus
            .examples()
            .iter()
            .map(|example| example.original().seconds());
        let (median, longest) = (corpus.median_seconds(), lengths.fold(0.0, f64::max));
        Self {
            window_seconds: median.round().clamp(2.0, 30.0),
            whole_seconds: (2.0 * longest).clamp(10.0, 120.0),
            overlap: 0.5,
        }
    }

    pub fn check(&self) -> Result<()> {
        check_range("the overlap of windows", self.overlap, 0.0..=0.9)?;
        check_range(
            "the window in seconds",
            self.window_seconds,
            1.0..=MAX_SECONDS,
        )?;
        check_range(
            "the longest whole recording in seconds",
            self.whole_seconds,
            1.0..=MAX_SECONDS,
        )
    }
}

/// Yields each window's start and end in seconds, and its sound. A rest of under half a window joins the last.
pub(super) struct Windows<'a> {
    reader: &'a mut AudioReader,
    name: &'a str,
    front_end: FrontEnd,
    window: usize,
    hop: usize,
    /// What is left is one last window unless it is longer than this.
    longest_last: usize,
    waiting: Vec<f32>,
    start: u64,
    finished: bool,
}

impl<'a> Windows<'a> {
    pub fn new(
        reader: &'a mut AudioReader,
        name: &'a str,
        front_end: FrontEnd,
        windowing: Windowing,
    ) -> Self {
        let [window, whole] = [windowing.window_seconds, windowing.whole_seconds]
            .map(|seconds| (seconds * f64::from(reader.sample_rate())).round() as usize);
        let longest_last = whole.max(window * 3 / 2);
        Self {
            reader,
            name,
            front_end,
            window,
            hop: window - (windowing.overlap * window as f64) as usize,
            longest_last,
            waiting: Vec::new(),
            start: 0,
            finished: false,
        }
    }

    fn cut(&mut self) -> Result<(Range<f64>, Recording)> {
        while self.waiting.len() <= self.longest_last {
            let Some(block) = self.reader.next_block()? else {
                break;
            };
            self.waiting.extend_from_slice(block);
        }
        self.finished = self.waiting.len() <= self.longest_last;
        self.longest_last = self.window * 3 / 2;
        let samples = if self.finished {
            std::mem::take(&mut self.waiting)
        } else {
            let window = self.waiting[..self.window].to_vec();
            self.waiting.drain(..self.hop);
            window
        };
        let rate = self.reader.sample_rate();
        let [start, end] =
            [0, samples.len() as u64].map(|at| (self.start + at) as f64 / f64::from(rate));
        self.start += self.hop as u64;
        Ok((
            start..end,
            Recording::new(self.name, &samples, rate, self.front_end)?,
        ))
    }
}

impl Iterator for Windows<'_> {
    type Item = Result<(Range<f64>, Recording)>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.finished).then(|| self.cut().inspect_err(|_| self.finished = true))
    }
}
