//! Runs any model over many sources on all cores, and feeds what it finds to sinks.
//!
//! A [`Runner`] searches each [`Source`](crate::Source) once, however many [`Sink`]s it has. It
//! skips the sources whose results every sink already holds, so repeating an interrupted run
//! finishes it.
//!
//! ```no_run
//! use birdsong::Source;
//! use birdsong::batch::{LabelFiles, Runner};
//! use birdsong::events::{Detector, FolderOptions, Spotter};
//! use birdsong::survey::{TableOptions, Tabulator};
//!
//! let spotter = Spotter::load("owl.model")?;
//! let found = birdsong::io::find_recordings(["survey"]);
//! let sources = Vec::from_iter(found.recordings.iter().map(Source::from));
//!
//! let mut labels = LabelFiles::plan(&sources, spotter.front_end(), &FolderOptions::new("found"))?;
//! let mut table = Tabulator::for_sources("owls.csv", &sources, &TableOptions::default())?;
//! Runner::new(&sources).sink(&mut labels).sink(&mut table).detect(&spotter, |_, outcome| {
//!     if let Err(error) = outcome {
//!         eprintln!("{error}");
//!     }
//! })?;
//! # Ok::<(), birdsong::Error>(())
//! ```

pub(crate) mod label_files;
pub(crate) mod results;
mod run_log;
pub(crate) mod runner;
mod sections;
pub(crate) mod stream;
pub(crate) mod table;
pub(crate) mod tracker;

pub use crate::sound::identity::checksum;
pub use label_files::LabelFiles;
pub use results::{AsEvents, Found, Searched};
pub use run_log::Origin;
pub use runner::{Runner, Sink, Want};
