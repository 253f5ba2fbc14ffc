//! Writes a label file and a picture for each recording, and takes up an interrupted batch.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use birdsong::FrontEnd;
use birdsong::events::survey::Findings;
use birdsong::events::{Detector, Event, EventStream, FolderOptions, label_files};
use birdsong::io::{AudioOptions, Overwrite, RecordingPath, Warning, output_paths, read_labels};
use birdsong::plot::{Chart, Figure, is_saved_figure};
use rayon::prelude::*;

use crate::arguments::LabellingArgs;
use crate::outputs::{Cause, Content, Outputs, Refusal};
use crate::pictures::calls::calls_in_recording;
use crate::print::{counted, single_precision};
use crate::run_log::{Origin, RunLog, model_fingerprint, recording_fingerprint};
use crate::{Console, Outcome};

/// What a detector was made from, and what it finds.
pub struct Run<'a> {
    pub model: &'a Path,
    /// The command's own flags that change the results, on one line.
    pub settings: String,
    /// Names an event in the summary.
    pub event: &'static str,
    /// If pictures are to show events close up, the highest frequency that they can have.
    pub close_ups_to_hz: Option<f64>,
}

/// What is to be done for one recording.
struct Job<'a> {
    recording: &'a RecordingPath,
    label_file: PathBuf,
    origin: Origin,
    picture: Option<PathBuf>,
}

impl Job<'_> {
    fn log_entry(&self) -> (&Path, &Origin) {
        (&self.label_file, &self.origin)
    }
}

/// A batch whose outputs have all been claimed.
pub struct LabelBatch<'a> {
    args: &'a LabellingArgs,
    out: &'a Path,
    run: Run<'a>,
    recordings: &'a [RecordingPath],
    jobs: Vec<Job<'a>>,
}

impl<'a> LabelBatch<'a> {
    /// Names and claims every output. A label file that exists is kept, unless another run wrote it.
    /// There is no batch without `--out`.
    pub fn plan(
        args: &'a LabellingArgs,
        recordings: &'a [RecordingPath],
        run: Run<'a>,
        console: &Console,
    ) -> Outcome<Option<Self>> {
        let Some(out) = &args.out else {
            return Ok(None);
        };
        let log = RunLog::read(out)?;
        let mut outputs = Outputs::new(args.force, console).sparing(run.model);
        let model = model_fingerprint(run.model);
        let channel = args
            .channel
            .map_or("mix".into(), |channel| channel.to_string());
        let label_files = output_paths(recordings, out, args.format.extension())?;
        let mut jobs = Vec::new();
        for (recording, label_file) in recordings.iter().zip(label_files) {
            let origin = Origin {
                model: model.clone(),
                settings: format!("channel {channel} {}", run.settings),
                recording: recording_fingerprint(&recording.path),
            };
            let is_kept = match outputs.claim(&label_file, Content::Labels) {
                Ok(()) => false,
                Err(Refusal {
                    cause: Cause::Exists(_),
                    ..
                }) => true,
                Err(refusal) => return Err(refusal.into()),
            };
            if is_kept
                && let Some(what) = log
                    .origin_of(&label_file)
                    .and_then(|old| old.difference(&origin))
            {
                return Err(Refusal {
                    path: label_file,
                    cause: Cause::OtherRun(what),
                }
                .into());
            }
            let picture = (args.plot.as_ref())
                .map(|folder| folder.join(&recording.relative).with_extension("png"))
                .filter(|picture| !(is_kept && is_up_to_date(picture, &label_file)));
            if let Some(picture) = &picture {
                outputs.claim(picture, Content::Picture)?;
            }
            jobs.push(Job {
                recording,
                label_file,
                origin,
                picture,
            });
        }
        Ok(Some(Self {
            args,
            out,
            run,
            recordings,
            jobs,
        }))
    }

