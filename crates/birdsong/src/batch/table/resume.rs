//! Matches the recordings in a table to the files of a new run, even if they have moved.
//!
//! A recording counts as moved only if it is missing from its old path. So two files that both
//! exist are two recordings, even if they are identical, as a dead microphone's files are.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::files::Listed;
use super::options::TableOptions;
use super::record::{Entry, SurveyRecording};
use crate::corpus::detection::Detection;
use crate::error::{Error, Result, counted};
use crate::parallel;
use crate::sound::identity::{Identity, place, split_path};
use crate::sound::source::Source;

/// A lossy format pads a recording by less than this.
const SAME_LENGTH_SECONDS: f64 = 0.2;

/// One of the run's files.
struct FileOnDisk<'a> {
    path: &'a Path,
    recording: SurveyRecording,
    identity: Identity,
    /// The index of the entry with the same path.
    at_path: Option<usize>,
    /// The index of the entry with the same audio.
    entry: Option<usize>,
}

impl FileOnDisk<'_> {
    fn has_audio_of(&mut self, entry: &Entry) -> Result<bool> {
        match &entry.identity {
            Some(known) => self.identity.is(known, self.path),
            None => Ok(self.identity.bytes == entry.bytes),
        }
    }
}

/// What a moved file must have in common with an entry, besides its size and audio. The rules are
/// tried from the strictest down, so that identical files are each paired with the closest entry.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Match {
    SiteNameAndTime,
    /// Site, name and time, for an entry that has no checksum to compare the audio by.
    WithoutChecksum,
    NameAndTime,
    Time,
    /// The audio alone, if no other entry has the same.
    Sound,
}

impl Match {
    const ALL: [Self; 5] = [
        Self::SiteNameAndTime,
        Self::WithoutChecksum,
        Self::NameAndTime,
        Self::Time,
        Self::Sound,
    ];

    fn key(self, recording: &SurveyRecording, bytes: u64, probes: Option<u32>) -> String {
        let site = (self <= Self::WithoutChecksum).then_some(&recording.site);
        let name = (self <= Self::NameAndTime).then_some(split_path(&recording.file)[1]);
        let time = (self <= Self::Time).then_some(recording.time.map(|time| time.local));
        format!("{:?}", (bytes, probes, site, name, time))
    }
}

