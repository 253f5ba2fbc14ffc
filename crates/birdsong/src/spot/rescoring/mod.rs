//! A pretrained network's second opinion on a spotter's promising events.
//!
//! A window of seconds says which bird is calling, but not where a call starts or ends. So the
//! network only moves an event's score, and by a bounded amount: among sounds that all have the
//! right bird around them, the order is still that of the other scorers.

mod learn;
mod tracker;
mod windows;

use nalgebra::{DMatrix, DVector};

pub(super) use tracker::RescoringTracker;

use crate::error::{Result, check_range, ensure};
use crate::features::network::Network;

#[derive(Clone, Debug)]
pub(crate) struct Rescoring {
    pub network: Network,
    /// The mean embedding of the negative examples, as one column.
    pub centre: DMatrix<f32>,
    /// The network is not run on an event that scores under this. Such an event gets the full `fall`.
    pub promising_from: f64,
    /// One for each class.
    pub scorers: Vec<EmbeddingScorer>,
}

/// Turns the cosine between a window's embedding and a class's direction into a change of score.
#[derive(Clone, Debug)]
pub(crate) struct EmbeddingScorer {
    /// From the centre to the calls, as one column of unit length.
    pub direction: DMatrix<f32>,
    /// The cosine at which the change is halfway, and the width of the step around it.
    pub midpoint: f64,
    pub width: f64,
    /// The most that a score falls and rises.
    pub fall: f64,
    pub rise: f64,
}

impl EmbeddingScorer {
    fn change(&self, cosine: f64) -> f64 {
        let share = (1.0 + ((cosine - self.midpoint) / self.width).tanh()) / 2.0;
        share * self.rise - (1.0 - share) * self.fall
    }

    pub fn check(&self) -> Result<()> {
        check_range("the midpoint of the cosines", self.midpoint, -1.0..=2.0)?;
        check_range("the width of the step", self.width, 1e-3..=10.0)?;
        check_range("the most that a score falls", self.fall, 0.0..=1e3)?;
        check_range("the most that a score rises", self.rise, 0.0..=1e3)
    }
}

impl Rescoring {
    fn change(&self, class: usize, description: &[f32]) -> Result<f64> {
        self.network.expect_length(description, self.centre.len())?;
        let scorer = &self.scorers[class];
        let cosine = centred(description, &self.centre).dot(&scorer.direction.column(0));
        Ok(scorer.change(cosine.into()))
    }

    pub fn check(&self, classes: usize) -> Result<()> {
        check_range("the least promising score", self.promising_from, -1e3..=1e3)?;
        let fits = |matrix: &DMatrix<f32>| matrix.shape() == (self.centre.len(), 1);
        ensure(
            self.scorers.len() == classes
                && fits(&self.centre)
                && self.scorers.iter().all(|scorer| fits(&scorer.direction)),
            "each class needs a direction of the embeddings' length",
        )
    }
}

/// The direction from `centre` to a description of its length.
fn centred(description: &[f32], centre: &DMatrix<f32>) -> DVector<f32> {
    let offset = DVector::from_column_slice(description) - centre.column(0);
    offset.try_normalize(0.0).unwrap_or(offset)
}
