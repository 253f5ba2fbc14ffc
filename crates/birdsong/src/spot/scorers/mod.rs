//! The scorers, each of which says how like its class a candidate is.

mod description;
pub(crate) mod network;
pub(crate) mod traits;

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

pub(crate) use description::Description;
pub(super) use description::Examples;
use network::NetworkScorer;
use traits::TraitScorer;

use super::templates::Templates;
use crate::error::Result;
use crate::sound::frame_buffer::FrameBuffer;

/// Gives a candidate a finite score for one class: the higher, the more like its calls.
///
/// Each scorer has its own scale, so its weight in the fusion is fitted to held-out calls.
#[derive(Clone, Debug)]
pub(crate) enum CallScorer {
    Traits(TraitScorer),
    Templates(Templates),
    Network(NetworkScorer),
    /// The class's score from the [`LocalScorer`](super::local::LocalScorer), which all classes share.
    Local,
    Retired(Arc<dyn RetiredScorer>),
}

/// A scorer that only older model files hold, and that `store` runs.
pub(crate) trait RetiredScorer: Any + Debug + Send + Sync {
    fn check(&self, bands: usize) -> Result<()>;
    fn score(&self, call: &Description) -> f64;
}

impl CallScorer {
    /// Checks that it can run on a spectrogram with this number of bands.
    pub(super) fn check(&self, bands: usize) -> Result<()> {
        match self {
            Self::Traits(scorer) => scorer.check(),
            Self::Templates(scorer) => scorer.check(bands),
            Self::Retired(scorer) => scorer.check(bands),
            Self::Network(scorer) => scorer.check(bands),
            Self::Local => Ok(()),
        }
    }

    /// `heard` holds the candidate and the frames around it.
    pub(super) fn score(&self, call: &Description, heard: &FrameBuffer) -> f64 {
        match self {
            Self::Traits(scorer) => scorer.score(&call.traits),
            Self::Templates(scorer) => scorer.correlation(heard, &call.candidate.frames).into(),
            Self::Retired(scorer) => scorer.score(call),
            Self::Network(scorer) => scorer.score(call),
            Self::Local => call.local.into(),
        }
    }
}
