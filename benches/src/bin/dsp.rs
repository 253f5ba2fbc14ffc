//! Our side of `peers/dsp.py`: `dsp JOB RATE RUNS`, where the job is `analytic`, `mfcc`, `log-mel`
//! or a pitch method.
//!
//! It reads samples from standard input, and writes the least time of the runs in seconds and then
//! the result to standard output, all as little-endian `f64`.

use std::{
    error::Error,
    io::{Read, Write, stdin, stdout},
    time::Instant,
};

use birdsong_dsp::{
    AnalyticSignal, LogMelSettings, MfccSettings, PitchMethod, PitchSettings, cepstra,
};

type Outcome = Result<Vec<f64>, Box<dyn Error>>;

fn timed<T>(
    runs: usize,
    job: impl Fn() -> birdsong_dsp::Result<T>,
    flatten: impl Fn(T) -> Vec<f64>,
) -> Outcome {
    let (mut least, mut result) = (f64::INFINITY, None);
    for _ in 0..runs {
        let start = Instant::now();
        result = Some(job()?);
        least = least.min(start.elapsed().as_secs_f64());
    }
    Ok([vec![least], flatten(result.ok_or("no runs")?)].concat())
}

fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

fn run(job: &str, rate: u32, runs: usize, exact: &[f64]) -> Outcome {
    let samples: Vec<f32> = exact.iter().map(|&sample| sample as f32).collect();
    match job {
        "analytic" => timed(
            runs,
            || AnalyticSignal::new(exact),
            |signal| {
                signal
                    .values()
                    .iter()
                    .flat_map(|value| [value.re, value.im])
                    .collect()
            },
        ),
        "mfcc" => timed(
            runs,
            || MfccSettings::new(rate).analyse(&samples),
            |frames| widen(frames.as_slice()),
        ),
        "log-mel" => timed(
            runs,
            || cepstra(&LogMelSettings::new(rate).analyse(&samples)?.log_mel, 0..20),
            |frames| widen(frames.as_slice()),
        ),
        name => {
            let method = PitchMethod::named(name).ok_or("unknown job")?;
            let settings = PitchSettings {
                method,
                ..PitchSettings::birds(rate)
            };
            timed(
                runs,
                || settings.analyse(&samples),
                |tracks| widen(&tracks.pitch_hz),
            )
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [job, rate, runs] = arguments.as_slice() else {
        return Err("usage: dsp JOB RATE RUNS".into());
    };
    let mut bytes = Vec::new();
    stdin().read_to_end(&mut bytes)?;
    let samples: Vec<f64> = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&sample| f64::from_le_bytes(sample))
        .collect();
    let output = run(job, rate.parse()?, runs.parse()?, &samples)?;
    let bytes: Vec<u8> = output
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect();
    Ok(stdout().write_all(&bytes)?)
}
