//! The algorithms as a textbook gives them, to be read. [`SegmentModel`]'s own methods give the same
//! results, and are tested against these.
//!
//! Begin with [`recurrences`], which has the tutorial's formulas for Ferguson stacks and CSDM as
//! loops over arrays. The functions here take any model, and work in log space, straight from each
//! pmf. They try every visit from every frame to every later one, so time and memory grow with the
//! square of the length. `scores` has a row for each emission and a column for each frame.
//!
//! ```
//! use birdsong_duration::{Duration, SegmentModel, hmm::nalgebra::DMatrix, textbook};
//!
//! let model = SegmentModel::ergodic([Duration::poisson(4.0)?, Duration::self_loop(3.0)?])?;
//! let scores = DMatrix::from_fn(2, 20, |row, frame| -((row + frame / 5) as f64 % 2.0));
//! assert!((textbook::log_likelihood(&model, &scores)? - model.log_likelihood(&scores)?).abs() < 1e-12);
//! # Ok::<(), birdsong_duration::Error>(())
//! ```

pub mod recurrences;

use birdsong_hmm::internal::{Way, exact_search, ranked, read_all};
use birdsong_hmm::textbook::log_add;
use birdsong_hmm::{Frames, LogLikelihoods, Trainable, Update};
use nalgebra::DMatrix;

use crate::blocks::Blocks;
use crate::error::at_most;
use crate::model::is_chained;
use crate::{Duration, Error, Hsmm, Node, Posteriors, Result, SegmentModel, Segmentation, Visit};

const IMPOSSIBLE: f64 = f64::NEG_INFINITY;
/// The most steps, and the most lengths in a pmf.
const MAX_STEPS: usize = 1 << 24;

/// A point of the graph after some number of frames: its row and its column in a table. The points
/// are the entry of each segment, the junctions, the start, the end, and then the exit of each
/// segment.
type Place = (usize, usize);

/// What a path does to get from one place to the next.
#[derive(Clone, Copy)]
enum Action {
    Arc(usize),
    /// A visit, and how many of its two ends are censored. A visit of no frames is a skip.
    Visit(Visit, usize),
    /// Stopping where a visit does, in a model with no arc to its end.
    Stop,
}

struct Step {
    action: Action,
    from: Place,
    to: Place,
    log: f64,
}

/// The pmf, up to a length beyond `frames` from which the rest is negligible.
fn pmf(duration: &Duration, frames: usize) -> Result<Vec<f64>> {
    // From here on a pmf only falls.
    let falling = frames
        .max(duration.states())
        .max(duration.mean().ceil() as usize);
    let mut pmf = Vec::new();
    for probability in duration.pmf_iter() {
        at_most("lengths in a pmf", pmf.len().max(falling), MAX_STEPS)?;
        if pmf.len() > falling && probability <= 1e-20 * pmf[falling] {
            break;
        }
        pmf.push(probability);
    }
    Ok(pmf)
}

/// Each true length that a visit may have had, with its probability times the number of positions
/// in which a visit of that length covers the frames that were seen.
fn whole_lengths(
    pmf: &[f64],
    visit: Visit,
    hidden_ends: usize,
) -> impl Iterator<Item = (usize, f64)> {
    let seen = (visit.end - visit.start) as usize;
    let longest = if hidden_ends == 0 {
        seen
    } else {
        pmf.len() - 1
    };
    (seen..=longest).map(move |length| {
        let ways = if hidden_ends == 2 {
            length - seen + 1
        } else {
            1
        };
        (length, ways as f64 * pmf[length])
    })
}

/// Every step that a path could take, each after all the steps that lead to it.
struct Lattice {
    steps: Vec<Step>,
    pmfs: Vec<Vec<f64>>,
    start: Place,
    end: Place,
    blank: DMatrix<f64>,
}

