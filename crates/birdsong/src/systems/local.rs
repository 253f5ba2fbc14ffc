//! A linear classifier of short windows, on patches that are local in frequency.

use std::ops::Range;

use birdsong_io::Presence;
use nalgebra::DMatrix;
use serde::Serialize;

use super::linear::{RidgeSettings, TrainingVectors, linear_trainer};
use super::recogniser::{ClassScore, Evidence, Fold, HeldOutScores, Recogniser};
use crate::augment::other_sounds::Purpose;
use crate::augment::spectrogram::{COPIES, NOISE_MEAN, fainter, transposed};
use crate::corpus::Corpus;
use crate::corpus::example::Example;
use crate::corpus::marks::MarkKind;
use crate::error::{Result, check_range, ensure};
use crate::features::local::{ENTRIES, LocalEncoder};
use crate::learn::ridge::{Input, Ridge, Shares, even_out};
use crate::parallel;
use crate::progress::Progress;
use crate::rng::Rng;
use crate::sound::recording::Recording;

/// The widths of the windows in steps: a note or two in 0.3 s, and a phrase in 1.9 s.
const WIDTHS: [usize; 2] = [4, 24];
/// About this many feature vectors are drawn from all recordings together, which bounds time and
/// memory.
const DESCRIPTIONS: usize = 24_000;
/// Every augmented copy of a recording still gives at least this many windows of each width.
const MIN_WINDOWS: usize = 2;
/// The number of synthetic non-bird sounds that are trained on as negative examples.
const OTHER_SOUNDS: usize = 96;
/// How many seconds of unlabelled sound are drawn in all, and the length of each draw.
const UNLABELLED_SECONDS: (f64, f64) = (1800.0, 5.0);
/// This many windows are scored at once, so that their feature vectors stay in the cache.
const BLOCK_WINDOWS: usize = 48;
const PENALTY_PER_DESCRIPTION: f64 = 4e-5;

/// Describes short windows by their small spectrogram patches, at whichever frequency these lie,
/// and learns each class by a linear discriminant. A class's score is the mean of its best window's
/// score and its average window's.
///
/// An insect or a second bird affects only the features of its own bands, so this is the system for
/// soundscapes. It is the only one that learns from a corpus's unlabelled sound.
///
/// ```
/// use birdsong::{Progress, Recogniser, Trainer, synthetic, systems::LocalPatches};
///
/// let model = LocalPatches { entries: 32 }.train(&synthetic::corpus(2, 2, 1)?, Progress::SILENT)?;
/// let scores = model.score(&synthetic::recording(1, 9)?)?;
/// assert!(scores[1].score > scores[0].score);
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LocalPatches {
    /// The entries in each of the four dictionaries, up to 1000.
    pub entries: usize,
}

impl Default for LocalPatches {
    fn default() -> Self {
        Self { entries: ENTRIES }
    }
}

linear_trainer!(LocalPatches => LocalPatchesModel);

impl LocalPatches {
    fn fit(
        &self,
        corpus: &Corpus,
        folds: &[Fold],
        progress: Progress<'_>,
    ) -> Result<(LocalPatchesModel, HeldOutScores)> {
        check_range("the number of entries", self.entries, 1..=1000)?;
        let (seconds, each) = UNLABELLED_SECONDS;
        let unlabelled = corpus.sample(Presence::Unreviewed, each, seconds)?;
        let synthetic = corpus.other_sounds(Purpose::Training, OTHER_SOUNDS)?;
        let mut training = training_sounds(corpus);
        let sounds = Vec::from_iter(training.iter().map(|one| one.sound));
        let encoder = LocalEncoder::learn(&sounds, self.entries, 0.0, progress)?;
        let windows = DESCRIPTIONS / (training.len() * COPIES.len() * WIDTHS.len());
        let others = unlabelled.iter().map(|(_, sound)| sound).chain(&synthetic);
        training.extend(others.map(|sound| TrainingSound {
            sound,
            source: None,
            examples: &[],
        }));

        let stage = progress.stage("local patches: computing features", training.len());
        let described = parallel::map_indices(training.len(), |index| {
            let mut rng = Rng::new(index as u64);
            stage.counted(training[index].describe(&encoder, windows.max(MIN_WINDOWS), &mut rng)?)
        })?;
        let count: usize = described.iter().map(|one| one.shares.len()).sum();
        let regression = RidgeSettings {
            name: "local patches",
            input: Input::Whole,
            penalty: PENALTY_PER_DESCRIPTION * count as f64,
        };
        let model_of = |ridge| LocalPatchesModel {
            encoder: encoder.clone(),
            widths: WIDTHS.into(),
            ridge,
        };
        regression.train_with_folds(corpus, folds, described, model_of, progress)
    }
}

