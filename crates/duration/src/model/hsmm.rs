//! Segments with emissions: the hidden semi-Markov model.

use birdsong_hmm::Model;

use super::SegmentModel;

/// A hidden semi-Markov model. It has the methods of [`Model`], with visits to
/// segments where an HMM has states.
///
/// ```
/// use birdsong_duration::hmm::{Distribution, Family, Fitting, Univariate};
/// use birdsong_duration::{Duration, Hsmm, SegmentModel};
///
/// // Quiet spells of about 12 frames and busy ones of about 5, seen through counts.
/// let spells = SegmentModel::ergodic([Duration::poisson(12.0)?, Duration::poisson(5.0)?])?;
/// let rates = [1.0, 7.0].map(|rate| Distribution::Poisson { rate });
/// let (counts, _visits) = Hsmm::new(spells, Univariate::from_distributions(rates)?)?.sample(900, 1)?;
///
/// let guess = SegmentModel::ergodic(vec![Duration::poisson(3.0)?; 2])?;
/// let fit = Hsmm::new(guess, Univariate::new(Family::Poisson, 2)?)?.fit([&counts], &Fitting::default())?;
/// let means = fit.model.segment_model().segments().iter().map(|segment| segment.duration.mean());
/// assert!((means.fold(0.0, f64::max) - 12.0).abs() < 1.0);
/// # Ok::<(), birdsong_duration::Error>(())
/// ```
pub type Hsmm<E> = Model<SegmentModel, E>;
