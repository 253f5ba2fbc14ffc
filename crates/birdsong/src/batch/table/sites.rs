//! Says where each recording was made.

use std::path::Path;

use birdsong_io::jiff::civil::Date;
use birdsong_io::{ClockTime, FileTable};

use crate::error::{Error, Result};

/// How each recording's site is found. The result is the same whichever part of an archive a run is
/// given.
#[derive(Clone, Debug, Default)]
pub enum Sites {
    /// The name of the recording's folder. Folders that a recorder creates are skipped: a Song
    /// Meter's `Data`, and those named after the recording's date or parts of it.
    #[default]
    Folder,
    /// One site for all.
    Named(String),
    /// The site that a table gives for the recording, or else for the nearest folder above it.
    Listed(FileTable),
}

impl Sites {
    /// The site of a recording. One that a table does not list is an error.
    ///
    /// ```
    /// let site = birdsong::events::survey::Sites::Folder.of("survey/pond/Data/1.wav")?;
    /// assert_eq!(site, "pond");
    /// # Ok::<(), birdsong::Error>(())
    /// ```
    pub fn of(&self, recording: impl AsRef<Path>) -> Result<String> {
        let recording = recording.as_ref();
        let time =
            ClockTime::of_recording(recording).unwrap_or_else(|_| ClockTime::in_name(recording));
        self.of_dated(recording, time)
    }

    pub(super) fn of_dated(&self, recording: &Path, time: Option<ClockTime>) -> Result<String> {
        let mut path = std::path::absolute(recording).map_err(Error::file(recording))?;
        match self {
            Self::Named(site) => Ok(site.clone()),
            Self::Folder => {
                for _ in 0..=recorders_folders(&path, time.map(|time| time.local.date())) {
                    path.pop();
                }
                if path.ends_with("..") {
                    path = path.canonicalize().map_err(Error::file(recording))?;
                }
                Ok(path.file_name().unwrap_or_default().display().to_string())
            }
            Self::Listed(table) => {
                let site = path.ancestors().find_map(|path| table.get(path));
                let cause = "the table of sites has no row for it, or for a folder above it";
                site.map(String::from)
                    .ok_or_else(|| Error::recording(recording.display(), cause))
            }
        }
    }
}

/// How many of the folders above a recording, counting from the nearest, were created by its
/// recorder: a Song Meter's `Data`, and those named after its date.
fn recorders_folders(recording: &Path, date: Option<Date>) -> usize {
    // A night's folder holds the next morning too, and a clock in UTC may be a day ahead or behind.
    let near = |date: Date| {
        [date.yesterday(), Ok(date), date.tomorrow()]
            .into_iter()
            .flatten()
    };
    let (mut made, mut number_below) = (0, None);
    for (folder, depth) in recording.ancestors().skip(1).zip(1..) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let naming = date
            .into_iter()
            .flat_map(near)
            .map(|date| (Naming::of(&name, date), date));
        // A site's name may be eight digits too, but they seldom form a recent date.
        let is_a_date = name.starts_with("20") && name.parse::<Date>().is_ok();
        match naming.max() {
            _ if name == "Data" || is_a_date => made = depth,
            // In a folder named after the year, a number that is not the month is a site.
            Some((Naming::Date, date))
                if name == date.year().to_string()
                    && number_below.is_some_and(|number| number != date.month()) =>
            {
                break;
            }
            Some((Naming::Date, _)) => made = depth,
            Some((Naming::DateAndWords, date))
                if holds_one_night(folder, date) && !names_a_place(folder) =>
            {
                made = depth
            }
            // `03` is a site, unless it is inside a folder named after the year or the month.
            Some((Naming::Number, _)) => {}
            _ => break,
        }
        number_below = name.parse::<i8>().ok();
    }
    made
}

/// Whether a dated folder's name has a different prefix from a sibling's, as `pond_20240501` does
/// beside `ridge_20240501`. The folders of one recorder all have the same prefix.
fn names_a_place(folder: &Path) -> bool {
    let words = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let at = name.find("20").filter(|&at| at > 0)?;
        Some(name[..at].to_owned())
    };
    let beside = folder
        .parent()
        .into_iter()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten();
    let mut beside = beside
        .map(|entry| entry.path())
        .filter(|path| path.is_dir());
    words(folder)
        .is_some_and(|own| beside.any(|other| words(&other).is_some_and(|other| other != own)))
}

