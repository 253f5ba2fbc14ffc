//! Picks the loudest stretch of a track.

/// The start of the run of `width` weights with the highest sum, or `None` if all are zero.
pub(crate) fn loudest_window(weights: &[f32], width: usize) -> Option<usize> {
    let mut sum: f64 = weights.iter().take(width).copied().map(f64::from).sum();
    let mut best = (sum, 0);
    for (start, (&leaving, &entering)) in (1..).zip(weights.iter().zip(weights.iter().skip(width)))
    {
        sum += f64::from(entering) - f64::from(leaving);
        if sum > best.0 + 1e-6 {
            best = (sum, start);
        }
    }
    (best.0 > 1e-6).then_some(best.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_of_the_loudest_windows_is_picked() {
        assert_eq!(loudest_window(&[3.0, 0.0, 2.0, 2.0, 0.0, 4.0], 2), Some(2));
        assert_eq!(loudest_window(&[1.0], 5), Some(0));
        assert_eq!(loudest_window(&[0.0; 9], 2), None);
    }
}
