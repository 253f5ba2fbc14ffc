//! The best path, the next best, and paths drawn at random.

use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::block::Label;
use super::buffers::Buffers;
use super::plan::Link;
use super::ranked::{Way, ranked};
use super::sum;
use super::trellis::{Keep, Paths, Trellis};
use crate::scaled::{Scaled, check_magnitude};
use crate::source::{Scorable, exact_search};
use crate::vector::larger;
use crate::{ArcId, LogLikelihoods, Result, StateId, Topology, check, vector};

/// A path through a model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Path {
    /// The logarithm of the joint probability of this path and the frames.
    pub log_probability: f64,
    /// The state that emits each frame.
    pub states: Vec<StateId>,
    /// Every arc taken, in order, through null states too.
    pub arcs: Vec<ArcId>,
}

impl Path {
    /// Each run of consecutive frames in one state: the state and the range of frames.
    pub fn runs(&self) -> impl Iterator<Item = (StateId, Range<usize>)> {
        self.states.chunk_by(PartialEq::eq).scan(0, |end, run| {
            *end += run.len();
            Some((run[0], *end - run.len()..*end))
        })
    }

    /// The emission of each frame.
    pub(crate) fn emissions(&self, topology: &Topology) -> Vec<usize> {
        Vec::from_iter(
            self.states
                .iter()
                .filter_map(|&state| topology.emission(state)),
        )
    }

    pub(crate) fn from_reversed(
        topology: &Topology,
        log_probability: f64,
        mut arcs: Vec<ArcId>,
    ) -> Self {
        arcs.reverse();
        let entered = arcs.iter().map(|arc| topology.arcs()[arc.index()].to);
        let mut states = Vec::with_capacity(arcs.len());
        states.extend(entered.filter(|&state| topology.emission(state).is_some()));
        Self {
            log_probability,
            states,
            arcs,
        }
    }
}

impl Scorable for Path {
    fn log_probability(&mut self) -> &mut f64 {
        &mut self.log_probability
    }
}

/// A slot in the row after some number of frames.
#[derive(Clone, Copy)]
struct Place {
    frames: usize,
    slot: usize,
}

impl Trellis<'_> {
    /// The places where a path may finish, with the score of the best that does.
    fn finishes(&self) -> impl Iterator<Item = (f64, Place)> {
        let frames = self.frame_count();
        let slots = if self.topology.is_open_ended() {
            self.plan.emitting()
        } else {
            self.end_slot()..self.end_slot() + 1
        };
        slots.map(move |slot| (self.row(frames)[slot], Place { frames, slot }))
    }

    /// The number of frames emitted before the arc into this place.
    #[inline(always)]
    fn frames_before(&self, place: Place) -> usize {
        place.frames - usize::from(self.plan.emitting().contains(&place.slot))
    }

    /// Each arc into a place, with the score of the best path that ends with it.
    #[inline(always)]
    fn ways_into(&self, place: Place) -> impl Iterator<Item = (f64, &Link)> {
        let row = self.row(self.frames_before(place));
        self.pass.incoming[place.slot]
            .iter()
            .map(move |link| (row[link.source] + link.log, link))
    }

    #[inline(always)]
    fn follow(&self, place: Place, link: &Link) -> Place {
        Place {
            frames: self.frames_before(place),
            slot: link.source,
        }
    }
}

/// The option with the highest score, or the first of several, unless all are impossible.
#[inline(always)]
fn best<T>(options: impl Iterator<Item = (f64, T)>) -> Option<(f64, T)> {
    let (mut top, mut chosen) = (f64::NEG_INFINITY, None);
    for (score, option) in options {
        chosen = if score > top { Some(option) } else { chosen };
        top = larger(score, top);
    }
    chosen.map(|option| (top, option))
}

pub(crate) fn viterbi(
    topology: &Topology,
    source: &dyn LogLikelihoods,
    labels: &[Label],
) -> Result<Path> {
    let search = |source: &dyn LogLikelihoods| Ok([best_path(topology, source, labels)?]);
    let [path] = exact_search(source, &search, &|path| path.emissions(topology))?;
    Ok(path)
}

