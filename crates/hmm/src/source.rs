//! Where the algorithms get their log-likelihoods.

use std::ops::Range;

use nalgebra::{DMatrix, Dim, Matrix, RawStorage};

use crate::parallel::pieces;
use crate::{Error, Result, check, vector};

/// The largest log-likelihood accepted: sums of them stay finite.
const MAX_LOG: f64 = 1e200;

/// The natural logarithm of each emission's likelihood at each frame of one sequence.
///
/// The algorithms read it a block at a time, in any order and perhaps more than once, so a long
/// sequence never has to be scored whole. A matrix with a row for each emission and a column for
/// each frame is a source, such as the output of a neural network. [`Emissions::source`](crate::Emissions::source) makes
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

impl<L: LogLikelihoods + ?Sized> LogLikelihoods for &L {
    fn frame_count(&self) -> usize {
        (**self).frame_count()
    }

    fn emission_count(&self) -> usize {
        (**self).emission_count()
    }

    fn read(&self, frames: Range<usize>, out: &mut [f64]) -> Result<()> {
        (**self).read(frames, out)
    }

    fn read_checked(&self, frames: Range<usize>, out: &mut [f64]) -> Result<()> {
        (**self).read_checked(frames, out)
    }
}

pub(crate) fn check_request(
    source: &impl LogLikelihoods,
    frames: &Range<usize>,
    out: &[f64],
) -> Result<()> {
    check::some("emissions", source.emission_count())?;
    check::limit("frames", frames.start.max(frames.end), source.frame_count())?;
    check::same(
        "values in the buffer",
        frames.len() * source.emission_count(),
        out.len(),
    )
}

/// Beyond this magnitude, a path's score has too few digits left to rank the frames after an
/// outlier.
const MAX_PLAIN_SCORE: f64 = 1e11;
/// Each round of [`exact_search`] recovers about 15 digits, and scores can reach 1e300.
const MAX_REBASINGS: usize = 24;

/// A path that [`exact_search`] can return.
pub trait Scorable {
    /// The logarithm of the joint probability of the path and the frames.
    fn log_probability(&mut self) -> &mut f64;
}

/// Runs a `search` that returns the best paths, best first, and repeats it if a huge score has cost
/// it precision. `emissions` gives the emission that a path uses at each frame.
///
/// Subtracting one number from all the scores of a frame changes no path's rank. So if the best
/// path has a huge score, its own score at each frame is subtracted from that frame, and the search
/// is run again. Subtracting the frame's highest score would not do, because the graph may rule
/// that state out.
pub fn exact_search<P: Scorable, R: AsMut<[P]>>(
    source: &dyn LogLikelihoods,
    search: &dyn Fn(&dyn LogLikelihoods) -> Result<R>,
    emissions: &dyn Fn(&P) -> Vec<usize>,
) -> Result<R> {
    let (mut paths, mut offset) = (search(source)?, 0.0);
    for _ in 0..MAX_REBASINGS {
        let best = &mut paths.as_mut()[0];
        let score = *best.log_probability();
        if score.abs() <= MAX_PLAIN_SCORE {
            break;
        }
        let (width, used) = (source.emission_count(), emissions(best));
        let (mut bases, mut logs) = (Vec::with_capacity(used.len()), Vec::new());
        for block in pieces(0..used.len(), (1 << 14) / width + 1) {
            logs.resize(block.len() * width, 0.0);
            source.read(block.clone(), &mut logs)?;
            let frames = logs.chunks_exact(width).zip(&used[block]);
            bases.extend(frames.map(|(logs, &emission)| logs[emission]));
        }
        offset = bases.iter().sum();
        paths = search(&Rebased { source, bases })?;
    }
    (paths.as_mut().iter_mut()).for_each(|path| *path.log_probability() += offset);
    Ok(paths)
}

/// A checked source with a number subtracted from the scores of each frame.
struct Rebased<'a> {
    source: &'a dyn LogLikelihoods,
    bases: Vec<f64>,
}

impl LogLikelihoods for Rebased<'_> {
    fn frame_count(&self) -> usize {
        self.source.frame_count()
    }

    fn emission_count(&self) -> usize {
        self.source.emission_count()
    }

    fn read(&self, frames: Range<usize>, out: &mut [f64]) -> Result<()> {
        self.source.read(frames.clone(), out)?;
        for (logs, base) in out
            .chunks_exact_mut(self.emission_count())
            .zip(&self.bases[frames])
        {
            logs.iter_mut()
                .for_each(|log| *log = (*log - base).min(MAX_LOG));
        }
        Ok(())
    }
}

/// All of a source, with a row for each emission and a column for each frame.
pub fn read_all(source: &dyn LogLikelihoods) -> Result<DMatrix<f64>> {
    check::table(source.emission_count(), source.frame_count())?;
    let mut table = DMatrix::zeros(source.emission_count(), source.frame_count());
    source.read_checked(0..source.frame_count(), table.as_mut_slice())?;
    Ok(table)
}
