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
use crate::corpus::audibility::{centres_hz, occupied_band};
use crate::error::Result;
use crate::events::decoder::{ChainDecoder, ChainVisit, consecutive};
use crate::events::frame_buffer::FrameBuffer;
use crate::events::stream::{Event, FrameTracker};

/// Frames after which a doubt is settled by force.
const MAX_DELAY: u64 = 4000;
/// A syllable's band is measured on what exceeds this many times the mean noise.
const NOISE_FACTOR: f32 = 3.0;

#[derive(Debug)]
pub(super) struct SyllableTracker {
    features: Features,
    labeller: Labeller,
}

#[derive(Debug)]
struct Labeller {
    model: Arc<Model>,
    hearing: Hearing,
    centres_hz: Vec<f32>,
    frame_rate: f64,
    decoder: ChainDecoder,
    /// The emissions of each syllable, and then that of the background.
    classes: Vec<Range<usize>>,
    /// Of the frames whose features are still to come.
    snr_db: VecDeque<f32>,
    /// Each class's best log-likelihood in the frames not yet settled.
    fits: FrameBuffer,
    /// The power over the noise in each mel band of those frames.
    powers: FrameBuffer,
}

impl SyllableTracker {
    pub(super) fn new(model: Arc<Model>, sample_rate: u32) -> Result<Self> {
        let hearing = Hearing::new(&model, sample_rate)?;
        let (features, frame_rate) = (
            Features::new(&model.features)?.up_to_band(hearing.bands),
            model.features.mel.stft.frame_rate(),
        );
        let lengths = model.chain_lengths.iter().copied();
        let classes = consecutive(lengths.clone().chain([1]));
        let decoder = ChainDecoder::new(&model.grammar, lengths, MAX_DELAY);
        let fits = FrameBuffer::new(classes.len(), 0);
        let labeller = Labeller {
            centres_hz: centres_hz(&model.features.mel)?,
            powers: FrameBuffer::new(model.features.mel.bands, 0),
            model,
            hearing,
            frame_rate,
            decoder,
            classes,
            snr_db: VecDeque::new(),
            fits,
        };
        Ok(Self { features, labeller })
    }
}

impl FrameTracker for SyllableTracker {
    fn push(&mut self, mel: &MelFrames) -> Result<Vec<Event>> {
        self.labeller.snr_db.extend(&mel.snr_db);
        let over_noise = |(power, noise): (&f32, &f32)| (power - NOISE_FACTOR * noise).max(0.0);
        self.labeller
            .powers
            .extend(mel.power.iter().zip(&mel.noise).map(over_noise));
        self.labeller.push(self.features.push(&mel.power, mel)?)
    }

    fn finish(mut self) -> Result<Vec<Event>> {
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
        let events = self
            .decoder
            .push(&logs)?
            .iter()
            .map(|passage| self.event(passage))
            .collect();
        self.fits.forget_before(self.decoder.settled());
        self.powers.forget_before(self.decoder.settled());
        Ok(events)
    }

    fn event(&self, ChainVisit { chain, frames }: &ChainVisit) -> Event {
        let mut fits = self.fits.view(frames.clone()).column_mean();
        let own = std::mem::replace(&mut fits[*chain], f32::MIN);
        let powers = self.powers.view(frames.clone()).column_sum();
        Event {
            band: Some(occupied_band(powers.as_slice(), &self.centres_hz)),
            start: frames.start as f64 / self.frame_rate,
            end: frames.end as f64 / self.frame_rate,
            label: self.model.labels[*chain].clone(),
            score: f64::from(own - fits.max()),
        }
    }
}
