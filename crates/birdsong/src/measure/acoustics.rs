//! Acoustic measures of marked sounds. `docs/repertoire.md` compares them with other programs'.

use std::collections::VecDeque;
use std::ops::Range;

use birdsong_dsp::{Band, Fourier, PitchSettings, PitchTracker, Tracks, VOICED_COST};
use birdsong_io::Segment;

use super::spectrum::{Excerpt, SpectralMeasures};
use crate::corpus::marked_frames::frames_of;
use crate::error::{Result, check_range};
use crate::sort::sort_ascending;
use crate::sound::frame_buffer::{FrameBuffer, widened};

/// A longer sound is refused, since it is held in memory.
const MAX_SECONDS: f64 = 600.0;
/// A pitch that differs from the median by more than this ratio belongs to another harmonic or
/// sound.
const MAX_PITCH_RATIO: f64 = 1.5;
/// A sound has no pitch if its voiced frames hold less than this share of its power.
const MIN_VOICED_POWER: f64 = 0.25;
/// A sound with this many times more power above the band than in it lies outside the band.
const MAX_POWER_ABOVE: f64 = 100.0;
/// When a sound is tracked again within its box, this many windows on either side are included, to
/// estimate the noise floor.
const CONTEXT_WINDOWS: f32 = 64.0;
/// Rumble is estimated from this many windows on either side of a sound.
const BACKGROUND_WINDOWS: f32 = 16.0;

/// The measures of one sound. Those of its spectrum are missing if it is digital silence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Acoustics {
    /// The sound's times and label.
    pub segment: Segment,
    /// The seconds until the next sound starts, if there is one.
    pub gap: Option<f64>,
    /// The median fundamental of its voiced frames, weighted by their power. There is none if
    /// those hold less than a quarter of its power.
    pub pitch_hz: Option<f64>,
    /// The standard deviation of the fundamental over its mean, with the same weights, among the
    /// frames within a factor of 1.5 of the median.
    pub pitch_cv: Option<f64>,
    /// The share of its frames that are voiced.
    pub voiced: f64,
    /// The measures of its spectrogram.
    pub spectral: Option<SpectralMeasures>,
    /// Whether its spectrum peaks at an edge of the band or above it, away from its pitch. The
    /// frequencies in `spectral` then do not describe the sound.
    pub is_outside_band: bool,
}

/// Measures the marked sounds of a stream of any length, each within its frequency box if it has one.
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
    measurer: Measurer,
}

/// Buffers samples and pitches until each sound is complete, and then measures it.
#[derive(Debug)]
struct Measurer {
    settings: PitchSettings,
    fourier: Fourier,
    samples: FrameBuffer,
    /// Each frame's pitch, which is zero unless it is voiced, and its power.
    pitches: FrameBuffer,
    waiting: VecDeque<Segment>,
    measured: Vec<Acoustics>,
}

impl SoundMeter {
    /// The spectrogram uses the band, window and hop of `settings` too. The hop is limited to a
    /// third of the window, and the spectrogram's window to half of the sound. A sound may last up
    /// to ten minutes.
    pub fn new(mut settings: PitchSettings, mut sounds: Vec<Segment>) -> Result<Self> {
        for sound in &sounds {
            check_range("a sound's start in seconds", sound.start, 0.0..=1e9)?;
            check_range(
                "a sound's length in seconds",
                sound.duration(),
                0.0..=MAX_SECONDS,
            )?;
        }
        sort_ascending(&mut sounds, |sound| sound.start);
        settings.check()?;
        settings.hop = settings.hop.min(windows(&settings, 1.0 / 3.0) as usize);
        Ok(Self {
            tracker: PitchTracker::new(settings)?,
            measurer: Measurer {
                settings,
                fourier: Fourier::default(),
                samples: FrameBuffer::new(1, 0),
                pitches: FrameBuffer::new(2, 0),
                waiting: sounds.into(),
                measured: Vec::new(),
            },
        })
    }

    /// Takes the next samples.
    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        let (tracks, measurer) = (self.tracker.push(samples)?, &mut self.measurer);
        measurer.samples.extend(samples.iter().copied());
        measurer.push_tracks(&tracks);
        let context = windows(&measurer.settings, CONTEXT_WINDOWS);
        let with_context = measurer.samples.frames().end.saturating_sub(context);
        let tracked = measurer.pitches.frames().end;
        measurer.measure_until(tracked.min(with_context / measurer.settings.hop as u64));
        Ok(())
    }

    /// Ends the stream, and gives the measures of every sound in order of their starts.
    pub fn finish(self) -> Vec<Acoustics> {
        let Self {
            tracker,
            mut measurer,
        } = self;
        measurer.push_tracks(&tracker.finish());
        measurer.measure_until(u64::MAX);
        measurer.measured
    }
}

impl Measurer {
    fn push_tracks(&mut self, tracks: &Tracks) {
        self.pitches
            .extend(voiced_pitches(tracks, self.settings.band));
    }

