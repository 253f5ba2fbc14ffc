//! Learns from a class's marked calls alone how to search for it: in which bands, at what length, and
//! with which settings of the decoder.

use std::ops::Range;

use nalgebra::DVector;

use super::scenes::Scene;
use crate::augment::survey::sound::Sound;
use crate::corpus::marked_frames::Mark;
use crate::corpus::marks::MIN_OVERLAP;
use crate::error::{Error, Result};
use crate::quantile::quantile;
use crate::sound::bands::{Bands, decibels};
use crate::sound::frame_buffer::widened;
use crate::spot::candidates::{MAX_SHIFT, frame_overlap};
use crate::spot::finder::{Finder, FinderCosts, MAX_FRAMES, Search};
use crate::spot::local::Gate;
use crate::spot::templates::grid::Grid;

/// When the bands are weighted, whatever is this far under a call's peak is ignored.
const BANDS_DEPTH_DB: f32 = 30.0;
/// A band's weight grows with how much louder it is in a call than in this many frames on either side.
const FLANK_FRAMES: u64 = 100;
/// A band with less than this share of the strongest one's strength gets no weight.
const MIN_STRENGTH: f32 = 0.1;
/// A class's bands are widened by about this many octaves, for other individuals.
const BANDS_BLUR: f32 = 0.2;
/// A band has full weight if it has a third of the strength of the strongest.
const BANDS_GAIN: f32 = 3.0;
/// A candidate may be twice as long as the longest mark, and this many frames more.
const SPARE_FRAMES: usize = 125;
/// The decoder settings that are tried, the most general first: whether a dip in level separates two
/// calls, the cost of a silent frame within a call, and the spread of the log length.
const DECODER_SETTINGS: [(bool, f64, f64); 8] = [
    (true, 1.0, 0.8),
    (false, 1.0, 0.8),
    (false, 0.3, 0.8),
    (false, 1.0, 0.3),
    (false, 0.1, 0.8),
    (false, 0.1, 0.4),
    (false, 0.03, 0.4),
    (false, 0.01, 0.25),
];
/// A later setting must raise the mean overlap with the marks by this much.
const MIN_GAIN: f64 = 0.05;

/// Where and how a class's calls are sought.
#[derive(Debug)]
pub(super) struct Outline {
    pub finder: Finder,
    /// Frames from a decoded sound's start and end to where they were marked.
    pub shifts: [f64; 2],
    pub grid: Grid,
    pub longest_frames: u64,
}

