//! Slopes of features over time.

use nalgebra::DMatrix;

use crate::{
    error::{Result, check_count, check_length},
    stft::columns,
};

/// Appends to each frame its deltas, and with an `order` of 2 its delta-deltas too.
///
/// A delta is the least-squares slope, per frame, over `radius` frames on either side. The first
/// and last frames are repeated beyond the ends. The result has `order + 1` times the rows.
///
/// ```
/// let ramp = nalgebra::DMatrix::from_fn(1, 9, |_, frame| 3.0 * frame as f32);
/// let features = birdsong_dsp::with_deltas(&ramp, 2, 2)?;
/// assert_eq!(features.column(4).as_slice(), [12.0, 3.0, 0.0]);
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
pub fn with_deltas(frames: &DMatrix<f32>, radius: usize, order: usize) -> Result<DMatrix<f32>> {
    let mut deltas = Deltas::new(frames.nrows(), radius, order)?;
    Ok(deltas.run(frames.as_slice(), true))
}

/// The streaming form of [`with_deltas`]. Frames come out `radius × order` frames late.
#[derive(Debug, Clone)]
pub struct Deltas {
    rows: usize,
    stages: Vec<Stage>,
}

impl Deltas {
    /// For frames of `rows` values, with a `radius` from 1 to 100 and an `order` up to 3.
    pub fn new(rows: usize, radius: usize, order: usize) -> Result<Self> {
        check_count("the number of features", rows, 1..=1 << 20)?;
        check_count("the deltas' radius", radius, 1..=100)?;
        check_count("the deltas' order", order, 0..=3)?;
        let stage = |done| Stage {
            width: rows * done,
            rows,
            radius,
            held: Vec::new(),
        };
        Ok(Self {
            rows,
            stages: (1..=order).map(stage).collect(),
        })
    }

    /// Takes the next frames, and returns those that are now complete.
    pub fn push(&mut self, frames: &DMatrix<f32>) -> Result<DMatrix<f32>> {
        check_length("a frame", frames.nrows(), self.rows)?;
        Ok(self.run(frames.as_slice(), false))
    }

    /// Returns the remaining frames.
    pub fn finish(mut self) -> DMatrix<f32> {
        self.run(&[], true)
    }

    fn run(&mut self, frames: &[f32], last: bool) -> DMatrix<f32> {
        let values = self
            .stages
            .iter_mut()
            .fold(frames.to_vec(), |frames, stage| stage.run(&frames, last));
        columns(self.rows * (self.stages.len() + 1), values)
    }
}

/// One order of deltas. It takes frames of `width` values, and appends to each the slopes of its
/// last `rows` values.
#[derive(Debug, Clone)]
struct Stage {
    width: usize,
    rows: usize,
    radius: usize,
    held: Vec<f32>,
}

impl Stage {
    fn run(&mut self, frames: &[f32], last: bool) -> Vec<f32> {
        let Self {
            width,
            rows,
            radius,
            ..
        } = *self;
        if self.held.is_empty() && !frames.is_empty() {
            self.held = frames[..width].repeat(radius);
        }
        self.held.extend_from_slice(frames);
        if last && !self.held.is_empty() {
            self.held
                .extend(self.held[self.held.len() - width..].repeat(radius));
        }
        let ready = (self.held.len() / width).saturating_sub(2 * radius);
        let divisor = (radius * (radius + 1) * (2 * radius + 1) / 3) as f32;
        let tail = |frame: usize| &self.held[(frame + 1) * width - rows..][..rows];
        let mut out = vec![0.0; ready * (width + rows)];
        for (frame, out) in (radius..).zip(out.chunks_exact_mut(width + rows)) {
            let (copy, slopes) = out.split_at_mut(width);
            copy.copy_from_slice(&self.held[frame * width..][..width]);
            for step in 1..=radius {
                for ((slope, after), before) in slopes
                    .iter_mut()
                    .zip(tail(frame + step))
                    .zip(tail(frame - step))
                {
                    *slope += step as f32 * (after - before);
                }
            }
            slopes.iter_mut().for_each(|slope| *slope /= divisor);
        }
        self.held.drain(..ready * width);
        out
    }
}
