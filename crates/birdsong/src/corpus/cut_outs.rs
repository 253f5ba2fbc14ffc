//! Finds the call in a clip that was cut out around it.
//!
//! The call lies wholly within the clip, so any sound that reaches either end is background.

use std::ops::Range;

use birdsong_io::{Band, Segment};
use nalgebra::{DMatrix, DVector};

use super::Corpus;
use super::audibility::with_margin;
use crate::error::Result;
use crate::parallel;
use crate::sound::bands::{Bands, decibels};
use crate::sound::quiet::{least_power, quiet_levels};
use crate::sound::recording::Recording;

/// A longer clip is hardly one call.
const MAX_SECONDS: f64 = 15.0;
/// Power is averaged over this many frames on each side, which steadies the noise.
const SMOOTHING: usize = 3;
/// Noise stays within this many dB of its quiet level.
const NOISE_DB: f32 = 5.0;
/// A call that stands out less than this draws a warning, and such a partial is left out.
const FAINT_DB: f32 = 10.0;
/// A partial's level follows the call's at least this closely.
const MIN_CORRELATION: f32 = 0.6;

impl Corpus {
    /// Takes each example without marks as one cut-out call, and marks it without its quiet ends, so
    /// that a [`Spotter`](crate::events::Spotter) can learn from it. Returns a warning for each call
    /// that is too faint to learn well. A clip may last up to 15 s.
    ///
    /// ```
    /// use birdsong::{Corpus, FrontEnd, Recording};
    ///
    /// let whistle = |n: usize| f32::from((6000..12_000).contains(&n)) * (0.7 * n as f32).sin();
    /// let clip = Vec::from_iter((0..24_000).map(whistle));
    /// let mut corpus = Corpus::default();
    /// corpus.add("whistle", Recording::new("clip", &clip, 24_000, FrontEnd::default())?)?;
    /// assert!(corpus.mark_cut_out_calls()?.is_empty());
    /// let mark = corpus.annotated()[0].marks()[0].clone();
    /// assert!((mark.start - 0.25).abs() < 0.02 && (mark.end - 0.5).abs() < 0.02);
    /// # Ok::<(), birdsong::Error>(())
    /// ```
    pub fn mark_cut_out_calls(&mut self) -> Result<Vec<String>> {
        let bands = Bands::new(self.front_end(), birdsong_dsp::NOISE_SECONDS)?;
        let calls = parallel::map(&self.examples, |example| {
            let is_cut_out = example.annotated.marks().is_empty();
            let label = &self.classes[example.class];
            is_cut_out
                .then(|| call_in(example.original(), label, &bands))
                .transpose()
        })?;
        let mut warnings = Vec::new();
        for (example, call) in self.examples.iter_mut().zip(calls) {
            let Some((mark, lead_db)) = call else {
                continue;
            };
            if lead_db < FAINT_DB {
                warnings.push(format!(
                    "{}: too faint to learn well, as nothing stands more than {lead_db:.0} dB over its noise and its ends; cut out a clearer call, with a moment of quiet on each side",
                    example.annotated.name()
                ));
            }
            example.annotated = example.annotated.clone().with_rows(vec![mark]);
        }
        Ok(warnings)
    }
}

