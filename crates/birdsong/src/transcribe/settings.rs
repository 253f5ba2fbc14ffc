//! The transcriber's settings and constants.

use serde::Serialize;

use crate::error::{Result, check_range};
use crate::sound::front_end::FrontEnd;

/// The label of a sound that fits none of a [`Transcriber`](super::Transcriber)'s types. In training, a sound that is
/// marked with it is learned neither as a syllable nor as background.
pub const UNKNOWN_LABEL: &str = "?";

/// The acoustic scale of a new model: the factor on each frame's log-likelihood.
pub(super) const FRAME_WEIGHT: f64 = 0.3;

/// How a [`Transcriber`](super::Transcriber) is trained. The defaults suit finches and most other songbirds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct TranscriberSettings {
    /// The band that it listens to.
    pub front_end: FrontEnd,
    /// The length of a frame, from 1 to 100 ms. Default: 8 ms.
    pub window_seconds: f64,
    /// The time between frames, from 0.5 to 50 ms. Default: 4 ms.
    pub hop_seconds: f64,
    /// The span over which the noise floor is estimated, from 1 to 120 s. It delays a stream's
    /// events by half its length. Default: 4 s.
    pub noise_seconds: f32,
    /// The average number of frames in each state of a syllable, from 2 to 50. Default: 3.
    pub frames_per_state: usize,
    /// The number of Gaussians in the background's mixture, from 1 to 1024. Default: 32.
    pub background_components: usize,
}

impl Default for TranscriberSettings {
    fn default() -> Self {
        Self {
            front_end: FrontEnd::default(),
            window_seconds: 0.008,
            hop_seconds: 0.004,
            noise_seconds: 4.0,
            frames_per_state: 3,
            background_components: 32,
        }
    }
}

impl TranscriberSettings {
    pub(crate) fn check(&self) -> Result<()> {
        check_range("the window in seconds", self.window_seconds, 0.001..=0.1)?;
        check_range("the hop in seconds", self.hop_seconds, 0.0005..=0.05)?;
        check_range(
            "the noise floor's span in seconds",
            self.noise_seconds,
            1.0..=120.0,
        )?;
        check_range(
            "the number of frames per state",
            self.frames_per_state,
            2..=50,
        )?;
        check_range(
            "the number of background components",
            self.background_components,
            1..=1024,
        )
    }
}
