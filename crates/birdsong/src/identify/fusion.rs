//! Trains several systems and joins them into one calibrated [`Identifier`].

use serde_json::json;

use super::combiner::{Combiner, Weights};
use super::{Identifier, decoys};
use crate::corpus::Corpus;
use crate::corpus::audibility::check_marks_in_band;
use crate::corpus::record::TrainingRecord;
use crate::error::{Error, Result, ensure};
use crate::progress::Progress;
use crate::systems::System;
use crate::systems::recogniser::{Trainer, score_examples};

const FOLDS: usize = 4;

/// The systems that an [`Identifier`] is made of. The default is the best combination.
///
/// One system alone is a fusion too, and gets probabilities and a decision in the same way. To mix
/// systems of different types, such as one of your own, [box](Trainer::boxed) them.
///
/// ```
/// use birdsong::{Fusion, Progress, Trainer, synthetic, systems::{Gmm, Patches}};
///
/// let fusion = Fusion::of([Gmm::default().boxed(), Patches::default().boxed()]);
/// let identifier = fusion.train(&synthetic::corpus(2, 2, 1)?, Progress::SILENT)?;
/// assert_eq!(identifier.weights().len(), 2);
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fusion<T = System> {
    /// The systems.
    pub systems: Vec<T>,
    /// How they are weighted.
    pub weights: Weights,
}

impl Default for Fusion {
    fn default() -> Self {
        Self::of(System::best())
    }
}

impl<T> Fusion<T> {
    /// These systems, with learned weights.
    pub fn of(systems: impl IntoIterator<Item = T>) -> Self {
        Self {
            systems: systems.into_iter().collect(),
            weights: Weights::default(),
        }
    }
}

impl<T: Trainer> Trainer for Fusion<T> {
    type Recogniser = Identifier<T::Recogniser>;

    fn train(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<Self::Recogniser> {
        if self.systems.is_empty() {
            return Err(Error::setting("the number of systems", 0, "at least 1"));
        }
        let annotated = corpus.annotated();
        check_marks_in_band(&annotated, corpus.front_end())?;
        let contrasted = decoys::with_a_contrast(corpus)?;
        let classes = contrasted.classes().len();
        let folds = contrasted.folds(FOLDS);
        let held_out = !folds.is_empty();
        let scored = if held_out {
            folds.concat()
        } else {
            (0..contrasted.examples().len()).collect()
        };
        let (mut recognisers, mut scores) = (Vec::new(), Vec::new());
        for system in &self.systems {
            let (recogniser, mut rows) = system.train_with_folds(&contrasted, &folds, progress)?;
            if !held_out {
                rows = score_examples(&recogniser, &contrasted, &scored)?;
            }
            let complete =
                |row: &Vec<f64>| row.len() == classes && row.iter().all(|score| score.is_finite());
            ensure(
                rows.len() == scored.len() && rows.iter().all(complete),
                "a system did not give each left-out recording a finite score for each class",
            )?;
            recognisers.push(recogniser);
            scores.push(rows);
        }
        let truth: Vec<usize> = scored
            .iter()
            .map(|&index| contrasted.examples()[index].class())
            .collect();
        Identifier::new(
            corpus,
            recognisers,
            Combiner::fit(&scores, &truth, classes, held_out, self.weights),
            TrainingRecord::new(&self.settings(), &annotated),
        )
    }

    fn settings(&self) -> serde_json::Value {
        let systems = Vec::from_iter(self.systems.iter().map(Trainer::settings));
        json!({ "systems": systems, "weights": self.weights })
    }
}
