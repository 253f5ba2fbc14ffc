//! The best path, the next best, and paths drawn at random.

use std::collections::VecDeque;
use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::block::Label;
use super::plan::Link;
use super::trellis::{Keep, Paths, Trellis};
use super::{smooth, sum};
use crate::scaled::{Scaled, larger};
use crate::source::{MAX_PLAIN_SCORE, Rebased};
use crate::{ArcId, LogLikelihoods, Result, StateId, Topology, check, vector};

/// One way through a model.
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
    /// Each stay in one state, with its frames.
    pub fn runs(&self) -> impl Iterator<Item = (StateId, Range<usize>)> {
        self.states.chunk_by(PartialEq::eq).scan(0, |end, run| {
            *end += run.len();
            Some((run[0], *end - run.len()..*end))
        })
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

/// The first of the highest-scoring options, unless all are impossible.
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
    let path = best_path(topology, source, labels)?;
    if path.log_probability.abs() <= MAX_PLAIN_SCORE {
        return Ok(path);
    }
    Ok(Path {
        log_probability: path.log_probability,
        ..best_path(topology, &Rebased(source), labels)?
    })
}

fn best_path(topology: &Topology, source: &dyn LogLikelihoods, labels: &[Label]) -> Result<Path> {
    if let Some(small) = topology
        .plan()
        .small(topology)
        .filter(|_| source.frame_count() > 0)
    {
        return small.best_path(topology, source, labels);
    }
    trace(Trellis::new(
        topology,
        source,
        labels,
        Paths::Best,
        Keep::Checkpoints,
    )?)
}

/// Finishes a sweep for the best path, and follows that path back.
pub(super) fn trace(mut trellis: Trellis<'_>) -> Result<Path> {
    trellis.finish()?;
    let (log_probability, mut place) = best(trellis.finishes()).ok_or(trellis.impossible())?;
    let mut arcs = Vec::with_capacity(place.frames + 1);
    while place.slot != trellis.pass.origin {
        if trellis.frames_before(place) < trellis.frames.start {
            trellis.retreat()?;
        }
        // A stay has a loop of its own, in which no step waits for the result of the one before.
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

/// A path not yet traced. Seen from the end, it shares some arcs with a path already found, takes
/// another arc, and goes the best way from there.
struct Detour {
    score: f64,
    /// The path that it leaves, how many arcs it shares, and the arc that it takes instead.
    turn: Option<(usize, usize, ArcId)>,
    place: Place,
}

/// Every path is a detour from exactly one that scores no less, so the best detour still waiting
/// is always the next best path.
pub(super) fn best_paths(
    topology: &Topology,
    source: &dyn LogLikelihoods,
    count: usize,
) -> Result<Vec<Path>> {
    let paths = ranked_paths(topology, source, count)?;
    let best = paths[0].log_probability;
    if best.abs() <= MAX_PLAIN_SCORE {
        return Ok(paths);
    }
    // Beside an outlier's score, those of the other frames were rounded away.
    let mut paths = ranked_paths(topology, &Rebased(source), count)?;
    let offset = best - paths[0].log_probability;
    (paths.iter_mut()).for_each(|path| path.log_probability += offset);
    Ok(paths)
}

fn ranked_paths(
    topology: &Topology,
    source: &dyn LogLikelihoods,
    count: usize,
) -> Result<Vec<Path>> {
    check::some("paths asked for", count)?;
    let mut trellis = Trellis::new(topology, source, &[], Paths::Best, Keep::Everything)?;
    trellis.finish()?;
    best(trellis.finishes()).ok_or(trellis.impossible())?;
    check::paths(count, trellis.frame_count())?;

    // Sorted with the best last, and no longer than the number of paths still wanted.
    let mut waiting = VecDeque::<Detour>::new();
    let offer = |waiting: &mut VecDeque<Detour>, detour: Detour, wanted: usize| {
        let bar = waiting
            .front()
            .filter(|_| waiting.len() >= wanted)
            .map_or(f64::NEG_INFINITY, |worst| worst.score);
        if detour.score > bar {
            waiting.insert(
                waiting.partition_point(|other| other.score < detour.score),
                detour,
            );
            if waiting.len() > wanted {
                waiting.pop_front();
            }
        }
    };
    trellis.finishes().for_each(|(score, place)| {
        offer(
            &mut waiting,
            Detour {
                score,
                turn: None,
                place,
            },
            count,
        )
    });

    let mut found: Vec<(f64, Vec<ArcId>)> = Vec::new();
    while let Some(Detour {
        score,
        turn,
        mut place,
    }) = waiting.pop_back()
    {
        let mut arcs = turn.map_or(Vec::new(), |(path, shared, arc)| {
            [&found[path].1[..shared], &[arc]].concat()
        });
        while place.slot != trellis.pass.origin {
            let (top, taken) =
                best(trellis.ways_into(place)).ok_or_else(|| trellis.impossible())?;
            for (other, link) in trellis
                .ways_into(place)
                .filter(|(_, link)| link.arc != taken.arc)
            {
                let turn = Some((found.len(), arcs.len(), ArcId::new(link.arc)));
                let detour = Detour {
                    score: score - (top - other),
                    turn,
                    place: trellis.follow(place, link),
                };
                offer(&mut waiting, detour, count - found.len() - 1);
            }
            arcs.push(ArcId::new(taken.arc));
            place = trellis.follow(place, taken);
        }
        found.push((score, arcs));
    }
    Ok(found
        .into_iter()
        .map(|(score, arcs)| Path::from_reversed(topology, score, arcs))
        .collect())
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
    smooth::check_magnitude(log_likelihood)?;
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
