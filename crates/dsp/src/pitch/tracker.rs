//! The streaming pitch tracker: one front end, and a choice of estimators.

use std::collections::VecDeque;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use super::{
    Estimate, PitchMethod, PitchSettings, Tracks, VOLUME_FLOOR_DB,
    als::NOISE_COST,
    estimator::Estimator,
    foreground::{Foreground, Levels},
};
use crate::{
    Band, FlooredStft, Result, RunningPeak, Spectrum,
    math::{TINY_POWER, decibels},
};

/// Turns blocks of samples into [`Tracks`], however the blocks are cut.
///
/// Frame k is centred on sample k × hop, and n samples give ⌈n / hop⌉ frames. They come out as
/// late as the noise floor and the running maximum need: by default about 7 s, and 12 s at first.
///
/// ```
/// use birdsong_dsp::{PitchSettings, PitchTracker, synthesise};
///
/// let song = synthesise(&[2000.0, 4000.0], &[0.5, 0.5], 1.0, 24_000)?;
/// let mut tracker = PitchTracker::new(PitchSettings::birds(24_000))?;
/// let mut pitch_hz = Vec::new();
/// for block in song.chunks(4096) {
///     pitch_hz.extend(tracker.push(block)?.pitch_hz);
/// }
/// pitch_hz.extend(tracker.finish().pitch_hz);
/// assert!((pitch_hz[100] - 3000.0).abs() < 2.0);
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct PitchTracker {
    stft: FlooredStft,
    peak: RunningPeak,
    analysis: Analysis,
    samples: u64,
    frames: u64,
}

impl PitchTracker {
    /// Checks the settings and starts a stream.
    pub fn new(settings: PitchSettings) -> Result<Self> {
        settings.check()?;
        let stft = settings.stft();
        let band = settings.band.cut_to(settings.sample_rate)?;
        let steps = stft.hop / settings.hop;
        let estimator = Estimator::new(&settings, band);
        Ok(Self {
            stft: FlooredStft::new(stft, settings.noise_seconds)?,
            peak: RunningPeak::new(stft.frames_in(settings.peak_seconds)),
            analysis: Analysis {
                settings,
                band,
                level: Level::new(),
                foreground: Foreground::new(&stft, band),
                waiting: VecDeque::new(),
                levels: Queue::new(steps),
                estimates: Queue::new(if estimator.runs_at_track_rate() {
                    1
                } else {
                    steps
                }),
                estimator,
            },
            samples: 0,
            frames: 0,
        })
    }

    /// Takes the next samples and returns the frames that are now complete, often none.
    pub fn push(&mut self, samples: &[f32]) -> Result<Tracks> {
        self.stft.push(samples, |spectrum| {
            self.analysis.add(spectrum, &mut self.peak)
        })?;
        self.analysis
            .estimator
            .push_samples(samples, &mut self.analysis.estimates.sink());
        self.samples += samples.len() as u64;
        let tracks = self.analysis.take(usize::MAX);
        self.frames += tracks.len() as u64;
        Ok(tracks)
    }

    /// Ends the signal and returns the remaining frames.
    pub fn finish(mut self) -> Tracks {
        self.stft
            .finish(|spectrum| self.analysis.add(spectrum, &mut self.peak));
        self.peak
            .finish()
            .for_each(|peak| self.analysis.complete(peak));
        self.analysis
            .estimator
            .finish(&mut self.analysis.estimates.sink());
        self.analysis.levels.finish();
        self.analysis.estimates.finish();
        let total = self.samples.div_ceil(self.analysis.settings.hop as u64);
        self.analysis.take((total - self.frames) as usize)
    }
}

impl PitchSettings {
    /// The tracks of a whole signal.
    pub fn analyse(&self, samples: &[f32]) -> Result<Tracks> {
        let mut tracker = PitchTracker::new(*self)?;
        let mut tracks = tracker.push(samples)?;
        tracks.append(&tracker.finish());
        Ok(tracks)
    }
}

