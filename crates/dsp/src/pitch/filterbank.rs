//! Adaptive least squares as the thesis describes it (§2.2.2): sample by sample, on the outputs of
//! band-pass filters. The bands run side by side in SIMD lanes.

use std::f64::consts::TAU;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use super::{
    Estimate, PitchSettings,
    prony::{MAX_COST, Sums, wide_bands},
};
use crate::{
    Band,
    filter::{Biquad, FLUSH_PERIOD, Section, flush},
    math::LANES,
};

/// A band is considered only if it has this fraction of the strongest band's energy.
const MIN_SHARE: f64 = 0.01;
/// Only bands below this, and below an eighth of the sampling rate, are fed the rectified signal.
const RECTIFIER_HZ: f64 = 1500.0;
/// The sums are smoothed by this many one-pole filters in a row, which make a bell-shaped window.
const POLES: usize = 3;

/// How one band is filtered and fed.
#[derive(Debug, Clone, Copy)]
struct Design {
    edges_hz: [f32; 2],
    biquads: [Biquad; 5],
    rectified: bool,
    /// The filters' delay in the middle of the band, in samples.
    delay: usize,
}

/// The bands that run together in one SIMD vector.
#[derive(Debug, Clone)]
struct Group {
    designs: [Design; LANES],
    sections: [Section<LANES>; 5],
    /// The last two outputs, newest first.
    previous: [[f64; LANES]; 2],
    /// Σ x², Σ x d and Σ d² (see `prony`), after each stage of smoothing.
    sums: [[[f64; LANES]; 3]; POLES],
}

#[derive(Debug, Clone)]
pub(super) struct FilterbankAls {
    level: Level,
    hop: u64,
    hz_per_radian: f32,
    lowest_hz: f32,
    groups: Vec<Group>,
    /// The low-pass before the rectifier, which keeps its harmonics from aliasing.
    low_pass: [Section<1>; 3],
    /// A ring buffer of the latest samples, plain and rectified. A band whose filters have a short
    /// delay reads further back in it, so that every band's output is `filter_delay` samples late.
    history: Vec<[f64; 2]>,
    filter_delay: usize,
    smoothing: f64,
    /// The total delay from a sample to its estimate, in samples.
    delay: u64,
    samples: u64,
}

impl FilterbankAls {
    pub(super) fn new(settings: &PitchSettings, band: Band, rectify: bool) -> Self {
        let rate = f64::from(settings.sample_rate);
        let window = f64::from(settings.window_seconds) * rate;
        let rectifier_cutoff = (f64::from(band.high_hz()).min(RECTIFIER_HZ) / rate).min(1.0 / 8.0);
        let low_pass = Biquad::low_pass(rectifier_cutoff);
        let design = |edges_hz: [f32; 2]| {
            let [low, high] = edges_hz.map(|hz| f64::from(hz) / rate);
            let biquads = Biquad::band_pass(low, high);
            let rectified = rectify && high <= rectifier_cutoff;
            let path = biquads.iter().chain(low_pass.iter().filter(|_| rectified));
            let delay: f64 = path
                .map(|biquad| biquad.delay((low.max(high / 3.0) * high).sqrt()))
                .sum();
            Design {
                edges_hz,
                biquads,
                rectified,
                delay: delay.clamp(0.0, window).round() as usize,
            }
        };
        let designs: Vec<Design> = wide_bands(band).into_iter().map(design).collect();
        let filter_delay = designs.iter().map(|design| design.delay).max().unwrap_or(0);
        let groups = designs.chunks(LANES).map(|designs| {
            // Spare lanes repeat a band.
            let designs: [Design; LANES] =
                std::array::from_fn(|lane| designs[lane % designs.len()]);
            Group {
                sections: std::array::from_fn(|section| {
                    Section::new(designs.map(|design| design.biquads[section]))
                }),
                designs,
                previous: Default::default(),
                sums: Default::default(),
            }
        });
        // The smoothing window gets the standard deviation of a squared Hann window, which is 0.14
        // of its length.
        let pole_delay = 0.14 * window / (POLES as f64).sqrt();
        Self {
            level: Level::new(),
            hop: settings.hop as u64,
            hz_per_radian: (rate / TAU) as f32,
            lowest_hz: band.low_hz(),
            groups: groups.collect(),
            low_pass: low_pass.map(|biquad| Section::new([biquad])),
            history: vec![[0.0; 2]; (filter_delay + 1).next_power_of_two()],
            filter_delay,
            smoothing: (1.0 + pole_delay).recip(),
            delay: filter_delay as u64 + 1 + (POLES as f64 * pole_delay).round() as u64,
            samples: 0,
        }
    }

