//! Finds where short left-to-right models fit a long sequence best, many models at a time.
//!
//! Use this to search hundreds of templates. It is segment Viterbi with a free start and a free
//! end, in `f32`, with the far tails of each duration cut off. For one model, or where every digit
//! counts, use the exact algorithms of [`crate::duration`].
//!
//! A [`Chain`] holds the durations of a model and [`Gaussians`] its emissions, so that one can vary
//! without the other: several tempos of one tune, or several transpositions. The models of a batch
//! share one [`Haystack`], which holds the frames laid out for the vector units, their background
//! likelihoods and the scores of a common emission, and one [`Searcher`].
//!
//! ```
//! use birdsong::duration::{Duration, Sigma};
//! use birdsong::systems::tune::scan::{Chain, Gaussians, Haystack, Part, Searcher};
//! use birdsong::hmm::{DiagonalGaussians, nalgebra::DMatrix};
//!
//! let row = |values: &[f64]| DMatrix::from_row_slice(1, values.len(), values);
//! // Three frames near 5, then two near 9.
//! let tune = vec![(0, Duration::gaussian(3.0, Sigma(0.5))?), (1, Duration::gaussian(2.0, Sigma(0.5))?)];
//! let chain = Chain::new(&[Part::once(tune)], 8.0)?;
//! let gaussians = Gaussians::new(&DiagonalGaussians::new(row(&[5.0, 9.0]), row(&[1.0, 1.0]))?);
//!
//! let frames = row(&[0.0, 9.0, 0.0, 5.0, 5.0, 5.0, 9.0, 9.0, 0.0]);
//! let haystack = Haystack::new(&frames, &[-3.0; 9], -4.0)?;
//! let mut searcher = Searcher::new(&haystack);
//! let found = searcher.best(&chain, &gaussians, 0..9)?.expect("the tune fits");
//! assert_eq!((searcher.start_of(&chain, &gaussians, 0..9)?, found.end), (Some(3), 8));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chain;
mod haystack;
mod kernel;
#[cfg(test)]
mod tests;

pub use chain::{Chain, Part};
pub use haystack::{Gaussians, Haystack};
pub use kernel::{Found, Searcher};
