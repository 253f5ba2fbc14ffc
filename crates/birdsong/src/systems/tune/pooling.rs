//! Decides which calls are the same kind, and so train one model together.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use super::builder::{Builder, TrainingCall};
use super::call_model::CallModel;
use super::search::{Located, SearchModel, SearchSpace};
use super::settings::{Scoring, Search};
use crate::error::Result;

/// Two calls are pooled only if their lengths are within this ratio.
const LENGTH_RATIO: f64 = 1.5;
/// A match may extend this far beyond the call that is searched.
const REACH_SECONDS: f64 = 0.1;
/// Pooling tries no transposition or change of tempo, since such calls would blur a model.
const PLAIN: Search = Search {
    transposition_octaves: 0.0,
    tempo: 1.0,
    exhaustive: true,
};

/// The indices of the calls that train one model, each with the frames to train on. The first call
/// is the seed, whose notes give the model its states.
pub(super) type CallPool = Vec<(usize, Range<usize>)>;

/// How a call fits the model of another.
struct CallFit {
    /// How much lower it scores than the model's own call, in nats a frame.
    loss: f64,
    /// The frames that the model should learn from.
    frames: Range<usize>,
}

/// Greedily clusters the calls of one class and one excerpt length. It caches its comparisons, so
/// pooling again for each fold costs little.
pub(super) struct Pooler<'a> {
    builder: &'a Builder<'a>,
    training_calls: &'a [TrainingCall<'a>],
    search_models: HashMap<usize, SearchModel>,
    /// By the indices of the model's call and of the call that was searched.
    matches: HashMap<(usize, usize), Located>,
}

impl<'a> Pooler<'a> {
    /// Calls that come first are the first to become models.
    pub fn new(builder: &'a Builder<'a>, training_calls: &'a [TrainingCall<'a>]) -> Self {
        Self {
            builder,
            training_calls,
            search_models: HashMap::new(),
            matches: HashMap::new(),
        }
    }

    /// The pools of the calls that are not from the `held_out` examples.
    pub fn pools(&mut self, held_out: &[usize]) -> Result<Vec<CallPool>> {
        let mut pools: Vec<CallPool> = Vec::new();
        for (index, call) in self.training_calls.iter().enumerate() {
            if held_out.contains(&call.example) {
                continue;
            }
            let mut nearest: Option<(usize, CallFit)> = None;
            for (number, pool) in pools.iter().enumerate() {
                if let Some(fit) = self.fit(pool[0].0, index)?
                    && nearest
                        .as_ref()
                        .is_none_or(|(_, best)| fit.loss < best.loss)
                {
                    nearest = Some((number, fit));
                }
            }
            match nearest {
                Some((number, fit)) => pools[number].push((index, fit.frames)),
                None if pools.len() < self.builder.settings.most_models => {
                    pools.push(vec![(index, self.whole(index, index))])
                }
                None => {}
            }
        }
        Ok(pools)
    }

    /// How `other` fits the model of `seed`, if that is within the tolerance.
    fn fit(&mut self, seed: usize, other: usize) -> Result<Option<CallFit>> {
        let settings = self.builder.settings;
        let [call, other_call] = [seed, other].map(|index| &self.training_calls[index].call);
        let (length, other_length) = (call.sung().len() as f64, other_call.sung().len() as f64);
        let comparable = length.max(other_length) <= LENGTH_RATIO * length.min(other_length)
            || self.builder.loops(call)
            || settings.optional_notes
            || settings.pooling.is_infinite();
        if call.name != other_call.name || !comparable {
            return Ok(None);
        }
        let (own, found) = (self.locate(seed, seed)?, self.locate(seed, other)?);
        let frames = match settings.scoring {
            Scoring::Whole => self.whole(seed, other),
            Scoring::Anywhere(_) => found.place.map_or(0..0, |place| place.frames),
        };
        let loss = (own.score - found.score).max(0.0);
        Ok((loss < settings.pooling && !frames.is_empty()).then_some(CallFit { loss, frames }))
    }

    /// The frames of a call that the model of `seed` should cover: with a loop all of them, and
    /// otherwise only the transcribed notes.
    fn whole(&self, seed: usize, training_call: usize) -> Range<usize> {
        let call = &self.training_calls[training_call].call;
        if self.builder.loops(&self.training_calls[seed].call) {
            call.frames.clone()
        } else {
            call.sung()
        }
    }

    fn locate(&mut self, seed: usize, other: usize) -> Result<Located> {
        if let Some(known) = self.matches.get(&(seed, other)) {
            return Ok(known.clone());
        }
        let (extractor, background) = (self.builder.extractor, self.builder.background);
        let search_model = match self.search_models.entry(seed) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => {
                let model = self.builder.initial(&self.training_calls[seed])?;
                slot.insert(SearchModel::new(&model, extractor, PLAIN)?)
            }
        };
        let TrainingCall { sound, call, .. } = &self.training_calls[other];
        let reach = extractor.frames_in(REACH_SECONDS);
        let frames =
            call.frames.start.saturating_sub(reach)..(call.frames.end + reach).min(sound.len());
        let space = SearchSpace::new(extractor, background, sound, frames, usize::MAX)?;
        let found = search_model.locate(&space)?;
        self.matches.insert((seed, other), found.clone());
        Ok(found)
    }

    /// The trained model of a pool.
    pub fn train(&self, pool: &CallPool) -> Result<CallModel> {
        let mut model = self.builder.initial(&self.training_calls[pool[0].0])?;
        let stretches: Vec<_> = pool
            .iter()
            .map(|(index, frames)| (self.training_calls[*index].sound, frames.clone()))
            .collect();
        self.builder.train(&mut model, &stretches)?;
        Ok(model)
    }
}
