//! Recordings and what is known about them: what every job learns from and is measured on.

pub(crate) mod annotated;
pub(crate) mod audibility;
mod copies;
mod cut_outs;
pub(crate) mod detection;
pub(crate) mod example;
pub(crate) mod folds;
mod groups;
mod isolate;
pub(crate) mod layout;
mod listing;
pub(crate) mod load;
pub(crate) mod locator;
pub(crate) mod marked_frames;
pub(crate) mod marks;
pub(crate) mod names;
mod pieces;
mod read;
pub(crate) mod record;
pub(crate) mod sampling;
mod silences;
mod soundscapes;
pub(crate) mod verdicts;

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::Arc;

use birdsong_io::Presence;

use crate::corpus::annotated::Annotated;
use crate::corpus::example::Example;
use crate::corpus::marks::Mark;
use crate::error::{Error, Result};
use crate::quantile::quantile;
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;

/// The most classes that a corpus may have.
pub const MAX_CLASSES: usize = 2000;

/// Classes, their recordings, and any recordings of none of them.
///
/// | Classes are | Read with | Sound is | For |
/// |---|---|---|---|
/// | Sub-folders | [`Corpus::load`] | Held in memory, as [`examples`](Self::examples) | Identification |
/// | Labels | [`Corpus::open`] | Streamed from [`annotated`](Self::annotated) files | Every job |
///
/// Labels and options mean the same in both. A corpus can also be built in memory. A clone or a
/// subset shares the sound and its features.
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
    /// Every recording that is not an example.
    others: Vec<Annotated>,
    /// `None` until it is read from a folder or given a [`Recording`].
    front_end: Option<FrontEnd>,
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
        self.push(class, Example::new(class, Arc::new(recording), marks, &[])?)
    }

    /// Adds a recording that holds none of the classes.
    pub fn add_background(&mut self, recording: Recording) -> Result<()> {
        self.check_front_end(&recording)?;
        self.push_background(Arc::new(recording));
        Ok(())
    }

    /// Adds a recording whose labels are the classes, or one that is absent or unreviewed. Its
    /// sound stays where it is, as with [`Corpus::open`].
    pub fn add_annotated(&mut self, recording: Annotated) {
        for mark in recording.marks() {
            if !self.classes.contains(&mark.label) {
                self.classes.push(mark.label.clone());
            }
        }
        self.others.push(recording);
    }

    /// The names of the classes. Scores come in this order.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Every recording with its marks, to train a transcriber or a spotter on.
    pub fn annotated(&self) -> Vec<Annotated> {
        let examples = self.examples.iter().map(|example| &example.annotated);
        examples.chain(&self.others).cloned().collect()
    }

    /// Every recording that has a class and is held in memory.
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
        self.front_end.unwrap_or_default()
    }

    /// The same classes without the [`recordings`](Self::recordings) at `indices`. It is an error
    /// to remove every example of a class.
    pub fn without(&self, indices: &[usize]) -> Result<Self> {
        let (known, rest) = self.remaining(indices);
        match (0..self.classes.len()).find(|&class| known.get(class) != Some(&class)) {
            Some(class) => Err(Error::EmptyClass {
                class: self.classes[class].clone(),
            }),
            None => Ok(rest),
        }
    }

    /// Returns an error if leaving out the recordings at `indices` would leave a class no example.
    pub(crate) fn check_leaving_out(&self, indices: &[usize]) -> Result<()> {
        self.without(indices).map(drop)
    }

    /// Leaves out the recordings at `indices`, and any class that then has no example. Returns the
    /// old indices of the classes that remain, and the smaller corpus.
    pub(crate) fn remaining(&self, indices: &[usize]) -> (Vec<usize>, Self) {
        let (mut rest, left_out, mut index) = (self.clone(), HashSet::<_>::from_iter(indices), 0..);
        let mut is_kept = || index.next().is_some_and(|index| !left_out.contains(&index));
        rest.examples.retain(|_| is_kept());
        let gone = Vec::from_iter(rest.background.extract_if(.., |_| !is_kept()));
        let gone = HashSet::<_>::from_iter(gone.iter().map(Arc::as_ptr));
        let is_gone = |sound: &Recording| gone.contains(&std::ptr::from_ref(sound));
        (rest.others).retain(|other| {
            !other
                .source()
                .recording()
                .is_some_and(|sound| is_gone(sound))
        });
        let known = BTreeSet::from_iter(rest.examples.iter().map(Example::class));
        let known = Vec::from_iter(known);
        for example in &mut rest.examples {
            example.class = known.partition_point(|&class| class < example.class);
        }
        rest.classes = Vec::from_iter(known.iter().map(|&class| self.classes[class].clone()));
        (known, rest)
    }

    /// The examples that `keep` accepts. The classes that still have an example keep their order.
    pub fn filtered(&self, mut keep: impl FnMut(&Example) -> bool) -> Self {
        let dropped = (0..self.examples.len()).filter(|&index| !keep(&self.examples[index]));
        self.remaining(&Vec::from_iter(dropped)).1
    }

    /// Returns an error if the corpus has no class, or no example in memory.
    pub(crate) fn check_examples(&self) -> Result<()> {
        let cause = match (&self.classes[..], &self.examples[..]) {
            ([], _) => {
                "there is no class to learn: give each class a sub-folder of recordings, or mark its sounds in label files"
            }
            (_, []) => {
                "a single system learns from sound in memory: give it Corpus::in_memory, or train it in a Fusion"
            }
            _ => return Ok(()),
        };
        Err(Error::NotEnoughData(cause.into()))
    }

    /// The class of one of the [`recordings`](Self::recordings), unless it is background.
    pub(crate) fn class_of(&self, recording: usize) -> Option<usize> {
        self.examples.get(recording).map(Example::class)
    }

    /// A copy whose examples are replaced by `examples`, which must include every class.
    pub(crate) fn with_examples(&self, examples: Vec<Example>) -> Self {
        Self {
            examples,
            ..self.clone()
        }
    }

    /// The number of examples of each class.
    pub(crate) fn class_sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.classes.len()];
        (self.examples.iter()).for_each(|example| sizes[example.class] += 1);
        sizes
    }

    /// For each class, the highest rate that any of its examples was recorded at.
    pub(crate) fn best_rates(&self) -> Vec<u32> {
        let mut rates = vec![0; self.classes.len()];
        for example in &self.examples {
            rates[example.class] = example.original().source_rate.max(rates[example.class]);
        }
        rates
    }

    /// The median length of the examples, or zero if there are none.
    pub(crate) fn median_seconds(&self) -> f64 {
        let seconds = |example: &Example| example.original().seconds();
        quantile(self.examples.iter().map(seconds), 0.5).unwrap_or(0.0)
    }

    /// A copy in which the background is a class, so that a single class has another to be told
    /// from.
    pub(crate) fn with_background_as_a_class(&self) -> Self {
        let mut joined = Self {
            background: Vec::new(),
            others: self.unlabelled(),
            ..self.clone()
        };
        let name = format!("not {}", self.classes.join(" or "));
        for recording in &self.background {
            joined.insert(&name, Example::unmarked(recording));
        }
        joined
    }

    /// For each distinct sound, the range of the examples that come from it. A piece of a
    /// soundscape gives an example for each class in it.
    pub(crate) fn by_sound(&self) -> Vec<Range<usize>> {
        let runs =
            (self.examples).chunk_by(|one, other| Arc::ptr_eq(&one.original, &other.original));
        let mut end = 0;
        let indices = |run: &[Example]| {
            end += run.len();
            end - run.len()..end
        };
        runs.map(indices).collect()
    }

    /// The original sounds of the [`recordings`](Self::recordings) at `indices`, each with the
    /// classes in it. A sound that several examples share is returned once.
    pub(crate) fn sounds_at(&self, indices: &[usize]) -> Vec<(Arc<Recording>, Vec<usize>)> {
        let chosen = HashSet::<_>::from_iter(indices);
        let sounds = self.by_sound().into_iter();
        let of_examples = sounds.filter(|own| chosen.contains(&own.start)).map(|own| {
            let examples = &self.examples[own];
            let classes = examples.iter().map(Example::class).collect();
            (Arc::clone(&examples[0].original), classes)
        });
        let background = (self.examples.len()..).zip(&self.background);
        let background = background.filter(|(index, _)| chosen.contains(index));
        let of_background = background.map(|(_, sound)| (Arc::clone(sound), Vec::new()));
        of_examples.chain(of_background).collect()
    }

    fn unlabelled(&self) -> Vec<Annotated> {
        let unlabelled = self.others.iter().filter(|other| other.is_unreviewed());
        unlabelled.cloned().collect()
    }

    fn push_background(&mut self, recording: Arc<Recording>) {
        (self.others).push(Annotated::decoded(&recording).with_unmarked(Presence::Absent));
        self.background.push(recording);
    }

    fn push(&mut self, class: &str, example: Example) -> Result<()> {
        self.check_front_end(example.original())?;
        let is_new = !self.classes.iter().any(|known| known == class);
        check_class_count(self.classes.len() + usize::from(is_new))?;
        self.insert(class, example);
        Ok(())
    }

    fn insert(&mut self, class: &str, mut example: Example) {
        example.class = self
            .classes
            .iter()
            .position(|known| known == class)
            .unwrap_or_else(|| {
                self.classes.push(class.to_owned());
                self.classes.len() - 1
            });
        self.examples.push(example);
    }

    fn check_front_end(&mut self, recording: &Recording) -> Result<()> {
        recording.expect_front_end(*self.front_end.get_or_insert(recording.front_end()))
    }
}

fn check_class_count(count: usize) -> Result<()> {
    if count > MAX_CLASSES {
        let limit = format!("at most {MAX_CLASSES}");
        return Err(Error::setting("the number of classes", count, limit));
    }
    Ok(())
}
