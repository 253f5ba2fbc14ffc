//! Transition matrices that depend on a frame's covariates.

use std::fmt;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use nalgebra::DMatrix;

use crate::view::frame;
use crate::{Error, Frames, ParameterMap, Parameters, Result, check, vector};

/// Each frame has a matrix of states by states.
const MAX_STATES: usize = 2048;

/// A rule that gives the transition matrix into a frame from that frame's covariates.
///
/// With the `serde` feature a logistic rule can be saved. One from [`given`](Self::given) is code,
/// and cannot.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Stored")
)]
pub struct Transitions {
    states: usize,
    covariates: usize,
    rule: Rule,
    /// The coefficients of a logistic rule as matrices of states by states: the intercepts, and
    /// then the slopes of each covariate.
    #[cfg_attr(feature = "serde", serde(skip_serializing))]
    planes: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
enum Rule {
    /// For each state and each other state in turn, an intercept and a slope for each covariate.
    Logistic(Vec<f64>),
    #[cfg_attr(feature = "serde", serde(skip))]
    Given(Function),
}

type Fill = dyn Fn(&[f64], &mut DMatrix<f64>) + Send + Sync;

#[derive(Clone)]
struct Function(Arc<Fill>);

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// How many coefficients a logistic rule has.
fn coefficient_count(states: usize, covariates: usize) -> Result<usize> {
    check::some("states", states)?;
    check::limit("states with varying transitions", states, MAX_STATES)?;
    check::table(states * states, covariates.saturating_add(1))?;
    Ok(states * (states - 1) * (covariates + 1))
}

impl Transitions {
    /// A multinomial logistic rule with all coefficients 0, to be trained: the log-odds of each
    /// switch against staying is an intercept plus a slope times each covariate.
    pub fn logistic(states: usize, covariates: usize) -> Result<Self> {
        let zeros = vec![0.0; coefficient_count(states, covariates)?];
        Self::checked(states, covariates, zeros)
    }

    /// A rule that training leaves alone. `fill` gets a frame's covariates, and sets the probability
    /// of going from each state (row) to each (column) in a matrix of zeros.
    ///
    /// For matrices that are known frame by frame, make the frame's number the covariate.
    pub fn given(
        states: usize,
        covariates: usize,
        fill: impl Fn(&[f64], &mut DMatrix<f64>) + Send + Sync + 'static,
    ) -> Result<Self> {
        coefficient_count(states, covariates)?;
        Ok(Self {
            states,
            covariates,
            rule: Rule::Given(Function(Arc::new(fill))),
            planes: Vec::new(),
        })
    }

    pub(super) fn checked(
        states: usize,
        covariates: usize,
        coefficients: Vec<f64>,
    ) -> Result<Self> {
        check::same(
            "coefficients",
            coefficient_count(states, covariates)?,
            coefficients.len(),
        )?;
        for &value in &coefficients {
            check::range(
                "a coefficient",
                value,
                value.abs() <= 1e100,
                "finite and within ±1e100",
            )?;
        }
        let mut planes = vec![0.0; states * states * (covariates + 1)];
        let cells = (0..states * states).filter(|cell| cell % (states + 1) != 0);
        for (cell, own) in cells.zip(coefficients.chunks_exact(covariates + 1)) {
            let planes = planes.chunks_exact_mut(states * states);
            planes
                .zip(own)
                .for_each(|(plane, &value)| plane[cell] = value);
        }
        Ok(Self {
            states,
            covariates,
            rule: Rule::Logistic(coefficients),
            planes,
        })
    }

    /// How many states there are.
    pub fn state_count(&self) -> usize {
        self.states
    }

    /// How many covariates a frame has.
    pub fn covariate_count(&self) -> usize {
        self.covariates
    }

    /// All the coefficients of a logistic rule.
    pub(super) fn logistic_coefficients(&self) -> Option<&[f64]> {
        match &self.rule {
            Rule::Logistic(coefficients) => Some(coefficients),
            Rule::Given(_) => None,
        }
    }

    pub(super) fn is_logistic(&self) -> bool {
        self.logistic_coefficients().is_some()
    }

    /// Every switch, in the order of the coefficients.
    pub(super) fn switches(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let states = self.states;
        (0..states).flat_map(move |from| {
            (0..states)
                .filter(move |&to| to != from)
                .map(move |to| (from, to))
        })
    }

    /// The position of a switch among [`switches`](Self::switches).
    fn place(&self, from: usize, to: usize) -> Option<usize> {
        let is_switch = from != to && from.max(to) < self.states;
        is_switch.then(|| from * (self.states - 1) + to - usize::from(to > from))
    }

    /// The intercept and the slopes of a switch from one state to another, if the rule is logistic.
    pub fn coefficients(&self, from: usize, to: usize) -> Option<&[f64]> {
        let width = self.covariates + 1;
        Some(&self.logistic_coefficients()?[self.place(from, to)? * width..][..width])
    }

    /// This logistic rule with a new intercept and slopes for one switch.
    pub fn with_coefficients(self, from: usize, to: usize, values: &[f64]) -> Result<Self> {
        check::index("state", from.max(to), self.states)?;
        check::same(
            "coefficients of a switch",
            self.covariates + 1,
            values.len(),
        )?;
        match (self.place(from, to), self.rule) {
            (Some(at), Rule::Logistic(mut all)) => {
                all[at * values.len()..][..values.len()].copy_from_slice(values);
                Self::checked(self.states, self.covariates, all)
            }
            _ => Err(Error::Unsupported(
                "only a switch between two states of a logistic rule has coefficients",
            )),
        }
    }

