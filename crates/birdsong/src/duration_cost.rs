//! Tables and plots of what the duration models cost, as [`crate::duration::cost`] measures it.

use std::io::{self, Write};

use crate::duration::cost::Cost;

/// A column's name, its decimals in a readable table, and its value.
type Column = (&'static str, usize, fn(&Cost) -> f64);

/// The columns after `model`.
const COLUMNS: [Column; 14] = [
    ("mean", 0, |cost| cost.mean),
    ("sigma", 2, |cost| cost.sigma),
    ("sigma_achieved", 2, |cost| cost.duration.sigma()),
    ("distance", 3, |cost| cost.distance),
    ("states", 0, |cost| cost.states as f64),
    ("null_states", 0, |cost| cost.null_states as f64),
    ("arcs", 0, |cost| cost.arcs as f64),
    ("frames", 0, |cost| cost.frames as f64),
    ("forward_ms", 3, |cost| cost.kernels.forward_ms),
    ("viterbi_ms", 3, |cost| cost.kernels.viterbi_ms),
    ("train_ms", 3, |cost| cost.kernels.train_ms),
    ("topology_forward_ms", 3, |cost| cost.topology.forward_ms),
    ("topology_viterbi_ms", 3, |cost| cost.topology.viterbi_ms),
    ("topology_train_ms", 3, |cost| cost.topology.train_ms),
];

/// Writes a header and a row for each cost, unrounded.
pub fn write_csv(costs: &[Cost], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "model,{}", COLUMNS.map(|(name, ..)| name).join(","))?;
    for cost in costs {
        let cells = COLUMNS.map(|(.., value)| value(cost).to_string());
        writeln!(out, "{},{}", cost.duration.family().name(), cells.join(","))?;
    }
    Ok(())
}

/// Writes the same columns rounded and aligned, with a blank line before each new size.
pub fn write_table(costs: &[Cost], out: &mut dyn Write) -> io::Result<()> {
    let width = |name: &str| name.len().max(6);
    let header = COLUMNS.map(|(name, ..)| format!("{name:>0$}", width(name)));
    writeln!(out, "{:13} {}", "model", header.join(" "))?;
    for size in costs.chunk_by(|a, b| (a.mean, a.sigma) == (b.mean, b.sigma)) {
        writeln!(out)?;
        for cost in size {
            let cells = COLUMNS.map(|(name, decimals, value)| {
                format!("{:1$.decimals$}", value(cost), width(name))
            });
            writeln!(
                out,
                "{:13} {}",
                cost.duration.family().name(),
                cells.join(" ")
            )?;
        }
    }
    Ok(())
}

#[cfg(feature = "plot")]
pub use drawing::figure;

#[cfg(feature = "plot")]
mod drawing {
    use super::Cost;
    use crate::duration::Family;
    use crate::plot::{Axis, Chart, Figure, Series};

    /// The σ, as a share of the mean, that the charts of cost come nearest to.
    const USUAL_SHARE: f64 = 0.1;

    fn share(cost: &Cost) -> f64 {
        cost.sigma / cost.mean
    }

    /// Three of the distributions, then states, distance and times against the mean, at the σ
    /// nearest to 10% of it. Dashed lines are plain topologies. Needs the feature `plot`.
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
            let own = costs.iter().filter(|cost| {
                cost.duration.family() == family && (share(cost) - shown).abs() < 1e-9
            });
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
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::duration::{Family, cost::Workload};

    #[test]
    fn a_row_describes_the_whole_model() {
        let cost = Workload::new(Family::Csdm, 10.0, 1.0)
            .unwrap()
            .measure()
            .unwrap();
        let mut text = Vec::new();
        write_csv(&[cost], &mut text).unwrap();
        let mut reader = csv::Reader::from_reader(text.as_slice());
        let row: std::collections::HashMap<String, String> =
            reader.deserialize().next().unwrap().unwrap();
        let cells = ["model", "mean", "sigma", "states", "frames"].map(|name| row[name].as_str());
        assert_eq!(cells, ["csdm", "10", "1", "36", "40"]);
    }
}
