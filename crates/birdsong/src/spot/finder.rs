//! Finds candidates: sounds that rise out of the noise in a class's bands and last about as long
//! as its calls.

use std::collections::VecDeque;
use std::f64::consts::LN_2;
use std::ops::Range;

use birdsong_dsp::{Attack, Echo};
use birdsong_duration::{Duration, Node, SegmentModel};
use nalgebra::DMatrix;

use super::foreground::CONTEXT;
use super::local::Gate;
use crate::error::{Error, Result, check_count, check_range};
use crate::sound::bands::decibels;
use crate::sound::frame_buffer::{FrameBuffer, widened};
use crate::systems::chains::{ChainDecoder, ChainVisit, log_normal};

/// The longest candidate, in frames.
pub(super) const MAX_FRAMES: usize = 20_000;
/// Power is averaged over this many frames on either side.
const SMOOTHING: u64 = 2;
/// A call is expected to rise, and to fall, within this many frames.
const EDGE_FRAMES: usize = 5;
/// The depth of a dip in level is measured from the peaks within this many frames on each side.
const DIP_FRAMES: usize = 14;
/// Smoothing spreads a loud call, so up to this many quiet frames are cut off each end again.
const SMEAR: usize = 5;

/// The constants that turn a frame's levels into the decoder's log-likelihoods.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FinderCosts {
    /// A sound's echo starts at this share of its power...
    pub echo_share: f32,
    /// ...and keeps this share from one frame to the next.
    pub echo_decay: f32,
    /// A frame is evidence for a call if it is this far over the noise and the echo...
    pub audible_db: f32,
    /// ...and the evidence stops growing this much higher.
    pub full_db: f32,
    /// How far a call is expected to rise at its start, and to fall at its end.
    pub edge_db: f32,
    /// A dip of more than this depth is evidence that another call starts...
    pub ripple_db: f32,
    /// ...and is worth this many nats when it is `full_db` deeper.
    pub dip_credit: f64,
    /// The penalties in nats for any candidate, for one that starts without a rise in level, and for
    /// one that ends without a fall.
    pub call_cost: f64,
    pub flat_start_cost: f64,
    pub flat_end_cost: f64,
    /// Frames this far under a call's peak are trimmed from its ends.
    pub trim_db: f32,
}

impl FinderCosts {
    pub const DEFAULT: Self = Self {
        echo_share: 0.01,
        echo_decay: 0.955,
        audible_db: 3.0,
        full_db: 4.0,
        edge_db: 6.0,
        ripple_db: 2.0,
        dip_credit: 4.0,
        call_cost: 2.0,
        flat_start_cost: 4.0,
        flat_end_cost: 1.0,
        trim_db: 20.0,
    };

    pub fn check(&self) -> Result<()> {
        for share in [self.echo_share, self.echo_decay] {
            check_range("a share of the echo", share, 0.0..=1.0)?;
        }
        for level in [
            self.audible_db,
            self.full_db,
            self.edge_db,
            self.ripple_db,
            self.trim_db,
        ] {
            check_range("a level in dB", level, 0.01..=200.0)?;
        }
        let costs = [
            self.dip_credit,
            self.call_cost,
            self.flat_start_cost,
            self.flat_end_cost,
        ];
        costs
            .into_iter()
            .try_for_each(|cost| check_range("a cost", cost, 0.0..=100.0))
    }
}

/// What a class's candidates are like.
#[derive(Clone, Debug)]
pub(crate) struct Finder {
    /// How much each band counts, from 0 to 1.
    pub weights: Vec<f32>,
    pub median_frames: f64,
    /// The standard deviation of the logarithm of the length.
    pub spread: f64,
    pub longest_frames: usize,
    /// The cost of a silent frame within a call. It is low for a call of several notes.
    pub gap_cost: f64,
    /// Whether a dip in level separates two calls, as it does if a call is one pulse.
    pub parts_at_dips: bool,
    pub costs: FinderCosts,
}

impl Finder {
    pub fn check(&self, bands: usize) -> Result<()> {
        check_count("the number of band weights", self.weights.len(), bands)?;
        self.weights
            .iter()
            .try_for_each(|&weight| check_range("a band's weight", weight, 0.0..=1.0))?;
        check_range(
            "the sum of the band weights",
            self.weights.iter().sum(),
            0.5..=f32::MAX,
        )?;
        check_range(
            "the longest call in frames",
            self.longest_frames,
            8..=MAX_FRAMES,
        )?;
        check_range(
            "the median call in frames",
            self.median_frames,
            0.5..=self.longest_frames as f64,
        )?;
        check_range("the spread of the calls' lengths", self.spread, 0.1..=10.0)?;
        check_range("the cost of a gap", self.gap_cost, 0.0..=10.0)
    }

