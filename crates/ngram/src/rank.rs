use crate::error::consistent;
use crate::{Counts, Ngram, Result, SparseVector};

/// Replaces each n-gram's value by its rank among the values of a set of reference recordings.
///
/// The rank is the share of the references that have a lower value, with a tie counted as half.
/// Zero stays zero, so vectors stay sparse, and an n-gram that no reference has is dropped.
///
/// ```
/// use birdsong_ngram::{Counts, RankNormaliser};
///
/// let counts = |text: &str| Counts::of_symbols(text.as_bytes(), 1).unwrap();
/// let ranks = RankNormaliser::fit(&["a", "aaa", "aaaab", "b"].map(counts));
/// // Two of the four have fewer than two `a`s. There is no `b`, and `c` is unknown.
/// assert!(ranks.transform(&counts("aac")).iter().eq([(0, 0.5)]));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Stored")
)]
pub struct RankNormaliser {
    references: usize,
    ngrams: Vec<Ngram>,
    values: Vec<Vec<f32>>,
}

impl RankNormaliser {
    /// From the [`references`](Self::references), [`ngrams`](Self::ngrams) and
    /// [`values`](Self::values) of a fitted one.
    ///
    /// # Errors
    ///
    /// If they are out of order or do not fit together.
    pub fn new(references: usize, ngrams: Vec<Ngram>, values: Vec<Vec<f32>>) -> Result<Self> {
        let in_order =
            |values: &Vec<f32>| (1..=references).contains(&values.len()) && values.is_sorted();
        let valid = ngrams.len() == values.len()
            && ngrams.is_sorted_by(|a, b| a < b)
            && values.iter().all(in_order);
        consistent(valid, "the table of ranks is out of order or incomplete")?;
        Ok(Self {
            references,
            ngrams,
            values,
        })
    }

    /// Learns the values that each n-gram takes.
    pub fn fit(references: &[Counts]) -> Self {
        let mut entries: Vec<(Ngram, f64)> = references.iter().flat_map(Counts::iter).collect();
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let (ngrams, values) = entries
            .chunk_by(|a, b| a.0 == b.0)
            .map(|same| (same[0].0, same.iter().map(|entry| entry.1 as f32).collect()))
            .unzip();
        Self {
            references: references.len(),
            ngrams,
            values,
        }
    }

    /// The n-gram at each index of the vectors.
    pub fn ngrams(&self) -> &[Ngram] {
        &self.ngrams
    }

    /// How many recordings it was fitted to.
    pub fn references(&self) -> usize {
        self.references
    }

    /// For each n-gram, its values in the references that have it, in ascending order.
    pub fn values(&self) -> &[Vec<f32>] {
        &self.values
    }

    /// The ranks, from 0 to 1.
    pub fn transform(&self, counts: &Counts) -> SparseVector {
        let rank = |(ngram, value): (Ngram, f64)| {
            let index = self.ngrams.binary_search(&ngram).ok()?;
            let (values, value) = (&self.values[index], value as f32);
            let lower = values.partition_point(|&other| other < value);
            let not_higher = values.partition_point(|&other| other <= value);
            let absent = self.references - values.len();
            let rank = (absent as f32 + (lower + not_higher) as f32 / 2.0) / self.references as f32;
            (rank > 0.0).then_some((index as u32, rank))
        };
        SparseVector {
            entries: counts.iter().filter_map(rank).collect(),
        }
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
struct Stored {
    references: usize,
    ngrams: Vec<Ngram>,
    values: Vec<Vec<f32>>,
}

#[cfg(feature = "serde")]
impl TryFrom<Stored> for RankNormaliser {
    type Error = crate::Error;

    fn try_from(stored: Stored) -> Result<Self> {
        Self::new(stored.references, stored.ngrams, stored.values)
    }
}
