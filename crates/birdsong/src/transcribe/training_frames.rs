//! Extracts the frames and thumbnails that a transcriber is trained on from a labelled recording.

use std::collections::VecDeque;
use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};

use super::features::{DIMENSIONS, FeatureSettings, Features};
use super::thumbnails::SpectrumBuffer;
use crate::corpus::annotated::{Annotated, SILENT};
use crate::corpus::marked_frames::{Mark, frames_of};
use crate::error::Result;
use crate::sound::frame_buffer::{RangeCopier, merged};
use crate::sound::front_end::FrontEnd;

/// Training also uses a copy of each recording with this many times its noise power added, as if
/// the bird were further away.
const ADDED_NOISE: f32 = 10.0;

/// The frames that are learned from in one recording.
#[derive(Default)]
pub(super) struct TrainingFrames {
    pub syllables: Vec<(usize, DMatrix<f64>)>,
    pub background: Vec<f64>,
    /// The type and thumbnail of each of those syllables, without added noise.
    pub thumbnails: Vec<(usize, DVector<f32>)>,
}

/// Takes the thumbnails of a recording's marks.
struct Thumbnails<'a> {
    spectrogram: SpectrumBuffer,
    waiting: VecDeque<&'a Mark<'a>>,
    taken: Vec<(usize, DVector<f32>)>,
}

impl Thumbnails<'_> {
    /// Makes the thumbnails of the marks that end by frame `end`.
    fn take(&mut self, end: u64) {
        while let Some(mark) = self.waiting.front().filter(|mark| mark.frames.end <= end) {
            if mark.frames.start < self.spectrogram.end() {
                self.taken
                    .push((mark.class, self.spectrogram.thumbnail(&mark.frames).values));
            }
            self.waiting.pop_front();
        }
        let next = self.waiting.front().map_or(end, |mark| mark.frames.start);
        self.spectrogram.forget_before(next);
    }
}

/// Sorts a stream of features into the sampled syllables and the background.
struct FrameSorter<'a> {
    syllables: RangeCopier,
    song: &'a [Range<u64>],
    /// Every `stride`-th frame of the background is kept.
    stride: u64,
    now: u64,
}

impl FrameSorter<'_> {
    fn push(&mut self, features: &DMatrix<f32>, background: &mut Vec<f64>) {
        self.syllables.push(features);
        for frame in features.as_slice().chunks(DIMENSIONS) {
            if self.now.is_multiple_of(self.stride) && is_outside(self.song, self.now..self.now + 1)
            {
                background.extend(frame.iter().copied().map(f64::from));
            }
            self.now += 1;
        }
    }
}

/// A copy of the recording with `added_noise` times its noise power added.
struct NoisyCopy<'a> {
    added_noise: f32,
    features: Features,
    sorter: FrameSorter<'a>,
}

/// Whether `frames` overlaps none of the ranges in `song`, which are sorted.
fn is_outside(song: &[Range<u64>], frames: Range<u64>) -> bool {
    let next = song.partition_point(|syllable| syllable.end <= frames.start);
    song.get(next).is_none_or(|next| next.start >= frames.end)
}

/// Extracts the sampled syllables and every `stride`-th frame of the background, with and without
/// added noise.
pub(super) fn extract(
    recording: &Annotated,
    marks: &[Mark<'_>],
    front_end: FrontEnd,
    settings: &FeatureSettings,
    stride: u64,
) -> Result<TrainingFrames> {
    let sampled = || marks.iter().filter(|mark| mark.sampled);
    // An unreviewed stretch may be song, so it is not used as background.
    let unreviewed = recording
        .unreviewed_rows()
        .map(|row| frames_of(row, settings.mel.stft.frame_rate()));
    let marked = marks.iter().map(|mark| mark.frames.clone());
    let song = merged(marked.chain(unreviewed).collect());
    let copy = |added_noise| -> Result<_> {
        let syllables = sampled().map(|mark| mark.frames.clone());
        Ok(NoisyCopy {
            added_noise,
            features: Features::new(settings)?,
            sorter: FrameSorter {
                syllables: RangeCopier::new(DIMENSIONS, syllables),
                song: &song,
                stride,
                now: 0,
            },
        })
    };
    let (mut copies, mut extracted) = ([copy(0.0)?, copy(ADDED_NOISE)?], TrainingFrames::default());
    let (mut rng, mut loudest_db) = (ChaCha12Rng::seed_from_u64(0), f32::MIN);
    let mut thumbnails = Thumbnails {
        spectrogram: SpectrumBuffer::new(&settings.mel),
        waiting: sampled().collect(),
        taken: Vec::new(),
    };
    let whole = std::iter::once(0..u64::MAX);
    recording
        .open(front_end)?
        .spectra(settings.mel, whole, &mut |_, mel| {
            thumbnails.spectrogram.push(mel);
            thumbnails.take(thumbnails.spectrogram.end());
            loudest_db = mel.peak_db.iter().copied().fold(loudest_db, f32::max);
            // The power of noise in a band of a few bins is roughly gamma distributed, with shape 2.
            let noise = mel.noise.map(|mean| {
                -0.5 * mean * ((1.0 - rng.random::<f32>()) * (1.0 - rng.random::<f32>())).ln()
            });
            for copy in &mut copies {
                let power = &mel.power + &noise * copy.added_noise;
                let features = copy.features.push(&power, mel)?;
                copy.sorter.push(&features, &mut extracted.background);
            }
            Ok(())
        })?;
    if !marks.is_empty() && loudest_db < -250.0 {
        return Err(recording.fault(SILENT));
    }
    for mut copy in copies {
        let features = copy.features.finish();
        copy.sorter.push(&features, &mut extracted.background);
        for (mark, excerpt) in sampled().zip(copy.sorter.syllables.finish()) {
            if !excerpt.frames().is_empty() {
                let frames = excerpt.view(excerpt.frames()).map(f64::from);
                extracted.syllables.push((mark.class, frames));
            }
        }
    }
    thumbnails.take(u64::MAX);
    extracted.thumbnails = thumbnails.taken;
    Ok(extracted)
}
