//! Transcription of a stream of frames.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use birdsong_dsp::MelFrames;
use birdsong_hmm::Emissions;
use nalgebra::DMatrix;

use super::features::Features;
use super::{FRAME_WEIGHT, Model};
use crate::events::Event;
use crate::events::decoder::{ChainDecoder, Passage, consecutive};
use crate::events::excerpts::Excerpt;
use crate::{Error, Result};

/// Frames after which a doubt is settled by force.
const MAX_DELAY: u64 = 4000;
/// A frame speaks for a syllable by at most two nats for each decibel that it is over this ratio to
/// the noise. Steady noise is then background even if it is unlike any in training.
const QUIET_DB: f64 = 2.0;
const LEAD_PER_DB: f64 = 2.0;

#[derive(Debug)]
pub(in crate::events) struct SyllableTracker {
    features: Features,
    labeller: Labeller,
}

#[derive(Debug)]
struct Labeller {
    model: Arc<Model>,
    frame_rate: f64,
    decoder: ChainDecoder,
    /// The emissions of each syllable, and then that of the background.
    classes: Vec<Range<usize>>,
    /// Of the frames whose features are still to come.
    snr_db: VecDeque<f32>,
    /// Each class's best log-likelihood in the frames not yet settled.
    fits: Excerpt,
}

impl SyllableTracker {
    pub(super) fn new(model: Arc<Model>, frame_rate: f64) -> Result<Self> {
        let lengths = model.chain_lengths.iter().copied();
        let classes = consecutive(lengths.clone().chain([1]));
        let decoder = ChainDecoder::new(&model.grammar, lengths, MAX_DELAY);
        let fits = Excerpt::new(classes.len(), 0);
        let labeller = Labeller {
            model,
            frame_rate,
            decoder,
            classes,
            snr_db: VecDeque::new(),
            fits,
        };
        Ok(Self {
            features: Features::new()?,
            labeller,
        })
    }

    pub fn push(&mut self, mel: &MelFrames) -> Result<Vec<Event>> {
        self.labeller.snr_db.extend(&mel.snr_db);
        self.labeller.push(self.features.push(&mel.power, mel)?)
    }

    pub fn finish(mut self) -> Result<Vec<Event>> {
        let mut events = self.labeller.push(self.features.finish())?;
        let passages = self.labeller.decoder.finish()?;
        events.extend(passages.iter().map(|passage| self.labeller.event(passage)));
        Ok(events)
    }
}

impl Labeller {
    fn push(&mut self, features: DMatrix<f32>) -> Result<Vec<Event>> {
        if features.is_empty() {
            return Ok(Vec::new());
        }
        let mut logs = self
            .model
            .emissions
            .log_likelihoods(&features.cast::<f64>())
            .map_err(Error::other)?;
        logs *= FRAME_WEIGHT;
        let (rows, snr_db) = (logs.nrows(), self.snr_db.drain(..logs.ncols()));
        let best = |logs: &[f64]| {
            logs.iter()
                .fold(f64::MIN, |best, &log| if log > best { log } else { best })
        };
        for (frame, snr_db) in logs.as_mut_slice().chunks_mut(rows).zip(snr_db) {
            let most_lead = (LEAD_PER_DB * (f64::from(snr_db) - QUIET_DB)).max(-0.5);
            frame[rows - 1] = frame[rows - 1].max(best(&frame[..rows - 1]) - most_lead);

            self.fits.extend(
                self.classes
                    .iter()
                    .map(|states| best(&frame[states.clone()]) as f32),
            );
        }
        let events = self
            .decoder
            .push(&logs)?
            .iter()
            .map(|passage| self.event(passage))
            .collect();
        self.fits.forget_before(self.decoder.settled());
        Ok(events)
    }

    fn event(&self, Passage { chain, frames }: &Passage) -> Event {
        let mut fits = self.fits.view(frames.clone()).column_mean();
        let own = std::mem::replace(&mut fits[*chain], f32::MIN);
        Event {
            start: frames.start as f64 / self.frame_rate,
            end: frames.end as f64 / self.frame_rate,
            label: self.model.labels[*chain].clone(),
            score: f64::from(own - fits.max()),
        }
    }
}
