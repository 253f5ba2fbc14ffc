//! The trained tune system.

use std::ops::Range;

use birdsong_duration::SegmentModel;
use birdsong_hmm::Emissions;

use super::background::Background;
use super::call_model::{CallModel, PlacedState};
use super::features::{FeatureExtractor, TuneFrames};
use super::scores::soft_maximum;
use super::search::{MatchPlace, SearchModel, SearchSpace, transposed};
use super::settings::Scoring;
use crate::corpus::MAX_CLASSES;
use crate::error::{Error, Result, check_count, check_range, ensure};
use crate::learn::normalisation::ZNorm;
use crate::sound::recording::Recording;
use crate::systems::recogniser::{ClassScore, Evidence, Recogniser};

/// The score, in nats a frame, of a model that gives a whole recording zero probability.
const IMPOSSIBLE: f64 = -30.0;
/// The limit on the total length of all call models, in frames. It bounds the tables that are built
/// on loading.
const MAX_FRAMES: f64 = 5e7;

/// Call models for each class. [`Tune`](super::Tune) trains one.
///
/// [`Evidence::model`] is an index into [`TuneModel::call_models`].
#[derive(Clone, Debug)]
pub struct TuneModel {
    pub(crate) parts: Parts,
    prepared: Prepared,
}

/// What a model file stores of a [`TuneModel`].
#[derive(Clone, Debug)]
pub(crate) struct Parts {
    pub extractor: FeatureExtractor,
    pub background: Background,
    pub scoring: Scoring,
    /// A search shortens pauses to this many frames, which is longer than any model's silence.
    pub longest_pause: usize,
    /// The sharpness of the soft maximum over a class's models. Near zero it is their mean, and
    /// when large it is their maximum.
    pub sharpness: f64,
    /// In order of class, and at least one for each.
    pub calls: Vec<CallModel>,
    pub z_norms: Vec<ZNorm>,
}

/// The call models in the form that scoring needs.
#[derive(Clone, Debug)]
enum Prepared {
    Anywhere(Vec<SearchModel>),
    Whole(Vec<SegmentModel>),
}

/// A call model aligned with its best match in a recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Alignment {
    /// Its states, at the recording's times and transposed.
    pub states: Vec<PlacedState>,
    /// How many octaves higher than the model the bird sang.
    pub transposition_octaves: f64,
    /// How many times as long as the model its states were expected to be.
    pub stretch: f64,
}

impl TuneModel {
    /// Every call model, in order of class.
    pub fn call_models(&self) -> &[CallModel] {
        &self.parts.calls
    }

    /// Aligns one of the [`call_models`](Self::call_models) with a recording, by segment Viterbi at
    /// the place of its best match. `None` if the recording is too short for it.
    pub fn align(&self, recording: &Recording, model: usize) -> Result<Option<Alignment>> {
        let (extractor, calls) = (&self.parts.extractor, &self.parts.calls);
        check_range("the number of a call model", model, 0..=calls.len() - 1)?;
        let sound = extractor.extract(recording)?;
        let place = match &self.prepared {
            Prepared::Whole(_) => Some(MatchPlace {
                frames: 0..sound.len(),
                stretch: 1.0,
                octaves: 0.0,
            }),
            Prepared::Anywhere(models) => models[model].locate(&self.parts.space(&sound)?)?.place,
        };
        let Some(place) = place else {
            return Ok(None);
        };
        let (call, frames, octaves) = (&calls[model], place.frames, place.octaves);
        let exact = call.layout.stretched(place.stretch)?.exact(false)?;
        let gaussians = transposed(call, extractor, octaves)?;
        let source = gaussians.source(sound.frames.columns(frames.start, frames.len()))?;
        // The frames are valid, so Viterbi fails only if there are too few of them.
        let Ok(path) = exact.viterbi(&source) else {
            return Ok(None);
        };
        let states = path.visits.iter().map(|visit| {
            let [start, end] =
                [visit.start, visit.end].map(|frame| frames.start as f64 + frame as f64);
            let emission = exact.segments()[visit.segment].emission;
            call.placed(emission, start..end, octaves)
        });
        Ok(Some(Alignment {
            states: states.collect(),
            transposition_octaves: octaves,
            stretch: place.stretch,
        }))
    }

    pub(crate) fn classes(&self) -> usize {
        self.parts.calls.last().map_or(0, |call| call.class + 1)
    }

    /// Combines the models' scores into one for each class with `join`. The evidence is where the
    /// class's best model matched, according to `frames_of`.
    fn by_class(
        &self,
        recording: &Recording,
        scores: &[f64],
        join: impl Fn(&[f64]) -> f64,
        mut frames_of: impl FnMut(usize) -> Result<Option<Range<usize>>>,
    ) -> Result<Vec<ClassScore>> {
        let (extractor, calls) = (&self.parts.extractor, &self.parts.calls);
        let (mut classes, mut first) = (Vec::new(), 0);
        for class in calls.chunk_by(|one, next| one.class == next.class) {
            let models = first..first + class.len();
            first = models.end;
            let score = join(&scores[models.clone()]);
            let model = models
                .max_by(|&one, &other| scores[one].total_cmp(&scores[other]))
                .unwrap_or(0);
            let samples = frames_of(model)?
                .map(|frames| extractor.samples_of(&frames, recording.samples().len()));
            let evidence =
                (samples.filter(|samples| !samples.is_empty())).map(|samples| Evidence {
                    model,
                    description: calls[model].to_string(),
                    samples,
                });
            classes.push(ClassScore { score, evidence });
        }
        Ok(classes)
    }

