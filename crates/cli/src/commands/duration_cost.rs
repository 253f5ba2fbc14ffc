//! Measures the four duration models against one another.

use std::io::{self, Write};
use std::path::PathBuf;

use birdsong::duration::Family;
use birdsong::duration::cost::{Cost, Workload};

use crate::failure::WrongUsage;
use crate::outputs::{Content, Outputs};
use crate::pictures::durations::figure;
use crate::print::{Table, fixed};
use crate::{Console, Outcome};

/// Compares self-loops, Ferguson stacks, CSDM and extended CSDM for size, speed and accuracy.
///
/// Each row is a chain of four segments with two-dimensional Gaussian emissions, on a sequence in
/// which each lasts its mean. `mean` and `sigma` are what was asked for, in frames, and `distance`
/// is the total variation from that Gaussian. Times are milliseconds on one core: first on the
/// segment kernels, then with the same model written out as a plain topology.
#[derive(clap::Args)]
pub struct Args {
    /// Print CSV, unrounded
    #[arg(long)]
    csv: bool,
    /// Draw the distributions and the costs
    #[arg(long, value_name = "PNG")]
    plot: Option<PathBuf>,
    /// Mean durations, in frames
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "10,20,50,100,200,400,2000"
    )]
    means: Vec<f64>,
    /// Standard deviations, in percent of the mean
    #[arg(long, value_delimiter = ',', default_value = "2,10,25")]
    sigmas: Vec<f64>,
    /// Replace a file that is not a picture of ours
    #[arg(long)]
    force: bool,
}

fn workloads(args: &Args) -> birdsong::duration::Result<Vec<Workload>> {
    let mut workloads = Vec::new();
    for &mean in &args.means {
        for &percent in &args.sigmas {
            for family in Family::ALL {
                workloads.push(Workload::new(family, mean, mean * percent / 100.0)?);
            }
        }
    }
    Ok(workloads)
}

pub fn run(args: Args, console: &Console) -> Outcome {
    if let Some(path) = &args.plot {
        Outputs::new(args.force, console).claim(path, Content::Picture)?;
    }
    let workloads = workloads(&args).map_err(|error| WrongUsage(error.to_string()))?;
    let stage = console.progress().stage("measuring", workloads.len());
    let mut costs = Vec::new();
    for workload in workloads {
        costs.push(workload.measure()?);
        stage.advance()?;
    }
    let write = if args.csv { write_csv } else { write_table };
    console.print(|out| write(&costs, out))?;
    if let Some(path) = &args.plot {
        figure(&costs).save(path)?;
    }
    Ok(())
}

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
fn write_csv(costs: &[Cost], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "model,{}", COLUMNS.map(|(name, ..)| name).join(","))?;
    for cost in costs {
        let cells = COLUMNS.map(|(.., value)| value(cost).to_string());
        writeln!(out, "{},{}", cost.duration.family().name(), cells.join(","))?;
    }
    Ok(())
}

/// Writes the same columns, rounded.
fn write_table(costs: &[Cost], out: &mut dyn Write) -> io::Result<()> {
    let header = std::iter::once("model").chain(COLUMNS.map(|(name, ..)| name));
    let mut table = Table::new("Duration models", header);
    for cost in costs {
        let cells = COLUMNS.map(|(_, decimals, value)| fixed(value(cost), decimals));
        table.push(cost.duration.family().name(), cells);
    }
    write!(out, "{table}")
}

#[cfg(test)]
mod tests {
    use super::*;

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
