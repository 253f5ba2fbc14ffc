//! The GMM-UBM system of Graciarena et al., §5.1.

use std::sync::Arc;

use birdsong_hmm::{GmmTraining, Update};
use nalgebra::DMatrix;
use serde::Serialize;

use crate::corpus::Corpus;
use crate::error::{Error, Result, check_range, ensure};
use crate::features::cepstra::Cepstra;
use crate::learn::normalisation::{Moments, ZNorm};
use crate::parallel;
use crate::progress::Progress;
use crate::sample::even_indices;
use crate::sound::recording::Recording;
use crate::systems::recogniser::{
    ClassScore, Fold, HeldOutScores, Recogniser, Trainer, plain_scores, train_for_each_fold,
};

const MAX_COMPONENTS: usize = 2048;
/// The most components by default. More take longer, and give no clear gain.
const MAX_DEFAULT_COMPONENTS: usize = 512;
/// By default a component has about this many frames to learn from.
const FRAMES_PER_COMPONENT: usize = 400;
/// More frames than this add time to the background model's training, and no accuracy.
const MAX_BACKGROUND_FRAMES: usize = 400_000;
/// The most recordings that z-normalisation is fitted to. With all of them, the time would grow as
/// classes × recordings.
const MAX_IMPOSTORS: usize = 300;
const MIN_SIGMA: f64 = 0.01;
const BLOCK_FRAMES: usize = 2048;

/// A GMM-UBM. A Gaussian mixture of all birds' cepstra, the universal background model, is adapted
/// to each class by MAP. A recording's score is the mean log-likelihood ratio of its frames between
/// the class's model and the background model.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gmm {
    /// The features.
    pub cepstra: Cepstra,
    /// The size of the background model, up to 2048. By default it follows the amount of sound.
    pub components: Option<usize>,
    /// The relevance factor of MAP adaptation: the prior of each component is worth this many
    /// frames.
    pub relevance: f64,
    /// Whether the weights are adapted as well as the means.
    pub adapt_weights: bool,
    /// Each frame is scored on this many of the background model's best components.
    pub top_components: usize,
    /// No variance of the background model is under this share of the variance of all frames. A
    /// wide floor keeps a component from learning one individual.
    pub variance_floor: f64,
    /// Training also sees copies of each recording moved up and down by up to this many mel bands,
    /// at most 8.
    pub transposition_bands: usize,
    /// Whether each class's model is mixed half and half with the background model. A frame from
    /// another bird then lowers the score by at most ln 2.
    pub other_birds: bool,
    /// Whether each class's score is standardised by its scores on the other classes' training
    /// recordings, so that a class with common sounds does not win too often.
    pub standardise: bool,
}

impl Default for Gmm {
    fn default() -> Self {
        Self {
            cepstra: Cepstra::default(),
            components: None,
            relevance: 48.0,
            variance_floor: 0.5,
            transposition_bands: 2,
            other_birds: true,
            standardise: true,
            adapt_weights: true,
            top_components: 5,
        }
    }
}

impl Gmm {
    /// The paper's settings: its front end, 2048 components, only the means adapted, and the plain
    /// likelihood ratio.
    pub fn paper() -> Self {
        Self {
            cepstra: Cepstra::paper(),
            components: Some(MAX_COMPONENTS),
            adapt_weights: false,
            relevance: 16.0,
            variance_floor: 0.01,
            transposition_bands: 0,
            other_birds: false,
            standardise: false,
            ..Self::default()
        }
    }

