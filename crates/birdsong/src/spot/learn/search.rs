//! Finds and scores a class's candidates in recorded and simulated sound.

use std::ops::Range;

use super::calls::MarkedCalls;
use super::outline::Outline;
use super::scene_scores::{CandidateScores, SceneScores};
use super::truth::{CALL_OVERLAP, Found, Truth};
use crate::augment::survey::Simulated;
use crate::error::Result;
use crate::sound::bands::Bands;
use crate::sound::frame_buffer::FrameBuffer;
use crate::spot::candidates::{CandidateSearch, Scored, frame_overlap};
use crate::spot::local::Gate;
use crate::spot::scorers::{CallScorer, Description};
use crate::spot::templates::Templates;

/// A candidate that overlaps a pasted call by less than this is only a fragment of it, and so a
/// negative example.
const FRAGMENT_OVERLAP: f64 = 0.25;

/// Finds and describes the candidates of a class just as a stream does.
#[derive(Clone, Copy, Debug)]
pub(super) struct Searcher<'a> {
    pub class: usize,
    pub marked: &'a MarkedCalls,
    pub templates: &'a Templates,
    pub bands: &'a Bands,
}

impl Searcher<'_> {
    /// `known` gives the truth and the fold of the sound in some frames.
    pub fn find(
        &self,
        heard: &FrameBuffer,
        gate: Gate<'_>,
        known: impl Fn(&Range<u64>) -> (Truth, Option<usize>),
    ) -> Result<Vec<Found>> {
        if !gate.is_open(heard.frames()) {
            return Ok(Vec::new());
        }
        let Outline { finder, shifts, .. } = &self.marked.outline;
        let mut search =
            CandidateSearch::new(finder, *shifts, Some(self.templates), heard.frames().start)?;
        let found = search.finish(heard, gate)?.into_iter().map(|candidate| {
            let (truth, fold) = known(&candidate.frames);
            Found {
                description: Description::new(candidate, heard, finder, self.bands, gate),
                truth,
                fold,
            }
        });
        Ok(found.collect())
    }

    /// Scores the candidates that were `found` in one scene, each by the scorers that `scorers_for` picks.
    pub fn score<'s>(
        &self,
        scene: Option<usize>,
        found: &[Found],
        heard: &FrameBuffer,
        scorers_for: impl Fn(&Found) -> &'s [CallScorer],
    ) -> SceneScores {
        let weights = &self.marked.outline.finder.weights;
        let candidates = found.iter().map(|found| {
            let call = &found.description;
            CandidateScores {
                sound: Scored {
                    class: self.class,
                    candidate: call.candidate.clone(),
                    score: 0.0,
                    peak_db: call.peak_db,
                    band: Some(call.patch.band(self.bands, weights)),
                },
                truth: found.truth,
                scores: Vec::from_iter(scorers_for(found).iter().map(|one| one.score(call, heard))),
            }
        });
        SceneScores {
            class: self.class,
            scene,
            candidates: candidates.collect(),
            frames: heard.frames().end - heard.frames().start,
        }
    }

    /// The candidates in a simulated scene, labelled by their overlap with the pasted calls.
    pub fn among_pasted(&self, scene: &Simulated) -> Result<Vec<Found>> {
        self.find(&scene.heard, Gate::default(), |frames| {
            let overlaps = scene
                .calls
                .iter()
                .map(|call| (frame_overlap(frames, &call.frames), call));
            let nearest = overlaps.max_by(|a, b| a.0.total_cmp(&b.0));
            let Some((overlap, call)) = nearest.filter(|&(overlap, _)| overlap > 0.0) else {
                return (Truth::Other, None);
            };
            let truth = match overlap {
                ..FRAGMENT_OVERLAP => Truth::Other,
                CALL_OVERLAP.. => Truth::Call,
                _ => Truth::Unclear,
            };
            (truth, self.marked.calls[call.specimen].found.fold)
        })
    }
}
