//! The expected counts of the lengths of visits, for training more than their mean.

use birdsong_hmm::scaled::{LANES, Lanes, Scaled};
use fearless_simd::{f64x4, prelude::*};

use super::bank::Row;
use super::censored::CensoredSlot;
use super::{Pass, Plan};
use crate::Duration;
use crate::duration::DurationCounts;

/// Runs beside a forward pass, and weights each visit that ends by the backward probability of the
/// frames after it.
///
/// The rows of a stack are the ages of visits, so they give a histogram. The rows of a compound are
/// not, so only the second moment is gathered. For that, two more copies of the rows are advanced,
/// in which a visit of age a is weighted by a and by the triangular number T(a) = a(a+1)/2.
pub(super) struct LengthCounts {
    by_age: Vec<Row>,
    by_triangle: Vec<Row>,
    /// For each row of a stack, the visits that ended there. For the first row of a compound, the
    /// sum of L(L+1)/2 over visits of L frames.
    sums: Vec<[f64; LANES]>,
}

impl LengthCounts {
    /// For a pass that has yet to take a frame. Its rows may hold visits that began earlier.
    pub fn new(plan: &Plan, pass: &Pass<'_>) -> Self {
        let (mut by_age, mut by_triangle) = (pass.rows.clone(), pass.rows.clone());
        for visit in plan.censored.iter().flat_map(|censored| &censored.slots) {
            let (rows, lane) = (
                plan.banks[visit.slot / LANES].rows.clone(),
                visit.slot % LANES,
            );
            // The age of a visit in a compound's kth row is a sum of k geometric times.
            for (count, (row, stay)) in (1..).zip(rows.zip(&visit.chain.stay)) {
                let mean = f64::from(count) / (1.0 - stay);
                let triangle = mean * (stay / (1.0 - stay) + mean + 1.0) / 2.0;
                by_age[row].set_lane(lane, pass.rows[row].lane(lane) * Scaled::new(mean));
                by_triangle[row].set_lane(lane, pass.rows[row].lane(lane) * Scaled::new(triangle));
            }
        }
        Self {
            sums: vec![[0.0; LANES]; by_age.len()],
            by_age,
            by_triangle,
        }
    }

    /// Counts the visits to a slot that the sequence ends inside, with the whole lengths that they
    /// are expected to have. `scale` is one over the probability of the sequence.
    pub fn add_censored(
        &mut self,
        plan: &Plan,
        visit: &CensoredSlot,
        pass: &Pass<'_>,
        scale: Scaled,
    ) {
        let (bank, lane) = (&plan.banks[visit.slot / LANES], visit.slot % LANES);
        let shares = |rows: &[Row]| -> Vec<f64> {
            visit
                .survivors(plan, rows)
                .map(|alive| (alive * scale).to_f64())
                .collect()
        };
        let (visits, sums) = (shares(&pass.rows), &mut self.sums[bank.rows.clone()]);
        if bank.is_stack {
            let mut alive = 0.0;
            for (age, (sums, visits)) in sums.iter_mut().zip(visits).enumerate() {
                sums[lane] += (alive + visits) * (1.0 - visit.chain.goes_on(age));
                alive = (alive + visits) * visit.chain.goes_on(age);
            }
            return;
        }
        // For a visit with a frames seen and R still to come, T(a + R) = T(a) + a R + T(R).
        let (ages, triangles) = (shares(&self.by_age), shares(&self.by_triangle));
        for (row, rest) in visit.chain.remainders().iter().enumerate() {
            sums[0][lane] += triangles[row] + ages[row] * rest.mean + visits[row] * rest.triangle;
        }
    }

    /// Call it after `pass` has taken `frame`. `after` is the likelihood of the remaining frames
    /// given that a slot ends here, over that of the whole sequence.
    #[inline(always)]
    pub fn step<S: Simd>(
        &mut self,
        simd: S,
        pass: &Pass<'_>,
        frame: &[f64],
        after: impl Fn(usize) -> Scaled,
    ) {
        let add = |sums: &mut [f64; LANES], lanes: Lanes<S>| {
            (f64x4::load_array_ref(simd, sums) + lanes.to_f64()).store_array(sums);
        };
        for (index, bank) in pass.banks.iter().enumerate() {
            let after = Row::from_fn(|lane| after(index * LANES + lane)).load(simd);
            let rows = &pass.rows[bank.rows.start..][..pass.live[index]];
            if bank.is_stack {
                let sums = &mut self.sums[bank.rows.start + bank.first_exit()..bank.rows.end];
                for ((sums, row), weight) in sums
                    .iter_mut()
                    .zip(bank.exit_rows(rows))
                    .zip(&bank.exit_weights)
                {
                    add(sums, row.load(simd) * weight.load(simd) * after);
                }
                continue;
            }
            let by_age = &mut self.by_age[bank.rows.clone()];
            let by_triangle = &mut self.by_triangle[bank.rows.clone()];
            let (nothing, likelihood) = (
                Lanes::splat(simd, Scaled::ZERO),
                bank.likelihoods(simd, frame),
            );
            bank.advance(simd, by_age, nothing, likelihood);
            bank.advance(simd, by_triangle, nothing, likelihood);
            for ((row, age), triangle) in rows.iter().zip(by_age).zip(by_triangle.iter_mut()) {
                let aged = (age.load(simd) + row.load(simd)).normalised();
                age.store(aged);
                triangle.store((triangle.load(simd) + aged).normalised());
            }
            add(
                &mut self.sums[bank.rows.start],
                bank.exit(simd, by_triangle) * after,
            );
        }
    }

    /// Fills in the squares and the histogram of a slot's `counts`, which has its frames already.
    pub fn fill(
        &self,
        counts: &mut DurationCounts,
        plan: &Plan,
        slot: usize,
        duration: &Duration,
        skips: f64,
    ) {
        let (bank, lane) = (&plan.banks[slot / LANES], slot % LANES);
        let sums = Vec::from_iter(self.sums[bank.rows.clone()].iter().map(|row| row[lane]));
        if !bank.is_stack {
            counts.squares = (2.0 * sums[0] - counts.frames).max(0.0);
            return;
        }
        let bins = (1..).map(f64::from).zip(&sums);
        counts.squares = bins.map(|(length, count)| count * length * length).sum();
        if duration.has_histogram() {
            let (shorter, tail) = sums.split_at(duration.states() - 1);
            counts.histogram = [&[skips], shorter, &[tail.iter().sum()]].concat();
        }
    }
}
