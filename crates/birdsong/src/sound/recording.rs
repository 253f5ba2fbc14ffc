//! Sound held in memory, with everything that has been computed from it.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use birdsong_io::{AudioOptions, Warning, read_audio, resample};

use crate::error::{Error, IntoError, Result};
use crate::parallel::locked;
use crate::sound::front_end::FrontEnd;

/// The least that a recording may last, in seconds.
pub const SHORTEST_SECONDS: f64 = 0.05;

type CachedFeature = Box<dyn Any + Send + Sync>;

/// Mono sound at the rate of a [`FrontEnd`]. It is decoded once, and recognisers share the
/// features that they compute from it.
///
/// ```
/// use birdsong::{FrontEnd, Recording};
///
/// let tone: Vec<f32> = (0..44_100).map(|n| (n as f32 * 0.4).sin()).collect();
/// let recording = Recording::new("tone", &tone, 44_100, FrontEnd::default())?;
/// assert_eq!(recording.samples().len(), 24_000);
/// # Ok::<(), birdsong::Error>(())
/// ```
pub struct Recording {
    name: String,
    samples: Vec<f32>,
    front_end: FrontEnd,
    /// The rate that it was recorded at.
    pub(crate) source_rate: u32,
    /// The samples at the network's rate. `None` if there is no network, or if the sound was
    /// generated at the working rate.
    for_network: Option<Vec<f32>>,
    features: Mutex<Vec<CachedFeature>>,
}

impl Recording {
    /// Takes mono samples at any rate. `name` stands in messages and evidence.
    pub fn new(
        name: impl Into<String>,
        samples: &[f32],
        sample_rate: u32,
        front_end: FrontEnd,
    ) -> Result<Self> {
        let name = name.into();
        front_end.check_audible(&name, sample_rate)?;
        let at = |rate| {
            resample(samples, sample_rate, rate).map_err(|error| Error::recording(&name, error))
        };
        let working = at(front_end.sample_rate())?;
        Ok(Self {
            source_rate: sample_rate,
            for_network: front_end.network_rate().map(at).transpose()?,
            ..Self::at_working_rate(name, working, front_end)?
        })
    }

    /// Reads a whole file: one channel, counted from 1, or else a mix of all.
    pub fn read(
        path: impl AsRef<Path>,
        front_end: FrontEnd,
        channel: Option<usize>,
    ) -> Result<(Self, Vec<Warning>)> {
        let name = path.as_ref().display().to_string();
        let audio = read_audio(
            path,
            AudioOptions {
                channel,
                sample_rate: Some(front_end.reading_rate()),
            },
        )?;
        front_end.check_audible(&name, audio.source.sample_rate)?;
        Ok((
            Self {
                source_rate: audio.source.sample_rate,
                ..Self::new(name, &audio.samples, front_end.reading_rate(), front_end)?
            },
            audio.warnings,
        ))
    }

    pub(crate) fn at_working_rate(
        name: String,
        mut samples: Vec<f32>,
        front_end: FrontEnd,
    ) -> Result<Self> {
        let seconds = front_end.seconds_of(samples.len());
        if seconds < SHORTEST_SECONDS {
            return Err(Error::TooShort {
                name,
                seconds,
                shortest: SHORTEST_SECONDS,
            });
        }
        if let Some(index) = samples.iter().position(|sample| !sample.is_finite()) {
            let cause = format!(
                "the sample at {:.3} s is not a finite number",
                front_end.seconds_of(index)
            );
            return Err(Error::recording(name, cause));
        }
        samples.shrink_to_fit();
        Ok(Self {
            name,
            samples,
            front_end,
            source_rate: front_end.sample_rate(),
            for_network: None,
            features: Mutex::default(),
        })
    }

    /// A recording with the same name and rates, and with these samples at the working rate.
    pub(crate) fn with_samples(&self, samples: Vec<f32>) -> Result<Self> {
        let source_rate = self.source_rate;
        Ok(Self {
            source_rate,
            ..Self::at_working_rate(self.name.clone(), samples, self.front_end)?
        })
    }

