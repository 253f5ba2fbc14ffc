//! From a corpus to call models, once for all of it and for every fold.
//!
//! Tracks, transcriptions and the background model use no labels, so the folds share them. A pool
//! of calls that is the same in several folds is trained and searched for only once.

use std::collections::HashMap;
use std::sync::Arc;

use super::background::Background;
use super::builder::{Builder, TrainingCall};

use super::call_model::CallModel;
use super::features::{FeatureExtractor, TuneFrames};
use super::finder::CallFinder;
use super::model::{Parts, TuneModel};
use super::pooling::{CallPool, Pooler};
use super::scores::{SHARPNESS, soft_maximum, z_norms};
use super::search::SearchModel;
use super::settings::{Scoring, Search, Tune};
use crate::corpus::Corpus;
use crate::corpus::marks::Mark;
use crate::error::{Error, Result};
use crate::learn::normalisation::ZNorm;
use crate::parallel;
use crate::progress::Progress;
use crate::sample::even_indices;
use crate::sort::sort_by_key;
use crate::sound::recording::Recording;
use crate::systems::recogniser::{Fold, HeldOutScores, Trainer, train_for_each_fold};

/// More calls than any recording holds.
const EVERY_CALL: usize = 1_000_000;
/// The most recordings that z-normalisation is fitted to. More would change it little.
const MAX_IMPOSTORS: usize = 200;
/// A search shortens pauses to this many times the longest silence in any training call, but not to
/// under `SHORTEST_PAUSE_SECONDS`.
const PAUSE_RATIO: f64 = 1.3;
const SHORTEST_PAUSE_SECONDS: f64 = 0.3;

