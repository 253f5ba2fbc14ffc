//! Fitting every kind of duration to observed lengths, by maximum likelihood.

use std::collections::BTreeMap;

use birdsong_hmm::internal::maximised;

use super::design::gaussian_states;
use super::{Duration, MAX_DURATION_STATES, Shape, Spread, first_true};
use crate::error::{Error, Result, in_range};

/// Extended CSDM gets more states only if that raises the log-likelihood by this many nats.
const MIN_GAIN: f64 = 0.1;

/// The lengths of some whole visits, in frames.
///
/// ```
/// use birdsong_duration::Lengths;
///
/// let fits = Lengths::new([18, 19, 20, 20, 21, 23, 19, 22])?.fits();
/// let fit = |name| fits.iter().find(|fit| fit.name == name).unwrap();
/// assert!(fit("csdm").bic < fit("selfloop").bic);
/// # Ok::<(), birdsong_duration::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Lengths {
    counts: BTreeMap<usize, f64>,
    total: f64,
}

/// The duration of one kind that explains some [`Lengths`] best.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct DurationFit {
    /// The [name of its family](crate::Family::name), where `ferguson` is the histogram itself. The
    /// other stacks are `gaussian`, `poisson`, `negative_binomial`, `gamma` and `log_normal`.
    pub name: &'static str,
    /// The duration.
    pub duration: Duration,
    /// The total log-likelihood of the lengths.
    pub log_likelihood: f64,
    /// How many parameters were free. For the histogram that is the longest length minus the
    /// shortest.
    pub parameter_count: usize,
    /// The Bayesian information criterion. Lower is better.
    pub bic: f64,
    /// The total variation distance from the histogram, from 0 to 1.
    pub distance: f64,
}

impl Lengths {
    /// From lengths of 1 to [`MAX_DURATION_STATES`] frames.
    pub fn new(lengths: impl IntoIterator<Item = usize>) -> Result<Self> {
        let (mut counts, mut total) = (BTreeMap::new(), 0.0);
        for length in lengths {
            in_range(
                "a length in frames",
                length as f64,
                1.0..=MAX_DURATION_STATES as f64,
            )?;
            *counts.entry(length).or_default() += 1.0;
            total += 1.0;
        }
        (total > 0.0)
            .then_some(Self { counts, total })
            .ok_or(Error::Empty("lengths"))
    }

    /// Each length that occurs, from the shortest up, with its share of them all.
    pub fn shares(&self) -> impl DoubleEndedIterator<Item = (usize, f64)> {
        (self.counts.iter()).map(|(&length, count)| (length, count / self.total))
    }

    /// Their mean.
    pub fn mean(&self) -> f64 {
        let frames = self
            .counts
            .iter()
            .map(|(&length, count)| length as f64 * count);
        frames.sum::<f64>() / self.total
    }

    /// Their standard deviation.
    pub fn sigma(&self) -> f64 {
        let mean = self.mean();
        let squares = self
            .shares()
            .map(|(length, share)| share * (length as f64 - mean).powi(2));
        squares.sum::<f64>().sqrt()
    }

    /// Their total log-likelihood under a duration, which is −∞ if it rules one out.
    pub fn log_likelihood(&self, duration: &Duration) -> f64 {
        let structure = duration.structure();
        (self.counts.iter())
            .map(|(&length, count)| count * structure.log_pmf(length as u64))
            .sum()
    }

