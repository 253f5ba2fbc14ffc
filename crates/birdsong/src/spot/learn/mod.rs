//! Trains a spotter from marked calls.
//!
//! 1. Each class's bands, length and decoder are learned from its marks (`outline`).
//! 2. One survey is simulated, and one scorer of local patches is trained, for all classes.
//! 3. Each class's own scorers are trained on its candidates in the simulation and in the user's
//!    recordings, with cross-validation (`fit`).
//! 4. The held-out scores of all classes fit one calibration to log odds.
//! 5. A class that has verdicts gets its threshold from them.

mod calibration;
mod calls;
mod data;
mod fit;
mod folds;
mod local;
mod outcomes;
mod outline;
mod scene_scores;
mod scenes;
mod search;
mod threshold;
mod truth;

use std::sync::Arc;

use data::TrainingData;
use folds::Folds;
use outcomes::Outcomes;

use super::aim::{Aim, Forecast, Reviewed};
use super::class::{Class, ScoreFusion};
use super::rescoring::Rescoring;
use super::{Spotter, SpotterSettings};
use crate::corpus::Corpus;
use crate::corpus::annotated::Annotated;
use crate::corpus::audibility::check_marks_in_band;
use crate::corpus::marked_frames::index_marks;
use crate::corpus::record::TrainingRecord;
use crate::error::Result;
use crate::parallel;
use crate::progress::Progress;
use crate::sound::bands::Bands;

/// The most calls of one class that are learned from.
const MAX_CALLS: usize = 200;

impl SpotterSettings {
    /// [Learns](Spotter::train) from all the recordings of a corpus. An example without marks is
    /// taken as one cut-out call. Call [`Corpus::mark_cut_out_calls`] first to be warned of faint ones.
    pub fn train(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<Spotter> {
        let mut corpus = corpus.clone();
        corpus.mark_cut_out_calls()?;
        Spotter::train(&corpus.annotated(), self, progress)
    }
}

impl Spotter {
    /// Learns from the marked calls.
    ///
    /// Not every call need be marked. Sound without the bird, rejected rows and the other classes'
    /// calls are the negative examples. So is unreviewed sound that is far from anything like a
    /// call: give recordings of the survey itself as [`Annotated`]s without marks.
    pub fn train(
        recordings: &[Annotated],
        settings: &SpotterSettings,
        progress: Progress<'_>,
    ) -> Result<Self> {
        train(recordings, &[], Aim::default(), settings, progress).map(|(spotter, _)| spotter)
    }
}

pub(super) fn train(
    recordings: &[Annotated],
    reviewed: &[Reviewed],
    aim: Aim,
    settings: &SpotterSettings,
    progress: Progress<'_>,
) -> Result<(Spotter, Vec<Forecast>)> {
    settings.check()?;
    check_marks_in_band(recordings, settings.front_end)?;
    let marks = recordings.iter().flat_map(Annotated::marks);
    let longest = marks.map(|mark| mark.duration()).fold(0.0, f64::max);
    let settings = &SpotterSettings {
        noise_seconds: settings.noise_seconds.max(3.0 * longest as f32).min(120.0),
        ..settings.clone()
    };
    let bands = Bands::new(settings.front_end, settings.noise_seconds)?;
    // The network comes first, so that one whose rate is too low for the band is refused at once.
    let network = settings.network.as_ref();
    let rescoring =
        network.map(|network| Rescoring::learn(network, settings.front_end, recordings, progress));
    let rescoring = rescoring.transpose()?;
    let (labels, marks) = index_marks(recordings, bands.frame_rate(), MAX_CALLS)?;
    let scenes = scenes::read(recordings, &labels, &marks, settings, &bands, progress)?;
    let folds = Folds::new(recordings, &marks, reviewed, bands.frame_rate());
    let minutes = settings.simulated_minutes;
    let (data, local) = TrainingData::new(
        recordings, scenes, &labels, folds, minutes, &bands, progress,
    )?;

    let stage = progress.stage("learning", labels.len());
    let trained = parallel::map_indices(labels.len(), |class| {
        stage.counted(fit::train(class, &data)?)
    })?;
    let (scorers, held_out): (Vec<_>, Vec<_>) = trained.into_iter().unzip();
    let held_out = Vec::from_iter(held_out.into_iter().flatten());
    let fusion = calibration::fit(&held_out, &data);
    let mut events = outcomes::events(&held_out, &fusion, data.recorded.len());
    if let Some(learned) = &rescoring {
        let scenes = data.recorded.iter().map(|(scene, _)| scene.recording);
        learned.rescore(
            scenes.zip(&mut events),
            recordings,
            bands.frame_rate(),
            progress,
        )?;
    }

    let (mut classes, mut forecasts) = (Vec::new(), Vec::new());
    for ((class, label), scorers) in labels.iter().cloned().enumerate().zip(scorers) {
        let outcomes = Outcomes {
            class,
            events: &events,
            data: &data,
        };
        let own = Vec::from_iter(reviewed.iter().filter(|one| one.segment.label == label));
        let point = threshold::choose(&outcomes.verdicts(&own), aim);
        let threshold = point.map_or(0.0, |point| point.threshold);
        forecasts.extend(point.map(|point| Forecast {
            label: label.clone(),
            precision: point.precision,
            recall: point.recall,
        }));
        // Generated sounds are only spectrograms, which a pretrained network cannot hear.
        let generated = held_out
            .iter()
            .filter(|scores| (scores.class, scores.scene) == (class, None));
        let generated = Vec::from_iter(generated.filter(|_| network.is_none()));
        let outline = &data.marked[class].outline;
        classes.push(Class {
            label,
            finder: outline.finder.clone(),
            shifts: outline.shifts,
            scorers,
            fusion: ScoreFusion {
                threshold: fusion.threshold + threshold * fusion.unit,
                ..fusion.clone()
            },
            gives_bands: true,
            expectation: Some(outcomes.expectation(threshold, &generated, &fusion)),
        });
    }
    let spotter = Spotter {
        front_end: settings.front_end,
        bands: bands.clone(),
        classes: classes.into(),
        local: Some(Arc::new(local)),
        threshold: 0.0,
        rescoring: rescoring.map(|learned| learned.rescoring),
        training: Some(TrainingRecord::new(settings, recordings)),
    };
    spotter.check()?;
    Ok((spotter, forecasts))
}
