//! Prints what was found in each file, for a person or as CSV.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use birdsong::io::csv_cell;
use birdsong::{Candidate, FrontEnd, Sighting, Sightings, Window};

use super::{short_probability, single_precision, to_nanosecond};

const NONE_ACCEPTED: &str = "no class accepted";

/// A way to print results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// The best `top` classes of each recording, and each bird of a long one with its times.
    Ranking {
        /// How many classes are shown.
        top: usize,
    },
    /// `file,rank,label,score,probability,accepted,start,end` for every class.
    Csv,
}

impl Report {
    /// Writes the header, if the format has one.
    pub fn write_header(self, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Ranking { .. } => Ok(()),
            Self::Csv => writeln!(out, "file,rank,label,score,probability,accepted,start,end"),
        }
    }
}

/// Prints each file's windows as they come.
pub struct Printer {
    report: Report,
    front_end: FrontEnd,
    file: FileSoFar,
}

/// What a readable report has to remember of a file.
#[derive(Default)]
struct FileSoFar {
    windows: usize,
    /// The first window, whose full ranking is printed if it is the only one.
    first: Option<Window>,
    sightings: Sightings,
    /// Each class with the times of its best window.
    best: BTreeMap<usize, (Range<f64>, Candidate)>,
}

impl Printer {
    pub fn new(report: Report, front_end: FrontEnd) -> Self {
        Self {
            report,
            front_end,
            file: FileSoFar::default(),
        }
    }

    pub fn window(&mut self, out: &mut dyn Write, file: &Path, window: Window) -> io::Result<()> {
        if self.report == Report::Csv {
            return write_rows(out, &file.to_string_lossy(), &window);
        }
        let so_far = &mut self.file;
        so_far.windows += 1;
        if so_far.windows == 2 {
            writeln!(out, "{}, in windows:", file.display())?;
        }
        write_sightings(out, so_far.sightings.push(&window))?;
        for class in &window.ranking {
            let is_better = |(_, kept): &(_, Candidate)| {
                (class.probability, class.score) > (kept.probability, kept.score)
            };
            if so_far.best.get(&class.class).is_none_or(is_better) {
                so_far
                    .best
                    .insert(class.class, (window.start..window.end, class.clone()));
            }
        }
        so_far.first = (so_far.windows == 1).then_some(window);
        Ok(())
    }

    /// Prints a file's `top` classes. If the file has several windows, each class is shown with its
    /// best one.
    pub fn end(&mut self, out: &mut dyn Write, file: &Path) -> io::Result<()> {
        let so_far = std::mem::take(&mut self.file);
        let (Report::Ranking { top }, 1..) = (self.report, so_far.windows) else {
            return Ok(());
        };
        if let Some(Window { ranking, .. }) = so_far.first {
            let accepted = ranking.iter().filter(|class| class.accepted).count();
            let shown = &ranking[..top.max(accepted).min(ranking.len())];
            return write_ranking(out, &file.to_string_lossy(), shown, self.front_end);
        }
        write_sightings(out, so_far.sightings.finish())?;
        let mut best = Vec::from_iter(so_far.best.into_values());
        if !best.iter().any(|(_, class)| class.accepted) {
            writeln!(out, "      {NONE_ACCEPTED}")?;
        }
        best.sort_by(|(_, one), (_, other)| other.probability.total_cmp(&one.probability));
        writeln!(
            out,
            "  The best classes, each in its best of {} windows:",
            so_far.windows
        )?;
        for (rank, (seconds, class)) in (1..=top).zip(best) {
            writeln!(
                out,
                "  {rank:>2}. {}",
                line(seconds, class.probability, &class.label)
            )?;
        }
        Ok(())
    }
}

/// Writes the verdict on one recording, and a line for each class of `ranking`.
fn write_ranking(
    out: &mut dyn Write,
    name: &str,
    ranking: &[Candidate],
    front_end: FrontEnd,
) -> io::Result<()> {
    let accepted = ranking.iter().filter(|class| class.accepted);
    let verdict = match Vec::from_iter(accepted.map(|class| class.label.as_str())) {
        labels if labels.is_empty() => NONE_ACCEPTED.to_owned(),
        labels => labels.join(", "),
    };
    writeln!(out, "{name}: {verdict}")?;
    let width = ranking
        .iter()
        .map(|candidate| candidate.label.chars().count())
        .max()
        .unwrap_or(0);
    for (rank, class) in (1..).zip(ranking) {
        let (label, percent, score) = (&class.label, 100.0 * class.probability, class.score);
        write!(
            out,
            "  {rank:>2}. {label:width$}  {percent:>3.0}%  score {score:>5.2}"
        )?;
        if let Some(evidence) = &class.evidence {
            let [start, end] = [evidence.samples.start, evidence.samples.end]
                .map(|sample| front_end.seconds_of(sample));
            write!(out, "  {start:.2}-{end:.2} s like {}", evidence.description)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn write_rows(out: &mut dyn Write, file: &str, window: &Window) -> io::Result<()> {
    let file = csv_cell(file);
    let [start, end] = [window.start, window.end].map(to_nanosecond);
    for (rank, class) in (1..).zip(&window.ranking) {
        let (label, score) = (csv_cell(&class.label), single_precision(class.score));
        let (probability, accepted) = (short_probability(class.probability), class.accepted);
        writeln!(
            out,
            "{file},{rank},{label},{score},{probability:?},{accepted},{start},{end}"
        )?;
    }
    Ok(())
}

fn write_sightings(out: &mut dyn Write, sightings: Vec<Sighting>) -> io::Result<()> {
    sightings.iter().try_for_each(|bird| {
        writeln!(
            out,
            "      {}",
            line(bird.start..bird.end, bird.probability, &bird.label)
        )
    })
}

fn line(Range { start, end }: Range<f64>, probability: f64, label: &str) -> String {
    format!(
        "{start:>9.1} to {end:>9.1} s  {:>3.0}%  {label}",
        100.0 * probability
    )
}
