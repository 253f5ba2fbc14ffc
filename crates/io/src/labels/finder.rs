//! Finding the labels of a recording among the files beside it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::foreign::has_foreign_extension;
use super::naming::{
    folded, has_label_extension, key_of, named_after, path_similarity, recording_key, split_name,
};
use super::reader::read_rows;
use crate::recordings::{is_audio_file, is_hidden};
use crate::{Error, ErrorKind, LabelOptions, Labels, Result, Segment, Warning, WarningKind};

/// Two exports of the same labels may be rounded differently.
const SAME_TIME_SECONDS: f64 = 1e-3;

/// Finds each recording's labels in the folder that holds it.
///
/// For `dawn.wav` it takes `dawn.txt`, `dawn.csv`, `dawn.TextGrid`, `dawn.wav.csv`,
/// `dawn_labels.txt`, `dawn.Table.1.selections.txt`, BirdNET's names and the like. With none of
/// those, it takes the rows of any table there that name the recording. Each folder is listed
/// once, so share one finder among the recordings and threads of a job.
///
/// ```
/// use birdsong_io::LabelFinder;
///
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// # for name in ["dawn.wav", "dusk.wav"] { birdsong_io::write_wav(folder.join(name), &[0.0], 8000)?; }
/// std::fs::write(folder.join("dawn.txt"), "0.5\t1.25\twren\n")?;
/// let finder = LabelFinder::default();
/// let dawn = finder.labels_for(folder.join("dawn.wav"), 60.0)?.expect("a label file");
/// assert_eq!(dawn.segments[0].label, "wren");
/// assert_eq!(finder.labels_for(folder.join("dusk.wav"), 60.0)?, None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct LabelFinder {
    options: LabelOptions,
    folders: Mutex<BTreeMap<PathBuf, Arc<Folder>>>,
}

impl LabelFinder {
    /// A finder that reads label files with these options.
    pub fn new(options: LabelOptions) -> Self {
        Self {
            options,
            folders: Mutex::default(),
        }
    }

    /// The segments of a recording that lasts `duration` seconds, in order of time.
    ///
    /// `None` means that the recording has no label file. An empty list of segments means that
    /// somebody reviewed it and marked nothing. Two label files that differ are an error. Segments
    /// are checked against `duration` as by [`Labels::fit_to`]; if it is not known yet, pass
    /// infinity and call that later.
    pub fn labels_for(&self, recording: impl AsRef<Path>, duration: f64) -> Result<Option<Labels>> {
        let recording = recording.as_ref();
        let folder = self.folder(recording.parent().unwrap_or(recording))?;
        let key = recording_key(&recording.file_name().unwrap_or_default().to_string_lossy());
        let mut candidates = Vec::new();
        for path in folder.named_after(recording) {
            candidates.push(folder.own_rows(read_rows(path, &self.options)?, recording, &key)?);
        }
        if candidates.is_empty() {
            for table in folder.tables.get(&key).into_iter().flatten() {
                candidates.push(closest_rows(table.clone(), recording)?);
            }
        }
        let Some(mut labels) = Labels::agreed(candidates, recording)? else {
            return Ok(None);
        };
        labels.fit_to(duration)?;
        Ok(Some(labels))
    }

    /// Warnings of ignored files that may have been meant as labels, in the folders seen so far:
    /// other text with the name of a label file, and labels that match no recording. Show these
    /// after a job.
    pub fn warnings(&self) -> Vec<Warning> {
        let folders = self.folders.lock().unwrap_or_else(PoisonError::into_inner);
        folders
            .values()
            .flat_map(|folder| folder.warnings.clone())
            .collect()
    }

    fn folder(&self, path: &Path) -> Result<Arc<Folder>> {
        let mut folders = self.folders.lock().unwrap_or_else(PoisonError::into_inner);
        if !folders.contains_key(path) {
            folders.insert(
                path.to_owned(),
                Arc::new(Folder::list(path, &self.options)?),
            );
        }
        Ok(Arc::clone(&folders[path]))
    }
}

/// The label files of one folder.
#[derive(Debug, Default)]
struct Folder {
    /// The [`recording_key`] of each recording here.
    recordings: HashSet<String>,
    /// Label files, by the name or stem of the recording that they are named after.
    named: HashMap<String, Vec<PathBuf>>,
    /// Each table's rows for a recording, by its key.
    tables: HashMap<String, Vec<Labels>>,
    warnings: Vec<Warning>,
}

