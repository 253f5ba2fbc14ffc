//! The Rust side of `benches/peers/fits.py`: a default `fit` to data drawn from a random model.
//!
//! Usage: `fits` lists the cases, and `fits CASE SEED [CSV]` runs one on one thread. It prints the
//! seconds, the log-likelihood reached and that of the true model, and writes the frames to `CSV`.

use std::error::Error;

use birdsong_benches::{least_time, use_one_thread};
use birdsong_duration::{Duration, Hsmm, SegmentModel, Sigma};
use birdsong_hmm::{
    Categorical, DiagonalGaussians, Distribution, Fitting, FullGaussians, Hmm, LogLinear, Mixtures,
    Parameters, Product, Regression, Sample, SphericalGaussians, TiedGaussians, Topology,
    Trainable, Transitions, Univariate, VaryingHmm,
};
use nalgebra::DMatrix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const CASES: &str = "gaussian gaussian-4 gaussian-32 crowded-32 levels-32 poisson categorical full tied spherical \
    mixture regression negative-binomial bernoulli gamma zero-inflated-gamma log-normal normal \
    student-t von-mises binomial beta weibull wrapped-cauchy zero-inflated-poisson log-linear \
    product covariate surplus short hsmm-short hsmm-poisson hsmm-gamma hsmm-cut-off \
    hsmm-negative-binomial hsmm-log-normal hsmm-self-loop hsmm-pmf hsmm-gaussian hsmm-csdm \
    hsmm-extended-csdm";

struct Bench {
    rng: Xoshiro256PlusPlus,
    csv: Option<String>,
}

impl Bench {
    fn uniform(&mut self, rows: usize, columns: usize, low: f64, high: f64) -> DMatrix<f64> {
        DMatrix::from_fn(rows, columns, |_, _| self.rng.random_range(low..high))
    }

    /// Random rows of probabilities, each with an extra mass of `own` on the diagonal.
    fn rows(&mut self, count: usize, own: f64) -> Vec<Vec<f64>> {
        let draws = self.uniform(count, count, 0.1, 1.0);
        let share = |from: usize, to: usize| {
            (1.0 - own) * draws[(from, to)] / draws.row(from).sum() + own * f64::from(from == to)
        };
        Vec::from_iter((0..count).map(|from| (0..count).map(|to| share(from, to)).collect()))
    }

    /// Gaussians whose means lie a few σ apart.
    fn gaussians(&mut self, dimensions: usize, count: usize) -> Outcome<DiagonalGaussians> {
        let mut means = self.uniform(dimensions, count, -2.0, 2.0);
        if dimensions == 1 {
            means = means.map_with_location(|_, state, mean| 2.5 * state as f64 + mean / 5.0);
        }
        let variances = self.uniform(dimensions, count, 0.5, 1.5);
        Ok(DiagonalGaussians::new(means, variances)?)
    }

    fn correlated(&mut self, dimensions: usize, count: usize) -> Outcome<FullGaussians> {
        let covariance = |_| {
            let root = self.uniform(dimensions, dimensions, -0.6, 0.6);
            &root * root.transpose() + DMatrix::identity(dimensions, dimensions) / 2.0
        };
        let covariances = (0..count).map(covariance).collect();
        let means = self.uniform(dimensions, count, -1.0, 1.0);
        Ok(FullGaussians::new(means, covariances)?)
    }

    fn report(&self, data: &[DMatrix<f64>], truth: f64, fit: impl Fn() -> Outcome<f64>) -> Outcome {
        let (mut seconds, reached) = least_time(1, &fit)?;
        if seconds < 0.1 {
            seconds = least_time(3, &fit)?.0;
        }
        println!("{seconds} {reached} {truth}");
        let Some(path) = &self.csv else { return Ok(()) };
        let mut text = String::new();
        for (number, frames) in data.iter().enumerate() {
            for frame in frames.column_iter() {
                let values = frame.iter().map(|value| format!(",{value}"));
                text += &format!("{number}{}\n", String::from_iter(values));
            }
        }
        Ok(std::fs::write(path, text)?)
    }

