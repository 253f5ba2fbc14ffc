/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why n-grams could not be counted, or a model could not be trained or loaded.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, a size or a value is out of range.
    #[error("{name} is {value}, but must be {allowed}")]
    OutOfRange {
        /// What the value is.
        name: &'static str,
        /// The value given.
        value: f64,
        /// What is allowed.
        allowed: &'static str,
    },
    /// The parts of a model do not fit together.
    #[error("{0}")]
    Inconsistent(&'static str),
    /// There are too few frames to learn that many notes.
    #[error("{frames} frames are too few to learn {notes} notes; give more sound or fewer notes")]
    TooFewFrames {
        /// The frames given.
        frames: usize,
        /// The notes asked for.
        notes: usize,
    },
    /// A class has nothing to learn from.
    #[error("class {0} has no example")]
    EmptyClass(usize),
    /// No path leads from a lattice's first node to its last.
    #[error("no path leads from the lattice's first node to its last")]
    NoPath,
    /// Frames could not be clustered, scored or decoded.
    #[error(transparent)]
    Hmm(#[from] birdsong_hmm::Error),
}

/// Returns an error that describes the value, unless it is `valid`.
pub(crate) fn require(
    valid: bool,
    name: &'static str,
    value: f64,
    allowed: &'static str,
) -> Result<()> {
    if valid {
        Ok(())
    } else {
        Err(Error::OutOfRange {
            name,
            value,
            allowed,
        })
    }
}

pub(crate) fn check_fraction(name: &'static str, value: f64) -> Result<()> {
    let valid = value > 0.0 && value <= 1.0;
    require(valid, name, value, "above 0 and at most 1")
}

pub(crate) fn consistent(valid: bool, fault: &'static str) -> Result<()> {
    if valid {
        Ok(())
    } else {
        Err(Error::Inconsistent(fault))
    }
}
