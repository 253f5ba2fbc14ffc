//! Model files and their migrations. `docs/model-files.md` describes the format.

mod document;
mod file;
mod migration;
mod model;
mod retired;
mod schema;
#[cfg(test)]
mod tests;
mod version1;

use std::cell::RefCell;
use std::path::Path;

use serde_json::Value;

use crate::corpus::record::TrainingRecord;
use crate::error::{Error, Result, ensure};
use crate::features::network::NetworkInfo;
use crate::sound::front_end::FrontEnd;
use crate::task::Task;
use document::{Document, Reader, Refusal, Stored, Writer, names};
pub use model::Model;

names!(Task { Identify => "identify", Transcribe => "transcribe", Spot => "spot" });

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
        let path = path.as_ref();
        with_manifest(path, file::read(path)?, |format_version, manifest| {
            let (model, mut parts, mut weights) = (Model::read(manifest)?, Vec::new(), Vec::new());
            list_parts(manifest.value, &mut parts);
            let training = match &model {
                Model::Identifier(model) => {
                    let names = model
                        .recognisers()
                        .iter()
                        .map(|system| system.name().to_owned());
                    weights.extend(names.zip(model.weights().iter().copied()));
                    &model.training
                }
                Model::Transcriber(model) => &model.0.training,
                Model::Spotter(model) => &model.training,
            };
            Ok(Self {
                format_version,
                task: model.task(),
                front_end: model.detector().front_end(),
                classes: model.classes(),
                parts,
                weights,
                network: model.network().cloned(),
                training: training.clone(),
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

fn encode(task: Task, model: &dyn Stored) -> Result<Vec<u8>> {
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

/// Gives `read` the format version and the manifest of a file's bytes.
fn with_manifest<T>(
    path: &Path,
    bytes: Vec<u8>,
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
    ) = file::decode(bytes).map_err(refuse)?;
    migration::migrate(&mut manifest);
    let manifest = Reader {
        value: &manifest,
        arrays: &RefCell::new(arrays),
    };
    read(version, manifest).map_err(|Refusal(fault)| refuse(fault))
}
