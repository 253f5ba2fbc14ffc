//! A small convolutional network, trained on pasted calls against other sounds.
//!
//! Filters run along a patch. Their outputs are averaged over the start, the middle and the end of
//! the sound and over each side of it, and go with its traits through one hidden layer. The averaging
//! ignores exact timing, so the network generalises to calls that no template fits.

use std::ops::Range;

use nalgebra::DMatrix;

use super::{Description, Examples};
use crate::error::{Result, check_count, check_range};
use crate::rng::Rng;
use crate::sound::bands::{Bands, check_bands};
use crate::spot::patch::{COLUMNS, OWN_COLUMNS, SIDE_COLUMNS};
use crate::spot::traits::{TRAITS, Traits};

const FILTERS: usize = 32;
const FILTER_COLUMNS: usize = 3;
const POSITIONS: usize = COLUMNS - FILTER_COLUMNS + 1;
const POOLS: usize = 5;
/// The traits, the length and the level.
const EXTRAS: usize = TRAITS.len() + 2;
const HIDDEN: usize = 32;

/// Each step of training sees this many sounds, of which the first `BATCH_CALLS` are calls.
const BATCH: usize = 32;
const BATCH_CALLS: usize = 8;
const LEARNING_RATE: f32 = 0.01;
const WEIGHT_DECAY: f32 = 0.1;
/// The share of negative examples that are recorded rather than generated is this times the square
/// root of the number of recorded ones, up to the maximum.
const RECORDED_SHARE: f32 = 0.02;
const MAX_RECORDED_SHARE: f32 = 0.4;
/// Half of the generated sounds are transposed by up to this many bands, as data augmentation.
const MAX_SHIFT: usize = 6;

/// Weights with a row for each output, and a bias.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    pub weights: DMatrix<f32>,
    pub bias: DMatrix<f32>,
}

impl Layer {
    fn random(outputs: usize, inputs: usize, rng: &mut Rng) -> Self {
        Self {
            weights: DMatrix::from_fn(outputs, inputs, |_, _| rng.around(0.1)),
            bias: DMatrix::zeros(outputs, 1),
        }
    }

    /// The outputs for each column of `inputs`, clamped from below at `least`. A `least` of 0 is a ReLU.
    fn apply(&self, inputs: &DMatrix<f32>, least: f32) -> DMatrix<f32> {
        let mut outputs = &self.weights * inputs;
        for column in outputs.as_mut_slice().chunks_mut(self.bias.len()) {
            for (output, bias) in column.iter_mut().zip(self.bias.as_slice()) {
                *output = (*output + bias).max(least);
            }
        }
        outputs
    }

    /// A layer's gradient, from its inputs and the loss's derivatives by its outputs.
    fn gradient(inputs: &DMatrix<f32>, errors: &DMatrix<f32>) -> Self {
        Self {
            weights: (inputs * errors.transpose()).transpose(),
            bias: errors * DMatrix::from_element(errors.ncols(), 1, 1.0),
        }
    }

