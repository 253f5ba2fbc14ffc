//! The runs of EM that are still in a race.

use super::run::{Run, SAME_MAXIMUM};
use crate::{Dynamics, Error, Model, Parameters, Result, Stop, Trainable, parallel};

/// Runs on the same data, best first.
pub(super) struct Pool<D: Dynamics, E: Trainable> {
    pub runs: Vec<Run<D, E>>,
    /// The models of dropped runs, with the most promising last. They are tried if the leaders fail
    /// or collapse.
    pub reserve: Vec<Model<D, E>>,
    /// A variance that collapses onto a few frames makes the likelihood arbitrarily high, so such
    /// runs rank last. If most starts collapse, the data is taken to have such a point, and they
    /// rank like the others. It is `None` until the first round has decided this.
    ranks_collapse_last: Option<bool>,
    /// The number of frames in all the data, divided by the number in the present part.
    pub scale: f64,
    /// The error of the first run that failed.
    pub error: Option<Error>,
}

impl<D: Dynamics, E: Trainable + Parameters + Clone + Send> Pool<D, E> {
    /// `has_floors` says that the user gave variance floors. A variance at such a floor is no
    /// collapse.
    pub fn new(has_floors: bool) -> Self {
        let (runs, reserve, error) = Default::default();
        Self {
            runs,
            reserve,
            ranks_collapse_last: has_floors.then_some(false),
            scale: 1.0,
            error,
        }
    }

    pub fn without_runs(&self) -> Self {
        Self {
            ranks_collapse_last: self.ranks_collapse_last,
            scale: self.scale,
            ..Self::new(false)
        }
    }

    pub fn accept_collapse(&mut self) {
        self.ranks_collapse_last = Some(false);
    }

    /// Decides from the first round whether collapsed runs are ranked last.
    pub fn judge_collapse(&mut self) {
        let collapsed = self.runs.iter().filter(|run| run.has_collapsed()).count();
        self.ranks_collapse_last
            .get_or_insert(2 * collapsed <= self.runs.len());
        self.sort();
    }

    /// The leader's log-likelihood.
    pub fn best(&self) -> f64 {
        self.runs
            .first()
            .map_or(f64::NEG_INFINITY, Run::log_likelihood)
    }

    /// How many starts reached the leader's maximum.
    pub fn agreed(&self) -> usize {
        let starts = self.runs.iter().take(1).flat_map(|leader| &leader.starts);
        starts.filter(|start| start.1.abs() <= SAME_MAXIMUM).count()
    }

    /// Adds the runs that succeeded, and keeps the first error.
    pub fn enter(&mut self, runs: Vec<Result<Run<D, E>>>) {
        for run in runs {
            match run {
                Ok(run) => self.runs.push(run),
                Err(error) => _ = self.error.get_or_insert(error),
            }
        }
    }

    /// Applies `climb` to every run that has not converged, on all cores, and sorts the runs.
    pub fn climb(&mut self, climb: &(dyn Fn(&mut Run<D, E>) -> Result<()> + Sync)) {
        let climb = |mut run: Run<D, E>| match run.report.stop {
            Stop::IterationLimit => climb(&mut run).map(|()| run),
            _ => Ok(run),
        };
        let runs = std::mem::take(&mut self.runs);
        self.enter(parallel::map(runs, &climb));
        self.sort();
    }

    /// Marks every run as not converged, so that it goes on under a tighter tolerance.
    pub fn resume(&mut self) {
        self.runs
            .iter_mut()
            .for_each(|run| run.report.stop = Stop::IterationLimit);
    }

    /// Whether a run owes its likelihood to a collapse that is not in the data.
    pub fn is_spurious(&self, run: &Run<D, E>) -> bool {
        self.ranks_collapse_last == Some(true) && run.has_collapsed()
    }

    pub fn sort(&mut self) {
        let mut runs = std::mem::take(&mut self.runs);
        runs.sort_by(|a, b| {
            (self.is_spurious(a).cmp(&self.is_spurious(b)))
                .then(b.log_likelihood().total_cmp(&a.log_likelihood()))
        });
        self.runs = runs;
    }

    /// Joins runs that found the same maximum, and keeps at most `most` of those within `margin`
    /// nats of the leader. The starts of the others are recorded with the leader, with
    /// how far behind they ended.
    pub fn prune(&mut self, most: usize, margin: f64) {
        let (mut kept, mut dropped) = (Vec::<Run<_, _>>::new(), Vec::new());
        for run in std::mem::take(&mut self.runs) {
            // Runs that have not converged may be level by chance, so they are joined only to the leader.
            let rivals = match run.report.stop {
                Stop::IterationLimit => kept.len().min(1),
                _ => kept.len(),
            };
            let twin = (kept[..rivals].iter_mut()).find(|other| {
                (other.log_likelihood() - run.log_likelihood()).abs() <= SAME_MAXIMUM
            });
            if let Some(twin) = twin {
                twin.starts.extend(run.starts);
                continue;
            }
            let behind = kept
                .first()
                .map_or(0.0, |leader| leader.log_likelihood() - run.log_likelihood());
            if kept.is_empty() || (kept.len() < most && behind <= margin && !self.is_spurious(&run))
            {
                kept.push(run);
                continue;
            }
            for &(start, gap) in &run.starts {
                kept[0].starts.push((start, gap + behind * self.scale));
            }
            dropped.extend((!self.is_spurious(&run)).then_some(run.model));
        }
        self.reserve.extend(dropped.into_iter().rev());
        self.runs = kept;
    }
}
