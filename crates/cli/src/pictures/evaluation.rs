//! Draws how well a model did.

use birdsong::evaluation::{Counts, OperatingPoint, PrecisionRecall, Trial, Trials};
use birdsong::events::Measures;
use birdsong::hmm::nalgebra::DMatrix;
use birdsong::plot::{Axis, Chart, Series};

/// The least rate of false alarms that a spotter's DET curve shows: one in about three hours.
const MIN_FALSE_ALARMS_PER_SECOND: f64 = 1e-4;

/// The confusion matrix of the top-ranked classes. With only one class, it shows whether that class
/// was accepted instead.
pub fn confusions(trials: &Trials) -> Chart {
    let (names, counts) = match &trials.classes[..] {
        [only] => {
            let count = |row: usize, column: usize| {
                let place = |trial: &&Trial| {
                    [&trial.present, &trial.accepted_classes]
                        .map(|classes| usize::from(classes.is_empty()))
                        == [row, column]
                };
                trials.trials.iter().filter(place).count()
            };
            (
                vec![only.clone(), format!("not {only}")],
                DMatrix::from_fn(2, 2, count),
            )
        }
        all => (all.to_vec(), trials.confusions()),
    };
    let axis = |label| Axis::categories(label, &names);
    Chart::heat_map(
        &counts.map(|count| count as f64),
        axis("Identified as"),
        axis("True class"),
        "Recordings",
    )
}

pub fn det_of_trials(trials: &Trials) -> Chart {
    det(
        Axis::probit("False alarms (%)"),
        &trials.det_curve(),
        trials.equal_error_rate(),
    )
}

pub fn det_of_calls(measures: &Measures) -> Chart {
    let axis = Axis::probit("False alarms (% of unmarked seconds)")
        .range(MIN_FALSE_ALARMS_PER_SECOND..=0.8);
    // The first point accepts even the marks that have no candidate, which no threshold does.
    let curve = measures.det_curve();
    det(
        axis,
        curve.get(1..).unwrap_or_default(),
        measures.equal_error_rate(),
    )
}

fn det(false_alarms: Axis, curve: &[OperatingPoint], equal_error_rate: Option<f64>) -> Chart {
    let curve = Series::line(curve.iter().map(|point| (point.false_alarms, point.misses)));
    let chart = Chart::new(false_alarms, Axis::probit("Misses (%)")).series(curve);
    match equal_error_rate {
        Some(0.0) => chart.title("There is no curve, since one threshold makes no error"),
        Some(rate) => {
            chart.series(Series::dots([(rate, rate)]).named(format!("EER {:.1}%", 100.0 * rate)))
        }
        None => chart,
    }
}

pub fn precision_and_recall(measures: &Measures) -> Chart {
    precision_against_recall(&measures.precision_recall_curve(), measures.total())
}

pub fn precision_and_recall_of_trials(trials: &Trials) -> Chart {
    precision_against_recall(&trials.precision_recall_curve(None), trials.counts(None))
}

/// The precision-recall curve, with a dot at the model's own threshold.
fn precision_against_recall(curve: &[PrecisionRecall], total: Counts) -> Chart {
    let axis = |label| Axis::linear(label).range(0.0..=1.02);
    let line = Series::line(curve.iter().map(|point| (point.recall, point.precision)));
    let chart = Chart::new(axis("Recall"), axis("Precision")).series(line);
    match (total.recall().zip(total.precision()), total.f1()) {
        (Some(point), Some(f1)) => chart.series(Series::dots([point]).named(format!("F1 {f1:.3}"))),
        _ => chart,
    }
}
