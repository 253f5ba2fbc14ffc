//! The Rust side of `benches/peers/hmm.py`.
//!
//! Usage: `hmm dense COUNT DIMENSIONS LENGTH`, `hmm covariates|csdm|censored|gmm COUNT DIMENSIONS`,
//! or `hmm long`. Parameters and then frames arrive on standard input as little-endian doubles.
//! Each line of output is a library, a job, its least time in seconds, and a value that shows what
//! it computed.

use std::error::Error;
use std::io::Read;

use birdsong_benches::{least_time, use_one_thread};
use birdsong_duration::{Censoring, Duration, SegmentModel, StackForm, textbook};
use birdsong_hmm::{
    DiagonalGaussians, Emissions, Frames, Gmm, Hmm, Method, StateId, Topology, Training,
    Transitions, Update, VaryingHmm,
};
use hmmlearn::core::Implementation;
use hmmlearn::covariance::{CovarStore, CovarianceType};
use hmmlearn::models::GaussianHmm;
use hmmlearn::ndarray::{Array2, ArrayView2};
use nalgebra::DMatrix;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn time(library: &str, job: &str, runs: usize, work: impl FnMut() -> Outcome<f64>) -> Outcome {
    let (seconds, value) = least_time(runs, work)?;
    println!("{library},{job},{seconds},{value}");
    Ok(())
}

/// Times the three jobs of any kind of model, with one call for each sequence. A job's value is the
/// sum of theirs.
macro_rules! time_inference {
    ($hmm:expr, $sequences:expr) => {
        let each = |job, work: &dyn Fn(Frames<'_>) -> birdsong_hmm::Result<f64>| {
            let values = || $sequences.iter().map(|&frames| work(frames));
            time(
                "birdsong",
                job,
                15,
                || Ok(values().sum::<Result<f64, _>>()?),
            )
        };
        each("forward", &|frames| $hmm.log_likelihood(frames))?;
        each("Viterbi", &|frames| {
            Ok($hmm.viterbi(frames)?.log_probability)
        })?;
        each("posteriors", &|frames| {
            Ok(middle(&$hmm.posteriors(frames)?.states))
        })?;
    };
}

