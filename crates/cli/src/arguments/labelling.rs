//! The arguments and the reports that transcription and spotting share.

use std::path::{Path, PathBuf};

use birdsong::events::{
    Annotated, AnnotatedFolder, AnnotationOptions, Detector, FileOutcome, FolderOptions,
    SpotterSettings, TranscriberSettings, label_files,
};
use birdsong::io::{
    AudioOptions, LabelFormat, LabelOptions, Overwrite, RecordingPath, find_recordings, read_labels,
};

use birdsong::plot::Chart;

use super::LearningArgs;
use crate::{Console, Outcome};

/// Which recordings are labelled, and where the labels go.
#[derive(clap::Args, Debug)]
pub struct LabellingArgs {
    /// Recordings, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The folder for the label files, which mirror the recordings' sub-folders
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// audacity, raven or csv; the last two hold scores
    #[arg(long, default_value_t = LabelFormat::Audacity)]
    format: LabelFormat,
    /// Replace label files that exist. Without it they are kept, so an interrupted batch goes on
    /// where it stopped
    #[arg(long)]
    force: bool,
    /// Also draw each recording's labels on its spectrogram, in this folder
    #[arg(long, value_name = "DIR")]
    plot: Option<PathBuf>,
    /// The channel to listen to, counted from 1 [default: a mix of all]
    #[arg(long, value_name = "N")]
    channel: Option<usize>,
}

impl LabellingArgs {
    /// Writes a label file for each recording. `what` names the events in the summary.
    pub fn run(self, detector: &impl Detector, what: &str, console: &Console) -> Outcome {
        let found = find_recordings(&self.paths);
        found.errors.iter().for_each(|error| console.fail(error));
        let mut options = FolderOptions::new(&self.out);
        (options.format, options.channel) = (self.format, self.channel);
        options.overwrite = if self.force {
            Overwrite::Allow
        } else {
            Overwrite::Never
        };

        let (mut written, mut events, mut kept) = (0, 0, Vec::new());
        label_files(
            detector,
            &found.recordings,
            &options,
            console.progress(),
            |recording, outcome| match outcome {
                Ok(outcome) => {
                    if let Err(error) = self.draw(detector, recording, &outcome) {
                        console.fail(error)
                    }
                    console.warn(outcome.warnings);
                    match outcome.events {
                        Some(count) => (written, events) = (written + 1, events + count),
                        None => kept.push(outcome.output),
                    }
                }
                Err(error) => console.fail(error),
            },
        )?;
        console.warn(listed(
            &kept,
            "kept, since a label file that exists is replaced only with --force",
        ));
        console.note(format_args!(
            "{}: wrote {written} label files with {events} {what}",
            self.out.display()
        ));
        Ok(())
    }

    /// Draws from the label file, so that a batch that is taken up again adds the missing plots.
    fn draw(
        &self,
        detector: &impl Detector,
        recording: &RecordingPath,
        outcome: &FileOutcome,
    ) -> Outcome {
        let picture = self
            .plot
            .as_ref()
            .map(|folder| folder.join(&recording.relative).with_extension("png"));
        let Some(picture) = picture.filter(|picture| outcome.events.is_some() || !picture.exists())
        else {
            return Ok(());
        };
        let labels = read_labels(&outcome.output, &Default::default())?;
        let audio = AudioOptions {
            channel: self.channel,
            ..AudioOptions::at_rate(detector.front_end().sample_rate())
        };
        let chart = Chart::spectrogram_of_file(&recording.path, audio)?;
        Ok(chart
            .spans(&labels.segments)
            .title(recording.relative.display().to_string())
            .save(picture)?)
    }
}

impl LearningArgs {
    /// The settings of `--task transcribe`.
    pub fn transcriber(&self) -> TranscriberSettings {
        TranscriberSettings {
            front_end: self.band,
            ..TranscriberSettings::default()
        }
    }

    /// The settings of `--task spot`.
    pub fn spotter(&self) -> SpotterSettings {
        SpotterSettings {
            front_end: self.band,
            ..SpotterSettings::default()
        }
    }

    /// Reads the labelled recordings to train on. Options that serve only identification are
    /// refused rather than ignored; `also_given` says whether the example has seen one of its own.
    pub fn load_training(
        &self,
        folder: &Path,
        also_given: bool,
        console: &Console,
    ) -> Outcome<Vec<Annotated>> {
        let refuse = |name, value: String, expected: &str| birdsong::Error::Setting {
            name,
            value,
            expected: expected.into(),
        };
        if also_given || self.equal_weights || !self.systems.is_empty() {
            let expected = "identify to go with --system, --equal-weights, --sweep or --plot";
            return Err(refuse("--task", self.task.to_string(), expected).into());
        }
        let recordings = console.load_annotated(folder, &self.annotation_options());
        for label in self
            .labels
            .iter()
            .map(|label| birdsong::io::normalised(label))
        {
            if !recordings
                .iter()
                .flat_map(Annotated::marks)
                .any(|mark| mark.label == label)
            {
                return Err(refuse("--label", label, "a label in the training recordings").into());
            }
        }
        Ok(recordings)
    }

    /// How labelled recordings are to be read.
    pub fn annotation_options(&self) -> AnnotationOptions {
        AnnotationOptions {
            front_end: self.band,
            channel: self.channel,
            labels: LabelOptions {
                tier_or_column: self.tier.clone(),
            },
            only: self.labels.clone(),
            background: self.background.clone(),
        }
    }
}

impl Console {
    /// Reads a folder of labelled recordings, naming each file that could not be used.
    pub fn load_annotated(&self, folder: &Path, options: &AnnotationOptions) -> Vec<Annotated> {
        let folder = AnnotatedFolder::load(folder, options, self.progress());
        self.warn(folder.warnings);
        self.warn(listed(
            &folder.unlabelled,
            "not used, for want of labels; an empty label file says that there is nothing to find",
        ));
        if folder.point_labels > 0 {
            self.warn([format!(
                "{} labels mark a point and not a stretch, and are not used",
                folder.point_labels
            )]);
        }
        folder.errors.iter().for_each(|error| self.fail(error));
        folder.recordings
    }
}

/// One line about any number of files.
fn listed(paths: &[PathBuf], remark: &str) -> Option<String> {
    paths.split_first().map(|(first, rest)| match rest.len() {
        0 => format!("{}: {remark}", first.display()),
        more => format!("{} and {more} more: {remark}", first.display()),
    })
}
