//! Spectrogram cross-correlation with marked calls, both to find candidates and to score them.

pub(crate) mod grid;
pub(super) mod search;

use std::ops::Range;

use grid::{CoarseSpectrogram, Grid};

use super::finder::MAX_FRAMES;
use crate::error::{Result, check_count, check_range};
use crate::sort::{sort_ascending, sort_descending};
use crate::sound::frame_buffer::FrameBuffer;

/// The most templates of a class.
const MAX_TEMPLATES: usize = 12;
/// Templates are chosen among at most this many calls, since each pair is compared.
const MAX_COMPARED: usize = 60;
/// The most bands by which a template is moved up or down to fit a sound.
const MAX_SHIFT: usize = 2;
/// The tempos that are tried after a call's own.
const STRETCHES: [f32; 2] = [0.85, 1.18];
/// A template is the median of up to this many calls, which correlate with it by at least
/// `MIN_AGREEMENT`, and by at least `AGREEMENT_SHARE` of what its nearest does.
const CONSENSUS_CALLS: usize = 5;
const MIN_AGREEMENT: f32 = 0.25;
const AGREEMENT_SHARE: f32 = 0.75;
/// A sound's correlation is the mean of this many templates' best.
const BEST_TEMPLATES: usize = 3;
/// A correlation counts in full if the shorter of sound and template has this share of the
/// other's length, and not at all under `MIN_LENGTH_SHARE`.
const FULL_LENGTH_SHARE: f32 = 0.6;
const MIN_LENGTH_SHARE: f32 = 1.0 / 3.0;

/// A call's coarse spectrogram with a margin on each side, scaled to a mean of zero and a norm of one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Template {
    /// An odd number of the grid's steps.
    pub values: Vec<f32>,
    /// The call's own length.
    pub frames: u64,
}

impl Template {
    pub(super) fn cut(grid: &Grid, heard: &FrameBuffer, frames: &Range<u64>) -> Self {
        let length = frames.end - frames.start;
        let steps = length.div_ceil(grid.step) as i64;
        let reach = steps / 2 + (steps / 4).clamp(2, 8);
        let middle = grid.middle_step(frames);
        Self {
            values: standardised(grid.read(heard, middle - reach..middle + reach + 1)),
            frames: length,
        }
    }

    /// Its correlation with itself played backwards.
    pub fn symmetry(&self, grid: &Grid) -> f32 {
        self.aligned(grid, &self.stretched(grid, -1.0)).correlation
    }

    /// The steps on either side of its middle one.
    fn reach(&self, grid: &Grid) -> usize {
        self.values.len() / grid.width() / 2
    }

    /// The steps by which it may be moved to fit a sound.
    fn slack(&self, grid: &Grid) -> usize {
        self.reach(grid).div_ceil(4)
    }

    /// The same call, `stretch` times as long. A negative stretch plays it backwards.
    fn stretched(&self, grid: &Grid, stretch: f32) -> Self {
        let (width, old) = (grid.width(), self.reach(grid) as f32);
        let reach = (old * stretch.abs()).round() as i64;
        let step = |step: i64| {
            let source = (old + step as f32 / stretch).round().clamp(0.0, 2.0 * old) as usize;
            &self.values[source * width..][..width]
        };
        Self {
            values: standardised((-reach..=reach).flat_map(step).copied().collect()),
            frames: self.frames,
        }
    }

    fn aligned(&self, grid: &Grid, other: &Self) -> Aligned {
        let (slack, margin) = (self.slack(grid), self.reach(grid) + self.slack(grid) + 1);
        let quiet = other.values[..grid.width()].iter().sum::<f32>() / grid.width() as f32;
        let padding = vec![quiet.min(0.0); margin * grid.width()];
        let spectrogram =
            CoarseSpectrogram::new(grid, [&padding[..], &other.values, &padding].concat());
        let middle = margin + other.reach(grid);
        let fit = spectrogram.best_fit(&self.values, middle - slack..middle + slack + 1, MAX_SHIFT);
        Aligned {
            correlation: fit.correlation,
            values: spectrogram.values[fit.first..][..self.values.len()].to_vec(),
        }
    }