fn best_path(topology: &Topology, source: &dyn LogLikelihoods, labels: &[Label]) -> Result<Path> {
    if let Some(small) = topology.pointer_kernel(source.frame_count()) {
        return Buffers::lend(|buffers| {
            small.best_path(topology, source, labels, &mut buffers.block)
        });
    }
    let mut trellis = Trellis::new(topology, source, labels, Paths::Best, Keep::Checkpoints)?;
    trellis.finish()?;
    let (log_probability, mut place) = best(trellis.finishes()).ok_or(trellis.impossible())?;
    let mut arcs = Vec::with_capacity(place.frames + 1);
    while place.slot != trellis.pass.origin {
        if trellis.frames_before(place) < trellis.frames.start {
            trellis.retreat()?;
        }
        // A run of self-loops has an inner loop of its own. The state is known there, so the
        // processor can overlap the steps.
        place = loop {
            let (_, link) = best(trellis.ways_into(place)).ok_or_else(|| trellis.impossible())?;
            arcs.push(ArcId::new(link.arc));
            if link.source != place.slot || place.frames == trellis.frames.start + 1 {
                break trellis.follow(place, link);
            }
            place.frames -= 1;
        };
    }
    Ok(Path::from_reversed(trellis.topology, log_probability, arcs))
}

pub(super) fn best_paths(
    topology: &Topology,
    source: &dyn LogLikelihoods,
    count: usize,
) -> Result<Vec<Path>> {
    let search = |source: &dyn LogLikelihoods| ranked_paths(topology, source, count);
    exact_search(source, &search, &|path| path.emissions(topology))
}

fn ranked_paths(
    topology: &Topology,
    source: &dyn LogLikelihoods,
    count: usize,
) -> Result<Vec<Path>> {
    let mut trellis = Trellis::new(topology, source, &[], Paths::Best, Keep::Everything)?;
    trellis.finish()?;
    best(trellis.finishes()).ok_or(trellis.impossible())?;
    let mut ways = |place: Place, ways: &mut Vec<Way<Place>>| {
        let way = |(score, link): (f64, &Link)| (score, link.arc, trellis.follow(place, link));
        ways.extend(trellis.ways_into(place).map(way));
        Ok(())
    };
    let finishes = trellis.finishes().collect();
    let found = ranked(finishes, &mut ways, count, trellis.frame_count())?;
    let path = |(score, arcs): (f64, Vec<usize>)| {
        let arcs = arcs.into_iter().rev().map(ArcId::new);
        Path::from_reversed(topology, score, arcs.collect())
    };
    Ok(found.into_iter().map(path).collect())
}

/// Picks an option in proportion to its weight, and returns it with its log-probability.
fn draw<T: Copy>(options: &[(Scaled, T)], rng: &mut Xoshiro256PlusPlus) -> (T, f64) {
    let inverse = options
        .iter()
        .fold(Scaled::ZERO, |sum, option| sum + option.0)
        .recip();
    let shares = options.iter().map(|option| (option.0 * inverse).to_f64());
    let (weight, option) = options[vector::pick(shares, rng.random())];
    (option, (weight * inverse).ln())
}

/// From the last frame back, each arc is drawn in proportion to α at its source times its
/// probability. The product of those choices is the path's posterior.
pub(super) fn sample_paths(
    topology: &Topology,
    source: &dyn LogLikelihoods,
    count: usize,
    seed: u64,
) -> Result<Vec<Path>> {
    check::paths(count, source.frame_count())?;
    let mut trellis = Trellis::new(topology, source, &[], Paths::All, Keep::Everything)?;
    let log_likelihood = trellis.likelihood()?.ln();
    check_magnitude(log_likelihood)?;
    let alpha = |place: Place| sum::get(trellis.row(place.frames), place.slot);
    let finishes: Vec<(Scaled, Place)> = trellis
        .finishes()
        .map(|(_, place)| (alpha(place), place))
        .collect();
    let (mut rng, mut ways) = (Xoshiro256PlusPlus::seed_from_u64(seed), Vec::new());
    let path = |_| {
        let ((mut place, mut log_posterior), mut arcs) = (draw(&finishes, &mut rng), Vec::new());
        while place.slot != trellis.pass.origin {
            let links = trellis.pass.incoming[place.slot].iter();
            ways.clear();
            ways.extend(links.map(|link| (alpha(trellis.follow(place, link)) * link.weight, link)));
            let (link, log) = draw(&ways, &mut rng);
            arcs.push(ArcId::new(link.arc));
            (place, log_posterior) = (trellis.follow(place, link), log_posterior + log);
        }
        Path::from_reversed(topology, log_likelihood + log_posterior, arcs)
    };
    Ok((0..count).map(path).collect())
}
