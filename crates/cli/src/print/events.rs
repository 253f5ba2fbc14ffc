//! Prints events as they are found.

use birdsong::batch::{AsEvents, Sink};
use birdsong::io::csv_cell;
use birdsong::{Error, Source};

use super::{single_precision, to_nanosecond};
use crate::{Console, Outcome};

/// Rows of CSV on standard output, each flushed at once.
pub struct EventRows<'a> {
    console: &'a Console,
    least_score: f64,
}

impl<'a> EventRows<'a> {
    /// Prints the header.
    pub fn start(least_score: f64, console: &'a Console) -> Outcome<Self> {
        console.print(|out| writeln!(out, "start,end,label,score"))?;
        Ok(Self {
            console,
            least_score,
        })
    }
}

impl<T: AsEvents> Sink<T> for EventRows<'_> {
    fn push(&mut self, _: &Source, found: &T) -> birdsong::Result<()> {
        for event in found
            .events()
            .iter()
            .filter(|event| event.score >= self.least_score)
        {
            let [start, end] = [event.start, event.end].map(to_nanosecond);
            let (label, score) = (csv_cell(&event.label), single_precision(event.score));
            let printed = self
                .console
                .print(|out| writeln!(out, "{start},{end},{label},{score}"));
            printed.map_err(Error::other)?;
        }
        Ok(())
    }
}
