//! The arguments that `review` and `report` share.

use std::path::PathBuf;

use birdsong::events::survey::{Survey, Verdict, read_verdicts, record_path};
use birdsong::io::normalised;

use crate::failure::WrongUsage;
use crate::outputs::Outputs;
use crate::print::counted;
use crate::{Console, Outcome};

/// Which detections are looked at.
#[derive(clap::Args, Debug)]
pub struct SurveyArgs {
    /// A table from `spot --table` or `identify --table`. Several are joined
    #[arg(required = true, value_name = "TABLE")]
    tables: Vec<PathBuf>,
    /// The folder to write
    #[arg(short, long, value_name = "DIR")]
    pub out: PathBuf,
    /// Verdicts that have been given; may be repeated
    #[arg(long, value_name = "CSV")]
    pub verdicts: Vec<PathBuf>,
    /// The least score of a call [default: 0, or the run's if that is higher]
    #[arg(long, value_name = "SCORE", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Only this class; may be repeated
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<String>,
    /// Replace the files of an earlier run in the folder, except verdicts
    #[arg(long)]
    force: bool,
}

impl SurveyArgs {
    /// The joined tables, whose labels are those that were asked for.
    pub fn read(&self, console: &Console) -> Outcome<Survey> {
        let mut survey = Survey::read(&self.tables)?;
        console.warn(&survey.warnings);
        let wanted = Vec::from_iter(self.labels.iter().map(|label| normalised(label)));
        if let Some(label) = wanted.iter().find(|label| !survey.labels.contains(label)) {
            let labels = &survey.labels;
            return Err(WrongUsage(format!("--label {label}: there are only {labels:?}")).into());
        }
        if self.threshold.is_some_and(|score| !score.is_finite()) {
            return Err(WrongUsage("--threshold must be a finite number".into()).into());
        }
        (survey.labels).retain(|label| wanted.is_empty() || wanted.contains(label));
        Ok(survey)
    }

    /// The rounds of verdicts, with a warning of the answers that are about no row of `survey`.
    pub fn rounds(&self, survey: &Survey, console: &Console) -> Outcome<Vec<Vec<Verdict>>> {
        let rounds = read_rounds(&self.verdicts)?;
        for (path, round) in self.verdicts.iter().zip(&rounds) {
            let unmatched = survey.unmatched(round);
            console.warn(unmatched.first().map(
                |Verdict {
                     detection: first, ..
                 }| {
                    let (path, count) = (path.display(), counted(unmatched.len(), "verdict"));
                    format!(
                        "{path}: no row matches {count}, such as that on {} at {} s",
                        first.file, first.start
                    )
                },
            ));
        }
        Ok(rounds)
    }

    pub fn threshold(&self, survey: &Survey) -> f64 {
        let of_run = survey.run.as_ref().map_or(0.0, |run| run.threshold);
        self.threshold.unwrap_or(of_run.max(0.0))
    }

    pub fn outputs<'a>(&self, console: &'a Console) -> Outputs<'a> {
        let records = self.tables.iter().map(record_path);
        let inputs = records.chain(self.tables.iter().chain(&self.verdicts).cloned());
        inputs.fold(Outputs::new(self.force, console), |all, input| {
            all.sparing(&input)
        })
    }
}

/// Reads each file of verdicts. One without any answer is most likely the wrong copy.
pub fn read_rounds(paths: &[PathBuf]) -> Outcome<Vec<Vec<Verdict>>> {
    let read = |path: &PathBuf| {
        let verdicts = read_verdicts(path)?;
        if verdicts.iter().all(|verdict| verdict.answer.is_none()) {
            let why = "has no verdict yet; the review page saves its copy among your downloads";
            return Err(format!("{}: {why}", path.display()).into());
        }
        Ok(verdicts)
    };
    paths.iter().map(read).collect()
}
