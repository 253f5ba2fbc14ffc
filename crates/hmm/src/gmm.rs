//! One Gaussian mixture on its own, such as a universal background model.

use maybe_rayon::prelude::*;
use nalgebra::DMatrix;

use crate::emission::{MAX_COMPONENTS, join};
use crate::parallel::{GRAIN, reduce};
use crate::train::em::{Limits, Proposal, iterate};
use crate::{
    DiagonalAccumulator, DiagonalGaussians, Emissions, Error, Frames, GaussianMixtures, KMeans,
    MixtureAccumulator, Result, Trainable, TrainingReport, Update, check,
};

/// A mixture of diagonal Gaussians.
///
/// ```
/// use birdsong_hmm::{GmmTraining, Update, nalgebra::DMatrix};
///
/// let everyone = DMatrix::from_fn(1, 200, |_, t| (t % 2 * 10) as f64 + (t as f64).sin());
/// let one_singer = DMatrix::from_fn(1, 50, |_, t| 11.0 + (t as f64).sin());
/// let background = GmmTraining::new(2).fit(&everyone)?;
/// let singer = background.adapted(&one_singer, &Update::adapt_means(16.0))?;
/// assert!(singer.log_likelihood(&one_singer)? > background.log_likelihood(&one_singer)?);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "GaussianMixtures")
)]
pub struct Gmm(GaussianMixtures);

impl Gmm {
    /// The most components that a mixture is trained or split to.
    pub const MAX_COMPONENTS: usize = MAX_COMPONENTS;

    /// From weights, and means and variances with a column for each component.
    pub fn new(weights: Vec<f64>, means: DMatrix<f64>, variances: DMatrix<f64>) -> Result<Self> {
        GaussianMixtures::new(DiagonalGaussians::new(means, variances)?, vec![weights]).map(Self)
    }

    /// The components, without their weights.
    pub fn components(&self) -> &DiagonalGaussians {
        self.0.components()
    }

    /// The weight of each component.
    pub fn weights(&self) -> &[f64] {
        &self.0.weights()[0]
    }

    /// The means, a column for each component.
    pub fn means(&self) -> &DMatrix<f64> {
        self.components().means()
    }

    /// The variances, a column for each component.
    pub fn variances(&self) -> &DMatrix<f64> {
        self.components().variances()
    }

    /// The log-likelihood of each frame, using all cores.
    pub fn log_likelihoods<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<Vec<f64>> {
        let frames = frames.into();
        self.0.check(frames)?;
        let mut out = vec![0.0; frames.ncols()];
        out.par_chunks_mut(GRAIN)
            .enumerate()
            .for_each(|(piece, out)| {
                self.0.score(frames.columns(piece * GRAIN, out.len()), out);
            });
        Ok(out)
    }

    /// The total log-likelihood of the frames.
    pub fn log_likelihood<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<f64> {
        let each = self.log_likelihoods(frames)?;
        check::some("frames", each.len())?;
        Ok(each.iter().sum())
    }

