//! Prints what was found in each file, for a person or as CSV.

use std::io::{self, Write};
use std::path::Path;

use birdsong_io::csv_cell;

use super::{Candidate, FileResult};
use crate::FrontEnd;

/// A way to print results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// The best `top` classes of each recording, or each bird of a long one with its times.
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
            (Self::Csv, windows) => windows.iter().try_for_each(|window| {
                (1..).zip(&window.ranking).try_for_each(
                    |(
                        rank,
                        Candidate {
                            label,
                            score,
                            probability,
                            accepted,
                            ..
                        },
                    )| {
                        let (file, label) = (csv_cell(&file), csv_cell(label));
                        writeln!(
                            out,
                            "{file},{rank},{label},{score},{probability:?},{accepted},{},{}",
                            window.start, window.end
                        )
                    },
                )
            }),
            (Self::Ranking { top }, [whole]) => Self::write_ranking(
                out,
                &file,
                &whole.ranking[..top.min(whole.ranking.len())],
                front_end,
            ),
            (Self::Ranking { .. }, windows) => {
                let sightings = result.sightings();
                let verdict = if sightings.is_empty() {
                    "none of these birds"
                } else {
                    "these birds"
                };
                writeln!(out, "{file}: {verdict} in {} windows", windows.len())?;
                sightings.iter().try_for_each(|bird| {
                    writeln!(
                        out,
                        "  {:>9.1} to {:>9.1} s  {:>3.0}%  {}",
                        bird.start,
                        bird.end,
                        100.0 * bird.probability,
                        bird.label
                    )
                })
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
}
