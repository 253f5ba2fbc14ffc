//! The parts of the user's recordings that training listens to.

use std::ops::Range;

use birdsong_io::{Presence, Segment};

use crate::corpus::annotated::Annotated;
use crate::corpus::marked_frames::{Mark, frames_of};
use crate::error::Result;
use crate::parallel;
use crate::progress::Progress;
use crate::sample::{even_indices, even_sample};
use crate::sort::sort_by_key;
use crate::sound::bands::{Bands, stacked};
use crate::sound::frame_buffer::{FrameBuffer, RangeCopier, merged, widened};
use crate::spot::SpotterSettings;
use crate::spot::finder::MAX_FRAMES;
use crate::spot::patch::SURROUND_FRAMES;

/// The frames kept on either side of a mark.
const MARGIN: u64 = SURROUND_FRAMES + 25;
/// The most rejected rows of a recording that are listened to. Of each, at most a window is.
const MAX_REJECTED: usize = 200;
/// Unmarked sound is sampled in windows of this many frames: 10 s for a bird.
const WINDOW_FRAMES: u64 = 1250;
/// The most windows of absent sound, and again of unreviewed sound.
const MAX_WINDOWS: usize = 180;
/// They are spread over at most this many times their length, since all of that is decoded.
const MAX_SPREAD: u64 = 4;

/// Why a stretch of a recording is listened to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// For the marks and the rejected stretches in it.
    Marks,
    /// For its unmarked sound, which holds no call.
    Absent,
    /// For its unmarked sound, which may hold calls.
    Unreviewed,
}

/// A stretch of a recording.
pub(super) struct Scene<'a> {
    pub recording: usize,
    pub purpose: Purpose,
    pub heard: FrameBuffer,
    pub marks: Vec<&'a Mark<'a>>,
    pub other_rows: Vec<OtherRow>,
}

/// A row of a label file that marks no call.
#[derive(Clone, Debug)]
pub(super) struct OtherRow {
    pub frames: Range<u64>,
    /// The class that it was rejected as, or `None` if it was left open.
    pub rejected_as: Option<usize>,
}

impl Scene<'_> {
    /// The calls of a class that are learned from here.
    pub fn calls(&self, class: usize) -> impl Iterator<Item = &Mark<'_>> {
        let marks = self.marks.iter().copied();
        marks.filter(move |mark| {
            self.purpose == Purpose::Marks && mark.class == class && mark.sampled
        })
    }
}

/// The scenes of all recordings, in order. `marks` are each recording's.
pub(super) fn listen<'a>(
    recordings: &[Annotated],
    labels: &[String],
    marks: &'a [Vec<Mark<'a>>],
    settings: &SpotterSettings,
    bands: &Bands,
    progress: Progress<'_>,
) -> Result<Vec<Scene<'a>>> {
    let frames = |recording: &Annotated| (recording.seconds() * bands.frame_rate()).ceil() as u64;
    let mut windows = vec![Vec::new(); recordings.len()];
    for purpose in [Purpose::Absent, Purpose::Unreviewed] {
        let chosen = Vec::from_iter(
            (0..recordings.len()).filter(|&index| unmarked(&recordings[index]) == purpose),
        );
        let lengths = Vec::from_iter(chosen.iter().map(|&index| frames(&recordings[index])));
        for (index, own) in chosen.into_iter().zip(sample_windows(&lengths)) {
            windows[index] = own;
        }
    }
    let stage = progress.stage("listening", recordings.len());
    let cut = |index: usize| {
        let rows = other_rows(&recordings[index], labels, bands);
        scenes(
            index,
            &recordings[index],
            &marks[index],
            &rows,
            windows[index].clone(),
            settings,
            bands,
        )
        .and_then(|done| stage.counted(done))
    };
    let scenes = parallel::map_indices(recordings.len(), cut)?;
    Ok(scenes.into_iter().flatten().collect())
}

fn unmarked(recording: &Annotated) -> Purpose {
    match recording.unmarked() {
        Presence::Absent => Purpose::Absent,
        _ => Purpose::Unreviewed,
    }
}

fn other_rows(recording: &Annotated, labels: &[String], bands: &Bands) -> Vec<OtherRow> {
    let row = |row: &Segment| {
        let rejected_as = match row.presence {
            Presence::Absent => Some(labels.binary_search(&row.label).ok()?),
            _ => None,
        };
        Some(OtherRow {
            frames: frames_of(row, bands.frame_rate()),
            rejected_as,
        })
    };
    recording.other_rows().iter().filter_map(row).collect()
}

