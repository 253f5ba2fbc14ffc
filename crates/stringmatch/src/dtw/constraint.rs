//! Which paths are allowed.

use std::ops::Range;

use crate::Error;

/// How far a path may stretch time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Constraint {
    /// Each step advances either sequence or both by one item (eq. 2.7).
    #[default]
    Unconstrained,
    /// The second sequence runs at between half and twice the speed of the first (§2.4.2).
    ///
    /// Each step advances the first by one item, and the second by none, one or two, but never by
    /// none twice in a row. Every path thus has one pair for each item of the first sequence.
    FactorOfTwo,
    /// The Sakoe-Chiba band: unconstrained steps, with paired positions at most this far apart.
    Band(usize),
    /// A band that is wider on one side by the difference in length, so that it joins any two
    /// sequences. This is tslearn's Sakoe-Chiba radius, and one less than dtaidistance's window.
    WidenedBand(usize),
}

impl Constraint {
    pub(super) fn check_lengths(self, first: usize, second: usize) -> Result<(), Error> {
        if first == 0 || second == 0 {
            return Err(Error::Empty);
        }
        let joined = match self {
            Self::Unconstrained | Self::WidenedBand(_) => true,
            Self::FactorOfTwo => first.div_ceil(2) <= second && second / 2 < first,
            Self::Band(radius) => first.abs_diff(second) <= radius,
        };
        if joined {
            Ok(())
        } else {
            Err(Error::LengthsTooDifferent { first, second })
        }
    }

    /// The band that the constraint gives for sequences of these lengths.
    pub(super) fn reach(self, first: usize, second: usize) -> Reach {
        match self {
            Self::Unconstrained | Self::FactorOfTwo => Reach::ANY,
            Self::Band(radius) => Reach {
                behind: radius,
                ahead: radius,
            },
            Self::WidenedBand(radius) => Reach {
                behind: radius.saturating_add(first.saturating_sub(second)),
                ahead: radius.saturating_add(second.saturating_sub(first)),
            },
        }
    }
}

/// A band around the diagonal: how far a position in the second sequence may be behind or ahead of
/// the position in the first that it is paired with.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub(super) behind: usize,
    pub(super) ahead: usize,
}

impl Reach {
    pub(super) const ANY: Self = Self {
        behind: usize::MAX,
        ahead: usize::MAX,
    };

    pub(super) fn union(self, other: Self) -> Self {
        Self {
            behind: self.behind.max(other.behind),
            ahead: self.ahead.max(other.ahead),
        }
    }

    /// The columns within the band in one row, for a second sequence of this length.
    #[inline]
    pub(super) fn columns(self, row: usize, length: usize) -> Range<usize> {
        row.saturating_sub(self.behind)..row.saturating_add(self.ahead).min(length - 1) + 1
    }
}

/// Where in the first row a path may begin.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Corner,
    Anywhere,
}
