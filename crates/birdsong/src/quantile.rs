//! Medians and other quantiles.

/// The quantile at `share`, from 0 to 1, by the nearest rank, or `None` if there are no values. The
/// median of an even number of values is the higher of the middle two.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    let rank = (share * values.len().checked_sub(1)? as f64).round() as usize;
    nth_smallest(&mut values, rank)
}

/// The value at index `rank` in ascending order, or `None` if there are too few. It reorders
/// `values`.
pub(crate) fn nth_smallest(values: &mut [f64], rank: usize) -> Option<f64> {
    (rank < values.len()).then(|| *values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_the_value_of_the_nearest_rank() {
        let at = |share| quantile([4.0, 1.0, 3.0, 2.0], share);
        assert_eq!([0.0, 0.3, 0.5, 1.0].map(at), [1.0, 2.0, 3.0, 4.0].map(Some));
        assert_eq!(
            (quantile([], 0.5), nth_smallest(&mut [1.0], 1)),
            (None, None)
        );
    }
}
