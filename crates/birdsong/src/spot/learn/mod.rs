//! From marked calls to a spotter.
//!
//! Each class gets an outline from its marks, and all get one simulated survey and one scorer of
//! local patches. Each class's own scorers then learn from its candidates in that survey and in the
//! user's recordings. Scorers that have not seen a fold are tried on it, and all those trials give
//! one way from scores to log odds. If a class has verdicts, they set its threshold.

mod calibration;
mod calls;
mod fit;
mod folds;
mod local;
mod outcomes;
mod outline;
mod scenes;
mod searched;
mod survey;
mod threshold;
mod trial;

use std::sync::Arc;

use folds::Folds;
use outcomes::Outcomes;
use survey::Survey;

use super::class::{Class, Fusion};
use super::rescoring::Rescoring;
use super::verdicts::{Aim, Forecast, Reviewed};
use super::{Spotter, SpotterSettings};
use crate::corpus::annotated::Annotated;
use crate::corpus::marked_frames::index_marks;
use crate::corpus::record::TrainingRecord;
use crate::error::Result;
use crate::parallel;
use crate::progress::Progress;
use crate::sound::bands::Bands;

/// The most calls of one class that are learned from.
const MAX_CALLS: usize = 200;

pub(super) fn train(
    recordings: &[Annotated],
    reviewed: &[Reviewed],
    aim: Aim,
    settings: &SpotterSettings,
    progress: Progress<'_>,
) -> Result<(Spotter, Vec<Forecast>)> {
    let bands = Bands::new(settings.front_end, settings.noise_seconds)?;
    // The network comes first, so that one that cannot hear the band is refused at once.
    let network = settings.network.as_ref();
    let rescoring =
        network.map(|network| Rescoring::learn(network, settings.front_end, recordings, progress));
    let rescoring = rescoring.transpose()?;
    let (labels, marks) = index_marks(recordings, bands.frame_rate(), MAX_CALLS)?;
    let scenes = scenes::listen(recordings, &labels, &marks, settings, &bands, progress)?;
    let folds = Folds::new(recordings, &marks, reviewed, bands.frame_rate());
    let minutes = settings.simulated_minutes;
    let (survey, local) = Survey::new(
        recordings, scenes, &labels, folds, minutes, &bands, progress,
    )?;

    let stage = progress.stage("learning", labels.len());
    let trained = parallel::map_indices(labels.len(), |class| {
        stage.counted(fit::train(class, &survey)?)
    })?;
    let (scorers, trials): (Vec<_>, Vec<_>) = trained.into_iter().unzip();
    let trials = Vec::from_iter(trials.into_iter().flatten());
    let fusion = calibration::fit(&trials, &survey);
    let mut events = outcomes::events(&trials, &fusion, survey.recorded.len());
    if let Some(learned) = &rescoring {
        let scenes = survey.recorded.iter().map(|(scene, _)| scene.recording);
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
            survey: &survey,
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
        let generated = trials
            .iter()
            .filter(|trial| (trial.class, trial.scene) == (class, None));
        let generated = Vec::from_iter(generated.filter(|_| network.is_none()));
        let outline = &survey.marked[class].outline;
        classes.push(Class {
            label,
            finder: outline.finder.clone(),
            shifts: outline.shifts,
            scorers,
            fusion: Fusion {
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
    Ok((spotter, forecasts))
}
