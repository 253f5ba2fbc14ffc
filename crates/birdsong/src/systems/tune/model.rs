//! The trained tune system.

use std::ops::Range;

use birdsong_duration::SegmentModel;
use birdsong_hmm::Emissions;
use serde::{Deserialize, Serialize};

use super::Scoring;
use super::background::Background;
use super::call_model::{CallModel, PlacedState};
use super::fairness::{Yardstick, class_score, soft_maximum};
use super::features::{Heard, Listener};
use super::search::{Hit, Needle, Place, Scene, score_of, transposed};
use crate::error::check_range;
use crate::systems::TrainedSystem;
use crate::{ClassScore, Error, Evidence, Identifier, MOST_CLASSES, Recogniser, Recording, Result};

/// The score of a model that cannot produce a whole recording, in nats a frame.
const IMPOSSIBLE: f64 = -30.0;
/// The frames of all call models together. It bounds the tables that are built on loading.
const MOST_FRAMES: f64 = 5e7;

/// Call models for each class. [`Tune`](super::Tune) trains one.
///
/// [`Evidence::model`] is an index into [`TuneModel::call_models`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Parts", into = "Parts")]
pub struct TuneModel {
    parts: Parts,
    prepared: Prepared,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Parts {
    pub listener: Listener,
    pub background: Background,
    pub scoring: Scoring,
    /// A search cuts pauses down to this many frames, which no model's silence needs more than.
    pub longest_pause: usize,
    /// In order of class, and at least one for each.
    pub calls: Vec<CallModel>,
    pub yardsticks: Vec<Yardstick>,
}

#[derive(Clone, Debug)]
enum Prepared {
    Anywhere(Vec<Needle>),
    Whole(Vec<SegmentModel>),
}

/// A call model laid over the place where it fits a recording best.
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

    /// Lays one of the [`call_models`](Self::call_models) over a recording, by segment Viterbi at
    /// the place of its best match. `None` if the recording is too short for it.
    pub fn align(&self, recording: &Recording, model: usize) -> Result<Option<Alignment>> {
        let Parts {
            listener, calls, ..
        } = &self.parts;
        check_range("the number of a call model", model, 0..=calls.len() - 1)?;
        let heard = listener.hear(recording)?;
        let place = match &self.prepared {
            Prepared::Whole(_) => Some(Place {
                frames: 0..heard.len(),
                stretch: 1.0,
                octaves: 0.0,
            }),
            Prepared::Anywhere(needles) => {
                let scene = self.parts.scene(&heard)?;
                let mut searcher = scene.searcher();
                let hit = needles[model].find(&scene, &mut searcher)?;
                hit.map(|hit| needles[model].place(&hit, &scene, &mut searcher))
                    .transpose()?
            }
        };
        let Some(Place {
            frames,
            stretch,
            octaves,
        }) = place
        else {
            return Ok(None);
        };
        let call = &calls[model];
        let (exact, gaussians) = (
            call.layout.stretched(stretch)?.exact(false)?,
            transposed(call, listener, octaves)?,
        );
        let source = gaussians.source(heard.frames.columns(frames.start, frames.len()))?;
        // Frames that passed their check fail only by being too few.
        let Ok(path) = exact.viterbi(&source) else {
            return Ok(None);
        };
        let states = path.visits.iter().map(|visit| {
            let [start, end] =
                [visit.start, visit.end].map(|frame| frames.start as f64 + frame as f64);
            call.placed(
                exact.segments()[visit.segment].emission,
                start..end,
                octaves,
            )
        });
        Ok(Some(Alignment {
            states: states.collect(),
            transposition_octaves: octaves,
            stretch,
        }))
    }

    pub(crate) fn classes(&self) -> usize {
        self.parts.calls.last().map_or(0, |call| call.class + 1)
    }

