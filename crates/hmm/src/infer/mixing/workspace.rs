//! What the narrow and the wide kernels share.

use crate::scaled::Scaled;

/// A row of α is rescaled when its largest value falls below 2^-100.
pub(super) const MIN_PEAK: f64 = f64::from_bits((1023 - 100) << 52);

/// The power of two that scales `peak` to about 1. The exponent that this takes out is added to
/// `exponent`.
#[inline(always)]
pub(super) fn rescaling(peak: f64, exponent: &mut f64) -> f64 {
    let scale = Scaled {
        mantissa: 1.0,
        ..Scaled::new(peak)
    };
    *exponent += scale.exponent;
    scale.recip().to_f64()
}

/// The memory that a kernel uses for one block of frames.
pub(super) struct Workspace<'a> {
    /// The number of the block's first frame.
    pub first: usize,
    /// The row of the latest frame: α going forward, and β times the likelihoods going backward.
    pub emitted: &'a mut [f64],
    /// The product of that row with the transition matrix, or the part of it that the kernel has
    /// computed so far.
    pub carried: &'a mut [f64],
    /// A row for each frame: the likelihoods, or going backward the posteriors.
    pub rows: &'a mut [f64],
}

impl<'a> Workspace<'a> {
    /// `ends` holds `emitted` and then `carried`.
    #[inline]
    pub(super) fn new(first: usize, ends: &'a mut [f64], rows: &'a mut [f64]) -> Self {
        let (emitted, carried) = ends.split_at_mut(ends.len() / 2);
        Self {
            first,
            emitted,
            carried,
            rows,
        }
    }
}

/// Initialises `emitted` to zero and `carried` to one, so that the first frame of a sweep gets just
/// its likelihoods.
#[inline]
pub(super) fn begin(ends: &mut [f64]) {
    let workspace = Workspace::new(0, ends, &mut []);
    workspace.emitted.fill(0.0);
    workspace.carried.fill(1.0);
}
