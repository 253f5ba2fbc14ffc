//! What the scorers are given of a candidate, and what they are trained on.

use std::ops::Range;

use crate::sound::bands::Bands;
use crate::sound::frame_buffer::FrameBuffer;
use crate::spot::candidates::Candidate;
use crate::spot::finder::Finder;
use crate::spot::local::Gate;
use crate::spot::patch::{Patch, patch_bands};
use crate::spot::traits::{Traits, describe};

/// The measurements of a candidate. They are made once, and all scorers read them.
#[derive(Clone, Debug)]
pub(crate) struct Description {
    pub(in crate::spot) candidate: Candidate,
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
    pub(in crate::spot) fn new(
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
pub(in crate::spot) struct Examples<'a> {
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
