//! The runs of EM that are still in a race.

use maybe_rayon::prelude::*;

use super::runner::{Runner, SAME};
use crate::{Dynamics, Error, Model, Parameters, Result, Stop, Trainable};

/// Runners on the same data, best first.
pub(super) struct Field<D: Dynamics, E: Trainable> {
    pub runners: Vec<Runner<D, E>>,
    /// Those that fell behind, the latest last, in case the leaders come to grief.
    pub reserve: Vec<Model<D, E>>,
    /// A variance that collapses onto a few frames gives any likelihood at all, so such runs come
    /// last. If most starts have one, it is in the data, and they count like the others.
    shuns_collapse: Option<bool>,
    /// The frames of all the data, for each frame of that which is raced on.
    pub scale: f64,
    /// Why the first run that failed did.
    pub error: Option<Error>,
}

impl<D: Dynamics, E: Trainable + Parameters + Clone + Send> Field<D, E> {
    /// With floors that state the data's resolution, a floored variance is no collapse.
    pub fn new(has_floors: bool) -> Self {
        let (runners, reserve, error) = Default::default();
        Self {
            runners,
            reserve,
            shuns_collapse: has_floors.then_some(false),
            scale: 1.0,
            error,
        }
    }

    pub fn without_runners(&self) -> Self {
        Self {
            shuns_collapse: self.shuns_collapse,
            scale: self.scale,
            ..Self::new(false)
        }
    }

    pub fn accept_collapse(&mut self) {
        self.shuns_collapse = Some(false);
    }

    /// Decides from the first heat whether collapsed runs are shunned.
    pub fn judge_collapse(&mut self) {
        let collapsed = self
            .runners
            .iter()
            .filter(|runner| runner.has_collapsed())
            .count();
        self.shuns_collapse
            .get_or_insert(2 * collapsed <= self.runners.len());
        self.sort();
    }

    /// The leader's log-likelihood.
    pub fn best(&self) -> f64 {
        self.runners
            .first()
            .map_or(f64::NEG_INFINITY, Runner::height)
    }

    /// How many starts reached the leader.
    pub fn agreed(&self) -> usize {
        let starts = self
            .runners
            .iter()
            .take(1)
            .flat_map(|leader| &leader.starts);
        starts.filter(|start| start.1.abs() <= SAME).count()
    }

    /// Takes in runners, and notes why others failed.
    pub fn enter(&mut self, runners: Vec<Result<Runner<D, E>>>) {
        for runner in runners {
            match runner {
                Ok(runner) => self.runners.push(runner),
                Err(error) => _ = self.error.get_or_insert(error),
            }
        }
    }

    /// Every runner that has not converged climbs, on all cores.
    pub fn climb(&mut self, climb: &(dyn Fn(&mut Runner<D, E>) -> Result<()> + Sync)) {
        let climb = |mut runner: Runner<D, E>| match runner.report.stop {
            Stop::IterationLimit => climb(&mut runner).map(|()| runner),
            _ => Ok(runner),
        };
        let climbed = std::mem::take(&mut self.runners)
            .into_par_iter()
            .map(climb)
            .collect();
        self.enter(climbed);
        self.sort();
    }

    /// Forgets that the runners have converged, since the tolerance is to change.
    pub fn rouse(&mut self) {
        self.runners
            .iter_mut()
            .for_each(|runner| runner.report.stop = Stop::IterationLimit);
    }

    pub fn is_spurious(&self, runner: &Runner<D, E>) -> bool {
        self.shuns_collapse == Some(true) && runner.has_collapsed()
    }

    pub fn sort(&mut self) {
        let mut runners = std::mem::take(&mut self.runners);
        runners.sort_by(|a, b| {
            (self.is_spurious(a).cmp(&self.is_spurious(b))).then(b.height().total_cmp(&a.height()))
        });
        self.runners = runners;
    }

    /// Joins runners that found the same maximum, and keeps at most `most` of those within `margin`
    /// nats of the leader. The leader then stands for the others.
    pub fn cut(&mut self, most: usize, margin: f64) {
        let (mut kept, mut dropped) = (Vec::<Runner<_, _>>::new(), Vec::new());
        for runner in std::mem::take(&mut self.runners) {
            // Two that are level with each other on the way up may yet part.
            let rivals = if runner.report.stop == Stop::IterationLimit {
                kept.len().min(1)
            } else {
                kept.len()
            };
            let twin = (kept[..rivals].iter_mut())
                .find(|other| (other.height() - runner.height()).abs() <= SAME);
            if let Some(twin) = twin {
                twin.starts.extend(runner.starts);
                continue;
            }
            let behind = kept
                .first()
                .map_or(0.0, |leader| leader.height() - runner.height());
            if kept.is_empty()
                || (kept.len() < most && behind <= margin && !self.is_spurious(&runner))
            {
                kept.push(runner);
                continue;
            }
            let starts = runner
                .starts
                .iter()
                .map(|&(start, gap)| (start, gap + behind * self.scale));
            kept[0].starts.extend(starts);
            dropped.extend((!self.is_spurious(&runner)).then_some(runner.model));
        }
        self.reserve.extend(dropped.into_iter().rev());
        self.runners = kept;
    }
}
