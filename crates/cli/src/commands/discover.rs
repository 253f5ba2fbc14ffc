//! Finds a bird's syllable types without labels, and labels its recordings.

use std::io::Write;

use birdsong::events::DiscoverySettings;
use birdsong::io::{Overwrite, csv_cell, output_paths, write_atomically};
use birdsong::{FrontEnd, LoadReport, Source};

use super::transcribe;
use crate::arguments::LabellingArgs;
use crate::label_batch::Run;
use crate::outputs::{Content, Outputs};
use crate::print::counted;
use crate::{Console, Outcome, pictures};

/// Finds the syllable types of one bird without labels, and writes a label file for each recording.
///
/// The output folder also gets catalogue.png with examples of each type, transcriber.model, and
/// types.csv. To rename or merge types, edit that table's names and give it to `transcribe
/// --names`. `syntax DIR` and `measure --labels DIR` read the label files. `train` needs them
/// beside the recordings, so for that make --out the recordings' own folder.
#[derive(clap::Args)]
#[command(mut_arg("out", |out| out.required(true)))]
#[command(mut_arg("paths", |paths| paths.help("Recordings, or folders to search for them")))]
#[command(mut_arg("force", |force| force.help(
    "Replace an earlier run's files, except label files that you wrote or edited. To finish an interrupted run, give its model to `transcribe` instead"
)))]
pub struct Args {
    #[command(flatten)]
    labelling: LabellingArgs,
    /// Listen only between these frequencies, in Hz
    #[arg(long, value_name = "LOW-HIGH", default_value_t)]
    band: FrontEnd,
    /// How many minutes to sample for learning the types, from 1 to 120. All the recordings are
    /// then labelled
    #[arg(long, value_name = "MINUTES", default_value_t = DiscoverySettings::default().sample_minutes)]
    sample: f64,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let (labelling, band) = (args.labelling, args.band);
    let out = labelling.out.as_ref().expect("--out is required");
    let [table, model, catalogue] =
        ["types.csv", "transcriber.model", "catalogue.png"].map(|name| out.join(name));
    let recordings = console.find_recordings(&labelling.paths);
    let mut outputs = Outputs::new(labelling.force, console);
    outputs.claim(&table, Content::Labels)?;
    outputs.claim(&model, Content::Model)?;
    outputs.claim(&catalogue, Content::Picture)?;
    if let Some(folder) = &labelling.plot {
        for picture in output_paths(&recordings, folder, "png")? {
            outputs.claim(&picture, Content::Picture)?;
        }
    }
    // Labels that were there before would use other names than the new types.
    for label_file in output_paths(&recordings, out, labelling.format.extension())? {
        outputs.claim(&label_file, Content::Labels)?;
    }

    let mut settings = DiscoverySettings {
        sample_minutes: args.sample,
        ..DiscoverySettings::default()
    };
    settings.transcriber.front_end = band;
    let source = |recording| Source::from(recording).with_channel(labelling.channel);
    let sources = Vec::from_iter(recordings.iter().map(source));
    let mut report = LoadReport::default();
    // If discovery succeeds, unreadable files are reported later, when they are labelled.
    let repertoire = settings
        .train(&sources, console.progress(), &mut report)
        .inspect_err(|_| console.fail_each(report.failures))?;

    repertoire.transcriber.save(&model)?;
    pictures::repertoire::catalogue(&repertoire.types, band)?.save(&catalogue)?;
    write_atomically(&table, Overwrite::Allow, |out| {
        writeln!(out, "type,name,count,milliseconds")?;
        repertoire.types.iter().try_for_each(|found| {
            let label = csv_cell(&found.label);
            let (count, milliseconds) = (found.count, 1e3 * found.seconds);
            writeln!(out, "{label},{label},{count},{milliseconds:.0}")
        })
    })?;
    console.note(format_args!(
        "{}: found {}",
        catalogue.display(),
        counted(repertoire.types.len(), "type")
    ));
    let run = Run {
        spares_edited: true,
        ..transcribe::syllables(&model)
    };
    transcribe::label(&labelling, run, &repertoire.transcriber, &sources, console)
}