    /// The range `samples` as a recording of its own.
    pub(crate) fn part(&self, samples: Range<usize>) -> Result<Self> {
        let mut part = self.with_samples(self.samples()[samples.clone()].to_vec())?;
        part.for_network = self.for_network.as_ref().map(|sound| {
            let place = |at: usize| at as u64 * sound.len() as u64 / self.samples().len() as u64;
            sound[place(samples.start) as usize..place(samples.end) as usize].to_vec()
        });
        Ok(part)
    }

    /// The file's path, or the name that was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The samples, at the front end's rate and not limited to its band.
    pub fn samples(&self) -> &[f32] {
        &self.samples
    }

    /// The samples at the front end's network rate, or else at the working rate.
    pub(crate) fn at_network_rate(&self) -> Result<Cow<'_, [f32]>> {
        Ok(match (&self.for_network, self.front_end.network_rate()) {
            (None, Some(rate)) => {
                resample(&self.samples, self.front_end.sample_rate(), rate)?.into()
            }
            (kept, _) => kept.as_ref().unwrap_or(&self.samples).into(),
        })
    }

    /// The rate of the samples, and the band that features are limited to.
    pub fn front_end(&self) -> FrontEnd {
        self.front_end
    }

    /// The length in seconds.
    pub fn seconds(&self) -> f64 {
        self.front_end.seconds_of(self.samples.len())
    }

    /// The range of up to `seconds` of its samples, centred on the loudest one where its ends allow.
    pub fn around_loudest(&self, seconds: f64) -> Range<usize> {
        let (samples, count) = (&self.samples, self.samples.len());
        let length = self.front_end.samples_in(seconds).min(count);
        let loudest = (0..count).max_by(|&a, &b| samples[a].abs().total_cmp(&samples[b].abs()));
        let start = loudest.unwrap_or(0).saturating_sub(length / 2);
        let start = start.min(count - length);
        start..start + length
    }

    /// A feature of this recording, computed on first use and then kept. Whoever asks for the
    /// same type with equal `settings` gets the same value, so `settings` must hold all that
    /// `compute` depends on.
    pub fn feature<S, T>(&self, settings: &S, compute: impl FnOnce() -> Result<T>) -> Result<Arc<T>>
    where
        S: Clone + PartialEq + Send + Sync + 'static,
        T: Send + Sync + 'static,
    {
        let known = (locked(&self.features).iter())
            .filter_map(|entry| entry.downcast_ref::<(S, Arc<T>)>())
            .find(|(key, _)| key == settings)
            .map(|(_, value)| Arc::clone(value));
        if let Some(value) = known {
            return Ok(value);
        }
        // No lock is held here, since one feature may be computed from another.
        let value = Arc::new(compute()?);
        locked(&self.features).push(Box::new((settings.clone(), Arc::clone(&value))));
        Ok(value)
    }

    /// Frees the cached [features](Self::feature).
    pub(crate) fn forget_features(&self) {
        locked(&self.features).clear();
    }

    /// Turns the error of a lower crate into one that names this recording.
    pub(crate) fn fault(&self, cause: impl IntoError) -> Error {
        Error::recording(&self.name, cause)
    }

    /// Returns an error unless the recording was read with the `expected` front end.
    pub(crate) fn expect_front_end(&self, expected: FrontEnd) -> Result<()> {
        if self.front_end == expected {
            return Ok(());
        }
        if self.front_end.network_rate() != expected.network_rate() {
            return Err(
                self.fault("was read for another network rate than the model or the corpus has")
            );
        }
        Err(self.fault(format!(
            "was read for the band {} Hz, not for {expected} Hz",
            self.front_end
        )))
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("name", &self.name)
            .field("seconds", &self.seconds())
            .field("front_end", &self.front_end)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feature_is_computed_once_for_equal_settings() {
        let recording = Recording::new("zeros", &[0.0; 2400], 24_000, FrontEnd::default()).unwrap();
        let ask = |settings: u8, value: i32| *recording.feature(&settings, || Ok(value)).unwrap();
        assert_eq!([ask(1, 10), ask(2, 20), ask(1, 30)], [10, 20, 10]);
    }

    #[test]
    fn short_or_broken_sound_is_refused_by_name() {
        for samples in [vec![], vec![0.1; 100], vec![f32::NAN; 24_000]] {
            let error = Recording::new("clip", &samples, 24_000, FrontEnd::default()).unwrap_err();
            assert!(error.to_string().starts_with("clip: "), "{error}");
        }
    }
}
