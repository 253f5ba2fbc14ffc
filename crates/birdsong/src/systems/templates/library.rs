//! Templates with their classes, each standardised by how well it matches the other classes.

use std::ops::Range;
use std::sync::Arc;

use super::calls::Call;
use crate::corpus::{Corpus, MAX_CLASSES};
use crate::error::{Error, Result, check_range, ensure};
use crate::learn::normalisation::{Moments, ZNorm};
use crate::parallel;
use crate::progress::Progress;
use crate::sample::even_indices;
use crate::sound::recording::Recording;
use crate::systems::recogniser::{ClassScore, Evidence, Fold, HeldOutScores};

/// The most recordings that templates are standardised on.
const COHORT: usize = 200;
/// Added to a spread measured on one recording, and less for more, so that a chance agreement
/// between a few recordings does not magnify a template's scores.
const DOUBT: f64 = 0.3;
/// The score of a class that has no template left in a fold.
const NO_TEMPLATE: f64 = -5.0;

/// The best match of one template in a recording.
#[derive(Clone, Default)]
pub(crate) struct Found {
    /// 1 for the template itself, and 0 for silence.
    pub similarity: f64,
    pub samples: Option<Range<usize>>,
}

/// One way to describe a call and to find it again.
pub(crate) trait Matcher: Sync {
    type Template: Send + Sync;

    /// The system's name.
    const NAME: &str;

    /// The template of some samples, unless they hold nothing that it can describe.
    fn cut(&self, recording: &Recording, samples: Range<usize>) -> Result<Option<Self::Template>>;

    fn find(&self, templates: &[Self::Template], recording: &Recording) -> Result<Vec<Found>>;

    /// Refuses settings, or stored templates, that cannot be searched for.
    fn check(&self, templates: &[Self::Template]) -> Result<()>;
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub class: usize,
    pub description: String,
    /// From its similarity to recordings of other classes.
    pub z_norm: ZNorm,
}

