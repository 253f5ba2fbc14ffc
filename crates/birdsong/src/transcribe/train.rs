//! From labelled song to a transcriber's model.

use birdsong_hmm::{DiagonalGaussians, GaussianMixtures, GmmTraining, Update};
use nalgebra::DMatrix;

use super::features::{DIMENSIONS, FeatureSettings};
use super::grammar;
use super::model::Model;
use super::novelty::Novelty;
use super::settings::{FRAME_WEIGHT, TranscriberSettings};
use super::syllables::{self, Chain, MIN_VARIANCE};
use super::training_frames::extract;
use crate::corpus::annotated::Annotated;
use crate::corpus::marked_frames::index_marks;
use crate::corpus::record::TrainingRecord;
use crate::error::{Error, Result};
use crate::parallel;
use crate::progress::Progress;

/// The most examples of one syllable that are learned from.
const MAX_EXAMPLES: usize = 400;
/// Roughly the most frames that the background is fitted to, for each level of added noise.
const MAX_BACKGROUND_FRAMES: f64 = 30_000.0;
/// The weight of the background's broad component, which is fitted to all sound and catches
/// unfamiliar noises.
const OUTLIER_WEIGHT: f64 = 0.01;

pub(super) fn train(
    recordings: &[Annotated],
    settings: &TranscriberSettings,
    progress: Progress<'_>,
) -> Result<Model> {
    let features = FeatureSettings::new(settings)?;
    let frame_rate = features.mel.stft.frame_rate();
    let (labels, marks) = index_marks(recordings, frame_rate, MAX_EXAMPLES)?;
    let unmarked_seconds = |recording: &Annotated| {
        let lengths = recording.marks().iter().map(|mark| mark.duration());
        recording.seconds() - lengths.sum::<f64>()
    };
    let unmarked_frames = recordings.iter().map(unmarked_seconds).sum::<f64>() * frame_rate;
    let stride = (unmarked_frames / MAX_BACKGROUND_FRAMES).ceil().max(1.0) as u64;

    let stage = progress.stage("listening", recordings.len());
    let extracted = parallel::map_indices(recordings.len(), |index| {
        let (recording, marks) = (&recordings[index], &marks[index]);
        extract(recording, marks, settings.front_end, &features, stride)
            .and_then(|done| stage.counted(done))
    })?;
    let (mut examples, mut background) = (vec![Vec::new(); labels.len()], Vec::new());
    let mut thumbnails = Vec::new();
    for recording in extracted {
        thumbnails.extend(recording.thumbnails);
        background.extend(recording.background);
        for (class, frames) in recording.syllables {
            examples[class].push(frames);
        }
    }
    if let Some(class) = examples.iter().position(Vec::is_empty) {
        return Err(Error::NotEnoughData(format!(
            "no mark of {:?} has any sound in it",
            labels[class]
        )));
    }

    let stage = progress.stage("learning", 2);
    let chains = syllables::learn(&examples, settings.frames_per_state)?;
    stage.advance()?;
    let background = DMatrix::from_vec(DIMENSIONS, background.len() / DIMENSIONS, background);
    let everything = examples.iter().flatten().chain([&background]);
    let any_sound = DiagonalGaussians::flat_start(1, everything)?;
    let emissions = emissions(
        &chains,
        &background,
        &any_sound,
        settings.background_components,
    )?;
    stage.advance()?;
    Ok(Model {
        front_end: settings.front_end,
        features,
        labels,
        chain_lengths: chains.iter().map(|chain| chain.durations.len()).collect(),
        emissions,
        grammar: grammar::build(&chains, &marks, frame_rate)?,
        frame_weight: FRAME_WEIGHT,
        quiet_db: 2.0,
        lead_per_db: 2.0,
        novelty: Novelty::learn(&thumbnails)?,
        max_shift: Some(0.49),
        training: Some(TrainingRecord::new(settings, recordings)),
    })
}

/// A Gaussian for each state, and then the background's mixture.
fn emissions(
    chains: &[Chain],
    background: &DMatrix<f64>,
    any_sound: &DiagonalGaussians,
    components: usize,
) -> Result<GaussianMixtures> {
    let mut weights = vec![vec![1.0]; chains.iter().map(|chain| chain.durations.len()).sum()];
    let variances = any_sound
        .variances()
        .map(|variance| variance.max(MIN_VARIANCE));
    let outlier = DiagonalGaussians::new(any_sound.means().clone(), variances)?;
    let mut parts: Vec<&DiagonalGaussians> = chains
        .iter()
        .map(|chain| &chain.gaussians)
        .chain([&outlier])
        .collect();
    // Clips of single syllables leave few frames, or none, to learn a background from.
    let training = GmmTraining {
        max_iterations: 15,
        update: Update {
            variance_floors: vec![MIN_VARIANCE; DIMENSIONS],
            ..Update::default()
        },
        ..GmmTraining::new(components.min(background.ncols() / 50))
    };
    let mixture = (training.components > 0)
        .then(|| training.fit(background))
        .transpose()?;
    weights.push(mixture.as_ref().map_or(vec![1.0], |mixture| {
        parts.push(mixture.components());
        let others = mixture.weights().iter();
        let others = others.map(|weight| weight * (1.0 - OUTLIER_WEIGHT));
        [OUTLIER_WEIGHT].into_iter().chain(others).collect()
    }));
    let joined = |part: fn(&DiagonalGaussians) -> &DMatrix<f64>| {
        let columns = parts.iter().flat_map(|&own| part(own).column_iter());
        DMatrix::from_columns(&Vec::from_iter(columns))
    };
    let [means, variances] = [DiagonalGaussians::means, DiagonalGaussians::variances].map(joined);
    let gaussians = DiagonalGaussians::new(means, variances)?;
    Ok(GaussianMixtures::new(gaussians, weights)?)
}