/// How much of a given date a folder's name contains.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Naming {
    Other,
    /// The whole date, and something else, as in `SwiftOne_2024-05-01`.
    DateAndWords,
    /// Only the number of the day or the month.
    Number,
    /// Nothing but parts of the date, including the year or the name of a month or weekday, as in
    /// `07-Friday`.
    Date,
}

impl Naming {
    fn of(name: &str, date: Date) -> Self {
        let spelled = |formats: &[&str]| {
            Vec::from_iter(
                formats
                    .iter()
                    .map(|format| date.strftime(format).to_string().to_lowercase()),
            )
        };
        let year = spelled(&["%Y", "%Y%m", "%Y%m%d", "%y%m%d"]);
        let month = spelled(&["%m", "%-m", "%B", "%b", "%Y%m%d", "%y%m%d"]);
        let day = spelled(&["%d", "%-d", "%Y%m%d", "%y%m%d"]);
        let (name, weekday) = (name.to_lowercase(), spelled(&["%A", "%a"]));
        let words = Vec::from_iter(
            name.split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .map(String::from),
        );
        let is_part = |word| {
            [&year, &month, &day, &weekday]
                .iter()
                .any(|part| part.contains(word))
        };
        let has = |part: &Vec<String>| words.iter().any(|word| part.contains(word));
        match words.iter().all(is_part) {
            true if words.iter().any(|word| word.len() > 2) => Self::Date,
            true if !words.is_empty() => Self::Number,
            false if has(&year) && has(&month) && has(&day) => Self::DateAndWords,
            _ => Self::Other,
        }
    }
}

/// Whether all the dated files in a folder are within a day of `date`. If not, the folder is a
/// site, named with the date on which its recorder was deployed.
fn holds_one_night(folder: &Path, date: Date) -> bool {
    let times = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut times = times.filter_map(|entry| ClockTime::in_name(entry.path()));
    times.all(|time| time.local.date().duration_since(date).as_hours().abs() <= 24)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_that_are_named_by_the_recordings_date_are_no_sites() {
        for (path, site) in [
            ("marsh/SwiftOne_2024-06-07", "marsh"),
            ("marsh/20240607_Dawn/Data", "marsh"),
            ("pond/2024/06/07", "pond"),
            ("ridge/June-2024/07-Friday", "ridge"),
            ("ridge/night of 6 June 2024", "ridge"),
            ("survey/07/2024/6", "07"),
            ("survey/07", "07"),
            ("survey/2024/07", "07"),
            ("2024/pond", "pond"),
            ("survey/pond_2024", "pond_2024"),
            ("survey/plot 6", "plot 6"),
            ("survey/pond_20240301", "pond_20240301"),
        ] {
            assert_eq!(
                Sites::Folder
                    .of(format!("{path}/20240607_040000.wav"))
                    .unwrap(),
                site
            );
        }
    }

    #[test]
    fn places_of_one_night_stay_apart() {
        let root = tempfile::tempdir().unwrap();
        let sites = ["pond_20240607", "ridge_20240607"];
        let names = sites.map(|site| root.path().join(site).join("20240607_210000.wav"));
        names
            .iter()
            .for_each(|name| birdsong_io::write_wav(name, &[0.0], 8000).unwrap());
        assert_eq!(names.map(|name| Sites::Folder.of(name).unwrap()), sites);
    }

    #[test]
    fn a_folder_with_the_date_of_its_first_night_is_one_site() {
        let root = tempfile::tempdir().unwrap();
        let names = ["20240607", "20240620"]
            .map(|day| root.path().join(format!("pond_20240607/{day}_210000.wav")));
        names
            .iter()
            .for_each(|name| birdsong_io::write_wav(name, &[0.0], 8000).unwrap());
        assert_eq!(
            names.map(|name| Sites::Folder.of(name).unwrap()),
            ["pond_20240607"; 2]
        );
    }
}
