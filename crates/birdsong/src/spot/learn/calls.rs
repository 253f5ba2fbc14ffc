//! A class's marked calls in three forms: templates, positive examples, and sounds to paste into the
//! simulation.

use super::folds::Folds;
use super::outline::{Outline, marked_sound};
use super::scenes::Scene;
use super::truth::{Found, Truth};
use crate::augment::survey::Specimen;
use crate::error::Result;
use crate::sound::bands::Bands;
use crate::spot::candidates::Candidate;
use crate::spot::local::Gate;
use crate::spot::scorers::Description;
use crate::spot::templates::{Template, Templates};

/// A call that correlates this well with its own reverse is not played backwards as a negative example.
const SYMMETRIC: f32 = 0.6;

#[derive(Debug)]
pub(super) struct MarkedCall {
    pub recording: usize,
    pub template: Template,
    /// The call with the edges of its mark, so that it is an example even if the search misses it.
    pub found: Found,
}

/// The calls of one class, in order of their recordings and times.
#[derive(Debug)]
pub(super) struct MarkedCalls {
    pub outline: Outline,
    pub calls: Vec<MarkedCall>,
    /// The same calls, to be pasted.
    pub specimens: Vec<Specimen>,
}

impl MarkedCalls {
    pub fn gather(
        scenes: &[Scene<'_>],
        class: usize,
        label: &str,
        folds: &Folds,
        bands: &Bands,
    ) -> Result<Self> {
        let scenes = Vec::from_iter(
            scenes
                .iter()
                .flat_map(|scene| scene.around_calls(Some(class))),
        );
        let outline = Outline::learn(&scenes, class, label, bands)?;
        let (mut calls, mut specimens) = (Vec::new(), Vec::new());
        for scene in &scenes {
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
                let (call, finder) = (Candidate::marked(mark.frames.clone()), &outline.finder);
                calls.push(MarkedCall {
                    recording: scene.recording,
                    template,
                    found: Found {
                        description: Description::new(
                            call,
                            &scene.heard,
                            finder,
                            bands,
                            Gate::default(),
                        ),
                        truth: Truth::Call,
                        fold: folds.at(scene.recording, &mark.frames),
                    },
                });
            }
        }
        Ok(Self {
            outline,
            calls,
            specimens,
        })
    }

    /// Whether any call is left to train on when `fold` is held out.
    pub fn has_calls_outside(&self, fold: usize) -> bool {
        self.calls.iter().any(|call| call.found.fold != Some(fold))
    }

    pub fn templates(&self, without: Option<usize>) -> Result<Templates> {
        let kept = self
            .calls
            .iter()
            .filter(|call| call.found.is_outside(without));
        Templates::choose(
            &self.outline.grid,
            &Vec::from_iter(kept.map(|call| &call.template)),
        )
    }

    /// The indices of the calls, recording by recording.
    pub fn by_recording(&self) -> Vec<Vec<usize>> {
        let all = Vec::from_iter(0..self.calls.len());
        let runs = all.chunk_by(|&a, &b| self.calls[a].recording == self.calls[b].recording);
        runs.map(<[usize]>::to_vec).collect()
    }
}