/// Shares the windows among recordings of these `lengths`. What a short one cannot use goes to the longer ones.
fn sample_windows(lengths: &[u64]) -> Vec<Vec<Range<u64>>> {
    let mut chosen = Vec::from_iter(even_indices(lengths.len(), MAX_WINDOWS));
    sort_by_key(&mut chosen, |&index| lengths[index]);
    let mut windows = vec![Vec::new(); lengths.len()];
    let mut left = MAX_WINDOWS as u64 * WINDOW_FRAMES;
    for (done, &index) in chosen.iter().enumerate() {
        let (length, share) = (lengths[index], left / (chosen.len() - done) as u64);
        if length <= share {
            windows[index].push(0..length);
            left -= length;
        } else {
            let count = share / WINDOW_FRAMES;
            let stride = length.min(MAX_SPREAD * share) / count;
            windows[index]
                .extend((0..count).map(|window| window * stride..window * stride + WINDOW_FRAMES));
            left -= count * WINDOW_FRAMES;
        }
    }
    windows
}

fn scenes<'a>(
    index: usize,
    recording: &Annotated,
    marks: &'a [Mark<'a>],
    rows: &[OtherRow],
    windows: Vec<Range<u64>>,
    settings: &SpotterSettings,
    bands: &Bands,
) -> Result<Vec<Scene<'a>>> {
    if let Some(mark) = marks
        .iter()
        .find(|mark| mark.frames.end - mark.frames.start > MAX_FRAMES as u64 / 2)
    {
        let start = mark.segment.start;
        return Err(recording.fault(format!(
            "the mark at {start} s is too long for one call in this band"
        )));
    }
    let rejected = Vec::from_iter(rows.iter().filter(|row| row.rejected_as.is_some()));
    let rejected = even_sample(&rejected, MAX_REJECTED)
        .map(|row| row.frames.start..row.frames.end.min(row.frames.start + WINDOW_FRAMES));
    let sampled = marks
        .iter()
        .filter(|mark| mark.sampled)
        .map(|mark| mark.frames.clone());
    let marked = sampled
        .chain(rejected)
        .map(|frames| widened(&frames, MARGIN));
    let marked = merged(marked.collect())
        .into_iter()
        .map(|frames| (frames, Purpose::Marks));
    let windows = windows
        .into_iter()
        .map(|frames| (frames, unmarked(recording)));
    let mut wanted = Vec::from_iter(marked.chain(windows));
    sort_by_key(&mut wanted, |(frames, _)| frames.start);
    let Some(end) = wanted.iter().map(|(frames, _)| frames.end).max() else {
        return Ok(Vec::new());
    };
    // The noise floor looks ahead.
    let seconds = end as f64 / bands.frame_rate() + f64::from(bands.mel.noise_seconds);
    let mut copier = RangeCopier::new(
        2 * bands.count(),
        wanted.iter().map(|(frames, _)| frames.clone()),
    );
    recording
        .first_seconds(seconds)
        .spectra(settings.front_end, bands.mel, |mel| {
            copier.push(&stacked(mel));
            Ok(())
        })?;
    let mut scenes = Vec::new();
    for ((range, purpose), heard) in wanted.into_iter().zip(copier.finish()) {
        let is_within = |frames: &Range<u64>| frames.start < range.end && range.start < frames.end;
        let marks = marks.iter().filter(|mark| is_within(&mark.frames));
        let rows = rows.iter().filter(|row| is_within(&row.frames));
        scenes.push(Scene {
            recording: index,
            purpose,
            heard,
            marks: marks.collect(),
            other_rows: rows.cloned().collect(),
        });
    }
    Ok(scenes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_keep_to_their_budget_and_short_recordings_are_heard_whole() {
        let budget = MAX_WINDOWS as u64 * WINDOW_FRAMES;
        for lengths in [
            vec![100, 10_000_000, 5000],
            vec![7500; 5000],
            vec![WINDOW_FRAMES + 1; 179],
        ] {
            let windows = sample_windows(&lengths);
            let heard: u64 = windows
                .iter()
                .flatten()
                .map(|window| window.end - window.start)
                .sum();
            assert!((budget * 9 / 10..=budget).contains(&heard), "{heard}");
            for (own, &length) in windows.iter().zip(&lengths) {
                assert!(own.is_sorted_by(|a, b| a.end <= b.start));
                assert!(
                    own.iter()
                        .all(|window| window.end <= length.min(MAX_SPREAD * budget))
                );
            }
        }
        assert_eq!(
            sample_windows(&[10_000_000, 5000])[1].as_slice(),
            std::slice::from_ref(&(0..5000))
        );
    }
}
