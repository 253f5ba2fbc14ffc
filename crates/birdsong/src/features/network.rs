//! The interface to a pretrained network, which turns each window of sound into an embedding.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use birdsong_dsp::Fourier;
use serde::Serialize;

use crate::error::{Error, NetworkFault, Result, check_range};
use crate::parallel;
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;

/// Each window is scaled to this peak, as Perch expects, so the recording's level has no effect.
const PEAK: f32 = 0.25;
const MAX_DIMENSIONS: usize = 16_384;

/// What a model keeps of a network, in place of its weights.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NetworkInfo {
    /// Its name in messages, such as that of its file.
    pub name: String,
    /// Any text that changes when its weights do.
    pub checksum: String,
    /// Which of its outputs is the embedding.
    pub output: String,
    /// The rate of the sound that it takes, from 1 to 384 kHz.
    pub sample_rate: u32,
    /// The samples in one window, which lasts from 0.05 to 60 s.
    pub window_samples: usize,
}

impl NetworkInfo {
    /// The length of a window.
    pub fn window_seconds(&self) -> f64 {
        self.window_samples as f64 / f64::from(self.sample_rate)
    }

    pub(crate) fn check(&self) -> Result<()> {
        FrontEnd::default().with_network_rate(self.sample_rate)?;
        check_range(
            "the network's window in seconds",
            self.window_seconds(),
            0.05..=60.0,
        )
    }
}

impl fmt::Display for NetworkInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            name,
            checksum,
            output,
            sample_rate,
            ..
        } = self;
        let seconds = self.window_seconds();
        write!(
            f,
            "{name} ({output:?} of {seconds} s at {sample_rate} Hz, checksum {checksum})"
        )
    }
}

/// Any source of embeddings. The crate `birdsong-onnx` has one for ONNX files.
///
/// ```
/// use birdsong::{Embedder, Fusion, Network, NetworkInfo, Result};
///
/// /// Describes a second of sound by how alike its samples are at each distance.
/// struct Autocorrelation;
///
/// impl Embedder for Autocorrelation {
///     fn info(&self) -> NetworkInfo {
///         let [name, checksum, output] = ["autocorrelation", "1", "lags"].map(String::from);
///         NetworkInfo { name, checksum, output, sample_rate: 32_000, window_samples: 32_000 }
///     }
///
///     fn embed(&self, window: &[f32]) -> Result<Vec<f32>> {
///         let at = |lag: usize| window.iter().zip(&window[lag..]).map(|(a, b)| a * b).sum();
///         Ok((0..64).map(at).collect())
///     }
/// }
///
/// let fusion = Fusion::with_network(Network::new(Autocorrelation)?);
/// assert_eq!(fusion.systems[1].name(), "embeddings");
/// # Ok::<(), birdsong::Error>(())
/// ```
pub trait Embedder: Send + Sync {
    /// Its name, checksum and input format.
    fn info(&self) -> NetworkInfo;

    /// The embedding of one window of mono samples. The samples have no DC offset and a peak of
    /// 0.25, or else are all zero. Every embedding must have the same length, of up to 16,384
    /// finite numbers.
    fn embed(&self, window: &[f32]) -> Result<Vec<f32>>;
}

/// A shared [`Embedder`]. Clones are cheap.
#[derive(Clone)]
pub struct Network {
    pub(crate) info: NetworkInfo,
    /// A model that is loaded from a file has none until it is given its network.
    embedder: Option<Arc<dyn Embedder>>,
}

impl Network {
    /// Checks the embedder's rate and window.
    pub fn new(embedder: impl Embedder + 'static) -> Result<Self> {
        let info = embedder.info();
        info.check()?;
        Ok(Self {
            info,
            embedder: Some(Arc::new(embedder)),
        })
    }

    /// Its name, checksum and input format.
    pub fn info(&self) -> &NetworkInfo {
        &self.info
    }

    pub(crate) fn missing(info: NetworkInfo) -> Self {
        Self {
            info,
            embedder: None,
        }
    }

    /// Attaches the embedder of `given`. It is an error if the two networks differ in more than
    /// their names.
    pub(crate) fn connect(&mut self, given: &Self) -> Result<()> {
        let renamed = NetworkInfo {
            name: self.info.name.clone(),
            ..given.info.clone()
        };
        if renamed != self.info {
            return Err(given.fault(NetworkFault::Different(self.info.to_string())));
        }
        self.embedder.clone_from(&given.embedder);
        Ok(())
    }

    pub(crate) fn embedder(&self) -> Result<&dyn Embedder> {
        let embedder = self.embedder.as_deref();
        embedder.ok_or_else(|| self.fault(NetworkFault::NotGiven))
    }

    pub(crate) fn fault(&self, fault: NetworkFault) -> Error {
        Error::Network {
            name: self.info.name.clone(),
            fault,
        }
    }