/// A sound to learn from, with the examples that say which classes are in it and where.
struct TrainingSound<'a> {
    sound: &'a Recording,
    /// The index in [`Corpus::recordings`] of its first example, or of itself.
    source: Option<usize>,
    examples: &'a [Example],
}

/// The corpus's distinct sounds. A soundscape is not isolated first, so that its unmarked birds
/// serve as negative examples for every class.
fn training_sounds(corpus: &Corpus) -> Vec<TrainingSound<'_>> {
    let of_examples = corpus.by_sound().into_iter().map(|indices| {
        let first = &corpus.examples()[indices.start];
        TrainingSound {
            sound: match first.is_soundscape {
                true => first.original(),
                false => first.recording(),
            },
            source: Some(indices.start),
            examples: &corpus.examples()[indices],
        }
    });
    let background = (corpus.examples().len()..).zip(corpus.background());
    let of_background = background.map(|(index, sound)| TrainingSound {
        sound,
        source: Some(index),
        examples: &[],
    });
    of_examples.chain(of_background).collect()
}

impl TrainingSound<'_> {
    /// The feature vectors of about `count` windows of each width, from each augmented copy.
    /// Unlabelled and synthetic sounds are not augmented.
    fn describe(
        &self,
        encoder: &LocalEncoder,
        count: usize,
        rng: &mut Rng,
    ) -> Result<TrainingVectors> {
        let mel = self.sound.spectrogram(&encoder.spectrogram)?;
        let step_samples = encoder.step_samples(self.sound)?;
        let presence = |example| presence(example, &mel.over_noise, encoder, step_samples);
        let presences = Vec::from_iter(self.examples.iter().map(presence));
        let (mut values, mut shares) = (Vec::new(), Vec::<Shares>::new());
        for &(bands, power) in &COPIES[..self.source.map_or(1, |_| COPIES.len())] {
            let copy = fainter(transposed(&mel.over_noise, bands), power, rng);
            let matches = encoder.matches(&copy)?;
            for width in WIDTHS {
                let windows = matches.windows(width);
                let in_windows = |by_step: &Vec<f32>| {
                    let mean = |steps: &Range<usize>| {
                        by_step[steps.clone()].iter().sum::<f32>() / width as f32
                    };
                    Vec::from_iter(windows.iter().map(mean))
                };
                let by_class = Vec::from_iter(presences.iter().map(in_windows));
                let drawn = draw(&by_class, windows.len(), count, rng);
                shares.extend(drawn.iter().map(|&window| {
                    let all = self.examples.iter().zip(&by_class);
                    let all = all.map(|(example, own)| (example.class(), own[window]));
                    all.filter(|&(_, share)| share > 0.0).collect()
                }));
                let drawn = Vec::from_iter(drawn.iter().map(|&window| windows[window].clone()));
                values.extend_from_slice(matches.describe(&drawn).as_slice());
            }
        }
        even_out(shares.iter_mut().flatten());
        Ok(TrainingVectors {
            source: self.source,
            values: DMatrix::from_vec(encoder.patches.features(), shares.len(), values),
            shares,
        })
    }
}

