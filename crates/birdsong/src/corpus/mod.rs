//! Recordings with their classes: what a recogniser is trained on.

mod folds;
mod groups;
mod isolate;
mod load;
mod marks;

use std::sync::Arc;

pub(crate) use groups::group_table;
pub use load::{CorpusOptions, LoadReport};
pub(crate) use marks::same_name;
pub use marks::{Mark, MarkKind};

use crate::{Error, FrontEnd, Recording, Result};

/// The most classes that a corpus may have.
pub const MOST_CLASSES: usize = 2000;

/// One recording of one class.
#[derive(Clone, Debug)]
pub struct Example {
    class: usize,
    original: Arc<Recording>,
    isolated: Arc<Recording>,
    marks: Arc<[Mark]>,
    group: Option<String>,
}

impl Example {
    /// The index of its class in [`Corpus::classes`].
    pub fn class(&self) -> usize {
        self.class
    }

    /// The sound to learn from. If there are marks, everything outside their times and bands has
    /// been lowered to the noise floor, so that no system learns another bird.
    pub fn recording(&self) -> &Recording {
        &self.isolated
    }

    /// The sound as it was recorded, which is what a test is given.
    pub fn original(&self) -> &Recording {
        &self.original
    }

    /// The calls, notes and silences that were marked as this class, in order of their starts.
    /// If there are none, a system finds the calls for itself.
    pub fn marks(&self) -> &[Mark] {
        &self.marks
    }

    /// Its recordist or song type, if one was given.
    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }
}

/// Classes, each with at least one recording, and any recordings of none of them.
///
/// Read one from a folder with [`Corpus::load`], or build it in memory. A clone or a subset shares
/// the sound and its features.
///
/// ```
/// use birdsong::{Corpus, FrontEnd, Recording};
///
/// let mut corpus = Corpus::default();
/// for (class, step) in [("low", 0.3), ("high", 0.9)] {
///     let tone: Vec<f32> = (0..12_000).map(|n| (n as f32 * step).sin()).collect();
///     corpus.add(class, Recording::new(class, &tone, 24_000, FrontEnd::default())?)?;
/// }
/// assert_eq!(corpus.classes(), ["low", "high"]);
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Corpus {
    classes: Vec<String>,
    examples: Vec<Example>,
    background: Vec<Arc<Recording>>,
}

impl Corpus {
    /// Adds a recording of `class`, which becomes a new class if it is not one yet.
    pub fn add(&mut self, class: &str, recording: Recording) -> Result<()> {
        self.add_marked(class, recording, Vec::new())
    }

    /// Adds a recording in which only `marks` are known to be `class`.
    pub fn add_marked(
        &mut self,
        class: &str,
        recording: Recording,
        marks: Vec<Mark>,
    ) -> Result<()> {
        self.push(class, Example::new(recording, marks, &[])?)
    }

    /// Adds a recording that holds none of the classes.
    pub fn add_background(&mut self, recording: Recording) -> Result<()> {
        self.check_front_end(&recording)?;
        self.background.push(Arc::new(recording));
        Ok(())
    }

    /// Gives each example its recordist or song type. Folds keep a group on one side.
    pub fn set_groups(&mut self, group_of: impl Fn(&Example) -> Option<String>) {
        for example in &mut self.examples {
            example.group = group_of(example);
        }
    }

    /// The names of the classes. Scores come in this order.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Every recording that has a class.
    pub fn examples(&self) -> &[Example] {
        &self.examples
    }

    /// The examples of one class.
    pub fn examples_of(&self, class: usize) -> impl Iterator<Item = &Example> {
        self.examples
            .iter()
            .filter(move |example| example.class == class)
    }

    /// The recordings that hold none of the classes.
    pub fn background(&self) -> impl Iterator<Item = &Recording> {
        self.background.iter().map(Arc::as_ref)
    }

    /// The sound of every example, in order, and then of the background.
    pub fn recordings(&self) -> Vec<&Recording> {
        self.examples
            .iter()
            .map(Example::recording)
            .chain(self.background())
            .collect()
    }

    /// The front end that all its recordings share.
    pub fn front_end(&self) -> FrontEnd {
        self.first_recording()
            .map_or_else(FrontEnd::default, Recording::front_end)
    }

    /// The same classes without the examples at `indices`. It is an error to empty a class.
    pub fn without(&self, indices: &[usize]) -> Result<Self> {
        let mut rest = self.clone();
        let mut index = 0..;
        rest.examples
            .retain(|_| index.next().is_some_and(|index| !indices.contains(&index)));
        match (0..self.classes.len()).find(|&class| rest.examples_of(class).next().is_none()) {
            Some(class) => Err(Error::EmptyClass {
                class: self.classes[class].clone(),
            }),
            None => Ok(rest),
        }
    }

    /// The examples that `keep` accepts, with the classes that still have one.
    pub fn filtered(&self, keep: impl Fn(&Example) -> bool) -> Self {
        let mut subset = Self {
            background: self.background.clone(),
            ..Self::default()
        };
        for example in self.examples.iter().filter(|example| keep(example)) {
            subset.insert(&self.classes[example.class], example.clone());
        }
        subset
    }

    pub(crate) fn with_background_as_a_class(&self) -> Self {
        let mut joined = Self {
            background: Vec::new(),
            ..self.clone()
        };
        let name = format!("not {}", self.classes.join(" or "));
        for recording in &self.background {
            let (original, isolated) = (Arc::clone(recording), Arc::clone(recording));
            joined.insert(
                &name,
                Example {
                    class: 0,
                    original,
                    isolated,
                    marks: Arc::default(),
                    group: None,
                },
            );
        }
        joined
    }

    fn push(&mut self, class: &str, example: Example) -> Result<()> {
        self.check_front_end(example.original())?;
        if self.classes.len() == MOST_CLASSES && !self.classes.iter().any(|known| known == class) {
            return Err(Error::setting(
                "the number of classes",
                MOST_CLASSES + 1,
                format!("at most {MOST_CLASSES}"),
            ));
        }
        self.insert(class, example);
        Ok(())
    }

    fn insert(&mut self, class: &str, example: Example) {
        let class = self
            .classes
            .iter()
            .position(|known| known == class)
            .unwrap_or_else(|| {
                self.classes.push(class.to_owned());
                self.classes.len() - 1
            });
        self.examples.push(Example { class, ..example });
    }

    fn first_recording(&self) -> Option<&Recording> {
        self.examples
            .first()
            .map(Example::original)
            .or_else(|| self.background().next())
    }

    fn check_front_end(&self, recording: &Recording) -> Result<()> {
        self.first_recording().map_or(Ok(()), |first| {
            recording.expect_front_end(first.front_end())
        })
    }
}

impl Example {
    fn new(recording: Recording, mut marks: Vec<Mark>, others: &[Mark]) -> Result<Self> {
        if let Some(mark) = marks
            .iter()
            .find(|mark| mark.samples.is_empty() || mark.samples.end > recording.samples().len())
        {
            return Err(recording.fault(format!(
                "the mark at samples {:?} is empty or past the end",
                mark.samples
            )));
        }
        marks.sort_by_key(|mark| mark.samples.start);
        let original = Arc::new(recording);
        let isolated = match marks.is_empty() {
            true => Arc::clone(&original),
            false => Arc::new(isolate::isolate(&original, &marks, others)?),
        };
        Ok(Self {
            class: 0,
            original,
            isolated,
            marks: marks.into(),
            group: None,
        })
    }
}
