//! From a corpus to call models, once for all of it and for every fold.
//!
//! Tracks, transcriptions and the background need no labels, so the folds share them. A pool that
//! a fold leaves whole is trained, and searched for, only once.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;

use super::background::Background;
use super::builder::{Builder, Specimen};
use super::call::Call;
use super::call_model::CallModel;
use super::fairness::{Yardstick, class_score};
use super::features::{Heard, Listener};
use super::model::Parts;
use super::pooling::{Pool, Pooler};
use super::search::{Needle, score_of};
use super::transcriber::Transcriber;
use super::{Scoring, Search, Tune, TuneModel};
use crate::recogniser::score_examples;
use crate::{Corpus, Error, HeldOutScores, Mark, Progress, Recording, Result, Trainer};

/// More calls than any recording holds.
const EVERY_CALL: usize = 1_000_000;
/// More recordings of other classes tell little more about a model.
const MOST_IMPOSTORS: usize = 200;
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
        let (listener, heard) = self.listen(corpus, progress)?;
        let settings = &Self {
            calls: EVERY_CALL,
            ..self.clone()
        };
        let marks = corpus
            .examples()
            .iter()
            .zip(&heard)
            .map(|(example, heard)| {
                let marked = corpus
                    .examples_of(example.class())
                    .find_map(|other| other.marks().first());
                let name = marked.map_or(&corpus.classes()[example.class()], |mark| &mark.call);
                let transcriber = Transcriber {
                    settings,
                    listener: &listener,
                    heard,
                };
                let mut calls = transcriber.calls(name, example.marks());
                calls.sort_by_key(|call| call.frames.start);
                calls
                    .iter()
                    .flat_map(|call| call.marks(&listener, example.recording().samples().len()))
                    .collect()
            });
        Ok(marks.collect())
    }

    /// The frames of every example, and then of the background.
    fn listen(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<(Listener, Vec<Heard>)> {
        self.check()?;
        let listener = Listener::new(
            corpus.front_end(),
            self.frame_seconds_for(corpus),
            &self.features,
        )?;
        let recordings = corpus.recordings();
        let stage = progress.stage("tune: tracking pitch", recordings.len());
        let heard = recordings
            .par_iter()
            .map(|recording| listener.hear(recording).inspect(|_| stage.advance()));
        let heard = heard.collect::<Result<_>>()?;
        Ok((listener, heard))
    }

    /// The specimens of each class and length, in the order in which they may become models.
    fn specimens<'a>(
        &self,
        corpus: &'a Corpus,
        listener: &Listener,
        heard: &'a [Heard],
    ) -> Result<Vec<Vec<Specimen<'a>>>> {
        let excerpt_seconds = if self.scoring == Scoring::Whole {
            &[][..]
        } else {
            &self.excerpt_seconds
        };
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (index, (example, heard)) in corpus.examples().iter().zip(heard).enumerate() {
            let (class, transcriber) = (
                example.class(),
                Transcriber {
                    settings: self,
                    listener,
                    heard,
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
                    let specimen = |call| {
                        (
                            rank,
                            Specimen {
                                class,
                                example: index,
                                source: example.recording().name(),
                                heard,
                                call,
                            },
                        )
                    };
                    groups
                        .entry((class, length))
                        .or_default()
                        .extend(call.map(specimen));
                }
            }
        }
        if let Some(class) =
            (0..corpus.classes().len()).find(|&class| !groups.contains_key(&(class, 0)))
        {
            let class = &corpus.classes()[class];
            return Err(Error::NotEnoughData(format!(
                "{class}: no call stands out from the background in this class's recordings"
            )));
        }
        let in_turns = |mut ranked: Vec<(usize, Specimen<'a>)>| {
            ranked.sort_by_key(|(rank, specimen)| (!specimen.call.labelled, *rank));
            ranked.into_iter().map(|(_, specimen)| specimen).collect()
        };
        Ok(groups.into_values().map(in_turns).collect())
    }

    /// Every model that any subset needs, and for each subset the indices of its own.
    fn call_models(
        builder: &Builder<'_>,
        groups: &[Vec<Specimen<'_>>],
        held_out: &[&[usize]],
        progress: Progress<'_>,
    ) -> Result<(Vec<CallModel>, Vec<Vec<usize>>)> {
        let stage = progress.stage("tune: pooling calls", groups.len());
        let of_group = |specimens: &Vec<Specimen<'_>>| {
            let mut pooler = Pooler::new(builder, specimens);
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
        for (models, indices) in groups
            .par_iter()
            .map(of_group)
            .collect::<Result<Vec<_>>>()?
        {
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
        folds: &[Vec<usize>],
        progress: Progress<'_>,
    ) -> Result<(TuneModel, HeldOutScores)> {
        if corpus.examples().is_empty() {
            return Err(Error::NotEnoughData(
                "the tune system needs a recording to train on".into(),
            ));
        }
        folds
            .iter()
            .try_for_each(|fold| corpus.without(fold).map(drop))?;
        let (listener, heard) = self.listen(corpus, progress)?;
        let groups = self.specimens(corpus, &listener, &heard)?;
        let background = Background::fit(self, &listener, &heard)?;
        let builder = Builder {
            settings: self,
            listener: &listener,
            background: &background,
        };
        let held_out: Vec<&[usize]> = std::iter::once(&[][..])
            .chain(folds.iter().map(Vec::as_slice))
            .collect();
        let (calls, subsets) = Self::call_models(&builder, &groups, &held_out, progress)?;
        let longest_pause = longest_pause(
            &listener,
            groups.iter().flatten().map(|specimen| &specimen.call),
        );
        let mut parts = Parts {
            listener,
            background,
            scoring: self.scoring,
            longest_pause,
            calls,
            yardsticks: Vec::new(),
        };
        let mut scores = Vec::new();
        parts.yardsticks = match self.scoring {
            Scoring::Whole => Yardstick::of_each(&vec![Vec::new(); parts.calls.len()]),
            Scoring::Anywhere(search) => {
                let trial = Trial::new(corpus, &parts, search, progress)?;
                let stage = progress.stage("tune: scoring folds", folds.len());
                for (fold, models) in folds.iter().zip(&subsets[1..]) {
                    scores.extend(trial.score_fold(fold, models)?);
                    stage.advance();
                }
                trial.yardsticks(&[], &subsets[0])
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
        folds: &[Vec<usize>],
        progress: Progress<'_>,
    ) -> Result<(TuneModel, HeldOutScores)> {
        if self.scoring != Scoring::Whole {
            return self.learn(corpus, folds, progress);
        }
        let score = |fold: &Vec<usize>| {
            score_examples(&self.train(&corpus.without(fold)?, progress)?, corpus, fold)
        };
        let held_out = folds.iter().map(score).collect::<Result<Vec<_>>>()?;
        Ok((self.train(corpus, progress)?, held_out.concat()))
    }
}

fn longest_pause<'a>(listener: &Listener, calls: impl Iterator<Item = &'a Call>) -> usize {
    let silences = calls.flat_map(|call| {
        call.silences()
            .map(|silence| silence.len())
            .chain(call.repeat.map(|repeat| repeat.gap))
    });
    let longest = (PAUSE_RATIO * silences.max().unwrap_or(0) as f64).ceil() as usize;
    longest.max(listener.frames_in(SHORTEST_PAUSE_SECONDS))
}

/// The models of every subset, tried on training recordings.
struct Trial<'a> {
    corpus: &'a Corpus,
    parts: &'a Parts,
    needles: Vec<Needle>,
    /// Every model's score on some recordings, by their index in [`Corpus::recordings`].
    impostors: BTreeMap<usize, Vec<f64>>,
}

impl<'a> Trial<'a> {
    fn new(
        corpus: &'a Corpus,
        parts: &'a Parts,
        search: Search,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let needles = parts
            .calls
            .par_iter()
            .map(|call| Needle::new(call, &parts.listener, search))
            .collect::<Result<_>>()?;
        let mut trial = Self {
            corpus,
            parts,
            needles,
            impostors: BTreeMap::new(),
        };
        let recordings: Vec<&Recording> = corpus
            .examples()
            .iter()
            .map(|example| example.original())
            .chain(corpus.background())
            .collect();
        let count = recordings.len().min(MOST_IMPOSTORS);
        let stage = progress.stage("tune: trying calls on other birds", count);
        let all: Vec<usize> = (0..parts.calls.len()).collect();
        let row = |number: usize| {
            let index = number * recordings.len() / count;
            trial
                .search(recordings[index], &all)
                .map(|scores| (index, scores))
                .inspect(|_| stage.advance())
        };
        trial.impostors = (0..count).into_par_iter().map(row).collect::<Result<_>>()?;
        Ok(trial)
    }

    fn search(&self, recording: &Recording, models: &[usize]) -> Result<Vec<f64>> {
        let scene = self.parts.scene(&self.parts.listener.hear(recording)?)?;
        let mut searcher = scene.searcher();
        models
            .iter()
            .map(|&model| {
                Ok(score_of(
                    self.needles[model].find(&scene, &mut searcher)?.as_ref(),
                ))
            })
            .collect()
    }

    fn yardsticks(&self, held_out: &[usize], models: &[usize]) -> Vec<Yardstick> {
        let class_of = |index: usize| {
            self.corpus
                .examples()
                .get(index)
                .map(|example| example.class())
        };
        let rows: Vec<_> = self
            .impostors
            .iter()
            .filter(|(index, _)| !held_out.contains(index))
            .collect();
        let on_others = |&model: &usize| {
            let others = rows
                .iter()
                .filter(|(index, _)| class_of(**index) != Some(self.parts.calls[model].class));
            others.map(|(_, scores)| scores[model]).collect()
        };
        Yardstick::of_each(&models.iter().map(on_others).collect::<Vec<_>>())
    }

    fn score_fold(&self, fold: &[usize], models: &[usize]) -> Result<HeldOutScores> {
        let yardsticks = self.yardsticks(fold, models);
        let row = |index: &usize| {
            let scores = match self.impostors.get(index) {
                Some(known) => models.iter().map(|&model| known[model]).collect(),
                None => self.search(self.corpus.examples()[*index].original(), models)?,
            };
            let mut by_class = vec![Vec::new(); self.corpus.classes().len()];
            for ((&model, yardstick), score) in models.iter().zip(&yardsticks).zip(scores) {
                by_class[self.parts.calls[model].class].push(yardstick.standardise(score));
            }
            // A class whose only calls are in the fold scores as a wrong class does.
            Ok(by_class
                .iter()
                .map(|models| {
                    if models.is_empty() {
                        0.0
                    } else {
                        class_score(models)
                    }
                })
                .collect())
        };
        fold.par_iter().map(row).collect()
    }
}
