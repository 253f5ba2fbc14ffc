//! From a corpus to call models, once for all of it and for every fold.
//!
//! Tracks, transcriptions and the background need no labels, so the folds share them. A pool that
//! a fold leaves whole is trained, and searched for, only once.

use std::collections::HashMap;
use std::sync::Arc;

use super::background::Background;
use super::builder::{Builder, TrainingCall};
use super::call::Call;
use super::call_model::CallModel;
use super::features::{FeatureExtractor, TuneFrames};
use super::model::Parts;
use super::pooling::{Pool, Pooler};
use super::scores::{SHARPNESS, soft_maximum, z_norms};
use super::search::SearchModel;
use super::transcriber::Transcriber;
use super::{Scoring, Search, Tune, TuneModel};
use crate::batch;
use crate::corpus::Corpus;
use crate::corpus::marks::Mark;
use crate::corpus::recording::Recording;
use crate::error::{Error, Result};
use crate::learn::normalisation::ZNorm;
use crate::progress::Progress;
use crate::sort::sort_by_key;
use crate::systems::recogniser::{Fold, HeldOutScores, Trainer, train_for_each_fold};

/// More calls than any recording holds.
const EVERY_CALL: usize = 1_000_000;
/// More recordings of other classes tell little more about a model.
const MAX_IMPOSTORS: usize = 200;
/// Pauses are cut down to this many times the longest silence in a call, and no further than the time.
const PAUSE_RATIO: f64 = 1.3;
const SHORTEST_PAUSE_SECONDS: f64 = 0.3;

impl Tune {
    /// The macro and micro transcription of each example: its marked calls or, if it has none,
    /// every call that is found, since only marked sound is learned from a labelled recording.
    /// Found calls are named as the class's marked calls are, or else after the class.
    ///
    /// Save them with [`Mark::to_segment`] and [`write_labels`](birdsong_io::write_labels) beside
    /// the recordings, correct them, and train again.
    pub fn transcriptions(
        &self,
        corpus: &Corpus,
        progress: Progress<'_>,
    ) -> Result<Vec<Vec<Mark>>> {
        let (extractor, sound) = self.extract_all(corpus, progress)?;
        let settings = &Self {
            calls: EVERY_CALL,
            ..self.clone()
        };
        let marks = corpus
            .examples()
            .iter()
            .zip(&sound)
            .map(|(example, sound)| {
                let marked = corpus
                    .examples_of(example.class())
                    .find_map(|other| other.marks().first());
                let name = marked.map_or(&corpus.classes()[example.class()], |mark| &mark.call);
                let transcriber = Transcriber {
                    settings,
                    extractor: &extractor,
                    sound,
                };
                let mut calls = transcriber.calls(name, example.marks());
                sort_by_key(&mut calls, |call| call.frames.start);
                calls
                    .iter()
                    .flat_map(|call| call.marks(&extractor, example.recording().samples().len()))
                    .collect()
            });
        Ok(marks.collect())
    }

    /// The frames of every example, and then of the background.
    fn extract_all(
        &self,
        corpus: &Corpus,
        progress: Progress<'_>,
    ) -> Result<(FeatureExtractor, Vec<TuneFrames>)> {
        self.check()?;
        let extractor = FeatureExtractor::new(
            corpus.front_end(),
            self.frame_seconds_for(corpus),
            &self.features,
        )?;
        let recordings = corpus.recordings();
        let stage = progress.stage("tune: tracking pitch", recordings.len());
        let sound = batch::map(&recordings, |recording| {
            extractor.extract(recording).inspect(|_| stage.advance())
        })?;
        Ok((extractor, sound))
    }

