//! Draws the duration models and what they cost.

use birdsong::duration::cost::Cost;
use birdsong::duration::{DurationFit, Family, Lengths};
use birdsong::plot::{Axis, Chart, Figure, Series};

/// The σ, as a share of the mean, that the charts of cost come nearest to.
const USUAL_SHARE: f64 = 0.1;

fn share(cost: &Cost) -> f64 {
    cost.sigma / cost.mean
}

/// Three of the distributions, then states, distance and times against the mean, at the σ
/// nearest to 10% of it. Dashed lines are plain topologies.
pub fn figure(costs: &[Cost]) -> Figure {
    let nearest =
        |key: &dyn Fn(&Cost) -> f64| costs.iter().min_by(|a, b| key(a).total_cmp(&key(b)));
    let examples =
        [(10.0, 0.25), (50.0, 0.25), (400.0, USUAL_SHARE)].map(|(mean, wanted): (f64, f64)| {
            nearest(&|cost| (cost.mean / mean).ln().abs() + (share(cost) / wanted).ln().abs())
        });
    let mut charts: Vec<Chart> = examples
        .into_iter()
        .flatten()
        .map(|like| distributions(costs, like))
        .collect();

    let shown = nearest(&|cost| (share(cost) - USUAL_SHARE).abs()).map_or(USUAL_SHARE, share);
    let line = |family: Family, value: fn(&Cost) -> f64| {
        let own = costs
            .iter()
            .filter(|cost| cost.duration.family() == family && (share(cost) - shown).abs() < 1e-9);
        Series::line_with_dots(own.map(|cost| (cost.mean, value(cost)))).colour(family as usize)
    };
    let chart = |title: &str, y: Axis, value: fn(&Cost) -> f64| {
        let empty = Chart::new(Axis::log("Mean duration (frames)"), y)
            .title(format!("{title}, σ = {:.0}%", 100.0 * shown));
        Family::ALL
            .into_iter()
            .fold(empty, |chart, family| chart.series(line(family, value)))
    };
    let times = |title: &str, kernels: fn(&Cost) -> f64, topology: fn(&Cost) -> f64| {
        let chart = chart(
            title,
            Axis::log("Time (ms); dashed: plain topology"),
            kernels,
        );
        Family::ALL.into_iter().fold(chart, |chart, family| {
            chart.series(line(family, topology).dashed())
        })
    };
    charts.extend([
        chart("States", Axis::log("Emitting states"), |cost| {
            cost.states as f64
        }),
        chart("Spread", Axis::log("σ achieved / σ asked for"), |cost| {
            cost.duration.sigma() / cost.sigma
        }),
        chart(
            "Distance from the Gaussian",
            Axis::linear("Total variation"),
            |cost| cost.distance,
        ),
        times(
            "Forward",
            |cost| cost.kernels.forward_ms,
            |cost| cost.topology.forward_ms,
        ),
        times(
            "Viterbi",
            |cost| cost.kernels.viterbi_ms,
            |cost| cost.topology.viterbi_ms,
        ),
        times(
            "One training step",
            |cost| cost.kernels.train_ms,
            |cost| cost.topology.train_ms,
        ),
    ]);
    Figure::grid(charts, 3).title("Duration models")
}

/// The pmf of each model that has the size of `like`.
fn distributions(costs: &[Cost], like: &Cost) -> Chart {
    let (mean, sigma) = (like.mean, like.sigma);
    let reach = 4.0 * sigma + 1.0;
    let frames = (mean - reach).max(0.0) as u32..=(mean + reach).ceil() as u32;
    let mut chart = Chart::new(
        Axis::linear("Duration (frames)"),
        Axis::linear("Probability"),
    )
    .title(format!("Mean {mean}, σ = {:.0}%", 100.0 * share(like)));
    for cost in costs
        .iter()
        .filter(|cost| (cost.mean, cost.sigma) == (mean, sigma))
    {
        let family = cost.duration.family();
        let pmf = frames
            .clone()
            .map(f64::from)
            .zip(cost.duration.pmf_iter().skip(*frames.start() as usize));
        chart = chart.series(
            Series::line(pmf)
                .named(family.name())
                .colour(family as usize),
        );
    }
    chart
}

/// The histogram of some lengths under the fits: the four models, and then the parametric stacks.
pub fn fits_figure(lengths: &Lengths, fits: &[DurationFit]) -> Figure {
    /// Wider lengths share their bars, which would otherwise hold a visit or two each.
    const MAX_BARS: usize = 60;
    let margin = lengths.sigma() as usize + 2;
    let [shortest, longest] = [lengths.shares().next(), lengths.shares().next_back()]
        .map(|end| end.map_or(1, |end| end.0));
    let (first, last) = (shortest.saturating_sub(margin).max(1), longest + margin);
    let width = (longest - shortest + 1).div_ceil(MAX_BARS);
    let mut bars = vec![0.0; (last - first) / width + 1];
    (lengths.shares())
        .for_each(|(length, share)| bars[(length - first) / width] += share / width as f64);
    let edges = (0..).map(|bar| (first + bar * width) as f64 - 0.5);
    let bars = Vec::from_iter(edges.zip(bars.into_iter().chain([f64::NAN])));
    let chart = |title: &str, are_stacks: bool| {
        let empty = Chart::new(
            Axis::linear("Duration (frames)"),
            Axis::linear("Probability"),
        )
        .title(title);
        let histogram = Series::steps(bars.iter().copied()).named("your lengths (ferguson)");
        let is_shown = |fit: &&DurationFit| {
            fit.name != "ferguson" && (fit.duration.family() == Family::Ferguson) == are_stacks
        };
        fits.iter()
            .filter(is_shown)
            .fold(empty.series(histogram), |chart, fit| {
                let pmf = (first..=last)
                    .map(|frames| frames as f64)
                    .zip(fit.duration.pmf_iter().skip(first));
                // Extended CSDM often lies on plain CSDM.
                let (line, is_extended) = (
                    Series::line(pmf).named(fit.name),
                    fit.duration.family() == Family::ExtendedCsdm,
                );
                chart.series(if is_extended { line.dashed() } else { line })
            })
    };
    Figure::stack([
        chart("Self-loops and compounds", false),
        chart("Stacks of a parametric shape", true),
    ])
    .title("Duration models, fitted")
}