impl Lattice {
    fn new(model: &SegmentModel, scores: &DMatrix<f64>) -> Result<Self> {
        let (frames, parts, censoring) = (scores.ncols(), model.parts(), model.censoring());
        Blocks::new(scores, model.emission_count())?.read(0..frames, &mut Vec::new())?;
        let per_frame = model.segments().len().saturating_mul(frames + 2) + model.arcs().len();
        at_most("steps", per_frame.saturating_mul(frames + 1), MAX_STEPS)?;
        let pmfs = model
            .segments()
            .iter()
            .map(|segment| pmf(&segment.duration, frames));
        let mut lattice = Self {
            steps: Vec::new(),
            pmfs: pmfs.collect::<Result<_>>()?,
            start: (parts.index(Node::Start), 0),
            end: (parts.index(Node::End), frames),
            blank: DMatrix::repeat(model.point_order().len(), frames + 1, IMPOSSIBLE),
        };
        for t in 0..=frames {
            for &point in model.point_order() {
                for (index, arc) in model.arcs().iter().enumerate() {
                    // A censored sequence stops inside a visit, and never by an arc.
                    if parts.exit_point(arc.from) == point
                        && !(censoring.last && arc.to == Node::End)
                    {
                        let to = (parts.index(arc.to), t);
                        lattice.add(Action::Arc(index), (point, t), to, arc.probability.ln());
                    }
                }
                if point < model.segments().len() {
                    lattice.add_visits(model, scores, point, t);
                }
            }
        }
        if model.is_open_ended() && !censoring.last {
            for segment in (0..model.segments().len()).map(Node::Segment) {
                lattice.add(
                    Action::Stop,
                    (parts.exit_point(segment), frames),
                    lattice.end,
                    0.0,
                );
            }
        }
        Ok(lattice)
    }

    fn add(&mut self, action: Action, from: Place, to: Place, log: f64) {
        if log > IMPOSSIBLE {
            self.steps.push(Step {
                action,
                from,
                to,
                log,
            });
        }
    }

    /// Adds every visit to a segment that begins after `start` frames.
    fn add_visits(
        &mut self,
        model: &SegmentModel,
        scores: &DMatrix<f64>,
        segment: usize,
        start: usize,
    ) {
        let (own, censoring) = (&model.segments()[segment], model.censoring());
        let hidden_start = censoring.first && start == 0;
        // The first frame is as likely to be any one frame of the segment as any other.
        let mut log = if hidden_start {
            -own.duration.mean().ln()
        } else {
            0.0
        };
        for end in start..=scores.ncols() {
            if end > start {
                log += scores[(own.emission, end - 1)];
            } else if hidden_start {
                continue;
            }
            let hidden_end = censoring.last && end == scores.ncols() && end > start;
            let visit = Visit {
                segment,
                start: start as u64,
                end: end as u64,
            };
            let hidden = usize::from(hidden_start) + usize::from(hidden_end);
            let probability: f64 = whole_lengths(&self.pmfs[segment], visit, hidden)
                .map(|(_, p)| p)
                .sum();
            let to = if hidden_end {
                self.end
            } else {
                (model.parts().exit_point(Node::Segment(segment)), end)
            };
            self.add(
                Action::Visit(visit, hidden),
                (segment, start),
                to,
                log + probability.ln(),
            );
        }
    }

    /// α(place): the probability of getting there from the start, with the frames so far.
    fn alphas(&self) -> DMatrix<f64> {
        let mut alpha = self.blank.clone();
        alpha[self.start] = 0.0;
        for step in &self.steps {
            alpha[step.to] = log_add(alpha[step.to], alpha[step.from] + step.log);
        }
        alpha
    }

    /// β(place): the probability of going on from there to the end, with the frames that are left.
    fn betas(&self) -> DMatrix<f64> {
        let mut beta = self.blank.clone();
        beta[self.end] = 0.0;
        for step in self.steps.iter().rev() {
            beta[step.from] = log_add(beta[step.from], step.log + beta[step.to]);
        }
        beta
    }

