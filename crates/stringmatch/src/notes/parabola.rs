use std::ops::Sub;

/// `constant + linear·t + quadratic·t²`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Parabola {
    /// The value at zero (c in §5.2.2).
    pub constant: f64,
    /// The slope at zero (b).
    pub linear: f64,
    /// Half the second derivative (a).
    pub quadratic: f64,
}

impl Parabola {
    /// The same value everywhere.
    pub fn level(value: f64) -> Self {
        Self {
            constant: value,
            ..Self::default()
        }
    }

    /// The value at `time`.
    pub fn at(&self, time: f64) -> f64 {
        self.constant + time * (self.linear + time * self.quadratic)
    }

    /// The same curve, with time counted from `origin`.
    #[must_use]
    pub fn seen_from(&self, origin: f64) -> Self {
        Self {
            constant: self.at(origin),
            linear: self.linear + 2.0 * self.quadratic * origin,
            quadratic: self.quadratic,
        }
    }

    /// The mean value from time zero to `length`.
    pub(super) fn mean(&self, length: f64) -> f64 {
        self.at(length / 2.0) + self.quadratic * length * length / 12.0
    }

    /// The weighted least-squares fit to points given as `[time, value, weight]`. Two points give a
    /// line, one gives a constant, and a total weight of zero gives `None`.
    ///
    /// It projects on the polynomials 1, u and u² − skew·u − variance, where u is time minus its
    /// mean. These are orthogonal under the weights, so there is no ill-conditioned system to
    /// solve, and a term that the points cannot determine is left out.
    pub(super) fn fit(points: &[[f64; 3]]) -> Option<Self> {
        let total: f64 = points.iter().map(|[.., weight]| weight).sum();
        if total <= 0.0 {
            return None;
        }
        let average = |term: &dyn Fn(f64, f64) -> f64| {
            points
                .iter()
                .map(|&[time, value, weight]| weight * term(time, value))
                .sum::<f64>()
                / total
        };
        let (centre, level) = (average(&|t, _| t), average(&|_, value| value));
        let variance = average(&|t, _| (t - centre).powi(2));
        // Times are whole frames apart, so a real spread is far above rounding error.
        const NEGLIGIBLE: f64 = 1e-9;
        if variance < NEGLIGIBLE {
            return Some(Self::level(level));
        }
        let slope = average(&|t, value| (t - centre) * (value - level)) / variance;
        let skew = average(&|t, _| (t - centre).powi(3)) / variance;
        let bend = |t: f64| (t - centre) * (t - centre - skew) - variance;
        let norm = average(&|t, _| bend(t).powi(2));
        let quadratic = if norm < NEGLIGIBLE {
            0.0
        } else {
            average(&|t, value| bend(t) * (value - level)) / norm
        };
        let centred = Self {
            constant: level - quadratic * variance,
            linear: slope - quadratic * skew,
            quadratic,
        };
        Some(centred.seen_from(-centre))
    }
}

impl Sub for Parabola {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            constant: self.constant - other.constant,
            linear: self.linear - other.linear,
            quadratic: self.quadratic - other.quadratic,
        }
    }
}
