//! The one loop over sources.

use std::fmt;

use birdsong_io::Warning;

use super::stream::{Detector, Event};
use crate::error::{Error, Result};
use crate::parallel::{self, Give};
use crate::progress::Progress;
use crate::sound::identity::Identity;
use crate::sound::reader::Reader;
use crate::sound::source::Source;

/// Takes each thing that a search finds. An error stops the search.
pub type Found<'a, T = Event> = &'a mut (dyn FnMut(T) -> Result<()> + Send);

/// What is known of a source once it has been searched to its end.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Searched {
    /// Its length.
    pub seconds: f64,
    /// The rate that it was recorded at.
    pub sample_rate: u32,
    /// How many results it gave, which a [`Runner`] counts.
    pub found: usize,
    /// What was odd about it.
    pub warnings: Vec<Warning>,
    /// A file's, from before the search, so that a change during the search is noticed later.
    pub(crate) identity: Option<Identity>,
}

impl From<Reader<'_>> for Searched {
    fn from(reader: Reader<'_>) -> Self {
        let mut warnings = reader.warnings();
        warnings.extend(reader.silence());
        Self {
            seconds: reader.seconds(),
            sample_rate: reader.source_rate,
            warnings,
            ..Self::default()
        }
    }
}

/// Something found that a table can list: an [`Event`], or an identifier's
/// [`Window`](crate::Window).
pub trait AsEvents {
    /// Its rows.
    fn events(&self) -> Vec<Event>;
}

impl AsEvents for Event {
    fn events(&self) -> Vec<Event> {
        vec![self.clone()]
    }
}

/// Whether a [`Sink`] takes a source's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    /// It has them already.
    No,
    /// It takes them if the source is searched for another sink.
    IfSearched,
    /// The source must be searched for it.
    Yes,
}

/// Where a [`Runner`]'s results go. It gets the sources in their order, one at a time, and each
/// result as soon as those before it are in. An error from it ends the run.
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
    /// Whether it lacks this source. An error is the source's outcome, and the run goes on.
    fn wants(&self, _: &Source) -> Result<Want> {
        Ok(Want::Yes)
    }

    /// Whether it will know the files again in a later run, for which they get a checksum.
    fn resumes(&self) -> bool {
        false
    }

    /// Takes the next result.
    fn push(&mut self, source: &Source, found: &T) -> Result<()>;

    /// Ends a source. With `None` its search failed, and its results are not all that it holds.
    fn end(&mut self, _: &Source, _: Option<&Searched>) -> Result<()> {
        Ok(())
    }

    /// Ends the run, unless that was cancelled or a sink failed.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Takes a model over sources on all cores. The [module](super) has an example.
///
/// The results do not depend on the number of cores, which share even a single long recording.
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
    /// `report` gets each source's outcome in order: `None` if no sink wanted it, and an error if
    /// it could not be searched, after which the run goes on.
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
        // For each source, which sinks take it, or why one of them cannot.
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
