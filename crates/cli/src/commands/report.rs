//! Counts a survey's calls by site and night, and gives their precision.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use birdsong::events::survey::{Activity, ActivityOptions, Precision, Survey};
use birdsong::io::jiff::tz::{Offset, TimeZone};
use birdsong::io::{Overwrite, parse_zone, write_atomically};

use crate::arguments::SurveyArgs;
use crate::outputs::Content;
use crate::{Console, Outcome, pictures, print};

/// Counts a survey's calls by site and night, and gives their precision.
///
/// DIR gets counts.csv, hours.csv, precision.csv and a picture of each label's activity.
/// A night with sound and no call has a row of zero; one with no sound has no row.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    survey: SurveyArgs,
    /// A night runs from noon to noon and has the date of its evening; a day starts at midnight
    #[arg(long, default_value = "night", value_parser = ["night", "day"])]
    by: String,
    /// Count in this zone, such as +10 or Europe/Paris [default: each recorder's own]
    #[arg(long, allow_hyphen_values = true, value_parser = parse_zone)]
    zone: Option<TimeZone>,
}

pub fn run(
    Args {
        survey: args,
        by,
        zone,
    }: Args,
    console: &Console,
) -> Outcome {
    let survey = args.read(console)?;
    let rounds = args.rounds(&survey, console)?;
    console.warn(clock_warnings(&survey, zone.is_some()));
    let options = ActivityOptions {
        threshold: args.threshold(&survey),
        first_hour: if by == "night" { 12 } else { 0 },
        zone,
    };
    let (activity, labels) = (Activity::new(&survey, &options)?, &survey.labels);

    let mut outputs = args.outputs(console);
    let [counts, hours, precision] =
        ["counts.csv", "hours.csv", "precision.csv"].map(|name| args.out.join(name));
    let pictures = picture_paths(&args.out, labels);
    for path in [&counts, &hours, &precision] {
        outputs.claim(path, Content::Text)?;
    }
    (pictures.iter()).try_for_each(|path| outputs.claim(path, Content::Picture))?;

    let measure = |label: &String| survey.precision(label, options.threshold, &rounds);
    let precisions = Vec::from_iter(labels.iter().map(measure));
    write_atomically(counts, Overwrite::Allow, |out| {
        print::survey::write_counts(out, &activity, labels, &by, |slot| slot.date)
    })?;
    write_atomically(hours, Overwrite::Allow, |out| {
        print::survey::write_counts(out, &activity, labels, "hour", |slot| slot.hour)
    })?;
    write_atomically(precision, Overwrite::Allow, |out| {
        print::survey::write_precisions(out, labels, options.threshold, &precisions)
    })?;
    let stage = console.progress().stage("drawing", labels.len());
    for (label, path) in labels.iter().zip(pictures) {
        if let Some(figure) = pictures::activity::figure(&activity, label, options.first_hour) {
            figure.save(path)?;
        }
        stage.advance()?;
    }
    let sites = print::survey::sites(&activity, labels, &by);
    console.print(|out| write!(out, "{sites}"))?;
    if !rounds.is_empty() {
        console.warn(labels.iter().zip(&precisions).filter_map(sample_warning));
        let table = print::survey::precisions(labels, &precisions);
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
            "some times have no zone and are not moved; give it to the run with --zone",
        ),
    ];
    (warnings.into_iter()).filter_map(|(holds, warning)| holds.then_some(warning))
}

fn sample_warning((label, precision): (&String, &Precision)) -> Option<String> {
    let why = if precision.is_partial {
        "the verdicts were drawn from only a part of these tables"
    } else if precision.estimate.is_none() && precision.detections > 0 {
        "no yes or no from the threshold up was drawn from this table"
    } else {
        return None;
    };
    Some(format!(
        "{label}: {why}; run review on it to measure its precision"
    ))
}

/// A file for each label, in letters that every file system takes and tells apart.
fn picture_paths(folder: &Path, labels: &[String]) -> Vec<PathBuf> {
    let mut taken = HashSet::new();
    let path = |label: &String| {
        let plain = label.chars().take(50);
        let mut name = String::from_iter(plain.map(|c| if c.is_alphanumeric() { c } else { '_' }));
        if !taken.insert(name.to_lowercase()) {
            name += &format!("-{}", taken.len());
            taken.insert(name.clone());
        }
        folder.join(format!("activity-{name}.png"))
    };
    labels.iter().map(path).collect()
}
