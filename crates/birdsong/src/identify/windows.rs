//! When an identifier cuts a recording into windows.

use crate::corpus::Corpus;
use crate::error::{Result, check_range};
use crate::sound::windows::Windower;

/// The longest sound that is scored in one piece.
pub(super) const MAX_SECONDS: f64 = 600.0;

/// When a recording is cut, and how finely.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Windowing {
    pub window_seconds: f64,
    /// A recording up to this long is scored whole.
    pub whole_seconds: f64,
    /// The share by which windows overlap, so that a song cut by one window's edge lies whole in
    /// the next.
    pub overlap: f64,
}

impl Windowing {
    /// Windows as long as a typical training recording, since the probabilities are calibrated on
    /// that length.
    pub fn like(corpus: &Corpus) -> Self {
        let lengths = corpus
            .examples()
            .iter()
            .map(|example| example.original().seconds());
        let longest = lengths.fold(0.0, f64::max);
        Self {
            window_seconds: corpus.window_seconds(),
            whole_seconds: (2.0 * longest).clamp(10.0, 120.0),
            overlap: 0.5,
        }
    }

    /// If `seconds` are given, every recording is cut into windows of that length.
    pub fn windower(&self, seconds: Option<f64>, sample_rate: u32) -> Windower {
        let [window, whole] = [self.window_seconds, self.whole_seconds]
            .map(|own| (seconds.unwrap_or(own) * f64::from(sample_rate)).round() as usize);
        Windower::new(
            window,
            window - (self.overlap * window as f64) as usize,
            whole,
        )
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
