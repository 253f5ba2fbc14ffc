//! Template matching by edit distance on notes (thesis §5.2 and §6.1).

use std::ops::Range;

use birdsong_dsp::{PitchMethod, PitchSettings, Tracks};
use birdsong_stringmatch::edit;
use birdsong_stringmatch::notes::{Measure, Note, NoteCosts, Segmenter, Tune};
use serde::Serialize;

use super::calls::TemplateCall;
use super::library::{Library, Matcher, TemplateMatch, template_system};
use crate::error::{Result, check_range};
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;

/// The limit for a loaded template. It is more than the longest call has.
const MAX_TEMPLATE_FRAMES: usize = 400;

/// Keeps the loudest calls of each training recording as notes, and searches for them by edit
/// distance. One example of each class is enough, but the bird must sing clear notes.
///
/// The search ignores absolute pitch. A match's similarity is then reduced by the mean and the
/// standard deviation of its differences in pitch, and standardised as in [`Dtw`](super::Dtw).
#[derive(Clone, Debug, PartialEq, Serialize)]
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

template_system!(Notes, NotesModel, NoteMatcher, Vec<Note>);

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
        self.matcher(&[], recording.front_end())?.tune(recording)
    }

    fn matcher(&self, _: &[TemplateCall], front_end: FrontEnd) -> Result<NoteMatcher> {
        Ok(NoteMatcher {
            segmenter: self.segmenter,
            costs: self.costs,
            // The tracker follows the strongest harmonic, since a weak fundamental comes and goes
            // within a note.
            pitch: PitchSettings {
                band: front_end.dsp_band()?,
                method: PitchMethod::Als,
                fundamental_db: 0.0,
                ..PitchSettings::birds(front_end.sample_rate())
            },
            min_snr_db: 6.0,
            pitch_tolerance_octaves: 1.0 / 3.0,
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct NoteMatcher {
    pub segmenter: Segmenter,
    pub costs: NoteCosts,
    pub pitch: PitchSettings,
    /// A frame is background unless it is this far above the noise.
    pub min_snr_db: f32,
    /// The similarity falls by a factor of e when the mean difference in pitch plus its standard
    /// deviation is this many octaves.
    pub pitch_tolerance_octaves: f64,
}

impl NoteMatcher {
    fn tune(&self, recording: &Recording) -> Result<Tune> {
        self.segment(&*recording.tracks(&self.pitch)?, recording)
    }

    fn segment(&self, tracks: &Tracks, recording: &Recording) -> Result<Tune> {
        let amplitude = |(&volume_db, &snr_db): (&f32, &f32)| {
            if snr_db > self.min_snr_db {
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
}

fn frames(notes: &[Note]) -> usize {
    notes.iter().map(Note::frames).sum()
}

impl Matcher for NoteMatcher {
    type Template = Vec<Note>;
    const NAME: &str = "notes";

    fn cut(&self, recording: &Recording, samples: Range<usize>) -> Result<Option<Vec<Note>>> {
        let hop = self.pitch.hop;
        let call = recording
            .tracks(&self.pitch)?
            .slice(samples.start / hop..samples.end.div_ceil(hop));
        Ok(
            Some(self.segment(&call, recording)?.notes().to_vec())
                .filter(|notes| !notes.is_empty()),
        )
    }

    fn find(&self, templates: &[Vec<Note>], recording: &Recording) -> Result<Vec<TemplateMatch>> {
        let (tune, hop) = (self.tune(recording)?, self.pitch.hop);
        let spans: Vec<Range<usize>> = tune.spans().collect();
        let find = |template: &Vec<Note>| {
            let found = edit::search(template, tune.notes(), &self.costs)?;
            let Some(shift) = self
                .costs
                .compare(template, &tune.notes()[found.span.clone()])?
                .transposition
            else {
                return Ok(TemplateMatch::default());
            };
            let off_pitch =
                (shift.mean.abs() + shift.variance.sqrt()) / self.pitch_tolerance_octaves;
            let end = (spans[found.span.end - 1].end * hop).min(recording.samples().len());
            Ok(TemplateMatch {
                similarity: (1.0 - found.distance / frames(template) as f64) * (-off_pitch).exp(),
                samples: Some(spans[found.span.start].start * hop..end),
            })
        };
        let found: Result<_, birdsong_stringmatch::Error> = templates.iter().map(find).collect();
        found.map_err(|error| recording.fault(error))
    }

    fn check(&self, templates: &[Vec<Note>]) -> Result<()> {
        self.segmenter.check()?;
        check_range("the least level in dB", self.min_snr_db, -100.0..=100.0)?;
        check_range(
            "the tolerance in octaves",
            self.pitch_tolerance_octaves,
            1e-3..=1e3,
        )?;
        templates.iter().try_for_each(|notes| {
            check_range(
                "a template's length in frames",
                frames(notes),
                1..=MAX_TEMPLATE_FRAMES,
            )
        })
    }
}