    /// Writes the label files, and then the pictures. `on_written` gets what was found in each
    /// recording whose file was written, in order. Returns those whose file was kept, and which
    /// were not searched.
    pub fn write(
        &self,
        detector: &dyn Detector,
        console: &Console,
        mut on_written: impl FnMut(&Path, Findings) + Send,
    ) -> Outcome<Vec<RecordingPath>> {
        // A new file is logged before it is written and a replaced one after, so that after an
        // interruption the log never gives old results to this run.
        let new = self.jobs.iter().filter(|job| !job.label_file.exists());
        RunLog::read(self.out)?.record(new.map(Job::log_entry))?;
        let log = RunLog::read(self.out)?;

        let mut options = FolderOptions::new(self.out);
        (options.format, options.channel) = (self.args.format, self.args.channel);
        if self.args.force {
            options.overwrite = Overwrite::Allow;
        }
        let (mut events, mut kept, mut labelled) = (0, Vec::new(), Vec::new());
        let mut in_order = self.jobs.iter();
        let progress = console.progress();
        let keeper = KeepsFindings {
            detector,
            findings: Mutex::default(),
        };
        label_files(
            &keeper,
            self.recordings,
            &options,
            progress,
            |_, outcome| {
                let job = in_order.next().expect("each recording has a job");
                let findings = keeper.findings().remove(&job.recording.path);
                let outcome = match outcome {
                    Ok(outcome) => outcome,
                    Err(error) => return console.fail(error),
                };
                console.warn(outcome.warnings);
                labelled.push(job);
                match findings {
                    Some(findings) => {
                        events += findings.events.len();
                        console.fail_each(log.record([job.log_entry()]).err());
                        on_written(&job.recording.path, findings);
                    }
                    None => kept.push(job),
                }
            },
        )?;
        self.draw(&labelled, detector.front_end().sample_rate(), console);
        console.warn(kept_warning(&kept));
        console.note(format_args!(
            "{}: wrote {} with {}",
            self.out.display(),
            counted(labelled.len() - kept.len(), "label file"),
            counted(events, self.run.event)
        ));
        Ok(kept.iter().map(|job| job.recording.clone()).collect())
    }

    /// Draws from the label files, so that a batch that is taken up again adds the missing pictures.
    fn draw(&self, jobs: &[&Job<'_>], sample_rate: u32, console: &Console) {
        let audio = AudioOptions {
            channel: self.args.channel,
            ..AudioOptions::at_rate(sample_rate)
        };
        let draw = |job: &Job<'_>, picture: &Path| -> Outcome {
            let labels = read_labels(&job.label_file, &Default::default())?;
            let (path, events) = (&job.recording.path, &labels.segments);
            let figure = match self.run.close_ups_to_hz {
                Some(high_hz) => calls_in_recording(path, audio, events, high_hz)?,
                None => Figure::stack([Chart::spectrogram_of_file(path, audio)?.spans(events)]),
            };
            let title = job.recording.relative.display().to_string();
            Ok(figure.title(title).save(picture)?)
        };
        let wanted: Vec<_> = jobs
            .iter()
            .filter_map(|job| Some((job, job.picture.as_ref()?)))
            .collect();
        let stage = console.progress().stage("drawing", wanted.len());
        wanted.into_par_iter().for_each(|(job, picture)| {
            console.fail_each(draw(job, picture).err());
            _ = stage.advance();
        });
    }
}

/// Keeps what a detector finds in each file, until that file's turn comes.
struct KeepsFindings<'a> {
    detector: &'a dyn Detector,
    findings: Mutex<HashMap<PathBuf, Findings>>,
}

impl KeepsFindings<'_> {
    fn findings(&self) -> MutexGuard<'_, HashMap<PathBuf, Findings>> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Detector for KeepsFindings<'_> {
    fn front_end(&self) -> FrontEnd {
        self.detector.front_end()
    }

    fn stream(&self, sample_rate: u32) -> birdsong::Result<EventStream> {
        self.detector.stream(sample_rate)
    }

    fn detect_file(
        &self,
        path: &Path,
        channel: Option<usize>,
        sink: &mut dyn FnMut(Event) -> birdsong::Result<()>,
    ) -> birdsong::Result<Vec<Warning>> {
        let mut findings = Findings::of_detector(self.detector, path, channel)?;
        for mut event in findings.events.iter().cloned() {
            event.score = single_precision(event.score);
            sink(event)?;
        }
        let warnings = std::mem::take(&mut findings.warnings);
        self.findings().insert(path.to_owned(), findings);
        Ok(warnings)
    }
}

/// Whether `picture` is ours, and was drawn after the label file last changed.
fn is_up_to_date(picture: &Path, label_file: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    is_saved_figure(picture) && modified(picture) >= modified(label_file)
}

/// One line about any number of label files that were kept.
fn kept_warning(kept: &[&Job<'_>]) -> Option<String> {
    let (first, rest) = kept.split_first()?;
    let more = match rest.len() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let why = "kept, since a label file that exists is replaced only with --force";
    Some(format!("{}{more}: {why}", first.label_file.display()))
}
