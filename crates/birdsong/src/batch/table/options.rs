//! The settings of a survey's table, and how they give each recording its site and time.

use std::path::Path;

use birdsong_io::jiff::tz::TimeZone;
use birdsong_io::{Clock, ClockTime, Overwrite, TimeFormat};

use super::record::{Run, SurveyRecording};
use super::sites::Sites;
use crate::error::{Error, Result};
use crate::sound::source::Source;

/// How a table describes its run, and finds each recording's site and time.
#[derive(Clone, Debug)]
pub struct TableOptions {
    /// The model and its settings.
    pub run: Run,
    /// Default: by folder.
    pub sites: Sites,
    /// The time zone of recordings that do not state one. By default their times have no UTC
    /// offset.
    pub zone: Option<TimeZone>,
    /// How to read the time from file names in an unusual format. It takes precedence over
    /// metadata.
    pub time_format: Option<TimeFormat>,
    /// Whether an existing table is replaced. By default it is resumed if it has the same model and
    /// settings, and refused otherwise.
    pub overwrite: Overwrite,
}

impl TableOptions {
    /// The defaults for a `run`.
    pub fn new(run: Run) -> Self {
        Self {
            run,
            ..Self::default()
        }
    }

    /// A source's path, site and time. Its length is zero until it has been searched. If its time
    /// is in doubt, the time is left empty and the reason is returned too.
    pub(super) fn describe(&self, source: &Source) -> Result<(SurveyRecording, Option<String>)> {
        let path = source.place().path;
        let clock = source
            .path()
            .map(|path| Clock::read(path, self.time_format.as_ref()))
            .transpose()?;
        let (time, doubt, time_expansion) = clock.map_or((None, None, 1.0), |clock| {
            (clock.start, clock.doubt, clock.time_expansion)
        });
        let in_zone = |time: ClockTime| self.zone.as_ref().map_or(time, |zone| time.assuming(zone));
        let recording = SurveyRecording {
            file: cell_of(&path)?.into(),
            site: self.sites.of_dated(&path, time)?.trim().into(),
            time: time.filter(|_| doubt.is_none()).map(in_zone),
            seconds: 0.0,
            time_expansion,
        };
        Ok((recording, doubt))
    }
}

impl Default for TableOptions {
    fn default() -> Self {
        Self {
            run: Run::default(),
            sites: Sites::default(),
            zone: None,
            time_format: None,
            overwrite: Overwrite::Never,
        }
    }
}

/// The path as text that reads back as the same path.
fn cell_of(path: &Path) -> Result<&str> {
    let is_plain = |text: &&str| text.trim() == *text && !text.contains(['\n', '\r', '\u{fffd}']);
    let cause = "a table needs a path in UTF-8, on one line and with no space at either end";
    (path.to_str().filter(is_plain)).ok_or_else(|| Error::recording(format!("{path:?}"), cause))
}
