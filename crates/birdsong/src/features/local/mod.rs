//! Patches that are local in frequency: each spans an eighth to a third of the bands.
//!
//! An insect or a second bird then affects only the features of its own bands. One dictionary is
//! used at every frequency. A feature is the best match of one dictionary entry within one region
//! of the bands and one window of time, which is max pooling.
//!
//! ```text
//! over_noise → levels → patches on ridges → matches in each step → descriptions of windows
//! ```

pub(crate) mod levels;
pub(crate) mod shape;

use std::borrow::Cow;
use std::ops::Range;

use nalgebra::DMatrix;

use super::denoising::Denoising;
use super::dictionary::{Whitening, keep_highest};
use super::spectrogram::Spectrogram;
use crate::augment::spectrogram::NOISE_MEAN;
use crate::error::{Result, check_range, ensure};
use crate::parallel;
use crate::progress::Progress;
use crate::rng::Rng;
use crate::sample::even_sample;
use crate::sound::recording::Recording;
use levels::levels;
use shape::LocalShape;

/// The four sizes of patch, from one sweep to a few syllables: 60, 160, 400 and 800 ms.
const SHAPES: [LocalShape; 4] = [
    LocalShape::new([1, 1], [10, 6], 2),
    LocalShape::new([1, 2], [14, 8], 1),
    LocalShape::new([2, 4], [14, 10], 1),
    LocalShape::new([2, 8], [10, 10], 1),
];
/// The usual number of entries for each shape.
pub(crate) const ENTRIES: usize = 128;
pub(crate) const STEP_FRAMES: usize = 8;
const DIMENSIONS: usize = 32;
const WHITENING_POWER: f64 = 0.3;
/// The dictionaries are learned from about this many patches. A larger sample would include more
/// noise.
const SAMPLE_PATCHES: usize = 5000;
/// Those patches come in equal shares from at most this many recordings.
const SAMPLE_RECORDINGS: usize = 1000;
const BLOCK_PATCHES: usize = 256;

/// Describes windows of a recording by how well they match the entries of its dictionaries.
#[derive(Clone, Debug)]
pub(crate) struct LocalEncoder {
    pub spectrogram: Spectrogram,
    /// Only its settings for echoes are used.
    pub denoising: Denoising,
    pub patches: LocalDictionaries,
}

/// A dictionary for each size of patch, and how matches are pooled. Its input is any spectrogram
/// [divided by its noise](levels::over_noise).
#[derive(Clone, Debug)]
pub(crate) struct LocalDictionaries {
    pub dictionaries: Vec<LocalDictionary>,
    /// The number of regions of the bands. Each overlaps the next by half.
    pub regions: usize,
    /// The frames in one step of the [`Matches`].
    pub step_frames: usize,
    /// The cosine similarity that unrelated patches reach by chance. It is subtracted from every
    /// match.
    pub chance_similarity: f32,
}

/// The typical patches of one shape.
#[derive(Clone, Debug)]
pub(crate) struct LocalDictionary {
    pub shape: LocalShape,
    pub whitening: Whitening,
    /// A row of unit length for each entry.
    pub entries: DMatrix<f32>,
}

impl LocalEncoder {
    /// Learns up to `entries` entries for each shape. It needs no labels.
    ///
    /// `echo_share` of the predicted echo is subtracted from all sound. That makes a distant song
    /// more like a near one, but loses the faintest calls of a soundscape.
    pub fn learn(
        recordings: &[&Recording],
        entries: usize,
        echo_share: f32,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let spectrogram = Spectrogram::default();
        let denoising = Denoising {
            echo_share,
            ..Denoising::default()
        };
        let direct = |recording: &&Recording| {
            let over_noise = &recording.spectrogram(&spectrogram)?.over_noise;
            Ok(without_echo(over_noise, &denoising, &spectrogram)?.into_owned())
        };
        Ok(Self {
            patches: LocalDictionaries::learn(recordings, &direct, entries, progress)?,
            spectrogram,
            denoising,
        })
    }

    /// The samples in one step of a recording's [`Matches`].
    pub fn step_samples(&self, recording: &Recording) -> Result<usize> {
        Ok(self.patches.step_frames * recording.spectrogram(&self.spectrogram)?.stft.hop)
    }

    /// The matches of a recording, with no augmentation.
    pub fn matches_of(&self, recording: &Recording) -> Result<Matches> {
        self.matches(&recording.spectrogram(&self.spectrogram)?.over_noise)
    }