    /// The calls of each class and length, in the order in which they may become models.
    fn training_calls<'a>(
        &self,
        corpus: &'a Corpus,
        extractor: &FeatureExtractor,
        sound: &'a [TuneFrames],
    ) -> Result<Vec<Vec<TrainingCall<'a>>>> {
        let excerpt_seconds = if self.scoring == Scoring::Whole {
            &[][..]
        } else {
            &self.excerpt_seconds
        };
        let lengths = 1 + excerpt_seconds.len();
        let mut groups = vec![Vec::new(); corpus.classes().len() * lengths];
        for (index, (example, sound)) in corpus.examples().iter().zip(sound).enumerate() {
            let (class, transcriber) = (
                example.class(),
                Transcriber {
                    settings: self,
                    extractor,
                    sound,
                },
            );
            for (rank, call) in transcriber
                .calls(&corpus.classes()[class], example.marks())
                .into_iter()
                .enumerate()
            {
                let excerpts: Vec<_> = excerpt_seconds
                    .iter()
                    .map(|&seconds| transcriber.excerpt(&call, seconds))
                    .collect();
                for (length, call) in std::iter::once(Some(call)).chain(excerpts).enumerate() {
                    let training_call = |call| {
                        (
                            rank,
                            TrainingCall {
                                class,
                                example: index,
                                source: example.short_name(),
                                sound,
                                call,
                            },
                        )
                    };
                    groups[class * lengths + length].extend(call.map(training_call));
                }
            }
        }
        if let Some(class) = groups.iter().step_by(lengths).position(Vec::is_empty) {
            let class = &corpus.classes()[class];
            return Err(Error::NotEnoughData(format!(
                "{class}: no call stands out from the background in this class's recordings"
            )));
        }
        let in_turns = |mut ranked: Vec<(usize, TrainingCall<'a>)>| {
            sort_by_key(&mut ranked, |(rank, training_call)| {
                (!training_call.call.labelled, *rank)
            });
            ranked
                .into_iter()
                .map(|(_, training_call)| training_call)
                .collect()
        };
        Ok(groups.into_iter().map(in_turns).collect())
    }

    /// Every model that any subset needs, and for each subset the indices of its own.
    fn call_models(
        builder: &Builder<'_>,
        groups: &[Vec<TrainingCall<'_>>],
        held_out: &[&[usize]],
        progress: Progress<'_>,
    ) -> Result<(Vec<CallModel>, Vec<Vec<usize>>)> {
        let stage = progress.stage("tune: pooling calls", groups.len());
        let of_group = |training_calls: &Vec<TrainingCall<'_>>| {
            let mut pooler = Pooler::new(builder, training_calls);
            let (mut models, mut known) = (Vec::new(), HashMap::<Pool, usize>::new());
            let mut subsets = vec![Vec::new(); held_out.len()];
            for (subset, held_out) in subsets.iter_mut().zip(held_out) {
                for pool in pooler.pools(held_out)? {
                    if !known.contains_key(&pool) {
                        models.push(pooler.train(&pool)?);
                    }
                    subset.push(*known.entry(pool).or_insert(models.len() - 1));
                }
            }
            stage.advance();
            Ok((models, subsets))
        };
        let (mut all, mut subsets) = (Vec::new(), vec![Vec::new(); held_out.len()]);
        for (models, indices) in batch::map(groups, of_group)? {
            for (subset, indices) in subsets.iter_mut().zip(indices) {
                subset.extend(indices.iter().map(|index| all.len() + index));
            }
            all.extend(models);
        }
        Ok((all, subsets))
    }

    /// With `folds` only for [`Scoring::Anywhere`].
    fn learn(
        &self,
        corpus: &Corpus,
        folds: &[Fold],
        progress: Progress<'_>,
    ) -> Result<(TuneModel, HeldOutScores)> {
        corpus.check_examples()?;
        folds
            .iter()
            .try_for_each(|fold| corpus.without(&fold.left_out).map(drop))?;
        let (extractor, sound) = self.extract_all(corpus, progress)?;
        let groups = self.training_calls(corpus, &extractor, &sound)?;
        let background = Background::fit(self, &extractor, &sound)?;
        let builder = Builder {
            settings: self,
            extractor: &extractor,
            background: &background,
        };
        let held_out: Vec<&[usize]> = std::iter::once(&[][..])
            .chain(folds.iter().map(|fold| &fold.left_out[..]))
            .collect();
        let (calls, subsets) = Self::call_models(&builder, &groups, &held_out, progress)?;
        let longest_pause = longest_pause(
            &extractor,
            groups
                .iter()
                .flatten()
                .map(|training_call| &training_call.call),
        );
        let mut parts = Parts {
            extractor,
            background,
            scoring: self.scoring,
            longest_pause,
            sharpness: SHARPNESS,
            calls,
            z_norms: Vec::new(),
        };
        let mut scores = Vec::new();
        parts.z_norms = match self.scoring {
            Scoring::Whole => z_norms(&vec![Vec::new(); parts.calls.len()]),
            Scoring::Anywhere(search) => {
                let trial = Trial::new(corpus, &parts, search, progress)?;
                let stage = progress.stage("tune: scoring folds", folds.len());
                for (fold, models) in folds.iter().zip(&subsets[1..]) {
                    scores.extend(trial.score_fold(fold, models)?);
                    stage.advance();
                }
                trial.z_norms(&[], &subsets[0])
            }
        };
        parts.calls = subsets[0]
            .iter()
            .map(|&model| parts.calls[model].clone())
            .collect();
        Ok((parts.try_into()?, scores))
    }
}

