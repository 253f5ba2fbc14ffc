//! Searches sources in parallel, and passes the results to sinks in order.

use std::fmt;

use super::results::{Event, Found, Searched};
use super::stream::Detector;
use crate::error::{Error, Result};
use crate::parallel::{self, Give};
use crate::progress::Progress;
use crate::sound::identity::Identity;
use crate::sound::source::Source;

/// Whether a [`Sink`] takes a source's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    /// The sink already has them.
    No,
    /// The sink takes them only if another sink needs the source to be searched.
    IfSearched,
    /// The sink needs them, so the source must be searched.
    Yes,
}

/// Receives a [`Runner`]'s results. It gets the sources in order, one at a time, and each result as
/// soon as all earlier ones have been delivered. If it returns an error, the run stops.
///
/// ```
/// use birdsong::batch::Sink;
/// use birdsong::events::Event;
/// use birdsong::{Result, Source};
///
/// struct Print;
///
/// impl Sink for Print {
///     fn push(&mut self, source: &Source, call: &Event) -> Result<()> {
///         println!("{}: {} at {:.1} s", source.name(), call.label, call.start);
///         Ok(())
///     }
/// }
/// ```
pub trait Sink<T = Event>: Send {
    /// Whether the sink needs this source's results. An error is reported as the source's outcome,
    /// and the run continues.
    fn wants(&self, _: &Source) -> Result<Want> {
        Ok(Want::Yes)
    }

    /// Whether the sink must recognise the files in a later run. If so, the runner computes their
    /// checksums.
    fn resumes(&self) -> bool {
        false
    }

    /// Takes the next result.
    fn push(&mut self, source: &Source, found: &T) -> Result<()>;

    /// Called after a source's last result. `None` means that the search failed, so the results
    /// that were pushed are incomplete.
    fn end(&mut self, _: &Source, _: Option<&Searched>) -> Result<()> {
        Ok(())
    }

    /// Called at the end of the run, unless the run was cancelled or a sink failed.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Runs a model over many sources on all cores. The [module](super) has an example.
///
/// The results do not depend on the number of cores. Even a single long recording is divided among
/// them.
pub struct Runner<'a, T = Event> {
    pub(crate) sources: &'a [Source],
    pub(crate) progress: Progress<'a>,
    sinks: Vec<&'a mut dyn Sink<T>>,
}

enum Message<T> {
    Found(T),
    End(Result<Option<Searched>>),
}

impl Runner<'_> {
    /// Finds the events of a spotter, a transcriber or any other detector.
    ///
    /// `report` gets each source's outcome in order: `None` if no sink wanted it, or an error if it
    /// could not be searched. The run continues after such an error.
    pub fn detect(
        self,
        detector: &(impl Detector + ?Sized),
        mut report: impl FnMut(&Source, Result<Option<Searched>>) + Send,
    ) -> Result<()> {
        let (sources, progress) = (self.sources, self.progress);
        let search =
            |index: usize, found: Found<'_>| detector.search(&sources[index], progress, found);
        self.run(&search, &mut |index, outcome| {
            report(&sources[index], outcome)
        })
    }
}

impl<'a, T: Send> Runner<'a, T> {
    /// A run over `sources`, with no sink yet.
    pub fn new(sources: &'a [Source]) -> Self {
        Self {
            sources,
            progress: Progress::SILENT,
            sinks: Vec::new(),
        }
    }

    /// Adds a sink.
    #[must_use]
    pub fn sink(mut self, sink: &'a mut dyn Sink<T>) -> Self {
        self.sinks.push(sink);
        self
    }

    /// Reports each source to `progress`, which can cancel the run.
    #[must_use]
    pub fn progress(self, progress: Progress<'a>) -> Self {
        Self { progress, ..self }
    }

    /// `search` and `report` are given the index of the source.
    pub(crate) fn run(
        self,
        search: &(dyn Fn(usize, Found<'_, T>) -> Result<Searched> + Sync),
        report: &mut (dyn FnMut(usize, Result<Option<Searched>>) + Send),
    ) -> Result<()> {
        let Self {
            sources,
            progress,
            mut sinks,
        } = self;
        // For each source: what each sink wants of it, or the error with which a sink refused it.
        let (mut wants, mut refusals) = (Vec::new(), Vec::new());
        for source in sources {
            let wanted: Result<Vec<Want>> = sinks.iter().map(|sink| sink.wants(source)).collect();
            wants.push(wanted.as_ref().map_or(Vec::new(), Vec::clone));
            refusals.push(wanted.err());
        }
        let resumes = sinks.iter().any(|sink| sink.resumes());
        let is_wanted = |index: usize| wants[index].contains(&Want::Yes);
        let stage = progress.stage(
            "searching",
            (0..sources.len()).filter(|&index| is_wanted(index)).count(),
        );

        let work = |index: usize, refusal: Option<Error>, give: Give<'_, Message<T>>| {
            if !is_wanted(index) {
                return give(Message::End(refusal.map_or(Ok(None), Err)));
            }
            let path = sources[index].path().filter(|_| resumes);
            let outcome = path.map(Identity::of).transpose().and_then(|identity| {
                let mut found = 0;
                let searched = search(index, &mut |result| {
                    found += 1;
                    give(Message::Found(result))
                })?;
                Ok(Some(Searched {
                    identity,
                    found,
                    ..searched
                }))
            });
            match outcome {
                Err(Error::Cancelled) => Err(Error::Cancelled),
                outcome => give(Message::End(outcome)).and_then(|()| stage.advance()),
            }
        };
        let deliver = |index: usize, message| {
            let own = sinks.iter_mut().zip(&wants[index]);
            let mut own = own
                .filter(|(_, want)| **want != Want::No && is_wanted(index))
                .map(|(sink, _)| sink);
            match message {
                Message::Found(found) => {
                    own.try_for_each(|sink| sink.push(&sources[index], &found))
                }
                Message::End(outcome) => {
                    let searched = outcome.as_ref().ok().and_then(Option::as_ref);
                    own.try_for_each(|sink| sink.end(&sources[index], searched))?;
                    report(index, outcome);
                    Ok(())
                }
            }
        };
        parallel::streamed(refusals.into_iter(), work, deliver)?;
        sinks.iter_mut().try_for_each(|sink| sink.finish())
    }
}

impl<T> fmt::Debug for Runner<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner")
            .field("sources", &self.sources)
            .finish_non_exhaustive()
    }
}