    pub(super) fn push(&mut self, samples: &[f32], sink: &mut dyn FnMut(Estimate)) {
        dispatch!(self.level, simd => run(simd, self, samples, sink));
    }

    pub(super) fn finish(&mut self, sink: &mut dyn FnMut(Estimate)) {
        self.push(&vec![0.0; self.delay as usize], sink);
    }

    #[inline(always)]
    fn step(&mut self, sample: f64) {
        let (now, mask) = (self.samples as usize, self.history.len() - 1);
        let mut low = [sample];
        for section in &mut self.low_pass {
            section.step(&mut low);
        }
        // Doubling restores a sinusoid's amplitude.
        self.history[now & mask] = [sample, 2.0 * low[0].max(0.0)];

        for group in &mut self.groups {
            let mut signals = [0.0; LANES];
            for (signal, design) in signals.iter_mut().zip(&group.designs) {
                let then = now.wrapping_sub(self.filter_delay - design.delay);
                *signal = self.history[then & mask][usize::from(design.rectified)];
            }
            for section in &mut group.sections {
                section.step(&mut signals);
            }
            let [middle, oldest] = group.previous;
            group.previous = [signals, middle];
            let mut terms = [[0.0; LANES]; 3];
            for (lane, x) in middle.into_iter().enumerate() {
                let d = x - 0.5 * (signals[lane] + oldest[lane]);
                [terms[0][lane], terms[1][lane], terms[2][lane]] = [x * x, x * d, d * d];
            }
            for sums in &mut group.sums {
                for (sum, term) in sums
                    .as_flattened_mut()
                    .iter_mut()
                    .zip(terms.as_flattened_mut())
                {
                    *sum += self.smoothing * (*term - *sum);
                    *term = *sum;
                }
            }
        }
    }

    fn flush(&mut self) {
        self.low_pass.iter_mut().for_each(Section::flush);
        for group in &mut self.groups {
            group.sections.iter_mut().for_each(Section::flush);
            flush(group.sums.as_flattened_mut().as_flattened_mut());
        }
    }

    /// The fit of lowest cost, among the bands that have enough energy and whose fitted frequency
    /// lies within them.
    fn estimate(&self) -> Estimate {
        let bands = self.groups.iter().flat_map(|group| {
            (0..LANES).map(|lane| {
                (
                    group.sums[POLES - 1].map(|sums| sums[lane]),
                    group.designs[lane].edges_hz,
                )
            })
        });
        let strongest = bands.clone().map(|(sums, _)| sums[0]).fold(0.0, f64::max);
        let mut best = Estimate {
            pitch_hz: self.lowest_hz,
            cost: MAX_COST,
        };
        for (sums, [low, high]) in bands.filter(|(sums, _)| sums[0] > MIN_SHARE * strongest) {
            if let Some(fit) = Sums(sums.map(|sum| sum as f32)).fit(0.0) {
                let pitch_hz = fit.frequency * self.hz_per_radian;
                if fit.cost < best.cost && (0.9 * low..1.1 * high).contains(&pitch_hz) {
                    best = Estimate {
                        pitch_hz,
                        cost: fit.cost,
                    };
                }
            }
        }
        best
    }
}

#[simd]
fn run<S: Simd>(_: S, bank: &mut FilterbankAls, samples: &[f32], sink: &mut dyn FnMut(Estimate)) {
    let mut due = bank.delay
        + bank
            .samples
            .saturating_sub(bank.delay)
            .next_multiple_of(bank.hop);
    for &sample in samples {
        bank.step(sample.into());
        if bank.samples == due {
            sink(bank.estimate());
            due += bank.hop;
        }
        bank.samples += 1;
        if bank.samples.is_multiple_of(FLUSH_PERIOD) {
            bank.flush();
        }
    }
}
