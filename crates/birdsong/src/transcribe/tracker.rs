//! Transcription of a stream of frames.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use birdsong_dsp::MelFrames;
use birdsong_hmm::Emissions;
use nalgebra::DMatrix;

use super::features::Features;
use super::missing_bands::AvailableBands;
use super::model::Model;
use super::outliers::OutlierFinder;
use super::unknown::{Decoded, EventBuilder, Kind};
use crate::batch::results::Event;
use crate::batch::tracker::FrameTracker;
use crate::error::Result;
use crate::sound::frame_buffer::FrameBuffer;
use crate::systems::chains::{ChainDecoder, ChainVisit, consecutive};

/// If the best paths have not merged after this many frames, the decoder commits to the best one.
const MAX_DELAY: u64 = 4000;
/// How many past frames can affect a syllable's event, with a margin. It sets the lead-in when a
/// recording is divided among cores.
pub(super) const MEMORY: usize = 1500;

#[derive(Debug)]
pub(super) struct SyllableTracker {
    features: Features,
    decoding: SoundDecoder,
    events: EventBuilder,
}

/// Decodes feature frames into syllables and outliers.
#[derive(Debug)]
struct SoundDecoder {
    model: Arc<Model>,
    available: AvailableBands,
    decoder: ChainDecoder,
    /// The emissions of each syllable, and then that of the background.
    classes: Vec<Range<usize>>,
    /// The signal-to-noise ratios of the frames whose features are still to come.
    snr_db: VecDeque<f32>,
    /// For each frame that is not decided yet, the best log-likelihood among the states of each
    /// class.
    fits: FrameBuffer,
    outliers: OutlierFinder,
}

impl SyllableTracker {
    /// `origin` is the frame of the recording at which this tracker starts.
    pub(super) fn new(model: Arc<Model>, sample_rate: u32, origin: u64) -> Result<Self> {
        let available = AvailableBands::new(&model, sample_rate)?;
        let features = Features::new(&model.features)?.up_to_band(available.bands);
        let events = EventBuilder::new(Arc::clone(&model), available.bands, origin)?;
        let lengths = model.chain_lengths.iter().copied();
        let classes = consecutive(lengths.clone().chain([1]));
        let decoder = ChainDecoder::new(&model.grammar, lengths, MAX_DELAY);
        let fits = FrameBuffer::new(classes.len(), 0);
        let decoding = SoundDecoder {
            outliers: OutlierFinder::new(available.emissions(&model))?,
            model,
            available,
            decoder,
            classes,
            snr_db: VecDeque::new(),
            fits,
        };
        Ok(Self {
            features,
            decoding,
            events,
        })
    }
}

impl FrameTracker for SyllableTracker {
    fn push(&mut self, mel: &MelFrames) -> Result<Vec<Event>> {
        self.decoding.snr_db.extend(&mel.snr_db);
        self.events.push_frames(mel);
        let sounds = self.decoding.push(self.features.push(&mel.power, mel)?)?;
        Ok(self.events.push(sounds, self.decoding.outliers.settled()))
    }

    fn earliest_start(&self) -> f64 {
        self.events.earliest_start(self.decoding.outliers.settled())
    }

    fn finish(mut self) -> Result<Vec<Event>> {
        let mut sounds = self.decoding.push(self.features.finish())?;
        let visits = self.decoding.decoder.finish()?;
        sounds.extend(self.decoding.sounds(visits, u64::MAX));
        sounds.extend(self.decoding.outliers.close());
        Ok(self.events.push(sounds, u64::MAX))
    }
}

impl SoundDecoder {
    fn push(&mut self, features: DMatrix<f32>) -> Result<Vec<Decoded>> {
        if features.is_empty() {
            return Ok(Vec::new());
        }
        let emissions = self.available.emissions(&self.model);
        let snr_db = Vec::from_iter(self.snr_db.drain(..features.ncols()));
        let features = features.cast::<f64>();
        let mut logs = emissions.log_likelihoods(&features)?;
        self.outliers.push_frames(&features, &logs, &snr_db)?;
        logs *= self.model.frame_weight;
        let rows = logs.nrows();
        let best = |logs: &[f64]| {
            logs.iter()
                .fold(f64::MIN, |best, &log| if log > best { log } else { best })
        };
        for (frame, snr_db) in logs.as_mut_slice().chunks_mut(rows).zip(snr_db) {
            // Raise the background's likelihood, so that no syllable leads it by much in a quiet frame.
            let most_lead =
                (self.model.lead_per_db * (f64::from(snr_db) - self.model.quiet_db)).max(-0.5);
            frame[rows - 1] = frame[rows - 1].max(best(&frame[..rows - 1]) - most_lead);
            let fit = |states: &Range<usize>| best(&frame[states.clone()]) as f32;
            self.fits.extend(self.classes.iter().map(fit));
        }
        let visits = self.decoder.push(&logs)?;
        Ok(self.sounds(visits, self.decoder.settled()))
    }

    fn sounds(&mut self, visits: Vec<ChainVisit>, settled: u64) -> Vec<Decoded> {
        let syllables = visits.into_iter().map(|visit| self.scored(visit)).collect();
        self.fits.forget_before(settled.saturating_sub(1));
        self.outliers.merge_with(syllables, settled)
    }

    /// Scores a syllable by its mean margin over the best class with another label, or the
    /// background.
    fn scored(&self, ChainVisit { chain, frames }: ChainVisit) -> Decoded {
        let fits = self.fits.view(frames.clone()).column_mean();
        let labels = &self.model.labels;
        let rivals = (0..fits.len()).filter(|&other| labels.get(other) != labels.get(chain));
        let best_rival = rivals.map(|other| fits[other]).fold(f32::MIN, f32::max);
        let kind = Kind::Syllable {
            index: chain,
            score: f64::from(fits[chain] - best_rival),
            shifts: [frames.start, frames.end].map(|edge| self.shift(chain, edge)),
        };
        Decoded { frames, kind }
    }

    /// Refines the boundary before frame `edge`. Returns the offset, in frames, at which the
    /// syllable's log-likelihood crosses the background's, by linear interpolation.
    fn shift(&self, syllable: usize, edge: u64) -> f64 {
        let lead = |fits: &[f32]| f64::from(fits[syllable] - fits[fits.len() - 1]);
        let mut leads = self.fits.each(edge.saturating_sub(1)..edge + 1).map(lead);
        match (leads.next(), leads.next(), self.model.max_shift) {
            (Some(before), Some(after), Some(most)) if before * after < 0.0 => {
                (before / (before - after) - 0.5).clamp(-most, most)
            }
            _ => 0.0,
        }
    }
}
