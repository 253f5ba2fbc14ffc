//! Acoustic measures of marked sounds. `docs/repertoire.md` sets them beside other programs'.

use std::collections::VecDeque;
use std::ops::Range;

use birdsong_dsp::{PitchSettings, PitchTracker, Stft, StftSettings, Tracks, VOICED_COST};
use birdsong_io::{Band, Segment};
use nalgebra::{DMatrixView, DVector};

use crate::corpus::marked_frames::frames_of;
use crate::error::{Result, check_range};
use crate::sort::sort_ascending;
use crate::sound::frame_buffer::FrameBuffer;

/// A longer sound is refused, since its spectrogram is held in memory.
const MAX_SECONDS: f64 = 600.0;
/// The frequency limits are where the mean spectrum falls to this share of its peak: 20 dB.
const LIMIT_SHARE: f32 = 0.01;
/// A frame has a dominant frequency if it has this share of the loudest frame's power: 15% of
/// its amplitude.
const DOMINANT_SHARE: f32 = 0.15 * 0.15;
/// A pitch further than this ratio from the median is another harmonic's, or another sound's.
const MAX_PITCH_RATIO: f64 = 1.5;

/// The measures of one sound. Those of its spectrum are missing if it is digital silence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Acoustics {
    /// The sound's times and label.
    pub segment: Segment,
    /// The seconds until the next sound starts, if there is one.
    pub gap: Option<f64>,
    /// The median fundamental of its voiced frames, weighted by their power.
    pub pitch_hz: Option<f64>,
    /// The standard deviation of the fundamental over its mean, with the same weights, among the
    /// frames within a factor of 1.5 of the median.
    pub pitch_cv: Option<f64>,
    /// The share of its frames that are voiced.
    pub voiced: f64,
    /// The measures of its spectrogram.
    pub spectral: Option<SpectralMeasures>,
    /// Whether it has no pitch, and is strongest at an edge of the band. The frequencies of its
    /// spectrum then describe the edge, and not the sound.
    pub is_outside_band: bool,
}

/// The measures of a sound's spectrogram, as recorded, within the band that is listened to.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SpectralMeasures {
    /// The lowest and highest frequency at which the mean spectrum is within 20 dB of its peak.
    pub limits: Band,
    /// The frequency of that peak.
    pub peak_hz: f64,
    /// The centre of gravity of the mean power spectrum.
    pub mean_hz: f64,
    /// The mean power, in dB relative to a mean square of one.
    pub level_db: f64,
    /// The mean over frames of the natural logarithm of the spectrum's geometric mean over its
    /// arithmetic mean: −0.58 for white noise, and far lower for a tone.
    pub wiener_entropy: f64,
    /// The sum of the steps of the dominant frequency, over its range: 1 for a sweep or a steady tone.
    pub modulation_index: f64,
}

/// Measures the marked sounds of a stream of any length.
///
/// ```
/// use birdsong::dsp::{PitchSettings, synthesise};
/// use birdsong::events::SoundMeter;
/// use birdsong::io::Segment;
///
/// let whistle = synthesise(&[3000.0; 100], &[0.5; 100], 200.0, 24_000)?;
/// let marks = vec![Segment::new(0.1, 0.4, "whistle")];
/// let mut meter = SoundMeter::new(PitchSettings::birds(24_000), marks)?;
/// meter.push(&whistle)?;
/// assert!((meter.finish()[0].pitch_hz.unwrap() - 3000.0).abs() < 1.0);
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Debug)]
pub struct SoundMeter {
    tracker: PitchTracker,
    stft: Stft,
    frames: Frames,
}

#[derive(Debug)]
struct Frames {
    stft: StftSettings,
    band: birdsong_dsp::Band,
    bins: Range<usize>,
    /// The power in each of those bins.
    spectra: FrameBuffer,
    /// The pitch, and its weight: the power if the frame is voiced, and else zero.
    pitches: FrameBuffer,
    waiting: VecDeque<Segment>,
    measured: Vec<Acoustics>,
}

impl SoundMeter {
    /// The spectrogram has the band, window and hop of `settings` too. A sound may last ten minutes.
    pub fn new(settings: PitchSettings, mut sounds: Vec<Segment>) -> Result<Self> {
        for sound in &sounds {
            check_range("a sound's start in seconds", sound.start, 0.0..=1e9)?;
            check_range(
                "a sound's length in seconds",
                sound.duration(),
                0.0..=MAX_SECONDS,
            )?;
        }
        sort_ascending(&mut sounds, |sound| sound.start);
        let tracker = PitchTracker::new(settings)?;
        let (rate, hop_seconds) = (settings.sample_rate, settings.frame_rate().recip());
        let stft = StftSettings::from_seconds(rate, settings.window_seconds.into(), hop_seconds);
        let bins = stft.bins_in(settings.band);
        let frames = Frames {
            stft,
            band: settings.band,
            spectra: FrameBuffer::new(bins.len(), 0),
            bins,
            pitches: FrameBuffer::new(2, 0),
            waiting: sounds.into(),
            measured: Vec::new(),
        };
        Ok(Self {
            tracker,
            stft: Stft::new(stft)?,
            frames,
        })
    }

    /// Takes the next samples.
    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        self.stft
            .push(samples, |power| self.frames.push_spectrum(power))?;
        self.frames.push_tracks(&self.tracker.push(samples)?);
        self.frames.measure_until(self.frames.pitches.frames().end);
        Ok(())
    }

    /// Ends the stream, and gives the measures of every sound in order of their starts.
    pub fn finish(mut self) -> Vec<Acoustics> {
        self.stft.finish(|power| self.frames.push_spectrum(power));
        self.frames.push_tracks(&self.tracker.finish());
        self.frames.measure_until(u64::MAX);
        self.frames.measured
    }
}

