#![doc = include_str!("../README.md")]

mod error;

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use birdsong::{Embedder, NetworkInfo};
use ort::environment::Environment;
use ort::logging::LogLevel;
use ort::session::Session;
use ort::value::{TensorElementType, TensorRef};
use sha2::{Digest, Sha256};

pub use error::{Error, Fault};

/// The largest file that Protocol Buffers, and so ONNX, allow.
const MAX_BYTES: u64 = 2 << 30;
/// The window of a network that takes any length.
const FREE_WINDOW_SECONDS: f64 = 3.0;
const USUAL_OUTPUTS: [&str; 2] = ["embedding", "embeddings"];

/// What an ONNX file does not say about itself.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OnnxSettings {
    /// The rate of the sound that the network was trained on.
    pub sample_rate: u32,
    /// The length of a window. By default that of the network's input, or 3 s if it takes any
    /// length.
    pub window_seconds: Option<f64>,
    /// The output that is the embedding. By default the one named `embedding` or `embeddings`.
    pub output: Option<String>,
    /// The name that a model keeps. By default the file's, without its folder.
    pub name: Option<String>,
    /// The SHA-256 that the file must have. Another file is refused before it is run.
    pub checksum: Option<String>,
}

impl OnnxSettings {
    /// For a network that takes sound at `sample_rate`.
    pub fn at_rate(sample_rate: u32) -> Self {
        Self {
            sample_rate,
            window_seconds: None,
            output: None,
            name: None,
            checksum: None,
        }
    }
}

/// The settings that open a model's network again.
impl From<&NetworkInfo> for OnnxSettings {
    fn from(info: &NetworkInfo) -> Self {
        Self {
            sample_rate: info.sample_rate,
            window_seconds: Some(info.window_seconds()),
            output: Some(info.output.clone()),
            name: Some(info.name.clone()),
            checksum: Some(info.checksum.clone()),
        }
    }
}

/// A network in ONNX Runtime. It runs one window at a time, on as many threads as rayon has.
#[derive(Debug)]
pub struct OnnxNetwork {
    path: PathBuf,
    info: NetworkInfo,
    session: Mutex<Session>,
}

impl OnnxNetwork {
    /// Loads ONNX Runtime, if that has not been done, and then the file.
    pub fn open(path: impl AsRef<Path>, settings: &OnnxSettings) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::load(path, settings).map_err(|fault| Error {
            path: path.to_owned(),
            fault,
        })
    }

    fn load(path: &Path, settings: &OnnxSettings) -> Result<Self, Fault> {
        let metadata = path.metadata()?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            return Err(Fault::NotAFile);
        }
        let bytes = std::fs::read(path)?;
        let checksum = String::from_iter(
            Sha256::digest(&bytes)
                .iter()
                .map(|byte| format!("{byte:02x}")),
        );
        if let Some(expected) = settings
            .checksum
            .clone()
            .filter(|expected| *expected != checksum)
        {
            return Err(Fault::Different {
                found: checksum,
                expected,
            });
        }
        let session = Session::builder(environment()?)?
            .with_intra_threads(rayon::current_num_threads())?
            // Threads that spin while idle would take the cores that decode and score audio.
            .with_intra_op_spinning(false)?
            .with_log_level(LogLevel::Fatal)?
            .commit_from_memory(&bytes)?;
        let file_name = || {
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into()
        };
        let info = NetworkInfo {
            name: settings.name.clone().unwrap_or_else(file_name),
            checksum,
            output: output_name(&session, settings)?,
            sample_rate: settings.sample_rate,
            window_samples: window_samples(&session, settings)?,
        };
        Ok(Self {
            path: path.to_owned(),
            info,
            session: Mutex::new(session),
        })
    }

    fn run(&self, window: &[f32]) -> Result<Vec<f32>, Fault> {
        let input = TensorRef::from_array_view(([1, window.len()], window))?;
        let mut session = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        let outputs = session.run(ort::inputs![input])?;
        let (shape, values) = outputs[self.info.output.as_str()].try_extract_tensor::<f32>()?;
        if shape.iter().filter(|&&length| length != 1).count() > 1 {
            return Err(Fault::Output {
                name: self.info.output.clone(),
                shape: shape.to_vec(),
            });
        }
        Ok(values.to_vec())
    }
}

impl Embedder for OnnxNetwork {
    fn info(&self) -> NetworkInfo {
        self.info.clone()
    }

    fn embed(&self, window: &[f32]) -> birdsong::Result<Vec<f32>> {
        self.run(window).map_err(|fault| {
            let path = self.path.clone();
            birdsong::Error::other(Error { path, fault })
        })
    }
}

/// `ort` allows one environment in a process, and panics if it has to find the library itself and cannot.
fn environment() -> Result<&'static Environment, Fault> {
    static ENVIRONMENT: OnceLock<Result<Environment, String>> = OnceLock::new();
    let start = || {
        let chosen = std::env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty());
        let library =
            chosen.unwrap_or_else(|| format!("{DLL_PREFIX}onnxruntime{DLL_SUFFIX}").into());
        let builder = ort::init_from(library).map_err(|error| error.to_string())?;
        builder
            .with_telemetry(false)
            .build()
            .map_err(|error| error.to_string())
    };
    let environment = ENVIRONMENT.get_or_init(start).as_ref();
    environment.map_err(|cause| Fault::NoRuntime(cause.clone()))
}

fn window_samples(session: &Session, settings: &OnnxSettings) -> Result<usize, Fault> {
    let kinds = Vec::from_iter(session.inputs().iter().map(|input| input.dtype()));
    let shape = match kinds[..] {
        [kind] if kind.tensor_type() == Some(TensorElementType::Float32) => kind.tensor_shape(),
        _ => None,
    };
    // ONNX Runtime reports a dynamic dimension as negative.
    let Some(&[..=1, length]) = shape.map(|shape| &shape[..]) else {
        let described = Vec::from_iter(kinds.iter().map(ToString::to_string));
        return Err(Fault::Input(format!("[{}]", described.join(", "))));
    };
    let samples_in = |seconds: f64| (seconds * f64::from(settings.sample_rate)).round() as usize;
    match (
        usize::try_from(length),
        settings.window_seconds.map(samples_in),
    ) {
        (Ok(fixed), Some(asked)) if asked != fixed => Err(Fault::Window { fixed, asked }),
        (Ok(fixed), _) => Ok(fixed),
        (Err(_), asked) => Ok(asked.unwrap_or(samples_in(FREE_WINDOW_SECONDS))),
    }
}

fn output_name(session: &Session, settings: &OnnxSettings) -> Result<String, Fault> {
    let wanted = settings
        .output
        .clone()
        .map_or(USUAL_OUTPUTS.map(String::from).into(), |name| vec![name]);
    let found = Vec::from_iter(
        session
            .outputs()
            .iter()
            .map(|output| output.name().to_owned()),
    );
    let name = wanted.iter().find(|name| found.contains(name)).cloned();
    name.ok_or(Fault::NoOutput { wanted, found })
}
