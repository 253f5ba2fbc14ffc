//! The folds for cross-validation. All classes use the same folds, because they share a scorer.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use birdsong_io::Presence;

use crate::corpus::annotated::Annotated;
use crate::corpus::folds::{Member, split};
use crate::corpus::marked_frames::{Mark, frames_of};
use crate::sample::{even_indices, even_sample};
use crate::spot::aim::Reviewed;

const MAX_FOLDS: usize = 3;

/// Calls of one bird are too alike to test each other, so whole groups are held out, or else whole
/// recordings. A recording is cut into runs of calls only if it is a class's only one.
///
/// Verdicts are held out one by one, although neighbours may be the same bird. They are a sample of
/// the very survey that is searched next, whose other calls will have such neighbours too. Rejected
/// rows and sound without the bird are spread over the folds for the same reason.
#[derive(Debug)]
pub(super) struct Folds {
    /// Zero if nothing can be held out.
    pub count: usize,
    /// For each recording, the first frame and the fold of each of its parts.
    parts: Vec<Vec<(u64, Option<usize>)>>,
    has_verdicts: Vec<bool>,
}

impl Folds {
    /// `marks` are each recording's.
    pub fn new(
        recordings: &[Annotated],
        marks: &[Vec<Mark<'_>>],
        reviewed: &[Reviewed],
        frame_rate: f64,
    ) -> Self {
        // For each class, the recordings and the groups that it is marked in.
        let mut places = BTreeMap::<usize, (BTreeSet<_>, BTreeSet<_>)>::new();
        for (index, own) in marks.iter().enumerate() {
            for mark in own {
                let (files, groups) = places.entry(mark.class).or_default();
                files.insert(index);
                groups.insert(recordings[index].group().ok_or(index));
            }
        }
        let mut has_verdicts = vec![false; recordings.len()];
        reviewed
            .iter()
            .for_each(|one| has_verdicts[one.recording] = true);

        let (mut parts, mut names, mut group_classes) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (index, own) in marks.iter().enumerate() {
            let whole = &recordings[index];
            let rows = whole
                .other_rows()
                .iter()
                .filter(|row| row.presence == Presence::Absent);
            let yeses = whole.marks().iter().filter(|_| has_verdicts[index]);
            let mut starts = BTreeSet::from_iter(
                rows.chain(yeses)
                    .map(|row| frames_of(row, frame_rate).start),
            );
            starts.pop_first();
            starts.insert(0);
            if whole.unmarked() == Presence::Absent {
                let frames = (whole.seconds() * frame_rate) as usize;
                starts.extend(even_indices(frames, MAX_FOLDS).map(|frame| frame as u64));
            }
            for (&class, _) in places
                .iter()
                .filter(|(_, (files, _))| files.iter().eq([&index]))
            {
                let calls = Vec::from_iter(own.iter().filter(|mark| mark.class == class));
                starts.extend(
                    even_sample(&calls, MAX_FOLDS)
                        .skip(1)
                        .map(|mark| mark.frames.start),
                );
            }
            let starts = Vec::from_iter(starts);
            let is_whole =
                starts.len() == 1 && own.iter().all(|mark| places[&mark.class].1.len() > 1);
            let group = recordings[index].group().filter(|_| is_whole);
            for (part, &start) in starts.iter().enumerate() {
                let frames = start..starts.get(part + 1).copied().unwrap_or(u64::MAX);
                let calls = own
                    .iter()
                    .filter(|mark| frames.contains(&mark.frames.start));
                // The folds are stratified by a part's rarest class, which most needs spreading over them.
                let rarest = calls
                    .map(|mark| (places[&mark.class].0.len(), mark.class))
                    .min();
                let class = rarest.map(|(_, class)| class);
                names.push(match group {
                    Some(group) => (
                        *group_classes.entry(group).or_insert(class),
                        format!("group {group}"),
                    ),
                    None => (class, format!("part {index:09} {part:09}")),
                });
                parts.push((index, start));
            }
        }
        let keys = Vec::from_iter(
            names
                .iter()
                .map(|(class, name)| format!("{class:09?} {name}")),
        );
        let members = names.iter().zip(&keys).map(|((class, _), key)| Member {
            class: class.map(|_| 0),
            group: Some(key),
        });
        let (folds, mut fold_of) = (split(members, MAX_FOLDS), vec![None; parts.len()]);
        for (fold, members) in folds.iter().enumerate() {
            members.iter().for_each(|&part| fold_of[part] = Some(fold));
        }
        let mut by_recording = vec![Vec::new(); recordings.len()];
        for ((recording, start), fold) in parts.into_iter().zip(fold_of) {
            by_recording[recording].push((start, fold));
        }
        Self {
            count: folds.len(),
            parts: by_recording,
            has_verdicts,
        }
    }

    /// The fold of the middle of some frames of a recording.
    pub fn at(&self, recording: usize, frames: &Range<u64>) -> Option<usize> {
        let (parts, frame) = (&self.parts[recording], frames.start.midpoint(frames.end));
        parts[parts.partition_point(|&(start, _)| start <= frame) - 1].1
    }

    pub fn has_verdicts(&self, recording: usize) -> bool {
        self.has_verdicts[recording]
    }

    /// Whether a recording lies in one fold.
    pub fn is_whole(&self, recording: usize) -> bool {
        self.parts[recording].len() == 1
    }
}