    /// The semi-Markov model: a call's first frame, its body and its last frame, in a loop with the
    /// background. Where the path can branch, each way has a probability of a half. The
    /// log-likelihoods add ln 2 to cancel that, so that only the sound decides.
    pub fn model(&self) -> Result<SegmentModel> {
        let one_frame = Duration::ferguson(&[0.0, 1.0], 0.0)?;
        let body = log_normal(self.median_frames, self.spread, 2..self.longest_frames)?;
        let mut builder = SegmentModel::builder();
        let (first, last) =
            builder.chain([one_frame.clone(), body, one_frame].into_iter().enumerate());
        let background = builder.segment(3, Duration::self_loop(2.0)?);
        for from in [Node::Start, last] {
            builder.arc(from, first, 0.5).arc(from, background, 0.5);
        }
        builder
            .arc(background, first, 1.0 - 1e-9)
            .arc(background, Node::End, 1e-9);
        builder.build().map_err(Error::from)
    }

    /// The weighted mean of the bands' ratios of power to noise, in dB from zero up.
    fn level_db(&self, ratios: impl Iterator<Item = f32>) -> f32 {
        let weighted: f32 = ratios
            .zip(&self.weights)
            .map(|(ratio, weight)| ratio.min(1e30) * weight)
            .sum();
        decibels(weighted / self.weights.iter().sum::<f32>()).max(0.0)
    }

    fn trimmed(&self, frames: Range<u64>, heard: &FrameBuffer) -> Range<u64> {
        let level = |frame: &[f32]| {
            let (power, noise) = frame.split_at(self.weights.len());
            self.level_db(power.iter().zip(noise).map(|(power, noise)| power / noise))
        };
        let levels: Vec<f32> = heard.each(frames.clone()).map(level).collect();
        let least = levels.iter().copied().fold(0.0, f32::max) - self.costs.trim_db;
        let is_quiet = |level: &&f32| **level < least;
        let lead = levels.iter().take(SMEAR).take_while(is_quiet).count();
        let tail = levels.iter().rev().take(SMEAR).take_while(is_quiet).count();
        frames.start + lead as u64..frames.end - tail as u64
    }
}

/// One frame's level in a class's bands.
#[derive(Clone, Copy, Debug, Default)]
struct Level {
    over_noise_db: f32,
    over_echo_db: f32,
    /// The mean over the bands of their level in dB. Unlike the mean power, it dips much more between
    /// two calls than when one partial of a call wavers.
    mean_db: f32,
}

/// A [`Finder`] at work on a stream.
#[derive(Debug)]
pub(super) struct Search {
    finder: Finder,
    decoder: ChainDecoder,
    /// Added to each call's log-likelihood, so that a call of the likeliest length pays nothing for it.
    length_credit: f64,
    /// The frame of the stream that the decoder counts from.
    origin: u64,
    /// The next frame to measure.
    next: u64,
    /// The latest levels: those around the frame that is decoded next.
    levels: VecDeque<Level>,
    smoothed: Vec<f32>,
    echo: Echo,
}

impl Search {
    pub fn new(finder: &Finder, model: &SegmentModel, origin: u64) -> Result<Self> {
        let lengths = model.segments()[1]
            .duration
            .pmf_iter()
            .take(finder.longest_frames);
        Ok(Self {
            finder: finder.clone(),
            decoder: ChainDecoder::new(model, [3], 2 * finder.longest_frames as u64 + 500),
            length_credit: -lengths.fold(0.0, f64::max).ln(),
            origin,
            next: origin,
            levels: vec![Level::default(); DIP_FRAMES].into(),
            smoothed: vec![0.0; finder.weights.len()],
            echo: Echo::new(
                finder.weights.len(),
                finder.costs.echo_decay,
                Attack::Instant,
            )?,
        })
    }

    /// No candidate that is still to come starts before this frame.
    pub fn settled(&self) -> u64 {
        self.origin + self.decoder.settled()
    }

    /// Searches the frames that are new in `heard`, and returns the candidates that are certain and whose
    /// context has been heard.
    pub fn advance(&mut self, heard: &FrameBuffer, gate: Gate<'_>) -> Result<Vec<Range<u64>>> {
        let until = heard.frames().end.saturating_sub(CONTEXT).min(gate.known());
        let visits = self.decode(heard, gate, until)?;
        Ok(self.candidates(visits, heard))
    }