    /// The logarithm of each component's weight times its likelihood: a row for each component and
    /// a column for each frame. Pass a long recording a block at a time.
    pub fn component_log_likelihoods<'a>(
        &self,
        frames: impl Into<Frames<'a>>,
    ) -> Result<DMatrix<f64>> {
        let mut scores = self.components().log_likelihoods(frames)?;
        let weights = self.0.log_weights();
        for scores in scores.as_mut_slice().chunks_exact_mut(weights.len()) {
            scores
                .iter_mut()
                .zip(weights)
                .for_each(|(score, weight)| *score += weight);
        }
        Ok(scores)
    }

    /// One entry of [`component_log_likelihoods`](Self::component_log_likelihoods), for scoring
    /// only the components that a background model ranks highest.
    ///
    /// # Panics
    ///
    /// If there is no such component, or the frame has the wrong length.
    pub fn component_log_likelihood(&self, component: usize, frame: &[f64]) -> f64 {
        self.0.log_weights()[component] + self.components().score_one(component, frame)
    }

    /// This mixture after one update on the frames: MAP adaptation, if `options` has a relevance
    /// factor. See [`Update::adapt_means`].
    pub fn adapted<'a>(&self, frames: impl Into<Frames<'a>>, options: &Update) -> Result<Self> {
        let (_, statistics) = self.expect(self.checked(frames.into())?)?;
        let mut adapted = self.clone();
        adapted.0.update(&statistics, options)?;
        Ok(adapted)
    }

    /// Runs EM from the present parameters, with the limits and options in `training`. Its
    /// `components`, `start` and `seed` are not used.
    pub fn train<'a>(
        &mut self,
        frames: impl Into<Frames<'a>>,
        training: &GmmTraining,
    ) -> Result<TrainingReport> {
        let frames = self.checked(frames.into())?;
        self.run(frames, training, training.max_iterations, &mut |_, _| ())
    }

    fn checked<'a>(&self, frames: Frames<'a>) -> Result<Frames<'a>> {
        check::some("frames", frames.ncols())?;
        self.0.check(frames).map(|()| frames)
    }

    fn run(
        &mut self,
        frames: Frames<'_>,
        training: &GmmTraining,
        max_iterations: usize,
        progress: &mut dyn FnMut(usize, f64),
    ) -> Result<TrainingReport> {
        let limits = Limits {
            max_iterations,
            tolerance: training.tolerance,
            frames: frames.ncols(),
            constrained: !training.update.variance_floors.is_empty(),
        };
        let prior = self.0.clone();
        let expect = |gmm: &Self| {
            gmm.expect(frames)
                .inspect(|(total, _)| progress(gmm.weights().len(), *total))
        };
        let maximise = |gmm: &Self, statistics: &_, _| {
            let mut model = gmm.clone();
            let updated = model
                .0
                .update_with_prior(statistics, &training.update, &prior)?;
            let mut proposal = Proposal::exact(model);
            proposal.notes.emissions = updated.report;
            proposal.log_prior_gain = updated.log_prior_gain;
            Ok(proposal)
        };
        iterate(self, &limits, expect, maximise, None, &mut None)
    }

    fn expect(&self, frames: Frames<'_>) -> Result<(f64, MixtureAccumulator<DiagonalAccumulator>)> {
        let (total, statistics) = reduce(
            0..frames.ncols(),
            GRAIN,
            &|piece| {
                let mut statistics = self.0.accumulator();
                let frames = frames.columns(piece.start, piece.len());
                let ones = vec![1.0; piece.len()];
                let total = self.0.accumulate_and_score(&mut statistics, frames, &ones);
                Ok((total, statistics))
            },
            &|all, (total, statistics)| {
                all.0 += total;
                self.0.merge(&mut all.1, statistics)
            },
        )?;
        if !total.is_finite() {
            return Err(Error::Impossible {
                frames: frames.ncols(),
            });
        }
        Ok((total, statistics))
    }
}

impl GaussianMixtures {
    /// Joins mixtures that were trained one by one.
    pub fn from_gmms<'a>(gmms: impl IntoIterator<Item = &'a Gmm>) -> Result<Self> {
        let gmms: Vec<&Gmm> = gmms.into_iter().collect();
        let means = join(gmms.iter().map(|gmm| gmm.means()))?;
        let variances = join(gmms.iter().map(|gmm| gmm.variances()))?;
        Self::new(
            DiagonalGaussians::new(means, variances)?,
            gmms.iter().map(|gmm| gmm.weights().to_vec()).collect(),
        )
    }
}

impl TryFrom<GaussianMixtures> for Gmm {
    type Error = Error;

    fn try_from(mixtures: GaussianMixtures) -> Result<Self> {
        check::same("mixtures", 1, mixtures.count())?;
        Ok(Self(mixtures))
    }
}

