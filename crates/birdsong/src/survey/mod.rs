//! Takes a survey from recorders' folders to counts whose precision is known.
//!
//! | Step | Use |
//! |---|---|
//! | Search the recordings, into one table | [`tabulate`], or [`Import`] for another detector's results |
//! | Read the tables of one or more runs | [`Survey::read`] |
//! | Choose detections for somebody to check | [`Survey::draw`], [`Survey::to_confirm`], [`write_verdicts`] |
//! | Learn from the answers | [`read_verdicts`], [`Spotter::train_with_verdicts`](crate::events::Spotter::train_with_verdicts) |
//! | Measure and count | [`Survey::reconcile`], [`Survey::precision`], [`Activity`], [`History`] |
//!
//! ```
//! use birdsong::events::survey::{Activity, ActivityOptions, Survey};
//! use birdsong::io::Presence;
//!
//! # let folder = tempfile::tempdir()?;
//! # let table = folder.path().join("owls.csv");
//! std::fs::write(&table, "file,site,time,start,end,label,score\n\
//!     pond/a.wav,pond,2024-05-01T23:00:01,1,2,owl,3.5\n\
//!     pond/b.wav,pond,2024-05-02T04:00:07,7,8,owl,0.5\n")?;
//! let survey = Survey::read([&table])?;
//!
//! let mut verdicts = survey.draw(&["owl"], 50, 0.0, &[]);
//! for verdict in &mut verdicts {
//!     let is_owl = verdict.detection.start < 5.0;
//!     verdict.answer = Some(if is_owl { Presence::Present } else { Presence::Absent });
//! }
//! assert_eq!(survey.precision("owl", 0.0, &[verdicts]).estimate.unwrap().value, 0.5);
//!
//! let activity = Activity::new(&survey, &ActivityOptions::default())?;
//! let nights = activity.tally("owl", |slot| slot.date);
//! assert_eq!(nights[&Some("2024-05-01".parse()?)].calls, 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod activity;
mod answers;
mod curve;
mod draw;
mod import;
mod occupancy;
mod overlaps;
mod precision;
mod table;

pub use crate::batch::table::findings::Findings;
pub use crate::batch::table::record::{Run, SurveyRecording, record_path};
pub use crate::batch::table::sites::Sites;
pub use crate::batch::table::{Added, TableOptions, Tabulator, tabulate};
pub use crate::corpus::detection::Detection;
pub use crate::corpus::verdicts::{Verdict, read_verdicts, write_verdicts};
pub use activity::{Activity, ActivityOptions, Count, Slot};
pub use curve::CurvePoint;
pub use import::Import;
pub use occupancy::History;
pub use precision::{Estimate, Precision};
pub use table::Survey;