/// One E-step and one M-step. `train` would also score the model that it ends with.
fn em_step(hmm: &mut Hmm<DiagonalGaussians>, sequences: &[Frames<'_>]) -> Outcome {
    let mut statistics = hmm.statistics();
    for &frames in sequences {
        hmm.accumulate(&mut statistics, frames, Method::BaumWelch)?;
    }
    hmm.update(&statistics, &Training::default())?;
    Ok(())
}

/// The highest posterior at the middle frame, which depends on both sweeps.
fn middle(posteriors: &DMatrix<f64>) -> f64 {
    posteriors.column(posteriors.ncols() / 2).max()
}

/// Gaussians, further parameters, and frames.
struct Input {
    gaussians: DiagonalGaussians,
    parameters: Vec<f64>,
    frames: DMatrix<f64>,
}

impl Input {
    fn read(
        count: usize,
        dimensions: usize,
        parameters: usize,
        covariates: usize,
    ) -> Outcome<Self> {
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
        let rows = dimensions + covariates;
        let frames = DMatrix::from_iterator(rows, values.len() / rows, values);
        Ok(Self {
            gaussians,
            parameters,
            frames,
        })
    }
}

/// The parameters are the initial probabilities, then the rows of transitions. The frames are
/// sequences of `length`.
fn dense(states: usize, dimensions: usize, length: usize) -> Outcome {
    let Input {
        gaussians,
        parameters,
        frames,
    } = Input::read(states, dimensions, states * (states + 1), 0)?;
    let (initial, transitions) = parameters.split_at(states);
    let topology = Topology::from_rows(initial, &transitions.chunks(states).collect::<Vec<_>>())?;
    let hmm = Hmm::new(topology, gaussians.clone())?;
    let starts = (0..frames.ncols()).step_by(length);
    let sequences: Vec<Frames<'_>> = starts.map(|start| frames.columns(start, length)).collect();
    time_inference!(hmm, sequences);
    if sequences.len() > 1 {
        let batch = || sequences.iter().copied();
        time("birdsong batch", "forward", 15, || {
            Ok(hmm.log_likelihood_batch(batch())?.iter().sum())
        })?;
        time("birdsong batch", "Viterbi", 15, || {
            Ok(hmm
                .viterbi_batch(batch())?
                .iter()
                .map(|path| path.log_probability)
                .sum())
        })?;
        time("birdsong batch", "posteriors", 15, || {
            Ok(hmm
                .posteriors_batch(batch())?
                .iter()
                .map(|found| middle(&found.states))
                .sum())
        })?;
        time("birdsong batch", "EM step", 5, || {
            let adapted = hmm.adapted(batch(), &Update::default())?;
            Ok(adapted.emissions().means().norm())
        })?;
    }
    time("birdsong", "EM step", 5, || {
        let mut hmm = hmm.clone();
        em_step(&mut hmm, &sequences)?;
        Ok(hmm.emissions().means().norm())
    })?;

    let rows = |matrix: &DMatrix<f64>| {
        Array2::from_shape_vec((states, dimensions), matrix.as_slice().to_vec())
    };
    let frames = ArrayView2::from_shape((frames.ncols(), dimensions), frames.as_slice())?;
    let lengths = vec![length; sequences.len()];
    let peer = || -> Outcome<GaussianHmm> {
        Ok(GaussianHmm::new(states)
            .covariance_type(CovarianceType::Diag)
            .implementation(Implementation::Scaling)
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
    let (fitted, lengths) = (peer()?.into_fitted()?, Some(&lengths[..]));
    let (library, runs) = ("hmmlearn-rs", if states > 64 { 1 } else { 5 });
    time(library, "forward", runs, || {
        Ok(fitted.score(frames, lengths)?)
    })?;
    time(library, "Viterbi", runs, || {
        Ok(fitted.decode(frames, lengths, None)?.0)
    })?;
    time(library, "posteriors", runs, || {
        Ok(fitted.predict_proba(frames, lengths)?[(0, 0)])
    })?;
    time(library, "EM step", runs, || {
        let trained = peer()?.fit(frames, lengths)?;
        let squares = trained.emission().means().iter().map(|mean| mean * mean);
        Ok(squares.sum::<f64>().sqrt())
    })
}

/// The parameters are an intercept and a slope for each pair of states. The covariate follows the
/// values of each frame.
fn covariates(states: usize, dimensions: usize) -> Outcome {
    let input = Input::read(states, dimensions, 2 * states * states, 1)?;
    let mut transitions = Transitions::logistic(states, 1)?;
    for (pair, coefficients) in input.parameters.chunks(2).enumerate() {
        let (from, to) = (pair / states, pair % states);
        if from != to {
            transitions = transitions.with_coefficients(from, to, coefficients)?;
        }
    }
    let hmm = VaryingHmm::new(transitions, input.gaussians)?;
    let sequences = [input.frames.as_view()];
    time_inference!(hmm, sequences);
    Ok(())
}

/// The parameters are the rates of Poisson durations. The first and last visits are censored.
fn censored(segments: usize, dimensions: usize) -> Outcome {
    let Input {
        gaussians,
        parameters,
        frames,
    } = Input::read(segments, dimensions, segments, 0)?;
    let durations: Result<Vec<_>, _> = parameters.into_iter().map(Duration::poisson).collect();
    let model = SegmentModel::ergodic(durations?)?.with_censoring(Censoring {
        first: true,
        last: true,
    })?;
    let (source, scores) = (
        || gaussians.source(&frames),
        || gaussians.log_likelihoods(&frames),
    );
    time("birdsong", "forward", 15, || {
        Ok(model.log_likelihood(&source()?)?)
    })?;
    time("birdsong", "Viterbi", 15, || {
        Ok(model.viterbi(&source()?)?.log_probability)
    })?;
    time("birdsong", "posteriors", 15, || {
        Ok(middle(&model.posteriors(&source()?)?.occupancy))
    })?;
    time("textbook", "forward", 2, || {
        Ok(textbook::log_likelihood(&model, &scores()?)?)
    })?;
    time("textbook", "Viterbi", 2, || {
        Ok(textbook::viterbi(&model, &scores()?)?.log_probability)
    })?;
    time("textbook", "posteriors", 2, || {
        Ok(middle(
            &textbook::expectations(&model, &scores()?)?
                .posteriors
                .occupancy,
        ))
    })
}

/// The parameters are each segment's mean length and number of sub-states.
fn csdm(segments: usize, dimensions: usize) -> Outcome {
    let Input {
        gaussians,
        parameters,
        frames,
    } = Input::read(segments, dimensions, 2, 0)?;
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
    } = Input::read(components, dimensions, components, 0)?;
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
        em_step(&mut hmm, &[frames.as_view()])?;
        let status = std::fs::read_to_string("/proc/self/status")?;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .ok_or("no peak memory")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    })
}

fn main() -> Outcome {
    use_one_thread()?;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["dense", count, dimensions, length] => {
            dense(count.parse()?, dimensions.parse()?, length.parse()?)
        }
        ["covariates", count, dimensions] => covariates(count.parse()?, dimensions.parse()?),
        ["censored", count, dimensions] => censored(count.parse()?, dimensions.parse()?),
        ["csdm", count, dimensions] => csdm(count.parse()?, dimensions.parse()?),
        ["gmm", count, dimensions] => gmm(count.parse()?, dimensions.parse()?),
        ["long"] => long(),
        _ => Err("run this through benches/peers/hmm.py".into()),
    }
}
