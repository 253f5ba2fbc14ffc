//! Every kind of emission as one type, so that the algorithms are compiled once.

use birdsong::hmm::Either::{Added, Earlier};
use birdsong::hmm::nalgebra::DMatrix;
use birdsong::hmm::{
    Categorical, DiagonalGaussians, Distribution, Either, Factor, Family, FullGaussians, LogLinear,
    Mixtures, Product, Regression, Sortable, SphericalGaussians, TiedGaussians, Univariate,
};
use pyo3::prelude::*;

use super::grouped::{Grouped, Unmixed};
use crate::arrays::{Table, Vector, columns, rows};
use crate::error::{Failure, Result, unknown};

/// A lone factor is kept out of a product, which would copy its frames.
pub type AnyEmissions = Either<Unmixed, Mixtures<Either<Unmixed, Grouped>>>;

const FAMILIES: [(&str, Family); 14] = [
    ("poisson", Family::Poisson),
    ("negative_binomial", Family::NegativeBinomial),
    ("zero_inflated_poisson", Family::ZeroInflatedPoisson),
    ("bernoulli", Family::Bernoulli),
    ("binomial", Family::Binomial),
    ("gamma", Family::Gamma),
    ("zero_inflated_gamma", Family::ZeroInflatedGamma),
    ("log_normal", Family::LogNormal),
    ("weibull", Family::Weibull),
    ("beta", Family::Beta),
    ("normal", Family::Normal),
    ("student_t", Family::StudentT),
    ("von_mises", Family::VonMises),
    ("wrapped_cauchy", Family::WrappedCauchy),
];

fn family(name: &str) -> Result<Family> {
    let known = FAMILIES.iter().map(|(name, _)| *name);
    let found = FAMILIES.iter().find(|(own, _)| *own == name);
    found
        .map(|(_, family)| *family)
        .ok_or_else(|| unknown("family", name, known.chain(["categorical", "gaussian"])))
}

#[pyclass(frozen, from_py_object, module = "birdsong._birdsong")]
#[derive(Clone)]
pub struct Emissions(pub AnyEmissions);

impl Emissions {
    fn of(factor: impl Into<Factor>) -> Self {
        Self(Earlier(Earlier(factor.into())))
    }

    fn unmixed(self) -> Result<Unmixed> {
        match self.0 {
            Earlier(unmixed) => Ok(unmixed),
            Added(_) => Err(Failure::value(
                "a mixture cannot be a part of other emissions",
            )),
        }
    }
}

fn factors(unmixed: &Unmixed) -> &[Factor] {
    match unmixed {
        Earlier(factor) => std::slice::from_ref(factor),
        Added(product) => product.factors(),
    }
}

/// The means or probabilities of a factor, and its variances or covariances, state after state.
fn values(factor: &Factor) -> [Vec<f64>; 2] {
    let flat = |matrices: &[DMatrix<f64>]| Vec::from_iter(matrices.iter().flatten().copied());
    let own = |matrix: &DMatrix<f64>| matrix.as_slice().to_vec();
    match factor {
        Factor::DiagonalGaussians(all) => [own(all.means()), own(all.variances())],
        Factor::SphericalGaussians(all) => [own(all.means()), all.variances()],
        Factor::FullGaussians(all) => [own(all.means()), flat(all.covariances())],
        Factor::TiedGaussians(all) => [own(all.means()), own(all.covariance())],
        Factor::Categorical(all) => [all.probabilities().concat(), Vec::new()],
        Factor::Univariate(all) => [all.means(), Vec::new()],
        _ => Default::default(),
    }
}

#[pymethods]
impl Emissions {
    #[new]
    fn from_json(json: &str) -> Result<Self> {
        Ok(Self(serde_json::from_str(json)?))
    }

    fn __getnewargs__(&self) -> Result<(String,)> {
        Ok((serde_json::to_string(&self.0)?,))
    }

