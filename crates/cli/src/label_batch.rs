//! Runs a spotter or a transcriber into label files and their pictures, or onto standard output.

use std::path::{Path, PathBuf};

use birdsong::Source;
use birdsong::batch::{LabelFiles, Origin, Runner, Sink, checksum};
use birdsong::events::{Detector, FolderOptions};
use birdsong::io::{AudioOptions, read_labels};
use birdsong::plot::{Chart, Figure, is_saved_figure};
use rayon::prelude::*;

use crate::arguments::LabellingArgs;
use crate::failure::wrong_usage;
use crate::outputs::{Content, Outputs, overwrite};
use crate::pictures::calls::calls_in_recording;
use crate::print::counted;
use crate::print::events::EventRows;
use crate::reading::is_live;
use crate::{Console, Outcome};

/// Describes a run of a detector, for its log and its summary.
pub struct Run<'a> {
    pub model: &'a Path,
    /// The command's own flags that change the results, on one line.
    pub settings: String,
    /// The noun for an event in the summary, such as "call".
    pub event: &'static str,
    /// With `Some`, pictures include close-ups of events, up to this frequency.
    pub close_ups_to_hz: Option<f64>,
    /// Whether `--force` keeps the label files that a person wrote or edited.
    pub spares_edited: bool,
}

/// A batch whose output paths have all been checked.
pub struct LabelBatch<'a> {
    args: &'a LabellingArgs,
    run: Run<'a>,
    detector: &'a dyn Detector,
    sources: &'a [Source],
    files: Option<LabelFiles>,
    /// For each source, the picture that is to be drawn.
    pictures: Vec<Option<PathBuf>>,
}

impl<'a> LabelBatch<'a> {
    /// Chooses and checks every output path. An existing label file is kept, but one that a
    /// different run wrote is an error.
    pub fn plan(
        args: &'a LabellingArgs,
        run: Run<'a>,
        detector: &'a dyn Detector,
        sources: &'a [Source],
        console: &Console,
    ) -> Outcome<Self> {
        let mut batch = Self {
            args,
            run,
            detector,
            sources,
            files: None,
            pictures: Vec::new(),
        };
        let Some(out) = &args.out else {
            return Ok(batch);
        };
        if args.plot.is_some() && is_live(&args.paths) {
            return Err(wrong_usage(
                "--plot needs files, since a stream is read only once",
            ));
        }
        let options = FolderOptions {
            format: args.format,
            overwrite: overwrite(args.force),
            spare_edited: batch.run.spares_edited,
            origin: Some(Origin {
                model: checksum(batch.run.model).unwrap_or_default(),
                settings: batch.run.settings.clone(),
            }),
            ..FolderOptions::new(out)
        };
        let files = batch
            .files
            .insert(LabelFiles::plan(sources, detector.front_end(), &options)?);
        let mut outputs = Outputs::new(args.force, console).sparing(batch.run.model);
        for source in sources {
            let (label_file, is_kept) = files.output(source).expect("each source was planned");
            outputs.claim_to_resume(label_file, Content::Labels)?;
            let picture = (args.plot.as_ref())
                .map(|folder| folder.join(source.place().relative).with_extension("png"))
                .filter(|picture| !(is_kept && is_up_to_date(picture, label_file)));
            if let Some(picture) = &picture {
                outputs.claim(picture, Content::Picture)?;
            }
            batch.pictures.push(picture);
        }
        Ok(batch)
    }

    /// Searches the sources, and then draws the pictures. `other` is one more sink, and `is_table`
    /// says whether a table was asked for. With neither label files nor a table, the events are
    /// printed.
    pub fn run(
        mut self,
        other: Option<&mut dyn Sink>,
        is_table: bool,
        console: &Console,
    ) -> Outcome {
        let mut rows = (self.files.is_none() && !is_table)
            .then(|| EventRows::start(f64::NEG_INFINITY, console))
            .transpose()?;
        let mut runner = Runner::new(self.sources);
        if !is_live(&self.args.paths) {
            runner = runner.progress(console.progress());
        }
        if let Some(files) = &mut self.files {
            runner = runner.sink(files);
        }
        if let Some(rows) = &mut rows {
            runner = runner.sink(rows);
        }
        if let Some(other) = other {
            runner = runner.sink(other);
        }
        // For each source, its number of events, unless it failed.
        let mut counts = Vec::new();
        runner.detect(self.detector, |_, outcome| {
            let searched = outcome.as_ref().ok();
            counts.push(
                searched.map(|searched| searched.as_ref().map_or(0, |searched| searched.found)),
            );
            console.report(outcome);
        })?;
        let (Some(files), Some(out)) = (&self.files, &self.args.out) else {
            return Ok(());
        };
        let (mut written, mut events, mut kept, mut drawings) = (0, 0, Vec::new(), Vec::new());
        for ((source, count), picture) in self.sources.iter().zip(counts).zip(&self.pictures) {
            let Some((count, (label_file, is_kept))) = count.zip(files.output(source)) else {
                continue;
            };
            match is_kept {
                true => kept.push(label_file),
                false => (written, events) = (written + 1, events + count),
            }
            drawings.extend(
                picture
                    .as_ref()
                    .map(|picture| (source, label_file, picture)),
            );
        }
        let stage = console.progress().stage("drawing", drawings.len());
        drawings
            .into_par_iter()
            .try_for_each(|(source, label_file, picture)| {
                console.fail_each(self.draw(source, label_file, picture).err());
                stage.advance()
            })?;
        console.warn(kept_warning(&kept, self.args.force));
        console.warn(files.warning());
        console.note(format_args!(
            "{}: wrote {} with {}",
            out.display(),
            counted(written, "label file"),
            counted(events, self.run.event)
        ));
        Ok(())
    }

    /// Draws from the label file, so that a resumed batch can add missing pictures without
    /// searching again.
    fn draw(&self, source: &Source, label_file: &Path, picture: &Path) -> Outcome {
        let audio = AudioOptions {
            channel: source.channel(),
            ..AudioOptions::at_rate(self.detector.front_end().sample_rate())
        };
        let place = source.place();
        let events = read_labels(label_file, &Default::default())?.segments;
        let figure = match self.run.close_ups_to_hz {
            Some(high_hz) => calls_in_recording(&place.path, audio, &events, high_hz)?,
            None => Figure::stack([Chart::spectrogram_of_file(&place.path, audio)?.spans(&events)]),
        };
        Ok(figure
            .title(place.relative.display().to_string())
            .save(picture)?)
    }
}

/// Whether birdsong drew `picture` after the label file last changed.
fn is_up_to_date(picture: &Path, label_file: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    is_saved_figure(picture) && modified(picture) >= modified(label_file)
}

/// One line about any number of label files that were kept.
fn kept_warning(kept: &[&Path], is_forced: bool) -> Option<String> {
    let (first, rest) = kept.split_first()?;
    let more = match rest.len() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let why = match is_forced {
        true => "kept, since you wrote or edited them; their labels may not match the new types",
        false => "kept, since a label file that exists is replaced only with --force",
    };
    Some(format!("{}{more}: {why}", first.display()))
}