    /// Fits a plain HMM to a sample from the emissions `truth`, starting from `blank`. With `zero`,
    /// the first state never leads to the last, and the fitted model knows that.
    fn plain<E>(&mut self, truth: E, blank: E, frames: usize, zero: bool) -> Outcome
    where
        E: Trainable + Sample + Parameters + Clone + Send,
    {
        let topology = |mut rows: Vec<Vec<f64>>| {
            let count = rows.len();
            if zero {
                rows[0][0] += std::mem::take(&mut rows[0][count - 1]);
            }
            Topology::from_rows(&vec![1.0 / count as f64; count], &rows)
        };
        let truth = Hmm::new(topology(self.rows(truth.count(), 0.8))?, truth)?;
        let even = vec![vec![1.0 / blank.count() as f64; blank.count()]; blank.count()];
        let blank = Hmm::new(topology(even)?, blank)?;
        let data = [truth.sample(frames, self.rng.random())?.0];
        self.report(&data, truth.log_likelihood(&data[0])?, || {
            Ok(blank.fit(&data, &Fitting::default())?.log_likelihood)
        })
    }

    fn diagonal(&mut self, dimensions: usize, count: usize, frames: usize, zero: bool) -> Outcome {
        let truth = self.gaussians(dimensions, count)?;
        let blank = DiagonalGaussians::standard(dimensions, count)?;
        self.plain(truth, blank, frames, zero)
    }

    /// The true and the blank emissions of three states, each made from a level near 1, 2 or 3.
    fn levels(&mut self, member: fn(f64) -> Distribution) -> Outcome<[Univariate; 2]> {
        let members = [1.0, 2.0, 3.0].map(|level| member(level + self.rng.random_range(-0.1..0.1)));
        let blank = match members[0] {
            Distribution::Binomial { .. } => Univariate::from_distributions([members[0]; 3])?,
            other => Univariate::new(other.family(), 3)?,
        };
        Ok([Univariate::from_distributions(members)?, blank])
    }

    fn family(&mut self, frames: usize, member: fn(f64) -> Distribution) -> Outcome {
        let [truth, blank] = self.levels(member)?;
        self.plain(truth, blank, frames, false)
    }