    /// Joins the models' scores class by class, and asks where the best model of each matched.
    fn by_class(
        &self,
        recording: &Recording,
        scores: &[f64],
        join: impl Fn(&[f64]) -> f64,
        mut frames_of: impl FnMut(usize) -> Result<Option<Range<usize>>>,
    ) -> Result<Vec<ClassScore>> {
        let Parts {
            listener, calls, ..
        } = &self.parts;
        let (mut classes, mut first) = (Vec::new(), 0);
        for class in calls.chunk_by(|one, next| one.class == next.class) {
            let models = first..first + class.len();
            first = models.end;
            let score = join(&scores[models.clone()]);
            let model = models
                .max_by(|&one, &other| scores[one].total_cmp(&scores[other]))
                .unwrap_or(0);
            let samples = frames_of(model)?
                .map(|frames| listener.samples_of(&frames, recording.samples().len()));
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
        heard: &Heard,
        needles: &[Needle],
    ) -> Result<Vec<ClassScore>> {
        let scene = self.parts.scene(heard)?;
        let mut searcher = scene.searcher();
        let hits: Vec<Option<Hit>> = needles
            .iter()
            .map(|needle| needle.find(&scene, &mut searcher))
            .collect::<Result<_>>()?;
        let standardised = |(hit, yardstick): (&Option<Hit>, &Yardstick)| {
            yardstick.standardise(score_of(hit.as_ref()))
        };
        let scores: Vec<f64> = hits
            .iter()
            .zip(&self.parts.yardsticks)
            .map(standardised)
            .collect();
        self.by_class(recording, &scores, class_score, |model| {
            let hit = hits[model]
                .as_ref()
                .filter(|hit| hit.score > score_of(None));
            hit.map(|hit| Ok(needles[model].place(hit, &scene, &mut searcher)?.frames))
                .transpose()
        })
    }

    /// A class is a mixture of its models, and its score the likelihood ratio for each frame.
    fn score_whole(
        &self,
        recording: &Recording,
        heard: &Heard,
        models: &[SegmentModel],
    ) -> Result<Vec<ClassScore>> {
        let background: f64 = self
            .parts
            .background
            .log_likelihoods(&heard.frames)?
            .iter()
            .sum();
        let frames = heard.len() as f64;
        let mut scores = Vec::new();
        for (exact, call) in models.iter().zip(&self.parts.calls) {
            let likelihood = exact.forward(&call.gaussians.source(&heard.frames)?);
            scores.push(likelihood.map_or(IMPOSSIBLE, |likelihood| {
                ((likelihood - background) / frames).max(IMPOSSIBLE)
            }));
        }
        let join = |models: &[f64]| soft_maximum(models, frames);
        self.by_class(recording, &scores, join, |model| {
            Ok((scores[model] > IMPOSSIBLE).then_some(0..heard.len()))
        })
    }
}

impl Recogniser for TuneModel {
    fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        let heard = self.parts.listener.hear(recording)?;
        match &self.prepared {
            Prepared::Anywhere(needles) => self.score_anywhere(recording, &heard, needles),
            Prepared::Whole(models) => self.score_whole(recording, &heard, models),
        }
    }
}

impl Identifier {
    /// Its tune system, if it has one.
    pub fn tune(&self) -> Option<&TuneModel> {
        self.recognisers().iter().find_map(|system| match system {
            TrainedSystem::Tune(tune) => Some(tune.as_ref()),
            _ => None,
        })
    }
}

impl Parts {
    pub fn scene(&self, heard: &Heard) -> Result<Scene> {
        let exhaustive = matches!(self.scoring, Scoring::Anywhere(search) if search.exhaustive);
        let longest_pause = if exhaustive {
            usize::MAX
        } else {
            self.longest_pause
        };
        Scene::new(
            &self.listener,
            &self.background,
            heard,
            0..heard.len(),
            longest_pause,
        )
    }

    fn check(&self) -> Result<()> {
        self.listener.check()?;
        self.scoring.check()?;
        let dimensions = self.listener.dimensions();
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
        let valid = self
            .yardsticks
            .iter()
            .take_while(|yardstick| yardstick.is_valid())
            .count();
        check_range(
            "the number of valid yardsticks",
            valid,
            self.calls.len()..=self.calls.len(),
        )?;
        let mut classes = 0..=0;
        for call in &self.calls {
            check_range("the class of a call model", call.class, classes)?;
            classes = call.class..=(call.class + 1).min(MOST_CLASSES);
            check_range(
                "the dimensions of a call model",
                call.gaussians.dimensions(),
                dimensions..=dimensions,
            )?;
        }
        let frames = self.calls.iter().map(|call| call.layout.reach()).sum();
        check_range(
            "the length of all call models in frames",
            frames,
            0.0..=MOST_FRAMES,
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
                    .map(|call| Needle::new(call, &parts.listener, search))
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

impl From<TuneModel> for Parts {
    fn from(model: TuneModel) -> Self {
        model.parts
    }
}
