//! The Hilbert transform: a sound's envelope and instantaneous frequency, sample by sample.
//!
//! `hilbert [RECORDING]` prints them as CSV. They mean most for one clean whistle.

use birdsong::dsp::{AnalyticSignal, synthesise};
use birdsong::io::{AudioOptions, read_audio};

const RATE: u32 = 24_000;
/// A row is printed for every 10 ms.
const STEP: usize = 240;

fn main() -> anyhow::Result<()> {
    let samples = match std::env::args_os().nth(1) {
        Some(path) => read_audio(path, AudioOptions::at_rate(RATE))?.samples,
        // A whistle that swells and fades as it rises from 2 to 4 kHz.
        None => synthesise(&[2000.0, 3000.0, 4000.0], &[0.1, 0.5, 0.1], 10.0, RATE)?,
    };

    let analytic = AnalyticSignal::new(&samples)?;
    let (envelope, frequency_hz) = (analytic.envelope(), analytic.frequency_hz(RATE));
    println!("seconds,envelope,frequency_hz");
    for sample in (STEP / 2..frequency_hz.len()).step_by(STEP) {
        let seconds = sample as f64 / f64::from(RATE);
        println!(
            "{seconds:.3},{:.4},{:.0}",
            envelope[sample], frequency_hz[sample]
        );
    }
    Ok(())
}
