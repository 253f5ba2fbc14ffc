//! Saving and loading a model of any task, as a file or as bytes.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use super::document::{Document, Read, ReadError, Reader, Stored, Writer, names};
use super::{file, migration};
use crate::batch::stream::Detector;
use crate::error::{Error, ModelFault, NetworkFault, Result, ensure};
use crate::features::network::{Network, NetworkInfo};
use crate::identify::Identifier;
use crate::spot::Spotter;
use crate::task::Task;
use crate::transcribe::Transcriber;

names!(Task { Identify => "identify", Transcribe => "transcribe", Spot => "spot" });

/// A trained model of any task.
///
/// ```no_run
/// let model = birdsong::Model::from_bytes(&std::fs::read("birds.model")?)?;
/// println!("a model to {} {:?}", model.task(), model.classes());
/// let events = model.detector().detect(&[0.0; 48_000], 48_000)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "a program holds few models")]
pub enum Model {
    /// Says which class a recording is.
    Identifier(Identifier),
    /// Labels every syllable of a song.
    Transcriber(Transcriber),
    /// Finds the calls in a long recording.
    Spotter(Spotter),
}

impl Model {
    /// What it was trained to do.
    pub fn task(&self) -> Task {
        match self {
            Self::Identifier(_) => Task::Identify,
            Self::Transcriber(_) => Task::Transcribe,
            Self::Spotter(_) => Task::Spot,
        }
    }

    /// Its classes or labels.
    pub fn classes(&self) -> Vec<String> {
        match self {
            Self::Identifier(model) => model.classes().to_vec(),
            Self::Transcriber(model) => model.labels().to_vec(),
            Self::Spotter(model) => model.labels().map(String::from).collect(),
        }
    }

    /// The model as a detector, which turns sound into events.
    pub fn detector(&self) -> &dyn Detector {
        match self {
            Self::Identifier(model) => model,
            Self::Transcriber(model) => model,
            Self::Spotter(model) => model,
        }
    }

    /// The pretrained network that it was trained with, if any.
    pub fn network(&self) -> Option<&NetworkInfo> {
        match self {
            Self::Identifier(model) => model.network(),
            Self::Transcriber(_) => None,
            Self::Spotter(model) => model.network(),
        }
    }

    /// Attaches the pretrained network that the model was trained with. Any other network is an
    /// error.
    pub fn with_network(self, network: &Network) -> Result<Self> {
        match self {
            Self::Identifier(model) => model.with_network(network).map(Self::Identifier),
            Self::Transcriber(_) => Err(network.fault(NetworkFault::NotNeeded)),
            Self::Spotter(model) => model.with_network(network).map(Self::Spotter),
        }
    }

    pub(super) fn read(manifest: Reader<'_>) -> Read<Self> {
        Ok(match manifest.get("task")? {
            Task::Identify => Self::Identifier(manifest.get("model")?),
            Task::Transcribe => Self::Transcriber(Transcriber(Arc::new(manifest.get("model")?))),
            Task::Spot => Self::Spotter(manifest.get("model")?),
        })
    }

    fn encode(&self) -> Result<Vec<u8>> {
        match self {
            Self::Identifier(model) => model.to_bytes(),
            Self::Transcriber(model) => model.to_bytes(),
            Self::Spotter(model) => model.to_bytes(),
        }
    }
}

/// The bytes of a file that holds `model`.
pub(super) fn encode(task: Task, model: &dyn Stored) -> Result<Vec<u8>> {
    let mut out = Writer::default();
    let manifest = out.object(&[("task", &task), ("model", model)]);
    ensure(
        !out.is_incomplete,
        "the model holds something that a file cannot",
    )?;
    file::encode(Document {
        manifest,
        arrays: out.arrays,
    })
}

/// Decodes and migrates a file's bytes, and passes the format version and the manifest to `read`.
pub(super) fn with_manifest<T>(
    path: &Path,
    bytes: Vec<u8>,
    read: impl FnOnce(u32, Reader<'_>) -> Result<T, ReadError>,
) -> Result<T> {
    let refuse = |fault| Error::Model {
        path: path.to_owned(),
        fault,
    };
    let (
        version,
        Document {
            mut manifest,
            arrays,
        },
    ) = file::decode(bytes).map_err(refuse)?;
    migration::migrate(&mut manifest);
    let manifest = Reader {
        value: &manifest,
        arrays: &RefCell::new(arrays),
    };
    read(version, manifest).map_err(|ReadError(fault)| refuse(fault))
}

/// The model of a manifest, which must be one for the `wanted` task.
fn of_task<T: Stored>(manifest: Reader<'_>, wanted: Task) -> Read<T> {
    match manifest.get("task")? {
        found if found != wanted => Err(ReadError(ModelFault::WrongTask { found, wanted })),
        _ => manifest.get("model"),
    }
}

/// Implements `save`, `load`, `to_bytes` and `from_bytes`, given a function that encodes the type
/// and one that reads it from a manifest.
macro_rules! stored {
    ($type:ty, $encode:expr, $read:expr) => {
        impl $type {
            /// Writes a model file atomically. It never replaces an audio file.
            pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
                Ok(crate::output::write(path.as_ref(), &self.to_bytes()?)?)
            }

            /// Reads and checks a model file. The model gives exactly the same results as the one
            /// that was saved.
            pub fn load(path: impl AsRef<Path>) -> Result<Self> {
                with_manifest(path.as_ref(), file::read(path.as_ref())?, |_, manifest| {
                    $read(manifest)
                })
            }

            /// The bytes of its model file.
            pub fn to_bytes(&self) -> Result<Vec<u8>> {
                $encode(self)
            }

            /// Reads and checks the bytes of a model file.
            pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
                with_manifest(
                    "the model in memory".as_ref(),
                    bytes.to_vec(),
                    |_, manifest| $read(manifest),
                )
            }
        }
    };
}

stored!(Model, Model::encode, Model::read);
stored!(
    Identifier,
    |model| encode(Task::Identify, model),
    |manifest| of_task(manifest, Task::Identify)
);
stored!(Spotter, |model| encode(Task::Spot, model), |manifest| {
    of_task(manifest, Task::Spot)
});
stored!(
    Transcriber,
    |model: &Transcriber| encode(Task::Transcribe, &*model.0),
    |manifest| of_task(manifest, Task::Transcribe).map(|model| Transcriber(Arc::new(model)))
);
