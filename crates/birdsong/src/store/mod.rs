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

use std::path::Path;

use serde_json::Value;

use crate::corpus::record::TrainingRecord;
use crate::error::Result;
use crate::features::network::NetworkInfo;
use crate::sound::front_end::FrontEnd;
use crate::task::Task;
pub use model::Model;
use model::with_manifest;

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