impl Folder {
    fn list(path: &Path, options: &LabelOptions) -> Result<Self> {
        let listed = if path.as_os_str().is_empty() {
            Path::new(".")
        } else {
            path
        };
        let mut files: Vec<PathBuf> = fs::read_dir(listed)
            .and_then(|entries| {
                entries
                    .map(|entry| Ok(path.join(entry?.file_name())))
                    .collect()
            })
            .map_err(|cause| Error::new(listed, cause))?;
        // A broken link is kept, so that it is reported if it has the name of a label file.
        files.retain(|file| {
            !is_hidden(file) && fs::metadata(file).map_or(true, |found| found.is_file())
        });
        files.sort();
        let (label_files, others): (Vec<_>, Vec<_>) = files
            .into_iter()
            .partition(|file| has_label_extension(file));

        let mut folder = Self::default();
        let mut names = BTreeSet::new();
        for file in others.iter().filter(|file| is_audio_file(file)) {
            let [name, stem] = name_and_stem(file);
            folder.recordings.insert(recording_key(&name));
            names.extend([name, stem]);
        }
        let by_folded: HashMap<String, &String> =
            names.iter().map(|name| (folded(name), name)).collect();
        for file in others.iter().filter(|file| has_foreign_extension(file)) {
            let [name, _] = name_and_stem(file);
            let is_named_after_recording = name
                .match_indices(['.', '_'])
                .any(|(at, _)| names.contains(&name[..at]));
            if is_named_after_recording && let Err(fault) = read_rows(file, options) {
                let why = WarningKind::PassedOver(fault.kind().to_string());
                folder.warnings.push(Warning::new(file, None, why));
            }
        }
        for file in label_files {
            let owner = named_after(&file).iter().find_map(|name| {
                names
                    .get(name)
                    .or_else(|| by_folded.get(&folded(name)).copied())
            });
            folder.add(file, owner, options);
        }
        Ok(folder)
    }

    /// Indexes a label file under its `owner`, the recording that it is named after, and under each
    /// recording that its rows name.
    fn add(&mut self, file: PathBuf, owner: Option<&String>, options: &LabelOptions) {
        let mut pass_over = |line, why: String| {
            self.warnings
                .push(Warning::new(&file, line, WarningKind::PassedOver(why)))
        };
        match read_rows(&file, options) {
            Err(fault) if matches!(fault.kind(), ErrorKind::NotLabels) => {
                if owner.is_some() {
                    pass_over(None, fault.kind().to_string());
                }
                return;
            }
            // The error is reported later, when the owner's labels are asked for.
            Err(_) if owner.is_some() => {}
            Err(fault) => pass_over(fault.line(), fault.kind().to_string()),
            Ok(Labels {
                path,
                segments,
                warnings,
                ..
            }) => {
                let has_segments = !segments.is_empty();
                let names_recordings = segments.iter().any(|row| row.recording.is_some());
                if let Some(unnamed) = segments.iter().find(|row| row.recording.is_none())
                    && owner.is_none()
                    && names_recordings
                {
                    pass_over(
                        unnamed.line,
                        "some rows name no recording; fill in every row".into(),
                    );
                }
                let mut by_recording: HashMap<String, Vec<Segment>> = HashMap::new();
                for segment in segments {
                    if let Some(key) = key_of(&segment).filter(|key| self.recordings.contains(key))
                    {
                        by_recording.entry(key).or_default().push(segment);
                    }
                }
                if owner.is_none() && has_segments && by_recording.is_empty() {
                    pass_over(None, "it is named after no recording in its folder".into());
                }
                for (key, segments) in by_recording {
                    self.tables.entry(key).or_default().push(Labels {
                        path: path.clone(),
                        segments,
                        other_rows: Vec::new(),
                        warnings: warnings.clone(),
                    });
                }
            }
        }
        if let Some(owner) = owner {
            self.named.entry(owner.clone()).or_default().push(file);
        }
    }

    fn named_after(&self, recording: &Path) -> impl Iterator<Item = &PathBuf> {
        let names = BTreeSet::from(name_and_stem(recording));
        names
            .into_iter()
            .filter_map(|name| self.named.get(&name))
            .flatten()
    }