    /// The pointwise median of this call and those most like it. That removes much of the noise, and
    /// any other bird that is in only one of them.
    fn consensus(&self, grid: &Grid, calls: &[&Template]) -> Self {
        let mut alike = Vec::from_iter(calls.iter().map(|other| self.aligned(grid, other)));
        sort_descending(&mut alike, |other| other.correlation.into());
        let nearest = alike.get(1).map_or(0.0, |other| other.correlation);
        let least = (AGREEMENT_SHARE * nearest).max(MIN_AGREEMENT);
        let agreeing = alike.partition_point(|other| other.correlation >= least);
        alike.truncate(agreeing.clamp(1, CONSENSUS_CALLS));
        let median = |index: usize| {
            let mut values = Vec::from_iter(alike.iter().map(|other| other.values[index]));
            sort_ascending(&mut values, |&value| value.into());
            (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
        };
        Self {
            values: standardised((0..self.values.len()).map(median).collect()),
            frames: self.frames,
        }
    }
}

/// One template as it lies under another where they fit best.
struct Aligned {
    correlation: f32,
    values: Vec<f32>,
}

fn standardised(mut values: Vec<f32>) -> Vec<f32> {
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    values.iter_mut().for_each(|value| *value -= mean);
    let length = values.iter().map(|value| value * value).sum::<f32>().sqrt();
    values
        .iter_mut()
        .for_each(|value| *value /= length.max(1e-6));
    values
}

/// A class's templates, the most typical first.
#[derive(Clone, Debug)]
pub(crate) struct Templates {
    grid: Grid,
    templates: Vec<Template>,
    /// Each template at the tempos of `STRETCHES`.
    stretched: Vec<[Template; 2]>,
}

impl Templates {
    pub fn new(grid: Grid, templates: Vec<Template>) -> Result<Self> {
        check_range("the templates' bands", grid.width(), MAX_SHIFT..=usize::MAX)?;
        check_range("the templates' step", grid.step, 1..=MAX_FRAMES as u64)?;
        check_range(
            "the number of templates",
            templates.len(),
            1..=MAX_TEMPLATES,
        )?;
        for template in &templates {
            let (reach, size) = (template.reach(&grid), template.values.len());
            let whole = (2 * reach + 1) * grid.width();
            check_count("a template's size", size, whole)?;
            check_range("a template's reach", reach, 1..=100)?;
            check_range(
                "a template's length",
                template.frames,
                1..=(2 * reach as u64 * grid.step),
            )?;
        }
        let values = templates.iter().flat_map(|template| &template.values);
        for &value in values.chain(&grid.gains) {
            check_range("a template's value", value, -1.0..=1.0)?;
        }
        let tempos =
            |template: &Template| STRETCHES.map(|stretch| template.stretched(&grid, stretch));
        Ok(Self {
            stretched: templates.iter().map(tempos).collect(),
            grid,
            templates,
        })
    }

    /// Chooses templates greedily, to maximise the sum over all calls of their best correlation with one.
    pub fn choose(grid: &Grid, calls: &[&Template]) -> Result<Self> {
        let step = calls.len().div_ceil(MAX_COMPARED).max(1);
        let calls = Vec::from_iter(calls.iter().copied().step_by(step));
        let with_all = |one: &&Template| {
            let aligned = calls.iter().map(|other| one.aligned(grid, other));
            Vec::from_iter(aligned.map(|aligned| aligned.correlation))
        };
        let correlations = Vec::from_iter(calls.iter().map(with_all));
        let (mut chosen, mut covered) = (Vec::new(), vec![0.0; calls.len()]);
        while chosen.len() < MAX_TEMPLATES {
            let cover = |index: &usize| -> f32 {
                let pairs = correlations[*index].iter().zip(&covered);
                pairs.map(|(new, old)| new.max(*old)).sum()
            };
            let unused = (0..calls.len()).filter(|index| !chosen.contains(index));
            let Some(best) = unused.max_by(|a, b| cover(a).total_cmp(&cover(b))) else {
                break;
            };
            for (old, new) in covered.iter_mut().zip(&correlations[best]) {
                *old = new.max(*old);
            }
            chosen.push(best);
        }
        let templates = chosen
            .iter()
            .map(|&index| calls[index].consensus(grid, &calls));
        Self::new(grid.clone(), templates.collect())
    }

    /// Checks that they lie within a spectrogram with this number of bands.
    pub fn check(&self, bands: usize) -> Result<()> {
        let end = self.grid.first_band.saturating_add(self.grid.width());
        check_range("the templates' last band", end, 0..=bands)
    }

    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    pub fn templates(&self) -> &[Template] {
        &self.templates
    }

    /// The most frames from a sound's middle that [`correlation`](Self::correlation) reads.
    pub fn reach_frames(&self) -> u64 {
        let steps = (0..self.templates.len()).map(|index| self.steps_read(index));
        (steps.max().unwrap_or(0) as u64 + 2) * self.grid.step
    }

    /// How well the templates fit the sound in `frames`, from 0 to 1.
    pub(super) fn correlation(&self, heard: &FrameBuffer, frames: &Range<u64>) -> f32 {
        let length = (frames.end - frames.start) as f32;
        let length_share = |index: usize| {
            let own = self.templates[index].frames as f32;
            own.min(length) / own.max(length)
        };
        let fitting =
            || (0..self.templates.len()).filter(|&index| length_share(index) > MIN_LENGTH_SHARE);
        let reach = fitting()
            .map(|index| self.steps_read(index))
            .max()
            .unwrap_or(0);
        let middle = self.grid.middle_step(frames);
        let values = self
            .grid
            .read(heard, middle - reach as i64..middle + reach as i64 + 1);
        let spectrogram = CoarseSpectrogram::new(&self.grid, values);
        let of_template = |index: usize| {
            let template = &self.templates[index];
            let slack = template.slack(&self.grid);
            let steps = reach - slack..reach + slack + 1;
            let fit = spectrogram.best_fit(&template.values, steps, MAX_SHIFT);
            let at_tempo = |other: &Template| {
                spectrogram
                    .best_fit(&other.values, fit.step - 1..fit.step + 2, MAX_SHIFT)
                    .correlation
            };
            let best = self.stretched[index]
                .iter()
                .map(at_tempo)
                .fold(fit.correlation, f32::max);
            best * (length_share(index) / FULL_LENGTH_SHARE).min(1.0).sqrt()
        };
        let mut correlations = Vec::from_iter(fitting().map(of_template));
        sort_descending(&mut correlations, |&value| value.into());
        let count = BEST_TEMPLATES.min(self.templates.len());
        correlations.iter().take(count).sum::<f32>() / count as f32
    }

    fn steps_read(&self, index: usize) -> usize {
        let [_, slowest] = &self.stretched[index];
        slowest.reach(&self.grid) + self.templates[index].slack(&self.grid) + 2
    }
}
