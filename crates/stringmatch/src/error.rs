/// Why two sequences could not be compared, or a tune could not be made.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Time warping pairs items, so it needs one on each side.
    #[error("an empty sequence cannot be warped")]
    Empty,
    /// The constraint allows no path between sequences of these lengths.
    #[error(
        "no path within the constraint joins {first} items to {second}; try a looser constraint"
    )]
    LengthsTooDifferent {
        /// The length of the first sequence.
        first: usize,
        /// The length of the second.
        second: usize,
    },
    /// Every alignment includes an infinite cost.
    #[error("every alignment has an infinite cost")]
    NoFiniteAlignment,
    /// The cost function gave NaN or a negative number.
    #[error("a cost is NaN or negative; check the items and the cost function")]
    InvalidCost,
    /// A band lies around the diagonal, and a search has none.
    #[error("a search has no diagonal to put a band around; use the factor-of-two constraint")]
    BandInSearch,
    /// The path or trace needs more than [`MAX_CELLS`](crate::MAX_CELLS).
    #[error(
        "the alignment needs {cells} cells and the limit is {limit}; ask for the distance alone"
    )]
    TooLarge {
        /// The cells needed.
        cells: usize,
        /// The most allowed.
        limit: usize,
    },
    /// The frames of two sequences differ in size.
    #[error("the template's frames have {template} values and the sequence's have {sequence}")]
    DimensionMismatch {
        /// Values in a frame of the template.
        template: usize,
        /// Values in a frame of the sequence.
        sequence: usize,
    },
    /// Tracks that describe the same frames differ in length.
    #[error("the {track} track has {frames} frames and the pitch track has {expected}")]
    TrackLength {
        /// Which track.
        track: &'static str,
        /// Its length.
        frames: usize,
        /// The length of the pitch track.
        expected: usize,
    },
    /// A setting, or a value in a track or a note, is out of range.
    #[error("{name} is {value}, but must be {expected}")]
    InvalidValue {
        /// What the value is.
        name: &'static str,
        /// The value given.
        value: f64,
        /// What is allowed.
        expected: &'static str,
    },
}

/// Returns an error that describes the value, unless it is `valid`.
pub(crate) fn require(
    valid: bool,
    name: &'static str,
    value: f64,
    expected: &'static str,
) -> Result<(), Error> {
    if valid {
        Ok(())
    } else {
        Err(Error::InvalidValue {
            name,
            value,
            expected,
        })
    }
}

pub(crate) fn within_cell_limit(cells: usize) -> Result<(), Error> {
    let limit = crate::MAX_CELLS;
    if cells <= limit {
        Ok(())
    } else {
        Err(Error::TooLarge { cells, limit })
    }
}

pub(crate) fn finite_distance(distance: f64) -> Result<f64, Error> {
    if distance.is_finite() {
        Ok(distance)
    } else {
        Err(Error::NoFiniteAlignment)
    }
}