    fn background(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<birdsong_hmm::Gmm> {
        check_range(
            "the number of components",
            self.components.unwrap_or(1),
            1..=MAX_COMPONENTS,
        )?;
        check_top_components(self.top_components)?;
        check_range(
            "the transposition in bands",
            self.transposition_bands,
            0..=8,
        )?;
        corpus.check_examples()?;
        let each = parallel::map(&corpus.recordings(), |recording| {
            recording.cepstra(&self.cepstra)
        })?;
        let frames = self.side_by_side(&each, MAX_BACKGROUND_FRAMES);
        let sized_to_data = (frames.ncols() / FRAMES_PER_COMPONENT)
            .next_power_of_two()
            .clamp(8, MAX_DEFAULT_COMPONENTS);
        let components = self
            .components
            .unwrap_or(sized_to_data.min(frames.ncols() / 2).max(1));
        if frames.ncols() < components {
            return Err(Error::NotEnoughData(format!(
                "a mixture of {components} components needs as many frames of sound, and the recordings have {}",
                frames.ncols()
            )));
        }
        let update = Update {
            relative_variance_floor: self.variance_floor,
            ..Update::default()
        };
        let training = GmmTraining {
            max_iterations: 15,
            update,
            ..GmmTraining::new(components)
        };
        let stage = progress.stage("gmm: background model", training.max_iterations + 1);
        // A fit cannot be stopped between its steps, so a cancellation takes effect after it.
        let (background, _) = training.fit_with_progress(&frames, |_, _| _ = stage.advance())?;
        progress.check().map(|()| background)
    }

    fn adapt(&self, background: &birdsong_hmm::Gmm, corpus: &Corpus) -> Result<GmmModel> {
        let reach = self.transposition_bands as isize;
        // The transposed copies are not independent data, so the relevance factor is multiplied by
        // their number.
        let relevance = self.relevance * (2 * reach + 1) as f64;
        let update = Update {
            weights: self.adapt_weights,
            ..Update::adapt_means(relevance)
        };
        let shifts_of = |class: usize| {
            let mut copies = Vec::new();
            for example in corpus.examples_of(class) {
                for bands in -reach..=reach {
                    copies.push(Arc::new(
                        example
                            .recording()
                            .transposed_cepstra(&self.cepstra, bands)?,
                    ));
                }
            }
            let frames = self.side_by_side(&copies, usize::MAX);
            let adapted = if frames.is_empty() {
                background.clone()
            } else {
                background.adapted(&frames, &update)?
            };
            Ok(shifts(background, &adapted))
        };
        let classes = corpus.classes().len();
        let by_class = parallel::map_indices(classes, shifts_of)?;
        let mut model = GmmModel {
            cepstra: self.cepstra,
            top_components: self.top_components,
            other_birds: self.other_birds,
            background: background.clone(),
            shifts: DMatrix::from_fn(classes, by_class[0].len(), |class, at| {
                by_class[class][at] as f32
            }),
            z_norms: vec![ZNorm::IDENTITY; classes],
        };
        if self.standardise {
            model.z_norms = model.fit_z_norms(corpus)?;
        }
        Ok(model)
    }

    /// The recordings' frames in one matrix, evenly subsampled to at most `most` columns.
    fn side_by_side(&self, each: &[Arc<DMatrix<f64>>], most: usize) -> DMatrix<f64> {
        let step = each
            .iter()
            .map(|frames| frames.ncols())
            .sum::<usize>()
            .div_ceil(most)
            .max(1);
        let rows = self.cepstra.dimensions();
        let columns = each
            .iter()
            .flat_map(|frames| frames.as_slice().chunks(rows))
            .step_by(step);
        let values: Vec<f64> = columns.flatten().copied().collect();
        DMatrix::from_vec(rows, values.len() / rows, values)
    }
}

fn check_top_components(count: usize) -> Result<()> {
    check_range("the number of top components", count, 1..=MAX_COMPONENTS)
}

/// Adaptation keeps the variances v, so the log-ratio of a class's weighted component (w′, m′) to
/// the background's (w, m) is linear in the frame x:
///
/// ```text
/// ln(w′/w) − Σ ((x − m′)² − (x − m)²) / 2v  =  Σ x (m′ − m) / v  +  ln(w′/w) − Σ (m′² − m²) / 2v
/// ```
///
/// Returns a column for each component, with the slopes and then the constant.
fn shifts(background: &birdsong_hmm::Gmm, adapted: &birdsong_hmm::Gmm) -> DMatrix<f64> {
    let slopes = (adapted.means() - background.means()).component_div(background.variances());
    let centring = slopes
        .component_mul(&(adapted.means() + background.means()))
        .row_sum()
        / 2.0;
    let dimensions = slopes.nrows();
    let mut shifts = slopes.insert_row(dimensions, 0.0);
    for (component, (new, old)) in adapted
        .weights()
        .iter()
        .zip(background.weights())
        .enumerate()
    {
        let log = |weight: f64| weight.max(f64::MIN_POSITIVE).ln();
        shifts[(dimensions, component)] = log(*new) - log(*old) - centring[component];
    }
    shifts
}

impl Trainer for Gmm {
    type Recogniser = GmmModel;

