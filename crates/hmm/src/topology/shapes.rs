//! Standard topologies: ergodic, left-to-right and those that imitate DTW.

use super::{StateId, Topology, TopologyBuilder};
use crate::{Result, check};

/// Collects emission numbers, but refuses a huge range before it can exhaust the memory.
fn collect(emissions: impl IntoIterator<Item = usize>) -> Result<Vec<usize>> {
    let emissions: Vec<usize> = emissions
        .into_iter()
        .take(Topology::MAX_STATES + 1)
        .collect();
    check::some("emitting states", emissions.len())?;
    check::limit("states", emissions.len(), Topology::MAX_STATES)?;
    Ok(emissions)
}

fn with_states(
    emissions: impl IntoIterator<Item = usize>,
) -> Result<(TopologyBuilder, Vec<StateId>)> {
    let mut builder = Topology::builder();
    let states = collect(emissions)?
        .into_iter()
        .map(|emission| builder.emitting(emission))
        .collect();
    Ok((builder, states))
}

/// Divides a probability equally among arcs to `targets`.
fn spread(builder: &mut TopologyBuilder, from: StateId, targets: &[StateId], probability: f64) {
    for &to in targets {
        builder.arc(from, to, probability / targets.len() as f64);
    }
}

fn check_self_loop(self_loop: f64) -> Result<()> {
    check::range(
        "the self-loop probability",
        self_loop,
        (0.0..1.0).contains(&self_loop),
        "at least 0 and below 1",
    )
}

/// Standard topologies. `emissions` gives the emission of each state in turn: `0..5` makes five
/// states with one each, and `[0, 1, 0]` three, of which the first and the last are tied.
impl Topology {
    /// The textbook form: initial probabilities and a row of transition probabilities for each
    /// state. State n has emission n, zeros get no arc, and a sequence may stop anywhere.
    pub fn from_rows(initial: &[f64], transitions: &[impl AsRef<[f64]>]) -> Result<Self> {
        check::same("rows of transitions", initial.len(), transitions.len())?;
        let (mut builder, states) = with_states(0..initial.len())?;
        let rows = states
            .iter()
            .copied()
            .zip(transitions.iter().map(AsRef::as_ref));
        for (from, row) in [(StateId::START, initial)].into_iter().chain(rows) {
            check::same("transitions in a row", states.len(), row.len())?;
            for (&to, &probability) in states
                .iter()
                .zip(row)
                .filter(|(_, probability)| **probability != 0.0)
            {
                builder.arc(from, to, probability);
            }
        }
        builder.build()
    }

    /// Every state leads to every state with equal probability, and a sequence may start and stop
    /// anywhere (figure 2.6 of the thesis).
    pub fn ergodic(emissions: impl IntoIterator<Item = usize>) -> Result<Self> {
        let (mut builder, states) = with_states(emissions)?;
        check::limit(
            "arcs",
            states.len().saturating_mul(states.len() + 1),
            Self::MAX_ARCS,
        )?;
        for &from in [StateId::START].iter().chain(&states) {
            spread(&mut builder, from, &states, 1.0);
        }
        builder.build()
    }

    /// A chain from the first state to the last, each of which stays or moves to the next.
    pub fn left_to_right(
        emissions: impl IntoIterator<Item = usize>,
        self_loop: f64,
    ) -> Result<Self> {
        Self::left_to_right_with_skips(emissions, self_loop, 0.0)
    }

    /// A chain in which a state may also skip the next, with probability `skip`. The first and
    /// last states cannot be skipped.
    pub fn left_to_right_with_skips(
        emissions: impl IntoIterator<Item = usize>,
        self_loop: f64,
        skip: f64,
    ) -> Result<Self> {
        check_self_loop(self_loop)?;
        let fits = skip >= 0.0 && self_loop + skip <= 1.0;
        check::range(
            "the skip probability",
            skip,
            fits,
            "from 0 to what the self-loop leaves",
        )?;
        let (mut builder, states) = with_states(emissions)?;
        builder.arc(StateId::START, states[0], 1.0);
        for (index, &state) in states.iter().enumerate() {
            let beyond = states.get(index + 2).filter(|_| skip > 0.0);
            let taken = self_loop + beyond.map_or(0.0, |_| skip);
            builder.arc(state, state, self_loop);
            builder.arc(
                state,
                states.get(index + 1).copied().unwrap_or(StateId::END),
                1.0 - taken,
            );
            if let Some(&beyond) = beyond {
                builder.arc(state, beyond, skip);
            }
        }
        builder.build()
    }

    /// A chain in which any number of states may be skipped, even all (figure 2.7). Every way
    /// forward from a state is equally likely.
    pub fn complete_left_to_right(
        emissions: impl IntoIterator<Item = usize>,
        self_loop: f64,
    ) -> Result<Self> {
        check_self_loop(self_loop)?;
        let (mut builder, mut states) = with_states(emissions)?;
        states.push(StateId::END);
        check::limit(
            "arcs",
            states.len().saturating_mul(states.len() + 3) / 2,
            Self::MAX_ARCS,
        )?;
        spread(&mut builder, StateId::START, &states, 1.0);
        for (index, &state) in states[..states.len() - 1].iter().enumerate() {
            builder.arc(state, state, self_loop);
            spread(&mut builder, state, &states[index + 1..], 1.0 - self_loop);
        }
        builder.build()
    }

    /// Constrained DTW on a template with one emission per frame (figure 2.8). Each emission is a
    /// column of two states and lasts one or two frames, and a link skips one column, so the tempo
    /// ranges from half to double. The first and last columns cannot be skipped.
    pub fn dtw(emissions: impl IntoIterator<Item = usize>) -> Result<Self> {
        Self::columns(emissions, 2, 2)
    }

    /// Constrained DTW with one emission per two frames of the template (figure 2.9). Each is a
    /// Ferguson stack of four states, and lasts one to four frames with equal probability.
    pub fn dtw_ferguson(emissions: impl IntoIterator<Item = usize>) -> Result<Self> {
        Self::columns(emissions, 4, 1)
    }

    /// Columns of `height` tied states, each of which leads to the next `reach` columns.
    fn columns(
        emissions: impl IntoIterator<Item = usize>,
        height: usize,
        reach: usize,
    ) -> Result<Self> {
        let (mut builder, states) = with_states(
            emissions
                .into_iter()
                .flat_map(|emission| std::iter::repeat_n(emission, height)),
        )?;
        let tops: Vec<StateId> = states.iter().copied().step_by(height).collect();
        builder.arc(StateId::START, tops[0], 1.0);
        for (index, &state) in states.iter().enumerate() {
            let (later, left) = (&tops[index / height + 1..], height - index % height);
            let onward = if later.is_empty() {
                &[StateId::END]
            } else {
                &later[..reach.min(later.len())]
            };
            spread(&mut builder, state, onward, 1.0 / left as f64);
            if left > 1 {
                builder.arc(state, states[index + 1], 1.0 - 1.0 / left as f64);
            }
        }
        builder.build()
    }
}
