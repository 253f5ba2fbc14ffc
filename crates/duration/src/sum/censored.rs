//! Visits that a sequence begins or ends inside, on the kernels' own rows.
//!
//! A pass that *closes* inside a visit weighs each row by the probability of getting that far,
//! where an exit weighs it by that of ending there. A pass that *opens* inside one starts with the
//! rows that visits of every age would have left, had their frames all had likelihood 1. Forward
//! opens at the first frame and closes at the last, and backward the other way round.

use birdsong_hmm::scaled::{LANES, Scaled};

use super::bank::{Bank, Row};
use super::{Pass, Plan};
use crate::duration::{Structure, SubStates};
use crate::model::{Direction, Tap};
use crate::{Censoring, Result};

/// What a model with censoring adds to its plan.
#[derive(Debug)]
pub(super) struct CensoringPlan {
    censoring: Censoring,
    /// Each slot that holds a segment.
    pub slots: Vec<CensoredSlot>,
    /// For each direction, what enters each slot with its first frame, if it opens inside a visit.
    openings: [Option<Vec<Tap<Scaled>>>; 2],
}

#[derive(Debug)]
pub(super) struct CensoredSlot {
    pub slot: usize,
    pub chain: SubStates,
    inverse_mean: Scaled,
    /// For each row, what turns its value into the probability of a visit that is still there.
    alive: Vec<Scaled>,
    /// For each row, its value after an entry of 1 at every earlier frame.
    aged: Vec<Scaled>,
}

impl CensoredSlot {
    fn new(slot: usize, structure: &Structure, bank: &Bank) -> Self {
        let chain = structure.sub_states(bank.rows.len());
        let (mut alive, mut aged) = (Vec::new(), Vec::new());
        for (index, (&reached, &stay)) in chain.log_reached.iter().zip(&chain.stay).enumerate() {
            let leave = (-stay).ln_1p();
            // A compound's rows leave out a factor of (1 − α)/α for each sub-state.
            let left_out = if bank.is_stack {
                leave
            } else {
                (index + 1) as f64 * (leave - stay.ln())
            };
            alive.push(Scaled::from_ln(reached + left_out - leave));
            aged.push(Scaled::from_ln(-left_out));
        }
        Self {
            slot,
            chain,
            inverse_mean: Scaled::new(structure.moments().0).recip(),
            alive,
            aged,
        }
    }

    /// This slot's lane of some rows, each weighed by the probability of getting that far.
    pub fn survivors<'a>(
        &'a self,
        plan: &Plan,
        rows: &'a [Row],
    ) -> impl Iterator<Item = Scaled> + use<'a> {
        let rows = rows[plan.banks[self.slot / LANES].rows.clone()].iter();
        rows.zip(&self.alive)
            .map(|(row, &alive)| row.lane(self.slot % LANES) * alive)
    }

    fn total(&self, plan: &Plan, rows: &[Row]) -> Scaled {
        self.survivors(plan, rows)
            .fold(Scaled::ZERO, |sum, term| sum + term)
            .normalised()
    }
}

impl CensoringPlan {
    /// For a plan that has none yet.
    pub fn new(plan: &Plan, structures: &[Structure], censoring: Censoring) -> Self {
        let cut = |(slot, segment): (usize, &Option<usize>)| {
            Some(CensoredSlot::new(
                slot,
                &structures[(*segment)?],
                &plan.banks[slot / LANES],
            ))
        };
        let slots: Vec<CensoredSlot> = plan.slots.iter().enumerate().filter_map(cut).collect();
        let opening = |weight: &dyn Fn(&CensoredSlot) -> Scaled| {
            let mut entries = vec![
                Tap {
                    value: plan.slots.len(),
                    weight: Scaled::ZERO
                };
                plan.slots.len()
            ];
            slots
                .iter()
                .for_each(|cut| entries[cut.slot].weight = weight(cut).normalised());
            entries
        };
        let start = Pass::new(plan, Direction::Forward).values;
        let first = opening(&|cut| plan.forward.entries[cut.slot].of(&start) * cut.inverse_mean);
        let openings = [
            censoring.first.then_some(first),
            censoring.last.then(|| opening(&|_| Scaled::ONE)),
        ];
        Self {
            censoring,
            slots,
            openings,
        }
    }

    /// What enters each slot with the first frame of a pass that opens inside a visit.
    pub fn opening(&self, direction: Direction) -> Option<&[Tap<Scaled>]> {
        self.openings[direction as usize].as_deref()
    }

    pub fn closes_inside(&self, direction: Direction) -> bool {
        match direction {
            Direction::Forward => self.censoring.last,
            Direction::Backward => self.censoring.first,
        }
    }
}

impl<'a> Pass<'a> {
    /// Fills the rows with the visits that began before the sequence, if there may be any.
    pub(super) fn open(&mut self, plan: &'a Plan, direction: Direction) {
        let Some((cuts, opening)) = plan
            .cuts
            .as_ref()
            .and_then(|cuts| Some((cuts, cuts.opening(direction)?)))
        else {
            return;
        };
        self.entries = opening;
        for cut in &cuts.slots {
            let rows = &mut self.rows[plan.banks[cut.slot / LANES].rows.clone()];
            for (row, &aged) in rows.iter_mut().zip(&cut.aged) {
                row.set_lane(
                    cut.slot % LANES,
                    (aged * opening[cut.slot].weight).normalised(),
                );
            }
        }
    }

    /// The probability of the whole sequence, which the pass has gone through. It is not zero.
    pub(super) fn close(&mut self, plan: &Plan, direction: Direction) -> Result<Scaled> {
        if plan.cuts.is_some() && self.frames == 0 {
            return Err(birdsong_hmm::Error::Empty("frames"));
        }
        let total = match plan
            .cuts
            .as_ref()
            .filter(|cuts| cuts.closes_inside(direction))
        {
            Some(cuts) if direction == Direction::Forward => cuts
                .slots
                .iter()
                .fold(Scaled::ZERO, |sum, cut| sum + cut.total(plan, &self.rows)),
            // The arcs out of the start are still to come, and are counted from these values.
            Some(cuts) => {
                for cut in &cuts.slots {
                    self.values[cut.slot] = cut.total(plan, &self.rows) * cut.inverse_mean;
                }
                self.route(Scaled::ZERO);
                self.network.destination.of(&self.values)
            }
            None => self.network.destination.of(&self.values),
        };
        if total.is_zero() {
            return Err(crate::Error::Impossible {
                frames: self.frames,
            });
        }
        Ok(total.normalised())
    }
}
