//! The Rust side of `benches/peers/hmm.py`.
//!
//! Usage: `hmm dense|csdm|gmm COUNT DIMENSIONS`, or `hmm long`. Parameters and then frames arrive
//! on standard input as little-endian doubles. Each line of output is a library, a job, its least
//! time in seconds, and a value that shows what it computed.

use std::error::Error;
use std::io::Read;
use std::time::Instant;

use birdsong_duration::{Duration, SegmentModel, StackForm};
use birdsong_hmm::{
    DiagonalGaussians, Emissions, Gmm, Hmm, Method, StateId, Topology, Training, Update,
};
use hmmlearn::core::Implementation;
use hmmlearn::covariance::{CovarStore, CovarianceType};
use hmmlearn::models::GaussianHmm;
use hmmlearn::ndarray::{Array2, ArrayView2};
use nalgebra::DMatrix;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn time(library: &str, job: &str, runs: usize, mut work: impl FnMut() -> Outcome<f64>) -> Outcome {
    let (mut least, mut value) = (f64::INFINITY, 0.0);
    for _ in 0..runs {
        let start = Instant::now();
        value = work()?;
        least = least.min(start.elapsed().as_secs_f64());
    }
    println!("{library},{job},{least},{value}");
    Ok(())
}

/// One E-step and one M-step. `train` would also score the model that it ends with.
fn em_step(hmm: &mut Hmm<DiagonalGaussians>, frames: &DMatrix<f64>) -> Outcome {
    let mut statistics = hmm.statistics();
    hmm.accumulate(&mut statistics, frames, Method::BaumWelch)?;
    hmm.update(&statistics, &Training::default())?;
    Ok(())
}

/// Gaussians, further parameters, and frames.
struct Input {
    gaussians: DiagonalGaussians,
    parameters: Vec<f64>,
    frames: DMatrix<f64>,
}

impl Input {
    fn read(count: usize, dimensions: usize, parameters: usize) -> Outcome<Self> {
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes)?;
        let mut values = bytes
            .as_chunks()
            .0
            .iter()
            .map(|bytes| f64::from_le_bytes(*bytes));
        let mut matrix =
            || DMatrix::from_iterator(dimensions, count, values.by_ref().take(dimensions * count));
        let gaussians = DiagonalGaussians::new(matrix(), matrix())?;
        let parameters = values.by_ref().take(parameters).collect();
        let frames = DMatrix::from_iterator(dimensions, values.len() / dimensions, values);
        Ok(Self {
            gaussians,
            parameters,
            frames,
        })
    }
}

/// The parameters are the initial probabilities, then the rows of transitions.
fn dense(states: usize, dimensions: usize) -> Outcome {
    let Input {
        gaussians,
        parameters,
        frames,
    } = Input::read(states, dimensions, states * (states + 1))?;
    let (initial, transitions) = parameters.split_at(states);
    let topology = Topology::from_rows(initial, &transitions.chunks(states).collect::<Vec<_>>())?;
    let hmm = Hmm::new(topology, gaussians.clone())?;
    time(
        "birdsong",
        "forward",
        5,
        || Ok(hmm.log_likelihood(&frames)?),
    )?;
    time("birdsong", "Viterbi", 10, || {
        Ok(hmm.viterbi(&frames)?.log_probability)
    })?;
    time("birdsong", "EM step", 10, || {
        let mut hmm = hmm.clone();
        em_step(&mut hmm, &frames)?;
        Ok(hmm.emissions().means().norm())
    })?;

    let rows = |matrix: &DMatrix<f64>| {
        Array2::from_shape_vec((states, dimensions), matrix.as_slice().to_vec())
    };
    let frames = ArrayView2::from_shape((frames.ncols(), dimensions), frames.as_slice())?;
    for (library, mode) in [
        ("hmmlearn-rs log", Implementation::Log),
        ("hmmlearn-rs scaling", Implementation::Scaling),
    ] {
        let peer = || -> Outcome<GaussianHmm> {
            Ok(GaussianHmm::new(states)
                .covariance_type(CovarianceType::Diag)
                .implementation(mode)
                .init_params("")
                .n_iter(1)
                .start_prob(initial.to_vec().into())
                .trans_mat(Array2::from_shape_vec(
                    (states, states),
                    transitions.to_vec(),
                )?)
                .means(rows(gaussians.means())?)
                .covars(CovarStore::Diag(rows(gaussians.variances())?)))
        };
        let fitted = peer()?.into_fitted()?;
        // Log mode is several times slower wherever the two differ, so one run shows enough.
        let runs = if mode == Implementation::Log { 1 } else { 10 };
        time(library, "forward", runs, || Ok(fitted.score(frames, None)?))?;
        time(library, "Viterbi", runs, || {
            Ok(fitted.decode(frames, None, None)?.0)
        })?;
        time(library, "EM step", runs, || {
            let trained = peer()?.fit(frames, None)?;
            Ok(trained
                .emission()
                .means()
                .iter()
                .map(|mean| mean * mean)
                .sum::<f64>()
                .sqrt())
        })?;
    }
    Ok(())
}

