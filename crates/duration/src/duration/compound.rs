//! The distribution of compounded self-loops, plain and extended.

/// A chain of `states` tied sub-states, each entered with probability `enter` (one in plain CSDM).
#[derive(Debug, Clone, Copy)]
pub(crate) struct Compound {
    pub states: usize,
    pub self_loop: f64,
    pub enter: f64,
    pub skip: bool,
}

impl Compound {
    /// The log-probability of passing every sub-state.
    fn log_all_passed(&self) -> f64 {
        self.states as f64 * (-self.enter).ln_1p()
    }

    /// The constant that normalises the pmf: 1 if a skip is allowed, and otherwise the probability
    /// of entering at least one sub-state.
    pub fn normaliser(&self) -> f64 {
        if self.skip {
            1.0
        } else {
            -self.log_all_passed().exp_m1()
        }
    }

    /// The shortest duration above zero.
    pub fn shortest(&self) -> u64 {
        if self.enter < 1.0 {
            1
        } else {
            self.states as u64
        }
    }

    /// The mean and the variance.
    pub fn moments(&self) -> (f64, f64) {
        let Self {
            self_loop, enter, ..
        } = *self;
        let (n, leave) = (self.states as f64, 1.0 - self_loop);
        let mean = n * enter / leave;
        let variance = mean * (1.0 - enter + self_loop) / leave;
        let normaliser = self.normaliser();
        let lost = (mean / normaliser).powi(2) * (1.0 - normaliser);
        (mean / normaliser, (variance / normaliser - lost).max(0.0))
    }

    /// The log-probability of lasting `frames` frames.
    ///
    /// The number k of sub-states entered is binomial, and given k the duration is negative
    /// binomial. The terms of the sum over k rise and then fall, so it runs outwards from the
    /// largest until the rest no longer count.
    pub fn log_pmf(&self, frames: u64) -> f64 {
        if frames == 0 {
            return if self.skip {
                self.log_all_passed()
            } else {
                f64::NEG_INFINITY
            };
        }
        let Self {
            self_loop, enter, ..
        } = *self;
        let (n, d) = (self.states as u64, frames);
        let fewest = self.shortest().max(if self_loop > 0.0 { 1 } else { d });
        let most = n.min(d);
        if fewest > most {
            return f64::NEG_INFINITY;
        }
        let odds = enter * (1.0 - self_loop) / ((1.0 - enter) * self_loop);
        let next_over = |k: u64| odds * ((n - k) as f64 * (d - k) as f64 / (k * (k + 1)) as f64);
        let peak = first_true(fewest, most, |k| next_over(k) < 1.0);
        let sum = 1.0
            + falling_sum((peak..most).map(next_over))
            + falling_sum((fewest..peak).rev().map(|k| next_over(k).recip()));
        let paths = log_choose(d - 1, peak - 1);
        self.log_entered(peak) + paths + log_power(self_loop, d - peak) + sum.ln()
    }

    /// The log-probability that a visit enters exactly `count` sub-states, where `count` is at
    /// least 1.
    pub fn log_sub_states(&self, count: u64) -> f64 {
        if !(self.shortest()..=self.states as u64).contains(&count) {
            return f64::NEG_INFINITY;
        }
        self.log_entered(count) - log_power(1.0 - self.self_loop, count)
    }

    /// The log-probability that a visit is in its `count`th sub-state at its `age`th frame, given
    /// that it enters at least `count` of them.
    pub fn log_in_sub_state(&self, count: u64, age: u64) -> f64 {
        log_choose(age - 1, count - 1)
            + log_power(self.self_loop, age - count)
            + log_power(1.0 - self.self_loop, count - 1)
    }

    /// The log-probability of entering exactly `count` sub-states and spending one frame in each.
    /// `count` is at least [`shortest`](Self::shortest).
    pub fn log_entered(&self, count: u64) -> f64 {
        let Self {
            self_loop, enter, ..
        } = *self;
        let n = self.states as u64;
        let share = if enter < 1.0 {
            log_power(1.0 - enter, n - count) - self.normaliser().ln()
        } else {
            0.0
        };
        log_choose(n, count) + log_power(enter * (1.0 - self_loop), count) + share
    }
}

/// Binary search for the first number in `low..high` that passes `test`, or `high` if none does.
/// All numbers after one that passes must pass too.
pub(crate) fn first_true(mut low: u64, mut high: u64, test: impl Fn(u64) -> bool) -> u64 {
    while low < high {
        let middle = low + (high - low) / 2;
        if test(middle) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    low
}

/// r₁ + r₁r₂ + r₁r₂r₃ + … for falling ratios of at most one.
fn falling_sum(ratios: impl Iterator<Item = f64>) -> f64 {
    let terms = ratios.scan(1.0, |term, ratio| {
        *term *= ratio;
        Some(*term)
    });
    terms.take_while(|&term| term > 1e-18).sum()
}

fn log_choose(n: u64, k: u64) -> f64 {
    if k == 0 || k == n {
        return 0.0;
    }
    let log_factorial = |x: u64| libm::lgamma(x as f64 + 1.0);
    log_factorial(n) - log_factorial(k) - log_factorial(n - k)
}

/// ln(baseᵖ), with 0⁰ = 1.
fn log_power(base: f64, power: u64) -> f64 {
    if power == 0 {
        0.0
    } else {
        power as f64 * base.ln()
    }
}
