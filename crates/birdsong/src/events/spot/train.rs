//! From marked calls to a spotter's classes.

use std::ops::Range;

use nalgebra::DVector;
use rayon::prelude::*;

use super::bands::{Bands, stacked};
use super::finder::{Candidate, Finder, FinderCosts, MAX_FRAMES, Search};
use super::foreground::{CONTEXT, foreground};
use super::threshold::{self, Call};
use super::traits::{Traits, describe};
use super::{Class, MAX_SHIFT, SpotterSettings};
use crate::corpus::annotated::Annotated;
use crate::error::{Error, Result};
use crate::events::frame_buffer::{FrameBuffer, RangeCopier, merged, quantile, widened};
use crate::events::marked_frames::{Mark, index_marks};
use crate::events::measures::{MIN_OVERLAP, overlap};
use crate::progress::Progress;

/// The most calls of one class that are learned from.
const MAX_CALLS: usize = 200;
/// The frames kept on either side of a mark.
const MARGIN: u64 = 125;
/// How far under its peak a call is seen when its bands are weighed.
const BANDS_DEPTH_DB: f32 = 25.0;
/// A class's bands are widened by about this many octaves, for other individuals.
const BANDS_BLUR: f32 = 0.2;
/// A band counts fully from a third of the strength of the class's strongest.
const BANDS_GAIN: f32 = 3.0;
/// The shapes that are tried, the most general first: whether a dip parts two calls, the cost of
/// a gap, and the spread of the length.
const SHAPES: [(bool, f64, f64); 8] = [
    (true, 1.0, 0.8),
    (false, 1.0, 0.8),
    (false, 0.3, 0.8),
    (false, 1.0, 0.3),
    (false, 0.1, 0.8),
    (false, 0.1, 0.4),
    (false, 0.03, 0.4),
    (false, 0.01, 0.25),
];
/// A later shape must raise the mean overlap with the marks by this much.
const MIN_GAIN: f64 = 0.05;

/// The frames around one or more marks.
struct MarkedStretch<'a> {
    recording: usize,
    heard: FrameBuffer,
    marks: Vec<&'a Mark<'a>>,
}

impl MarkedStretch<'_> {
    fn calls(&self, class: usize) -> impl Iterator<Item = &Mark<'_>> {
        self.marks
            .iter()
            .copied()
            .filter(move |mark| mark.class == class && mark.sampled)
    }
}

pub(super) fn train(
    recordings: &[Annotated],
    settings: &SpotterSettings,
    progress: Progress<'_>,
) -> Result<Vec<Class>> {
    let bands = settings.bands()?;
    let (labels, marks) = index_marks(recordings, bands.frame_rate(), MAX_CALLS)?;
    let stage = progress.stage("listening", recordings.len());
    let listen = |index: usize| {
        stretches(index, &recordings[index], &marks[index], settings, &bands)
            .inspect(|_| stage.advance())
    };
    let stretches: Vec<Vec<MarkedStretch<'_>>> = (0..recordings.len())
        .into_par_iter()
        .map(listen)
        .collect::<Result<_>>()?;
    let stretches: Vec<MarkedStretch<'_>> = stretches.into_iter().flatten().collect();

    let stage = progress.stage("learning", labels.len());
    let learn = |class: usize| {
        finder(&stretches, class, &labels[class], &bands).inspect(|_| stage.advance())
    };
    let finders: Vec<Finder> = (0..labels.len())
        .into_par_iter()
        .map(learn)
        .collect::<Result<_>>()?;

    let negatives: Vec<&Annotated> = recordings
        .iter()
        .filter(|recording| recording.is_negative())
        .collect();
    let stage = progress.stage("learning other sounds", negatives.len());
    let listen = |recording: &&Annotated| {
        other_sounds(recording, &finders, settings, &bands).inspect(|_| stage.advance())
    };
    let others: Vec<Vec<Vec<Traits>>> = negatives.par_iter().map(listen).collect::<Result<_>>()?;

    let class = |(class, (label, finder)): (usize, (String, Finder))| {
        let others = others
            .iter()
            .flat_map(|recording| &recording[class])
            .copied()
            .collect();
        complete(&stretches, class, label, finder, others, &bands)
    };
    labels
        .into_par_iter()
        .zip(finders)
        .enumerate()
        .map(class)
        .collect()
}

fn stretches<'a>(
    index: usize,
    recording: &Annotated,
    marks: &'a [Mark<'a>],
    settings: &SpotterSettings,
    bands: &Bands,
) -> Result<Vec<MarkedStretch<'a>>> {
    if marks.is_empty() {
        return Ok(Vec::new());
    }
    if let Some(mark) = marks
        .iter()
        .find(|mark| length(&mark.frames) > MAX_FRAMES as f64 / 2.0)
    {
        return Err(recording.fault(format!(
            "the mark at {} s is too long for one call in this band",
            mark.segment.start
        )));
    }
    let ranges = merged(
        marks
            .iter()
            .filter(|mark| mark.sampled)
            .map(|mark| widened(&mark.frames, MARGIN)),
    );
    let mut copier = RangeCopier::new(2 * bands.count(), ranges.clone());
    recording.spectra(settings.front_end, bands.mel, |mel| {
        copier.push(&stacked(mel));
        Ok(())
    })?;
    let stretch = |(range, heard): (Range<u64>, FrameBuffer)| {
        let marks = marks
            .iter()
            .filter(|mark| mark.frames.start < range.end && range.start < mark.frames.end);
        MarkedStretch {
            recording: index,
            heard,
            marks: marks.collect(),
        }
    };
    Ok(ranges
        .into_iter()
        .zip(copier.finish())
        .map(stretch)
        .collect())
}