    /// The best duration of each kind. A kind that would need too many states, or that cannot give
    /// every length a probability, is left out.
    pub fn fits(&self) -> Vec<DurationFit> {
        let (mean, sigma) = (self.mean(), self.sigma().max(0.3));
        let (spread, [shortest, longest]) = (Spread::Sigma(sigma), self.range());
        let mut histogram = vec![0.0; longest + 1];
        self.shares()
            .for_each(|(length, share)| histogram[length] = share);
        let states = gaussian_states(mean, sigma).clamp(longest, MAX_DURATION_STATES);
        let gaussian = Duration::new(Shape::Gaussian {
            centre: mean,
            spread: sigma,
            states,
        });
        let overdispersed = Spread::Variance((sigma * sigma).max(1.01 * (mean - 1.0)));
        let optimised = |start: Result<Duration>| Ok(self.optimised(start?));
        let kinds = [
            ("selfloop", 1, Duration::self_loop(mean)),
            (
                "ferguson",
                longest - shortest,
                Duration::ferguson(&histogram, 0.0),
            ),
            ("csdm", 2, self.csdm()),
            ("extended_csdm", 3, self.extended_csdm()),
            ("gaussian", 2, optimised(gaussian)),
            ("poisson", 1, Duration::poisson(mean)),
            (
                "negative_binomial",
                2,
                optimised(Duration::negative_binomial(mean, overdispersed)),
            ),
            ("gamma", 2, optimised(Duration::gamma(mean, spread))),
            (
                "log_normal",
                2,
                optimised(Duration::log_normal(mean, spread)),
            ),
        ];
        let fit = |(name, parameter_count, duration): (_, usize, Result<Duration>)| {
            let duration = duration.ok()?;
            let (log_likelihood, structure) =
                (self.log_likelihood(&duration), duration.structure());
            let shared = self
                .shares()
                .map(|(length, share)| share.min(structure.pmf(length)));
            log_likelihood.is_finite().then(|| DurationFit {
                name,
                log_likelihood,
                parameter_count,
                bic: parameter_count as f64 * self.total.ln() - 2.0 * log_likelihood,
                distance: (1.0 - shared.sum::<f64>()).max(0.0),
                duration,
            })
        };
        kinds.into_iter().filter_map(fit).collect()
    }

    fn range(&self) -> [usize; 2] {
        [self.shares().next(), self.shares().next_back()].map(|end| end.map_or(1, |end| end.0))
    }

    fn optimised(&self, start: Duration) -> Duration {
        maximised(start, &|duration| self.log_likelihood(duration))
    }

    /// The best CSDM. Its mean is that of the lengths for any number of states, so only that number
    /// is searched. It cannot exceed the shortest length.
    fn csdm(&self) -> Result<Duration> {
        let with = |states: u64| Duration::csdm_with_states(self.mean(), states as usize);
        let log_likelihood =
            |states| with(states).map_or(f64::NEG_INFINITY, |own| self.log_likelihood(&own));
        with(first_true(1, self.range()[0] as u64, |states| {
            log_likelihood(states + 1) <= log_likelihood(states)
        }))
    }

    /// The best extended CSDM. The search starts from plain CSDM, and changes the number of states
    /// in ever smaller steps.
    fn extended_csdm(&self) -> Result<Duration> {
        let (mean, variance, plain) = (self.mean(), self.sigma().powi(2), self.csdm()?);
        let with = |states: usize| {
            let least = (mean * mean / states as f64 - mean).abs();
            let spread = Spread::Variance(variance.max(1.02 * least + 0.01));
            let own = self.optimised(
                Duration::extended_csdm(mean, spread, states)
                    .ok()?
                    .without_skip(),
            );
            Some((self.log_likelihood(&own), own))
        };
        let (states, enter, skip) = (plain.states(), 1.0, false);
        let self_loop = (1.0 - states as f64 / mean).max(0.0);
        let mut best = (
            self.log_likelihood(&plain),
            Duration::new(Shape::ExtendedCsdm {
                states,
                self_loop,
                enter,
                skip,
            })?,
        );
        let by_moments = (mean * mean / (variance + mean)).ceil() as usize;
        let mut step = by_moments.max(states);
        let mut candidates = vec![states, by_moments];
        while step > 0 {
            let before = best.1.states();
            for found in candidates.into_iter().filter_map(with) {
                let is_larger = found.1.states() > best.1.states();
                if found.0 > best.0 + if is_larger { MIN_GAIN } else { 0.0 } {
                    best = found;
                }
            }
            step /= if best.1.states() == before { 2 } else { 1 };
            candidates = vec![best.1.states().saturating_sub(step), best.1.states() + step];
        }
        Ok(best.1)
    }
}
