//! How hard a fit searches at one stage of its race.

/// With more states than this, no start gets them all right, so moves matter more than starts.
pub(super) const MANY_STATES: usize = 8;

/// Every run makes so many updates, and the worst are then dropped.
#[derive(Clone, Copy)]
pub(super) struct Round {
    pub updates: usize,
    /// How many go on: this share of the entrants, and no fewer than the finalists.
    pub share: f64,
    /// How far behind the leader those may be, in units of the race's margin.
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
    /// In each batch of moves, how many are chosen for their promise, and how many drawn at random.
    pub moves: [usize; 2],
    /// How many batches of moves may fail in a row.
    pub patience: usize,
    /// The gain below which a batch has failed, in margins. On long data, a few nats are what a
    /// surplus state gains from noise.
    pub worthwhile: f64,
}

impl Effort {
    /// For short data, on which everything is cheap and every nat counts.
    pub fn thorough(states: usize) -> Self {
        let states = states.clamp(2, 5);
        Self {
            rounds: &const { [round(60, 0.0, f64::INFINITY)] },
            finalists: 4,
            moves: [states, 2 * states - 2],
            patience: states.min(4) - 1,
            worthwhile: 0.002,
        }
    }

    /// For long data on which the starts have not agreed, as long as that is affordable.
    pub fn careful(states: usize) -> Self {
        Self {
            rounds: &const { [round(8, 0.4, 4.0), round(12, 0.2, 2.0), round(50, 0.0, 1.0)] },
            finalists: 3,
            moves: [states.min(4), states.min(4)],
            patience: 1 + usize::from(states > 4),
            worthwhile: 0.1,
        }
    }

    /// For the first part of long data.
    pub fn quick(states: usize) -> Self {
        Self {
            // Starts with many states lie far apart at once, and moves do the rest.
            rounds: match states {
                ..=MANY_STATES => {
                    &const { [round(4, 0.5, 8.0), round(6, 0.3, 3.0), round(16, 0.0, 1.0)] }
                }
                _ => &const { [round(2, 0.3, 6.0), round(4, 0.0, 2.0), round(10, 0.0, 0.5)] },
            },
            finalists: 2,
            moves: [states.min(4), 0],
            patience: 1 + usize::from(states > MANY_STATES),
            worthwhile: 0.25,
        }
    }

    /// For larger parts, where the leaders are known or a search is costly.
    pub fn sparing(states: usize) -> Self {
        Self {
            rounds: &const { [round(4, 0.0, 2.0), round(4, 0.0, 1.0), round(10, 0.0, 0.5)] },
            patience: 1,
            ..Self::quick(states)
        }
    }
}
