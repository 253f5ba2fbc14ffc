//! The pitch from the cross-correlation of neighbouring windows (thesis §4.2.2).

use super::{Estimate, prony::MAX_COST};
use crate::{
    Band, StftSettings,
    filter::{Biquad, FLUSH_PERIOD, Section},
    framer::Framer,
    math::{TINY_POWER, dot},
};

/// Every multiple of the period correlates well. The first peak this close to the best is the period.
const NEARLY_BEST: f32 = 0.85;

/// A peak of the correlation, between whole lags.
#[derive(Debug, Clone, Copy)]
struct Peak {
    lag: f32,
    height: f32,
}

#[derive(Debug, Clone)]
pub(super) struct Correlation {
    band: Band,
    sample_rate: u32,
    /// A band-pass filter. Sound outside the band, such as hum, would raise the correlation at
    /// every lag.
    filters: [Section<1>; 5],
    framer: Framer,
    samples: u64,
}

impl Correlation {
    pub(super) fn new(stft: &StftSettings, band: Band) -> Self {
        let [low, high] = [0.7 * band.low_hz(), 1.4 * band.high_hz()]
            .map(|hz| f64::from(hz) / f64::from(stft.sample_rate));
        Self {
            band,
            sample_rate: stft.sample_rate,
            filters: Biquad::band_pass(low, high).map(|biquad| Section::new([biquad])),
            framer: Framer::new(stft.window, stft.hop),
            samples: 0,
        }
    }

    pub(super) fn push(&mut self, samples: &[f32], sink: &mut dyn FnMut(Estimate)) {
        for &sample in samples {
            let mut signal = [sample.into()];
            self.filters
                .iter_mut()
                .for_each(|filter| filter.step(&mut signal));
            self.samples += 1;
            if self.samples.is_multiple_of(FLUSH_PERIOD) {
                self.filters.iter_mut().for_each(Section::flush);
            }
            self.framer.feed(&[signal[0] as f32], |frame| {
                sink(estimate(frame, self.band, self.sample_rate))
            });
        }
    }

    pub(super) fn finish(&self, sink: &mut dyn FnMut(Estimate)) {
        self.framer
            .clone()
            .finish(|frame| sink(estimate(frame, self.band, self.sample_rate)));
    }
}

/// The pitch of a frame, from the lag at which two windows around its centre agree best.
fn estimate(frame: &[f32], band: Band, sample_rate: u32) -> Estimate {
    let rate = sample_rate as f32;
    let longest = ((rate / band.low_hz()) as usize)
        .saturating_add(2)
        .min(frame.len() / 2);
    let correlations: Vec<f32> = (0..=longest).map(|lag| correlation(frame, lag)).collect();
    // Noise adds small local maxima, so take only the highest point of each run of positive
    // correlations. The run at lag zero is skipped.
    let lags: Vec<usize> = (0..longest).collect();
    let peaks: Vec<Peak> = lags
        .split(|&lag| correlations[lag] <= 0.0)
        .skip(1)
        .filter_map(|stretch| {
            stretch
                .iter()
                .copied()
                .max_by(|&a, &b| correlations[a].total_cmp(&correlations[b]))
        })
        .filter(|&lag| correlations[lag] >= correlations[lag + 1])
        .map(|lag| interpolate(lag, [lag - 1, lag, lag + 1].map(|lag| correlations[lag])))
        .filter(|peak| 1.05 * peak.lag >= rate / band.high_hz())
        .collect();
    let best = peaks.iter().map(|peak| peak.height).fold(0.0, f32::max);
    let mut good = peaks
        .iter()
        .filter(|peak| peak.height >= NEARLY_BEST * best);
    let Some(first) = good.next() else {
        return Estimate {
            pitch_hz: band.low_hz(),
            cost: MAX_COST,
        };
    };
    // A bird's period is only a few samples long, so refine it from the peaks at its multiples.
    let mut period = first.lag;
    for peak in good {
        let periods = (peak.lag / period).round();
        if (peak.lag / period - periods).abs() < 0.2 {
            period = peak.lag / periods;
        }
    }
    Estimate {
        pitch_hz: rate / period,
        cost: (1.0 - first.height).clamp(0.0, MAX_COST),
    }
}

/// The normalised correlation of two windows `lag` apart. They are half a frame long and not one
/// period, as for speech, because a few samples would correlate by chance.
fn correlation(frame: &[f32], lag: usize) -> f32 {
    let length = frame.len() / 2;
    let start = (frame.len() - length - lag) / 2;
    let (early, late) = (&frame[start..][..length], &frame[start + lag..][..length]);
    dot(early, late) / (dot(early, early).sqrt() * dot(late, late).sqrt()).max(TINY_POWER)
}

/// The peak of the cosine through three values. Unlike parabolic interpolation, this is exact for a
/// sinusoid of any frequency.
fn interpolate(lag: usize, [before, at, after]: [f32; 3]) -> Peak {
    let step = ((before + after) / (2.0 * at))
        .clamp(-0.99, 0.999_999)
        .acos();
    let quadrature = (after - before) / (2.0 * step.sin());
    Peak {
        lag: lag as f32 + (quadrature.atan2(at) / step).clamp(-0.5, 0.5),
        height: quadrature.hypot(at).min(1.0),
    }
}