    /// Finds the best score of each place, and follows the best steps back from the end.
    fn best_paths(&self, count: usize) -> Result<Vec<Segmentation>> {
        let (mut best, mut steps_into) = (self.blank.clone(), self.blank.map(|_| Vec::new()));
        best[self.start] = 0.0;
        for (index, step) in self.steps.iter().enumerate() {
            best[step.to] = best[step.to].max(best[step.from] + step.log);
            steps_into[step.to].push(index);
        }
        let mut ways = |place: Place, ways: &mut Vec<Way<Place>>| {
            let steps = steps_into[place]
                .iter()
                .map(|&index| (index, &self.steps[index]));
            ways.extend(steps.map(|(index, step)| (best[step.from] + step.log, index, step.from)));
            Ok(())
        };
        let visit = |index: usize| match self.steps[index].action {
            Action::Visit(visit, _) if visit.end > visit.start => Some(visit),
            _ => None,
        };
        let segmentation = |(log_probability, steps): (f64, Vec<usize>)| Segmentation {
            visits: steps.into_iter().filter_map(visit).collect(),
            log_probability,
        };
        let finishes = vec![(self.possible(best[self.end])?, self.end)];
        Ok(ranked(finishes, &mut ways, count, self.end.1)?
            .into_iter()
            .map(segmentation)
            .collect())
    }

    fn possible(&self, log: f64) -> Result<f64> {
        if log == IMPOSSIBLE {
            return Err(Error::Impossible { frames: self.end.1 });
        }
        Ok(log)
    }
}

/// ln α: for each segment (row) and frame (column), the log-probability of the frames before that
/// one, and of a visit to the segment beginning with it.
pub fn forward(model: &SegmentModel, scores: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    Ok(Lattice::new(model, scores)?
        .alphas()
        .resize(model.segments().len(), scores.ncols(), 0.0))
}

/// ln β: for each segment (row) and frame (column), the log-probability of the frames from that
/// one on, given that a visit to the segment begins with it.
pub fn backward(model: &SegmentModel, scores: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    Ok(Lattice::new(model, scores)?
        .betas()
        .resize(model.segments().len(), scores.ncols(), 0.0))
}

/// α at the end, as [`SegmentModel::log_likelihood`] gives it.
pub fn log_likelihood(model: &SegmentModel, scores: &DMatrix<f64>) -> Result<f64> {
    let lattice = Lattice::new(model, scores)?;
    lattice.possible(lattice.alphas()[lattice.end])
}

/// The forward algorithm with a maximum for its sum, and a pointer back along the best step.
pub fn viterbi(model: &SegmentModel, scores: &DMatrix<f64>) -> Result<Segmentation> {
    Ok(best_paths(model, scores, 1)?.remove(0))
}

/// The `count` likeliest segmentations, best first. Those that differ only in their junctions or
/// their skips count as different.
///
/// A huge score at one frame would hide the others in its rounding error. If the best path has one,
/// the search runs again with each frame's scores taken relative to that path.
pub fn best_paths(
    model: &SegmentModel,
    scores: &DMatrix<f64>,
    count: usize,
) -> Result<Vec<Segmentation>> {
    let search =
        |source: &dyn LogLikelihoods| Lattice::new(model, &read_all(source)?)?.best_paths(count);
    exact_search(scores, &search, &|best| best.emissions(model))
}

/// The expected counts of one sequence.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Expectations {
    /// As [`SegmentModel::posteriors`] gives them.
    pub posteriors: Posteriors,
    /// How often each arc is expected to have been taken.
    pub arc_counts: Vec<f64>,
    /// For each segment, the expected visits of 0, 1, 2 and more frames. A censored visit is shared
    /// among the whole lengths that it may have had.
    pub lengths: Vec<Vec<f64>>,
}

