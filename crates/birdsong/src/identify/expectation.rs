//! An identifier's performance on the sounds that were held out of its training.

/// A count out of a total, such as 59 recordings accepted of 144.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// The number of trials with the outcome that is counted.
    pub count: usize,
    /// The number of all trials.
    pub of: usize,
}

impl Tally {
    /// `count` divided by `of`, or `None` if there were no trials.
    pub fn share(self) -> Option<f64> {
        (self.of > 0).then(|| self.count as f64 / self.of as f64)
    }

    pub(super) fn add(&mut self, outcome: bool) {
        self.count += usize::from(outcome);
        self.of += 1;
    }
}

/// What an identifier accepted among the sounds that were held out of its training.
///
/// Those sounds come from the training folder. If they share a site or an individual bird with the
/// rest of it, expect worse results on new recordings.
///
/// ```
/// use birdsong::{Fusion, Progress, Trainer, synthetic, systems::Gmm};
///
/// let corpus = synthetic::corpus(3, 2, 1)?;
/// let identifier = Fusion::of([Gmm::default()]).train(&corpus, Progress::SILENT)?;
/// let expected = identifier.expectation().expect("it was just trained");
/// assert_eq!((expected.recall().of, expected.strangers.of), (6, 6));
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Expectation {
    /// For each class, the recall: its held-out recordings in which it was accepted.
    pub by_class: Vec<Tally>,
    /// The correct answers among all the classes that were accepted in held-out recordings and
    /// background.
    pub precision: Tally,
    /// The false accepts of unknown birds: the recordings of a class that was left out of training,
    /// in which a wrong class was accepted.
    pub strangers: Tally,
    /// The held-out windows of background in which a class was accepted.
    pub background: Tally,
}

impl Expectation {
    /// The tallies of all classes together.
    pub fn recall(&self) -> Tally {
        Tally {
            count: self.by_class.iter().map(|class| class.count).sum(),
            of: self.by_class.iter().map(|class| class.of).sum(),
        }
    }
}
