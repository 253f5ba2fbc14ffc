//! Template matching by dynamic time warping on cepstra (thesis §2.4.2).

use std::ops::Range;

use birdsong_stringmatch::dtw::{Constraint, FrameSearch};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::calls::{self, Call};
use super::library::{Found, Library, Matcher, template_system};
use crate::error::check_range;
use crate::features::MelSpectrogram;
use crate::{Error, FrontEnd, Recording, Result, Spectrogram};

const COEFFICIENTS: usize = 16;
const FLOOR_DB: f32 = 25.0;
/// Frames further than this from any sound are not searched.
const CONTEXT_SECONDS: f64 = 0.15;
/// Calls that are shorter than this on average get finer frames.
const BRIEF_SECONDS: f64 = 0.3;
/// More than the longest call at the shortest hop.
const MOST_TEMPLATE_FRAMES: usize = 2000;

/// Keeps the loudest calls of each training recording, and searches for them at between half and
/// twice their speed. One example of each class is enough.
///
/// A class's score is the best of its templates' matches, in standard deviations above that
/// template's matches in the other classes' recordings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dtw {
    /// The frames. By default they are 10 ms apart, or 4 ms if the calls are brief.
    pub spectrogram: Option<Spectrogram>,
}

template_system!(Dtw, DtwModel, Warping, Template);

impl Dtw {
    fn matcher(&self, calls: &[Call], front_end: FrontEnd) -> Warping {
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
        Warping(self.spectrogram.unwrap_or(sized_to_calls))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Warping(Spectrogram);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Template(#[serde(with = "crate::stored_matrix")] DMatrix<f32>);

impl Template {
    fn distance_to_silence(&self) -> f64 {
        self.0
            .column_iter()
            .map(|frame| f64::from(frame.norm()))
            .sum()
    }
}

/// Cepstra of the level above the floor, so that a silent frame is all zeros.
fn cepstra(mel: &MelSpectrogram, frames: &[usize]) -> Result<DMatrix<f32>> {
    let above_floor = mel
        .log_mel
        .select_columns(frames)
        .map(|level| (level + FLOOR_DB).max(0.0));
    Ok(birdsong_dsp::cepstra(&above_floor, 0..COEFFICIENTS)?)
}

impl Matcher for Warping {
    type Template = Template;
    const NAME: &str = "dtw";

    fn cut(&self, recording: &Recording, samples: Range<usize>) -> Result<Option<Template>> {
        let mel = recording.spectrogram(&self.0)?;
        let frames =
            Vec::from_iter(samples.start / mel.stft.hop..samples.end.div_ceil(mel.stft.hop));
        Ok(Some(Template(cepstra(&mel, &frames)?))
            .filter(|template| template.distance_to_silence() >= 1.0))
    }

    fn find(&self, templates: &[Template], recording: &Recording) -> Result<Vec<Found>> {
        let mel = recording.spectrogram(&self.0)?;
        let frames = mel.frames_around(&calls::sounds(&mel)?, CONTEXT_SECONDS);
        if frames.is_empty() {
            return Ok(vec![Found::default(); templates.len()]);
        }
        // Silence at both ends lets a call be cut off, or be longer than the recording.
        let padding = templates
            .iter()
            .map(|template| template.0.ncols().div_ceil(2))
            .max()
            .unwrap_or(0);
        let padded = cepstra(&mel, &frames)?
            .insert_columns(frames.len(), padding, 0.0)
            .insert_columns(0, padding, 0.0);
        let search = FrameSearch::new(&padded);
        let find = |template: &Template| {
            let found = search
                .find(&template.0, Constraint::FactorOfTwo)
                .map_err(|error| recording.fault(error))?;
            let start = found.span.start.saturating_sub(padding);
            let end = found.span.end.saturating_sub(padding).min(frames.len());
            let samples = (start < end).then(|| {
                frames[start] * mel.stft.hop
                    ..((frames[end - 1] + 1) * mel.stft.hop).min(recording.samples().len())
            });
            Ok(Found {
                similarity: 1.0 - found.distance / template.distance_to_silence(),
                samples,
            })
        };
        templates.iter().map(find).collect()
    }

    fn check(&self, templates: &[Template]) -> Result<()> {
        self.0.check()?;
        check_range("the number of mel bands", self.0.bands, COEFFICIENTS..=256)?;
        let usable = |template: &Template| {
            let (rows, frames) = template.0.shape();
            rows == COEFFICIENTS
                && frames <= MOST_TEMPLATE_FRAMES
                && template.distance_to_silence() >= 1.0
        };
        if templates.iter().all(usable) {
            Ok(())
        } else {
            Err(Error::other("a template is silent or of the wrong size"))
        }
    }
}
