//! A class's marked calls, and the folds in which they are held out.

use std::ops::Range;

use super::outline::{Outline, marked_sound};
use super::scenes::Scene;
use crate::augment::survey::Specimen;
use crate::corpus::annotated::Annotated;
use crate::corpus::folds::{Member, split};
use crate::sound::bands::Bands;

use crate::spot::templates::Template;
use crate::spot::verdicts::Reviewed;

const MAX_FOLDS: usize = 3;
/// A call that correlates this well with itself played backwards is not used backwards as a decoy.
const SYMMETRIC: f32 = 0.6;

#[derive(Debug)]
pub(super) struct MarkedCall {
    /// The index of its scene, among those with calls of the class.
    pub scene: usize,
    pub recording: usize,
    pub frames: Range<u64>,
    /// Whether it was drawn from the survey, as a yes.
    pub is_reviewed: bool,
    pub fold: usize,
    pub template: Template,
}

/// The calls of one class, in order of their recordings and times.
#[derive(Debug)]
pub(super) struct MarkedCalls {
    pub calls: Vec<MarkedCall>,
    /// The same calls, to be pasted.
    pub specimens: Vec<Specimen>,
    /// Zero if there is only one call.
    pub folds: usize,
    pub across_recordings: bool,
}

impl MarkedCalls {
    pub fn gather(
        scenes: &[&Scene<'_>],
        class: usize,
        recordings: &[Annotated],
        reviewed: &[&Reviewed],
        outline: &Outline,
        bands: &Bands,
    ) -> Self {
        let (mut calls, mut specimens) = (Vec::new(), Vec::new());
        for (index, scene) in scenes.iter().enumerate() {
            let marks = Vec::from_iter(scene.calls(class));
            for (place, mark) in marks.iter().enumerate() {
                let template = Template::cut(&outline.grid, &scene.heard, &mark.frames);
                let next = marks.get(place + 1);
                specimens.push(Specimen {
                    sound: marked_sound(scene, mark, &mark.frames, bands),
                    gap_frames: next
                        .map(|next| next.frames.start.saturating_sub(mark.frames.end) as usize),
                    is_symmetric: template.symmetry(&outline.grid) > SYMMETRIC,
                });
                calls.push(MarkedCall {
                    scene: index,
                    recording: scene.recording,
                    frames: mark.frames.clone(),
                    is_reviewed: (reviewed.iter()).any(|yes| {
                        yes.recording == scene.recording && yes.segment == *mark.segment
                    }),
                    fold: 0,
                    template,
                });
            }
        }
        let (folds, across_recordings) = assign_folds(&mut calls, recordings);
        Self {
            calls,
            specimens,
            folds,
            across_recordings,
        }
    }

    /// The fold of the call that starts at a frame. Other sounds are dealt by their frames.
    pub fn fold_at(&self, recording: usize, frame: u64) -> usize {
        let mut calls = self.calls.iter();
        let call = calls.find(|call| (call.recording, call.frames.start) == (recording, frame));
        call.map_or(frame as usize % self.folds.max(1), |call| call.fold)
    }

    /// The indices of the calls of `fold`, or of all, recording by recording.
    pub fn by_recording(&self, fold: Option<usize>) -> Vec<Vec<usize>> {
        let all = (0..self.calls.len())
            .filter(|&call| fold.is_none_or(|fold| self.calls[call].fold == fold));
        let all = Vec::from_iter(all);
        let runs = all.chunk_by(|&a, &b| self.calls[a].recording == self.calls[b].recording);
        runs.map(<[usize]>::to_vec).collect()
    }
}

/// Calls of one bird are too alike to test each other, so whole groups are held out, or else
/// whole recordings, or else runs of calls. Returns the number of folds, and whether no recording is split.
///
/// Verdicts are held out singly. They are a sample of the survey that is searched next, so each
/// stands to the others as a call that was not reviewed stands to all.
fn assign_folds(calls: &mut [MarkedCall], recordings: &[Annotated]) -> (usize, bool) {
    for unit in [Unit::Group, Unit::Recording, Unit::Run] {
        let name = |index: usize| {
            let call = &calls[index];
            match (unit, recordings[call.recording].group()) {
                _ if call.is_reviewed => format!("verdict {index:06}"),
                (Unit::Group, Some(group)) => format!("group {group}"),
                (Unit::Run, _) => format!("run {}", index * MAX_FOLDS / calls.len()),
                _ => format!("recording {}", call.recording),
            }
        };
        let names = Vec::from_iter((0..calls.len()).map(name));
        let members = names.iter().map(|name| Member {
            class: Some(0),
            group: Some(name),
        });
        let folds = split(members, MAX_FOLDS);
        for (fold, members) in folds.iter().enumerate() {
            members.iter().for_each(|&call| calls[call].fold = fold);
        }
        if !folds.is_empty() {
            let is_split = unit == Unit::Run || calls.iter().any(|call| call.is_reviewed);
            return (folds.len(), !is_split);
        }
    }
    (0, false)
}

/// What is held out whole.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Group,
    Recording,
    Run,
}
