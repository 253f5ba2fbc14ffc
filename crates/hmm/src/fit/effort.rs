//! How hard a fit searches at one stage of its race.

/// With more states than this, no start finds them all, so split-and-merge moves matter more than
/// further starts.
pub(super) const MANY_STATES: usize = 8;

/// One round of the race: every run makes `updates` EM updates, and the worst are then dropped.
#[derive(Clone, Copy)]
pub(super) struct Round {
    pub updates: usize,
    /// The share of the stage's entrants that survive the round. `Effort::finalists` is the least
    /// number.
    pub share: f64,
    /// How far behind the leader a survivor may be, as a multiple of `Problem::margin`.
    pub margins: f64,
}

const fn round(updates: usize, share: f64, margins: f64) -> Round {
    Round {
        updates,
        share,
        margins,
    }
}

#[derive(Clone, Copy)]
pub(super) struct Effort {
    pub rounds: &'static [Round],
    /// The most runs that go on to the next stage.
    pub finalists: usize,
    /// How many split-and-merge moves a batch has: the best by their heuristic score, and random
    /// ones.
    pub moves: [usize; 2],
    /// The moves stop after this many batches in a row have failed.
    pub patience: usize,
    /// A batch has failed if it gains less than this multiple of `Problem::margin`. On long data, a
    /// surplus state gains a few nats just by fitting noise.
    pub min_gain: f64,
}

impl Effort {
    /// For short data, where a search is cheap and small differences in likelihood matter.
    pub fn thorough(states: usize) -> Self {
        let states = states.clamp(2, 5);
        Self {
            rounds: &const { [round(60, 0.0, f64::INFINITY)] },
            finalists: 4,
            moves: [states, 2 * states - 2],
            patience: states.min(4) - 1,
            min_gain: 0.002,
        }
    }

    /// For long data on which the starts have not agreed, as long as that is affordable.
    pub fn careful(states: usize) -> Self {
        Self {
            rounds: &const { [round(8, 0.4, 4.0), round(12, 0.2, 2.0), round(50, 0.0, 1.0)] },
            finalists: 3,
            moves: [states.min(4), states.min(4)],
            patience: 1 + usize::from(states > 4),
            min_gain: 0.1,
        }
    }

    /// For the first part of long data.
    pub fn quick(states: usize) -> Self {
        Self {
            // With many states, the first few updates already separate good starts from bad.
            rounds: match states {
                ..=MANY_STATES => {
                    &const { [round(4, 0.5, 8.0), round(6, 0.3, 3.0), round(16, 0.0, 1.0)] }
                }
                _ => &const { [round(2, 0.3, 6.0), round(4, 0.0, 2.0), round(10, 0.0, 0.5)] },
            },
            finalists: 2,
            moves: [states.min(4), 0],
            patience: 1 + usize::from(states > MANY_STATES),
            min_gain: 0.25,
        }
    }

    /// For larger parts, where the leaders are already known or a new search would cost too much.
    pub fn sparing(states: usize) -> Self {
        Self {
            rounds: &const { [round(4, 0.0, 2.0), round(4, 0.0, 1.0), round(10, 0.0, 0.5)] },
            patience: 1,
            ..Self::quick(states)
        }
    }
}
