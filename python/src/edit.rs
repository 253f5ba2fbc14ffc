//! The edit distance of symbols, of notes, or by a Python function's costs.

use std::cell::OnceCell;

use birdsong::stringmatch::edit::{self, EditCosts, Levenshtein, Operation};
use birdsong::stringmatch::notes::{Measure, Note, NoteCosts, Parabola, Segmenter};
use pyo3::prelude::*;

use crate::arrays::Vector;
use crate::error::{Result, unknown};
use crate::work::Watch;

/// The kind of an edit, its start and end in each sequence, and its cost.
type Edit = (&'static str, usize, usize, usize, usize, f64);
/// The distance, and the edits if they were asked for.
type Found = (f64, Vec<Edit>);
/// The fields of Python's `edit.Note`.
type PlainNote = (usize, Option<f64>, f64, f64, f64);

/// Edit costs from a function, with the longest run that one edit may cover.
struct Costs<F> {
    cost_up_to: F,
    max_run: usize,
}

impl<T, F: Fn(&[T], &[T], f64) -> f64> EditCosts<T> for Costs<F> {
    fn cost(&self, from: &[T], to: &[T]) -> f64 {
        self.cost_up_to(from, to, f64::INFINITY)
    }

    fn max_run(&self) -> usize {
        self.max_run
    }

    fn cost_up_to(&self, from: &[T], to: &[T], limit: f64) -> f64 {
        (self.cost_up_to)(from, to, limit)
    }
}

fn compare<T>(first: &[T], second: &[T], costs: &impl EditCosts<T>, traced: bool) -> Result<Found> {
    if !traced {
        return Ok((edit::distance(first, second, costs)?, Vec::new()));
    }
    let trace = edit::trace(first, second, costs)?;
    let edits = trace.edits.iter().map(|one| {
        let operation = match one.operation() {
            Operation::Delete => "delete",
            Operation::Insert => "insert",
            Operation::Substitute => "substitute",
            Operation::Fragment => "fragment",
            Operation::Consolidate => "consolidate",
        };
        (
            operation,
            one.from.start,
            one.from.end,
            one.to.start,
            one.to.end,
            one.cost,
        )
    });
    Ok((trace.distance, edits.collect()))
}

/// As [`compare`], without the interpreter lock.
fn compare_apart<T: Sync>(
    py: Python<'_>,
    [first, second]: [&[T]; 2],
    costs: &(impl EditCosts<T> + Sync),
    traced: bool,
) -> Result<Found> {
    let (watch, max_run) = (Watch::default(), costs.max_run());
    let cost_up_to = |from: &[T], to: &[T], limit| {
        watch.check();
        costs.cost_up_to(from, to, limit)
    };
    let costs = Costs {
        cost_up_to,
        max_run,
    };
    let steps = (first.len().saturating_mul(second.len())).saturating_mul(64 * max_run);
    watch.run_sized(py, steps, || compare(first, second, &costs, traced))
}

#[pyfunction]
fn edit_symbols(
    py: Python<'_>,
    first: Vec<usize>,
    second: Vec<usize>,
    traced: bool,
) -> Result<Found> {
    compare_apart(py, [&first, &second], &Levenshtein, traced)
}

/// `cost` takes the start and the end of a run in each sequence.
#[pyfunction]
fn edit_by(
    lengths: [usize; 2],
    cost: Bound<'_, PyAny>,
    max_run: usize,
    traced: bool,
) -> Result<Found> {
    let raised = OnceCell::new();
    let span = |run: &[usize]| {
        run.first()
            .map_or((0, 0), |&start| (start, start + run.len()))
    };
    let cost_up_to = |from: &[usize], to: &[usize], _| {
        if raised.get().is_some() {
            return f64::NAN;
        }
        let found = cost.call1((span(from), span(to)));
        found
            .and_then(|cost| cost.extract())
            .unwrap_or_else(|error| {
                raised.get_or_init(|| error);
                f64::NAN
            })
    };
    let [first, second] = lengths.map(|length| Vec::from_iter(0..length));
    let found = compare(
        &first,
        &second,
        &Costs {
            cost_up_to,
            max_run,
        },
        traced,
    );
    raised.into_inner().map_or(found, |error| Err(error.into()))
}

fn notes(plain: Vec<PlainNote>) -> Result<Vec<Note>> {
    let note = |(frames, pitch_hz, linear, quadratic, volume): PlainNote| match pitch_hz {
        None => Note::rest(frames),
        Some(hertz) => {
            let constant = hertz.log2();
            Note::new(
                frames,
                Parabola {
                    constant,
                    linear,
                    quadratic,
                },
                volume,
            )
        }
    };
    plain.into_iter().map(|one| Ok(note(one)?)).collect()
}

#[pyfunction]
fn edit_notes(
    py: Python<'_>,
    first: Vec<PlainNote>,
    second: Vec<PlainNote>,
    measure: &str,
    max_run: Option<usize>,
    traced: bool,
) -> Result<Found> {
    let named = Measure::ALL.into_iter().find(|one| one.name() == measure);
    let named = named.ok_or_else(|| unknown("cost", measure, Measure::ALL.map(Measure::name)))?;
    let costs = NoteCosts::new(named);
    let costs = max_run.map_or(Ok(costs), |max_run| costs.with_max_run(max_run))?;
    compare_apart(py, [&notes(first)?, &notes(second)?], &costs, traced)
}

#[pyfunction]
fn segment_notes(
    pitch_hz: Vector<'_>,
    volume: Vector<'_>,
    cost: Vector<'_>,
) -> Result<Vec<PlainNote>> {
    let tune =
        Segmenter::default().segment(pitch_hz.as_slice()?, volume.as_slice()?, cost.as_slice()?)?;
    let plain = |note: &Note| {
        let (hertz, curve) = (
            note.pitch().map(|pitch| pitch.constant.exp2()),
            note.pitch(),
        );
        let curve = curve.unwrap_or(Parabola::level(0.0));
        (
            note.frames(),
            hertz,
            curve.linear,
            curve.quadratic,
            note.volume(),
        )
    };
    Ok(tune.notes().iter().map(plain).collect())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(edit_symbols, module)?)?;
    module.add_function(wrap_pyfunction!(edit_by, module)?)?;
    module.add_function(wrap_pyfunction!(edit_notes, module)?)?;
    module.add_function(wrap_pyfunction!(segment_notes, module)?)
}