impl Frames {
    fn push_spectrum(&mut self, power: &[f32]) {
        self.spectra
            .extend(power[self.bins.clone()].iter().copied());
    }

    fn push_tracks(&mut self, tracks: &Tracks) {
        for frame in 0..tracks.len() {
            // Every method holds a pitch from outside the band at the band's edge.
            let is_held =
                [self.band.low_hz(), self.band.high_hz()].contains(&tracks.pitch_hz[frame]);
            let voiced = f32::from(tracks.cost[frame] < VOICED_COST && !is_held);
            self.pitches.extend([
                tracks.pitch_hz[frame],
                voiced * tracks.volume[frame].powi(2),
            ]);
        }
    }

    fn measure_until(&mut self, end: u64) {
        let frame_rate = self.stft.frame_rate();
        while let Some(frames) = self.waiting.front().map(|next| frames_of(next, frame_rate)) {
            if frames.end > end {
                return self.forget_before(frames.start.min(end));
            }
            if let Some(segment) = self.waiting.pop_front() {
                self.measured.push(self.measure(segment, frames));
            }
        }
        self.forget_before(end);
    }

    fn forget_before(&mut self, frame: u64) {
        self.spectra.forget_before(frame);
        self.pitches.forget_before(frame);
    }

    fn measure(&self, segment: Segment, frames: Range<u64>) -> Acoustics {
        let pitches = self.pitches.each(frames.clone());
        let total = pitches.len().max(1) as f64;
        let voiced = pitches.filter(|frame| frame[1] > 0.0);
        let mut voiced = Vec::from_iter(voiced.map(|frame| [frame[0], frame[1]].map(f64::from)));
        let pitch_hz = weighted_median(&mut voiced);
        let spectral = self.spectral(self.spectra.view(frames));
        let edges = [self.hz(0), self.hz(self.bins.len() - 1)];
        let peaks_at_edge = spectral.is_some_and(|spectrum| edges.contains(&spectrum.peak_hz));
        Acoustics {
            gap: self.waiting.front().map(|next| next.start - segment.end),
            segment,
            pitch_hz,
            pitch_cv: pitch_hz.map(|median| variation(&voiced, median)),
            voiced: voiced.len() as f64 / total,
            spectral,
            is_outside_band: pitch_hz.is_none() && peaks_at_edge,
        }
    }

    /// The frequency of a bin, counted from the first in the band.
    fn hz(&self, bin: usize) -> f64 {
        (self.bins.start + bin) as f64 * f64::from(self.stft.bin_hz())
    }

    fn spectral(&self, spectra: DMatrixView<'_, f32>) -> Option<SpectralMeasures> {
        let powers = spectra.row_sum();
        let loudest = powers
            .iter()
            .copied()
            .reduce(f32::max)
            .filter(|&power| power > 0.0)?;
        let mean: DVector<f32> = spectra.column_mean();
        let (peak, top) = mean.argmax();
        let is_within = |&power: &f32| power >= LIMIT_SHARE * top;
        let moment: f64 = (mean.iter().enumerate())
            .map(|(bin, &power)| self.hz(bin) * f64::from(power))
            .sum();

        let frames = || spectra.column_iter().zip(powers.iter().copied());
        let sounding = frames().filter(|&(_, power)| power > 0.0);
        let entropies = Vec::from_iter(sounding.map(|(frame, _)| wiener_entropy(frame.as_slice())));
        let loud = frames().filter(|&(_, power)| power >= DOMINANT_SHARE * loudest);
        let dominant = Vec::from_iter(loud.map(|(frame, _)| frame.argmax().0));
        let steps: usize = dominant
            .windows(2)
            .map(|pair| pair[0].abs_diff(pair[1]))
            .sum();
        let range = dominant.iter().max()? - dominant.iter().min()?;
        Some(SpectralMeasures {
            limits: Band {
                low_hz: self.hz(mean.as_slice().iter().position(is_within)?),
                high_hz: self.hz(mean.as_slice().iter().rposition(is_within)?),
            },
            peak_hz: self.hz(peak),
            mean_hz: moment / f64::from(mean.sum()),
            level_db: 10.0 * f64::from(mean.sum()).log10(),
            wiener_entropy: entropies.iter().sum::<f64>() / entropies.len() as f64,
            modulation_index: steps.max(1) as f64 / range.max(1) as f64,
        })
    }
}

fn wiener_entropy(spectrum: &[f32]) -> f64 {
    let powers = || {
        spectrum
            .iter()
            .map(|&power| f64::from(power.max(f32::MIN_POSITIVE)))
    };
    let bins = spectrum.len() as f64;
    powers().map(f64::ln).sum::<f64>() / bins - (powers().sum::<f64>() / bins).ln()
}

/// Sorts pairs of a value and its weight, and gives the value with half of the weight up to it.
fn weighted_median(pairs: &mut [[f64; 2]]) -> Option<f64> {
    sort_ascending(pairs, |&[value, _]| value);
    let mut left = pairs.iter().map(|[_, weight]| weight).sum::<f64>() / 2.0;
    pairs.iter().find_map(|&[value, weight]| {
        left -= weight;
        (left <= 0.0).then_some(value)
    })
}

/// The weighted coefficient of variation of the pitches near their median.
fn variation(pitches: &[[f64; 2]], median: f64) -> f64 {
    let range = median / MAX_PITCH_RATIO..median * MAX_PITCH_RATIO;
    let near = || pitches.iter().filter(|[hz, _]| range.contains(hz));
    let [total, sum, squares] = [0, 1, 2].map(|order| {
        near()
            .map(|[hz, weight]| weight * hz.powi(order))
            .sum::<f64>()
    });
    (squares * total / (sum * sum) - 1.0).max(0.0).sqrt()
}
