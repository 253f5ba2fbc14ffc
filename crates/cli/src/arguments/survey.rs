//! The arguments that `review` and `report` share.

use std::path::PathBuf;

use birdsong::io::jiff::tz::TimeZone;
use birdsong::io::{normalised, parse_zone};
use birdsong::survey::{ActivityOptions, Run, Survey, Verdict, read_verdicts, record_path};

use crate::failure::wrong_usage;
use crate::outputs::Outputs;
use crate::print::counted;
use crate::{Console, Outcome};

/// Which detections are looked at.
#[derive(clap::Args, Debug)]
pub struct SurveyArgs {
    /// A table from `spot --table`, `identify --table` or `import`. Several are joined
    #[arg(required = true, value_name = "TABLE")]
    tables: Vec<PathBuf>,
    /// The output folder
    #[arg(short, long, value_name = "DIR")]
    pub out: PathBuf,
    /// A file of verdicts from an earlier review. Repeat it for each round, in order
    #[arg(long, value_name = "CSV")]
    pub verdicts: Vec<PathBuf>,
    /// The lowest score that counts as a call [default: 0, or the table's threshold if that is
    /// higher; every row of an imported table counts]
    #[arg(long, value_name = "SCORE", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Group by night or by day. A night runs from noon to noon and has the date of its evening; a
    /// day starts at midnight
    #[arg(long, value_name = "PERIOD", default_value = "night", value_parser = ["night", "day"])]
    pub by: String,
    /// Convert times to this time zone, such as +10 or Europe/Paris [default: each recorder's own]
    #[arg(long, allow_hyphen_values = true, value_parser = parse_zone)]
    zone: Option<TimeZone>,
    /// Use only this class; may be repeated
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<String>,
    /// Replace the files of an earlier run in the folder, except verdicts
    #[arg(long)]
    force: bool,
}

impl SurveyArgs {
    /// The joined tables, the labels that were asked for, and the rounds of verdicts.
    pub fn read(&self, console: &Console) -> Outcome<(Survey, Vec<String>, Vec<Vec<Verdict>>)> {
        let mut survey = Survey::read(&self.tables)?;
        console.warn(&survey.warnings);
        let wanted = Vec::from_iter(self.labels.iter().map(|label| normalised(label)));
        for label in &wanted {
            let Err(place) = survey.labels.binary_search(label) else {
                continue;
            };
            let problem = format!("--label {label}: the tables have no such label");
            if !survey.run.as_ref().is_some_and(Run::is_imported) {
                return Err(wrong_usage(format!("{problem}, only {:?}", survey.labels)));
            }
            // Another detector's table names only the classes that it found.
            console.warn([format!(
                "{problem}, so it counts as never detected; check its spelling"
            )]);
            survey.labels.insert(place, label.clone());
        }
        let mut labels = survey.labels.clone();
        if self.threshold.is_some_and(|score| !score.is_finite()) {
            return Err(wrong_usage("--threshold must be a finite number"));
        }
        labels.retain(|label| wanted.is_empty() || wanted.contains(label));
        let mut rounds = read_rounds(&self.verdicts, console)?;
        for (path, round) in self.verdicts.iter().zip(&mut rounds) {
            let unmatched = survey.reconcile(round);
            if let Some(first) = unmatched.first().map(|verdict| &verdict.detection) {
                let (path, count) = (path.display(), counted(unmatched.len(), "verdict"));
                let example = format!("such as that on {} at {} s", first.file, first.start);
                console.warn([format!("{path}: no row matches {count}, {example}")]);
            }
        }
        Ok((survey, labels, rounds))
    }

    pub fn options(&self, survey: &Survey) -> ActivityOptions {
        ActivityOptions {
            threshold: self.threshold.unwrap_or_else(|| survey.usual_threshold()),
            first_hour: if self.by == "night" { 12 } else { 0 },
            zone: self.zone.clone(),
        }
    }

    pub fn outputs<'a>(&self, console: &'a Console) -> Outputs<'a> {
        let records = self.tables.iter().map(record_path);
        let inputs = records.chain(self.tables.iter().chain(&self.verdicts).cloned());
        inputs.fold(Outputs::new(self.force, console), |all, input| {
            all.sparing(&input)
        })
    }
}

/// Reads each file of verdicts. One with no answers is refused, since it is probably the blank
/// original and not the copy that the page saved.
pub fn read_rounds(paths: &[PathBuf], console: &Console) -> Outcome<Vec<Vec<Verdict>>> {
    let read = |path: &PathBuf| {
        let verdicts = read_verdicts(path)?;
        if verdicts.iter().all(|verdict| verdict.answer.is_none()) {
            let why = "has no verdict yet; the review page saves the answers as a new file in your downloads folder";
            return Err(format!("{}: {why}", path.display()).into());
        }
        // The rest of a night is skipped after a yes, so rows to confirm may well be blank.
        let blank = verdicts
            .iter()
            .filter(|one| one.answer.is_none() && !one.is_to_confirm())
            .count();
        console.warn((blank > 0).then(|| {
            format!(
                "{}: {} unanswered, of {}; is this the last copy that was saved?",
                path.display(),
                counted(blank, "row"),
                verdicts.len()
            )
        }));
        Ok(verdicts)
    };
    paths.iter().map(read).collect()
}
