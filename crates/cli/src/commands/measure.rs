//! Prints acoustic measures of each labelled sound.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::PathBuf;

use birdsong::events::{Acoustics, SoundMeter, SpectralMeasures, Values};
use birdsong::io::{
    AudioOptions, AudioReader, LabelFinder, LabelFormat, Labels, RecordingPath, csv_cell,
    read_labels,
};
use rayon::prelude::*;

use crate::arguments::{GroupingArgs, TierArg, TrackerArgs};
use crate::failure::wrong_usage;
use crate::print::counted;
use crate::print::syntax::{SUMMARY_COLUMNS, summary_cells};
use crate::{Console, Outcome};

const MEASURES: [&str; 12] = [
    "duration",
    "pitch_hz",
    "pitch_cv",
    "voiced",
    "gap",
    "low_hz",
    "high_hz",
    "peak_hz",
    "mean_hz",
    "level_db",
    "wiener_entropy",
    "modulation_index",
];
/// How many recordings are measured at once, before their rows are printed.
const BATCH: usize = 64;

/// The values of each measure, by group and label.
type Summary = BTreeMap<[String; 2], [Values; MEASURES.len()]>;

/// Prints a row of CSV for each labelled sound: its length, pitch, gap, band, level, entropy and modulation.
///
/// Times are in seconds. A cell is empty if the sound has no such measure, as noise has no pitch.
/// For a call below 200 Hz, give a lower --band and a longer --window.
#[derive(clap::Args)]
pub struct Args {
    /// Recordings with their label files beside them, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Take the label files from this folder: the --out of `transcribe` or `discover`
    #[arg(long, value_name = "DIR")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    tier: TierArg,
    #[command(flatten)]
    grouping: GroupingArgs,
    #[command(flatten)]
    tracker: TrackerArgs,
    /// The channel to listen to, counted from 1 [default: the labels' own, or a mix of all]
    #[arg(long, value_name = "N")]
    channel: Option<usize>,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    if let Some(folder) = args.labels.as_ref().filter(|folder| !folder.is_dir()) {
        return Err(wrong_usage(format!(
            "{}: is not a folder",
            folder.display()
        )));
    }
    let recordings = console.find_recordings(&args.paths);
    let finder = LabelFinder::new(args.tier.options());
    let stage = console.progress().stage("measuring", recordings.len());
    let (mut unlabelled, mut outside) = (0, 0);
    let (is_grouped, mut summary) = (args.grouping.is_given(), Summary::new());
    console.print(|out| match is_grouped {
        true => writeln!(out, "group,label,measure,{SUMMARY_COLUMNS}"),
        false => writeln!(out, "file,start,end,label,{}", MEASURES.join(",")),
    })?;
    for batch in recordings.chunks(BATCH) {
        let measure = |recording| {
            let measure = |labels| args.measure(recording, labels, console);
            let labels = args.labels_of(recording, &finder);
            let sounds = labels.and_then(|labels| labels.map(measure).transpose());
            _ = stage.advance();
            sounds
        };
        let measured = Vec::from_par_iter(batch.par_iter().map(measure));
        for (recording, sounds) in batch.iter().zip(measured) {
            let name = recording.path.to_string_lossy();
            match sounds {
                Ok(Some(sounds)) => {
                    outside += sounds.iter().filter(|sound| sound.is_outside_band).count();
                    match args.grouping.group_of(&recording.path) {
                        Ok(group) if is_grouped => add_sounds(&mut summary, &group, &sounds),
                        Ok(_) => console.print(|out| write_rows(out, &name, &sounds))?,
                        Err(error) => console.fail(error),
                    }
                }
                Ok(None) => {
                    unlabelled += 1;
                    console.warn([format!("{name}: has no label file, and was not measured")]);
                }
                Err(error) => console.fail(error),
            }
        }
    }
    console.print(|out| write_summary(out, &summary))?;
    console.warn(finder.warnings());
    console.warn((outside > 0).then(|| {
        format!(
            "no frequencies are given for {} whose peak is at an edge of the band or outside it; \
             choose a --band that holds the call and leaves out rumble, such as --band 500-11000 \
             for a finch, or --band 50-2000 --window 0.06 for a bittern",
            counted(outside, "sound")
        )
    }));
    if unlabelled > 0 && unlabelled == recordings.len() {
        return Err(
            "no recording has a label file: put one beside each, or give --labels DIR".into(),
        );
    }
    Ok(())
}