/// For each step, a weight from 0 to 1 for how likely it is to hold the example's class. With
/// marks, it is 1 inside them and 0 outside. Without marks it rises slowly with loudness, since
/// loud steps are more likely to be the recorded bird, but quiet ones may be too.
fn presence(
    example: &Example,
    over_noise: &DMatrix<f32>,
    encoder: &LocalEncoder,
    step_samples: usize,
) -> Vec<f32> {
    let steps = (over_noise.as_slice()).chunks(encoder.patches.step_frames * over_noise.nrows());
    let marks = example.marks().iter();
    let calls = Vec::from_iter(marks.filter(|mark| mark.kind != MarkKind::Silence));
    if calls.is_empty() {
        let excess = |ratio: &f32| (ratio - NOISE_MEAN).max(1e-9);
        let loudness = |step: &[f32]| step.iter().map(excess).sum::<f32>().powf(0.25);
        let mut loudness = Vec::from_iter(steps.map(loudness));
        let loudest = loudness.iter().copied().fold(0.0, f32::max);
        loudness.iter_mut().for_each(|step| *step /= loudest);
        return loudness;
    }
    let mut is_marked = vec![0.0; steps.len()];
    for Range { start, end } in calls.iter().map(|call| &call.samples) {
        let [first, last] = [*start, end - 1].map(|at| (at / step_samples).min(steps.len() - 1));
        is_marked[first..=last].fill(1.0);
    }
    is_marked
}

/// Draws `count` windows, favouring those that hold a class. A class that is in none of them gets
/// its best window added.
fn draw(by_class: &[Vec<f32>], windows: usize, count: usize, rng: &mut Rng) -> Vec<usize> {
    let weight = |window: usize| 0.2 + by_class.iter().map(|own| own[window]).sum::<f32>();
    let mut drawn = rng.weighted_sample((0..windows).map(weight), count);
    for own in by_class {
        if drawn.iter().all(|&window| own[window] == 0.0) {
            drawn.extend((0..windows).max_by(|&one, &other| own[one].total_cmp(&own[other])));
        }
    }
    drawn
}

/// A trained [`LocalPatches`].
#[derive(Clone, Debug)]
pub struct LocalPatchesModel {
    pub(crate) encoder: LocalEncoder,
    /// The widths of the windows in steps. The evidence is the best window of the last width.
    pub(crate) widths: Vec<usize>,
    pub(crate) ridge: Ridge,
}

impl LocalPatchesModel {
    pub(crate) fn check(&self) -> Result<()> {
        let is_fit = |width: &usize| (2..=10_000).contains(width) && width.is_multiple_of(2);
        ensure(
            !self.widths.is_empty() && self.widths.iter().all(is_fit),
            "a window must have an even number of steps, up to 10000",
        )?;
        ensure(
            self.ridge.weights.ncols() == self.encoder.patches.features(),
            "the regression does not fit the dictionaries",
        )
    }

    pub(crate) fn classes(&self) -> usize {
        self.ridge.classes()
    }
}

impl Recogniser for LocalPatchesModel {
    fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        let matches = self.encoder.matches_of(recording)?;
        let step = self.encoder.step_samples(recording)?;
        let sample_of = |steps: usize| (steps * step).min(recording.samples().len());
        let mut classes = vec![ClassScore::from(0.0); self.classes()];
        for &width in &self.widths {
            let windows = matches.windows(width);
            let mut scores = DMatrix::zeros(self.classes(), 0);
            for block in windows.chunks(BLOCK_WINDOWS) {
                let block = self.ridge.linear_scores(matches.describe(block));
                scores.extend(block.iter().copied());
            }
            for (index, class) in classes.iter_mut().enumerate() {
                let own = scores.row(index).transpose();
                let (best, highest) = own.argmax();
                class.score += f64::from(highest + own.mean()) / (2 * self.widths.len()) as f64;
                class.evidence = Some(Evidence {
                    model: index,
                    description: "its typical local patches".into(),
                    samples: sample_of(windows[best].start)..sample_of(windows[best].end),
                });
            }
        }
        Ok(classes)
    }
}