impl Entry {
    fn standardise(&mut self, similarities: &[f64]) {
        self.z_norm = Moments::of(similarities).z_norm();
        self.z_norm.sigma += DOUBT / (similarities.len().max(1) as f64).sqrt();
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Library<M, T> {
    pub matcher: M,
    pub classes: usize,
    pub templates: Vec<T>,
    pub entries: Vec<Entry>,
}

impl<M: Matcher<Template = T>, T: Send + Sync> Library<M, T> {
    /// Learns from `calls`. Folds leave out templates and cohort recordings, and share the searches.
    pub fn train(
        matcher: M,
        calls: &[Call],
        corpus: &Corpus,
        folds: &[Fold],
        progress: Progress<'_>,
    ) -> Result<(Self, HeldOutScores)> {
        let (mut library, sources) = Self::cut(matcher, calls, corpus)?;
        let recordings = corpus.recordings();
        let cohort = Vec::from_iter(even_indices(recordings.len(), COHORT));
        let stage = progress.stage(format!("{}: matching templates", M::NAME), cohort.len());
        let search = |&index: &usize| {
            library
                .find(recordings[index])
                .and_then(|done| stage.counted(done))
        };
        let matches = parallel::map(&cohort, search)?;

        let standardise = |entries: &mut [Entry], left_out: &[usize]| {
            let kept: Vec<_> = cohort
                .iter()
                .zip(&matches)
                .filter(|(index, _)| !left_out.contains(index))
                .collect();
            for (template, entry) in entries.iter_mut().enumerate() {
                let others = kept
                    .iter()
                    .filter(|(index, _)| corpus.class_of(**index) != Some(entry.class));
                entry.standardise(
                    &others
                        .map(|(_, found)| found[template].similarity)
                        .collect::<Vec<_>>(),
                );
            }
        };
        let mut held_out = Vec::new();
        for fold in folds {
            // This refuses a fold that empties a class.
            corpus.without(&fold.left_out)?;
            standardise(&mut library.entries, &fold.left_out);
            let score = |test: &Arc<Recording>| {
                let found = match cohort
                    .iter()
                    .position(|&index| std::ptr::eq(recordings[index], &**test))
                {
                    Some(row) => matches[row].clone(),
                    None => library.find(test)?,
                };
                let best = library.best(&found, |template| {
                    !fold.left_out.contains(&sources[template])
                });
                Ok(best.into_iter().map(|class| class.score).collect())
            };
            held_out.extend(parallel::map(&fold.tests, score)?);
        }
        standardise(&mut library.entries, &[]);
        Ok((library, held_out))
    }

    /// The templates, not yet standardised, and the example that each came from.
    fn cut(matcher: M, calls: &[Call], corpus: &Corpus) -> Result<(Self, Vec<usize>)> {
        matcher.check(&[])?;
        let examples = corpus.examples();
        let cut =
            |call: &Call| matcher.cut(examples[call.example].recording(), call.samples.clone());
        let cuts = parallel::map(calls, cut)?;
        let (calls, templates): (Vec<&Call>, Vec<T>) = calls
            .iter()
            .zip(cuts)
            .filter_map(|(call, cut)| Some((call, cut?)))
            .unzip();
        let entry = |call: &&Call| {
            let example = &examples[call.example];
            let [start, end] = [call.samples.start, call.samples.end]
                .map(|sample| corpus.front_end().seconds_of(sample));
            let description = format!("{} from {start:.2} to {end:.2} s", example.short_name());
            Entry {
                class: example.class(),
                description,
                z_norm: ZNorm::IDENTITY,
            }
        };
        let library = Self {
            matcher,
            classes: corpus.classes().len(),
            templates,
            entries: calls.iter().map(entry).collect(),
        };
        if let Some(class) = library.class_without_template() {
            return Err(Error::NotEnoughData(format!(
                "{}: the system {} finds no call above the noise in this class's recordings",
                corpus.classes()[class],
                M::NAME
            )));
        }
        Ok((library, calls.iter().map(|call| call.example).collect()))
    }

    fn class_without_template(&self) -> Option<usize> {
        (0..self.classes).find(|&class| self.entries.iter().all(|entry| entry.class != class))
    }

    /// Checks a library that was loaded.
    pub fn check(&self) -> Result<()> {
        check_range("the number of classes", self.classes, 1..=MAX_CLASSES)?;
        for entry in &self.entries {
            check_range("a template's class", entry.class, 0..=self.classes - 1)?;
        }
        let complete =
            self.entries.len() == self.templates.len() && self.class_without_template().is_none();
        ensure(complete, "templates are missing")?;
        self.matcher.check(&self.templates)
    }

    pub fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        Ok(self.best(&self.find(recording)?, |_| true))
    }

    fn find(&self, recording: &Recording) -> Result<Vec<Found>> {
        self.matcher.find(&self.templates, recording)
    }

    /// Each class's best standardised match among the templates that are `usable`.
    fn best(&self, found: &[Found], usable: impl Fn(usize) -> bool) -> Vec<ClassScore> {
        let mut best: Vec<Option<(f64, usize)>> = vec![None; self.classes];
        for (template, entry) in self
            .entries
            .iter()
            .enumerate()
            .filter(|(template, _)| usable(*template))
        {
            let score = entry.z_norm.apply(found[template].similarity);
            if best[entry.class].is_none_or(|(other, _)| score > other) {
                best[entry.class] = Some((score, template));
            }
        }
        let class_score = |(score, model): (f64, usize)| {
            let evidence = |samples| Evidence {
                model,
                description: self.entries[model].description.clone(),
                samples,
            };
            ClassScore {
                score,
                evidence: found[model].samples.clone().map(evidence),
            }
        };
        best.into_iter()
            .map(|best| best.map_or(NO_TEMPLATE.into(), class_score))
            .collect()
    }
}

/// Declares the trained form of a system whose settings give a [`Matcher`] through `matcher`.
macro_rules! template_system {
    ($settings:ident, $model:ident, $matcher:ty, $template:ty) => {
        #[doc = concat!("A trained [`", stringify!($settings), "`].")]
        #[derive(Clone, Debug)]
        pub struct $model(pub(crate) Library<$matcher, $template>);

        impl $model {
            pub(crate) fn classes(&self) -> usize {
                self.0.classes
            }
        }

        impl $crate::systems::recogniser::Recogniser for $model {
            fn score(
                &self,
                recording: &Recording,
            ) -> Result<Vec<$crate::systems::recogniser::ClassScore>> {
                self.0.score(recording)
            }
        }

        impl $crate::systems::recogniser::Trainer for $settings {
            type Recogniser = $model;

            fn train(
                &self,
                corpus: &$crate::corpus::Corpus,
                progress: $crate::progress::Progress<'_>,
            ) -> Result<$model> {
                Ok(self.train_with_folds(corpus, &[], progress)?.0)
            }

            fn train_with_folds(
                &self,
                corpus: &$crate::corpus::Corpus,
                folds: &[$crate::systems::recogniser::Fold],
                progress: $crate::progress::Progress<'_>,
            ) -> Result<($model, $crate::systems::recogniser::HeldOutScores)> {
                let calls = super::calls::choose(corpus)?;
                let matcher = self.matcher(&calls, corpus.front_end())?;
                let (library, held_out) = Library::train(matcher, &calls, corpus, folds, progress)?;
                Ok(($model(library), held_out))
            }
        }
    };
}
pub(super) use template_system;