    /// `covariances` has a row for each Gaussian, or one row if they are tied.
    #[staticmethod]
    fn gaussian(covariance_type: &str, means: Table<'_>, covariances: Table<'_>) -> Result<Self> {
        let (means, spreads) = (columns(&means)?.into_owned(), columns(&covariances)?);
        let size = means.nrows();
        let square = |row: &[f64]| match row.len() == size * size {
            true => Ok(DMatrix::from_column_slice(size, size, row)),
            false => Err(Failure::value(format!(
                "a covariance must be {size} by {size}"
            ))),
        };
        let squares = || {
            rows(&covariances)?
                .into_iter()
                .map(square)
                .collect::<Result<Vec<_>>>()
        };
        Ok(match covariance_type {
            "diag" => Self::of(DiagonalGaussians::new(means, spreads.into_owned())?),
            "spherical" => Self::of(SphericalGaussians::new(means, covariances.as_slice()?)?),
            "full" => Self::of(FullGaussians::new(means, squares()?)?),
            "tied" => Self::of(TiedGaussians::new(means, square(covariances.as_slice()?)?)?),
            other => {
                return Err(unknown(
                    "covariance_type",
                    other,
                    ["diag", "spherical", "full", "tied"],
                ));
            }
        })
    }

    #[staticmethod]
    fn categorical(probabilities: Table<'_>) -> Result<Self> {
        Ok(Self::of(Categorical::new(&rows(&probabilities)?)?))
    }

    #[staticmethod]
    fn poisson(rates: Vector<'_>) -> Result<Self> {
        let each = rates
            .as_slice()?
            .iter()
            .map(|&rate| Distribution::Poisson { rate });
        Ok(Self::of(Univariate::from_distributions(Vec::from_iter(
            each,
        ))?))
    }

    #[staticmethod]
    fn binomial(trials: f64, count: usize) -> Result<Self> {
        let each = Distribution::Binomial {
            trials,
            probability: 0.5,
        };
        Ok(Self::of(Univariate::from_distributions(vec![each; count])?))
    }

    #[staticmethod]
    fn univariate(name: &str, count: usize) -> Result<Self> {
        Ok(Self::of(Univariate::new(family(name)?, count)?))
    }

    #[staticmethod]
    fn regression(responses: usize, predictors: usize, count: usize) -> Result<Self> {
        Ok(Self::of(Regression::standard(
            responses, predictors, count,
        )?))
    }

    #[staticmethod]
    fn log_linear(name: &str, predictors: usize, offset: bool, count: usize) -> Result<Self> {
        let all = LogLinear::new(family(name)?, predictors, count)?;
        Ok(Self::of(if offset { all.with_offset() } else { all }))
    }

    /// The parts over consecutive columns. With `missing`, NaN stands for a missing value.
    #[staticmethod]
    fn product(parts: Vec<Self>, missing: bool) -> Result<Self> {
        let mut all = Vec::new();
        for part in parts {
            all.extend_from_slice(factors(&part.unmixed()?));
        }
        Ok(match (all.len(), missing) {
            (1, false) => Self::of(all.swap_remove(0)),
            (count, _) => Self(Earlier(Added(
                Product::new(all)?.with_missing((0..count).filter(|_| missing))?,
            ))),
        })
    }

    /// `groups` holds the components of all states together, or those of each state `apart`.
    #[staticmethod]
    fn mixture(groups: Vec<Self>, weights: Table<'_>, apart: bool) -> Result<Self> {
        let mut groups = groups
            .into_iter()
            .map(Self::unmixed)
            .collect::<Result<Vec<_>>>()?;
        let components = match (groups.len(), apart) {
            (1, false) => Earlier(groups.swap_remove(0)),
            _ => Added(Grouped::try_from(groups)?),
        };
        let weights = rows(&weights)?.into_iter().map(<[f64]>::to_vec).collect();
        Ok(Self(Added(Mixtures::new(components, weights)?)))
    }

    fn select(&self, states: Vec<usize>) -> Result<Self> {
        Ok(Self(self.0.select(&states)?))
    }

    /// The [`values`] of every factor, group after group.
    fn values(&self) -> Vec<[Vec<f64>; 2]> {
        let groups = match &self.0 {
            Earlier(unmixed) => std::slice::from_ref(unmixed),
            Added(mixtures) => match mixtures.components() {
                Earlier(unmixed) => std::slice::from_ref(unmixed),
                Added(grouped) => grouped.groups(),
            },
        };
        groups.iter().flat_map(factors).map(values).collect()
    }

    fn weights(&self) -> Vec<Vec<f64>> {
        match &self.0 {
            Earlier(_) => Vec::new(),
            Added(mixtures) => mixtures.weights().to_vec(),
        }
    }
}