/// The call, and how far it stands out in dB. If nothing does, it is the whole clip.
fn call_in(clip: &Recording, label: &str, bands: &Bands) -> Result<(Segment, f32)> {
    if clip.seconds() > MAX_SECONDS {
        return Err(clip.fault(format!(
            "lasts {:.0} s, but a cut-out call may last {MAX_SECONDS} s; cut it shorter, or mark its calls in a label file",
            clip.seconds()
        )));
    }
    let mel = bands
        .mel
        .analyse(clip.samples())
        .map_err(|error| clip.fault(error))?;
    let (power, last) = (smoothed(&mel.power), mel.len() - 1);
    let levels = power.map(decibels);
    let quiet = Vec::from_iter(quiet_levels(&power).into_iter().map(decibels));
    // The outermost frames are partly padding.
    let ends = [SMOOTHING.min(last), last.saturating_sub(SMOOTHING)];
    let leads = Vec::from_iter(
        levels
            .row_iter()
            .zip(&quiet)
            .map(|(band, quiet)| band.max() - quiet.max(band[ends[0]]).max(band[ends[1]])),
    );
    let lead_db = leads.iter().copied().fold(0.0, f32::max);
    if lead_db < NOISE_DB {
        return Ok((Segment::new(0.0, clip.seconds(), label), lead_db));
    }

    // Of several sounds the clearest is the call, with the partials that come and go with it.
    let clearest = leads.iter().position(|&lead| lead == lead_db).unwrap_or(0);
    let is_clear = |band: &usize| leads[*band] >= NOISE_DB;
    let around = (0..clearest)
        .rev()
        .take_while(is_clear)
        .chain((clearest..leads.len()).take_while(is_clear));
    let envelope = |bands: &[usize]| {
        let excess = |frame, band: usize| levels[(band, frame)] - quiet[band] - NOISE_DB;
        let loudest = |frame, _| {
            bands
                .iter()
                .map(|&band| excess(frame, band))
                .fold(0.0, f32::max)
        };
        let envelope = DVector::from_fn(mel.len(), loudest);
        envelope.add_scalar(-envelope.mean()).normalize()
    };
    let mut own = Vec::from_iter(around);
    let call = envelope(&own);
    let follows = |band: &usize| envelope(&[*band]).dot(&call) >= MIN_CORRELATION;
    own.extend(
        (0..leads.len())
            .filter(|&band| leads[band] >= FAINT_DB)
            .filter(follows),
    );

    // A call that fills the clip raises its quiet level, but not the noise floor.
    let lowest = levels.min();
    let floor = |band: usize| (decibels(mel.noise[(band, 0)]) + NOISE_DB / 2.0).max(lowest);
    let noise = |band: usize| quiet[band].min(floor(band));
    let over_noise = |frame: usize| {
        let each = own.iter().map(|&band| levels[(band, frame)] - noise(band));
        each.fold(0.0, f32::max)
    };
    // A frame less than half as many dB over the noise as the peak is echo, or another sound.
    let least = NOISE_DB.max((0..mel.len()).map(over_noise).fold(0.0, f32::max) / 2.0);
    let frames = hull((0..mel.len()).map(|frame| over_noise(frame) >= least));
    let own = hull((0..leads.len()).map(|band| own.contains(&band)));
    // Take off the frames that smoothing added at each end.
    let spread = SMOOTHING.min(frames.len().saturating_sub(1) / 2);
    let [start, end] =
        [frames.start + spread, frames.end - spread].map(|frame| frame as f64 / bands.frame_rate());
    let band = with_margin(Band {
        low_hz: bands.centres_hz[own.start].into(),
        high_hz: bands.centres_hz[own.end - 1].into(),
    });
    let mark = Segment {
        band: Some(band),
        ..Segment::new(start, end.min(clip.seconds()), label)
    };
    Ok((mark, lead_db))
}

fn smoothed(power: &DMatrix<f32>) -> DMatrix<f32> {
    let least = least_power(power);
    power.map_with_location(|band, frame, _| {
        let near = frame.saturating_sub(SMOOTHING)..power.ncols().min(frame + SMOOTHING + 1);
        power.view_range(band, near).mean().max(least)
    })
}

/// From the first index that is chosen to the last, or all if none is.
fn hull(is_chosen: impl Iterator<Item = bool>) -> Range<usize> {
    let all = Vec::from_iter(is_chosen);
    let end = all
        .iter()
        .rposition(|&is| is)
        .map_or(all.len(), |last| last + 1);
    all.iter().position(|&is| is).unwrap_or(0)..end
}
