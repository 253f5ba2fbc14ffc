use std::collections::BTreeMap;

use birdsong_hmm::textbook::log_add;

use crate::counts::pool;
use crate::error::{consistent, require};
use crate::ngram::{check_order, check_symbol};
use crate::{Counts, Error, Ngram, Result};

/// An arc of a [`Lattice`]: one symbol between two nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Link {
    /// The node that it leaves. In a lattice of notes, the note's first frame.
    pub start: usize,
    /// The later node that it enters. In a lattice of notes, the frame after the note's last.
    pub end: usize,
    /// The symbol, such as the number of a note.
    pub symbol: u32,
}

/// Alternative transcriptions of one sequence, as an acyclic graph of links. Each link has its
/// posterior probability: that of the true path taking it.
///
/// ```
/// use birdsong_ngram::{Lattice, Link, Ngram};
///
/// // Symbol 1 is three times as likely as symbol 2, and either is followed by 3.
/// let link = |start, symbol, weight: f64| (Link { start, end: start + 1, symbol }, weight.ln());
/// let lattice = Lattice::new([link(0, 1, 3.0), link(0, 2, 1.0), link(1, 3, 1.0)])?;
/// let counts = lattice.expected_counts(2, 0.0)?;
/// assert!((counts.get(Ngram::new(&[1u32, 3])?) - 0.75).abs() < 1e-12);
/// # Ok::<(), birdsong_ngram::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lattice {
    /// In order of their starts.
    pub(crate) links: Vec<(Link, f64)>,
}

impl Lattice {
    /// From links with the logarithms of their weights, in any order.
    ///
    /// Paths run from the lowest node to the highest, and each is as likely as the product of its
    /// weights.
    ///
    /// # Errors
    ///
    /// If a link does not lead to a later node, a symbol is too large, a log-weight is NaN or
    /// above 1e200, or there are links but no path.
    pub fn new(links: impl IntoIterator<Item = (Link, f64)>) -> Result<Self> {
        let mut links: Vec<(Link, f64)> = links.into_iter().collect();
        for &(link, log_weight) in &links {
            consistent(link.start < link.end, "a link must lead to a later node")?;
            check_symbol(link.symbol)?;
            require(
                log_weight <= 1e200,
                "a log-weight",
                log_weight,
                "at most 1e200",
            )?;
        }
        links.sort_by_key(|(link, _)| link.start);
        let Some(last) = links.iter().map(|(link, _)| link.end).max() else {
            return Ok(Self::default());
        };
        let steps = links
            .iter()
            .map(|&(link, weight)| (link.start, link.end, weight));
        let forward = log_sums(links[0].0.start, steps.clone());
        let backward = log_sums(
            last,
            steps.rev().map(|(from, to, weight)| (to, from, weight)),
        );
        let total = *forward.get(&last).ok_or(Error::NoPath)?;
        links.retain_mut(|(link, weight)| {
            let around = forward.get(&link.start).zip(backward.get(&link.end));
            *weight = around.map_or(0.0, |(before, after)| {
                (before + *weight + after - total).min(0.0).exp()
            });
            *weight > 0.0
        });
        Ok(Self { links })
    }

    /// The links in order of their starts, each with its posterior probability.
    pub fn links(&self) -> &[(Link, f64)] {
        &self.links
    }

    /// The expected count of each n-gram of one to `max_order` symbols: its mean over all paths,
    /// weighted by their probabilities.
    ///
    /// An n-gram is not counted at a place where its posterior probability is below
    /// `min_posterior`, which keeps the counts sparse. With zero they are exact, and may take
    /// time and memory for every n-gram at every node.
    ///
    /// # Errors
    ///
    /// If the order is out of range, or `min_posterior` is not from 0 to 1.
    pub fn expected_counts(&self, max_order: usize, min_posterior: f64) -> Result<Counts> {
        check_order(max_order)?;
        check_min_posterior(min_posterior)?;
        // Given that the path passes through a node, what came before is independent of what
        // follows. So the posterior of a history followed by a link is P(history | node) × P(link).
        let mut arrivals: BTreeMap<usize, Arrivals> = BTreeMap::new();
        let (mut counts, mut symbols) = (Vec::new(), Vec::new());
        let mut pool_at = 1 << 16;
        for leaving in self.links.chunk_by(|a, b| a.0.start == b.0.start) {
            let histories = arrivals
                .remove(&leaving[0].0.start)
                .unwrap_or_default()
                .histories();
            symbols.clear();
            symbols.extend(
                leaving
                    .iter()
                    .map(|(link, posterior)| (link.symbol, *posterior)),
            );
            pool(&mut symbols);
            for &(symbol, posterior) in &symbols {
                counts.extend(extended(&histories, symbol, posterior, min_posterior));
            }
            if counts.len() > pool_at {
                pool(&mut counts);
                pool_at = pool_at.max(2 * counts.len());
            }

            let growing: Vec<_> = histories
                .into_iter()
                .filter(|(history, _)| history.order() + 1 < max_order)
                .collect();
            for &(link, posterior) in leaving {
                let node = arrivals.entry(link.end).or_default();
                node.posterior += posterior;
                node.ngrams
                    .extend(extended(&growing, link.symbol, posterior, min_posterior));
            }
        }
        Ok(Counts::pooled(counts))
    }
}

pub(crate) fn check_min_posterior(value: f64) -> Result<()> {
    require(
        (0.0..=1.0).contains(&value),
        "the minimum posterior",
        value,
        "from 0 to 1",
    )
}

/// The posterior of a node and of the n-grams that end at it, summed over the links into it that
/// have been visited.
#[derive(Default)]
struct Arrivals {
    posterior: f64,
    ngrams: Vec<(Ngram, f64)>,
}

impl Arrivals {
    /// The n-grams that end at the node, the empty one too, with their probabilities given the
    /// node. The likeliest come first.
    fn histories(self) -> Vec<(Ngram, f64)> {
        let mut histories = self.ngrams;
        pool(&mut histories);
        histories
            .iter_mut()
            .for_each(|entry| entry.1 /= self.posterior);
        histories.push((Ngram::EMPTY, 1.0));
        histories.sort_by(|a, b| b.1.total_cmp(&a.1));
        histories
    }
}

/// Each history followed by `symbol`, with their joint posterior, down to `min_posterior`. The
/// histories must be sorted with the likeliest first.
fn extended(
    histories: &[(Ngram, f64)],
    symbol: u32,
    posterior: f64,
    min_posterior: f64,
) -> impl Iterator<Item = (Ngram, f64)> {
    let joint = histories
        .iter()
        .map(move |&(history, share)| (history.then(symbol), share * posterior));
    joint.take_while(move |entry| entry.1 >= min_posterior)
}

/// The logarithm of the summed weight of the paths from `origin` to each node that it reaches.
fn log_sums(
    origin: usize,
    steps: impl Iterator<Item = (usize, usize, f64)>,
) -> BTreeMap<usize, f64> {
    let mut sums = BTreeMap::from([(origin, 0.0)]);
    for (from, to, log_weight) in steps {
        let path: f64 = sums
            .get(&from)
            .map_or(f64::NEG_INFINITY, |sum| sum + log_weight);
        if path > f64::NEG_INFINITY {
            let sum = sums.entry(to).or_insert(f64::NEG_INFINITY);
            *sum = log_add(*sum, path);
        }
    }
    sums
}