impl Outline {
    /// `scenes` are those around the calls of the class, in order of their recordings.
    pub fn learn(scenes: &[Scene<'_>], class: usize, label: &str, bands: &Bands) -> Result<Self> {
        let recordings = || scenes.chunk_by(|a, b| a.recording == b.recording);
        let lengths = |scenes: &[Scene<'_>]| {
            let calls = scenes.iter().flat_map(|scene| scene.calls(class));
            Vec::from_iter(calls.map(|mark| (mark.frames.end - mark.frames.start) as f64))
        };
        let medians = recordings().filter_map(|scenes| quantile(lengths(scenes), 0.5));
        let median_frames = DVector::from_vec(medians.map(f64::ln).collect())
            .mean()
            .exp();
        let longest_frames = lengths(scenes).into_iter().fold(0.0, f64::max) as u64;
        let profiles =
            Vec::from_iter(recordings().filter_map(|scenes| profile(scenes, class, bands)));
        if profiles.is_empty() {
            let band = bands.mel.band;
            return Err(Error::NotEnoughData(format!(
                "no call marked {label:?} can be heard in the band {band} Hz; check the band, the channel and the times"
            )));
        }
        let general = Finder {
            weights: band_weights(&profiles, bands),
            median_frames,
            spread: 0.0,
            longest_frames: (2 * longest_frames as usize + SPARE_FRAMES).min(MAX_FRAMES),
            gap_cost: 0.0,
            parts_at_dips: false,
            costs: FinderCosts::DEFAULT,
        };
        let (finder, shifts) = best_finder(general, scenes, class, bands.frame_rate())?;
        // Templates keep to the strong partials, since the weak ones differ from bird to bird.
        let strong = Vec::from_iter(profiles.iter().map(|one| one.component_mul(one)));
        Ok(Self {
            finder,
            shifts,
            grid: Grid::new(&band_weights(&strong, bands), median_frames, longest_frames),
            longest_frames,
        })
    }
}

/// A mark's agreement with the decoded sound that is nearest it.
struct Agreement {
    overlap: f64,
    /// Frames from the sound's start and end to the mark's.
    shifts: [f64; 2],
}

/// The finder whose candidates agree best with the marks, and the median offsets of their edges.
/// Extra candidates are not penalised, since they may be unmarked calls.
fn best_finder(
    general: Finder,
    scenes: &[Scene<'_>],
    class: usize,
    frame_rate: f64,
) -> Result<(Finder, [f64; 2])> {
    let (mut best, mut best_overlap) = ((general.clone(), [0.0; 2]), f64::MIN);
    for (parts_at_dips, gap_cost, spread) in DECODER_SETTINGS {
        let finder = Finder {
            gap_cost,
            spread,
            parts_at_dips,
            ..general.clone()
        };
        let (model, mut agreements) = (finder.model()?, Vec::new());
        for scene in scenes {
            let found = Search::new(&finder, &model, scene.heard.frames().start)?
                .finish(&scene.heard, Gate::default())?;
            agreements.extend(
                scene
                    .calls(class)
                    .map(|mark| agreement(mark, &found, frame_rate)),
            );
        }
        let mean = agreements.iter().map(|one| one.overlap).sum::<f64>() / agreements.len() as f64;
        agreements.retain(|one| one.overlap >= MIN_OVERLAP);
        let shift = |edge: usize| {
            let median = quantile(agreements.iter().map(|one| one.shifts[edge]), 0.5);
            median.unwrap_or(0.0).clamp(-MAX_SHIFT, MAX_SHIFT)
        };
        if mean > best_overlap + MIN_GAIN {
            (best, best_overlap) = ((finder, [shift(0), shift(1)]), mean);
        }
    }
    Ok(best)
}

fn agreement(mark: &Mark<'_>, found: &[Range<u64>], frame_rate: f64) -> Agreement {
    let [start, end] = [mark.segment.start, mark.segment.end].map(|time| time * frame_rate);
    let with = |sound: &Range<u64>| Agreement {
        overlap: frame_overlap(&mark.frames, sound),
        shifts: [start - sound.start as f64, end - sound.end as f64],
    };
    let nearest = found
        .iter()
        .map(with)
        .max_by(|a, b| a.overlap.total_cmp(&b.overlap));
    nearest.unwrap_or(Agreement {
        overlap: 0.0,
        shifts: [0.0; 2],
    })
}

/// What rises out of the noise in `frames`, within the bands of a mark's box if it has one.
pub(super) fn marked_sound(
    scene: &Scene<'_>,
    mark: &Mark<'_>,
    frames: &Range<u64>,
    bands: &Bands,
) -> Sound {
    let band_under = |hz: f64| (bands.place_of(hz as f32).max(0.0) as usize).min(bands.count());
    let kept = mark.segment.band.map_or(0..bands.count(), |marked| {
        band_under(marked.low_hz)..(band_under(marked.high_hz) + 2).min(bands.count())
    });
    Sound::denoised(&scene.heard, frames, kept, bands.count())
}

/// How strong each band is in most calls of one recording, from 0 to 1, if they can be heard.
/// Another bird sounds in few of the calls, or also between them, and so drops out.
fn profile(scenes: &[Scene<'_>], class: usize, bands: &Bands) -> Option<DVector<f32>> {
    let mut calls = Vec::new();
    for scene in scenes {
        calls.extend(
            scene
                .calls(class)
                .filter_map(|mark| contrast(scene, mark, bands)),
        );
    }
    let usual = DVector::from_fn(bands.count(), |band, _| {
        let (below, above) = (band.saturating_sub(1), (band + 1).min(bands.count() - 1));
        let strengths = calls
            .iter()
            .map(|call| f64::from(call[below] + 2.0 * call[band] + call[above]));
        let middle = [0.3, 0.5, 0.7]
            .into_iter()
            .filter_map(|share| quantile(strengths.clone(), share));
        middle.sum::<f64>() as f32
    });
    let strongest = usual.max();
    (strongest > 0.0).then(|| {
        usual.map(|strength| (strength / strongest - MIN_STRENGTH).max(0.0) / (1.0 - MIN_STRENGTH))
    })
}

/// How much louder each band is in a call than beside it, from -1 to 1.
fn contrast(scene: &Scene<'_>, mark: &Mark<'_>, bands: &Bands) -> Option<DVector<f32>> {
    let around = widened(&mark.frames, FLANK_FRAMES);
    let sound = marked_sound(scene, mark, &around, bands);
    let levels = sound.0.map(|ratio| decibels(1.0 + ratio));
    let own =
        (mark.frames.start - around.start) as usize..(mark.frames.end - around.start) as usize;
    let floor = (levels.columns_range(own.clone()).max() - BANDS_DEPTH_DB).max(0.0);
    let levels = levels.map(|level| (level - floor).max(0.0));
    let is_unmarked = |frame: &u64| {
        scene.heard.frames().contains(frame)
            && !scene.marks.iter().any(|mark| mark.frames.contains(frame))
    };
    let flanks = around.clone().filter(is_unmarked);
    let flanks = Vec::from_iter(flanks.map(|frame| (frame - around.start) as usize));
    let beside = levels.select_columns(&flanks).column_sum() / flanks.len().max(1) as f32;
    let contrast = levels.columns_range(own).column_mean() - beside;
    let highest = contrast.max();
    (highest > 0.01).then(|| contrast.map(|lead| (lead / highest).max(-1.0)))
}

/// The weight of each band, from the `profiles` of one or more recordings.
fn band_weights(profiles: &[DVector<f32>], bands: &Bands) -> Vec<f32> {
    let usual =
        |band: usize| quantile(profiles.iter().map(|profile| f64::from(profile[band])), 0.9);
    let mut strengths =
        DVector::from_fn(bands.count(), |band, _| usual(band).unwrap_or(0.0) as f32);
    if strengths.max() == 0.0 {
        // The recordings agree on no band.
        strengths = profiles.iter().sum();
    }
    let strongest = strengths.max();
    let weight = |own: &f32| {
        let near = (strengths.iter().zip(&bands.octaves)).map(|(strength, other)| {
            strength * (-0.5 * ((own - other) / BANDS_BLUR).powi(2)).exp()
        });
        (BANDS_GAIN * near.fold(0.0, f32::max) / strongest).min(1.0)
    };
    // Weights too small to matter would slow the sums as denormal numbers.
    let weights = bands.octaves.iter().map(weight);
    weights
        .map(|weight| if weight < 1e-4 { 0.0 } else { weight })
        .collect()
}
