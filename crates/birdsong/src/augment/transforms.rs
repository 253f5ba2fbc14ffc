//! Transforms of real recordings: in noise, and backwards at another speed.

use birdsong_io::resample;

use crate::error::{Error, Result};
use crate::rng::Rng;
use crate::sound::recording::Recording;

/// The loudest moment of a recording is this long.
const MOMENT_SECONDS: f64 = 0.02;
/// Far enough from 1 that no individual of the class sings so.
const DECOY_SPEEDS: [f64; 6] = [0.78, 1.28, 0.62, 1.6, 0.5, 2.0];
const MAX_DECOY_SECONDS: f64 = 8.0;

impl Recording {
    /// The same with white noise, this many dB under its loudest moment.
    pub(crate) fn in_noise(&self, under_db: f32, rng: &mut Rng) -> Result<Self> {
        let moment = self.front_end().samples_in(MOMENT_SECONDS);
        let energy = |samples: &[f32]| samples.iter().map(|sample| sample * sample).sum();
        let loudest = self
            .samples()
            .chunks(moment)
            .map(energy)
            .fold(0.0, f32::max);
        let deviation = (loudest / moment as f32).sqrt() * 10f32.powf(-under_db / 20.0);
        let noisy = self
            .samples()
            .iter()
            .map(|sample| sample + rng.around(deviation));
        self.with_samples(noisy.collect())
    }

    /// Its loudest part, played backwards at several speeds: as many as are long enough.
    pub(crate) fn decoys(&self) -> Result<Vec<Self>> {
        let decoys = DECOY_SPEEDS.into_iter().map(|speed| self.decoy(speed));
        decoys
            .filter(|decoy| !matches!(decoy, Err(Error::TooShort { .. })))
            .collect()
    }

    fn decoy(&self, speed: f64) -> Result<Self> {
        let loudest = self.around_loudest(MAX_DECOY_SECONDS * speed.min(1.0));
        let mut backwards = self.samples()[loudest].to_vec();
        backwards.reverse();
        let rate = self.front_end().sample_rate();
        self.with_samples(resample(
            &backwards,
            (speed * f64::from(rate)).round() as u32,
            rate,
        )?)
    }
}
