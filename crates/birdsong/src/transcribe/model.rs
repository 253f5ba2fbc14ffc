//! The parameters of a trained transcriber, and the checks that they fit together.

use birdsong_duration::SegmentModel;
use birdsong_hmm::{Emissions, GaussianMixtures};

use super::features::FeatureSettings;
use super::novelty::Novelty;
use super::syllables::MAX_STATES;
use crate::corpus::record::TrainingRecord;
use crate::error::{Result, check_range, ensure};
use crate::sound::front_end::FrontEnd;

#[derive(Clone, Debug)]
pub(crate) struct Model {
    pub front_end: FrontEnd,
    pub features: FeatureSettings,
    pub labels: Vec<String>,
    /// The number of states of each syllable.
    pub chain_lengths: Vec<usize>,
    /// Every syllable's states in order, and then the background.
    pub emissions: GaussianMixtures,
    /// Its first segments are the syllables' states.
    pub grammar: SegmentModel,
    /// The acoustic scale. Frames overlap and are not independent, so their log-likelihoods are
    /// multiplied by this before they are combined with the durations and the bigram.
    pub frame_weight: f64,
    /// The signal-to-noise ratio below which a frame always favours the background. Steady noise is
    /// thus background even if it is unlike any in training.
    pub quiet_db: f64,
    /// The most by which a syllable's log-likelihood may exceed the background's in one frame, in
    /// nats for each decibel above `quiet_db`.
    pub lead_per_db: f64,
    /// Recognises sounds of unknown types. Without it, the decoder's labels are never changed.
    pub novelty: Option<Novelty>,
    /// How far a syllable's start or end may be moved from a frame boundary, in frames.
    pub max_shift: Option<f64>,
    pub training: Option<TrainingRecord>,
}

impl Model {
    pub fn check(&self) -> Result<()> {
        self.front_end
            .check_rate(self.features.mel.stft.sample_rate)?;
        check_range("the weight of a frame", self.frame_weight, 1e-3..=1.0)?;
        check_range("the level of quiet in dB", self.quiet_db, -100.0..=100.0)?;
        check_range("the lead for each dB", self.lead_per_db, 0.0..=1e3)?;
        check_range(
            "the shift of an edge",
            self.max_shift.unwrap_or(0.0),
            0.0..=0.5,
        )?;
        for &length in &self.chain_lengths {
            check_range("the number of a syllable's states", length, 1..=MAX_STATES)?;
        }
        if let Some(novelty) = &self.novelty {
            novelty.check(self.features.mel.bands, self.labels.len())?;
        }
        let emissions = self.chain_lengths.iter().sum::<usize>() + 1;
        ensure(
            self.labels.len() == self.chain_lengths.len(),
            "each syllable needs a label",
        )?;
        ensure(
            self.emissions.count() == emissions && self.grammar.emission_count() == emissions,
            "the emissions, the grammar and the syllables differ in their number of states",
        )?;
        ensure(
            self.emissions.dimensions() == self.features.cepstra.dimensions(),
            "the emissions do not fit the features",
        )
    }
}
