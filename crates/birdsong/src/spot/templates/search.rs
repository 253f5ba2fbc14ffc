//! Slides templates along a stream, and proposes the peaks of their correlation.

use std::ops::Range;

use super::grid::{CoarseSpectrogram, Grid};
use super::{Template, Templates};
use crate::sound::frame_buffer::FrameBuffer;
use crate::spot::local::Gate;

/// How many of the templates are slid along the stream, and by how many bands they are transposed.
const SEARCH_TEMPLATES: usize = 6;
const SHIFT: usize = 1;
/// A candidate is proposed from this correlation.
const MIN_CORRELATION: f32 = 0.3;

#[derive(Debug)]
pub(in crate::spot) struct TemplateSearch {
    grid: Grid,
    templates: Vec<Template>,
    /// The steps that the longest template reaches to either side, and one more.
    reach: u64,
    /// For each step so far, the best correlation and the frames of the template that gave it.
    trace: FrameBuffer,
    /// The first step that is not yet known to be a peak or not.
    next_peak: u64,
}

impl TemplateSearch {
    /// A search from the frame `origin` on.
    pub fn new(all: &Templates, origin: u64) -> Self {
        let grid = &all.grid;
        let templates = Vec::from_iter(all.templates.iter().take(SEARCH_TEMPLATES).cloned());
        let reach = templates.iter().map(|template| template.reach(grid)).max();
        Self {
            grid: grid.clone(),
            reach: reach.unwrap_or(0) as u64 + 1,
            templates,
            trace: FrameBuffer::new(2, origin.div_ceil(grid.step)),
            next_peak: origin.div_ceil(grid.step),
        }
    }

    /// No candidate that is still to come starts before this frame, and no earlier one is read.
    pub fn settled(&self) -> u64 {
        self.next_peak.saturating_sub(self.reach + 1) * self.grid.step
    }

    /// Searches the frames that are new in `heard`, and returns the candidates that are certain.
    pub fn advance(&mut self, heard: &FrameBuffer, gate: Gate<'_>) -> Vec<Range<u64>> {
        let end = (heard.frames().end / self.grid.step).saturating_sub(self.reach + 1);
        let end = end.min(gate.known() / self.grid.step);
        self.correlate(heard, gate, end);
        self.peaks(heard, end.saturating_sub(self.reach))
    }

    /// Searches to the end of the stream, and returns the remaining candidates.
    pub fn finish(&mut self, heard: &FrameBuffer, gate: Gate<'_>) -> Vec<Range<u64>> {
        let end = heard.frames().end / self.grid.step;
        self.correlate(heard, gate, end);
        self.peaks(heard, end)
    }

    /// Extends the trace to the step `end`. Where the gate is closed, the correlation is zero.
    fn correlate(&mut self, heard: &FrameBuffer, gate: Gate<'_>, end: u64) {
        let frames = self.grid.step;
        let is_open = |step: u64| gate.is_open(step * frames..step * frames + 1);
        let steps = Vec::from_iter((self.trace.frames().end..end).map(is_open));
        for run in steps.chunk_by(|one, next| one == next) {
            match run[0] {
                true => self.correlate_all(heard, self.trace.frames().end + run.len() as u64),
                false => self.trace.extend(vec![0.0; 2 * run.len()]),
            }
        }
    }

    fn correlate_all(&mut self, heard: &FrameBuffer, end: u64) {
        let (first, reach) = (self.trace.frames().end, self.reach as usize);
        let steps = first as i64 - reach as i64..(end + self.reach) as i64;
        let spectrogram = CoarseSpectrogram::new(&self.grid, self.grid.read(heard, steps));
        for step in reach..reach + (end - first) as usize {
            let fit = |template: &Template| {
                let fit = spectrogram.best_fit(&template.values, step..step + 1, SHIFT);
                [fit.correlation, template.frames as f32]
            };
            let best = self
                .templates
                .iter()
                .map(fit)
                .max_by(|a, b| a[0].total_cmp(&b[0]));
            self.trace.extend(best.unwrap_or_default());
        }
    }

    /// The calls at those steps before `end` that correlate best within half a call's length.
    fn peaks(&mut self, heard: &FrameBuffer, end: u64) -> Vec<Range<u64>> {
        let (steps, mut found) = (self.next_peak..end.max(self.next_peak), Vec::new());
        for (step, own) in steps.clone().zip(self.trace.each(steps.clone())) {
            let (correlation, length) = (own[0], own[1] as u64);
            let radius = (length / self.grid.step / 2 + 1).min(self.reach);
            let mut earlier = self.trace.each(step.saturating_sub(radius)..step);
            let mut later = self.trace.each(step + 1..step + 1 + radius);
            if correlation >= MIN_CORRELATION
                && earlier.all(|other| other[0] < correlation)
                && later.all(|other| other[0] <= correlation)
            {
                let end = step * self.grid.step + (self.grid.step + length).div_ceil(2);
                let start = end.saturating_sub(length).min(step * self.grid.step);
                found.push(start..end.min(heard.frames().end));
            }
        }
        self.next_peak = steps.end;
        self.trace
            .forget_before(steps.end.saturating_sub(self.reach));
        found
    }
}
