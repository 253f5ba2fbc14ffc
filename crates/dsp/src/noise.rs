//! The running noise floor of a spectrogram.
//!
//! The floor is a percentile of percentiles. The frames are cut into blocks of about half a second,
//! and a few frames of each, called probes, give the 30th percentile of each bin. The floor is the
//! 30th percentile of those values over the blocks of a longer window, called the span. Both are
//! found by sorting networks that run on all bins at once, and both are corrected for bias, so that
//! the floor of stationary noise is its mean power.

use std::collections::VecDeque;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use crate::{
    RunningPeak, Stft, StftSettings,
    error::{Result, check_count, check_range},
    math::{TINY_POWER, from_decibels, larger, largest, smaller},
};

/// The default span of the noise floor, in seconds.
pub const NOISE_SECONDS: f32 = 10.0;

const PERCENTILE: f32 = 0.3;
/// The number of probes in a block.
const PROBES: usize = 32;
/// The most spectrum values that may be buffered until their floor is known: 1 GiB.
const MAX_WAITING: usize = 1 << 28;
/// The floor is kept within 90 dB of its highest bin, so that an empty band does not look loud.
const MIN_RELATIVE_FLOOR: f32 = 1e-9;
/// In a recording up to this long, a sound that lasts throughout may be one call, so spectral peaks
/// are kept out of the floor.
const CALL_SECONDS: f32 = 3.0;
/// In a recording this long, a sound that lasts throughout is background. Between the two lengths,
/// peaks enter the floor gradually.
const BACKGROUND_SECONDS: f32 = 8.0;
/// Spectral peaks narrower than this may be a call.
const CALL_WIDTH_HZ: f32 = 4000.0;

/// A steady tone, with its vibrato, is narrower than this.
const TONE_WIDTH_HZ: f32 = 1000.0;
/// By chance, the floor of noise in one bin may be this many times that of the spectral valleys
/// beside it.
const HEADROOM: f32 = 4.0;
/// A bin holds a steady tone if its floor is this many times the noise power that its fluctuation
/// implies.
const STEADY_TONE_RATIO: f32 = 20.0;

/// One frame of a [`FlooredStft`].
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Spectrum<'a> {
    /// The power in each bin.
    pub power: &'a [f32],
    /// The mean power of the background in each bin. Always above zero.
    pub noise: &'a [f32],
    /// `noise` without its steady tones, such as a whistle that never ends.
    pub(crate) toneless_noise: &'a [f32],
    /// Whether `noise` may differ from the previous frame's. It does about twice a second.
    pub noise_changed: bool,
}

/// An [`Stft`] whose spectra come with the background noise around them.
///
/// The background is what sounds for more than 70% of the span, the window of time around a frame.
/// With the default of [`NOISE_SECONDS`], a hum or an insect is background and a whistle of six
/// seconds is not. In a recording that is too short to tell them apart, spectral peaks are kept out
/// of the floor. Digital silence is ignored, and the floor scales with the recording's level.
///
/// Frames come out half a span late, and the first ones a whole span late.
#[derive(Debug, Clone)]
pub struct FlooredStft {
    stft: Stft,
    floor: NoiseFloor,
}

impl FlooredStft {
    /// A transform whose floor is taken over `noise_seconds`, from 0.5 to 120.
    pub fn new(settings: StftSettings, noise_seconds: f32) -> Result<Self> {
        Self::check(&settings, noise_seconds)?;
        Ok(Self {
            stft: Stft::new(settings)?,
            floor: NoiseFloor::new(&settings, noise_seconds),
        })
    }

    /// The number of frames between updates of the floor. A transform that starts a multiple of
    /// this many frames into a recording gives the same frames as one from its start, once a span
    /// has passed. The settings must have passed [`StftSettings::check`].
    pub fn block_frames(settings: &StftSettings) -> usize {
        layout(settings, NOISE_SECONDS).0 * PROBES
    }

    pub(crate) fn check(settings: &StftSettings, noise_seconds: f32) -> Result<()> {
        settings.check()?;
        check_range(
            "the noise floor's span in seconds",
            noise_seconds,
            0.5..=120.0,
        )?;
        let (stride, blocks) = layout(settings, noise_seconds);
        let waiting = (stride * PROBES * blocks).saturating_mul(settings.bins());
        check_count(
            "the number of bins × frames in the noise floor's span",
            waiting,
            0..=MAX_WAITING,
        )
    }

