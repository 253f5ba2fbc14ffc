//! Reads the lengths that `duration_cost` fits: from a column of a table, or from label files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use birdsong::duration::{Lengths, MAX_DURATION_STATES};
use birdsong::io::{LabelOptions, Labels, Sheet, normalised, read_labels};

use super::syntax;
use crate::outputs::is_recording;
use crate::{Console, Outcome};

/// The column names that are looked for, if `--column` is not given.
const COLUMNS: [&str; 5] = ["frames", "length", "duration", "lengths", "durations"];
/// The frames a second for label files, if `--frame-rate` is not given.
const FRAME_RATE: f64 = 100.0;

#[derive(clap::Args)]
pub struct LengthArgs {
    /// Fit each model to your own lengths: a table with a column of them in frames, or label files
    /// and folders of those
    #[arg(long, num_args = 1.., value_name = "PATH")]
    pub durations: Vec<PathBuf>,
    /// The table's column of lengths [default: its only one, or frames, length or duration]
    #[arg(long, value_name = "NAME", requires = "durations")]
    column: Option<String>,
    /// Take only the sounds with this label
    #[arg(
        long,
        value_name = "LABEL",
        requires = "durations",
        conflicts_with = "column"
    )]
    label: Option<String>,
    /// The TextGrid tier or table column that holds the labels
    #[arg(
        long,
        value_name = "NAME",
        requires = "durations",
        conflicts_with = "column"
    )]
    tier: Option<String>,
    /// Frames a second. With it, a table's lengths are in seconds [default for label files: 100]
    #[arg(long, value_name = "RATE", requires = "durations", value_parser = rate)]
    frame_rate: Option<f64>,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let is_valid = |rate: &f64| rate.is_finite() && *rate > 0.0;
    text.parse()
        .ok()
        .filter(is_valid)
        .ok_or("give a number above 0")
}

impl LengthArgs {
    /// Reads the lengths, or returns `None` if `--durations` was not given.
    pub fn read(&self, console: &Console) -> Outcome<Option<Lengths>> {
        if self.durations.is_empty() {
            return Ok(None);
        }
        let options = LabelOptions {
            tier_or_column: self.tier.clone(),
        };
        let (mut lengths, mut versions) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for path in &self.durations {
            if !self.holds_labels(path, &options) {
                lengths.extend(self.in_table(path, console)?);
                continue;
            }
            for labels in syntax::read(path, &options) {
                let mut labels = labels?;
                console.warn(std::mem::take(&mut labels.warnings));
                versions.entry(labels.stem()).or_default().push(labels);
            }
        }
        if !versions.is_empty() {
            lengths.extend(self.in_labels(versions, console)?);
        }
        Ok(Some(Lengths::new(lengths)?))
    }

    /// Whether a path is read as labels, and not as a table of lengths. Unless a flag or the kind
    /// of path says so, a file is if it has start and end times and no column named `frames`.
    fn holds_labels(&self, path: &Path, options: &LabelOptions) -> bool {
        let has_spans =
            |labels: Labels| labels.segments.iter().any(|sound| sound.end > sound.start);
        let must_be_labels =
            self.label.is_some() || self.tier.is_some() || path.is_dir() || is_recording(path);
        let has_frames = || Sheet::read(path, &["frames"]).is_ok();
        self.column.is_none()
            && (must_be_labels
                || (!has_frames() && read_labels(path, options).is_ok_and(has_spans)))
    }

