//! The parts of the user's recordings that training reads: the marks, and a sample of the rest.

use std::ops::Range;

use birdsong_io::{Presence, Segment};

use crate::corpus::annotated::Annotated;
use crate::corpus::marked_frames::{Mark, frames_of};
use crate::corpus::sampling::even_windows;
use crate::error::Result;
use crate::parallel;
use crate::progress::Progress;
use crate::sample::even_sample;
use crate::sound::bands::{Bands, stacked};
use crate::sound::frame_buffer::{FrameBuffer, RangeCopier, merged, widened};
use crate::spot::SpotterSettings;
use crate::spot::finder::MAX_FRAMES;
use crate::spot::neighbours::shared_frames;
use crate::spot::patch::SURROUND_FRAMES;

/// The frames kept on either side of a mark.
const MARGIN: u64 = SURROUND_FRAMES + 25;
/// The most rejected rows that are read from one recording. A long one is cut to `WINDOW_FRAMES`.
const MAX_REJECTED: usize = 200;
/// Unmarked sound is sampled in windows of this many frames: 10 s for a bird.
const WINDOW_FRAMES: u64 = 1250;
/// The most windows from each of three pools: recordings without the bird, the unmarked parts of
/// marked recordings, and unlabelled recordings.
const MAX_WINDOWS: f64 = 180.0;

/// A stretch of a recording, as a spectrogram, with the marks and rows in it.
pub(super) struct Scene<'a> {
    pub recording: usize,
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

impl<'a> Scene<'a> {
    /// The calls of a class in it that were sampled for training.
    pub fn calls(&self, class: usize) -> impl Iterator<Item = &Mark<'_>> {
        let marks = self.marks.iter().copied();
        marks.filter(move |mark| mark.class == class && mark.sampled)
    }

    /// Its parts around the sampled calls of one class, or of all classes.
    pub fn around_calls(&self, class: Option<usize>) -> Vec<Self> {
        let is_chosen =
            |mark: &&&Mark<'_>| mark.sampled && class.is_none_or(|own| own == mark.class);
        let calls = self.marks.iter().filter(is_chosen);
        let parts = merged(Vec::from_iter(
            calls.map(|mark| widened(&mark.frames, MARGIN)),
        ));
        let part = |frames| {
            let marks = self.marks.iter().copied();
            Self::new(
                self.recording,
                self.heard.excerpt(frames),
                marks,
                &self.other_rows,
            )
        };
        parts.into_iter().map(part).collect()
    }

    /// Keeps those of the marks and rows that overlap `heard`.
    fn new(
        recording: usize,
        heard: FrameBuffer,
        marks: impl Iterator<Item = &'a Mark<'a>>,
        rows: &[OtherRow],
    ) -> Self {
        let is_within = |frames: &Range<u64>| shared_frames(frames, &heard.frames()) > 0;
        Self {
            recording,
            marks: marks.filter(|mark| is_within(&mark.frames)).collect(),
            other_rows: Vec::from_iter(rows.iter().filter(|row| is_within(&row.frames)).cloned()),
            heard,
        }
    }
}

/// The scenes of all recordings, in order. `marks` are each recording's.
pub(super) fn read<'a>(
    recordings: &[Annotated],
    labels: &[String],
    marks: &'a [Vec<Mark<'a>>],
    settings: &SpotterSettings,
    bands: &Bands,
    progress: Progress<'_>,
) -> Result<Vec<Scene<'a>>> {
    let windows = unmarked_windows(recordings, bands.frame_rate());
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

/// The frames of each recording's unmarked sound that are read.
fn unmarked_windows(recordings: &[Annotated], frame_rate: f64) -> Vec<Vec<Range<u64>>> {
    // The marked recordings have their own share, so that a large survey does not crowd them out.
    let pool = |one: &Annotated| (one.unmarked() == Presence::Absent, one.is_unreviewed());
    let (seconds, mut windows) = (
        WINDOW_FRAMES as f64 / frame_rate,
        vec![Vec::new(); recordings.len()],
    );
    for own in [(true, false), (false, false), (false, true)] {
        let chosen =
            Vec::from_iter((0..recordings.len()).filter(|&index| pool(&recordings[index]) == own));
        let lengths = Vec::from_iter(chosen.iter().map(|&index| recordings[index].seconds()));
        for (index, drawn) in
            chosen
                .into_iter()
                .zip(even_windows(&lengths, seconds, MAX_WINDOWS * seconds))
        {
            let frame = |time: f64| (time * frame_rate).ceil() as u64;
            windows[index] = merged(Vec::from_iter(
                drawn.iter().map(|one| frame(one.start)..frame(one.end)),
            ));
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
    let wanted = merged(marked.chain(windows).collect());
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let mut copier = RangeCopier::new(2 * bands.count(), wanted.clone());
    recording
        .open(settings.front_end)?
        .spectra(bands.mel, wanted, &mut |first, mel| {
            copier.skip_to(first);
            copier.push(&stacked(mel));
            Ok(())
        })?;
    let heard = copier
        .finish()
        .into_iter()
        .filter(|heard| !heard.frames().is_empty());
    Ok(Vec::from_iter(
        heard.map(|heard| Scene::new(index, heard, marks.iter(), rows)),
    ))
}