/// How a [`Gmm`] gets its first parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum GmmStart {
    /// From the clusters of a short run of k-means.
    #[default]
    KMeans,
    /// From one Gaussian, by doubling the components with a few iterations at each size. Unlike
    /// k-means this does not depend on the units of the dimensions.
    Splitting,
}

/// The settings for fitting a [`Gmm`].
#[derive(Clone, Debug, PartialEq)]
pub struct GmmTraining {
    /// How many components the mixture has.
    pub components: usize,
    /// How it starts. Default: k-means.
    pub start: GmmStart,
    /// The most iterations of EM at full size. Default: 30.
    pub max_iterations: usize,
    /// Stop when an iteration gains less than this many nats per frame. Default: 1e-3.
    pub tolerance: f64,
    /// The seed of the random choices. Default: 0.
    pub seed: u64,
    /// The floors, and which parameters change.
    pub update: Update,
}

impl GmmTraining {
    /// The default settings for this many components.
    pub fn new(components: usize) -> Self {
        Self {
            components,
            start: GmmStart::default(),
            max_iterations: 30,
            tolerance: 1e-3,
            seed: 0,
            update: Update::default(),
        }
    }

    /// Fits a mixture, using all cores. There must be at least as many frames as components.
    pub fn fit<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<Gmm> {
        Ok(self.fit_with_progress(frames, |_, _| ())?.0)
    }

    /// As [`fit`](Self::fit), with a report. In each iteration `progress` gets the number of
    /// components so far and the total log-likelihood.
    pub fn fit_with_progress<'a>(
        &self,
        frames: impl Into<Frames<'a>>,
        mut progress: impl FnMut(usize, f64),
    ) -> Result<(Gmm, TrainingReport)> {
        let frames = frames.into();
        check::some("components", self.components)?;
        check::limit("components in a mixture", self.components, MAX_COMPONENTS)?;
        check::enough_frames("the number of components", self.components, frames)?;
        self.update.check(1, frames.nrows())?;
        let mut gmm = match self.start {
            GmmStart::KMeans => self.start_from_kmeans(frames)?,
            GmmStart::Splitting => self.start_by_splitting(frames, &mut progress)?,
        };
        let report = gmm.run(frames, self, self.max_iterations, &mut progress)?;
        Ok((gmm, report))
    }

    fn start_from_kmeans(&self, frames: Frames<'_>) -> Result<Gmm> {
        let kmeans = KMeans {
            max_iterations: 8,
            seed: self.seed,
            ..KMeans::new(self.components)
        };
        let (clusters, counts) = DiagonalGaussians::clusters(&kmeans, frames)?;
        // An update does not raise a variance that is already below the relative floor, so the
        // start must meet it.
        let overall = DiagonalGaussians::single(frames)?;
        let variances = clusters
            .variances()
            .map_with_location(|dimension, _, variance| {
                variance.max(self.update.relative_variance_floor * overall.variances()[dimension])
            });
        let total = (frames.ncols() + self.components) as f64;
        Gmm::new(
            counts.iter().map(|count| (count + 1.0) / total).collect(),
            clusters.means().clone(),
            variances,
        )
    }

    fn start_by_splitting(
        &self,
        frames: Frames<'_>,
        progress: &mut dyn FnMut(usize, f64),
    ) -> Result<Gmm> {
        let single = DiagonalGaussians::single(frames)?;
        let mut gmm = Gmm(GaussianMixtures::singletons(single)?);
        // The two halves of a split separate slowly at first, which must not pass for convergence.
        let no_tolerance = Self {
            tolerance: 0.0,
            ..self.clone()
        };
        while gmm.weights().len() < self.components {
            let size = (2 * gmm.weights().len()).min(self.components);
            gmm = Gmm(gmm.0.split(size, self.seed.wrapping_add(size as u64))?);
            // Small mixtures get more iterations, since they are cheap and shape all the later
            // ones.
            gmm.run(frames, &no_tolerance, (256 / size).clamp(4, 32), progress)?;
        }
        Ok(gmm)
    }
}
