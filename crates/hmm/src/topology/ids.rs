//! The numbers of states and arcs.

use std::fmt;

/// A state of a [`Topology`](crate::Topology). States are numbered from 0 in the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct StateId(u32);

impl StateId {
    /// The null state in which every path begins. It has no number of its own.
    pub const START: Self = Self(u32::MAX - 1);
    /// The null state in which every path ends, if any arc enters it. It has no number of its own.
    pub const END: Self = Self(u32::MAX);

    /// The state with this number.
    pub const fn new(index: usize) -> Self {
        // A number that does not fit must not become that of another state.
        let largest = Self::START.0 - 1;
        Self(if index < largest as usize {
            index as u32
        } else {
            largest
        })
    }

    /// This state's number, which is its row in tables of results.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for StateId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::START => f.write_str("the start"),
            Self::END => f.write_str("the end"),
            Self(index) => write!(f, "state {index}"),
        }
    }
}

/// An arc of a [`Topology`](crate::Topology). Arcs are numbered from 0 in the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ArcId(u32);

impl ArcId {
    /// The arc with this number.
    #[inline]
    pub fn new(index: usize) -> Self {
        Self(index.try_into().unwrap_or(u32::MAX))
    }

    /// This arc's place in [`Topology::arcs`](crate::Topology::arcs).
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}
