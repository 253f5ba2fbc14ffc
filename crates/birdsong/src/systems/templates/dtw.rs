//! Template matching by dynamic time warping on cepstra (thesis §2.4.2).

use std::ops::Range;

use birdsong_dsp::{ActivitySettings, CepstraSettings};
use birdsong_stringmatch::dtw::{Constraint, FrameSearch};
use nalgebra::DMatrix;
use serde::Serialize;

use super::calls::{self, TemplateCall};
use super::library::{Library, Matcher, TemplateMatch, template_system};
use crate::error::{Result, check_range, ensure};
use crate::features::spectrogram::{MelSpectrogram, Spectrogram};
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;

/// Calls that are shorter than this on average get finer frames.
const BRIEF_SECONDS: f64 = 0.3;
/// The limit for a loaded template. It is more than the longest call has at the shortest hop.
const MAX_TEMPLATE_FRAMES: usize = 2000;

/// Keeps the loudest calls of each training recording, and searches for them at between half and
/// twice their speed. One example of each class is enough.
///
/// A class's score is the best of its templates' matches, in standard deviations above that
/// template's matches in the other classes' recordings.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Dtw {
    /// The frames. By default they are 10 ms apart, or 4 ms if the calls are brief.
    pub spectrogram: Option<Spectrogram>,
}

template_system!(Dtw, DtwModel, DtwMatcher, DtwTemplate);

impl Dtw {
    fn matcher(&self, calls: &[TemplateCall], front_end: FrontEnd) -> Result<DtwMatcher> {
        let seconds = front_end.seconds_of(calls.iter().map(|call| call.samples.len()).sum());
        let sized_to_calls = if seconds < BRIEF_SECONDS * calls.len() as f64 {
            Spectrogram {
                bands: 48,
                window_seconds: 0.012,
                hop_seconds: 0.004,
                ..Spectrogram::default()
            }
        } else {
            Spectrogram::default()
        };
        Ok(DtwMatcher {
            spectrogram: self.spectrogram.unwrap_or(sized_to_calls),
            floor_db: 25.0,
            cepstra: CepstraSettings {
                coefficients: 16,
                delta_radius: 0,
                delta_weight: 1.0,
            },
            activity: calls::activity(),
            context_seconds: 0.15,
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct DtwMatcher {
    pub spectrogram: Spectrogram,
    pub floor_db: f32,
    pub cepstra: CepstraSettings,
    pub activity: ActivitySettings,
    /// Frames further than this from any sound are not searched.
    pub context_seconds: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct DtwTemplate(pub DMatrix<f32>);

impl DtwTemplate {
    fn distance_to_silence(&self) -> f64 {
        self.0
            .column_iter()
            .map(|frame| f64::from(frame.norm()))
            .sum()
    }
}

impl DtwMatcher {
    /// Cepstra of the level above the floor, so that a silent frame is all zeros.
    fn frames(&self, mel: &MelSpectrogram, frames: &[usize]) -> Result<DMatrix<f32>> {
        let above_floor = mel
            .log_mel
            .select_columns(frames)
            .map(|level| (level + self.floor_db).max(0.0));
        Ok(self.cepstra.analyse(&above_floor)?)
    }
}

impl Matcher for DtwMatcher {
    type Template = DtwTemplate;
    const NAME: &str = "dtw";

    fn cut(&self, recording: &Recording, samples: Range<usize>) -> Result<Option<DtwTemplate>> {
        let mel = recording.spectrogram(&self.spectrogram)?;
        let frames =
            Vec::from_iter(samples.start / mel.stft.hop..samples.end.div_ceil(mel.stft.hop));
        Ok(Some(DtwTemplate(self.frames(&mel, &frames)?))
            .filter(|template| template.distance_to_silence() >= 1.0))
    }

    fn find(&self, templates: &[DtwTemplate], recording: &Recording) -> Result<Vec<TemplateMatch>> {
        let mel = recording.spectrogram(&self.spectrogram)?;
        let frames = mel.frames_around(&mel.sounds(&self.activity)?, self.context_seconds);
        if frames.is_empty() {
            return Ok(vec![TemplateMatch::default(); templates.len()]);
        }
        // Padding both ends with silence lets a template match a call that is cut off, or a
        // recording that is shorter than itself.
        let padding = templates
            .iter()
            .map(|template| template.0.ncols().div_ceil(2))
            .max()
            .unwrap_or(0);
        let padded = self
            .frames(&mel, &frames)?
            .insert_columns(frames.len(), padding, 0.0)
            .insert_columns(0, padding, 0.0);
        let search = FrameSearch::new(&padded);
        let find = |template: &DtwTemplate| {
            let found = search
                .find(&template.0, Constraint::FactorOfTwo)
                .map_err(|error| recording.fault(error))?;
            let start = found.span.start.saturating_sub(padding);
            let end = found.span.end.saturating_sub(padding).min(frames.len());
            let samples = (start < end).then(|| {
                frames[start] * mel.stft.hop
                    ..((frames[end - 1] + 1) * mel.stft.hop).min(recording.samples().len())
            });
            Ok(TemplateMatch {
                similarity: 1.0 - found.distance / template.distance_to_silence(),
                samples,
            })
        };
        templates.iter().map(find).collect()
    }

    fn check(&self, templates: &[DtwTemplate]) -> Result<()> {
        self.spectrogram.check()?;
        self.cepstra.check(self.spectrogram.bands)?;
        check_range("the floor in dB", self.floor_db, 1.0..=100.0)?;
        check_range("the context in seconds", self.context_seconds, 0.0..=60.0)?;
        let usable = |template: &DtwTemplate| {
            let (rows, frames) = template.0.shape();
            rows == self.cepstra.dimensions()
                && frames <= MAX_TEMPLATE_FRAMES
                && template.distance_to_silence() >= 1.0
        };
        ensure(
            templates.iter().all(usable),
            "a template is silent or of the wrong size",
        )
    }
}