    /// The matches of a spectrogram [divided by its noise](levels::over_noise), such as an
    /// augmented one.
    pub fn matches(&self, over_noise: &DMatrix<f32>) -> Result<Matches> {
        let direct = without_echo(over_noise, &self.denoising, &self.spectrogram)?;
        Ok(self.patches.matches(&direct, 0..direct.ncols()))
    }
}

fn without_echo<'a>(
    over_noise: &'a DMatrix<f32>,
    echoes: &Denoising,
    spectrogram: &Spectrogram,
) -> Result<Cow<'a, DMatrix<f32>>> {
    let mut direct = Cow::Borrowed(over_noise);
    if echoes.echo_share > 0.0 {
        // The lower limit avoids denormal numbers, which are slow.
        let sound = over_noise.map(|ratio| (ratio - NOISE_MEAN).max(1e-9));
        echoes.subtract_echo(direct.to_mut(), &sound, spectrogram.hop_seconds.recip())?;
    }
    Ok(direct)
}

impl LocalDictionaries {
    /// Learns up to `entries` entries for each shape, from the spectrograms of `sounds`.
    pub fn learn<T: Sync>(
        sounds: &[T],
        over_noise: &(dyn Fn(&T) -> Result<DMatrix<f32>> + Sync),
        entries: usize,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let stage = progress.stage("local patches: dictionaries", SHAPES.len());
        let sounds = Vec::from_iter(even_sample(sounds, SAMPLE_RECORDINGS));
        let share = SAMPLE_PATCHES.div_ceil(sounds.len().max(1));
        let samples = parallel::map_indices(sounds.len(), |index| {
            let (levels, mut rng) = (levels(&over_noise(sounds[index])?), Rng::new(index as u64));
            Ok(SHAPES.map(|shape| drawn_by_energy(shape, &levels, share, &mut rng)))
        })?;
        let learn = |index: usize| {
            let shape = SHAPES[index];
            let mut values = Vec::from_iter(samples.iter().flat_map(|own| &own[index]).copied());
            if values.is_empty() {
                // Sound in which nothing stands out gives one entry, which matches nothing.
                values.resize(shape.values(), 0.0);
            }
            let patches = DMatrix::from_vec(shape.values(), values.len() / shape.values(), values);
            let whitening = Whitening::fit(&patches, DIMENSIONS, WHITENING_POWER);
            stage.counted(LocalDictionary {
                shape,
                entries: whitening.entries(&patches, entries)?,
                whitening,
            })
        };
        Ok(Self {
            dictionaries: parallel::map_indices(SHAPES.len(), learn)?,
            regions: 8,
            step_frames: STEP_FRAMES,
            chance_similarity: 0.2,
        })
    }

    /// The length of the feature vector of a window.
    pub fn features(&self) -> usize {
        let entries = self.dictionaries.iter().map(|one| one.entries.nrows());
        self.regions * entries.sum::<usize>()
    }

    /// The matches of the patches that are centred in `frames`, with steps counted from the first.
    pub fn matches(&self, over_noise: &DMatrix<f32>, frames: Range<usize>) -> Matches {
        let (levels, features) = (levels(over_noise), self.features());
        let mut best = DMatrix::zeros(features, frames.len().div_ceil(self.step_frames));
        let mut first_feature = 0;
        for dictionary in &self.dictionaries {
            let (cut, count) = (
                dictionary.shape.cut(&levels, frames.clone()),
                dictionary.entries.nrows(),
            );
            let directions = dictionary.whitening.apply(&cut.values);
            for (block, places) in cut.places.chunks(BLOCK_PATCHES).enumerate() {
                let cosines =
                    &dictionary.entries * directions.columns(block * BLOCK_PATCHES, places.len());
                for (place, cosines) in places.iter().zip(cosines.as_slice().chunks(count)) {
                    let weight = place.strength / (place.strength + dictionary.shape.faint);
                    let lead = |cosine: &f32| weight * cosine - self.chance_similarity;
                    let start =
                        (place.frame - frames.start) / self.step_frames * features + first_feature;
                    let half = place.band * (self.regions + 1) / levels.nrows();
                    for region in half.saturating_sub(1)..self.regions.min(half + 1) {
                        let best = &mut best.as_mut_slice()[start + region * count..];
                        keep_highest(best, cosines.iter().map(lead));
                    }
                }
            }
            first_feature += self.regions * count;
        }
        Matches(best)
    }

