//! From labelled song to a transcriber's model.

use birdsong_hmm::{DiagonalGaussians, GaussianMixtures, GmmTraining, Update};

use nalgebra::DMatrix;

use super::features::{DIMENSIONS, FeatureSettings};
use super::listen::listen;
use super::novelty::Novelty;
use super::syllables::{self, Chain, MIN_VARIANCE};
use super::{FRAME_WEIGHT, Model, TranscriberSettings, grammar};
use crate::corpus::annotated::Annotated;
use crate::corpus::marked_frames::index_marks;
use crate::corpus::record::TrainingRecord;
use crate::error::{Error, Result};
use crate::parallel;
use crate::progress::Progress;

/// The most examples of one syllable that are learned from.
const MAX_EXAMPLES: usize = 400;
/// About the most frames that the background is fitted to, in each copy of the recordings.
const MAX_BACKGROUND_FRAMES: f64 = 30_000.0;
/// The weight of the background's component for noises never heard, which spans all sound.
const STRANGE_WEIGHT: f64 = 0.01;

pub(super) fn train(
    recordings: &[Annotated],
    settings: &TranscriberSettings,
    progress: Progress<'_>,
) -> Result<Model> {
    let features = FeatureSettings::new(settings)?;
    let frame_rate = features.mel.stft.frame_rate();
    let (labels, marks) = index_marks(recordings, frame_rate, MAX_EXAMPLES)?;
    let unmarked_seconds = |recording: &Annotated| {
        recording.seconds()
            - recording
                .marks()
                .iter()
                .map(|mark| mark.duration())
                .sum::<f64>()
    };
    let unmarked_frames = recordings.iter().map(unmarked_seconds).sum::<f64>() * frame_rate;
    let stride = (unmarked_frames / MAX_BACKGROUND_FRAMES).ceil().max(1.0) as u64;

    let stage = progress.stage("listening", recordings.len());
    let heard = parallel::map_indices(recordings.len(), |index| {
        let (recording, marks) = (&recordings[index], &marks[index]);
        listen(recording, marks, settings.front_end, &features, stride)
            .and_then(|done| stage.counted(done))
    })?;
    let (mut examples, mut background) = (vec![Vec::new(); labels.len()], Vec::new());
    let mut thumbnails = Vec::new();
    for recording in heard {
        thumbnails.extend(recording.thumbnails);
        background.extend(recording.background);
        recording
            .syllables
            .into_iter()
            .for_each(|(class, frames)| examples[class].push(frames));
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
    let strange = DiagonalGaussians::new(any_sound.means().clone(), variances)?;
    let mut parts: Vec<&DiagonalGaussians> = chains
        .iter()
        .map(|chain| &chain.gaussians)
        .chain([&strange])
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
    parts.extend(mixture.iter().map(|mixture| mixture.components()));
    weights.push(mixture.as_ref().map_or(vec![1.0], |mixture| {
        [STRANGE_WEIGHT]
            .into_iter()
            .chain(
                mixture
                    .weights()
                    .iter()
                    .map(|weight| weight * (1.0 - STRANGE_WEIGHT)),
            )
            .collect()
    }));
    let joined = |part: fn(&DiagonalGaussians) -> &DMatrix<f64>| {
        DMatrix::from_columns(&Vec::from_iter(
            parts
                .iter()
                .flat_map(|&gaussians| part(gaussians).column_iter()),
        ))
    };
    DiagonalGaussians::new(
        joined(DiagonalGaussians::means),
        joined(DiagonalGaussians::variances),
    )
    .and_then(|gaussians| GaussianMixtures::new(gaussians, weights))
    .map_err(Error::from)
}