/// Updates `listed` to match `sources`, which are distinct. A recording that has moved gets its new
/// path, site and time, and one that has changed is dropped. Returns the paths of the sources that
/// are already in the table, and adds to `warnings`.
pub(super) fn resume(
    table: &Path,
    listed: &mut Vec<Listed>,
    sources: &[&Source],
    options: &TableOptions,
    warnings: &mut Vec<String>,
) -> Result<HashSet<PathBuf>> {
    let refuse = |source: &Path, what: &str| Error::OtherRun {
        path: table.to_owned(),
        cause: format!("has {} {what}", source.display()),
    };
    let places = listed
        .iter()
        .map(|(entry, _)| place(&*entry.recording.file));
    let places = HashMap::<_, _>::from_iter(places.zip(0..));
    let mut has_left = Vec::from_iter(listed.iter().map(|(entry, _)| has_gone(entry)));
    let may_have_moved = has_left.contains(&true);
    // Only files at a listed path are examined, unless some recording may have moved.
    let mut chosen = Vec::new();
    for &source in sources {
        let at_path = places.get(&place(source.place().path)).copied();
        if let Some(path) = source.path() {
            chosen.extend((at_path.is_some() || may_have_moved).then_some((source, path, at_path)));
        } else if at_path.is_some() {
            let why = "already, and a stream cannot be compared with an earlier one";
            return Err(refuse(source.name().as_ref(), why));
        }
    }
    let seen = parallel::map(&chosen, |&(source, path, at_path)| {
        let now = options.describe(source).and_then(|(recording, _)| {
            let identity = Identity::glance(path)?;
            let mut seen = FileOnDisk {
                path,
                recording,
                identity,
                at_path,
                entry: None,
            };
            if let Some(index) = at_path {
                seen.entry = seen.has_audio_of(&listed[index].0)?.then_some(index);
            }
            Ok(seen)
        });
        // If a new file cannot be read, the search will report that.
        if at_path.is_some() {
            now.map(Some)
        } else {
            Ok(now.ok())
        }
    })?;
    let mut seen = Vec::from_iter(seen.into_iter().flatten());
    let replaced = seen.iter().filter(|file| file.entry.is_none());
    for index in replaced.filter_map(|file| file.at_path) {
        has_left[index] = true;
    }
    pair_moved(listed, &mut has_left, &mut seen)?;

    let (mut moved, mut retimed, mut renamed) = (0, 0, BTreeSet::new());
    let mut is_stale = vec![false; listed.len()];
    for file in &seen {
        let new = &file.recording;
        if let Some(index) = file.at_path.filter(|&index| has_left[index]) {
            // A second memory card at the same path must not replace the rows of the first.
            let old = &listed[index].0.recording;
            if old.site != new.site || times_differ(old, new) {
                return Err(refuse(
                    file.path,
                    "with different audio, and another site or time",
                ));
            }
            is_stale[index] = true;
        }
        let Some((entry, rows)) = file.entry.map(|index| &mut listed[index]) else {
            continue;
        };
        let (old, has_moved) = (&entry.recording, file.entry != file.at_path);
        let is_renamed = split_path(&old.file)[1] != split_path(&new.file)[1];
        let (mut keeps_site, mut keeps_time) = (!has_moved, !is_renamed);
        if entry.identity.is_none() {
            // A record without checksums may have taken a dated folder for the site, or misread a
            // time, so those may be corrected. But a site that is not a folder's name, or a zone
            // that this run lacks, was set by the user and must not change.
            keeps_site &= !place(&*old.file).iter().any(|folder| *folder == *old.site);
            keeps_time &= old
                .time
                .zip(new.time)
                .is_some_and(|(old, new)| old.offset.is_some() && new.offset.is_none());
        }
        // A time that was unknown may be filled in.
        if (keeps_site && old.site != new.site)
            || (keeps_time && old.time.is_some() && old.time != new.time)
        {
            return Err(refuse(file.path, "with another site or time"));
        }
        let now = SurveyRecording {
            file: if has_moved { &new.file } else { &old.file }.clone(),
            seconds: old.seconds,
            ..new.clone()
        };
        moved += usize::from(has_moved);
        retimed += usize::from(old.time != now.time && !is_renamed);
        renamed.extend((old.site != now.site).then(|| (old.site.clone(), now.site.clone())));
        if now != *old {
            rows.iter_mut().for_each(|row| now.place(row));
        }
        (entry.recording, entry.identity) = (now, Some(file.identity));
    }
    let changed = remove(listed, &is_stale);
    let mut say = |what: String| warnings.push(format!("{}: {what}", table.display()));
    let have = |count| counted(count, "recording has", "recordings have");
    if moved > 0 {
        say(format!("{} moved; the rows were kept", have(moved)));
    }
    if retimed > 0 {
        say(format!("{} a new start time", have(retimed)));
    }
    for (old, new) in renamed {
        say(format!("recordings of the site {old} are now at {new}"));
    }
    if let Some(first) = changed.first() {
        let count = have(changed.len());
        say(format!(
            "{count} changed, such as {first}, and will be searched again"
        ));
    }
    let known = seen.iter().filter(|file| file.entry.is_some());
    Ok(known.map(|file| file.path.to_owned()).collect())
}

