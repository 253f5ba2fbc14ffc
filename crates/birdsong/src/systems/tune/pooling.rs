//! Decides which calls are the same kind, and so train one model together.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use super::builder::{Builder, TrainingCall};
use super::call_model::CallModel;
use super::search::{SearchModel, SearchSpace};
use super::{Scoring, Search};
use crate::error::Result;

/// A call may be this many times as long as a model and still be of its kind.
const LENGTH_RATIO: f64 = 1.5;
/// A match may reach this far out of the call that it is sought in.
const REACH_SECONDS: f64 = 0.1;

/// Calls by their indices, each with the frames to train on. The first gives the model its states.
pub(super) type Pool = Vec<(usize, Range<usize>)>;

/// Pools the calls of one class and one length. It remembers its comparisons, so that pooling
/// a subset again costs little.
pub(super) struct Pooler<'a> {
    builder: &'a Builder<'a>,
    training_calls: &'a [TrainingCall<'a>],
    search_models: HashMap<usize, SearchModel>,
    fits: HashMap<(usize, usize), (f64, Range<usize>)>,
}

impl<'a> Pooler<'a> {
    /// Calls that come first are the first to become models.
    pub fn new(builder: &'a Builder<'a>, training_calls: &'a [TrainingCall<'a>]) -> Self {
        Self {
            builder,
            training_calls,
            search_models: HashMap::new(),
            fits: HashMap::new(),
        }
    }

    /// The pools of the calls that are not from the `held_out` examples.
    pub fn pools(&mut self, held_out: &[usize]) -> Result<Vec<Pool>> {
        let mut pools: Vec<Pool> = Vec::new();
        for index in (0..self.training_calls.len())
            .filter(|&index| !held_out.contains(&self.training_calls[index].example))
        {
            let mut nearest: Option<(f64, usize, Range<usize>)> = None;
            for (number, pool) in pools.iter().enumerate() {
                if let Some((loss, frames)) = self.loss(pool[0].0, index)?
                    && nearest.as_ref().is_none_or(|nearest| loss < nearest.0)
                {
                    nearest = Some((loss, number, frames));
                }
            }
            match nearest {
                Some((_, number, frames)) => pools[number].push((index, frames)),
                None if pools.len() < self.builder.settings.most_models => {
                    pools.push(vec![(index, self.whole(index, index))])
                }
                None => {}
            }
        }
        Ok(pools)
    }

    /// How much worse the model of `seed` fits `other` than its own call, and which frames it
    /// should learn from, if that is within the tolerance.
    fn loss(&mut self, seed: usize, other: usize) -> Result<Option<(f64, Range<usize>)>> {
        let settings = self.builder.settings;
        let (call, other_call) = (
            &self.training_calls[seed].call,
            &self.training_calls[other].call,
        );
        let (length, other_length) = (call.sung().len() as f64, other_call.sung().len() as f64);
        let comparable = length.max(other_length) <= LENGTH_RATIO * length.min(other_length)
            || self.builder.loops(call)
            || settings.optional_notes
            || settings.pooling.is_infinite();
        if call.name != other_call.name || !comparable {
            return Ok(None);
        }
        let (own, (score, matched)) = (self.fit(seed, seed)?.0, self.fit(seed, other)?);
        let frames = if settings.scoring == Scoring::Whole {
            self.whole(seed, other)
        } else {
            matched
        };
        let loss = (own - score).max(0.0);
        Ok((loss < settings.pooling && !frames.is_empty()).then_some((loss, frames)))
    }

    /// All of a call that the model of `seed` should account for.
    fn whole(&self, seed: usize, training_call: usize) -> Range<usize> {
        let call = &self.training_calls[training_call].call;
        if self.builder.loops(&self.training_calls[seed].call) {
            call.frames.clone()
        } else {
            call.sung()
        }
    }

    fn fit(&mut self, seed: usize, other: usize) -> Result<(f64, Range<usize>)> {
        if let Some(known) = self.fits.get(&(seed, other)) {
            return Ok(known.clone());
        }
        let Builder {
            extractor,
            background,
            ..
        } = self.builder;
        let search_model = match self.search_models.entry(seed) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => {
                let plain = Search {
                    transposition_octaves: 0.0,
                    tempo: 1.0,
                    exhaustive: true,
                };
                slot.insert(SearchModel::new(
                    &self.builder.initial(&self.training_calls[seed])?,
                    extractor,
                    plain,
                )?)
            }
        };
        let TrainingCall { sound, call, .. } = &self.training_calls[other];
        let reach = extractor.frames_in(REACH_SECONDS);
        let frames =
            call.frames.start.saturating_sub(reach)..(call.frames.end + reach).min(sound.len());
        let space = SearchSpace::new(extractor, background, sound, frames, usize::MAX)?;
        let mut searcher = space.searcher();
        let hit = search_model.find(&space, &mut searcher)?;
        let place = hit
            .as_ref()
            .map(|hit| search_model.place(hit, &space, &mut searcher))
            .transpose()?;
        let fit = (
            space.score_of(hit.as_ref()),
            place.map_or(0..0, |place| place.frames),
        );
        self.fits.insert((seed, other), fit.clone());
        Ok(fit)
    }

    /// The trained model of a pool.
    pub fn train(&self, pool: &Pool) -> Result<CallModel> {
        let mut model = self.builder.initial(&self.training_calls[pool[0].0])?;
        let stretches: Vec<_> = pool
            .iter()
            .map(|(index, frames)| (self.training_calls[*index].sound, frames.clone()))
            .collect();
        self.builder.train(&mut model, &stretches)?;
        Ok(model)
    }
}
