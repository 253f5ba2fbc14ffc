//! Measures the four duration models against one another.

use std::path::PathBuf;
use std::process::ExitCode;

use birdsong::duration::Family;
use birdsong::duration::cost::Workload;
use birdsong::duration_cost::{figure, write_csv, write_table};
use birdsong_examples::{Console, Outcome};
use clap::{CommandFactory, Parser};

/// Compare self-loops, Ferguson stacks, CSDM and extended CSDM for size, speed and accuracy.
///
/// Each row is a chain of four segments with two-dimensional Gaussian emissions, on a sequence in
/// which each lasts its mean. `mean` and `sigma` are what was asked for, in frames, and `distance`
/// is the total variation from that Gaussian. Times are milliseconds on one core: first on the
/// segment kernels, then with the same model written out as a plain topology.
#[derive(Parser)]
#[command(name = "duration_cost")]
struct Arguments {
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
}

fn workloads(arguments: &Arguments) -> birdsong::duration::Result<Vec<Workload>> {
    let mut workloads = Vec::new();
    for &mean in &arguments.means {
        for &percent in &arguments.sigmas {
            for family in Family::ALL {
                workloads.push(Workload::new(family, mean, mean * percent / 100.0)?);
            }
        }
    }
    Ok(workloads)
}

fn measure(arguments: Arguments, console: &Console) -> Outcome {
    let wrong_usage = clap::error::ErrorKind::ValueValidation;
    let workloads = workloads(&arguments)
        .unwrap_or_else(|error| Arguments::command().error(wrong_usage, error).exit());
    let stage = console.progress().stage("measuring", workloads.len());
    let mut costs = Vec::new();
    for workload in workloads {
        costs.push(workload.measure()?);
        stage.advance();
    }
    // The plot survives a closed pipe, and the table a plot that cannot be written.
    let write = if arguments.csv {
        write_csv
    } else {
        write_table
    };
    let printed = console.print(|out| write(&costs, out));
    if let Some(path) = &arguments.plot {
        figure(&costs).save(path)?;
    }
    Ok(printed?)
}

fn main() -> ExitCode {
    birdsong_examples::run(measure)
}