    /// The embedding of up to one window of samples. Fewer samples are centred and padded with
    /// zeros. Each value is replaced by its signed square root, so that a few large ones do not
    /// dominate, and the vector is scaled to unit length.
    pub(crate) fn describe(&self, samples: &[f32], front_end: FrontEnd) -> Result<Vec<f32>> {
        let embedding = self.embedder()?.embed(&self.window(samples, front_end))?;
        if !(1..=MAX_DIMENSIONS).contains(&embedding.len()) {
            return Err(self.fault(NetworkFault::Length(embedding.len())));
        }
        if embedding.iter().all(|value| value.is_finite()) {
            let roots = embedding
                .iter()
                .map(|value| value.abs().sqrt().copysign(*value));
            Ok(unit(roots.collect()))
        } else if samples.iter().all(|&sample| sample == 0.0) {
            // Some networks divide by the level of their input.
            Ok(vec![0.0; embedding.len()])
        } else {
            Err(self.fault(NetworkFault::NotFinite))
        }
    }

    /// Returns an error unless an embedding has the expected `length`.
    pub(crate) fn expect_length(&self, description: &[f32], length: usize) -> Result<()> {
        if description.len() == length {
            return Ok(());
        }
        Err(self.fault(NetworkFault::Length(description.len())))
    }

    fn window(&self, samples: &[f32], front_end: FrontEnd) -> Vec<f32> {
        let mut window = vec![0.0; self.info.window_samples];
        let offset = samples.iter().sum::<f32>() / samples.len().max(1) as f32;
        let start = (window.len() - samples.len()) / 2;
        for (centred, sample) in window[start..].iter_mut().zip(samples) {
            *centred = sample - offset;
        }
        keep_to_band(&mut window, self.info.sample_rate, front_end);
        let peak = window
            .iter()
            .fold(f32::MIN_POSITIVE, |peak, sample| peak.max(sample.abs()));
        window
            .iter_mut()
            .for_each(|sample| *sample = PEAK * (*sample / peak));
        window
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.info, f)
    }
}

impl PartialEq for Network {
    fn eq(&self, other: &Self) -> bool {
        self.info == other.info
    }
}

impl Serialize for Network {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.info.serialize(serializer)
    }
}

/// Filters out the sound beyond an edge of the band, but only if the user has narrowed that edge
/// from its default. Otherwise the network gets every frequency that its rate holds.
fn keep_to_band(window: &mut [f32], sample_rate: u32, front_end: FrontEnd) {
    let usual = FrontEnd::default();
    let cuts_bass = front_end.low_hz() > usual.low_hz();
    let cuts_treble = front_end.high_hz() < usual.high_hz();
    if !cuts_bass && !cuts_treble {
        return;
    }
    let (mut fourier, length) = (Fourier::default(), window.len());
    let mut spectrum = fourier.forward(window.to_vec());
    for (bin, value) in spectrum.iter_mut().enumerate() {
        let hz = bin as f64 * f64::from(sample_rate) / length as f64;
        if cuts_bass && hz < front_end.low_hz() || cuts_treble && hz > front_end.high_hz() {
            *value *= 0.0;
        }
    }
    window.copy_from_slice(&fourier.inverse(spectrum, length));
}

/// Pools one or more embeddings by their cubic mean, scaled to unit length. That favours the
/// largest values, which helps when a bird sings in only a few of the windows.
pub(crate) fn pooled<'a>(descriptions: impl IntoIterator<Item = &'a Vec<f32>>) -> Vec<f32> {
    let mut sum = Vec::new();
    for description in descriptions {
        sum.resize(description.len(), 0.0);
        sum.iter_mut()
            .zip(description)
            .for_each(|(sum, value)| *sum += value.powi(3));
    }
    unit(sum.into_iter().map(f32::cbrt).collect())
}

fn unit(values: Vec<f32>) -> Vec<f32> {
    let vector = nalgebra::DVector::from_vec(values);
    vector.try_normalize(0.0).unwrap_or(vector).data.into()
}

/// One window of a recording.
#[derive(Debug)]
pub(crate) struct EmbeddedWindow {
    /// Its position in the recording, in samples at the working rate.
    pub samples: Range<usize>,
    pub description: Vec<f32>,
}

impl Recording {
    /// The embeddings of the fewest evenly spaced windows that cover the recording.
    pub(crate) fn embeddings(&self, network: &Network) -> Result<Arc<Vec<EmbeddedWindow>>> {
        let (info, front_end) = (network.info(), self.front_end());
        if front_end.network_rate() != Some(info.sample_rate) {
            return Err(network.fault(NetworkFault::Rate(info.sample_rate)));
        }
        self.feature(info, || {
            let sound = self.at_network_rate()?;
            let count = sound.len().div_ceil(info.window_samples);
            let length = info.window_samples.min(sound.len());
            let embed = |index: usize| {
                let start = index * (sound.len() - length) / (count - 1).max(1);
                let description = network.describe(&sound[start..start + length], front_end);
                let [first, end] = [start, start + length].map(|at| {
                    (at as u64 * self.samples().len() as u64 / sound.len() as u64) as usize
                });
                Ok(EmbeddedWindow {
                    samples: first..end,
                    description: description?,
                })
            };
            network.embedder()?;
            parallel::map_indices(count, embed).map_err(|error| self.fault(error))
        })
    }
}
