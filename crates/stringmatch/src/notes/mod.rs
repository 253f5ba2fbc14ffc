//! Tunes as notes (van der Merwe, §3.4, §5.2 and §6.1).
//!
//! A [`Segmenter`] cuts tracks of pitch, volume and cost into a [`Tune`] of notes and rests, and
//! [`NoteCosts`] compares two tunes without regard to their key. Time is counted in frames of the
//! tracks, so tunes to be compared need the same frame rate. Pitch is in octaves, the base-2
//! logarithm of hertz.
//!
//! ```
//! use birdsong_stringmatch::notes::{Measure, NoteCosts, Segmenter};
//!
//! // Two whistles with a rest between them, and the same a fifth higher.
//! let sing = |hz: f64| {
//!     let pitch = [[hz; 20], [hz; 20], [0.8 * hz; 20]].concat();
//!     let volume = [[1.0; 20], [0.0; 20], [0.5; 20]].concat();
//!     Segmenter::default().segment(&pitch, &volume, &[0.01; 60])
//! };
//! let (low, high) = (sing(2000.0)?, sing(3000.0)?);
//! assert_eq!(low.notes().len(), 3);
//!
//! let comparison = NoteCosts::new(Measure::Squared).compare(low.notes(), high.notes())?;
//! let shift = comparison.transposition.unwrap();
//! assert!(comparison.trace.distance < 1e-9 && shift.variance < 1e-9);
//! assert!((shift.mean - 1.5f64.log2()).abs() < 1e-9);
//! # Ok::<(), birdsong_stringmatch::Error>(())
//! ```

mod absolute;
mod costs;
mod note;
mod overlap;
mod parabola;
mod segment;
mod squared;
mod tune;

pub use costs::{Comparison, Measure, NoteCosts, Transposition};
pub use note::{MAX_NOTE_FRAMES, Note, mean_pitch};
pub use parabola::Parabola;
pub use segment::Segmenter;
pub use tune::{Direction, Tune};
