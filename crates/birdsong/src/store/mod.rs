//! Model files and their migrations. `docs/model-files.md` describes the format.

mod document;
mod file;
mod migration;
mod schema;
#[cfg(test)]
mod tests;
mod version1;

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use crate::corpus::record::TrainingRecord;
use crate::error::{Error, ModelFault, Result, ensure};
use crate::features::network::NetworkInfo;
use crate::identify::Identifier;
use crate::sound::front_end::FrontEnd;
use crate::spot::Spotter;
use crate::task::Task;
use crate::transcribe::{self, Transcriber};
use document::{Document, Reader, Refusal, Stored, Writer, names};

names!(Task { Identify => "identify", Transcribe => "transcribe", Spot => "spot" });

impl Identifier {
    /// Writes a model file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save(path.as_ref(), Task::Identify, self)
    }

    /// Reads and checks a model file, which then scores exactly as the model that was saved.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        load(path.as_ref(), Task::Identify)
    }
}

impl Transcriber {
    /// Writes a model file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save(path.as_ref(), Task::Transcribe, &*self.0)
    }

    /// Reads and checks a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(Arc::new(load(path.as_ref(), Task::Transcribe)?)))
    }
}

impl Spotter {
    /// Writes a model file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save(path.as_ref(), Task::Spot, self)
    }

    /// Reads and checks a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        load(path.as_ref(), Task::Spot)
    }
}

/// What a model file holds, and how it was trained.
///
/// ```no_run
/// let info = birdsong::ModelInfo::read("birds.model")?;
/// println!("a model to {} {:?}", info.task, info.classes);
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ModelInfo {
    /// The version of the format that the file is in.
    pub format_version: u32,
    /// What the model is for.
    pub task: Task,
    /// The band that it listens to.
    pub front_end: FrontEnd,
    /// Its classes or labels.
    pub classes: Vec<String>,
    /// The name and version of each kind of part in it.
    pub parts: Vec<(String, u32)>,
    /// For an identifier, each system with its weight.
    pub weights: Vec<(String, f64)>,
    /// The pretrained network that it needs, if any.
    pub network: Option<NetworkInfo>,
    /// Files of format version 1 have none.
    pub training: Option<TrainingRecord>,
}

impl ModelInfo {
    /// Reads and checks a model file of any task.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        with_file(path.as_ref(), |format_version, manifest| {
            let (task, mut parts, mut weights) = (manifest.get("task")?, Vec::new(), Vec::new());
            list_parts(manifest.value, &mut parts);
            let mut network = None;
            let (front_end, classes, training) = match task {
                Task::Identify => {
                    let model: Identifier = manifest.get("model")?;
                    let names = model
                        .recognisers()
                        .iter()
                        .map(|system| system.name().to_owned());
                    weights.extend(names.zip(model.weights().iter().copied()));
                    network = model.network().cloned();
                    (model.front_end, model.classes, model.training)
                }
                Task::Transcribe => {
                    let model: transcribe::Model = manifest.get("model")?;
                    (model.front_end, model.labels, model.training)
                }
                Task::Spot => {
                    let model: Spotter = manifest.get("model")?;
                    network = model.network().cloned();
                    (
                        model.front_end,
                        model.labels().map(String::from).collect(),
                        model.training,
                    )
                }
            };
            Ok(Self {
                format_version,
                task,
                front_end,
                classes,
                parts,
                weights,
                network,
                training,
            })
        })
    }
}

fn list_parts(value: &Value, parts: &mut Vec<(String, u32)>) {
    let part = value["part"].as_str().zip(value["version"].as_u64());
    let part = part.map(|(name, version)| (name.to_owned(), version as u32));
    parts.extend(part.filter(|part| !parts.contains(part)));
    let fields = value
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values());
    for inner in fields.chain(value.as_array().into_iter().flatten()) {
        list_parts(inner, parts);
    }
}

fn save(path: &Path, task: Task, model: &dyn Stored) -> Result<()> {
    let mut out = Writer::default();
    let manifest = out.object(&[("task", &task), ("model", model)]);
    ensure(
        !out.is_incomplete,
        "the model holds something that a file cannot",
    )?;
    let bytes = file::encode(Document {
        manifest,
        arrays: out.arrays,
    })?;
    Ok(crate::output::write(path, &bytes)?)
}

fn load<T: Stored>(path: &Path, wanted: Task) -> Result<T> {
    with_file(path, |_, manifest| match manifest.get("task")? {
        found if found != wanted => Err(Refusal(ModelFault::WrongTask { found, wanted })),
        _ => manifest.get("model"),
    })
}

/// Gives `read` a file's format version and its manifest.
fn with_file<T>(
    path: &Path,
    read: impl FnOnce(u32, Reader<'_>) -> Result<T, Refusal>,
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
    ) = file::decode(file::read(path)?).map_err(refuse)?;
    migration::migrate(&mut manifest);
    let manifest = Reader {
        value: &manifest,
        arrays: &RefCell::new(arrays),
    };
    read(version, manifest).map_err(|Refusal(fault)| refuse(fault))
}
