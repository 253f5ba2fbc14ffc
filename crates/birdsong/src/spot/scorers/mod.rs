//! The scorers, each of which says how like its class a candidate is.

pub(crate) mod kernel;
pub(crate) mod network;
pub(crate) mod traits;

use std::ops::Range;

use kernel::KernelScorer;
use network::NetworkScorer;
use traits::TraitScorer;

use super::candidates::Candidate;
use super::finder::Finder;
use super::patch::{Patch, patch_bands};
use super::templates::Templates;
use super::traits::{Traits, describe};
use crate::error::Result;
use crate::sound::bands::Bands;
use crate::sound::frame_buffer::FrameBuffer;

/// What is measured of a candidate once, for all scorers.
#[derive(Clone, Debug)]
pub(super) struct Description {
    pub candidate: Candidate,
    pub traits: Traits,
    pub patch: Patch,
    /// Its highest level over the noise, in the class's bands.
    pub peak_db: f32,
    /// The logarithm of its length over that of the class's usual call.
    pub log_length: f32,
}

impl Description {
    pub fn new(candidate: Candidate, heard: &FrameBuffer, finder: &Finder, bands: &Bands) -> Self {
        let Range { start, end } = candidate.frames;
        let patch = Patch::new(heard, &candidate.frames, bands.count());
        Self {
            traits: describe(heard, &candidate.sound, &finder.weights, &bands.octaves),
            peak_db: patch.peak_db(&patch_bands(&finder.weights)),
            log_length: ((end - start) as f64 / finder.median_frames).ln() as f32,
            patch,
            candidate,
        }
    }
}

/// Descriptions to learn from.
#[derive(Debug, Default)]
pub(super) struct Examples<'a> {
    /// The marked calls, as they were recorded.
    pub marked: Vec<&'a Description>,
    /// The marked calls, altered and pasted among other sounds.
    pub pasted: Vec<&'a Description>,
    /// Recorded sounds that are not calls.
    pub heard: Vec<&'a Description>,
    /// Generated sounds, decoys and pieces of calls.
    pub generated: Vec<&'a Description>,
}

/// Gives a candidate a finite score for one class: the higher, the more like its calls.
///
/// The scale is the scorer's own. Fusion learns its weight from held-out calls.
#[derive(Clone, Debug)]
pub(crate) enum CallScorer {
    Traits(TraitScorer),
    Templates(Templates),
    Kernel(KernelScorer),
    Network(NetworkScorer),
}

impl CallScorer {
    /// Checks it for a spectrogram of so many `bands`.
    pub(super) fn check(&self, bands: usize) -> Result<()> {
        match self {
            Self::Traits(scorer) => scorer.check(),
            Self::Templates(scorer) => scorer.check(bands),
            Self::Kernel(scorer) => scorer.check(bands),
            Self::Network(scorer) => scorer.check(bands),
        }
    }

    /// The weight that it has unless held-out calls speak for another.
    pub(super) fn usual_weight(&self) -> f64 {
        match self {
            Self::Traits(_) => 0.3,
            Self::Templates(_) => 12.0,
            Self::Kernel(_) => 6.0,
            Self::Network(_) => 0.5,
        }
    }

    /// `heard` holds the candidate and the frames around it.
    pub(super) fn score(&self, call: &Description, heard: &FrameBuffer) -> f64 {
        match self {
            Self::Traits(scorer) => scorer.score(&call.traits),
            Self::Templates(scorer) => scorer.correlation(heard, &call.candidate.frames).into(),
            Self::Kernel(scorer) => scorer.score(call),
            Self::Network(scorer) => scorer.score(call),
        }
    }
}
