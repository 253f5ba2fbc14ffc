//! A topology as a plain Markov chain.

use nalgebra::DMatrix;

use super::{StateId, Topology};
use crate::{Error, Result, check};

/// The stationary distribution takes time in the cube of the number of states.
const MAX_STATIONARY_STATES: usize = 2048;

impl Topology {
    /// For each state, the probability that it emits the first frame.
    pub fn initial_probabilities(&self) -> Vec<f64> {
        self.next_emitting(StateId::START)
    }

    /// The probability that the state in each row is followed, a frame later, by that in each
    /// column, through any null states. Null states have rows and columns of zeros. If a row sums
    /// to less than 1, the rest is the probability of ending.
    pub fn transition_matrix(&self) -> Result<DMatrix<f64>> {
        let count = self.state_count();
        check::table(count, count)?;
        let mut matrix = DMatrix::zeros(count, count);
        for state in self
            .states()
            .filter(|&state| self.emission(state).is_some())
        {
            matrix
                .row_mut(state.index())
                .copy_from_slice(&self.next_emitting(state));
        }
        Ok(matrix)
    }

    /// The share of frames that each state emits in the long run.
    ///
    /// ```
    /// let topology = birdsong_hmm::Topology::from_rows(&[1.0, 0.0], &[[0.7, 0.3], [0.2, 0.8]])?;
    /// assert!((topology.stationary_distribution()?[0] - 0.4).abs() < 1e-15);
    /// # Ok::<(), birdsong_hmm::Error>(())
    /// ```
    pub fn stationary_distribution(&self) -> Result<Vec<f64>> {
        if !self.is_open_ended() {
            return Err(Error::NotStationary("its paths end"));
        }
        check::limit(
            "states for a stationary distribution",
            self.state_count(),
            MAX_STATIONARY_STATES,
        )?;
        stationary_distribution(&self.transition_matrix()?)
    }

    fn next_emitting(&self, from: StateId) -> Vec<f64> {
        let mut reached = vec![0.0; self.graph.end() + 1];
        let spread = |reached: &mut [f64], node: usize, probability: f64| {
            for arc in self.graph.arcs_out(node).iter().map(|&arc| &self.arcs[arc]) {
                reached[self.graph.node(arc.to)] += probability * arc.probability;
            }
        };
        spread(&mut reached, self.graph.node(from), 1.0);
        for &null in &self.graph.null_order {
            let probability = std::mem::take(&mut reached[null]);
            spread(&mut reached, null, probability);
        }
        reached.truncate(self.state_count());
        reached
    }
}

/// Marks the states that `from` leads to, itself included.
fn reachable(count: usize, from: usize, leads: impl Fn(usize, usize) -> bool) -> Vec<bool> {
    let (mut seen, mut waiting) = (vec![false; count], vec![from]);
    seen[from] = true;
    while let Some(state) = waiting.pop() {
        for (next, seen) in seen
            .iter_mut()
            .enumerate()
            .filter(|&(next, _)| leads(state, next))
        {
            waiting.extend((!std::mem::replace(seen, true)).then_some(next));
        }
    }
    seen
}

/// The chain's one closed communicating class, or an error if it has several. Rows of zeros are
/// null states, and are ignored.
fn closed_class(matrix: &DMatrix<f64>) -> Result<Vec<usize>> {
    let count = matrix.nrows();
    let states: Vec<usize> = (0..count)
        .filter(|&state| matrix.row(state).max() > 0.0)
        .collect();
    let mut root = *states.first().ok_or(Error::Empty("states"))?;
    loop {
        let after = reachable(count, root, |from, to| matrix[(from, to)] > 0.0);
        let before = reachable(count, root, |to, from| matrix[(from, to)] > 0.0);
        match states
            .iter()
            .rfind(|&&state| after[state] && !before[state])
        {
            Some(&beyond) => root = beyond,
            None if states.iter().all(|&state| before[state]) => {
                return Ok(states.into_iter().filter(|&state| after[state]).collect());
            }
            None => {
                return Err(Error::NotStationary(
                    "it has several sets of states that it never leaves",
                ));
            }
        }
    }
}

/// The stationary distribution, by the elimination of Grassmann, Taksar and Heyman. It never
/// subtracts, and so stays accurate however rare a switch is.
pub(crate) fn stationary_distribution(matrix: &DMatrix<f64>) -> Result<Vec<f64>> {
    let class = match matrix.iter().all(|&cell| cell > 0.0) {
        true => (0..matrix.nrows()).collect(),
        false => closed_class(matrix)?,
    };
    let mut chain = DMatrix::from_fn(class.len(), class.len(), |from, to| {
        matrix[(class[from], class[to])]
    });
    let mut leaving = vec![1.0; class.len()];
    for last in (1..class.len()).rev() {
        leaving[last] = (0..last)
            .map(|to| chain[(last, to)])
            .sum::<f64>()
            .max(f64::MIN_POSITIVE);
        for to in 0..last {
            let share = chain[(last, to)] / leaving[last];
            (0..last).for_each(|from| chain[(from, to)] += chain[(from, last)] * share);
        }
    }
    let mut shares = vec![1.0];
    for state in 1..class.len() {
        let entering: f64 = shares
            .iter()
            .enumerate()
            .map(|(from, share)| share * chain[(from, state)])
            .sum();
        let total = entering + leaving[state];
        shares
            .iter_mut()
            .for_each(|share| *share *= leaving[state] / total);
        shares.push(entering / total);
    }
    let mut distribution = vec![0.0; matrix.nrows()];
    class
        .iter()
        .zip(shares)
        .for_each(|(&state, share)| distribution[state] = share);
    Ok(distribution)
}