/// The E-step. With L the likelihood, each step has the posterior α(from) p β(to) / L.
pub fn expectations(model: &SegmentModel, scores: &DMatrix<f64>) -> Result<Expectations> {
    let lattice = Lattice::new(model, scores)?;
    let (alpha, beta) = (lattice.alphas(), lattice.betas());
    let log_likelihood = lattice.possible(beta[lattice.start])?;
    let mut occupancy = DMatrix::zeros(model.segments().len(), scores.ncols());
    let mut arc_counts = vec![0.0; model.arcs().len()];
    let mut lengths: Vec<Vec<f64>> = lattice
        .pmfs
        .iter()
        .map(|pmf| vec![0.0; pmf.len()])
        .collect();
    for step in &lattice.steps {
        let posterior = (alpha[step.from] + step.log + beta[step.to] - log_likelihood).exp();
        match step.action {
            Action::Arc(arc) => arc_counts[arc] += posterior,
            Action::Visit(visit, hidden) => {
                for frame in visit.start..visit.end {
                    occupancy[(visit.segment, frame as usize)] += posterior;
                }
                let options = || whole_lengths(&lattice.pmfs[visit.segment], visit, hidden);
                let total: f64 = options().map(|(_, p)| p).sum();
                for (length, probability) in options() {
                    lengths[visit.segment][length] += posterior * (probability / total);
                }
            }
            Action::Stop => {}
        }
    }
    let visits = lengths.iter().map(|counts| counts.iter().sum()).collect();
    Ok(Expectations {
        posteriors: Posteriors {
            log_likelihood,
            occupancy,
            visits,
        },
        arc_counts,
        lengths,
    })
}

/// One iteration of Baum-Welch, as Ferguson gave it: each duration becomes the histogram of its
/// expected lengths, each arc gets its share of the counts out of its node, and each emission is
/// fitted to the frames, weighted by the occupancy of its segments.
///
/// A censored first visit is refused, since its M-step has no closed form.
pub fn baum_welch<'a, E: Trainable + Clone>(
    hsmm: &Hsmm<E>,
    sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
) -> Result<Hsmm<E>> {
    hsmm.check_learned_by_em()?;
    let (model, mut emissions) = (hsmm.segment_model(), hsmm.emissions().clone());
    if model.censoring().first {
        return Err(Error::Censoring(
            "the textbook's Baum-Welch needs each sequence to begin with a visit",
        ));
    }
    let add = |sums: &mut Vec<f64>, more: &[f64]| {
        sums.resize(sums.len().max(more.len()), 0.0);
        sums.iter_mut()
            .zip(more)
            .for_each(|(sum, more)| *sum += more);
    };
    let (mut arc_counts, mut accumulator) = (Vec::new(), emissions.accumulator());
    let mut lengths = vec![Vec::new(); model.segments().len()];
    let sequences: Vec<Frames<'a>> = sequences.into_iter().map(Into::into).collect();
    if sequences.is_empty() {
        return Err(Error::Empty("sequences"));
    }
    for frames in sequences {
        let found = expectations(model, &emissions.log_likelihoods(frames)?)?;
        add(&mut arc_counts, &found.arc_counts);
        lengths
            .iter_mut()
            .zip(&found.lengths)
            .for_each(|(sums, more)| add(sums, more));
        let emission = |segment: usize| Some(model.segments()[segment].emission);
        let weights = birdsong_hmm::internal::pooled(
            &found.posteriors.occupancy,
            emissions.count(),
            &emission,
        );
        emissions.accumulate(&mut accumulator, frames, weights.as_slice());
    }
    emissions.update(&accumulator, &Update::default())?;
    let counts = model.arcs().iter().zip(arc_counts);
    let counts = counts.filter_map(|(arc, count)| is_chained(arc).then_some(count));
    let chain = model
        .embedded_chain()?
        .reestimated(&Vec::from_iter(counts))?;
    // A segment that no path spends a frame in keeps its duration.
    let learned = |index: usize, old: &Duration| {
        Duration::ferguson(&lengths[index], 0.0).or_else(|_| Ok(old.clone()))
    };
    Hsmm::new(
        model
            .parts_with_chain(&chain)
            .build()?
            .with_durations(learned)?,
        emissions,
    )
}
