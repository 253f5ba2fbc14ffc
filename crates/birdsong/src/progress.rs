//! Progress reports and cancellation for long work. The library itself never prints.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::error::{Error, Result};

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
/// use std::sync::atomic::{AtomicBool, Ordering};
/// use birdsong::{Error, Progress, Step};
///
/// let enough = AtomicBool::new(false);
/// let watch = |step: Step<'_>| enough.store(step.done >= 2, Ordering::Relaxed);
/// let stage = Progress::to(&watch).cancelled_by(&enough).stage("counting", 5);
/// assert!(stage.advance().is_ok());
/// assert!(matches!(stage.advance(), Err(Error::Cancelled)));
/// ```
#[derive(Clone, Copy, Default)]
pub struct Progress<'a> {
    callback: Option<&'a (dyn Fn(Step<'_>) + Sync)>,
    cancelled: Option<&'a AtomicBool>,
}

impl<'a> Progress<'a> {
    /// Reports nowhere.
    pub const SILENT: Self = Self {
        callback: None,
        cancelled: None,
    };

    /// Reports every step to `callback`.
    pub fn to(callback: &'a (dyn Fn(Step<'_>) + Sync)) -> Self {
        Self {
            callback: Some(callback),
            cancelled: None,
        }
    }

    /// Ends the work with [`Error::Cancelled`] soon after `flag` is set, by the callback or by
    /// another thread.
    #[must_use]
    pub fn cancelled_by(self, flag: &'a AtomicBool) -> Self {
        Self {
            cancelled: Some(flag),
            ..self
        }
    }

    /// Fails if the work was cancelled.
    pub fn check(self) -> Result<()> {
        match self.cancelled {
            Some(flag) if flag.load(Ordering::Relaxed) => Err(Error::Cancelled),
            _ => Ok(()),
        }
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
    /// Counts one more unit as finished, and fails if the work was cancelled.
    pub fn advance(&self) -> Result<()> {
        self.report(self.done.fetch_add(1, Ordering::Relaxed) + 1);
        self.progress.check()
    }

    /// Calls [`advance`](Self::advance), and returns `result` unless the work was cancelled.
    pub(crate) fn counted<T>(&self, result: T) -> Result<T> {
        self.advance().map(|()| result)
    }

    fn report(&self, done: usize) {
        if let Some(callback) = self.progress.callback {
            callback(Step {
                stage: &self.name,
                done,
                total: self.total,
            });
        }
    }
}