    fn train(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<GmmModel> {
        self.adapt(&self.background(corpus, progress)?, corpus)
    }

    /// The background model uses no labels, so the folds share it.
    fn train_with_folds(
        &self,
        corpus: &Corpus,
        folds: &[Fold],
        progress: Progress<'_>,
    ) -> Result<(GmmModel, HeldOutScores)> {
        let background = self.background(corpus, progress)?;
        train_for_each_fold(corpus, folds, |part| self.adapt(&background, part))
    }
}

/// A trained [`Gmm`].
#[derive(Clone, Debug)]
pub struct GmmModel {
    pub(crate) cepstra: Cepstra,
    pub(crate) top_components: usize,
    pub(crate) background: birdsong_hmm::Gmm,
    /// A row for each class, with the [`shifts`] of each component side by side.
    pub(crate) shifts: DMatrix<f32>,
    pub(crate) other_birds: bool,
    /// Each class's z-normalisation, from its scores on the other classes and the background.
    pub(crate) z_norms: Vec<ZNorm>,
}

impl GmmModel {
    pub(crate) fn check(&self) -> Result<()> {
        check_top_components(self.top_components)?;
        let (dimensions, components) = self.background.means().shape();
        ensure(
            dimensions == self.cepstra.dimensions(),
            "the background model does not fit its features",
        )?;
        let shape = (self.z_norms.len(), (dimensions + 1) * components);
        ensure(
            self.shifts.shape() == shape,
            "the shifts do not fit the background model and the classes",
        )
    }

    /// The universal background model.
    pub fn background(&self) -> &birdsong_hmm::Gmm {
        &self.background
    }

    pub(crate) fn classes(&self) -> usize {
        self.shifts.nrows()
    }

    fn fit_z_norms(&self, corpus: &Corpus) -> Result<Vec<ZNorm>> {
        let recordings = corpus.recordings();
        let impostors = Vec::from_iter(even_indices(recordings.len(), MAX_IMPOSTORS));
        let rows = parallel::map(&impostors, |&index| {
            let scores = plain_scores(self, recordings[index], self.classes())?;
            Ok((corpus.class_of(index), scores))
        })?;
        let of_class = |class: usize| {
            let others = rows.iter().filter(|(own, _)| *own != Some(class));
            let scores: Vec<f64> = others.map(|(_, scores)| scores[class]).collect();
            let mut moments = Moments::of(&scores);
            // A few recordings give a poor estimate of the variance, so the prior adds one more
            // score, half a nat from the mean.
            moments.variance += 0.25 / (scores.len() + 1) as f64;
            moments.z_norm().with_min_sigma(MIN_SIGMA)
        };
        Ok((0..self.classes()).map(of_class).collect())
    }