    fn covariate(&mut self) -> Outcome {
        let (blank, mut rule) = (Transitions::logistic(3, 1)?, Transitions::logistic(3, 1)?);
        for (from, to) in [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)] {
            let coefficients = [-2.5, self.rng.random_range(-1.0..1.0)];
            rule = rule.with_coefficients(from, to, &coefficients)?;
        }
        let truth = VaryingHmm::new(rule, self.gaussians(1, 3)?)?;
        let covariates = self.uniform(1, 20_000, -2.0, 2.0);
        let data = [truth.sample(&covariates, self.rng.random())?.0];
        let blank = VaryingHmm::new(blank, DiagonalGaussians::standard(1, 3)?)?;
        self.report(&data, truth.log_likelihood(&data[0])?, || {
            Ok(blank.fit(&data, &Fitting::default())?.log_likelihood)
        })
    }

    /// Poisson regressions on one predictor.
    fn log_linear(&mut self) -> Outcome {
        let blank = Hmm::ergodic(LogLinear::new(birdsong_hmm::Family::Poisson, 1, 3)?)?;
        let values = [
            ("intercept[1]", 1.5),
            ("intercept[2]", 2.5),
            ("slope[*][0]", 0.4),
        ];
        let stays = (0..3).map(|state| (format!("transition[{state}][{state}]"), 0.85));
        let truth = blank.with_parameters(values)?.with_parameters(stays)?;
        let chain = Hmm::new(truth.topology().clone(), DiagonalGaussians::standard(2, 3)?)?;
        let (mut frames, states) = chain.sample(20_000, self.rng.random())?;
        for (frame, state) in frames.as_mut_slice().chunks_mut(2).zip(states) {
            truth
                .emissions()
                .sample(state.index(), &mut self.rng, frame);
        }
        let data = [frames];
        self.report(&data, truth.log_likelihood(&data[0])?, || {
            Ok(blank.fit(&data, &Fitting::default())?.log_likelihood)
        })
    }

    /// Three segments of about 10, 20 and 40 frames, in `count` sequences of `frames`.
    fn semi_markov(
        &mut self,
        [count, frames]: [usize; 2],
        duration: fn(f64) -> birdsong_duration::Result<Duration>,
    ) -> Outcome {
        let means = [10.0, 20.0, 40.0].map(|mean| mean * self.rng.random_range(0.9..1.1));
        let durations = [
            duration(means[0])?,
            duration(means[1])?,
            duration(means[2])?,
        ];
        let truth = Hsmm::new(SegmentModel::ergodic(durations)?, self.gaussians(1, 3)?)?;
        let (mut data, mut log_likelihood) = (Vec::new(), 0.0);
        for index in 0..count {
            data.push(truth.sample(frames, self.rng.random())?.0);
            log_likelihood += truth.log_likelihood(&data[index])?;
        }
        let visits = SegmentModel::ergodic(vec![duration(20.0)?; 3])?;
        let blank = Hsmm::new(visits, DiagonalGaussians::standard(1, 3)?)?;
        self.report(&data, log_likelihood, || {
            Ok(blank.fit(&data, &Fitting::default())?.log_likelihood)
        })
    }

    #[rustfmt::skip]
    fn run(&mut self, case: &str) -> Outcome {
        use Distribution::*;
        const FRAMES: usize = 20_000;
        const VISITS: [usize; 2] = [1, 5000];
        let gamma = |x: f64| Gamma { mean: x * x, shape: 4.0 };
        let angle = |x: f64| VonMises { mean: 2.0 * x - 4.0, concentration: 1.0 + x };
        match case {
            "gaussian" => self.diagonal(1, 2, FRAMES, false),
            "short" => self.diagonal(1, 3, 500, false),
            "gaussian-4" => self.diagonal(1, 4, 100_000, true),
            "gaussian-32" => self.diagonal(8, 32, FRAMES, true),
            "crowded-32" => self.diagonal(4, 32, FRAMES, true),
            "levels-32" => self.diagonal(1, 32, FRAMES, true),
            "surplus" => {
                let truth = self.gaussians(1, 2)?;
                self.plain(truth, DiagonalGaussians::standard(1, 4)?, FRAMES, false)
            }
            "categorical" => {
                let truth = Categorical::new(&self.rows(4, 0.5))?;
                self.plain(truth, Categorical::new(&[[0.25; 4]; 4])?, 1_000_000, false)
            }
            "full" => {
                let truth = self.correlated(10, 5)?;
                self.plain(truth, FullGaussians::standard(10, 5)?, 100_000, false)
            }
            "tied" => {
                let covariance = self.correlated(4, 1)?.covariances()[0].clone();
                let truth = TiedGaussians::new(self.uniform(4, 3, -2.0, 2.0), covariance)?;
                self.plain(truth, TiedGaussians::standard(4, 3)?, FRAMES, false)
            }
            "spherical" => {
                let truth = SphericalGaussians::new(self.uniform(4, 3, -2.0, 2.0), &[0.7, 1.0, 1.4])?;
                self.plain(truth, SphericalGaussians::standard(4, 3)?, FRAMES, false)
            }
            "mixture" => {
                let mixed = |components| Mixtures::new(components, vec![vec![0.5; 2]; 3]);
                let truth = mixed(self.gaussians(4, 6)?)?;
                self.plain(truth, mixed(DiagonalGaussians::standard(4, 6)?)?, FRAMES, false)
            }
            "regression" => {
                let slopes = [-0.5, 0.2, 0.8].map(|slope| DMatrix::repeat(1, 1, slope));
                let truth = Regression::new(self.correlated(1, 3)?, slopes.into())?;
                self.plain(truth.into_autoregressive()?, Regression::autoregressive(1, 1, 3)?, FRAMES, false)
            }
            "poisson" => self.family(100_000, |x| Poisson { rate: 2.0 * x * x }),
            "negative-binomial" => self.family(FRAMES, |x| NegativeBinomial { mean: 3.0 * x * x, size: 8.0 }),
            "bernoulli" => self.family(FRAMES, |x| Bernoulli { probability: 0.4 * x - 0.3 }),
            "gamma" => self.family(FRAMES, gamma),
            "zero-inflated-gamma" => self.family(FRAMES, |x| ZeroInflatedGamma { zero_mass: 0.1 / x, mean: x * x, shape: 4.0 }),
            "log-normal" => self.family(FRAMES, |x| LogNormal { log_mean: x, log_sigma: 0.4 }),
            "normal" => self.family(FRAMES, |x| Normal { mean: x, sigma: 0.4 }),
            "student-t" => self.family(FRAMES, |x| StudentT { location: x, scale: 0.3, degrees_of_freedom: 4.0 }),
            "von-mises" => self.family(FRAMES, angle),
            "binomial" => self.family(FRAMES, |x| Binomial { trials: 12.0, probability: 0.3 * x - 0.15 }),
            "beta" => self.family(FRAMES, |x| Beta { mean: 0.3 * x - 0.1, precision: 12.0 }),
            "weibull" => self.family(FRAMES, |x| Weibull { scale: x * x, shape: 2.5 }),
            "wrapped-cauchy" => self.family(FRAMES, |x| WrappedCauchy { mean: 2.0 * x - 4.0, concentration: 0.7 }),
            "zero-inflated-poisson" => self.family(FRAMES, |x| ZeroInflatedPoisson { zero_mass: 0.2 / x, rate: 2.0 * x * x }),
            "log-linear" => self.log_linear(),
            "product" => {
                let ([steps, blank_steps], [turns, blank_turns]) = (self.levels(gamma)?, self.levels(angle)?);
                self.plain(Product::new([steps, turns])?, Product::new([blank_steps, blank_turns])?, FRAMES, false)
            }
            "covariate" => self.covariate(),
            "hsmm-poisson" => self.semi_markov([1, FRAMES], Duration::poisson),
            "hsmm-cut-off" => self.semi_markov([200, 80], Duration::poisson),
            "hsmm-gamma" => self.semi_markov(VISITS, |mean| Duration::gamma(mean, Sigma(0.4 * mean))),
            "hsmm-short" => self.semi_markov([1, 1000], |mean| Duration::gamma(mean, Sigma(0.4 * mean))),
            "hsmm-negative-binomial" => self.semi_markov(VISITS, |mean| Duration::negative_binomial(mean, Sigma(0.5 * mean))),
            "hsmm-log-normal" => self.semi_markov(VISITS, |mean| Duration::log_normal(mean, Sigma(0.3 * mean))),
            "hsmm-self-loop" => self.semi_markov(VISITS, Duration::self_loop),
            "hsmm-pmf" => self.semi_markov(VISITS, |mean| {
                let weights = (0..=80).map(f64::from).map(|k| k * (-2.0 * k / mean).exp());
                Duration::ferguson(&Vec::from_iter(weights), 0.0)
            }),
            "hsmm-gaussian" => self.semi_markov(VISITS, |mean| Duration::gaussian(mean, Sigma(0.25 * mean))),
            "hsmm-csdm" => self.semi_markov(VISITS, |mean| Duration::csdm(mean, Sigma(0.3 * mean))),
            "hsmm-extended-csdm" => self.semi_markov(VISITS, |mean| {
                let family = birdsong_duration::Family::ExtendedCsdm;
                Ok(Duration::nearest(family, mean, Sigma(0.3 * mean))?.without_skip())
            }),
            _ => Err(format!("the cases are {CASES}").into()),
        }
    }
}

fn main() -> Outcome {
    use_one_thread()?;
    let mut arguments = std::env::args().skip(1);
    let (Some(case), Some(seed)) = (arguments.next(), arguments.next()) else {
        println!("{CASES}");
        return Ok(());
    };
    let rng = Xoshiro256PlusPlus::seed_from_u64(seed.parse()?);
    let csv = arguments.next();
    Bench { rng, csv }.run(&case)
}
