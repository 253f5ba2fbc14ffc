//! Tracks the pitch of a recording, and prints, draws or resynthesises it.

use std::path::PathBuf;

use birdsong::dsp::{PitchTracker, Synthesiser, Tracks};
use birdsong::io::{AudioOptions, AudioReader};
use birdsong::plot::{Chart, PitchPlot};

use crate::arguments::TrackerArgs;
use crate::outputs::{Content, Outputs};
use crate::resynthesis::write_resynthesis;
use crate::{Console, Outcome};

/// The resynthesised sound is held in memory: at most 1 GiB, or 93 minutes at 48 kHz.
const MAX_SYNTH_SAMPLES: usize = 1 << 28;

/// Tracks the pitch of a recording, and prints time,pitch_hz,volume,cost for every 5 ms.
///
/// Every row has a pitch, even in silence. The cost says how badly that pitch fits: trust the rows
/// whose cost is under 0.15.
#[derive(clap::Args)]
pub struct Args {
    /// The recording
    file: PathBuf,
    /// Draw the spectrogram with the pitch, volume and cost
    #[arg(long, value_name = "PNG")]
    plot: Option<PathBuf>,
    /// Resynthesise the recording from its pitch and volume alone, into this file
    #[arg(long, value_name = "WAV")]
    synth: Option<PathBuf>,
    #[command(flatten)]
    tracker: TrackerArgs,
    /// The channel to listen to, counted from 1 [default: a mix of all]
    #[arg(long, value_name = "N")]
    channel: Option<usize>,
    /// Replace a --plot or --synth file that birdsong did not make
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let about = |cause: &dyn std::fmt::Display| format!("{}: {cause}", args.file.display());
    let options = AudioOptions {
        channel: args.channel,
        ..AudioOptions::default()
    };
    let mut reader = AudioReader::open(&args.file, options)?;
    let mut outputs = Outputs::new(args.force, console).sparing(&args.file);
    if let Some(path) = &args.plot {
        outputs.claim(path, Content::Picture)?;
    }
    if let Some(path) = &args.synth {
        outputs.claim(path, Content::Sound)?;
    }
    let rate = reader.sample_rate();
    let settings = args.tracker.settings(rate);
    let mut tracker = PitchTracker::new(settings).map_err(|cause| about(&cause))?;
    let mut synthesiser = Synthesiser::new(settings.frame_rate(), rate)?;
    let (mut plot, mut sound, mut frames, mut samples) =
        (PitchPlot::new(settings), Vec::new(), 0, 0);

    console.print(|out| writeln!(out, "time,pitch_hz,volume,cost"))?;
    let mut report = |tracks: Tracks| -> Outcome {
        console.print(|out| {
            (0..tracks.len()).try_for_each(|row| {
                let (time, hz) = (settings.time_of(frames + row), tracks.pitch_hz[row]);
                writeln!(
                    out,
                    "{time:.6},{hz:.2},{},{:.4}",
                    tracks.volume[row], tracks.cost[row]
                )
            })
        })?;
        frames += tracks.len();
        plot.push(&tracks);
        if args.synth.is_some() {
            sound.extend(synthesiser.push(&tracks.pitch_hz, &tracks.volume)?);
        }
        Ok(())
    };
    let stated = reader.source().frames.unwrap_or(0) as usize;
    while let Some(block) = reader.next_block()? {
        samples += block.len();
        if args.synth.is_some() && samples.max(stated) > MAX_SYNTH_SAMPLES {
            return Err(about(&format!(
                "--synth takes at most {MAX_SYNTH_SAMPLES} samples"
            ))
            .into());
        }
        report(tracker.push(block).map_err(|cause| about(&cause))?)?;
    }
    report(tracker.finish())?;
    console.warn(reader.warnings());

    if let Some(path) = &args.synth {
        sound.extend(synthesiser.finish());
        write_resynthesis(path, &sound[..samples], rate)?;
    }
    if let Some(path) = &args.plot {
        plot.figure(Chart::spectrogram_of_file(&args.file, options)?)
            .save(path)?;
    }
    Ok(())
}
