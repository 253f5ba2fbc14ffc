//! Formats counts with their nouns, and rounds away meaningless digits.

/// A count and its noun, as in `1 file` and `2 classes`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// The shortest decimal that equals `value` in single precision, which is the precision of the
/// samples.
pub fn single_precision(value: f64) -> f64 {
    let short = (value as f32).to_string().parse().ok();
    short
        .filter(|short: &f64| short.is_normal())
        .unwrap_or(value)
}

/// Seconds to the nanosecond, which tells samples apart at any rate.
pub fn to_nanosecond(seconds: f64) -> f64 {
    format!("{seconds:.9}").parse().unwrap_or(seconds)
}

/// Rounds a probability to seven significant digits of its distance from 0 or 1, so that very
/// confident answers keep their order.
pub fn short_probability(probability: f64) -> f64 {
    let text = if probability <= 0.5 {
        format!("{probability:.6e}")
    } else {
        let nines = -(1.0 - probability).max(f64::EPSILON).log10() as usize;
        format!("{probability:.*}", nines + 7)
    };
    text.parse().unwrap_or(probability)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_is_singular() {
        let texts = [(0, "file"), (1, "class"), (2, "class")].map(|(n, noun)| counted(n, noun));
        assert_eq!(texts, ["0 files", "1 class", "2 classes"]);
    }

    #[test]
    fn rounding_keeps_single_precision_and_the_sample() {
        let values = [0.02f32.into(), 0.0, 1e300, 1e-300];
        assert_eq!(values.map(single_precision), [0.02, 0.0, 1e300, 1e-300]);
        assert_eq!(to_nanosecond(0.1 + 0.2), 0.3);
        let (sample, rate) = (165_888_000_001.0, 1_920_000.0);
        assert_eq!((to_nanosecond(sample / rate) * rate).round(), sample);
    }

    #[test]
    fn probabilities_keep_their_order_at_both_ends() {
        let of_log_odds = |step: i32| 1.0 / (1.0 + (-0.01 * f64::from(step)).exp());
        let short = Vec::from_iter((-20_000..3000).map(of_log_odds).map(short_probability));
        assert!(short.is_sorted_by(|a, b| a < b));
        let values = [0.0, 1.0 / 3.0, 0.999_700_766_206_476_7, 1.0];
        let expected = [0.0, 0.333_333_3, 0.999_700_766_2, 1.0];
        assert_eq!(values.map(short_probability), expected);
    }
}