impl Tune {
    /// The transcription of each example, as marks of calls, notes and silences.
    ///
    /// An example with marks keeps its marked calls. For one without, every call that is found is
    /// returned, since only the marked sound of a labelled recording is trained on. Found calls
    /// take the name of the class's marked calls, or else that of the class.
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
        let mut marks = Vec::new();
        for (example, sound) in corpus.examples().iter().zip(&sound) {
            let mut of_class = corpus.examples_of(example.class());
            let marked = of_class.find_map(|other| other.marks().first());
            let name = marked.map_or(&corpus.classes()[example.class()], |mark| &mark.call);
            let finder = CallFinder {
                settings,
                extractor: &extractor,
                sound,
            };
            let mut calls = finder.calls(name, example.marks());
            sort_by_key(&mut calls, |call| call.frames.start);
            let length = example.recording().samples().len();
            let own = calls.iter().map(|call| call.marks(&extractor, length));
            marks.push(Vec::from_iter(own).concat());
        }
        Ok(marks)
    }

    /// The frames of every example, and then of the background.
    fn extract_all(
        &self,
        corpus: &Corpus,
        progress: Progress<'_>,
    ) -> Result<(FeatureExtractor, Vec<TuneFrames>)> {
        self.check()?;
        let frame_seconds = self.frame_seconds_for(corpus);
        let extractor = FeatureExtractor::new(corpus.front_end(), frame_seconds, &self.features)?;
        let recordings = corpus.recordings();
        let stage = progress.stage("tune: tracking pitch", recordings.len());
        let sound = parallel::map(&recordings, |recording| {
            extractor
                .extract(recording)
                .and_then(|done| stage.counted(done))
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
        let excerpt_seconds = match self.scoring {
            Scoring::Whole => &[][..],
            Scoring::Anywhere(_) => &self.excerpt_seconds,
        };
        let lengths = 1 + excerpt_seconds.len();
        let mut groups = vec![Vec::new(); corpus.classes().len() * lengths];
        for (index, (example, sound)) in corpus.examples().iter().zip(sound).enumerate() {
            let class = example.class();
            let finder = CallFinder {
                settings: self,
                extractor,
                sound,
            };
            let calls = finder.calls(&corpus.classes()[class], example.marks());
            for (rank, call) in calls.iter().enumerate() {
                let excerpts = excerpt_seconds
                    .iter()
                    .map(|&seconds| finder.excerpt(call, seconds));
                let by_length = std::iter::once(Some(call.clone())).chain(excerpts);
                for (group, call) in groups[class * lengths..].iter_mut().zip(by_length) {
                    group.extend(call.map(|call| TrainingCall {
                        class,
                        example: index,
                        source: example.short_name(),
                        sound,
                        rank,
                        call,
                    }));
                }
            }
        }
        if let Some(class) = groups.iter().step_by(lengths).position(Vec::is_empty) {
            let class = &corpus.classes()[class];
            return Err(Error::NotEnoughData(format!(
                "{class}: no call stands out from the background in this class's recordings"
            )));
        }
        for group in &mut groups {
            sort_by_key(group, |one: &TrainingCall<'_>| {
                (!one.call.labelled, one.rank)
            });
        }
        Ok(groups)
    }

    /// Trains the call models without each set of `held_out` examples. Returns all the distinct
    /// models, and for each set the indices of its models.
    fn call_models(
        builder: &Builder<'_>,
        groups: &[Vec<TrainingCall<'_>>],
        held_out: &[&[usize]],
        progress: Progress<'_>,
    ) -> Result<(Vec<CallModel>, Vec<Vec<usize>>)> {
        let stage = progress.stage("tune: pooling calls", groups.len());
        let of_group = |training_calls: &Vec<TrainingCall<'_>>| {
            let mut pooler = Pooler::new(builder, training_calls);
            let (mut models, mut known) = (Vec::new(), HashMap::<CallPool, usize>::new());
            let mut subsets = vec![Vec::new(); held_out.len()];
            for (subset, held_out) in subsets.iter_mut().zip(held_out) {
                for pool in pooler.pools(held_out)? {
                    if !known.contains_key(&pool) {
                        models.push(pooler.train(&pool)?);
                    }
                    subset.push(*known.entry(pool).or_insert(models.len() - 1));
                }
            }
            stage.advance()?;
            Ok((models, subsets))
        };
        let (mut all, mut subsets) = (Vec::new(), vec![Vec::new(); held_out.len()]);
        for (models, indices) in parallel::map(groups, of_group)? {
            for (subset, indices) in subsets.iter_mut().zip(indices) {
                subset.extend(indices.iter().map(|index| all.len() + index));
            }
            all.extend(models);
        }
        Ok((all, subsets))
    }

    /// Trains on everything and scores the folds. `folds` must be empty for [`Scoring::Whole`].
    fn learn(
        &self,
        corpus: &Corpus,
        folds: &[Fold],
        progress: Progress<'_>,
    ) -> Result<(TuneModel, HeldOutScores)> {
        corpus.check_examples()?;
        folds
            .iter()
            .try_for_each(|fold| corpus.check_leaving_out(&fold.left_out))?;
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
        let longest_pause = longest_pause(&extractor, &groups);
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
                let impostors = ImpostorScores::new(corpus, &parts, search, progress)?;
                let stage = progress.stage("tune: scoring folds", folds.len());
                for (fold, models) in folds.iter().zip(&subsets[1..]) {
                    scores.extend(impostors.score_fold(fold, models)?);
                    stage.advance()?;
                }
                impostors.z_norms(&[], &subsets[0])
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

fn longest_pause(extractor: &FeatureExtractor, groups: &[Vec<TrainingCall<'_>>]) -> usize {
    let mut longest = 0;
    for TrainingCall { call, .. } in groups.iter().flatten() {
        let silences = call.silences().map(|silence| silence.len());
        let gap = call.repeat.map(|repeat| repeat.gap);
        longest = silences.chain(gap).fold(longest, usize::max);
    }
    let longest = (PAUSE_RATIO * longest as f64).ceil() as usize;
    longest.max(extractor.frames_in(SHORTEST_PAUSE_SECONDS))
}

/// The scores of all folds' call models on the training recordings, from which each fold's
/// z-normalisation is fitted.
struct ImpostorScores<'a> {
    corpus: &'a Corpus,
    parts: &'a Parts,
    search_models: Vec<SearchModel>,
    /// Every model's score on some recordings, by their index in [`Corpus::recordings`].
    by_recording: Vec<(usize, Vec<f64>)>,
}

impl<'a> ImpostorScores<'a> {
    fn new(
        corpus: &'a Corpus,
        parts: &'a Parts,
        search: Search,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let search_models = parallel::map(&parts.calls, |call| {
            SearchModel::new(call, &parts.extractor, search)
        })?;
        let mut impostors = Self {
            corpus,
            parts,
            search_models,
            by_recording: Vec::new(),
        };
        let recordings: Vec<&Recording> = corpus
            .examples()
            .iter()
            .map(|example| example.original())
            .chain(corpus.background())
            .collect();
        let chosen = Vec::from_iter(even_indices(recordings.len(), MAX_IMPOSTORS));
        let stage = progress.stage("tune: normalising scores", chosen.len());
        let all: Vec<usize> = (0..parts.calls.len()).collect();
        impostors.by_recording = parallel::map(&chosen, |&index| {
            let scores = impostors.search(recordings[index], &all)?;
            stage.advance()?;
            Ok((index, scores))
        })?;
        Ok(impostors)
    }

    fn search(&self, recording: &Recording, models: &[usize]) -> Result<Vec<f64>> {
        let sound = self.parts.extractor.extract(recording)?;
        let space = self.parts.space(&sound)?;
        let mut searcher = space.searcher();
        let score = |&model: &usize| {
            let hit = self.search_models[model].find(&space, &mut searcher)?;
            Ok(space.score_of(hit.as_ref()))
        };
        models.iter().map(score).collect()
    }

    fn z_norms(&self, held_out: &[usize], models: &[usize]) -> Vec<ZNorm> {
        let on_others = |&model: &usize| {
            let class = Some(self.parts.calls[model].class);
            let is_other =
                |index| !held_out.contains(&index) && self.corpus.class_of(index) != class;
            let others = self
                .by_recording
                .iter()
                .filter(|(index, _)| is_other(*index));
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
            let scores = match self
                .by_recording
                .iter()
                .find(|(index, _)| is_the_test(*index))
            {
                Some((_, known)) => models.iter().map(|&model| known[model]).collect(),
                None => self.search(test, models)?,
            };
            let mut by_class = vec![Vec::new(); self.corpus.classes().len()];
            for ((&model, z_norm), score) in models.iter().zip(&z_norms).zip(scores) {
                by_class[self.parts.calls[model].class].push(z_norm.apply(score));
            }
            // A class with no model in this fold gets zero, which is the mean score of a wrong
            // class.
            let join = |scores: &Vec<f64>| match scores.is_empty() {
                true => 0.0,
                false => soft_maximum(scores, self.parts.sharpness),
            };
            Ok(by_class.iter().map(join).collect())
        };
        parallel::map(&fold.tests, row)
    }
}