    /// Each class's log-likelihood ratio, summed over `frames`.
    fn log_ratios(&self, frames: &DMatrix<f64>) -> Result<Vec<f64>> {
        let log_likelihoods = self.background.component_log_likelihoods(frames)?;
        let (components, width) = (log_likelihoods.nrows(), frames.nrows() + 1);
        let top = self.top_components.min(components);
        // For each component, the frames in which it is among the top components, and its
        // log-posterior in each.
        let mut chosen = vec![(Vec::new(), Vec::new()); components];
        let mut order = Vec::from_iter(0..components);
        for (frame, scores) in log_likelihoods.as_slice().chunks(components).enumerate() {
            order.select_nth_unstable_by(top - 1, |&one, &other| {
                scores[other].total_cmp(&scores[one])
            });
            let total = order[..top]
                .iter()
                .map(|&component| scores[component])
                .fold(f64::NEG_INFINITY, log_add);
            for &component in &order[..top] {
                chosen[component].0.push(frame);
                chosen[component].1.push(scores[component] - total);
            }
        }
        let extended = frames.clone().cast::<f32>().insert_row(width - 1, 1.0);
        let mut ratios = DMatrix::repeat(self.classes(), frames.ncols(), f64::NEG_INFINITY);
        for (component, (frames, log_posteriors)) in chosen.iter().enumerate() {
            let shifted =
                self.shifts.columns(component * width, width) * extended.select_columns(frames);
            for ((shifts, &frame), log_posterior) in
                shifted.column_iter().zip(frames).zip(log_posteriors)
            {
                ratios.column_mut(frame).zip_apply(&shifts, |ratio, shift| {
                    *ratio = log_add(*ratio, log_posterior + f64::from(shift))
                });
            }
        }
        if self.other_birds {
            ratios.apply(|ratio| *ratio = log_add(*ratio, 0.0) - std::f64::consts::LN_2);
        }
        Ok(ratios.column_sum().data.into())
    }
}

fn log_add(one: f64, other: f64) -> f64 {
    let (larger, gap) = (one.max(other), (one - other).abs());
    // Beyond this gap the smaller term is lost in the rounding of the stored shifts.
    if gap < 16.0 {
        larger + f64::from((1.0 + (-gap as f32).exp()).ln())
    } else {
        larger
    }
}

impl Recogniser for GmmModel {
    fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        let frames = recording.cepstra(&self.cepstra)?;
        let mut means = vec![0.0; self.classes()];
        for first in (0..frames.ncols()).step_by(BLOCK_FRAMES) {
            let block = frames
                .columns(first, BLOCK_FRAMES.min(frames.ncols() - first))
                .into_owned();
            means
                .iter_mut()
                .zip(self.log_ratios(&block)?)
                .for_each(|(mean, sum)| *mean += sum / frames.ncols() as f64);
        }
        let scores = means.into_iter().zip(&self.z_norms);
        Ok(scores
            .map(|(score, z_norm)| z_norm.apply(score).into())
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::augment::synthetic;

    #[test]
    fn scores_equal_the_ratio_of_the_two_whole_mixtures() {
        let (corpus, unseen) = (
            synthetic::corpus(2, 1, 1).unwrap(),
            synthetic::recording(0, 9).unwrap(),
        );
        let settings = Gmm {
            components: Some(8),
            top_components: 8,
            adapt_weights: true,
            ..Gmm::paper()
        };
        let model = settings.train(&corpus, Progress::SILENT).unwrap();
        let frames = &*unseen.cepstra(&settings.cepstra).unwrap();
        for (example, score) in corpus.examples().iter().zip(model.score(&unseen).unwrap()) {
            let own = &*example.recording().cepstra(&settings.cepstra).unwrap();
            let adapted = model
                .background()
                .adapted(own, &Update::adapt_means_and_weights(settings.relevance))
                .unwrap();
            let ratio = adapted.log_likelihood(frames).unwrap()
                - model.background().log_likelihood(frames).unwrap();
            approx::assert_abs_diff_eq!(score.score, ratio / frames.ncols() as f64, epsilon = 1e-3);
        }
    }
}
