//! Measures the duration models against one another, on Gaussians or on the user's own lengths.

use std::io::{self, Write};
use std::path::PathBuf;

use birdsong::duration::cost::{Cost, Job, SEGMENTS, Size, Workload, break_even};
use birdsong::duration::{DurationFit, Family, Lengths};

use super::lengths::LengthArgs;
use crate::failure::WrongUsage;
use crate::outputs::{Content, Outputs};
use crate::pictures::durations::{figure, fits_figure};
use crate::print::{Table, fixed};
use crate::{Console, Outcome};

/// A difference in BIC under this is no evidence for either model.
const CLOSE_BIC: f64 = 2.0;

/// Compares self-loops, Ferguson stacks, CSDM and extended CSDM for size, speed and accuracy.
///
/// Each row times a chain of segments with two-dimensional Gaussian emissions, on a sequence in
/// which each segment lasts its mean. `mean` and `sigma` are what was asked for, in frames, and
/// `distance` is the total variation distance from that Gaussian. Times are milliseconds of
/// processor time on one core: first on the segment kernels, and then with the same model expanded
/// into a plain HMM (`topology_`).
///
/// With --durations, each model is fitted to your lengths, and `distance` is from their histogram.
/// `ferguson` is then the histogram itself, and five more rows are stacks of a parametric shape.
#[derive(clap::Args)]
pub struct Args {
    /// Print CSV, unrounded
    #[arg(long)]
    csv: bool,
    /// Draw the distributions and the costs
    #[arg(long, value_name = "PNG")]
    plot: Option<PathBuf>,
    /// Mean durations, in frames
    #[arg(long, value_delimiter = ',', default_value = "10,20,50,100,200,400,2000", conflicts_with_all = ["pairs", "durations"])]
    means: Vec<f64>,
    /// Standard deviations, in percent of each mean, up to 1000
    #[arg(long, value_delimiter = ',', default_value = "2,10,25", conflicts_with_all = ["pairs", "durations"])]
    sigmas: Vec<f64>,
    /// Means, each with its own standard deviation, both in frames, such as 50:5,30:45
    #[arg(long, value_delimiter = ',', value_name = "MEAN:SIGMA", value_parser = pair, conflicts_with = "durations")]
    pairs: Vec<(f64, f64)>,
    #[command(flatten)]
    lengths: LengthArgs,
    /// The segments in each model
    #[arg(long, value_name = "N", default_value_t = SEGMENTS)]
    segments: usize,
    /// The frames in the sequence. The segments repeat to fill them [default: one pass through the
    /// segments]
    #[arg(long, value_name = "N")]
    frames: Option<usize>,
    /// Let --plot replace a file that is not a picture made by birdsong
    #[arg(long)]
    force: bool,
}

fn pair(text: &str) -> Result<(f64, f64), &'static str> {
    let numbers =
        |(mean, sigma): (&str, &str)| mean.trim().parse().ok().zip(sigma.trim().parse().ok());
    text.split_once(':')
        .and_then(numbers)
        .ok_or("write a mean and a σ in frames, such as 50:5")
}

fn gaussian_workloads(args: &Args, size: Size) -> birdsong::duration::Result<Vec<Workload>> {
    let each = |&mean: &f64| {
        args.sigmas
            .iter()
            .map(move |percent| (mean, mean * percent / 100.0))
    };
    let pairs = match args.pairs.is_empty() {
        true => args.means.iter().flat_map(each).collect(),
        false => args.pairs.clone(),
    };
    let workloads =
        |(mean, sigma)| Family::ALL.map(|family| Workload::sized(family, mean, sigma, size));
    pairs.into_iter().flat_map(workloads).collect()
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let size = Size {
        segments: args.segments,
        frames: args.frames,
    };
    size.check()
        .map_err(|error| WrongUsage(error.to_string()))?;
    let lengths = args.lengths.read(console)?;
    if let Some(path) = &args.plot {
        let inputs = args.lengths.durations.iter();
        let mut outputs = inputs.fold(Outputs::new(args.force, console), |outputs, input| {
            outputs.sparing(input)
        });
        outputs.claim(path, Content::Picture)?;
    }
    let fits = lengths.as_ref().map(Lengths::fits).unwrap_or_default();
    let workloads = match &lengths {
        Some(lengths) => fits
            .iter()
            .map(|fit| Workload::fitted(fit, lengths, size))
            .collect::<Result<_, _>>()?,
        None => gaussian_workloads(&args, size).map_err(|error| WrongUsage(error.to_string()))?,
    };
    let stage = console.progress().stage("measuring", workloads.len());
    let mut costs = Vec::new();
    for workload in workloads {
        costs.push(workload.measure()?);
        stage.advance()?;
    }
    let rows =
        Vec::from_iter((0..costs.len()).map(|index| Row::new(&costs[index], fits.get(index))));
    let write = if args.csv { write_csv } else { write_table };
    console.print(|out| write(&rows, out))?;
    if let Some(lengths) = &lengths {
        let verdict = verdict(lengths, &fits, size)?;
        match args.csv {
            true => console.note(verdict),
            false => console.print(|out| writeln!(out, "\n{verdict}"))?,
        }
    }
    match (&args.plot, &lengths) {
        (Some(path), Some(lengths)) => fits_figure(lengths, &fits).save(path)?,
        (Some(path), None) => figure(&costs).save(path)?,
        (None, _) => {}
    }
    Ok(())
}

