//! Transcribing a recording whose rate is too low for the top of the model's band.
//!
//! Cepstra are linear in the log levels of the mel bands. So the bands that the recording lacks are
//! set to zero in its frames, and are projected out of each state's mean. They then count neither
//! for a state nor against it.

use birdsong_dsp::cosine_basis;
use birdsong_hmm::{DiagonalGaussians, GaussianMixtures};
use nalgebra::{DMatrix, DVector};

use super::model::Model;
use crate::corpus::audibility::{centres_hz, check_class_audible, class_low_hz};
use crate::error::Result;
use crate::systems::chains::consecutive;

/// Anti-aliasing filters begin to cut at this share of the Nyquist frequency.
const PASS_BAND: f32 = 0.9;

/// The part of a model's band that a recording of one sample rate holds.
#[derive(Debug)]
pub(super) struct AvailableBands {
    /// How many of the mel bands, from the lowest, the recording holds.
    pub bands: usize,
    /// The emissions with the missing bands projected out, if any are missing.
    emissions: Option<GaussianMixtures>,
}

impl AvailableBands {
    /// The emissions to score frames with.
    pub fn emissions<'a>(&'a self, model: &'a Model) -> &'a GaussianMixtures {
        self.emissions.as_ref().unwrap_or(&model.emissions)
    }

    /// It is an error if a syllable type lies above the Nyquist frequency.
    pub fn new(model: &Model, sample_rate: u32) -> Result<Self> {
        let centres_hz = centres_hz(&model.features.mel)?;
        let top_hz = PASS_BAND * sample_rate as f32 / 2.0;
        if f64::from(sample_rate) / 2.0 >= model.front_end.high_hz() {
            return Ok(Self {
                bands: centres_hz.len(),
                emissions: None,
            });
        }
        let count = model.features.cepstra.coefficients;
        let cosines = cosine_basis(centres_hz.len(), 0..count)?.cast::<f64>();
        let gaussians = model.emissions.components();
        check_syllables(model, &cosines, &centres_hz, sample_rate)?;

        let bands = centres_hz.partition_point(|&hz| hz <= top_hz);
        let missing = cosines.columns_range(bands..);
        let without_missing = DMatrix::identity(count, count) - missing * missing.transpose();
        let mut means = gaussians.means().clone();
        // The cepstra, and then their deltas.
        for first in (0..means.nrows()).step_by(count) {
            let kept = &without_missing * means.rows(first, count);
            means.rows_mut(first, count).copy_from(&kept);
        }
        let gaussians = DiagonalGaussians::new(means, gaussians.variances().clone())?;
        let emissions = GaussianMixtures::new(gaussians, model.emissions.weights().to_vec())?;
        Ok(Self {
            bands,
            emissions: Some(emissions),
        })
    }
}

fn check_syllables(
    model: &Model,
    cosines: &DMatrix<f64>,
    centres_hz: &[f32],
    sample_rate: u32,
) -> Result<()> {
    let means = model.emissions.components().means();
    let states = consecutive(model.chain_lengths.iter().copied());
    for (label, states) in model.labels.iter().zip(states) {
        let levels = cosines.transpose() * means.view_range(..cosines.nrows(), states);
        let powers: DVector<f32> = levels.map(f64::exp).column_sum().cast();
        check_class_audible(
            label,
            class_low_hz(powers.as_slice(), centres_hz),
            sample_rate,
        )?;
    }
    Ok(())
}