impl Args {
    fn labels_of(
        &self,
        recording: &RecordingPath,
        finder: &LabelFinder,
    ) -> Outcome<Option<Labels>> {
        let Some(folder) = &self.labels else {
            return Ok(finder.labels_for(&recording.path, f64::INFINITY)?);
        };
        let written = [LabelFormat::Audacity, LabelFormat::Raven, LabelFormat::Csv].map(|format| {
            folder
                .join(&recording.relative)
                .with_extension(format.extension())
        });
        let found = written.into_iter().filter(|file| file.exists());
        let read = found.map(|file| read_labels(file, &self.tier.options()));
        Ok(Labels::agreed(
            read.collect::<Result<_, _>>()?,
            &recording.path,
        )?)
    }

    fn measure(
        &self,
        recording: &RecordingPath,
        mut labels: Labels,
        console: &Console,
    ) -> Outcome<Vec<Acoustics>> {
        let about = |cause| format!("{}: {cause}", recording.path.display());
        let mut by_channel = BTreeMap::<_, Vec<_>>::new();
        for sound in &labels.segments {
            by_channel
                .entry(self.channel.or(sound.channel))
                .or_default()
                .push(sound.clone());
        }
        // The file is read once for each channel, with the same warnings each time.
        let (mut measured, mut warnings) = (Vec::new(), BTreeSet::new());
        for (channel, sounds) in by_channel {
            let options = AudioOptions {
                channel,
                sample_rate: None,
            };
            let mut reader = AudioReader::open(&recording.path, options)?;
            let (rate, mut samples) = (reader.sample_rate(), 0);
            let mut meter =
                SoundMeter::new(self.tracker.settings_to_measure(rate), sounds).map_err(about)?;
            while let Some(block) = reader.next_block()? {
                samples += block.len();
                meter.push(block).map_err(about)?;
            }
            labels.fit_to(samples as f64 / f64::from(rate))?;
            warnings.extend(reader.warnings().iter().map(ToString::to_string));
            measured.extend(meter.finish());
        }
        warnings.extend(labels.warnings.iter().map(ToString::to_string));
        console.warn(warnings);
        measured.sort_by(|one, other| one.segment.start.total_cmp(&other.segment.start));
        Ok(measured)
    }
}

/// The value of each of the `MEASURES`, with its decimals.
fn values(sound: &Acoustics) -> [(Option<f64>, usize); MEASURES.len()] {
    let in_band = |value: Option<f64>| value.filter(|_| !sound.is_outside_band);
    let spectral = |measure: fn(SpectralMeasures) -> f64| sound.spectral.map(measure);
    [
        (Some(sound.segment.duration()), 6),
        (sound.pitch_hz, 1),
        (sound.pitch_cv, 4),
        (Some(sound.voiced), 2),
        (sound.gap, 6),
        (in_band(spectral(|sound| sound.limits.low_hz)), 0),
        (in_band(spectral(|sound| sound.limits.high_hz)), 0),
        (in_band(spectral(|sound| sound.peak_hz)), 0),
        (in_band(spectral(|sound| sound.mean_hz)), 0),
        (spectral(|sound| sound.level_db), 2),
        (spectral(|sound| sound.wiener_entropy), 3),
        (spectral(|sound| sound.modulation_index), 2),
    ]
}

fn write_rows(out: &mut dyn Write, file: &str, sounds: &[Acoustics]) -> io::Result<()> {
    for sound in sounds {
        let cells = values(sound).map(|(value, decimals)| {
            value.map_or_else(String::new, |value| format!("{value:.decimals$}"))
        });
        let start = sound.segment.start;
        let end = sound.segment.end;
        let label = csv_cell(&sound.segment.label);
        writeln!(
            out,
            "{},{start:.6},{end:.6},{label},{}",
            csv_cell(file),
            cells.join(",")
        )?;
    }
    Ok(())
}

fn add_sounds(summary: &mut Summary, group: &str, sounds: &[Acoustics]) {
    for sound in sounds {
        let samples = summary
            .entry([group, &sound.segment.label].map(String::from))
            .or_default();
        samples
            .iter_mut()
            .zip(values(sound))
            .for_each(|(sample, (value, _))| sample.0.extend(value));
    }
}

fn write_summary(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    for ([group, label], samples) in summary {
        for (measure, sample) in MEASURES.iter().zip(samples) {
            writeln!(
                out,
                "{},{},{measure},{}",
                csv_cell(group),
                csv_cell(label),
                summary_cells(sample)
            )?;
        }
    }
    Ok(())
}
