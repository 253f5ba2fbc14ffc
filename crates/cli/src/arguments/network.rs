//! The arguments that name a pretrained network, and the loading of models that need one.

use std::path::{Path, PathBuf, absolute};

use birdsong::events::Spotter;
use birdsong::{Identifier, Network, NetworkInfo};

use crate::Outcome;
use crate::failure::wrong_usage;

/// Where a model's network is.
#[derive(clap::Args, Debug)]
pub struct NetworkFile {
    /// A pretrained network in ONNX format. Training with it needs --network-rate. A trained model
    /// needs this flag only if its network is neither at its original path nor beside the model
    #[arg(long, value_name = "ONNX")]
    pub network: Option<PathBuf>,
}

/// A network to train with.
#[derive(clap::Args, Debug)]
pub struct NetworkArgs {
    #[command(flatten)]
    pub file: NetworkFile,
    /// The sample rate that the network expects, such as 32000
    #[arg(long, value_name = "HZ", requires = "network")]
    pub network_rate: Option<u32>,
    /// The length of the network's input window [default: what the network requires, or 3 if it
    /// takes any length]
    #[arg(long, value_name = "SECONDS", requires = "network_rate")]
    network_window: Option<f64>,
    /// The name of the network's output that holds the embedding [default: embedding or embeddings]
    #[arg(long, value_name = "NAME", requires = "network_rate")]
    network_output: Option<String>,
}

impl NetworkArgs {
    /// Opens the network, if one is given. The model stores the network's path relative to its own
    /// folder, so that the two can be moved together.
    pub fn open(&self, model: Option<&Path>) -> Outcome<Option<Network>> {
        let Some(path) = &self.file.network else {
            return Ok(None);
        };
        let rate = self.network_rate.ok_or_else(|| {
            wrong_usage("--network needs --network-rate, the rate of the sound that it takes")
        })?;
        let from_model = |model: &Path| {
            pathdiff::diff_paths(absolute(path).ok()?, absolute(model).ok()?.parent()?)
        };
        let name = model
            .and_then(from_model)
            .map(|name| name.to_string_lossy().into());
        runtime::open_new(path, rate, self, name).map(Some)
    }
}

impl NetworkFile {
    /// Loads an identifier, with its network if it has one.
    pub fn identifier(&self, model: &Path) -> Outcome<Identifier> {
        let identifier = Identifier::load(model)?;
        Ok(match self.open_for(model, identifier.network())? {
            Some(network) => identifier.with_network(&network)?,
            None => identifier,
        })
    }

    /// Loads a spotter, with its network if it has one.
    pub fn spotter(&self, model: &Path) -> Outcome<Spotter> {
        let spotter = Spotter::load(model)?;
        Ok(match self.open_for(model, spotter.network())? {
            Some(network) => spotter.with_network(&network)?,
            None => spotter,
        })
    }

    fn open_for(&self, model: &Path, needed: Option<&NetworkInfo>) -> Outcome<Option<Network>> {
        let path = match (&self.network, needed) {
            (None, None) => return Ok(None),
            (Some(_), None) => {
                let cause = "was trained without a network, so --network cannot apply";
                return Err(wrong_usage(format!("{}: {cause}", model.display())));
            }
            (Some(path), Some(_)) => path.clone(),
            (None, Some(info)) => find(model, info)?,
        };
        needed
            .map(|info| runtime::open_again(&path, info))
            .transpose()
    }
}

fn find(model: &Path, info: &NetworkInfo) -> Outcome<PathBuf> {
    let as_in_training = model.with_file_name(&info.name);
    let beside = model.with_file_name(as_in_training.file_name().unwrap_or_default());
    let found = [as_in_training, beside]
        .into_iter()
        .find(|path| path.is_file());
    found.ok_or_else(|| {
        let model = model.display();
        format!("{model}: needs the network {info}, which is not there; give it with --network")
            .into()
    })
}

#[cfg(feature = "onnx")]
mod runtime {
    use birdsong_onnx::{OnnxNetwork, OnnxSettings};

    use super::{Network, NetworkArgs, NetworkInfo, Outcome, Path};

    pub fn open_new(
        path: &Path,
        rate: u32,
        args: &NetworkArgs,
        name: Option<String>,
    ) -> Outcome<Network> {
        let mut settings = OnnxSettings::at_rate(rate);
        settings.window_seconds = args.network_window;
        settings.output.clone_from(&args.network_output);
        settings.name = name;
        Ok(Network::new(OnnxNetwork::open(path, &settings)?)?)
    }

    pub fn open_again(path: &Path, info: &NetworkInfo) -> Outcome<Network> {
        Ok(Network::new(OnnxNetwork::open(path, &info.into())?)?)
    }
}

#[cfg(not(feature = "onnx"))]
mod runtime {
    use super::{Network, NetworkArgs, NetworkInfo, Outcome, Path};

    pub fn open_new(path: &Path, _: u32, _: &NetworkArgs, _: Option<String>) -> Outcome<Network> {
        refuse(path)
    }

    pub fn open_again(path: &Path, _: &NetworkInfo) -> Outcome<Network> {
        refuse(path)
    }

    fn refuse(path: &Path) -> Outcome<Network> {
        let remedy = "`cargo install --path crates/cli --features onnx`, and install ONNX Runtime";
        Err(format!(
            "{}: this build cannot run a network; run {remedy}",
            path.display()
        )
        .into())
    }
}