    fn values(&mut self) -> impl Iterator<Item = &mut f32> {
        self.weights
            .as_mut_slice()
            .iter_mut()
            .chain(self.bias.as_mut_slice())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct NetworkScorer {
    pub bands: Range<usize>,
    /// The calls' mean traits.
    pub centre: Traits,
    /// A trait's distance from the centre is divided by its standard deviation here.
    pub deviations: Traits,
    /// The filters, the hidden layer and the output.
    pub layers: [Layer; 3],
}

/// A forward pass over a batch: each layer's inputs, which backpropagation needs, and the log odds.
struct Pass {
    inputs: [DMatrix<f32>; 3],
    filtered: DMatrix<f32>,
    log_odds: DMatrix<f32>,
}

impl NetworkScorer {
    pub(in crate::spot) fn train(
        examples: &Examples<'_>,
        seen: Range<usize>,
        bands: &Bands,
        steps: usize,
    ) -> Self {
        let mut rng = Rng::new(0);
        let calls = [&examples.marked[..], &examples.pasted].concat();
        let mean = |index: usize| {
            calls.iter().map(|call| call.traits[index]).sum::<f32>() / calls.len() as f32
        };
        let mut network = Self {
            centre: std::array::from_fn(mean),
            deviations: TRAITS.map(|variation| variation.within_species as f32),
            layers: shapes(&seen).map(|(outputs, inputs)| Layer::random(outputs, inputs, &mut rng)),
            bands: seen,
        };
        let recorded = [&examples.negatives[..], &examples.presumed_negatives].concat();
        if recorded.is_empty() && examples.generated.is_empty() {
            // Without negative examples nothing can be learned, so every sound gets a score of zero.
            network.layers[2].weights.fill(0.0);
            return network;
        }
        let mut adam = Adam::default();
        for step in 0..steps {
            let draw = |index: usize| match index < BATCH_CALLS {
                true => calls[rng.below(calls.len())].clone(),
                false => draw_negative(&recorded, &examples.generated, bands, &mut rng),
            };
            let batch = Vec::from_iter((0..BATCH).map(draw));
            let gradients = network.gradients(&batch, BATCH_CALLS);
            let rate = LEARNING_RATE * (1.0 - step as f32 / steps as f32);
            adam.step(&mut network.layers, gradients, rate);
        }
        network
    }

    /// Checks that it can run on a spectrogram with this number of bands.
    pub fn check(&self, bands: usize) -> Result<()> {
        check_bands(&self.bands, bands)?;
        for (Layer { weights, bias }, (outputs, inputs)) in
            self.layers.iter().zip(shapes(&self.bands))
        {
            check_count("a layer's inputs", weights.ncols(), inputs)?;
            check_count("a layer's outputs", weights.nrows(), outputs)?;
            check_count("a layer's biases", bias.len(), outputs)?;
            for &value in weights.iter().chain(bias).chain(&self.centre) {
                check_range("a network's weight", value, -1e3..=1e3)?;
            }
        }
        (self.deviations.iter())
            .try_for_each(|&width| check_range("a trait's deviation", width, 0.01..=100.0))
    }

    fn forward(&self, sounds: &[Description]) -> Pass {
        let width = self.bands.len();
        let mut windows = Vec::with_capacity(sounds.len() * POSITIONS * FILTER_COLUMNS * width);
        for sound in sounds {
            let heights = sound.patch.scaled(&self.bands);
            for window in heights.windows(FILTER_COLUMNS * width).step_by(width) {
                windows.extend_from_slice(window);
            }
        }
        let windows = DMatrix::from_vec(FILTER_COLUMNS * width, sounds.len() * POSITIONS, windows);
        let (filtered, pooling) = (self.layers[0].apply(&windows, 0.0), pooling());
        let mut pooled = Vec::new();
        for (index, sound) in sounds.iter().enumerate() {
            pooled.extend_from_slice(
                (filtered.columns(index * POSITIONS, POSITIONS) * &pooling).as_slice(),
            );
            pooled.extend(self.extras(sound));
        }
        let pooled = DMatrix::from_vec(POOLS * FILTERS + EXTRAS, sounds.len(), pooled);
        let hidden = self.layers[1].apply(&pooled, 0.0);
        Pass {
            log_odds: self.layers[2].apply(&hidden, f32::MIN),
            inputs: [windows, pooled, hidden],
            filtered,
        }
    }

    /// The traits, the length and the level as inputs. Each is clamped, so that a sound unlike any in
    /// training cannot get an extreme score.
    fn extras(&self, sound: &Description) -> impl Iterator<Item = f32> {
        let traits = (0..TRAITS.len()).map(|index| {
            let deviations = (sound.traits[index] - self.centre[index]) / self.deviations[index];
            (deviations / 3.0).clamp(-1.0, 1.0)
        });
        let level = sound.patch.peak_db(&self.bands).min(30.0) / 15.0 - 1.0;
        traits.chain([sound.log_length.clamp(-3.0, 3.0), level])
    }

    /// The gradient of the mean cross-entropy over `sounds`, of which the first `calls` are calls.
    fn gradients(&self, sounds: &[Description], calls: usize) -> [Layer; 3] {
        let Pass {
            inputs: [windows, pooled, hidden],
            filtered,
            log_odds,
        } = self.forward(sounds);
        let output_errors = log_odds.map_with_location(|_, index, log_odds| {
            let probability = (1.0 + (-log_odds.clamp(-20.0, 20.0)).exp()).recip();
            (probability - f32::from(index < calls)) / sounds.len() as f32
        });
        let mut hidden_errors = self.layers[2].weights.transpose() * &output_errors;
        through_relu(&mut hidden_errors, &hidden);
        let pooled_errors = self.layers[1].weights.transpose() * &hidden_errors;
        let (spreading, mut filter_errors) =
            (pooling().transpose(), Vec::with_capacity(filtered.len()));
        for errors in pooled_errors.as_slice().chunks(pooled.nrows()) {
            let errors = DMatrix::from_column_slice(FILTERS, POOLS, &errors[..FILTERS * POOLS]);
            filter_errors.extend_from_slice((errors * &spreading).as_slice());
        }
        let mut filter_errors = DMatrix::from_vec(FILTERS, filtered.ncols(), filter_errors);
        through_relu(&mut filter_errors, &filtered);
        [
            Layer::gradient(&windows, &filter_errors),
            Layer::gradient(&pooled, &hidden_errors),
            Layer::gradient(&hidden, &output_errors),
        ]
    }

    pub(super) fn score(&self, call: &Description) -> f64 {
        self.forward(std::slice::from_ref(call)).log_odds[0].into()
    }
}

/// The outputs and inputs of each layer.
fn shapes(bands: &Range<usize>) -> [(usize, usize); 3] {
    [
        (FILTERS, FILTER_COLUMNS * bands.len()),
        (HIDDEN, POOLS * FILTERS + EXTRAS),
        (1, HIDDEN),
    ]
}

/// Each position's share in each pool: before the sound, its three parts, and after it.
fn pooling() -> DMatrix<f32> {
    let mut shares = DMatrix::from_fn(POSITIONS, POOLS, |position, pool| {
        let column = (position + FILTER_COLUMNS / 2) as f32 - SIDE_COLUMNS as f32;
        let time = (column + 0.5) / OWN_COLUMNS as f32;
        match pool {
            0 => f32::from(time < 0.0),
            4 => f32::from(time > 1.0),
            _ if !(0.0..1.0).contains(&time) => 0.0,
            part => (1.0 - ((time - 0.5) / 0.375 - (part as f32 - 2.0)).abs()).max(0.0),
        }
    });
    for mut pool in shares.column_iter_mut() {
        pool /= pool.sum();
    }
    shares
}

/// Backpropagates through a ReLU: the error is zero wherever the output was.
fn through_relu(errors: &mut DMatrix<f32>, outputs: &DMatrix<f32>) {
    for (error, &output) in errors.as_mut_slice().iter_mut().zip(outputs.as_slice()) {
        *error *= f32::from(output > 0.0);
    }
}

fn draw_negative(
    recorded: &[&Description],
    generated: &[&Description],
    bands: &Bands,
    rng: &mut Rng,
) -> Description {
    let recorded_share = (RECORDED_SHARE * (recorded.len() as f32).sqrt()).min(MAX_RECORDED_SHARE);
    if generated.is_empty() || rng.chance(recorded_share) {
        return recorded[rng.below(recorded.len())].clone();
    }
    let mut sound = generated[rng.below(generated.len())].clone();
    if rng.chance(0.5) {
        let shift = rng.below(2 * MAX_SHIFT + 1) as isize - MAX_SHIFT as isize;
        sound.patch = sound.patch.shifted(shift);
        // The first two traits are pitches, in octaves above 1 kHz.
        for pitch in &mut sound.traits[..2] {
            let band = bands
                .octaves
                .partition_point(|octave| octave < pitch)
                .min(bands.count() - 1);
            *pitch += bands.octaves[band.saturating_add_signed(shift).min(bands.count() - 1)]
                - bands.octaves[band];
        }
    }
    sound
}

/// Kingma and Ba's optimiser, with decoupled weight decay.
#[derive(Debug, Default)]
struct Adam {
    /// For each weight, the running means of its gradient and of that one's square.
    moments: Vec<[f32; 2]>,
    steps: i32,
}

impl Adam {
    const MEMORY: [f32; 2] = [0.9, 0.99];

    fn step(&mut self, layers: &mut [Layer; 3], mut gradients: [Layer; 3], rate: f32) {
        let count = layers
            .iter()
            .map(|layer| layer.weights.len() + layer.bias.len())
            .sum();
        self.moments.resize(count, [0.0; 2]);
        self.steps += 1;
        let [first, second] = Self::MEMORY;
        let unbiased =
            rate * (1.0 - second.powi(self.steps)).sqrt() / (1.0 - first.powi(self.steps));
        let weights = layers.iter_mut().flat_map(Layer::values);
        let gradients = gradients.iter_mut().flat_map(Layer::values);
        for ((weight, gradient), [mean, square]) in weights.zip(gradients).zip(&mut self.moments) {
            // Without the constant, an inactive unit's moments would decay into slow denormal numbers.
            let gradient = *gradient + 1e-15;
            *mean = first * *mean + (1.0 - first) * gradient;
            *square = second * *square + (1.0 - second) * gradient * gradient;
            *weight -= rate * WEIGHT_DECAY * *weight + unbiased * *mean / (square.sqrt() + 1e-6);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sound::frame_buffer::FrameBuffer;
    use crate::spot::candidates::Candidate;
    use crate::spot::patch::Patch;

    #[test]
    fn gradients_agree_with_finite_differences() {
        let (mut rng, mut heard) = (Rng::new(1), FrameBuffer::new(16, 0));
        heard.extend((0..16 * 400).map(|index| {
            if index % 16 < 8 {
                rng.log_uniform(0.1..100.0)
            } else {
                1.0
            }
        }));
        let sounds = [20..40, 100..130, 300..316].map(|frames| Description {
            patch: Patch::new(&heard, &frames, 8),
            candidate: Candidate::marked(frames),
            traits: std::array::from_fn(|_| rng.around(0.5)),
            peak_db: 20.0,
            log_length: 0.2,
            local: 0.0,
        });
        let network = NetworkScorer {
            bands: 0..8,
            centre: [0.0; TRAITS.len()],
            deviations: [0.5; TRAITS.len()],
            layers: shapes(&(0..8))
                .map(|(outputs, inputs)| Layer::random(outputs, inputs, &mut rng)),
        };
        // The loss when one layer is moved along its gradient.
        let gradients = network.gradients(&sounds, 1);
        let loss = |layer: usize, step: f32| {
            let mut moved = network.clone();
            moved.layers[layer].weights += step * &gradients[layer].weights;
            moved.layers[layer].bias += step * &gradients[layer].bias;
            let odds = sounds.each_ref().map(|sound| moved.score(sound).exp());
            (odds[0].recip().ln_1p() + odds[1].ln_1p() + odds[2].ln_1p()) / 3.0
        };
        for (layer, Layer { weights, bias }) in gradients.iter().enumerate() {
            let slope = (loss(layer, 1e-2) - loss(layer, -1e-2)) / 2e-2;
            let expected = f64::from(weights.norm_squared() + bias.norm_squared());
            assert!(expected > 1e-3);
            approx::assert_relative_eq!(slope, expected, max_relative = 0.03);
        }
    }
}
