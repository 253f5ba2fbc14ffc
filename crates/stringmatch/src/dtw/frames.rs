//! Searching a sequence of feature vectors for many templates.

use nalgebra::DMatrix;

use super::constraint::{Constraint, Start};
use super::matches::best_matches;
use super::rows::Alignment;
use super::rows::{Costs, Table};
use crate::{Error, Match};

/// The distances from one template frame to this many frames are computed together, in registers.
const BLOCK: usize = 32;

/// A sequence of frames laid out for [`search`](super::search) by Euclidean distance.
///
/// It computes the distances to many frames at once, which is faster than calling a cost function
/// for each pair.
///
/// ```
/// use birdsong_stringmatch::dtw::{Constraint, FrameSearch};
/// use nalgebra::DMatrix;
///
/// let sequence = DMatrix::from_fn(2, 100, |row, frame| (frame * (row + 1)) as f32);
/// let template = sequence.columns(40, 10).into_owned();
/// let found = FrameSearch::new(&sequence).find(&template, Constraint::FactorOfTwo)?;
/// assert_eq!((found.distance, found.span), (0.0, 40..50));
/// # Ok::<(), birdsong_stringmatch::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct FrameSearch {
    dimensions: usize,
    frames: usize,
    /// For each block of frames and each dimension, the values of those frames.
    blocks: Vec<[f32; BLOCK]>,
}

impl FrameSearch {
    /// Prepares a sequence with one column for each frame.
    pub fn new(sequence: &DMatrix<f32>) -> Self {
        let (dimensions, frames) = sequence.shape();
        let mut blocks = vec![[0.0; BLOCK]; frames.div_ceil(BLOCK) * dimensions];
        for (frame, values) in sequence.column_iter().enumerate() {
            for (lanes, &value) in blocks[frame / BLOCK * dimensions..].iter_mut().zip(&values) {
                lanes[frame % BLOCK] = value;
            }
        }
        Self {
            dimensions,
            frames,
            blocks,
        }
    }

    /// The stretch of the sequence nearest to `template`.
    ///
    /// # Errors
    ///
    /// As [`search`](super::search), and if the frames differ in size.
    pub fn find(&self, template: &DMatrix<f32>, constraint: Constraint) -> Result<Match, Error> {
        Ok(best_matches(&self.costs(template)?, constraint, 1)?.remove(0))
    }

    /// The cheapest path that pairs all of `first` with all of this sequence.
    ///
    /// # Errors
    ///
    /// As [`align`](super::align), and if the frames differ in size.
    pub fn align(&self, first: &DMatrix<f32>, constraint: Constraint) -> Result<Alignment, Error> {
        constraint.check_lengths(first.ncols(), self.frames)?;
        Table::new(&self.costs(first)?, constraint, Start::Corner).align()
    }

    fn costs<'a>(&'a self, template: &'a DMatrix<f32>) -> Result<Euclidean<'a>, Error> {
        if template.nrows() != self.dimensions {
            return Err(Error::DimensionMismatch {
                template: template.nrows(),
                sequence: self.dimensions,
            });
        }
        Ok(Euclidean {
            template,
            sequence: self,
        })
    }
}

struct Euclidean<'a> {
    template: &'a DMatrix<f32>,
    sequence: &'a FrameSearch,
}

impl Costs for Euclidean<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.template.ncols(), self.sequence.frames)
    }

    #[inline(always)]
    fn fill(&self, row: usize, first_column: usize, mut costs: &mut [f64]) {
        let dimensions = self.sequence.dimensions;
        let frame = &self.template.as_slice()[row * dimensions..][..dimensions];
        let (mut block, mut skip) = (first_column / BLOCK, first_column % BLOCK);
        while !costs.is_empty() {
            let mut squares = [0.0f32; BLOCK];
            for (lanes, value) in self.sequence.blocks[block * dimensions..].iter().zip(frame) {
                for (square, lane) in squares.iter_mut().zip(lanes) {
                    *square += (lane - value) * (lane - value);
                }
            }
            let distances = squares.map(f32::sqrt);
            let (head, tail) = costs.split_at_mut(costs.len().min(BLOCK - skip));
            for (cost, &distance) in head.iter_mut().zip(&distances[skip..]) {
                *cost = f64::from(distance);
            }
            (costs, block, skip) = (tail, block + 1, 0);
        }
    }
}