impl Trainer for Tune {
    type Recogniser = TuneModel;

    fn train(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<TuneModel> {
        Ok(self.learn(corpus, &[], progress)?.0)
    }

    fn train_with_folds(
        &self,
        corpus: &Corpus,
        folds: &[Fold],
        progress: Progress<'_>,
    ) -> Result<(TuneModel, HeldOutScores)> {
        if self.scoring != Scoring::Whole {
            return self.learn(corpus, folds, progress);
        }
        train_for_each_fold(corpus, folds, |part| self.train(part, progress))
    }
}

fn longest_pause<'a>(extractor: &FeatureExtractor, calls: impl Iterator<Item = &'a Call>) -> usize {
    let silences = calls.flat_map(|call| {
        call.silences()
            .map(|silence| silence.len())
            .chain(call.repeat.map(|repeat| repeat.gap))
    });
    let longest = (PAUSE_RATIO * silences.max().unwrap_or(0) as f64).ceil() as usize;
    longest.max(extractor.frames_in(SHORTEST_PAUSE_SECONDS))
}

/// The models of every subset, tried on training recordings.
struct Trial<'a> {
    corpus: &'a Corpus,
    parts: &'a Parts,
    search_models: Vec<SearchModel>,
    /// Every model's score on some recordings, by their index in [`Corpus::recordings`].
    impostors: Vec<(usize, Vec<f64>)>,
}

impl<'a> Trial<'a> {
    fn new(
        corpus: &'a Corpus,
        parts: &'a Parts,
        search: Search,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let search_models = batch::map(&parts.calls, |call| {
            SearchModel::new(call, &parts.extractor, search)
        })?;
        let mut trial = Self {
            corpus,
            parts,
            search_models,
            impostors: Vec::new(),
        };
        let recordings: Vec<&Recording> = corpus
            .examples()
            .iter()
            .map(|example| example.original())
            .chain(corpus.background())
            .collect();
        let count = recordings.len().min(MAX_IMPOSTORS);
        let stage = progress.stage("tune: trying calls on other birds", count);
        let all: Vec<usize> = (0..parts.calls.len()).collect();
        let row = |number: usize| {
            let index = number * recordings.len() / count;
            trial
                .search(recordings[index], &all)
                .map(|scores| (index, scores))
                .inspect(|_| stage.advance())
        };
        trial.impostors = batch::map_indices(count, row)?;
        Ok(trial)
    }

    fn search(&self, recording: &Recording, models: &[usize]) -> Result<Vec<f64>> {
        let space = self
            .parts
            .space(&self.parts.extractor.extract(recording)?)?;
        let mut searcher = space.searcher();
        models
            .iter()
            .map(|&model| {
                Ok(space.score_of(
                    self.search_models[model]
                        .find(&space, &mut searcher)?
                        .as_ref(),
                ))
            })
            .collect()
    }

    fn z_norms(&self, held_out: &[usize], models: &[usize]) -> Vec<ZNorm> {
        let rows: Vec<_> = self
            .impostors
            .iter()
            .filter(|(index, _)| !held_out.contains(index))
            .collect();
        let on_others = |&model: &usize| {
            let others = rows.iter().filter(|(index, _)| {
                self.corpus.class_of(*index) != Some(self.parts.calls[model].class)
            });
            others.map(|(_, scores)| scores[model]).collect()
        };
        z_norms(&models.iter().map(on_others).collect::<Vec<_>>())
    }

    fn score_fold(&self, fold: &Fold, models: &[usize]) -> Result<HeldOutScores> {
        let z_norms = self.z_norms(&fold.left_out, models);
        let row = |test: &Arc<Recording>| {
            let is_the_test = |index: usize| {
                self.corpus
                    .examples()
                    .get(index)
                    .is_some_and(|example| Arc::ptr_eq(&example.original, test))
            };
            let scores = match self.impostors.iter().find(|(index, _)| is_the_test(*index)) {
                Some((_, known)) => models.iter().map(|&model| known[model]).collect(),
                None => self.search(test, models)?,
            };
            let mut by_class = vec![Vec::new(); self.corpus.classes().len()];
            for ((&model, z_norm), score) in models.iter().zip(&z_norms).zip(scores) {
                by_class[self.parts.calls[model].class].push(z_norm.apply(score));
            }
            // A class whose only calls are in the fold scores as a wrong class does.
            Ok(by_class
                .iter()
                .map(|models| {
                    if models.is_empty() {
                        0.0
                    } else {
                        soft_maximum(models, self.parts.sharpness)
                    }
                })
                .collect())
        };
        batch::map(&fold.tests, row)
    }
}
