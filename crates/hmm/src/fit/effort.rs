//! How hard a fit searches at one stage of its race.

/// Beyond this, no start gets every state right.
pub(super) const MANY_STATES: usize = 8;

/// The runners climb, and the worst are then cut.
#[derive(Clone, Copy)]
pub(super) struct Heat {
    pub updates: usize,
    /// How many go on: this share of the entrants, and no fewer than the finalists.
    pub share: f64,
    /// How far behind the leader those may be, in units of the race's margin.
    pub margins: f64,
}

const fn heat(updates: usize, share: f64, margins: f64) -> Heat {
    Heat {
        updates,
        share,
        margins,
    }
}

#[derive(Clone, Copy)]
pub(super) struct Effort {
    pub heats: &'static [Heat],
    /// The most runners that go on to the next stage.
    pub finalists: usize,
    /// In each round of moves, how many are chosen for their promise, and how many drawn at random.
    pub moves: [usize; 2],
    /// How many rounds of moves may fail in a row.
    pub patience: usize,
    /// The gain below which a round has failed, in margins. On long data, a few nats are what a
    /// surplus state gains from noise.
    pub worthwhile: f64,
}

impl Effort {
    /// For short data, on which everything is cheap and every nat counts.
    pub fn thorough(states: usize) -> Self {
        let states = states.clamp(2, 5);
        Self {
            heats: &const { [heat(60, 0.0, f64::INFINITY)] },
            finalists: 4,
            moves: [states, 2 * states - 2],
            patience: states.min(4) - 1,
            worthwhile: 0.002,
        }
    }

    /// For long data on which the starts have not agreed, as long as that is affordable.
    pub fn careful(states: usize) -> Self {
        Self {
            heats: &const { [heat(8, 0.4, 4.0), heat(12, 0.2, 2.0), heat(50, 0.0, 1.0)] },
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
            heats: match states {
                ..=MANY_STATES => {
                    &const { [heat(4, 0.5, 8.0), heat(6, 0.3, 3.0), heat(16, 0.0, 1.0)] }
                }
                _ => &const { [heat(2, 0.3, 6.0), heat(4, 0.0, 2.0), heat(10, 0.0, 0.5)] },
            },
            finalists: 2,
            moves: [states.min(4), 0],
            patience: 1 + usize::from(states > MANY_STATES),
            worthwhile: 0.25,
        }
    }

    /// For larger parts, where the leaders are known or a search is dear.
    pub fn sparing(states: usize) -> Self {
        Self {
            heats: &const { [heat(4, 0.0, 2.0), heat(4, 0.0, 1.0), heat(10, 0.0, 0.5)] },
            patience: 1,
            ..Self::quick(states)
        }
    }
}
