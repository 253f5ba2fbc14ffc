//! Transcription of a stream of frames.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use birdsong_dsp::MelFrames;
use birdsong_hmm::Emissions;
use nalgebra::DMatrix;

use super::Model;
use super::features::Features;
use super::missing_bands::Hearing;
use super::screen::{Decoded, Screen};
use crate::batch::stream::{Event, FrameTracker};
use crate::error::Result;
use crate::sound::frame_buffer::FrameBuffer;
use crate::systems::chains::{ChainDecoder, ChainVisit, consecutive};

/// Frames after which a doubt is settled by force.
const MAX_DELAY: u64 = 4000;
/// The frames that a syllable usually waits for, and looks back on, with room to spare.
pub(super) const MEMORY: usize = 1500;

#[derive(Debug)]
pub(super) struct SyllableTracker {
    features: Features,
    labeller: Labeller,
    screen: Screen,
}

#[derive(Debug)]
struct Labeller {
    model: Arc<Model>,
    hearing: Hearing,
    decoder: ChainDecoder,
    /// The emissions of each syllable, and then that of the background.
    classes: Vec<Range<usize>>,
    /// Of the frames whose features are still to come.
    snr_db: VecDeque<f32>,
    /// Each class's best log-likelihood in the frames not yet settled.
    fits: FrameBuffer,
}

impl SyllableTracker {
    /// Its first frame is the frame `origin` of the recording.
    pub(super) fn new(model: Arc<Model>, sample_rate: u32, origin: u64) -> Result<Self> {
        let hearing = Hearing::new(&model, sample_rate)?;
        let features = Features::new(&model.features)?.up_to_band(hearing.bands);
        let screen = Screen::new(Arc::clone(&model), hearing.bands, origin)?;
        let lengths = model.chain_lengths.iter().copied();
        let classes = consecutive(lengths.clone().chain([1]));
        let decoder = ChainDecoder::new(&model.grammar, lengths, MAX_DELAY);
        let fits = FrameBuffer::new(classes.len(), 0);
        let labeller = Labeller {
            model,
            hearing,
            decoder,
            classes,
            snr_db: VecDeque::new(),
            fits,
        };
        Ok(Self {
            features,
            labeller,
            screen,
        })
    }
}

impl FrameTracker for SyllableTracker {
    fn push(&mut self, mel: &MelFrames) -> Result<Vec<Event>> {
        self.labeller.snr_db.extend(&mel.snr_db);
        self.screen.listen(mel);
        let decoded = self.labeller.push(self.features.push(&mel.power, mel)?)?;
        Ok(self.screen.push(decoded, self.labeller.decoder.settled()))
    }

    fn earliest_start(&self) -> f64 {
        self.screen.earliest_start(self.labeller.decoder.settled())
    }

    fn finish(mut self) -> Result<Vec<Event>> {
        let mut decoded = self.labeller.push(self.features.finish())?;
        let passages = self.labeller.decoder.finish()?;
        decoded.extend(
            passages
                .into_iter()
                .map(|passage| self.labeller.scored(passage)),
        );
        Ok(self.screen.finish(decoded))
    }
}

impl Labeller {
    fn push(&mut self, features: DMatrix<f32>) -> Result<Vec<Decoded>> {
        if features.is_empty() {
            return Ok(Vec::new());
        }
        let emissions = self
            .hearing
            .emissions
            .as_ref()
            .unwrap_or(&self.model.emissions);
        let mut logs = emissions.log_likelihoods(&features.cast::<f64>())?;
        logs *= self.model.frame_weight;
        let (rows, snr_db) = (logs.nrows(), self.snr_db.drain(..logs.ncols()));
        let best = |logs: &[f64]| {
            logs.iter()
                .fold(f64::MIN, |best, &log| if log > best { log } else { best })
        };
        for (frame, snr_db) in logs.as_mut_slice().chunks_mut(rows).zip(snr_db) {
            let most_lead =
                (self.model.lead_per_db * (f64::from(snr_db) - self.model.quiet_db)).max(-0.5);
            frame[rows - 1] = frame[rows - 1].max(best(&frame[..rows - 1]) - most_lead);

            self.fits.extend(
                self.classes
                    .iter()
                    .map(|states| best(&frame[states.clone()]) as f32),
            );
        }
        let passages = self.decoder.push(&logs)?.into_iter();
        let decoded = passages.map(|passage| self.scored(passage)).collect();
        self.fits.forget_before(self.decoder.settled());
        Ok(decoded)
    }

    fn scored(&self, ChainVisit { chain, frames }: ChainVisit) -> Decoded {
        let (fits, labels) = (
            self.fits.view(frames.clone()).column_mean(),
            &self.model.labels,
        );
        let rivals = (0..fits.len()).filter(|&other| labels.get(other) != labels.get(chain));
        let best_rival = rivals.map(|other| fits[other]).fold(f32::MIN, f32::max);
        Decoded {
            syllable: chain,
            frames,
            score: f64::from(fits[chain] - best_rival),
        }
    }
}
