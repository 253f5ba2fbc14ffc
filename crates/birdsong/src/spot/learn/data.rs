//! All the sound that the classes are trained and tested on: the user's recordings, and a simulation.

use std::ops::Range;

use nalgebra::DMatrix;

use super::calls::MarkedCalls;
use super::folds::Folds;
use super::local::LocalFits;
use super::scenes::Scene;
use super::truth::Truth;
use crate::augment::survey::{Simulated, Simulator, white_noise};
use crate::corpus::annotated::Annotated;
use crate::error::Result;
use crate::parallel;
use crate::progress::Progress;
use crate::sound::bands::{BIRD_FRAME_RATE, Bands};
use crate::sound::frame_buffer::FrameBuffer;
use crate::spot::local::{LocalScorer, Trace};

/// A simulated scene has at least this many frames: 10 s for a bird.
const SCENE_FRAMES: usize = 1250;
/// The shares of the simulation: generated birds for training, the same for testing, and pasted calls.
const TRAINING_SHARE: f32 = 0.4;
const TESTING_SHARE: f32 = 0.3;
const CALLS_SHARE: f32 = 0.3;
/// With more classes than this, each gets less simulation for its own scorers. The shared scorer then
/// has more negative examples, and a class's own scorers matter less.
const FEW_CLASSES: f32 = 3.0;

pub(super) struct TrainingData<'a> {
    pub recordings: &'a [Annotated],
    pub bands: &'a Bands,
    pub folds: Folds,
    pub progress: Progress<'a>,
    /// For each class.
    pub marked: Vec<MarkedCalls>,
    /// The recorded scenes, each with its held-out local scores.
    pub recorded: Vec<(Scene<'a>, Trace)>,
    /// Scenes of generated birds, each near the pitch of one class. All classes use all of them.
    pub generated: Vec<(FrameBuffer, Trace)>,
    /// This many of those, from the first, are for training, and the rest for testing.
    pub generated_for_training: usize,
    /// The minutes of simulation for one class's own scorers.
    pub minutes_per_class: f32,
    noise: DMatrix<f32>,
}

impl<'a> TrainingData<'a> {
    /// Also trains the scorer that the classes share.
    pub fn new(
        recordings: &'a [Annotated],
        scenes: Vec<Scene<'a>>,
        labels: &[String],
        folds: Folds,
        minutes: f32,
        bands: &'a Bands,
        progress: Progress<'a>,
    ) -> Result<(Self, LocalScorer)> {
        let gather =
            |class: usize| MarkedCalls::gather(&scenes, class, &labels[class], &folds, bands);
        let mut data = Self {
            marked: parallel::map_indices(labels.len(), gather)?,
            minutes_per_class: minutes * (FEW_CLASSES / labels.len() as f32).min(1.0).sqrt(),
            noise: white_noise(bands)?,
            recorded: Vec::new(),
            generated: Vec::new(),
            generated_for_training: 0,
            recordings,
            bands,
            folds,
            progress,
        };
        let [learned, tested] = [TRAINING_SHARE, TESTING_SHARE]
            .map(|share| data.scene_count(share * minutes, 0..labels.len()));
        let generated = parallel::map_indices(learned + tested, |index| {
            progress.check()?;
            let (simulator, frames) = data.simulator(index % labels.len());
            Ok(simulator.other_sounds(frames, index as u64))
        })?;

        let local = LocalFits::train(
            recordings,
            &scenes,
            &generated[..learned],
            labels.len(),
            &data.folds,
            progress,
        )?;
        let traces = parallel::map(&scenes, |scene| {
            progress.check()?;
            Ok(local.trace(&scene.heard, |frames| {
                data.folds.at(scene.recording, frames)
            }))
        })?;
        data.recorded = scenes.into_iter().zip(traces).collect();
        let traces = parallel::map(&generated, |heard| Ok(local.trace(heard, |_| None)))?;
        data.generated = generated.into_iter().zip(traces).collect();
        data.generated_for_training = learned;
        Ok((data, local.scorer))
    }

    pub fn truth(&self, scene: &Scene<'_>, class: usize, frames: &Range<u64>) -> Truth {
        Truth::of(
            frames,
            class,
            scene,
            self.recordings[scene.recording].unmarked(),
        )
    }

    /// Simulates scenes with a class's calls pasted in, and maps each by `keep`. The scenes are shared
    /// equally among the recordings, however few marks one has.
    pub fn with_pasted_calls<T: Send>(
        &self,
        class: usize,
        keep: impl Fn(&Simulated) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let ((simulator, frames), recordings) =
            (self.simulator(class), self.marked[class].by_recording());
        let count = self.scene_count(CALLS_SHARE * self.minutes_per_class, class..class + 1);
        parallel::map_indices(count, |index| {
            self.progress.check()?;
            let chosen = &recordings[index * recordings.len().div_ceil(count) % recordings.len()];
            keep(&simulator.calls(frames, index as u64, chosen))
        })
    }

    /// A class's simulator, and the length of its scenes in frames.
    fn simulator(&self, class: usize) -> (Simulator<'_>, usize) {
        let MarkedCalls {
            outline, specimens, ..
        } = &self.marked[class];
        let simulator = Simulator {
            bands: self.bands,
            weights: &outline.finder.weights,
            specimens,
            noise: &self.noise,
        };
        let frames =
            (6 * outline.finder.median_frames as usize).max(3 * outline.longest_frames as usize);
        (simulator, frames.max(SCENE_FRAMES))
    }

    /// How many scenes of these classes, taken in turn, make up so many minutes.
    fn scene_count(&self, minutes: f32, classes: Range<usize>) -> usize {
        // Long calls need more sound to give enough examples, but get at most three times as much.
        let counted = classes
            .clone()
            .map(|class| SCENE_FRAMES.max(self.simulator(class).1 / 3));
        let frames = counted.sum::<usize>() / classes.len();
        (minutes * 60.0 * BIRD_FRAME_RATE as f32 / frames as f32).ceil() as usize
    }
}
