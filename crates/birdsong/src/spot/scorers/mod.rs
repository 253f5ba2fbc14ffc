//! The scorers, each of which says how like its class a candidate is.

pub(crate) mod network;
pub(crate) mod traits;

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use network::NetworkScorer;
use traits::TraitScorer;

use super::candidates::Candidate;
use super::finder::Finder;
use super::local::Gate;
use super::patch::{Patch, patch_bands};
use super::templates::Templates;
use super::traits::{Traits, describe};
use crate::error::Result;
use crate::sound::bands::Bands;
use crate::sound::frame_buffer::FrameBuffer;

/// The measurements of a candidate. They are made once, and all scorers read them.
#[derive(Clone, Debug)]
pub(crate) struct Description {
    pub(super) candidate: Candidate,
    pub traits: Traits,
    pub patch: Patch,
    /// Its highest level over the noise, in the class's bands.
    pub peak_db: f32,
    /// The logarithm of its length over that of the class's usual call.
    pub log_length: f32,
    /// The score of the local patches, which all classes share.
    pub local: f32,
}

impl Description {
    pub(super) fn new(
        candidate: Candidate,
        heard: &FrameBuffer,
        finder: &Finder,
        bands: &Bands,
        gate: Gate<'_>,
    ) -> Self {
        let Range { start, end } = candidate.frames;
        let patch = Patch::new(heard, &candidate.frames, bands.count());
        Self {
            traits: describe(heard, &candidate.sound, &finder.weights, &bands.octaves),
            peak_db: patch.peak_db(&patch_bands(&finder.weights)),
            log_length: ((end - start) as f64 / finder.median_frames).ln() as f32,
            local: gate.score(&candidate.frames),
            patch,
            candidate,
        }
    }
}

/// The training examples of one class's scorers.
#[derive(Debug, Default)]
pub(super) struct Examples<'a> {
    /// The marked calls, as they were recorded.
    pub marked: Vec<&'a Description>,
    /// The marked calls, altered and pasted among other sounds.
    pub pasted: Vec<&'a Description>,
    /// Recorded sounds that are known not to be calls.
    pub negatives: Vec<&'a Description>,
    /// Unreviewed sounds that are presumed not to be calls. A few of them are.
    pub presumed_negatives: Vec<&'a Description>,
    /// Generated birds, calls distorted beyond their species, and fragments of calls.
    pub generated: Vec<&'a Description>,
}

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