/// Pairs each file that is still unmatched with an entry whose recording `has_left` its path.
fn pair_moved(listed: &[Listed], has_left: &mut [bool], seen: &mut [FileOnDisk<'_>]) -> Result<()> {
    let key_of = |rule: Match, entry: &Entry| {
        let probes = entry.identity.map(|known| known.probes);
        rule.key(&entry.recording, entry.bytes, probes)
    };
    for rule in Match::ALL {
        let mut alike = HashMap::<String, Vec<usize>>::new();
        for (index, (entry, _)) in listed.iter().enumerate().rev() {
            if has_left[index] || rule == Match::Sound {
                alike.entry(key_of(rule, entry)).or_default().push(index);
            }
        }
        for file in seen.iter_mut().filter(|file| file.entry.is_none()) {
            let probes = (rule != Match::WithoutChecksum).then_some(file.identity.probes);
            let Some(entries) =
                alike.get_mut(&rule.key(&file.recording, file.identity.bytes, probes))
            else {
                continue;
            };
            if rule == Match::Sound && entries.len() > 1 {
                continue;
            }
            for position in (0..entries.len()).rev() {
                if has_left[entries[position]] && file.has_audio_of(&listed[entries[position]].0)? {
                    let index = entries.remove(position);
                    (file.entry, has_left[index]) = (Some(index), false);
                    break;
                }
            }
        }
    }
    Ok(())
}

/// Drops the entries whose file is missing and whose recording is listed a second time. That
/// happens when a file is converted to another format, or is moved while the record has no checksum
/// for it. Returns their paths.
///
/// Recorders on one schedule make files with the same name, time and length. So files in different
/// folders count as the same only if every such pair in those two folders has equal rows, and some
/// pair has at least one row or the same site.
pub(super) fn drop_superseded(listed: &mut Vec<Listed>) -> Vec<String> {
    let (gone, present): (Vec<usize>, Vec<usize>) =
        (0..listed.len()).partition(|&index| has_gone(&listed[index].0));
    let parts = |index: usize| split_path(&listed[index].0.recording.file);
    let mut by_name = HashMap::<&str, Vec<usize>>::new();
    for index in present {
        by_name.entry(parts(index)[1]).or_default().push(index);
    }
    let mut pairs = BTreeMap::<_, Vec<(usize, usize)>>::new();
    for old in gone {
        for &new in by_name.get(parts(old)[1]).into_iter().flatten() {
            let (was, is) = (&listed[old].0.recording, &listed[new].0.recording);
            if (parts(old)[2] != parts(new)[2] || listed[old].0.identity.is_none())
                && (was.seconds - is.seconds).abs() < SAME_LENGTH_SECONDS
                && !times_differ(was, is)
            {
                pairs
                    .entry((parts(old)[0], parts(new)[0]))
                    .or_default()
                    .push((old, new));
            }
        }
    }
    let sound = |row: &Detection| (row.start, row.end, row.label.clone());
    let agree = |&(old, new): &(usize, usize)| {
        let [old, new] = [old, new].map(|index| listed[index].1.iter().map(sound));
        old.eq(new)
    };
    let is_evidence = |&(old, new): &(usize, usize)| {
        !listed[old].1.is_empty() || listed[old].0.recording.site == listed[new].0.recording.site
    };
    let mut is_superseded = vec![false; listed.len()];
    for ((old_folder, new_folder), pairs) in pairs {
        if old_folder == new_folder || (pairs.iter().all(agree) && pairs.iter().any(is_evidence)) {
            pairs.iter().for_each(|&(old, _)| is_superseded[old] = true);
        }
    }
    remove(listed, &is_superseded)
}

/// Whether both start times are known, and differ.
fn times_differ(one: &SurveyRecording, other: &SurveyRecording) -> bool {
    let times = one.time.zip(other.time);
    times.is_some_and(|(one, other)| one.local != other.local)
}

/// Whether there is no file at the entry's path.
pub(super) fn has_gone(entry: &Entry) -> bool {
    !Path::new(&*entry.recording.file).exists()
}

/// Removes the recordings that are marked, and returns their paths.
fn remove(listed: &mut Vec<Listed>, is_marked: &[bool]) -> Vec<String> {
    let mut is_marked = is_marked.iter();
    let removed = listed.extract_if(.., |_| is_marked.next() == Some(&true));
    removed
        .map(|(entry, _)| entry.recording.file.to_string())
        .collect()
}