#[derive(Debug, Clone)]
struct Analysis {
    settings: PitchSettings,
    band: Band,
    level: Level,
    foreground: Foreground,
    estimator: Estimator,
    /// Frames whose running peak is not yet known.
    waiting: VecDeque<Levels>,
    /// The tracks `volume`, `snr_db`, `spread_hz` and `volume_db`.
    levels: Queue<4>,
    /// Pitch and cost.
    estimates: Queue<2>,
}

#[simd]
fn measure<S: Simd>(_: S, analysis: &mut Analysis, spectrum: Spectrum<'_>) -> Levels {
    let levels = analysis.foreground.update(spectrum);
    analysis
        .estimator
        .push_spectrum(&analysis.foreground, &mut analysis.estimates.sink());
    levels
}

impl Analysis {
    fn add(&mut self, spectrum: Spectrum<'_>, peak: &mut RunningPeak) {
        let levels = dispatch!(self.level, simd => measure(simd, self, spectrum));
        self.waiting.push_back(levels);
        if let Some(peak) = peak.push(levels.power) {
            self.complete(peak);
        }
    }

    fn complete(&mut self, peak_power: f32) {
        let Some(Levels {
            power,
            power_with_tones,
            snr_db,
            spread_hz,
        }) = self.waiting.pop_front()
        else {
            return;
        };
        let volume_db = decibels(power / peak_power.max(TINY_POWER)).clamp(VOLUME_FLOOR_DB, 0.0);
        let volume_power = if self.settings.steady_tones {
            power_with_tones
        } else {
            power
        };
        self.levels
            .push([(2.0 * volume_power).sqrt(), snr_db, spread_hz, volume_db]);
    }

    fn take(&mut self, most: usize) -> Tracks {
        let count = self.levels.len().min(self.estimates.len()).min(most);
        let [volume, snr_db, spread_hz, volume_db] = self.levels.take(count);
        let [mut pitch_hz, mut cost] = self.estimates.take(count);
        // A pitch of zero would have no logarithm.
        let (low, high) = (self.band.low_hz().max(1.0), self.band.high_hz());
        let is_strict = self.settings.method == PitchMethod::HarmonicAls;
        for (hz, cost) in pitch_hz.iter_mut().zip(&mut cost) {
            // A tone just outside the band leaks into it, and would look like a voiced pitch at the
            // band's edge.
            if is_strict && !(low..=high).contains(hz) {
                *cost = cost.max(NOISE_COST);
            }
            *hz = hz.clamp(low, high);
        }
        Tracks {
            pitch_hz,
            volume,
            cost,
            snr_db,
            spread_hz,
            volume_db,
        }
    }
}

/// `N` tracks that have not been returned yet. Each row that is pushed adds `steps` frames,
/// interpolated linearly from the row before.
#[derive(Debug, Clone)]
struct Queue<const N: usize> {
    steps: usize,
    latest: Option<[f32; N]>,
    rows: VecDeque<[f32; N]>,
}

impl Queue<2> {
    fn sink(&mut self) -> impl FnMut(Estimate) {
        |estimate| self.push([estimate.pitch_hz, estimate.cost])
    }
}

impl<const N: usize> Queue<N> {
    fn new(steps: usize) -> Self {
        Self {
            steps,
            latest: None,
            rows: VecDeque::new(),
        }
    }

    fn len(&self) -> usize {
        self.rows.len()
    }

    fn push(&mut self, next: [f32; N]) {
        let Some(from) = self.latest.replace(next) else {
            return;
        };
        for step in 0..self.steps {
            let share = step as f32 / self.steps as f32;
            self.rows.push_back(std::array::from_fn(|track| {
                from[track] + share * (next[track] - from[track])
            }));
        }
    }

    fn finish(&mut self) {
        if let Some(latest) = self.latest {
            self.push(latest);
        }
    }

    fn take(&mut self, count: usize) -> [Vec<f32>; N] {
        let tracks =
            std::array::from_fn(|track| self.rows.range(..count).map(|row| row[track]).collect());
        self.rows.drain(..count);
        tracks
    }
}
