//! How long the visits to each segment are, beyond their mean.

use birdsong_hmm::scaled::{LANES, Lanes, Scaled};
use fearless_simd::{f64x4, prelude::*};

use super::bank::Row;
use super::{Pass, Plan};

/// Follows a forward pass, and weighs each visit that ends by what comes after it.
///
/// A stack's rows are ages, which gives a histogram. A compound's are not, so two more copies of
/// its rows run beside them, in which a visit of age a counts a times and a(a+1)/2 times.
pub(super) struct Lengths {
    by_age: Vec<Row>,
    by_triangle: Vec<Row>,
    /// For each row of a stack, the visits that ended there. For the first row of a compound, the
    /// sum of L(L+1)/2 over visits of L frames.
    sums: Vec<[f64; LANES]>,
}

/// What is known of the visits to one slot.
pub(super) enum Measured {
    /// Visits of 1, 2, … frames. The last count includes longer ones.
    Histogram(Vec<f64>),
    /// The sum of L(L+1)/2.
    Triangles(f64),
}

impl Lengths {
    pub fn new(plan: &Plan) -> Self {
        let rows = vec![Row::ZERO; plan.row_count()];
        Self {
            sums: vec![[0.0; LANES]; rows.len()],
            by_age: rows.clone(),
            by_triangle: rows,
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
            let rows = &pass.rows[bank.rows.clone()];
            if bank.is_stack {
                let sums = &mut self.sums[bank.rows.end - bank.taps.len()..bank.rows.end];
                for ((sums, row), tap) in sums.iter_mut().zip(bank.tapped(rows)).zip(&bank.taps) {
                    add(sums, row.load(simd) * tap.load(simd) * after);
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

    pub fn measured(&self, plan: &Plan, slot: usize) -> Measured {
        let (bank, lane) = (&plan.banks[slot / LANES], slot % LANES);
        let sums = &self.sums[bank.rows.clone()];
        if bank.is_stack {
            Measured::Histogram(sums.iter().map(|row| row[lane]).collect())
        } else {
            Measured::Triangles(sums[0][lane])
        }
    }
}