/// The parameters are each segment's mean length and number of sub-states.
fn csdm(segments: usize, dimensions: usize) -> Outcome {
    let Input {
        gaussians,
        parameters,
        frames,
    } = Input::read(segments, dimensions, 2)?;
    let duration = Duration::csdm_with_states(parameters[0], parameters[1] as usize)?;
    let model = SegmentModel::chain((0..segments).map(|emission| (emission, duration.clone())))?;
    let topology = model.expand(StackForm::default())?.topology;
    time("birdsong", "forward", 20, || {
        Ok(model.log_likelihood(&gaussians.source(&frames)?)?)
    })?;
    time("birdsong topology", "forward", 20, || {
        Ok(topology.log_likelihood(&gaussians.source(&frames)?)?)
    })
}

/// The parameters are the weights.
fn gmm(components: usize, dimensions: usize) -> Outcome {
    let Input {
        gaussians,
        parameters,
        frames,
    } = Input::read(components, dimensions, components)?;
    let gmm = Gmm::new(
        parameters,
        gaussians.means().clone(),
        gaussians.variances().clone(),
    )?;
    time("birdsong", "score", 3, || Ok(gmm.log_likelihood(&frames)?))?;
    time("birdsong", "EM step", 3, || {
        Ok(gmm.adapted(&frames, &Update::default())?.means().norm())
    })
}

/// One EM step on a million frames of 13 dimensions, with a ring of 500 states that stay, step or
/// jump far. The value is the process's peak memory in MiB, frames included, as Linux reports it.
fn long() -> Outcome {
    const STATES: usize = 500;
    let mut builder = Topology::builder();
    let states: Vec<StateId> = (0..STATES)
        .map(|emission| builder.emitting(emission))
        .collect();
    builder.arc(StateId::START, states[0], 1.0);
    for (index, &state) in states.iter().enumerate() {
        for (to, probability) in [(index, 0.7), (index + 1, 0.25), (index * 37 + 11, 0.05)] {
            builder.arc(state, states[to % STATES], probability);
        }
    }
    let means = DMatrix::from_fn(13, STATES, |dimension, state| {
        2.0 * (((dimension + 1) * (state + 1)) as f64).sin()
    });
    let mut hmm = Hmm::new(
        builder.build()?,
        DiagonalGaussians::new(means, DMatrix::repeat(13, STATES, 1.0))?,
    )?;
    let (frames, _) = hmm.sample(1_000_000, 0)?;
    time("birdsong", "EM step", 1, || {
        em_step(&mut hmm, &frames)?;
        let status = std::fs::read_to_string("/proc/self/status")?;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .ok_or("no peak memory")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    })
}

fn main() -> Outcome {
    rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .use_current_thread()
        .build_global()?;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["dense", count, dimensions] => dense(count.parse()?, dimensions.parse()?),
        ["csdm", count, dimensions] => csdm(count.parse()?, dimensions.parse()?),
        ["gmm", count, dimensions] => gmm(count.parse()?, dimensions.parse()?),
        ["long"] => long(),
        _ => Err("usage: hmm dense|csdm|gmm COUNT DIMENSIONS, or hmm long".into()),
    }
}