    /// Measures the sounds that end by frame `end`, and drops what no later sound needs.
    fn measure_until(&mut self, end: u64) {
        let frames = |sound: &Segment| frames_of(sound, self.settings.frame_rate());
        let ready = self
            .waiting
            .iter()
            .take_while(|sound| frames(sound).end <= end)
            .count();
        let needed = self
            .waiting
            .get(ready)
            .map_or(end, |next| frames(next).start.min(end));
        for _ in 0..ready {
            let measured = self.waiting.pop_front().map(|sound| self.measure(sound));
            self.measured.extend(measured);
        }
        self.pitches.forget_before(needed);
        let first = needed
            .saturating_sub(1)
            .saturating_mul(self.settings.hop as u64);
        self.samples
            .forget_before(first.saturating_sub(windows(&self.settings, CONTEXT_WINDOWS)));
    }

    fn measure(&mut self, segment: Segment) -> Acoustics {
        let (rate, all) = (self.settings.sample_rate, self.settings.band);
        let own = frames_of(&segment, rate.into());
        let around = widened(&own, windows(&self.settings, 1.0));
        let within = (own.start - around.start) as usize..(own.end - around.start) as usize;
        let excerpt = Excerpt::new(self.samples.slice(around), within, rate);
        let (low_hz, high_hz) = segment.band.map_or((0.0, f32::MAX), |band| {
            (band.low_hz as f32, band.high_hz as f32)
        });
        let band = Band::new(low_hz.max(all.low_hz()), high_hz.min(all.high_hz()))
            .and_then(|band| band.cut_to(rate));
        let boxed = band.ok().map(|band| PitchSettings {
            band,
            ..self.settings
        });
        let [box_range, range] =
            [boxed.unwrap_or(self.settings).band, all].map(|band| band.low_hz()..band.high_hz());
        let [in_box, in_band, above] = excerpt.powers(
            [box_range, range, all.high_hz()..high_hz],
            &mut self.fourier,
        );

        let pitches = match boxed {
            None => Vec::new(),
            // A box may leave out the weak fundamental of a harmonic stack, so it limits the pitch
            // only if most of the power is outside it.
            Some(boxed) if in_box < in_band / 2.0 => self.tracked_again(boxed, &own),
            Some(_) => self
                .pitches
                .slice(frames_of(&segment, self.settings.frame_rate()))
                .to_vec(),
        };
        let (frames, _) = pitches.as_chunks::<2>();
        let frames = frames.iter().map(|frame| frame.map(f64::from));
        let mut voiced = Vec::from_iter(frames.clone().filter(|&[hz, power]| hz * power > 0.0));
        let voiced_power: f64 = voiced.iter().map(|[_, power]| power).sum();
        let is_voiced =
            voiced_power >= MIN_VOICED_POWER * frames.clone().map(|[_, power]| power).sum::<f64>();
        let is_above = above > MAX_POWER_ABOVE * in_box;
        let pitch_hz = weighted_median(&mut voiced)
            .filter(|_| is_voiced && !(is_above && segment.band.is_some()));
        let near = widened(&own, windows(&self.settings, BACKGROUND_WINDOWS));
        let sides = [near.start..own.start, own.end..near.end].map(|side| self.samples.slice(side));
        // The tracker has checked these settings and samples.
        let spectral = excerpt
            .measures(&boxed.unwrap_or(self.settings), in_box, &sides.concat())
            .ok()
            .flatten();
        let is_pitch =
            |hz: f64| pitch_hz.is_some_and(|pitch| hz.max(pitch) < MAX_PITCH_RATIO * hz.min(pitch));
        let is_at_edge =
            spectral.is_some_and(|(own, is_at_edge)| is_at_edge && !is_pitch(own.peak_hz));
        Acoustics {
            gap: self.waiting.front().map(|next| next.start - segment.end),
            segment,
            pitch_hz,
            pitch_cv: pitch_hz.map(|median| variation(&voiced, median)),
            voiced: voiced.len() as f64 / frames.len().max(1) as f64,
            spectral: spectral
                .map(|(measures, _)| measures)
                .filter(|_| boxed.is_some()),
            is_outside_band: boxed.is_none() || is_at_edge || (is_above && pitch_hz.is_none()),
        }
    }

    /// Tracks the samples `own` again with other settings. If the box is too narrow to track, there
    /// are no pitches.
    fn tracked_again(&self, settings: PitchSettings, own: &Range<u64>) -> Vec<f32> {
        let around = widened(own, windows(&settings, CONTEXT_WINDOWS));
        let [first, end] =
            [own.start, own.end].map(|sample| (sample - around.start) as usize / settings.hop);
        let Ok(tracks) = settings.analyse(self.samples.slice(around)) else {
            return Vec::new();
        };
        voiced_pitches(&tracks, settings.band)
            .take(2 * end + 2)
            .skip(2 * first)
            .collect()
    }
}

/// The number of samples in `count` analysis windows.
fn windows(settings: &PitchSettings, count: f32) -> u64 {
    (count * settings.window_seconds * settings.sample_rate as f32).ceil() as u64
}

/// Two values for each frame: its pitch, or zero if it is unvoiced, and its power.
fn voiced_pitches(tracks: &Tracks, band: Band) -> impl Iterator<Item = f32> {
    (0..tracks.len()).flat_map(move |frame| {
        let hz = tracks.pitch_hz[frame];
        // Every method clamps a pitch from outside the band to the band's edge.
        let is_voiced =
            tracks.cost[frame] < VOICED_COST && band.low_hz() < hz && hz < band.high_hz();
        [hz * f32::from(is_voiced), tracks.volume[frame].powi(2)]
    })
}

/// The weighted median of pairs of a value and its weight. It sorts the pairs.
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
