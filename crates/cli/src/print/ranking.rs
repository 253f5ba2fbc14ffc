//! Prints what was found in each file, for a person or as CSV.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use birdsong::io::csv_cell;
use birdsong::{Candidate, FileResult, FrontEnd, Window};

/// A way to print results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// The best `top` classes of each recording, and each bird of a long one with its times.
    Ranking {
        /// How many classes are shown.
        top: usize,
    },
    /// `file,rank,label,score,probability,accepted,start,end`, unrounded, for every class.
    Csv,
}

impl Report {
    /// Writes what stands before the first file.
    pub fn write_header(self, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Ranking { .. } => Ok(()),
            Self::Csv => writeln!(out, "file,rank,label,score,probability,accepted,start,end"),
        }
    }

    /// Writes the windows of one file, which was identified with `front_end`.
    pub fn write(
        self,
        out: &mut dyn Write,
        file: &Path,
        result: &FileResult,
        front_end: FrontEnd,
    ) -> io::Result<()> {
        let file = file.to_string_lossy();
        match (self, result.windows.as_slice()) {
            (_, []) => Ok(()),
            (Self::Csv, windows) => write_rows(out, &file, windows),
            (Self::Ranking { top }, [whole]) => write_ranking(
                out,
                &file,
                &whole.ranking[..top.min(whole.ranking.len())],
                front_end,
            ),
            (Self::Ranking { top }, _) => write_sightings(out, &file, result, top),
        }
    }
}

/// Writes the verdict on one recording, and a line for each class of `ranking`.
pub fn write_ranking(
    out: &mut dyn Write,
    name: &str,
    ranking: &[Candidate],
    front_end: FrontEnd,
) -> io::Result<()> {
    let verdict = ranking
        .iter()
        .find(|best| best.accepted)
        .map_or("no class accepted", |best| &best.label);
    writeln!(out, "{name}: {verdict}")?;
    let width = ranking
        .iter()
        .map(|candidate| candidate.label.chars().count())
        .max()
        .unwrap_or(0);
    for (
        rank,
        Candidate {
            label,
            score,
            probability,
            evidence,
            ..
        },
    ) in (1..).zip(ranking)
    {
        write!(
            out,
            "  {rank:>2}. {label:width$}  {:>3.0}%  score {score:>5.2}",
            100.0 * probability
        )?;
        if let Some(evidence) = evidence {
            let [start, end] = [evidence.samples.start, evidence.samples.end]
                .map(|sample| front_end.seconds_of(sample));
            write!(out, "  {start:.2}-{end:.2} s like {}", evidence.description)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn write_rows(out: &mut dyn Write, file: &str, windows: &[Window]) -> io::Result<()> {
    let file = csv_cell(file);
    for Window {
        start,
        end,
        ranking,
        ..
    } in windows
    {
        for (rank, class) in (1..).zip(ranking) {
            let (label, score) = (csv_cell(&class.label), class.score);
            let (probability, accepted) = (class.probability, class.accepted);
            writeln!(
                out,
                "{file},{rank},{label},{score},{probability:?},{accepted},{start},{end}"
            )?;
        }
    }
    Ok(())
}

/// Each accepted bird with its times, and then the `top` classes by their best windows.
fn write_sightings(
    out: &mut dyn Write,
    file: &str,
    result: &FileResult,
    top: usize,
) -> io::Result<()> {
    let line = |start: f64, end: f64, probability: f64, label: &str| {
        format!(
            "{start:>9.1} to {end:>9.1} s  {:>3.0}%  {label}",
            100.0 * probability
        )
    };
    let sightings = result.sightings();
    let verdict = if sightings.is_empty() {
        "no class accepted"
    } else {
        "accepted"
    };
    writeln!(
        out,
        "{file}, in {} windows: {verdict}",
        result.windows.len()
    )?;
    for bird in sightings {
        writeln!(
            out,
            "      {}",
            line(bird.start, bird.end, bird.probability, &bird.label)
        )?;
    }
    let mut best: BTreeMap<usize, (&Window, &Candidate)> = BTreeMap::new();
    for window in &result.windows {
        for class in &window.ranking {
            let kept = best.entry(class.class).or_insert((window, class));
            if (class.probability, class.score) > (kept.1.probability, kept.1.score) {
                *kept = (window, class);
            }
        }
    }
    let mut best = Vec::from_iter(best.into_values());
    best.sort_by(|(_, one), (_, other)| other.probability.total_cmp(&one.probability));
    writeln!(out, "  The best classes, each in its best window:")?;
    for (rank, (window, class)) in (1..=top).zip(best) {
        writeln!(
            out,
            "  {rank:>2}. {}",
            line(window.start, window.end, class.probability, &class.label)
        )?;
    }
    Ok(())
}
