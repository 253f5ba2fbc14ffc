//! How long a visit to a state lasts.

use birdsong::duration::{self, Family, Shape, Sigma};
use birdsong::hmm;
use pyo3::prelude::*;

use crate::error::{Result, unknown};

const KINDS: [&str; 9] = [
    "geometric",
    "poisson",
    "negative_binomial",
    "gamma",
    "log_normal",
    "gaussian",
    "csdm",
    "extended_csdm",
    "ferguson",
];

#[pyclass(frozen, from_py_object, module = "birdsong._birdsong")]
#[derive(Clone)]
pub struct Duration(pub duration::Duration);

#[pymethods]
impl Duration {
    #[new]
    fn from_json(json: &str) -> Result<Self> {
        Ok(Self(serde_json::from_str(json)?))
    }

    fn __getnewargs__(&self) -> Result<(String,)> {
        Ok((serde_json::to_string(&self.0)?,))
    }

    #[staticmethod]
    fn of_kind(kind: &str, mean: f64, sigma: f64) -> Result<Self> {
        use duration::Duration as Of;
        let sigma = Sigma(sigma);
        Ok(Self(match kind {
            "geometric" => Of::self_loop(mean)?,
            "poisson" => Of::poisson(mean)?,
            "negative_binomial" => Of::negative_binomial(mean, sigma)?,
            "gamma" => Of::gamma(mean, sigma)?,
            "log_normal" => Of::log_normal(mean, sigma)?,
            "gaussian" => Of::gaussian(mean, sigma)?,
            "csdm" => Of::csdm(mean, sigma)?,
            // A visit of zero frames would look like a transition that skips the state.
            "extended_csdm" => Of::nearest(Family::ExtendedCsdm, mean, sigma)?.without_skip(),
            _ => return Err(unknown("duration", kind, KINDS)),
        }))
    }

    /// The first of the `weights` is for a length of one frame.
    #[staticmethod]
    fn of_pmf(mut weights: Vec<f64>, tail_loop: f64) -> Result<Self> {
        weights.insert(0, 0.0);
        Ok(Self(duration::Duration::ferguson(&weights, tail_loop)?))
    }

    fn kind(&self) -> &'static str {
        match self.0.shape() {
            Shape::SelfLoop { .. } => "geometric",
            Shape::Gaussian { .. } => "gaussian",
            Shape::Csdm { .. } => "csdm",
            Shape::ExtendedCsdm { .. } => "extended_csdm",
            Shape::Parametric { distribution, .. } => match distribution.family() {
                hmm::Family::Poisson => "poisson",
                hmm::Family::NegativeBinomial => "negative_binomial",
                hmm::Family::Gamma => "gamma",
                _ => "log_normal",
            },
            _ => "ferguson",
        }
    }

    fn mean(&self) -> f64 {
        self.0.mean()
    }

    fn sigma(&self) -> f64 {
        self.0.sigma()
    }

    fn pmf(&self, frames: Vec<usize>) -> Vec<f64> {
        frames
            .into_iter()
            .map(|frames| self.0.pmf(frames))
            .collect()
    }
}
