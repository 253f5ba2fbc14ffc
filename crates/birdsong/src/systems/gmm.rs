//! The GMM-UBM system of Graciarena et al., §5.1.

use birdsong_hmm::{GmmTraining, Update};
use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::error::check_range;
use crate::recogniser::score_examples;
use crate::{
    Cepstra, ClassScore, Corpus, Error, HeldOutScores, Progress, Recogniser, Recording, Result,
    Trainer,
};

const MOST_COMPONENTS: usize = 2048;
/// By default a component has about this many frames to learn from.
const FRAMES_PER_COMPONENT: usize = 400;
/// More frames than this add time to the background model's training, and no accuracy.
const MOST_BACKGROUND_FRAMES: usize = 500_000;
const BLOCK_FRAMES: usize = 2048;

/// A Gaussian mixture of all birds' cepstra, adapted to each class by MAP. A recording's score is
/// its mean log-likelihood ratio between the two.
#[derive(Clone, Debug, PartialEq)]
pub struct Gmm {
    /// The features.
    pub cepstra: Cepstra,
    /// The size of the background model, up to 2048. By default it follows the amount of sound.
    pub components: Option<usize>,
    /// The background model counts as this many frames of each component of a class.
    pub relevance: f64,
    /// Whether the weights are adapted as well as the means.
    pub adapt_weights: bool,
    /// Each frame is scored on this many of the background model's best components.
    pub top_components: usize,
}

impl Default for Gmm {
    fn default() -> Self {
        Self {
            cepstra: Cepstra::default(),
            components: None,
            relevance: 16.0,
            adapt_weights: true,
            top_components: 5,
        }
    }
}

impl Gmm {
    /// The paper's settings: its front end, 2048 components, and only the means adapted.
    pub fn paper() -> Self {
        Self {
            cepstra: Cepstra::paper(),
            components: Some(MOST_COMPONENTS),
            adapt_weights: false,
            ..Self::default()
        }
    }

    fn background(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<birdsong_hmm::Gmm> {
        check_range(
            "the number of components",
            self.components.unwrap_or(1),
            1..=MOST_COMPONENTS,
        )?;
        check_range(
            "the number of top components",
            self.top_components,
            1..=MOST_COMPONENTS,
        )?;
        let frames = self.frames_of(&corpus.recordings(), MOST_BACKGROUND_FRAMES)?;
        let sized_to_data = (frames.ncols() / FRAMES_PER_COMPONENT)
            .next_power_of_two()
            .clamp(8, MOST_COMPONENTS);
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
            relative_variance_floor: 1e-2,
            ..Update::default()
        };
        let training = GmmTraining {
            max_iterations: 15,
            update,
            ..GmmTraining::new(components)
        };
        let stage = progress.stage("gmm: background model", training.max_iterations + 1);
        Ok(training
            .fit_with_progress(&frames, |_, _| stage.advance())?
            .0)
    }

    fn adapt(&self, background: &birdsong_hmm::Gmm, corpus: &Corpus) -> Result<GmmModel> {
        let update = Update {
            weights: self.adapt_weights,
            ..Update::adapt_means(self.relevance)
        };
        let shifts_of = |class: usize| {
            let recordings: Vec<_> = corpus
                .examples_of(class)
                .map(|example| example.recording())
                .collect();
            let frames = self.frames_of(&recordings, usize::MAX)?;
            let adapted = if frames.is_empty() {
                background.clone()
            } else {
                background.adapted(&frames, &update)?
            };
            Ok(shifts(background, &adapted))
        };
        let by_class = (0..corpus.classes().len())
            .into_par_iter()
            .map(shifts_of)
            .collect::<Result<Vec<_>>>()?;
        let width = self.cepstra.dimensions() + 1;
        let shifts = DMatrix::from_fn(
            by_class.len(),
            width * background.weights().len(),
            |class, at| by_class[class][at] as f32,
        );
        Ok(GmmModel(Parts {
            cepstra: self.cepstra,
            top_components: self.top_components,
            background: background.clone(),
            shifts,
        }))
    }

