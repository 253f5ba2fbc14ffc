//! What a spotter knows of one class.

use super::candidates::{Candidate, CandidateSearch, MAX_SHIFT, Scored};
use super::expectation::Expectation;
use super::finder::Finder;
use super::local::Gate;
use super::scorers::{CallScorer, Description};
use super::templates::Templates;
use crate::error::{Result, check_count, check_range};
use crate::sound::bands::Bands;
use crate::sound::frame_buffer::FrameBuffer;

const MAX_SCORERS: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Class {
    pub label: String,
    pub finder: Finder,
    /// Frames from a decoded sound's start and end to where they were marked.
    pub shifts: [f64; 2],
    pub scorers: Vec<CallScorer>,
    pub fusion: ScoreFusion,
    /// Whether its events carry their frequencies.
    pub gives_bands: bool,
    pub expectation: Option<Expectation>,
}

/// Turns the scorers' scores into an event's score.
#[derive(Clone, Debug)]
pub(crate) struct ScoreFusion {
    /// One for each scorer.
    pub weights: Vec<f64>,
    /// Two candidates are one sound if they overlap by more than this share of the shorter.
    pub rival_share: f64,
    /// How far a fused score is pulled towards those of the neighbouring sounds, from 0 to 1.
    /// Model files know the neighbours as its company.
    pub company_weight: f64,
    /// The fused score that is reported as zero.
    pub threshold: f64,
    /// The rise in the fused score that is reported as one.
    pub unit: f64,
}

impl ScoreFusion {
    pub(super) fn fused(&self, scores: impl IntoIterator<Item = f64>) -> f64 {
        let weighted = scores.into_iter().zip(&self.weights);
        weighted.map(|(score, weight)| weight * score).sum()
    }

    pub(super) fn reported(&self, fused: f64) -> f64 {
        (fused - self.threshold) / self.unit
    }
}

impl Class {
    pub(super) fn check(&self, bands: usize) -> Result<()> {
        self.finder.check(bands)?;
        for shift in self.shifts {
            check_range("a shift in frames", shift, -MAX_SHIFT..=MAX_SHIFT)?;
        }
        let (count, fusion) = (self.scorers.len(), &self.fusion);
        check_range("the number of scorers", count, 1..=MAX_SCORERS)?;
        check_count("the number of weights", fusion.weights.len(), count)?;
        for (scorer, &weight) in self.scorers.iter().zip(&fusion.weights) {
            scorer.check(bands)?;
            check_range("a scorer's weight", weight, 0.0..=1e3)?;
        }
        check_range("the overlap of rivals", fusion.rival_share, 0.0..=1.0)?;
        check_range("the neighbours' weight", fusion.company_weight, 0.0..=1.0)?;
        check_range("a class's threshold", fusion.threshold, -1e3..=1e3)?;
        check_range("the unit of a class's scores", fusion.unit, 1e-3..=1e3)
    }

    pub(super) fn search(&self, origin: u64) -> Result<CandidateSearch> {
        CandidateSearch::new(
            &self.finder,
            self.shifts,
            templates_of(&self.scorers),
            origin,
        )
    }

    pub(super) fn score(
        &self,
        candidate: Candidate,
        heard: &FrameBuffer,
        bands: &Bands,
        gate: Gate<'_>,
    ) -> Scored {
        let call = Description::new(candidate, heard, &self.finder, bands, gate);
        let scores = self.scorers.iter().map(|scorer| scorer.score(&call, heard));
        Scored {
            class: gate.class,
            score: self.fusion.fused(scores),
            band: self
                .gives_bands
                .then(|| call.patch.band(bands, &self.finder.weights)),
            peak_db: call.peak_db,
            candidate: call.candidate,
        }
    }
}

/// The templates that score candidates also propose them.
pub(super) fn templates_of(scorers: &[CallScorer]) -> Option<&Templates> {
    scorers.iter().find_map(|scorer| match scorer {
        CallScorer::Templates(templates) => Some(templates),
        _ => None,
    })
}
