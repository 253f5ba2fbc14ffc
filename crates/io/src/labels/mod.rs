//! Label files.

mod segment;

pub use segment::{Band, Segment};
