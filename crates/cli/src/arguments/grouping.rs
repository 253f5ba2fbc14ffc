//! The arguments that sort recordings into groups to be compared.

use std::path::Path;

use birdsong::io::{Clock, ClockTime, TimeFormat};

use crate::Outcome;
use crate::outputs::is_recording;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Group {
    Folder,
    Day,
    File,
}

#[derive(clap::Args)]
pub struct GroupingArgs {
    /// Print summary statistics for each folder, day or file, as CSV
    #[arg(long, value_name = "GROUP")]
    by: Option<Group>,
    /// How to read the date from file names, in strftime notation, such as %d%m%y_%H%M
    #[arg(long, value_name = "PATTERN", requires = "by")]
    time_format: Option<TimeFormat>,
}

impl GroupingArgs {
    pub fn is_given(&self) -> bool {
        self.by.is_some()
    }

    /// The group of a recording, or of a label file that is named after one.
    pub fn group_of(&self, path: &Path) -> Outcome<String> {
        let format = self.time_format.as_ref();
        let time = match self.by {
            None => return Ok(String::new()),
            Some(Group::Folder) => {
                let folder = path
                    .parent()
                    .filter(|folder| !folder.as_os_str().is_empty());
                return Ok(folder.unwrap_or(".".as_ref()).display().to_string());
            }
            Some(Group::File) => return Ok(path.display().to_string()),
            Some(Group::Day) if path.is_file() && is_recording(path) => {
                let clock = Clock::read(path, format)?;
                clock.start.filter(|_| clock.doubt.is_none())
            }
            Some(Group::Day) => format
                .and_then(|format| format.find(path))
                .or_else(|| ClockTime::in_name(path)),
        };
        let unknown = || {
            format!(
                "{}: its date is unknown; give --time-format if its name holds one",
                path.display()
            )
        };
        Ok(time.ok_or_else(unknown)?.local.date().to_string())
    }
}