    /// Takes the next samples, and calls `sink` with each frame whose floor is now known.
    pub fn push(&mut self, samples: &[f32], mut sink: impl FnMut(Spectrum<'_>)) -> Result<()> {
        self.stft
            .push(samples, |power| self.floor.push(power, &mut sink))
    }

    /// Ends the signal, and calls `sink` with the remaining frames.
    pub fn finish(mut self, mut sink: impl FnMut(Spectrum<'_>)) {
        self.stft.finish(|power| self.floor.push(power, &mut sink));
        self.floor.finish(&mut sink);
    }
}

/// Returns the number of frames from one probe to the next, chosen so that probes are nearly
/// independent, and the number of blocks in a span, which is odd.
fn layout(settings: &StftSettings, span_seconds: f32) -> (usize, usize) {
    let stride = settings
        .frames_in(0.016)
        .max(settings.window.div_ceil(3 * settings.hop));
    (
        stride,
        (settings.frames_in(span_seconds) / (stride * PROBES)) | 1,
    )
}

/// The noise in each bin, as estimated from one block.
#[derive(Debug, Clone, Default)]
struct BlockEstimate {
    noise: Vec<f32>,
    /// The noise power that would make the amplitude vary as much as it does. A steady tone raises
    /// `noise` but not this.
    fluctuation: Vec<f32>,
    /// How many probes were not digital silence.
    probes: usize,
}

impl BlockEstimate {
    /// From a table with a row of `bins` powers for each probe, in which each column is sorted.
    fn new(sorted: &[f32], bins: usize) -> Self {
        let probes = sorted.len() / bins;
        if probes == 0 {
            return Self::default();
        }
        let at = |rank: usize| {
            let expected = exponential_order_statistic(rank, probes).0;
            (&sorted[rank * bins..][..bins], expected)
        };
        let (powers, expected) = at(percentile_rank(probes));
        let ((lows, expected_low), (highs, expected_high)) =
            (at(probes / 8), at(probes - 1 - probes / 8));
        let expected_range = expected_high.sqrt() - expected_low.sqrt();
        let fluctuation = lows.iter().zip(highs).map(|(low, high)| {
            // A few probes can be alike by chance, and would make noise look like a tone.
            if probes < 8 {
                f32::INFINITY
            } else {
                ((high.sqrt() - low.sqrt()) / expected_range).powi(2)
            }
        });
        Self {
            noise: powers.iter().map(|power| power / expected).collect(),
            fluctuation: fluctuation.collect(),
            probes,
        }
    }
}

#[derive(Debug, Clone)]
struct NoiseFloor {
    level: Level,
    bins: usize,
    stride: usize,
    span_blocks: usize,
    probe_seconds: f32,
    call_radius_bins: usize,
    tone_radius_bins: usize,
    lobe_bins: usize,
    /// The spectra of the block being filled.
    filling: Vec<f32>,
    /// Full blocks whose floor is not yet known.
    waiting: VecDeque<Vec<f32>>,
    estimates: VecDeque<BlockEstimate>,
    rows: Vec<f32>,
}

impl NoiseFloor {
    fn new(settings: &StftSettings, span_seconds: f32) -> Self {
        let (stride, span_blocks) = layout(settings, span_seconds);
        let lobe_bins = 2 * settings.fft_size / settings.window;
        let radius = |width_hz: f32| {
            ((width_hz / 2.0 / settings.bin_hz()) as usize)
                .clamp(2 * lobe_bins, settings.bins().max(2 * lobe_bins))
        };
        Self {
            level: Level::new(),
            bins: settings.bins(),
            stride,
            span_blocks,
            probe_seconds: settings.time_of(stride) as f32,
            call_radius_bins: radius(CALL_WIDTH_HZ),
            tone_radius_bins: radius(TONE_WIDTH_HZ),
            lobe_bins,
            filling: Vec::new(),
            waiting: VecDeque::new(),
            estimates: VecDeque::new(),
            rows: Vec::new(),
        }
    }

    fn push(&mut self, power: &[f32], sink: &mut impl FnMut(Spectrum<'_>)) {
        self.filling.extend_from_slice(power);
        if self.filling.len() < self.stride * PROBES * self.bins {
            return;
        }
        self.close_block();
        if self.estimates.len() > self.span_blocks {
            self.estimates.pop_front();
        }
        if self.estimates.len() == self.span_blocks {
            self.release(self.span_blocks / 2, sink);
        }
    }

    fn finish(&mut self, sink: &mut impl FnMut(Spectrum<'_>)) {
        self.close_block();
        self.release(0, sink);
    }

    fn close_block(&mut self) {
        let block = std::mem::take(&mut self.filling);
        self.rows.clear();
        for (index, group) in block.chunks(self.stride * self.bins).enumerate() {
            // The probe's place within each stride is pseudo-random, so that the probes cannot keep
            // in step with a trill.
            let choice = ((index as u32).wrapping_mul(0x9E37_79B9) >> 16) as usize
                % (group.len() / self.bins);
            let probe = &group[choice * self.bins..][..self.bins];
            if largest(probe) > TINY_POWER {
                self.rows.extend_from_slice(probe);
            }
        }
        self.sort(self.bins);
        self.estimates
            .push_back(BlockEstimate::new(&self.rows, self.bins));
        self.waiting.push_back(block);
    }

    /// Passes all but the newest `keep` blocks to `sink`, with the floor of the current span.
    fn release(&mut self, keep: usize, sink: &mut impl FnMut(Spectrum<'_>)) {
        let [noise, toneless] = self.floors();
        let mut noise_changed = true;
        for mut block in self.waiting.drain(..self.waiting.len() - keep) {
            for power in block.chunks_exact(self.bins) {
                sink(Spectrum {
                    power,
                    noise: &noise,
                    toneless_noise: &toneless,
                    noise_changed,
                });
                noise_changed = false;
            }
            block.clear();
            self.filling = block;
        }
    }

    /// The floor of the current span, with and without its steady tones.
    fn floors(&mut self) -> [Vec<f32>; 2] {
        let fullest = self
            .estimates
            .iter()
            .map(|estimate| estimate.probes)
            .max()
            .unwrap_or(0);
        self.rows.clear();
        for estimate in self
            .estimates
            .iter()
            .filter(|estimate| 2 * estimate.probes > fullest)
        {
            self.rows
                .extend(estimate.noise.iter().chain(&estimate.fluctuation));
        }
        let count = self.sort(2 * self.bins);
        if count == 0 {
            return [vec![TINY_POWER; self.bins], vec![TINY_POWER; self.bins]];
        }
        let (mean, deviation) = exponential_order_statistic(percentile_rank(fullest), fullest);
        let scale = gamma_order_statistic(percentile_rank(count), count, deviation / mean).recip();
        let row =
            |rank: usize| self.rows[2 * rank * self.bins..][..2 * self.bins].split_at(self.bins);
        let rough: Vec<f32> = row(percentile_rank(count))
            .0
            .iter()
            .map(|noise| noise * scale)
            .collect();
        let mut noise = smooth(&rough);

        let mut toneless = noise.clone();
        cap(
            &mut toneless,
            &without_peaks(&rough, self.tone_radius_bins),
            HEADROOM,
        );
        // Low tones lie too close to hum and to each other to show as spectral peaks, so they are
        // recognised by how little their power fluctuates.
        let steady = rough
            .iter()
            .zip(row(count / 2).1)
            .map(|(&noise, &fluctuation)| {
                if STEADY_TONE_RATIO * fluctuation < noise {
                    fluctuation
                } else {
                    f32::INFINITY
                }
            });
        cap(&mut toneless, &running_minimum(steady, self.lobe_bins), 1.0);

        let probes: usize = self.estimates.iter().map(|estimate| estimate.probes).sum();
        let sounding_seconds = probes as f32 * self.probe_seconds;
        // If the user chose a short span and it is full, waiting longer would tell no more.
        let span_is_full = probes >= self.span_blocks * PROBES;
        if sounding_seconds < BACKGROUND_SECONDS && !span_is_full {
            let allowance = from_decibels(6.0 * (sounding_seconds - CALL_SECONDS).max(0.0));
            cap(
                &mut noise,
                &without_peaks(&rough, self.call_radius_bins),
                HEADROOM * allowance,
            );
            cap(&mut noise, &toneless, allowance);
            cap(&mut toneless, &noise, 1.0);
        }
        let lowest = larger(MIN_RELATIVE_FLOOR * largest(&noise), TINY_POWER);
        [noise, toneless].map(|floor| {
            floor
                .into_iter()
                .map(|power| larger(power, lowest))
                .collect()
        })
    }

    /// Sorts each column of `self.rows`, and returns how many rows there are.
    fn sort(&mut self, width: usize) -> usize {
        dispatch!(self.level, simd => sort_rows(simd, &mut self.rows, width));
        self.rows.len() / width
    }
}

fn cap(values: &mut [f32], limits: &[f32], factor: f32) {
    for (value, limit) in values.iter_mut().zip(limits) {
        *value = smaller(*value, factor * limit);
    }
}

fn percentile_rank(count: usize) -> usize {
    (PERCENTILE * count as f32) as usize
}

/// The mean and standard deviation of the order statistic at `rank` among `count` draws from a unit
/// exponential. The power of Gaussian noise in a bin has that distribution.
fn exponential_order_statistic(rank: usize, count: usize) -> (f32, f32) {
    let steps = (0..=rank).map(|below| ((count - below) as f32).recip());
    (
        steps.clone().sum(),
        steps.map(|step| step * step).sum::<f32>().sqrt(),
    )
}

/// The approximate order statistic at `rank` among `count` gamma draws with a mean of one and this
/// standard deviation, by the Wilson-Hilferty transformation.
fn gamma_order_statistic(rank: usize, count: usize, deviation: f32) -> f32 {
    let normal_score = ((rank + 1) as f32 / (count - rank) as f32).ln() / 1.6;
    (1.0 - deviation * deviation / 9.0 + normal_score * deviation / 3.0).powi(3)
}

/// Sorts every column of a table with Batcher's merge exchange, whose comparisons do not depend on the data.
#[simd]
fn sort_rows<S: Simd>(_: S, table: &mut [f32], width: usize) {
    let count = table.len() / width;
    let top = count.next_power_of_two() / 2;
    let mut bit = top;
    while bit > 0 {
        let (mut merge, mut wanted, mut distance) = (top, 0, bit);
        while merge >= bit {
            for row in (0..count - distance).filter(|row| row & bit == wanted) {
                let (low, high) = table[row * width..].split_at_mut(distance * width);
                for (low, high) in low[..width].iter_mut().zip(high) {
                    // Powers are not negative, so they sort as their bit patterns do. On floats the
                    // compiler would use slow masked stores.
                    let (a, b) = (low.to_bits(), high.to_bits());
                    (*low, *high) = (f32::from_bits(a.min(b)), f32::from_bits(a.max(b)));
                }
            }
            (distance, merge, wanted) = (merge - bit, merge / 2, bit);
        }
        bit /= 2;
    }
}

/// Averages each bin with its neighbours. The DC and Nyquist bins have another distribution, and
/// stay as they are.
fn smooth(values: &[f32]) -> Vec<f32> {
    let mut smoothed = values.to_vec();
    for (out, near) in smoothed[1..].iter_mut().zip(values.windows(3)) {
        *out = 0.25 * (near[0] + near[2]) + 0.5 * near[1];
    }
    smoothed
}

/// Cuts off the peaks narrower than twice `radius`, and keeps slopes: a morphological opening.
fn without_peaks(values: &[f32], radius: usize) -> Vec<f32> {
    // The padding lets a slope run up to either end, as wind does towards 0 Hz.
    let padding = || std::iter::repeat_n(f32::INFINITY, radius);
    let lows = running_minimum(
        padding().chain(values.iter().copied()).chain(padding()),
        radius,
    );
    RunningPeak::of(&lows, radius)[radius..][..values.len()].to_vec()
}

fn running_minimum(values: impl Iterator<Item = f32>, radius: usize) -> Vec<f32> {
    let negated: Vec<f32> = values.map(|value| -value).collect();
    RunningPeak::of(&negated, radius)
        .iter()
        .map(|value| -value)
        .collect()
}
