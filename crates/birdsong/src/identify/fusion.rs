//! Trains several systems and joins them into one calibrated [`Identifier`].

use serde::Serialize;
use serde_json::json;

use super::Identifier;
use super::held_out::HeldOutTrials;
use super::training_set::TrainingSet;
use crate::corpus::Corpus;
use crate::corpus::audibility::check_marks_in_band;
use crate::corpus::record::TrainingRecord;
use crate::error::{Error, Result};
use crate::features::network::Network;
use crate::learn::calibration::Weights;
use crate::progress::Progress;
use crate::systems::recogniser::{Trainer, checked_folds, score_tests};
use crate::systems::{Embeddings, Gmm, LocalPatches, Ngram, Patches, System, Tune};

/// Which of a [`Fusion`]'s systems its identifier keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub enum Selection {
    /// All of them.
    #[default]
    All,
    /// Forward selection. The first system is always kept, and others are added while they clearly
    /// lower the log loss on held-out recordings. All are trained to find that out. A few
    /// recordings cannot show a clear gain, so the first is then kept alone.
    Forward,
}

/// The systems that an [`Identifier`] is made of. The default has [`Patches`] and
/// [`LocalPatches`].
///
/// One system alone is a fusion too, and gets probabilities and a decision in the same way. To mix
/// systems of different types, such as one of your own, [box](Trainer::boxed) them.
///
/// ```
/// use birdsong::{Fusion, Progress, Trainer, synthetic, systems::{Dtw, Gmm}};
///
/// let fusion = Fusion::of([Gmm::default().boxed(), Dtw::default().boxed()]);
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
    /// Which of them are kept.
    pub selection: Selection,
}

impl Default for Fusion {
    fn default() -> Self {
        Self::of([Patches::default().into(), LocalPatches::default().into()])
    }
}

impl Fusion {
    /// The default systems and a pretrained network. The network recognises more call types, and
    /// the default systems are better at telling individuals apart. Their weights are learned from
    /// the corpus.
    pub fn with_network(network: Network) -> Self {
        let mut fusion = Self::default();
        fusion.systems.insert(1, Embeddings { network }.into());
        fusion
    }

    /// Adds [`Tune`], [`Gmm`] and [`Ngram`], and chooses among all the systems by [forward
    /// selection](Selection::Forward). Training then takes several times as long.
    #[must_use]
    pub fn searching(mut self) -> Self {
        let more = [
            Tune::default().into(),
            Gmm::default().into(),
            Ngram::default().into(),
        ];
        self.systems.extend::<[System; 3]>(more);
        self.selection = Selection::Forward;
        self
    }
}

impl<T> Fusion<T> {
    /// All of these systems, with learned weights.
    pub fn of(systems: impl IntoIterator<Item = T>) -> Self {
        Self {
            systems: systems.into_iter().collect(),
            weights: Weights::default(),
            selection: Selection::default(),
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
        let corpus = corpus.in_memory()?;
        let set = TrainingSet::new(&corpus)?;
        let (mut recognisers, mut scores) = (Vec::new(), Vec::new());
        for system in &self.systems {
            let trained = checked_folds(system, &set.corpus, &set.folds, &set.strangers, progress);
            let may_be_dropped = self.selection == Selection::Forward && !recognisers.is_empty();
            // A system that finds nothing to learn in these recordings is dropped, as selection
            // might have dropped it anyway.
            if may_be_dropped && matches!(trained, Err(Error::NotEnoughData(_))) {
                continue;
            }
            let (recogniser, mut held_out) = trained?;
            held_out.extend(score_tests(&recogniser, &set.corpus, &set.whole)?);
            recognisers.push(recogniser);
            scores.push(held_out);
        }

        let held_out = HeldOutTrials {
            scores,
            truth: &set.truth,
            classes: corpus.classes().len(),
            weights: self.weights,
        };
        let kept = match self.selection {
            Selection::All => Vec::from_iter(0..recognisers.len()),
            Selection::Forward => held_out.forward_selection(),
        };
        let mut index = 0..;
        recognisers.retain(|_| index.next().is_some_and(|index| kept.contains(&index)));
        let record = TrainingRecord::new(&self.settings(), &annotated);
        Identifier::new(&corpus, recognisers, held_out.calibrate(&kept), record)
    }

    fn settings(&self) -> serde_json::Value {
        let systems = Vec::from_iter(self.systems.iter().map(Trainer::settings));
        json!({ "systems": systems, "weights": self.weights, "selection": self.selection })
    }
}