/// Which model suits the lengths, and from what length CSDM is the cheaper.
fn verdict(lengths: &Lengths, fits: &[DurationFit], size: Size) -> Outcome<String> {
    let least = fits.iter().map(|fit| fit.bic).fold(f64::INFINITY, f64::min);
    let close = fits.iter().filter(|fit| fit.bic <= least + CLOSE_BIC);
    let best = close
        .min_by_key(|fit| fit.duration.states())
        .ok_or("no model fits these lengths")?;
    let is_parametric = best.name != best.duration.family().name();
    let kind = if is_parametric {
        ", a Ferguson stack of that shape,"
    } else {
        ""
    };
    let mut text = format!(
        "{}{kind} suits these lengths: it has the fewest states of the models within {CLOSE_BIC} of the lowest BIC.",
        best.name
    );
    if let Some(csdm) = fits
        .iter()
        .find(|fit| fit.name == "csdm" && fit.name != best.name)
    {
        text += &format!(" CSDM's BIC is {:.1} above the lowest.", csdm.bic - least);
    }
    let (mean, share) = (lengths.mean(), lengths.sigma() / lengths.mean());
    let from = |job| -> Outcome<String> {
        let found = break_even(job, share, size.segments)?;
        Ok(match found {
            Some(mean) => format!("cheaper from a mean of about {mean} frames"),
            None => "no cheaper even at a mean of 1024 frames".into(),
        })
    };
    text += &format!(
        "\nWith σ at {:.0}% of the mean, and compared with a Ferguson stack, CSDM's forward pass is {}, and its \
         Viterbi is {}. Your mean is {mean:.1}.",
        100.0 * share,
        from(Job::Forward)?,
        from(Job::Viterbi)?,
    );
    Ok(text)
}

/// A model's name, and each column's name, decimals in a readable table, and value.
struct Row(&'static str, Vec<(&'static str, usize, f64)>);

impl Row {
    fn new(cost: &Cost, fit: Option<&DurationFit>) -> Self {
        let mut cells = vec![
            ("mean", usize::from(cost.mean.fract() != 0.0), cost.mean),
            ("sigma", 2, cost.sigma),
            ("sigma_achieved", 2, cost.duration.sigma()),
            ("distance", 3, cost.distance),
            ("states", 0, cost.states as f64),
            ("null_states", 0, cost.null_states as f64),
            ("arcs", 0, cost.arcs as f64),
            ("frames", 0, cost.frames as f64),
            ("forward_ms", 3, cost.kernels.forward_ms),
            ("viterbi_ms", 3, cost.kernels.viterbi_ms),
            ("train_ms", 3, cost.kernels.train_ms),
            ("topology_forward_ms", 3, cost.topology.forward_ms),
            ("topology_viterbi_ms", 3, cost.topology.viterbi_ms),
            ("topology_train_ms", 3, cost.topology.train_ms),
        ];
        cells.extend(fit.into_iter().flat_map(|fit| {
            [
                ("log_likelihood", 2, fit.log_likelihood),
                ("parameters", 0, fit.parameter_count as f64),
                ("bic", 1, fit.bic),
                ("memory_bytes", 0, cost.bytes as f64),
            ]
        }));
        Self(
            fit.map_or(cost.duration.family().name(), |fit| fit.name),
            cells,
        )
    }
}

fn header(rows: &[Row]) -> Vec<&'static str> {
    let names = rows
        .iter()
        .take(1)
        .flat_map(|row| &row.1)
        .map(|cell| cell.0);
    std::iter::once("model").chain(names).collect()
}

/// Writes a header and the rows, unrounded.
fn write_csv(rows: &[Row], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", header(rows).join(","))?;
    for Row(name, cells) in rows {
        let cells = Vec::from_iter(cells.iter().map(|cell| cell.2.to_string()));
        writeln!(out, "{name},{}", cells.join(","))?;
    }
    Ok(())
}

/// Writes the same columns, rounded.
fn write_table(rows: &[Row], out: &mut dyn Write) -> io::Result<()> {
    let mut table = Table::new("Duration models", header(rows));
    for Row(name, cells) in rows {
        table.push(
            name,
            cells
                .iter()
                .map(|&(_, decimals, value)| fixed(value, decimals)),
        );
    }
    write!(out, "{table}")
}