    fn score_anywhere(
        &self,
        recording: &Recording,
        sound: &TuneFrames,
        search_models: &[SearchModel],
    ) -> Result<Vec<ClassScore>> {
        let space = self.parts.space(sound)?;
        let mut searcher = space.searcher();
        let (mut hits, mut scores) = (Vec::new(), Vec::new());
        for (search_model, z_norm) in search_models.iter().zip(&self.parts.z_norms) {
            let hit = search_model.find(&space, &mut searcher)?;
            scores.push(z_norm.apply(space.score_of(hit.as_ref())));
            hits.push(hit.filter(|hit| hit.score > space.score_of(None)));
        }
        let join = |models: &[f64]| soft_maximum(models, self.parts.sharpness);
        self.by_class(recording, &scores, join, |model| {
            let Some(hit) = &hits[model] else {
                return Ok(None);
            };
            let place = search_models[model].place(hit, &space, &mut searcher)?;
            Ok(Some(place.frames))
        })
    }

    /// Scores the whole recording. A class is an equal mixture of its models, and its score is the
    /// log-likelihood ratio against the background, divided by the number of frames.
    fn score_whole(
        &self,
        recording: &Recording,
        sound: &TuneFrames,
        models: &[SegmentModel],
    ) -> Result<Vec<ClassScore>> {
        let background = self.parts.background.log_likelihoods(&sound.frames)?;
        let background: f64 = background.iter().sum();
        let frames = sound.len() as f64;
        let mut scores = Vec::new();
        for (exact, call) in models.iter().zip(&self.parts.calls) {
            let likelihood = exact.log_likelihood(&call.gaussians.source(&sound.frames)?);
            scores.push(likelihood.map_or(IMPOSSIBLE, |likelihood| {
                ((likelihood - background) / frames).max(IMPOSSIBLE)
            }));
        }
        let join = |models: &[f64]| soft_maximum(models, frames);
        self.by_class(recording, &scores, join, |model| {
            Ok((scores[model] > IMPOSSIBLE).then_some(0..sound.len()))
        })
    }
}

impl Recogniser for TuneModel {
    fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        let sound = self.parts.extractor.extract(recording)?;
        match &self.prepared {
            Prepared::Anywhere(search_models) => {
                self.score_anywhere(recording, &sound, search_models)
            }
            Prepared::Whole(models) => self.score_whole(recording, &sound, models),
        }
    }
}

impl Parts {
    pub fn space(&self, sound: &TuneFrames) -> Result<SearchSpace> {
        let pause = match self.scoring {
            Scoring::Anywhere(search) if search.exhaustive => usize::MAX,
            _ => self.longest_pause,
        };
        let frames = 0..sound.len();
        SearchSpace::new(&self.extractor, &self.background, sound, frames, pause)
    }

    fn check(&self) -> Result<()> {
        self.extractor.check()?;
        self.scoring.check()?;
        let dimensions = self.extractor.dimensions();
        self.background.check(dimensions)?;
        check_range(
            "the longest pause in frames",
            self.longest_pause,
            2..=usize::MAX,
        )?;
        check_range(
            "the number of call models",
            self.calls.len(),
            1..=usize::MAX,
        )?;
        check_range("the sharpness", self.sharpness, 1e-3..=1e3)?;
        ensure(
            self.z_norms.len() == self.calls.len(),
            "each call model needs a z-norm",
        )?;
        let mut classes = 0..=0;
        for call in &self.calls {
            check_range("the class of a call model", call.class, classes)?;
            classes = call.class..=(call.class + 1).min(MAX_CLASSES);
            check_count(
                "the dimensions of a call model",
                call.gaussians.dimensions(),
                dimensions,
            )?;
        }
        let frames = self.calls.iter().map(|call| call.layout.reach()).sum();
        check_range(
            "the length of all call models in frames",
            frames,
            0.0..=MAX_FRAMES,
        )
    }
}

impl TryFrom<Parts> for TuneModel {
    type Error = Error;

    fn try_from(parts: Parts) -> Result<Self> {
        parts.check()?;
        let calls = parts.calls.iter();
        let prepared = match parts.scoring {
            Scoring::Anywhere(search) => Prepared::Anywhere(
                calls
                    .map(|call| SearchModel::new(call, &parts.extractor, search))
                    .collect::<Result<_>>()?,
            ),
            Scoring::Whole => Prepared::Whole(
                calls
                    .map(|call| call.layout.exact(false))
                    .collect::<Result<_>>()?,
            ),
        };
        Ok(Self { parts, prepared })
    }
}