    /// Searches to the end of the stream, and returns the remaining candidates.
    pub fn finish(&mut self, heard: &FrameBuffer, gate: Gate<'_>) -> Result<Vec<Range<u64>>> {
        let mut visits = self.decode(heard, gate, heard.frames().end + DIP_FRAMES as u64)?;
        visits.extend(self.decoder.finish()?);
        Ok(self.candidates(visits, heard))
    }

    fn candidates(&self, visits: Vec<ChainVisit>, heard: &FrameBuffer) -> Vec<Range<u64>> {
        let in_stream =
            |ChainVisit { frames, .. }| self.origin + frames.start..self.origin + frames.end;
        visits
            .into_iter()
            .map(|visit| self.finder.trimmed(in_stream(visit), heard))
            .collect()
    }

    fn decode(
        &mut self,
        heard: &FrameBuffer,
        gate: Gate<'_>,
        until: u64,
    ) -> Result<Vec<ChainVisit>> {
        let mut logs = Vec::new();
        while self.next < until {
            let level = match gate.is_open(self.next..self.next + 1) {
                true => self.measure(heard),
                false => Level::default(),
            };
            self.levels.push_back(level);
            self.next += 1;
            if self.levels.len() > 2 * DIP_FRAMES {
                logs.extend(self.log_likelihoods());
                self.levels.pop_front();
            }
        }
        self.decoder
            .push(&DMatrix::from_vec(4, logs.len() / 4, logs))
    }

    fn measure(&mut self, heard: &FrameBuffer) -> Level {
        let now = self.next..self.next + 1;
        let Some(frame) = heard.each(now.clone()).next() else {
            return Level::default();
        };
        let near = heard.each(widened(&now, SMOOTHING));
        let noise = &frame[self.smoothed.len()..];
        let share = (near.len() as f32).recip();
        self.smoothed.fill(0.0);
        for frame in near {
            for (mean, power) in self.smoothed.iter_mut().zip(frame) {
                *mean += share * power;
            }
        }
        let bands = || self.smoothed.iter().zip(noise);
        let echo = self
            .echo
            .push(bands().map(|(power, noise)| power.max(*noise)));
        let weights = &self.finder.weights;
        let sounding = bands()
            .zip(weights)
            .filter(|((power, noise), weight)| power > noise && **weight > 0.0);
        let sum_db: f32 = sounding
            .map(|((power, noise), weight)| weight * decibels(power / noise))
            .sum();
        let echo_share = self.finder.costs.echo_share;
        let over_noise = bands().map(|(power, noise)| power / noise);
        let over_echo =
            (bands().zip(echo)).map(|((power, noise), echo)| power / (noise + echo_share * echo));
        Level {
            mean_db: sum_db / weights.iter().sum::<f32>(),
            over_noise_db: self.finder.level_db(over_noise),
            over_echo_db: self.finder.level_db(over_echo),
        }
    }

    /// The log-likelihoods of the start, the body, the end and the background, for the frame in the
    /// middle of `levels`.
    fn log_likelihoods(&self) -> [f64; 4] {
        let costs = &self.finder.costs;
        let before = self.levels[DIP_FRAMES - EDGE_FRAMES];
        let now = self.levels[DIP_FRAMES];
        let after = self.levels[DIP_FRAMES + EDGE_FRAMES];
        let peak = |first: usize| {
            self.levels
                .range(first..=first + DIP_FRAMES)
                .fold(0.0, |peak: f32, level| peak.max(level.mean_db))
        };
        let dip_db = peak(0).min(peak(DIP_FRAMES)) - now.mean_db;
        let dip = f64::from((dip_db - costs.ripple_db) / costs.full_db).clamp(0.0, 1.0);
        let dip_credit = if self.finder.parts_at_dips {
            costs.dip_credit * dip
        } else {
            0.0
        };
        let sounding =
            f64::from((now.over_echo_db - costs.audible_db) / costs.full_db).clamp(-1.0, 1.0);
        let flatness = |louder: Level| {
            let edge = (louder.over_noise_db - now.over_noise_db) / costs.edge_db;
            f64::from(1.0 - edge.clamp(-1.0, 1.0))
        };
        [
            sounding + dip_credit + self.length_credit + LN_2
                - costs.call_cost
                - costs.flat_start_cost * flatness(after),
            sounding.max(-self.finder.gap_cost),
            sounding - costs.flat_end_cost * flatness(before),
            LN_2,
        ]
    }
}
