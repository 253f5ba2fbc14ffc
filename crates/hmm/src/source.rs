//! Where the algorithms get their log-likelihoods.

use std::ops::Range;

use nalgebra::{Dim, Matrix, RawStorage};

use crate::{Emissions, Error, Frames, Result, check, vector};

/// The largest log-likelihood accepted: sums of them stay finite.
const MAX_LOG: f64 = 1e200;

/// The natural logarithm of each emission's likelihood at each frame of one sequence.
///
/// The algorithms read it a block at a time, in any order and perhaps more than once, so a long
/// sequence never has to be scored whole. A matrix with a row for each emission and a column for
/// each frame is a source, such as the output of a neural network. [`Emissions::source`] makes
/// one that scores frames when they are asked for.
pub trait LogLikelihoods {
    /// The length of the sequence.
    fn frame_count(&self) -> usize;

    /// How many values each frame has. Tied states share one.
    fn emission_count(&self) -> usize;

    /// Fills `out` with [`emission_count`](Self::emission_count) values for each of `frames`, one
    /// frame after another, and with the same values on every call. −∞ means impossible.
    fn read(&self, frames: Range<usize>, out: &mut [f64]) -> Result<()>;

    /// As [`read`](Self::read), but NaN and +∞ are errors.
    fn read_checked(&self, frames: Range<usize>, out: &mut [f64]) -> Result<()> {
        self.read(frames.clone(), out)?;
        check_log_likelihoods(out, self.emission_count(), frames.start)
    }
}

fn check_log_likelihoods(values: &[f64], rows: usize, first_frame: usize) -> Result<()> {
    if vector::all_within([values].into_iter(), f64::NEG_INFINITY, MAX_LOG) {
        return Ok(());
    }
    let at = values.iter().take_while(|&&value| value <= MAX_LOG).count();
    Err(Error::BadFrame {
        frame: first_frame + at / rows,
        row: at % rows,
        value: values[at],
        allowed: "a log-likelihood that is finite or -inf",
    })
}

impl<R: Dim, C: Dim, S: RawStorage<f64, R, C>> LogLikelihoods for Matrix<f64, R, C, S> {
    fn frame_count(&self) -> usize {
        self.ncols()
    }

    fn emission_count(&self) -> usize {
        self.nrows()
    }

    fn read(&self, frames: Range<usize>, out: &mut [f64]) -> Result<()> {
        check_request(self, &frames, out)?;
        for (frame, out) in frames.zip(out.chunks_exact_mut(self.nrows())) {
            for (row, out) in out.iter_mut().enumerate() {
                *out = self[(row, frame)];
            }
        }
        Ok(())
    }
}

fn check_request(source: &impl LogLikelihoods, frames: &Range<usize>, out: &[f64]) -> Result<()> {
    check::some("emissions", source.emission_count())?;
    check::limit("frames", frames.start.max(frames.end), source.frame_count())?;
    check::same(
        "values in the buffer",
        frames.len() * source.emission_count(),
        out.len(),
    )
}

/// Frames that are scored when they are read. Made by [`Emissions::source`].
#[derive(Debug)]
pub struct Scored<'a, E: ?Sized> {
    pub(crate) emissions: &'a E,
    pub(crate) frames: Frames<'a>,
}

impl<E: ?Sized> Clone for Scored<'_, E> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<E: Emissions + ?Sized> LogLikelihoods for Scored<'_, E> {
    fn frame_count(&self) -> usize {
        self.frames.ncols()
    }

    fn emission_count(&self) -> usize {
        self.emissions.count()
    }

    fn read(&self, frames: Range<usize>, out: &mut [f64]) -> Result<()> {
        check_request(self, &frames, out)?;
        if !frames.is_empty() {
            self.emissions
                .score(self.frames.columns(frames.start, frames.len()), out);
        }
        Ok(())
    }
}

/// A path's score beyond this has too few digits left for the frames after an outlier.
pub const MAX_PLAIN_SCORE: f64 = 1e11;

/// A source with each frame's highest log-likelihood taken off, which changes no path's rank.
#[derive(Debug)]
pub struct Rebased<'a, L: ?Sized>(pub &'a L);

impl<L: LogLikelihoods + ?Sized> LogLikelihoods for Rebased<'_, L> {
    fn frame_count(&self) -> usize {
        self.0.frame_count()
    }

    fn emission_count(&self) -> usize {
        self.0.emission_count()
    }

    fn read(&self, frames: Range<usize>, out: &mut [f64]) -> Result<()> {
        self.0.read_checked(frames, out)?;
        for logs in out.chunks_exact_mut(self.emission_count()) {
            vector::subtract_max(logs);
        }
        Ok(())
    }
}
