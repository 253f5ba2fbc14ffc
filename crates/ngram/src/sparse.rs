use crate::Result;
use crate::counts::pool;
use crate::error::require;

/// A vector that stores only the values that are not zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SparseVector {
    /// In order of index, with each index once.
    pub(crate) entries: Vec<(u32, f32)>,
}

impl SparseVector {
    /// From indices and values in any order. The values of a repeated index are added.
    ///
    /// # Errors
    ///
    /// If an index is 2²⁸ or more, or a value is not a number within ±1e15.
    pub fn new(entries: impl IntoIterator<Item = (usize, f32)>) -> Result<Self> {
        let checked = |(index, value): (usize, f32)| {
            require(index < 1 << 28, "an index", index as f64, "below 2^28")?;
            require(value.abs() <= 1e15, "a value", value.into(), "within ±1e15")?;
            Ok((index as u32, f64::from(value)))
        };
        let mut entries = entries
            .into_iter()
            .map(checked)
            .collect::<Result<Vec<_>>>()?;
        pool(&mut entries);
        let narrowed = entries
            .into_iter()
            .map(|(index, value)| (index, value as f32));
        Ok(Self {
            entries: narrowed.filter(|entry| entry.1 != 0.0).collect(),
        })
    }

    /// The indices and values, in order of index.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, f32)> + '_ {
        self.entries
            .iter()
            .map(|&(index, value)| (index as usize, value))
    }

    /// One more than the last index.
    pub(crate) fn dimensions(&self) -> usize {
        self.entries.last().map_or(0, |entry| entry.0 as usize + 1)
    }

    pub(crate) fn squared_norm(&self) -> f64 {
        self.iter().map(|(_, value)| f64::from(value).powi(2)).sum()
    }

    /// The dot product with a dense vector, taken as zero past its end.
    pub(crate) fn dot<T: Copy + Into<f64>>(&self, dense: &[T]) -> f64 {
        let term = |(index, value): (u32, f32)| match dense.get(index as usize) {
            Some(&weight) => weight.into() * f64::from(value),
            None => 0.0,
        };
        // Four independent sums hide the latency of addition. Most of an SVM's training time is
        // spent here.
        let (groups, rest) = self.entries.as_chunks::<4>();
        let mut sums = [0.0; 4];
        for group in groups {
            for lane in 0..4 {
                sums[lane] += term(group[lane]);
            }
        }
        sums.iter().sum::<f64>() + rest.iter().map(|&entry| term(entry)).sum::<f64>()
    }
}