fn length(frames: &Range<u64>) -> f64 {
    (frames.end - frames.start) as f64
}

fn frame_overlap(a: &Range<u64>, b: &Range<u64>) -> f64 {
    overlap(a.start as f64..a.end as f64, b.start as f64..b.end as f64)
}

/// The candidate that agrees best with a mark, and their overlap.
fn nearest<'a>(mark: &Mark<'_>, candidates: &'a [Candidate]) -> Option<(&'a Candidate, f64)> {
    candidates
        .iter()
        .map(|candidate| (candidate, frame_overlap(&mark.frames, candidate)))
        .max_by(|a, b| a.1.total_cmp(&b.1))
}

/// The candidates of each stretch.
fn search<'a>(
    finder: &Finder,
    stretches: impl IntoIterator<Item = &'a MarkedStretch<'a>>,
) -> Result<Vec<Vec<Candidate>>> {
    let model = finder.model()?;
    stretches
        .into_iter()
        .map(|stretch| {
            Search::new(finder, &model, stretch.heard.frames().start)?.finish(&stretch.heard)
        })
        .collect()
}

/// The finder whose candidates agree best with the marks. Other candidates cost nothing, as they
/// may be calls too.
fn finder(
    stretches: &[MarkedStretch<'_>],
    class: usize,
    label: &str,
    bands: &Bands,
) -> Result<Finder> {
    let stretches: Vec<&MarkedStretch<'_>> = stretches
        .iter()
        .filter(|stretch| stretch.calls(class).next().is_some())
        .collect();
    let recordings = || stretches.chunk_by(|a, b| a.recording == b.recording);
    let lengths = |stretches: &[&MarkedStretch<'_>]| {
        Vec::from_iter(
            stretches
                .iter()
                .flat_map(|stretch| stretch.calls(class))
                .map(|mark| length(&mark.frames)),
        )
    };
    let medians = recordings()
        .filter_map(|stretches| quantile(lengths(stretches), 0.5))
        .map(f64::ln);
    let median_frames = DVector::from_vec(medians.collect()).mean().exp();
    let longest = lengths(&stretches).into_iter().fold(0.0, f64::max);
    let profiles: Vec<DVector<f32>> = recordings()
        .filter_map(|stretches| profile(stretches, class, bands))
        .collect();
    let unheard = || {
        let band = bands.mel.band;
        Error::NotEnoughData(format!(
            "no call marked {label:?} can be heard in the band {band} Hz; check the band, the channel and the times"
        ))
    };
    let general = Finder {
        weights: band_weights(&profiles, bands).ok_or_else(unheard)?,
        median_frames,
        spread: 0.0,
        longest_frames: (2 * longest as usize + MARGIN as usize).min(MAX_FRAMES),
        gap_cost: 0.0,
        parts_at_dips: false,
        costs: FinderCosts::DEFAULT,
    };
    let mut best = (f64::MIN, general.clone());
    for (parts_at_dips, gap_cost, spread) in SHAPES {
        let finder = Finder {
            gap_cost,
            spread,
            parts_at_dips,
            ..general.clone()
        };
        let found = search(&finder, stretches.iter().copied())?;
        let overlaps = stretches.iter().zip(&found).flat_map(|(stretch, found)| {
            stretch
                .calls(class)
                .map(|mark| nearest(mark, found).map_or(0.0, |near| near.1))
        });
        let agreement = DVector::from_vec(overlaps.collect()).mean();
        if agreement > best.0 + MIN_GAIN {
            best = (agreement, finder);
        }
    }
    if best.0 > 0.0 {
        Ok(best.1)
    } else {
        Err(unheard())
    }
}

/// How strong each band is in the calls of one recording, from 0 to 1, if any can be heard.
fn profile(stretches: &[&MarkedStretch<'_>], class: usize, bands: &Bands) -> Option<DVector<f32>> {
    let of_call = |stretch: &MarkedStretch<'_>, mark: &Mark<'_>| {
        let is_marked = |band: usize| {
            let edge = |band: usize| f64::from(bands.centres_hz[band.min(bands.count() - 1)]);
            mark.segment.band.is_none_or(|marked| {
                marked.low_hz <= edge(band + 1) && edge(band.saturating_sub(1)) <= marked.high_hz
            })
        };
        let marked = DVector::from_fn(bands.count(), |band, _| f32::from(is_marked(band)));
        let sound = foreground(
            &stretch.heard,
            &mark.frames,
            marked.as_slice(),
            BANDS_DEPTH_DB,
        );
        let strengths = sound
            .component_mul(&sound)
            .column_sum()
            .component_mul(&marked);
        (strengths.max() > 1.0).then(|| &strengths / strengths.max())
    };
    let calls = stretches.iter().flat_map(|stretch| {
        stretch
            .calls(class)
            .filter_map(|mark| of_call(stretch, mark))
    });
    calls
        .reduce(|sum, call| sum + call)
        .map(|sum| &sum / sum.max())
}

fn band_weights(profiles: &[DVector<f32>], bands: &Bands) -> Option<Vec<f32>> {
    let usual = |band: usize| {
        quantile(profiles.iter().map(|profile| f64::from(profile[band])), 0.9)
            .map(|strength| strength as f32)
    };
    let strengths = DVector::from_vec((0..bands.count()).map(usual).collect::<Option<_>>()?);
    let strongest = strengths.max();
    let weight = |own: &f32| {
        let near = strengths
            .iter()
            .zip(&bands.octaves)
            .map(|(strength, other)| {
                strength * (-0.5 * ((own - other) / BANDS_BLUR).powi(2)).exp()
            });
        (BANDS_GAIN * near.fold(0.0, f32::max) / strongest).min(1.0)
    };
    // Weights too small to matter would slow the sums as denormal numbers.
    Some(
        bands
            .octaves
            .iter()
            .map(weight)
            .map(|weight| if weight < 1e-4 { 0.0 } else { weight })
            .collect(),
    )
}

/// Each finder's candidates in a recording that holds no calls.
fn other_sounds(
    recording: &Annotated,
    finders: &[Finder],
    settings: &SpotterSettings,
    bands: &Bands,
) -> Result<Vec<Vec<Traits>>> {
    let mut searches: Vec<Search> = finders
        .iter()
        .map(|finder| Search::new(finder, &finder.model()?, 0))
        .collect::<Result<_>>()?;
    let (mut heard, mut sounds) = (
        FrameBuffer::new(2 * bands.count(), 0),
        vec![Vec::new(); finders.len()],
    );
    let mut note = |class: usize, heard: &FrameBuffer, found: Vec<Candidate>| {
        let traits = |candidate: &Candidate| {
            describe(heard, candidate, &finders[class].weights, &bands.octaves)
        };
        sounds[class].extend(found.iter().map(traits));
    };
    recording.spectra(settings.front_end, bands.mel, |mel| {
        heard.extend(stacked(mel).iter().copied());
        for (class, search) in searches.iter_mut().enumerate() {
            note(class, &heard, search.advance(&heard)?);
        }
        heard.forget_before(
            searches
                .iter()
                .map(Search::settled)
                .min()
                .unwrap_or(0)
                .saturating_sub(CONTEXT),
        );
        Ok(())
    })?;
    for (class, search) in searches.iter_mut().enumerate() {
        note(class, &heard, search.finish(&heard)?);
    }
    Ok(sounds)
}

/// Describes the class's calls as its finder cuts them, and what it finds in the other classes' calls.
fn complete(
    stretches: &[MarkedStretch<'_>],
    class: usize,
    label: String,
    finder: Finder,
    mut others: Vec<Traits>,
    bands: &Bands,
) -> Result<Class> {
    let (mut calls, mut shifts) = (Vec::new(), Vec::new());
    for (stretch, found) in stretches.iter().zip(search(&finder, stretches)?) {
        let traits =
            |frames: &Candidate| describe(&stretch.heard, frames, &finder.weights, &bands.octaves);
        for mark in stretch.calls(class) {
            let found = nearest(mark, &found)
                .filter(|near| near.1 >= MIN_OVERLAP)
                .map(|near| near.0);
            let [start, end] =
                [mark.segment.start, mark.segment.end].map(|time| time * bands.frame_rate());
            shifts
                .extend(found.map(|frames| [start - frames.start as f64, end - frames.end as f64]));
            let frames = found.unwrap_or(&mark.frames);
            calls.push(Call {
                recording: stretch.recording,
                traits: traits(frames),
            });
        }
        for frames in &found {
            let shared = |mark: &&Mark<'_>| {
                mark.frames
                    .end
                    .min(frames.end)
                    .saturating_sub(mark.frames.start.max(frames.start))
            };
            let is_own = stretch.marks.iter().any(|mark| {
                mark.class == class && frame_overlap(&mark.frames, frames) >= MIN_OVERLAP
            });
            let marked_otherwise: u64 = stretch
                .marks
                .iter()
                .filter(|mark| mark.class != class)
                .map(shared)
                .sum();
            if !is_own && marked_otherwise as f64 > length(frames) / 2.0 {
                others.push(traits(frames));
            }
        }
    }
    let shift = |edge: usize| {
        quantile(shifts.iter().map(|shift| shift[edge]), 0.5)
            .unwrap_or(0.0)
            .clamp(-MAX_SHIFT, MAX_SHIFT)
    };
    let (scorer, threshold) = threshold::fit_scorer(&calls, others);
    Ok(Class {
        label,
        finder,
        scorer,
        threshold,
        shifts: [shift(0), shift(1)],
    })
}