    /// The rows for a recording in a file that is named after it.
    fn own_rows(&self, mut labels: Labels, recording: &Path, key: &str) -> Result<Labels> {
        let keys: HashSet<String> = labels.segments.iter().filter_map(key_of).collect();
        // If the rows name just one recording and it is not in this folder, assume that the
        // recording and the table were renamed together.
        if keys.len() <= 1
            && keys
                .iter()
                .all(|named| named != key && !self.recordings.contains(named))
        {
            return Ok(labels);
        }
        if !keys.contains(key) {
            let why = format!(
                "named after {}, but its rows are for other recordings",
                recording.display()
            );
            return Err(Error::new(labels.path, ErrorKind::MalformedLabels(why)));
        }
        labels
            .segments
            .retain(|segment| key_of(segment).is_none_or(|named| named == key));
        closest_rows(labels, recording)
    }
}

fn name_and_stem(file: &Path) -> [String; 2] {
    [file.file_name(), file.file_stem()]
        .map(|part| part.unwrap_or_default().to_string_lossy().into_owned())
}

/// Keeps the rows whose path best matches the recording's. Recorders at different sites write the
/// same file names, so only the folders tell them apart.
fn closest_rows(mut labels: Labels, recording: &Path) -> Result<Labels> {
    let absolute = std::path::absolute(recording).map_err(|cause| Error::new(recording, cause))?;
    let mut names: Vec<_> = labels
        .segments
        .iter()
        .filter_map(|segment| segment.recording.clone())
        .collect();
    names.sort();
    names.dedup();
    names.sort_by_cached_key(|name| path_similarity(name, &absolute));
    if let [.., second, best] = &names[..] {
        if path_similarity(second, &absolute) == path_similarity(best, &absolute) {
            let why = format!(
                "either {second:?} or {best:?} could be {}",
                recording.display()
            );
            return Err(Error::new(labels.path, ErrorKind::MalformedLabels(why)));
        }
        // `dawn` or `dawn.WAV` in the same folder is this recording too, unless it is another file.
        let is_own = |name: &String| {
            let (folder, file) = split_name(name);
            let other = recording.with_file_name(file).canonicalize().ok();
            folder == split_name(best).0
                && (other.is_none() || other == recording.canonicalize().ok())
        };
        let own = Vec::from_iter(names.iter().filter(|&name| name == best || is_own(name)));
        (labels.segments).retain(|segment| {
            segment
                .recording
                .as_ref()
                .is_none_or(|name| own.contains(&name))
        });
    }
    Ok(labels)
}

impl Labels {
    /// Chooses among several label files of one `recording`, and sorts its segments. It prefers the
    /// file with the most absent or unreviewed rows, and then the most bands. It is an error if
    /// they mark different segments.
    pub fn agreed(mut candidates: Vec<Labels>, recording: &Path) -> Result<Option<Labels>> {
        for labels in &mut candidates {
            labels.segments.sort_by(|a, b| {
                a.start
                    .total_cmp(&b.start)
                    .then(a.end.total_cmp(&b.end))
                    .then(a.label.cmp(&b.label))
            });
        }
        let candidates: Vec<Labels> = candidates
            .into_iter()
            .map(Labels::split_other_rows)
            .collect();
        let same = |a: &Segment, b: &Segment| {
            a.label == b.label
                && (a.start - b.start).abs().max((a.end - b.end).abs()) <= SAME_TIME_SECONDS
        };
        for pair in candidates.windows(2) {
            let (a, b) = (&pair[0].segments, &pair[1].segments);
            if a.len() != b.len() || !a.iter().zip(b).all(|(a, b)| same(a, b)) {
                let (first, second) = (pair[0].path.clone(), pair[1].path.clone());
                return Err(Error::new(
                    recording,
                    ErrorKind::AmbiguousLabelFiles { first, second },
                ));
            }
        }
        Ok(candidates.into_iter().max_by_key(|labels| {
            let bands = labels
                .segments
                .iter()
                .filter(|segment| segment.band.is_some());
            (labels.other_rows.len(), bands.count())
        }))
    }

    /// The path that the label files of one recording share, such as `dawn` for `dawn.txt` and
    /// `dawn.Table.1.selections.txt`.
    pub fn stem(&self) -> PathBuf {
        let shortest = named_after(&self.path).pop();
        self.path.with_file_name(shortest.unwrap_or_default())
    }
}