    fn in_table(&self, path: &Path, console: &Console) -> Outcome<Vec<usize>> {
        let (sheet, column) = match &self.column {
            Some(name) => Sheet::read_column(path, &[name], false)?,
            None => Sheet::read_column(path, &COLUMNS, true).map_err(|error| {
                match error.to_string() {
                    text if text.contains("no header") => text + "; choose one with --column NAME",
                    text => text,
                }
            })?,
        };
        let (mut lengths, mut has_plain_integer, mut sum) = (Vec::new(), false, 0.0);
        // Two mistakes that a spreadsheet invites, which only the whole column can confirm.
        let (mut thousands_separator, mut row_of_totals) = (None, None);
        let (mut first_empty, mut empty_rows) = (None, 0);
        for row in sheet.rows() {
            let row = row?;
            let (Some(value), text) = (row.number(&column)?, row.text(&column)) else {
                first_empty
                    .get_or_insert_with(|| row.fault("this row has no length, and is left out"));
                empty_rows += 1;
                continue;
            };
            let frames = self.frame_rate.map_or(value, |rate| in_frames(value, rate));
            if frames.fract() != 0.0 {
                let why = format!(
                    "{text} is not a whole number of frames; for seconds, give --frame-rate"
                );
                return Err(row.fault(why).into());
            }
            if !(1.0..=MAX_DURATION_STATES as f64).contains(&frames) {
                let why =
                    format!("a length is from 1 to {MAX_DURATION_STATES} frames, not {frames}");
                return Err(row.fault(why).into());
            }
            has_plain_integer |= !text.contains(['.', ',']);
            if self.frame_rate.is_none() && (text.ends_with(".000") || text.ends_with(",000")) {
                let why = format!("{text} seems to have a thousands separator; save it without");
                thousands_separator.get_or_insert_with(|| row.fault(why));
            }
            let is_total = lengths.len() > 3 && (value - sum).abs() <= 1e-9 * sum;
            let why =
                "the last row is the sum of the others; delete it, or move it up if it is a length";
            row_of_totals = is_total.then(|| row.fault(why));
            sum += value;
            lengths.push(frames as usize);
        }
        let thousands_separator = thousands_separator.filter(|_| has_plain_integer);
        if let Some(error) = thousands_separator.or(row_of_totals) {
            return Err(error.into());
        }
        console.warn(first_empty.map(|first| match empty_rows - 1 {
            0 => first.to_string(),
            others => format!("{first}, with {others} more like it"),
        }));
        if lengths.is_empty() {
            return Err(format!("{}: holds no lengths", path.display()).into());
        }
        // An empty cell in a table of one column is a blank line, which only this count reveals.
        console.note(format_args!(
            "{}: {} lengths",
            path.display(),
            lengths.len()
        ));
        Ok(lengths)
    }

    /// `versions` holds the label files of each recording.
    fn in_labels(
        &self,
        versions: BTreeMap<PathBuf, Vec<Labels>>,
        console: &Console,
    ) -> Outcome<Vec<usize>> {
        let (rate, wanted) = (
            self.frame_rate.unwrap_or(FRAME_RATE),
            self.label.as_deref().map(normalised),
        );
        let (mut lengths, mut seen) = (Vec::new(), BTreeSet::new());
        for (stem, versions) in versions {
            let Some(labels) = Labels::agreed(versions, &stem)? else {
                continue;
            };
            for sound in labels
                .segments
                .into_iter()
                .filter(|sound| sound.end > sound.start)
            {
                if wanted
                    .as_ref()
                    .is_none_or(|wanted| *wanted == normalised(&sound.label))
                {
                    let (frames, path) = (
                        in_frames(sound.end - sound.start, rate),
                        labels.path.display(),
                    );
                    if frames > MAX_DURATION_STATES as f64 {
                        return Err(format!("{path}: a sound lasts over {MAX_DURATION_STATES} frames; lower --frame-rate").into());
                    }
                    lengths.push(frames as usize);
                }
                seen.insert(sound.label);
            }
        }
        if lengths.is_empty() {
            return Err(format!(
                "found no sound with that label and a length above zero; the labels are {seen:?}"
            )
            .into());
        }
        console.note(format_args!(
            "{} sounds, at {rate} frames a second",
            lengths.len()
        ));
        if wanted.is_none() && seen.len() > 1 {
            console.note(format_args!(
                "{} labels are pooled; choose one with --label",
                seen.len()
            ));
        }
        Ok(lengths)
    }
}

/// Rounds a time to frames. Any time above zero is at least one frame.
fn in_frames(seconds: f64, rate: f64) -> f64 {
    let frames = (seconds * rate).round();
    if seconds > 0.0 {
        frames.max(1.0)
    } else {
        frames
    }
}
