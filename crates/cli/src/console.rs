//! Progress bars, warnings and the exit status.

use std::error::Error;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use birdsong::{Progress, Step};
use indicatif::{ProgressBar, ProgressStyle};

/// Arguments that parse, but cannot be used as they are.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongUsage(pub String);

/// What a command's work ends in.
pub type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// Standard error, with a progress bar if it is a terminal.
pub struct Console {
    bar: ProgressBar,
    on_step: Box<dyn Fn(Step<'_>) + Sync>,
    failed: AtomicBool,
}

impl Console {
    /// Does the work. The status is 2 for wrong usage, and 1 if the work or
    /// any file failed.
    pub fn run(work: impl FnOnce(&Self) -> Outcome) -> ExitCode {
        let console = Self::new();
        let outcome = work(&console);
        console.bar.finish_and_clear();
        match outcome {
            // Whoever read the output, such as `head`, has seen enough.
            Err(error)
                if error
                    .downcast_ref()
                    .is_some_and(|error: &io::Error| error.kind() == ErrorKind::BrokenPipe) => {}
            Err(error) => {
                console.fail(&error);
                if error.is::<WrongUsage>()
                    || matches!(error.downcast_ref(), Some(birdsong::Error::Setting { .. }))
                {
                    return ExitCode::from(2);
                }
            }
            Ok(()) => {}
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
        }
    }

    /// Moves the bar.
    pub fn progress(&self) -> Progress<'_> {
        Progress::to(&self.on_step)
    }

    /// Writes to standard output, without the bar getting in between.
    pub fn print(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        self.bar.suspend(|| {
            let mut out = io::BufWriter::new(io::stdout().lock());
            write(&mut out)?;
            out.flush()
        })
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
    pub fn fail(&self, error: impl Display) {
        self.failed.store(true, Ordering::Relaxed);
        self.note(format_args!("error: {error}"));
    }
}