    /// The same rule, with the states that `order` lists numbered from 0.
    pub(super) fn reordered(&self, order: &[usize]) -> Result<Self> {
        let Rule::Given(Function(fill)) = self.rule.clone() else {
            let own = |(from, to): (usize, usize)| self.coefficients(order[from], order[to]);
            let coefficients = self.switches().filter_map(own).flatten().copied();
            return Self::checked(self.states, self.covariates, coefficients.collect());
        };
        let order = order.to_vec();
        Self::given(self.states, self.covariates, move |covariates, matrix| {
            fill(covariates, matrix);
            if matrix.shape() == (order.len(), order.len()) {
                *matrix = matrix.select_rows(&order).select_columns(&order);
            }
        })
    }

    /// The transition matrix into a frame with these covariates.
    pub fn matrix(&self, covariates: &[f64]) -> Result<DMatrix<f64>> {
        let frame = Frames::from_slice(covariates, covariates.len(), 1);
        check::frames(frame, self.covariates)?;
        let mut logs = vec![0.0; self.states * self.states];
        self.fill_logits(frame, &mut logs)
            .map_err(|(_, cause)| cause)?;
        for row in logs
            .chunks_exact_mut(self.states)
            .filter(|_| self.is_logistic())
        {
            vector::log_normalise(row);
        }
        Ok(DMatrix::from_row_slice(self.states, self.states, &logs).map(f64::exp))
    }

    /// The share of frames in each state if the covariates stayed at these values.
    pub fn stationary_distribution(&self, covariates: &[f64]) -> Result<Vec<f64>> {
        crate::topology::stationary_distribution(&self.matrix(covariates)?)
    }

    /// Writes the logarithms of the matrix of each column of checked covariates, row by row. The
    /// rows of a logistic rule are still to be normalised. An error comes with the number of its
    /// column.
    pub(super) fn fill_logits(
        &self,
        covariates: Frames<'_>,
        logits: &mut [f64],
    ) -> Result<(), (usize, Error)> {
        let cells = self.states * self.states;
        if let Rule::Given(function) = &self.rule {
            return (logits.chunks_exact_mut(cells).enumerate()).try_for_each(|(t, logs)| {
                let filled = function.fill_logs(self.states, frame(&covariates, t), logs);
                filled.map_err(|cause| (t, cause))
            });
        }
        let planes = &self.planes[..];
        dispatch!(Level::new(), _ => unrolled!(states = self.states, up to 8 => {
            add_planes(states * states, planes, &covariates, logits)
        }));
        Ok(())
    }
}

#[inline(always)]
fn add_planes(cells: usize, planes: &[f64], covariates: &Frames<'_>, logits: &mut [f64]) {
    let (intercepts, slopes) = planes.split_at(cells);
    if slopes.is_empty() {
        logits
            .chunks_exact_mut(cells)
            .for_each(|matrix| matrix.copy_from_slice(intercepts));
    }
    for (row, slopes) in slopes.chunks_exact(cells).enumerate() {
        for (t, matrix) in logits.chunks_exact_mut(cells).enumerate() {
            let value = covariates[(row, t)];
            for ((logit, slope), &intercept) in matrix.iter_mut().zip(slopes).zip(intercepts) {
                *logit = if row == 0 { intercept } else { *logit } + slope * value;
            }
        }
    }
}

impl Function {
    fn fill_logs(&self, states: usize, covariates: &[f64], logs: &mut [f64]) -> Result<()> {
        let mut matrix = DMatrix::zeros(states, states);
        self.0(covariates, &mut matrix);
        check::same("rows of transitions", states, matrix.nrows())?;
        check::same("transitions in a row", states, matrix.ncols())?;
        logs.copy_from_slice(matrix.transpose().as_slice());
        logs.chunks_exact(states)
            .try_for_each(check::distribution)?;
        logs.iter_mut().for_each(|cell| *cell = cell.ln());
        Ok(())
    }
}

impl Parameters for Transitions {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let Some(mut coefficients) = self.logistic_coefficients().map(<[f64]>::to_vec) else {
            return Ok(self.clone());
        };
        for ((from, to), own) in self
            .switches()
            .zip(coefficients.chunks_exact_mut(self.covariates + 1))
        {
            own[0] = map.value(format_args!("switch[{from}][{to}].intercept"), own[0]);
            for (covariate, slope) in own[1..].iter_mut().enumerate() {
                *slope = map.value(
                    format_args!("switch[{from}][{to}].slope[{covariate}]"),
                    *slope,
                );
            }
        }
        Self::checked(self.states, self.covariates, coefficients)
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
struct Stored {
    states: usize,
    covariates: usize,
    rule: Rule,
}

#[cfg(feature = "serde")]
impl TryFrom<Stored> for Transitions {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        match stored.rule {
            Rule::Logistic(coefficients) => {
                Self::checked(stored.states, stored.covariates, coefficients)
            }
            Rule::Given(_) => Err(Error::Unsupported("a given rule cannot be loaded")),
        }
    }
}
