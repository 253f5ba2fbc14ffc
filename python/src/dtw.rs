//! Time warping by squared differences. The distances that are returned are square roots.

use birdsong::stringmatch::dtw::{self, Constraint, squared};
use numpy::{PyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{NewTable, NewVector, Table, Vector, new_table, row_major};
use crate::error::{Failure, Result};
use crate::work::{Callback, Watch};

/// The radius of a band, and whether the tempo is held within a factor of two.
type Limits = (Option<usize>, bool);

fn constraint((radius, factor_of_two): Limits) -> Result<Constraint> {
    match (radius, factor_of_two) {
        (None, false) => Ok(Constraint::Unconstrained),
        (None, true) => Ok(Constraint::FactorOfTwo),
        (Some(radius), false) => Ok(Constraint::WidenedBand(radius)),
        (Some(_), true) => Err(Failure::value("give radius or factor_of_two, not both")),
    }
}

/// The values of each series, and how many of them make an item.
fn values<'a>(series: &[&'a Table<'_>]) -> Result<(Vec<&'a [f64]>, usize)> {
    let width = series.first().map_or(1, |first| first.shape()[1]);
    let own = |(index, table): (usize, &&'a Table<'_>)| match row_major(table)? {
        (values, own) if own == width => Ok(values),
        (_, own) => Err(Failure::value(format!(
            "series {index} has {own} columns, but series 0 has {width}"
        ))),
    };
    let values: Result<_> = series.iter().enumerate().map(own).collect();
    Ok((values?, width))
}

/// Evaluates `$body` with the series as slices of items, and the cost of a pair of items. Single
/// numbers have a form of their own, which the compiler can vectorise.
macro_rules! with_items {
    ($values:ident, $width:ident, $watch:ident, |$series:ident, $cost:ident| $body:expr) => {
        if $width == 1 {
            let ($series, $cost) = (&$values, squared::<f64>);
            $body
        } else {
            let rows = ($values.iter()).map(|one| Vec::from_iter(one.chunks_exact($width)));
            let rows = Vec::from_iter(rows);
            let $series = &Vec::from_iter(rows.iter().map(Vec::as_slice));
            let $cost = |x: &&[f64], y: &&[f64]| {
                $watch.check();
                x.iter().zip(*y).map(|(x, y)| squared(x, y)).sum::<f64>()
            };
            $body
        }
    };
}

fn steps(pair: &[&[f64]]) -> usize {
    pair[0].len().saturating_mul(pair[1].len())
}

#[pyfunction]
fn dtw_distance(
    py: Python<'_>,
    first: Table<'_>,
    second: Table<'_>,
    limits: Limits,
) -> Result<f64> {
    let ((pair, width), limits) = (values(&[&first, &second])?, constraint(limits)?);
    let watch = Watch::default();
    watch.run_sized(py, steps(&pair), || {
        let found = with_items!(pair, width, watch, |pair, cost| {
            dtw::distance(pair[0], pair[1], limits, cost)
        });
        Ok(found?.sqrt())
    })
}

#[pyfunction]
fn dtw_align(
    py: Python<'_>,
    first: Table<'_>,
    second: Table<'_>,
    limits: Limits,
) -> Result<(f64, Vec<(usize, usize)>)> {
    let ((pair, width), limits) = (values(&[&first, &second])?, constraint(limits)?);
    let watch = Watch::default();
    watch.run_sized(py, steps(&pair), || {
        let found = with_items!(pair, width, watch, |pair, cost| {
            dtw::align(pair[0], pair[1], limits, cost)
        })?;
        Ok((found.distance.sqrt(), found.path))
    })
}

#[pyfunction]
fn dtw_search(
    py: Python<'_>,
    template: Table<'_>,
    series: Table<'_>,
    count: usize,
    limits: Limits,
) -> Result<Vec<(usize, usize, f64)>> {
    let ((pair, width), limits) = (values(&[&template, &series])?, constraint(limits)?);
    let watch = Watch::default();
    watch.run(py, &None, || {
        let found = with_items!(pair, width, watch, |pair, cost| {
            dtw::best_matches(pair[0], pair[1], count, limits, cost)
        })?;
        let found = found.into_iter();
        Ok(Vec::from_iter(found.map(|one| {
            (one.span.start, one.span.end, one.distance.sqrt())
        })))
    })
}

#[pyfunction]
fn dtw_matrix<'py>(
    py: Python<'py>,
    series: Vec<Table<'py>>,
    limits: Limits,
    progress: Callback,
) -> Result<NewTable<'py>> {
    let ((all, width), limits) = (values(&Vec::from_iter(&series))?, constraint(limits)?);
    let watch = Watch::default();
    let report = |done: usize| {
        watch.check();
        watch.report("pairs", done * done, Some(all.len() * all.len()));
    };
    let matrix = watch.run(py, &progress, || {
        let mut matrix = with_items!(all, width, watch, |all, cost| {
            dtw::distance_matrix_with_progress(all, limits, cost, report)
        })?;
        matrix.apply(|distance| *distance = distance.sqrt());
        // NumPy reads the columns as rows, and only this constraint makes them differ.
        if limits == Constraint::FactorOfTwo {
            matrix.transpose_mut();
        }
        Ok(matrix)
    })?;
    new_table(py, matrix)
}

fn slices<'a>(series: &'a [Vector<'_>]) -> Result<Vec<&'a [f64]>> {
    series.iter().map(|one| Ok(one.as_slice()?)).collect()
}

#[pyfunction]
fn dtw_nearest(
    py: Python<'_>,
    query: Vector<'_>,
    series: Vec<Vector<'_>>,
    count: usize,
    limits: Limits,
) -> Result<Vec<(usize, f64)>> {
    let (query, series, limits) = (query.as_slice()?, slices(&series)?, constraint(limits)?);
    Watch::default().run(py, &None, || {
        let found = dtw::nearest(query, &series, count, limits)?.into_iter();
        Ok(found.map(|one| (one.index, one.distance.sqrt())).collect())
    })
}

#[pyfunction]
fn dtw_barycentre<'py>(
    py: Python<'py>,
    series: Vec<Vector<'py>>,
    start: Vector<'py>,
    max_rounds: usize,
    limits: Limits,
) -> Result<NewVector<'py>> {
    let (start, series, limits) = (start.as_slice()?, slices(&series)?, constraint(limits)?);
    let watch = Watch::default();
    let average = watch.run(py, &None, || {
        // One round at a time, so that it can be cancelled between them.
        let mut average = start.to_vec();
        for _ in 0..max_rounds {
            watch.check();
            let next = dtw::barycentre(&series, &average, limits, 1)?;
            if std::mem::replace(&mut average, next) == average {
                break;
            }
        }
        Ok(average)
    })?;
    Ok(PyArray1::from_vec(py, average))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(dtw_distance, module)?)?;
    module.add_function(wrap_pyfunction!(dtw_align, module)?)?;
    module.add_function(wrap_pyfunction!(dtw_search, module)?)?;
    module.add_function(wrap_pyfunction!(dtw_matrix, module)?)?;
    module.add_function(wrap_pyfunction!(dtw_nearest, module)?)?;
    module.add_function(wrap_pyfunction!(dtw_barycentre, module)?)
}
