//! Runs long work without the interpreter lock, while the caller shows progress and waits for Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use birdsong::{Progress, Step};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Result;

/// How often the caller looks for a signal and shows progress.
const POLL: Duration = Duration::from_millis(50);
/// Work of up to about this many arithmetic steps is not worth giving up the interpreter lock for.
const BRIEF: usize = 1 << 18;
/// Work of up to this many steps is over too soon to need a check for Ctrl-C.
const SHORT: usize = 1 << 28;

/// A Python function that takes a stage's name, the units done, and their total if that is known.
pub type Callback = Option<Py<PyAny>>;

/// What one piece of work shares with the thread that waits for it.
#[derive(Debug, Default)]
pub struct Watch {
    cancelled: AtomicBool,
    stage: Mutex<Option<(String, Option<usize>)>>,
    done: AtomicUsize,
}

/// Unwinds work that was cancelled.
struct Cancelled;

/// Ignores poisoning: cancelled work may have held the lock, but leaves its value valid.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watch {
    /// Leaves the work if it was cancelled. It unwinds, so that it also serves in a cost function or
    /// a distribution, which cannot return an error.
    pub fn check(&self) {
        if self.cancelled.load(Relaxed) {
            resume_unwind(Box::new(Cancelled));
        }
    }

    pub fn report(&self, stage: &str, done: usize, total: Option<usize>) {
        *locked(&self.stage) = Some((stage.to_owned(), total));
        self.done.store(done, Relaxed);
    }

    /// Counts one more unit of the present stage.
    pub fn advance(&self) {
        self.done.fetch_add(1, Relaxed);
    }

    pub fn done(&self) -> usize {
        self.done.load(Relaxed)
    }

    fn show(&self, py: Python<'_>, callback: &Callback) -> PyResult<()> {
        let stage = locked(&self.stage).clone();
        if let (Some(callback), Some((name, total))) = (callback, stage) {
            callback.call1(py, (name, self.done(), total))?;
        }
        Ok(())
    }

    /// Does the work on the pool. An exception from a signal or from `callback` cancels it.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        callback: &Callback,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        let mut result = None;
        self.wait_for(py, callback, Box::new(|| result = Some(work())))?;
        result.expect("work that was not cancelled has a result")
    }

    /// As [`run`](Self::run), but on this thread if it takes few `steps`. It must then start no threads.
    pub fn run_sized<T: Send>(
        &self,
        py: Python<'_>,
        steps: usize,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        match steps {
            ..=BRIEF => work(),
            _ if steps <= SHORT => py.detach(work),
            _ => self.run(py, &None, work),
        }
    }

    fn wait_for(
        &self,
        py: Python<'_>,
        callback: &Callback,
        work: Box<dyn FnOnce() + Send + '_>,
    ) -> PyResult<()> {
        let pool = pool()?;
        let (mut raised, mut outcome) = (Ok(()), Ok(()));
        py.detach(|| {
            let (running, ended) = mpsc::channel::<()>();
            pool.in_place_scope(|scope| {
                scope.spawn(|_| {
                    outcome = catch_unwind(AssertUnwindSafe(work));
                    drop(running);
                });
                while raised.is_ok()
                    && ended.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Timeout)
                {
                    raised = Python::attach(|py| {
                        py.check_signals().and_then(|()| self.show(py, callback))
                    });
                }
                self.cancelled.store(raised.is_err(), Relaxed);
            });
        });
        self.cancelled.store(false, Relaxed);
        raised?;
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
        self.show(py, callback)
    }
}

pub fn is_brief(steps: usize) -> bool {
    steps <= BRIEF
}

/// Runs work of the `birdsong` crate, which reports to a [`Progress`] and is cancelled by it.
pub fn run_job<T: Send>(
    py: Python<'_>,
    callback: &Callback,
    work: impl FnOnce(Progress<'_>) -> Result<T> + Send,
) -> Result<T> {
    let watch = Watch::default();
    let report = |step: Step<'_>| watch.report(step.stage, step.done, Some(step.total));
    let progress = Progress::to(&report).cancelled_by(&watch.cancelled);
    watch.run(py, callback, || work(progress))
}

/// This process's threads. A forked child inherits none, so with rayon's global pool a worker of
/// `multiprocessing` would wait for ever.
fn pool() -> PyResult<&'static ThreadPool> {
    static POOL: Mutex<Option<(u32, &'static ThreadPool)>> = Mutex::new(None);
    let (mut known, process) = (locked(&POOL), std::process::id());
    if let Some((_, pool)) = known.filter(|&(owner, _)| owner == process) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new().stack_size(8 << 20).build();
    let pool =
        pool.map_err(|error| PyOSError::new_err(format!("cannot start threads: {error}")))?;
    Ok(known.insert((process, Box::leak(Box::new(pool)))).1)
}
