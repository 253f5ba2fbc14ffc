//! Counts a survey's calls by site and night, and gives their precision and detection histories.

use std::collections::HashSet;
use std::io::{self, Write};

use birdsong::io::jiff::tz::Offset;
use birdsong::io::{Overwrite, write_atomically};
use birdsong::survey::{Activity, Precision, Survey};

use crate::arguments::SurveyArgs;
use crate::failure::wrong_usage;
use crate::outputs::Content;
use crate::print::{counted, survey as print};
use crate::{Console, Outcome, pictures};

/// Counts a survey's calls by site and night, and gives their precision and detection histories.
///
/// DIR gets counts.csv, hours.csv, precision.csv, curve.csv and effort.csv, and a detection history
/// and pictures for each label. A night that was recorded and has no call counts zero; a night that
/// was not recorded has no count. Detections with a verdict of no are not counted.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    survey: SurveyArgs,
    /// Also say which threshold gives this precision, such as 0.9
    #[arg(long, value_name = "SHARE", requires = "verdicts")]
    precision: Option<f64>,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let (wanted, args) = (args.precision, args.survey);
    if wanted.is_some_and(|share| !(0.0..=1.0).contains(&share)) {
        return Err(wrong_usage("--precision must be from 0 to 1"));
    }
    let (survey, labels, rounds) = args.read(console)?;
    let (options, by) = (args.options(&survey), &args.by);
    console.warn(clock_warnings(&survey, options.zone.is_some()));
    let activity = Activity::reviewed(&survey, &options, &rounds.concat())?;
    let measure = |label: &String| survey.precision(label, options.threshold, &rounds);
    let precisions = Vec::from_iter(labels.iter().map(measure));
    let measured = Vec::from_iter(labels.iter().map(String::as_str).zip(&precisions));

    let (names, mut outputs) = (file_names(&labels), args.outputs(console));
    let picture = |kind: &str, name: &str| args.out.join(format!("{kind}-{name}.png"));
    let table = |name: &str| args.out.join(format!("{name}.csv"));
    for name in ["counts", "hours", "precision", "curve", "effort"] {
        outputs.claim(&table(name), Content::Text)?;
    }
    for (name, precision) in names.iter().zip(&precisions) {
        outputs.claim(&table(&format!("history-{name}")), Content::Text)?;
        outputs.claim(&picture("activity", name), Content::Picture)?;
        if !precision.curve.is_empty() {
            outputs.claim(&picture("precision", name), Content::Picture)?;
        }
    }

    let write = |name: &str, rows: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
        write_atomically(table(name), Overwrite::Allow, |out| rows(out))
    };
    write("counts", &|out| {
        print::write_counts(out, &activity, &measured, by, |slot| slot.date)
    })?;
    write("hours", &|out| {
        print::write_counts(out, &activity, &measured, "hour", |slot| slot.hour)
    })?;
    write("precision", &|out| {
        print::write_precisions(out, &measured, options.threshold)
    })?;
    write("curve", &|out| print::write_curves(out, &measured))?;
    let (mut open, mut last) = (0, None);
    for (name, label) in names.iter().zip(&labels) {
        let history = &*last.insert(activity.history(label));
        write(&format!("history-{name}"), &|out| {
            print::write_history(out, history)
        })?;
        open += history.unconfirmed();
    }
    // Every label's history holds the same effort, and a survey without labels has an effort too.
    let history = last.unwrap_or_else(|| activity.history(""));
    write("effort", &|out| print::write_effort(out, &history))?;

    let stage = console.progress().stage("drawing", labels.len());
    for (name, &(label, precision)) in names.iter().zip(&measured) {
        if let Some(figure) = pictures::activity::figure(&activity, label, options.first_hour) {
            figure.save(picture("activity", name))?;
        }
        if let Some(figure) =
            pictures::precision::figure(label, precision, options.threshold, wanted)
        {
            figure.save(picture("precision", name))?;
        }
        stage.advance()?;
    }

    let sites = print::sites(&activity, &measured, by, options.threshold);
    console.print(|out| write!(out, "{sites}"))?;
    if rounds.is_empty() {
        console.note(
            "There are no verdicts, so every detection counts as a call, also in the histories.",
        );
        return Ok(());
    }
    console.warn(
        measured
            .iter()
            .flat_map(|&(label, precision)| sample_warnings(label, precision)),
    );
    console.warn((open > 0).then(|| {
        format!("the histories have NA for {} with only unreviewed or unsure detections; `review --confirm` shows the unreviewed ones", counted(open, by))
    }));
    let table = print::precisions(&measured);
    console.print(|out| write!(out, "\n{table}"))?;
    if let Some(table) = wanted.map(|wanted| print::thresholds(&measured, wanted)) {
        console.print(|out| write!(out, "\n{table}"))?;
    }
    Ok(())
}

fn clock_warnings(survey: &Survey, has_zone: bool) -> impl Iterator<Item = &'static str> {
    let recordings = survey.recordings.iter().flatten().map(|one| one.time);
    let times = recordings.chain(survey.detections.iter().map(|one| one.time));
    let offsets: HashSet<_> = times.map(|time| time.map(|time| time.offset)).collect();
    let warnings = [
        (
            offsets.contains(&None),
            "some recordings have no time, and are counted in rows without a date",
        ),
        (
            !has_zone && offsets.contains(&Some(Some(Offset::UTC))),
            "some times are in UTC; if that is not the local time, give --zone",
        ),
        (
            has_zone && offsets.contains(&Some(None)),
            "some times have no zone, so they were not converted; give the recorders' --zone to the command that made the table",
        ),
    ];
    (warnings.into_iter()).filter_map(|(holds, warning)| holds.then_some(warning))
}

fn sample_warnings(label: &str, precision: &Precision) -> impl Iterator<Item = String> {
    let why = if precision.is_partial {
        Some("the verdicts were drawn from only a part of these tables")
    } else {
        let is_unknown = precision.estimate.is_none() && precision.detections > 0;
        is_unknown.then_some("no answered detection is from a random sample of this table")
    };
    let unmeasured = why.map(|why| {
        format!("{label}: {why}; run `review` without --confirm to measure its precision")
    });
    let unanswered = (precision.unanswered > 0).then(|| {
        let rows = counted(precision.unanswered, "row");
        format!("{label}: the interval is wider because the sample has {rows} unanswered")
    });
    unmeasured.into_iter().chain(unanswered)
}

/// A name for each label's files. It is valid on every file system, and distinct even on one that
/// ignores letter case.
fn file_names(labels: &[String]) -> Vec<String> {
    let mut taken = HashSet::new();
    let name = |label: &String| {
        let plain = label.chars().take(50);
        let mut name = String::from_iter(plain.map(|c| if c.is_alphanumeric() { c } else { '_' }));
        if !taken.insert(name.to_lowercase()) {
            name += &format!("-{}", taken.len());
            taken.insert(name.clone());
        }
        name
    };
    labels.iter().map(name).collect()
}
