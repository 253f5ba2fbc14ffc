//! What an identifier's held-out tests say of it.

/// How many of some tests ended one way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Those that did.
    pub count: usize,
    /// All of them.
    pub of: usize,
}

impl Tally {
    /// The share from 0 to 1, if there was any test.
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
/// Those sounds come from the training folder, so expect less wherever they share a place or a
/// bird that new recordings do not.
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
    /// For each class, its held-out recordings in which it was accepted.
    pub by_class: Vec<Tally>,
    /// The right ones among the classes that were accepted in held-out recordings and background.
    pub precision: Tally,
    /// The recordings of a class that was left out of training, in which a wrong one was accepted.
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
