//! Censored visits in the forward and backward passes: those that a sequence begins or ends inside.
//!
//! A pass *opens* at its first frame and *closes* at its last, so the backward pass opens at the
//! end of the sequence. To close inside a visit, each row is weighted by the probability of lasting
//! at least that long, in place of that of ending there. To open inside a visit, the rows start
//! with what visits of every age would have left there if all their earlier frames had the
//! likelihood 1.

use birdsong_hmm::scaled::{LANES, Scaled};

use super::bank::{Bank, Row};
use super::{Pass, Plan};
use crate::duration::{Structure, SubStates};
use crate::model::{Direction, Term};
use crate::{Censoring, Error, Result};

/// What a model with censoring adds to its plan.
#[derive(Debug)]
pub(super) struct CensoringPlan {
    censoring: Censoring,
    /// Each slot that holds a segment.
    pub slots: Vec<CensoredSlot>,
    /// For each direction, what enters each slot with its first frame, if it opens inside a visit.
    openings: [Option<Vec<Term<Scaled>>>; 2],
}

#[derive(Debug)]
pub(super) struct CensoredSlot {
    pub slot: usize,
    pub chain: SubStates,
    inverse_mean: Scaled,
    /// For each row, the factor that turns its value into the probability of a visit that is still
    /// in that sub-state.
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

    /// This slot's lane of each row, weighted by the probability that a visit lasts that long.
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
    /// `plan` must have no censoring yet.
    pub fn new(plan: &Plan, structures: &[Structure], censoring: Censoring) -> Self {
        let mut slots = Vec::new();
        for (slot, &segment) in plan.slots.iter().enumerate() {
            let bank = &plan.banks[slot / LANES];
            slots
                .extend(segment.map(|segment| CensoredSlot::new(slot, &structures[segment], bank)));
        }
        let opening = |weight: &dyn Fn(&CensoredSlot) -> Scaled| {
            let nothing = Term {
                value: plan.slots.len(),
                weight: Scaled::ZERO,
            };
            let mut entries = vec![nothing; plan.slots.len()];
            for visit in &slots {
                entries[visit.slot].weight = weight(visit).normalised();
            }
            entries
        };
        let start = Pass::new(plan, Direction::Forward).values;
        let first =
            opening(&|visit| plan.forward.entries[visit.slot].of(&start) * visit.inverse_mean);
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
    pub fn opening(&self, direction: Direction) -> Option<&[Term<Scaled>]> {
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
        let Some(censored) = &plan.censored else {
            return;
        };
        let Some(opening) = censored.opening(direction) else {
            return;
        };
        self.entries = opening;
        for visit in &censored.slots {
            let rows = &mut self.rows[plan.banks[visit.slot / LANES].rows.clone()];
            for (row, &aged) in rows.iter_mut().zip(&visit.aged) {
                row.set_lane(
                    visit.slot % LANES,
                    (aged * opening[visit.slot].weight).normalised(),
                );
            }
        }
    }

    /// The probability of the sequence, once the pass has taken all its frames. Zero is an error.
    pub(super) fn close(&mut self, plan: &Plan, direction: Direction) -> Result<Scaled> {
        if plan.censored.is_some() && self.frames == 0 {
            return Err(Error::Empty("frames"));
        }
        let total = match plan
            .censored
            .as_ref()
            .filter(|censored| censored.closes_inside(direction))
        {
            Some(censored) if direction == Direction::Forward => {
                censored.slots.iter().fold(Scaled::ZERO, |sum, visit| {
                    sum + visit.total(plan, &self.rows)
                })
            }
            // The backward pass has yet to follow the arcs out of the start. Their counts are later
            // read from these values.
            Some(censored) => {
                for visit in &censored.slots {
                    self.values[visit.slot] = visit.total(plan, &self.rows) * visit.inverse_mean;
                }
                self.route(Scaled::ZERO);
                self.network.destination.of(&self.values)
            }
            None => self.network.destination.of(&self.values),
        };
        if total.is_zero() {
            return Err(Error::Impossible {
                frames: self.frames,
            });
        }
        Ok(total.normalised())
    }
}
