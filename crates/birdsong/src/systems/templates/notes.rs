//! Template matching by edit distance on notes (thesis §5.2 and §6.1).

use std::ops::Range;
use std::sync::Arc;

use birdsong_dsp::{PitchSettings, Tracks};
use birdsong_stringmatch::edit;
use birdsong_stringmatch::notes::{Measure, Note, NoteCosts, Segmenter, Tune};
use serde::{Deserialize, Serialize};

use super::calls::Call;
use super::library::{Found, Library, Matcher, template_system};
use crate::error::check_range;
use crate::{FrontEnd, Recording, Result};

/// A frame is background unless it is this far above the noise.
const LEAST_SNR_DB: f32 = 6.0;
/// The similarity falls by a factor of e for this much transposition, or scatter about it.
const PITCH_TOLERANCE_OCTAVES: f64 = 1.0 / 3.0;
/// More than the longest call.
const MOST_TEMPLATE_FRAMES: usize = 400;

/// Keeps the loudest calls of each training recording as notes, and searches for them by edit
/// distance. One example of each class is enough, but the bird must sing clear notes.
///
/// The search ignores absolute pitch. A match is then marked down by the mean and the standard
/// deviation of its differences in pitch, and standardised as in [`Dtw`](super::Dtw).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notes {
    /// How tracks are cut into notes. Volumes are shares of the loudest sound nearby.
    pub segmenter: Segmenter,
    /// How notes are compared.
    pub costs: NoteCosts,
}

impl Default for Notes {
    fn default() -> Self {
        Self::with_measure(Measure::Absolute)
    }
}

template_system!(Notes, NotesModel, Notes, Vec<Note>);

impl Notes {
    /// The default settings with another measure.
    pub fn with_measure(measure: Measure) -> Self {
        let costs = NoteCosts::new(measure)
            .with_mismatch_octaves(0.25)
            .and_then(|costs| costs.with_max_run(3));
        Self {
            segmenter: Segmenter {
                onset_volume: 0.25,
                sustain_volume: 0.125,
                onset_cost: 0.3,
                sustain_cost: 0.4,
                ..Segmenter::default()
            },
            costs: costs.expect("the settings are fixed and in range"),
        }
    }

    /// The samples in one frame of a [`tune`](Self::tune), which lasts 5 ms.
    pub fn hop(front_end: FrontEnd) -> usize {
        PitchSettings::birds(front_end.sample_rate()).hop
    }

    /// The notes of a recording.
    pub fn tune(&self, recording: &Recording) -> Result<Tune> {
        self.segment(&*tracks(recording)?, recording)
    }

    fn segment(&self, tracks: &Tracks, recording: &Recording) -> Result<Tune> {
        let amplitude = |(&volume_db, &snr_db): (&f32, &f32)| {
            if snr_db > LEAST_SNR_DB {
                10f32.powf(volume_db / 20.0)
            } else {
                0.0
            }
        };
        let volume: Vec<f32> = tracks
            .volume_db
            .iter()
            .zip(&tracks.snr_db)
            .map(amplitude)
            .collect();
        self.segmenter
            .segment(&tracks.pitch_hz, &volume, &tracks.cost)
            .map_err(|error| recording.fault(error))
    }

    fn matcher(&self, _: &[Call], _: FrontEnd) -> Self {
        self.clone()
    }
}

/// Follows the strongest harmonic, since a weak fundamental comes and goes within a note.
fn tracks(recording: &Recording) -> Result<Arc<Tracks>> {
    let front_end = recording.front_end();
    let settings = PitchSettings {
        band: front_end.dsp_band()?,
        fundamental_db: 0.0,
        ..PitchSettings::birds(front_end.sample_rate())
    };
    recording.feature(&settings, || {
        settings
            .analyse(recording.samples())
            .map_err(|error| recording.fault(error))
    })
}

fn frames(notes: &[Note]) -> usize {
    notes.iter().map(Note::frames).sum()
}

impl Matcher for Notes {
    type Template = Vec<Note>;
    const NAME: &str = "notes";

    fn cut(&self, recording: &Recording, samples: Range<usize>) -> Result<Option<Vec<Note>>> {
        let hop = Self::hop(recording.front_end());
        let call = tracks(recording)?.slice(samples.start / hop..samples.end.div_ceil(hop));
        Ok(
            Some(self.segment(&call, recording)?.notes().to_vec())
                .filter(|notes| !notes.is_empty()),
        )
    }

    fn find(&self, templates: &[Vec<Note>], recording: &Recording) -> Result<Vec<Found>> {
        let (tune, hop) = (self.tune(recording)?, Self::hop(recording.front_end()));
        let spans: Vec<Range<usize>> = tune.spans().collect();
        let find = |template: &Vec<Note>| {
            let found = edit::search(template, tune.notes(), &self.costs)?;
            let Some(shift) = self
                .costs
                .compare(template, &tune.notes()[found.span.clone()])?
                .transposition
            else {
                return Ok(Found::default());
            };
            let off_pitch = (shift.mean.abs() + shift.variance.sqrt()) / PITCH_TOLERANCE_OCTAVES;
            let end = (spans[found.span.end - 1].end * hop).min(recording.samples().len());
            Ok(Found {
                similarity: (1.0 - found.distance / frames(template) as f64) * (-off_pitch).exp(),
                samples: Some(spans[found.span.start].start * hop..end),
            })
        };
        let found: Result<_, birdsong_stringmatch::Error> = templates.iter().map(find).collect();
        found.map_err(|error| recording.fault(error))
    }

    fn check(&self, templates: &[Vec<Note>]) -> Result<()> {
        self.segmenter.check().map_err(crate::Error::other)?;
        templates.iter().try_for_each(|notes| {
            check_range(
                "a template's length in frames",
                frames(notes),
                1..=MOST_TEMPLATE_FRAMES,
            )
        })
    }
}