    pub fn check(&self) -> Result<()> {
        check_range("the number of regions", self.regions, 1..=32)?;
        check_range("the frames in a step", self.step_frames, 1..=1000)?;
        let chance = self.chance_similarity;
        check_range("the similarity by chance", chance, -1.0..=1.0)?;
        ensure(!self.dictionaries.is_empty(), "there is no dictionary")?;
        let fits = |one: &LocalDictionary| one.whitening.check(one.shape.values(), &one.entries);
        self.dictionaries.iter().try_for_each(fits)
    }
}

/// The values of up to `count` patches, each drawn in proportion to its energy.
fn drawn_by_energy(
    shape: LocalShape,
    levels: &DMatrix<f32>,
    count: usize,
    rng: &mut Rng,
) -> Vec<f32> {
    let cut = shape.cut(levels, 0..levels.ncols());
    let energies = cut.places.iter().map(|place| place.strength.powi(2));
    let drawn = rng.weighted_sample(energies, count);
    cut.values.select_columns(&drawn).data.into()
}

/// How far each entry's best match in each region exceeds chance. It has a row for each entry and
/// region, and a column for each step of time.
#[derive(Debug)]
pub(crate) struct Matches(DMatrix<f32>);

impl Matches {
    /// A feature vector is divided by its norm plus this, so that the weak vector of a window of
    /// noise stays short.
    const FAINT: f32 = 0.5;

    /// `steps` steps in which nothing matches.
    pub fn none(features: usize, steps: usize) -> Self {
        Self(DMatrix::zeros(features, steps))
    }

    /// Appends the `later` steps, and drops the same number from the start.
    pub fn slide(&mut self, later: &Self) {
        let (values, new) = (self.0.as_mut_slice(), later.0.as_slice());
        let kept = values.len() - new.len();
        values.copy_within(new.len().., 0);
        values[kept..].copy_from_slice(new);
    }

    pub fn steps(&self) -> usize {
        self.0.ncols()
    }

    /// Windows of `width` steps, which must be even. They overlap by half and cover every step.
    pub fn windows(&self, width: usize) -> Vec<Range<usize>> {
        let count = self.steps().div_ceil(width / 2).max(2) - 1;
        let window = |index: usize| index * width / 2..self.steps().min((index + 2) * width / 2);
        (0..count).map(window).collect()
    }

    /// The feature vector of each window, as a column: the maximum over its steps, scaled to nearly
    /// unit length unless the window is almost empty.
    pub fn describe(&self, windows: &[Range<usize>]) -> DMatrix<f32> {
        let features = self.0.nrows();
        let mut descriptions = DMatrix::zeros(features, windows.len());
        for (mut best, steps) in descriptions.column_iter_mut().zip(windows) {
            let values = &self.0.as_slice()[steps.start * features..steps.end * features];
            for step in values.chunks(features) {
                keep_highest(best.as_mut_slice(), step.iter().copied());
            }
            let scale = (best.dot(&best).sqrt() + Self::FAINT).recip();
            (best.as_mut_slice().iter_mut()).for_each(|value| *value *= scale);
        }
        descriptions
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::augment::synthetic;

    #[test]
    fn a_loud_sound_in_other_bands_leaves_a_bird_s_features_as_they_were() {
        let bird = synthetic::recording(0, 1).unwrap();
        let encoder = LocalEncoder::learn(&[&bird], 8, 0.0, Progress::SILENT).unwrap();
        let sweep = |band: usize, frame: usize| 2.0 + 50.0 * f32::from(band == 4 + frame % 9);
        let alone = DMatrix::from_fn(80, 64, sweep);
        let beside = alone.map_with_location(|band, frame, ratio| {
            ratio + 1e5 * f32::from(band == 72 && frame % 6 < 3)
        });
        let [alone, beside] = [alone, beside].map(|sound| encoder.matches(&sound).unwrap().0);
        // The first dictionary has 8 entries in each of 8 regions, from the lowest up.
        assert!(alone.rows(0, 8).max() > 0.0);
        assert_eq!(alone.rows(0, 48), beside.rows(0, 48));
        assert!(alone.rows(56, 8).max() == 0.0 && beside.rows(56, 8).max() > 0.0);
    }

    #[test]
    fn windows_overlap_by_half_and_cover_every_step() {
        let windows = |steps| Matches::none(1, steps).windows(4);
        assert_eq!(windows(7), [0..4, 2..6, 4..7]);
        assert_eq!((windows(1).len(), windows(1)[0].end), (1, 1));
    }
}