    /// The recordings' frames side by side, evenly thinned to `most`.
    fn frames_of(&self, recordings: &[&Recording], most: usize) -> Result<DMatrix<f64>> {
        let each = recordings
            .par_iter()
            .map(|recording| recording.cepstra(&self.cepstra))
            .collect::<Result<Vec<_>>>()?;
        let step = each
            .iter()
            .map(|active| active.frames.ncols())
            .sum::<usize>()
            .div_ceil(most)
            .max(1);
        let rows = self.cepstra.dimensions();
        let columns = each
            .iter()
            .flat_map(|active| active.frames.as_slice().chunks(rows))
            .step_by(step);
        let values: Vec<f64> = columns.flatten().copied().collect();
        Ok(DMatrix::from_vec(rows, values.len() / rows, values))
    }
}

/// Adaptation keeps the variances v, so the log-ratio of a class's weighted component (w′, m′) to
/// the background's (w, m) is linear in the frame x:
///
/// ```text
/// ln(w′/w) − Σ ((x − m′)² − (x − m)²) / 2v  =  Σ x (m′ − m) / v  +  ln(w′/w) − Σ (m′² − m²) / 2v
/// ```
///
/// A column for each component: the slopes, and then the constant.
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

    /// The background model knows no classes, so the folds share it.
    fn train_with_folds(
        &self,
        corpus: &Corpus,
        folds: &[Vec<usize>],
        progress: Progress<'_>,
    ) -> Result<(GmmModel, HeldOutScores)> {
        let background = self.background(corpus, progress)?;
        let mut held_out = Vec::new();
        for fold in folds {
            held_out.extend(score_examples(
                &self.adapt(&background, &corpus.without(fold)?)?,
                corpus,
                fold,
            )?);
        }
        Ok((self.adapt(&background, corpus)?, held_out))
    }
}

/// A trained [`Gmm`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Parts")]
pub struct GmmModel(Parts);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Parts {
    cepstra: Cepstra,
    top_components: usize,
    background: birdsong_hmm::Gmm,
    /// A row for each class, with the [`shifts`] of each component side by side.
    #[serde(with = "crate::stored_matrix")]
    shifts: DMatrix<f32>,
}

impl TryFrom<Parts> for GmmModel {
    type Error = Error;

    fn try_from(parts: Parts) -> Result<Self> {
        parts.cepstra.check()?;
        let (dimensions, components) = parts.background.means().shape();
        let fits = dimensions == parts.cepstra.dimensions()
            && parts.shifts.ncols() == (dimensions + 1) * components;
        if !fits || parts.top_components == 0 {
            return Err(Error::other(
                "the parts of a mixture model do not fit together",
            ));
        }
        Ok(Self(parts))
    }
}

impl GmmModel {
    /// The universal background model.
    pub fn background(&self) -> &birdsong_hmm::Gmm {
        &self.0.background
    }

    pub(crate) fn classes(&self) -> usize {
        self.0.shifts.nrows()
    }

    /// Each class's log-likelihood ratio, summed over `frames`.
    fn log_ratios(&self, frames: &DMatrix<f64>) -> Result<Vec<f64>> {
        let log_likelihoods = self.0.background.component_log_likelihoods(frames)?;
        let (components, width) = (log_likelihoods.nrows(), frames.nrows() + 1);
        let top = self.0.top_components.min(components);
        // For each component, the frames that rank it high and its log-posterior in them.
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
                self.0.shifts.columns(component * width, width) * extended.select_columns(frames);
            for ((shifts, &frame), log_posterior) in
                shifted.column_iter().zip(frames).zip(log_posteriors)
            {
                ratios.column_mut(frame).zip_apply(&shifts, |ratio, shift| {
                    *ratio = log_add(*ratio, log_posterior + f64::from(shift))
                });
            }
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
        let frames = &recording.cepstra(&self.0.cepstra)?.frames;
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
        Ok(means.into_iter().map(ClassScore::from).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::synthetic;

    #[test]
    fn scores_equal_the_ratio_of_the_two_whole_mixtures() {
        let (corpus, unseen) = (
            synthetic::corpus(2, 1, 1).unwrap(),
            synthetic::recording(0, 9).unwrap(),
        );
        let settings = Gmm {
            components: Some(8),
            top_components: 8,
            ..Gmm::default()
        };
        let model = settings.train(&corpus, Progress::SILENT).unwrap();
        let frames = &unseen.cepstra(&settings.cepstra).unwrap().frames;
        for (example, score) in corpus.examples().iter().zip(model.score(&unseen).unwrap()) {
            let own = &example
                .recording()
                .cepstra(&settings.cepstra)
                .unwrap()
                .frames;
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
