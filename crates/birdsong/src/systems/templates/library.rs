//! A library of templates. Each template's score is z-normalised by its scores on the other
//! classes.

use std::ops::Range;
use std::sync::Arc;

use super::calls::TemplateCall;
use crate::corpus::{Corpus, MAX_CLASSES};
use crate::error::{Error, Result, check_range, ensure};
use crate::learn::normalisation::{Moments, ZNorm};
use crate::parallel;
use crate::progress::Progress;
use crate::sample::even_indices;
use crate::sound::recording::Recording;
use crate::systems::recogniser::{ClassScore, Evidence, Fold, HeldOutScores};

/// The most recordings in the cohort, which is the set that z-normalisation is fitted to.
const MAX_COHORT: usize = 200;
/// This, divided by the square root of the number of cohort scores, is added to their standard
/// deviation. Otherwise a few scores that agree by chance would magnify the template's results.
const SIGMA_MARGIN: f64 = 0.3;
/// The score of a class that has no template left in a fold.
const NO_TEMPLATE: f64 = -5.0;

/// The best match of one template in a recording.
#[derive(Clone, Default)]
pub(crate) struct TemplateMatch {
    /// 1 for the template itself, and 0 for silence.
    pub similarity: f64,
    pub samples: Option<Range<usize>>,
}

/// A representation of calls as templates, with a way to search for them.
pub(crate) trait Matcher: Sync {
    type Template: Send + Sync;

    /// The system's name.
    const NAME: &str;

    /// The template of a range of samples, or `None` if it holds no usable sound.
    fn cut(&self, recording: &Recording, samples: Range<usize>) -> Result<Option<Self::Template>>;

    fn find(
        &self,
        templates: &[Self::Template],
        recording: &Recording,
    ) -> Result<Vec<TemplateMatch>>;

    /// Returns an error if the settings or the loaded templates are unusable.
    fn check(&self, templates: &[Self::Template]) -> Result<()>;
}

#[derive(Clone, Debug)]
pub(crate) struct TemplateInfo {
    pub class: usize,
    pub description: String,
    /// Fitted to the template's similarities to the recordings of other classes.
    pub z_norm: ZNorm,
}

impl TemplateInfo {
    fn standardise(&mut self, similarities: &[f64]) {
        self.z_norm = Moments::of(similarities).z_norm();
        self.z_norm.sigma += SIGMA_MARGIN / (similarities.len().max(1) as f64).sqrt();
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Library<M, T> {
    pub matcher: M,
    pub classes: usize,
    pub templates: Vec<T>,
    pub entries: Vec<TemplateInfo>,
}

impl<M: Matcher<Template = T>, T: Send + Sync> Library<M, T> {
    /// Makes a template of each call. The cohort is searched only once, and each fold then ignores
    /// the templates and cohort recordings that it leaves out.
    pub fn train(
        matcher: M,
        calls: &[TemplateCall],
        corpus: &Corpus,
        folds: &[Fold],
        progress: Progress<'_>,
    ) -> Result<(Self, HeldOutScores)> {
        let (mut library, sources) = Self::cut(matcher, calls, corpus)?;
        let recordings = corpus.recordings();
        let cohort = Vec::from_iter(even_indices(recordings.len(), MAX_COHORT));
        let stage = progress.stage(format!("{}: matching templates", M::NAME), cohort.len());
        let search = |&index: &usize| {
            library
                .find(recordings[index])
                .and_then(|done| stage.counted(done))
        };
        let matches = parallel::map(&cohort, search)?;

        let standardise = |entries: &mut [TemplateInfo], left_out: &[usize]| {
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
            corpus.check_leaving_out(&fold.left_out)?;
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
    fn cut(matcher: M, calls: &[TemplateCall], corpus: &Corpus) -> Result<(Self, Vec<usize>)> {
        matcher.check(&[])?;
        let examples = corpus.examples();
        let cut = |call: &TemplateCall| {
            matcher.cut(examples[call.example].recording(), call.samples.clone())
        };
        let cuts = parallel::map(calls, cut)?;
        let (calls, templates): (Vec<&TemplateCall>, Vec<T>) = calls
            .iter()
            .zip(cuts)
            .filter_map(|(call, cut)| Some((call, cut?)))
            .unzip();
        let entry = |call: &&TemplateCall| {
            let example = &examples[call.example];
            let [start, end] = [call.samples.start, call.samples.end]
                .map(|sample| corpus.front_end().seconds_of(sample));
            let description = format!("{} from {start:.2} to {end:.2} s", example.short_name());
            TemplateInfo {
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

    fn find(&self, recording: &Recording) -> Result<Vec<TemplateMatch>> {
        self.matcher.find(&self.templates, recording)
    }

    /// Each class's best standardised match among the templates that are `usable`.
    fn best(&self, found: &[TemplateMatch], usable: impl Fn(usize) -> bool) -> Vec<ClassScore> {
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

/// Declares the model type of a template system, and implements training and scoring for it. The
/// settings must have a method `matcher` that returns a [`Matcher`].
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
