//! Reports on long work, since the library never prints.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

/// How far one stage of the work has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step<'a> {
    /// What is being done, in words for a user.
    pub stage: &'a str,
    /// Units finished. It is 0 once, when the stage begins.
    pub done: usize,
    /// Units in the stage.
    pub total: usize,
}

/// Where long work reports to. The callback may be called from any thread.
///
/// ```
/// use birdsong::{Progress, Step};
///
/// let print = |step: Step<'_>| eprintln!("{} {}/{}", step.stage, step.done, step.total);
/// let stage = Progress::to(&print).stage("counting", 2);
/// stage.advance();
/// ```
#[derive(Clone, Copy, Default)]
pub struct Progress<'a>(Option<&'a (dyn Fn(Step<'_>) + Sync)>);

impl<'a> Progress<'a> {
    /// Reports nowhere.
    pub const SILENT: Self = Self(None);

    /// Reports every step to `callback`.
    pub fn to(callback: &'a (dyn Fn(Step<'_>) + Sync)) -> Self {
        Self(Some(callback))
    }

    /// Begins a stage of `total` units.
    pub fn stage(self, name: impl Into<String>, total: usize) -> Stage<'a> {
        let stage = Stage {
            progress: self,
            name: name.into(),
            done: AtomicUsize::new(0),
            total,
        };
        stage.report(0);
        stage
    }
}

impl fmt::Debug for Progress<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Progress").finish_non_exhaustive()
    }
}

/// A counter of finished units that threads can share.
#[derive(Debug)]
pub struct Stage<'a> {
    progress: Progress<'a>,
    name: String,
    done: AtomicUsize,
    total: usize,
}

impl Stage<'_> {
    /// Counts one more unit as finished.
    pub fn advance(&self) {
        self.report(self.done.fetch_add(1, Ordering::Relaxed) + 1);
    }

    fn report(&self, done: usize) {
        if let Some(callback) = self.progress.0 {
            callback(Step {
                stage: &self.name,
                done,
                total: self.total,
            });
        }
    }
}
