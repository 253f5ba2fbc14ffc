//! Progress bars, warnings and the exit status.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use birdsong::{Progress, Step};
use indicatif::{ProgressBar, ProgressStyle};

use crate::failure::{Failure, hint, is_wrong_usage};

/// The result of a command, or of a part of one.
pub type Outcome<T = ()> = Result<T, Failure>;

/// Standard error, with a progress bar if it is a terminal.
pub struct Console {
    bar: ProgressBar,
    on_step: Box<dyn Fn(Step<'_>) + Sync>,
    failed: AtomicBool,
    writes_files: AtomicBool,
}

impl Console {
    /// Runs a command, and returns its exit status: 2 for wrong usage, and 1 if the work or any
    /// file failed.
    pub fn run(work: impl FnOnce(&Self) -> Outcome) -> ExitCode {
        let console = Self::new();
        let outcome = work(&console);
        console.bar.finish_and_clear();
        // A closed pipe is not an error: a reader such as `head` may have seen enough.
        if let Err(error) = outcome
            && !printing_error(&error).is_some_and(is_closed_pipe)
        {
            let status = if is_wrong_usage(&error) { 2 } else { 1 };
            console.fail(error);
            return ExitCode::from(status);
        }
        ExitCode::from(u8::from(console.failed.into_inner()))
    }

    fn new() -> Self {
        let style = ProgressStyle::with_template("{msg:30} {wide_bar} {pos}/{len}");
        let bar = ProgressBar::no_length().with_style(style.expect("the template is fixed"));
        let shown = bar.clone();
        let on_step = move |step: Step<'_>| {
            shown.set_message(step.stage.to_owned());
            shown.set_length(step.total as u64);
            shown.set_position(step.done as u64);
        };
        Self {
            bar,
            on_step: Box::new(on_step),
            failed: AtomicBool::new(false),
            writes_files: AtomicBool::new(false),
        }
    }

    /// A progress callback that moves the bar.
    pub fn progress(&self) -> Progress<'_> {
        Progress::to(&self.on_step)
    }

    /// Writes to standard output, without the bar getting in between.
    pub fn print(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let printed = self.bar.suspend(|| {
            let mut out = io::BufWriter::new(io::stdout().lock());
            write(&mut out)?;
            out.flush()
        });
        match printed {
            Err(error) if is_closed_pipe(&error) && self.writes_files.load(Ordering::Relaxed) => {
                Ok(())
            }
            printed => printed,
        }
    }

    /// Notes that the command writes files, so that it continues if standard output is closed.
    pub(crate) fn outlive_reader(&self) {
        self.writes_files.store(true, Ordering::Relaxed);
    }

    /// Writes a line to standard error.
    pub fn note(&self, text: impl Display) {
        // There is nowhere left to report a failure of standard error.
        self.bar.suspend(|| writeln!(io::stderr(), "{text}").ok());
    }

    /// Shows each warning.
    pub fn warn(&self, warnings: impl IntoIterator<Item = impl Display>) {
        warnings
            .into_iter()
            .for_each(|warning| self.note(format_args!("warning: {warning}")));
    }

    /// Shows an error that does not stop the work, and makes the exit status 1.
    pub fn fail(&self, error: impl Into<Failure>) {
        let error = error.into();
        self.failed.store(true, Ordering::Relaxed);
        match hint(&error) {
            Some(hint) => self.note(format_args!("error: {error} ({hint})")),
            None => self.note(format_args!("error: {error}")),
        }
    }

    /// [Fails](Self::fail) with each error.
    pub fn fail_each(&self, errors: impl IntoIterator<Item = impl Into<Failure>>) {
        errors.into_iter().for_each(|error| self.fail(error));
    }
}

/// The I/O error in a failure, if there is one. The library wraps an error from a sink that prints.
fn printing_error(failure: &Failure) -> Option<&io::Error> {
    match failure.downcast_ref() {
        Some(birdsong::Error::Other(inner)) => inner.downcast_ref(),
        _ => failure.downcast_ref(),
    }
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == ErrorKind::BrokenPipe
}
