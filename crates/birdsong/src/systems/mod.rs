//! The built-in systems. Each is a [`Trainer`] whose fields are its settings.

pub(crate) mod chains;
pub(crate) mod embeddings;
pub(crate) mod gmm;
mod linear;
pub(crate) mod local;
pub(crate) mod ngram;
pub(crate) mod patches;
pub(crate) mod recogniser;
pub(crate) mod templates;
pub mod tune;

use std::fmt;
use std::str::FromStr;

use serde_json::{Value, json};

pub use embeddings::{Embeddings, EmbeddingsModel};
pub use gmm::{Gmm, GmmModel};
pub use local::{LocalPatches, LocalPatchesModel};
pub use ngram::{Ngram, NgramModel, NoteAlphabet, SungNote};
pub use patches::{Patches, PatchesModel};
pub use templates::{
    ComparedSong, Dtw, DtwModel, Notes, NotesModel, SongComparison, SongSpectrogram,
};
pub use tune::{Tune, TuneModel};

use crate::corpus::Corpus;
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::sound::recording::Recording;
use crate::systems::recogniser::{
    ClassScore, Fold, HeldOutScores, Recogniser, Trainer, forward_training,
};

/// Makes [`System`] and [`TrainedSystem`] from one list.
macro_rules! systems {
    ($($name:literal => $settings:ident, $model:ident;)*) => {
        /// Any built-in system with its settings. Parsing a system's name gives its defaults, except
        /// for `embeddings`, which needs a network.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum System {
            $(#[doc = concat!("`", $name, "`.")] $settings($settings),)*
        }

        /// Any built-in system, trained. These are what a model file can hold.
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub enum TrainedSystem {
            $(#[doc = concat!("`", $name, "`.")] $settings(Box<$model>),)*
        }

        $(impl From<$settings> for System {
            fn from(settings: $settings) -> Self {
                Self::$settings(settings)
            }
        })*

        impl System {
            /// The name that it is parsed from.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$settings(_) => $name,)*
                }
            }
        }

        impl Trainer for System {
            type Recogniser = TrainedSystem;

            forward_training! {
                $(Self::$settings(inner) => inner, |model| TrainedSystem::$settings(Box::new(model));)*
            }

            fn settings(&self) -> Value {
                match self {
                    $(Self::$settings(settings) => json!({ $name: settings }),)*
                }
            }
        }

        impl TrainedSystem {
            /// The name of the system that it was trained by.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$settings(_) => $name,)*
                }
            }

            pub(crate) fn classes(&self) -> usize {
                match self {
                    $(Self::$settings(model) => model.classes(),)*
                }
            }
        }

        impl Recogniser for TrainedSystem {
            fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
                match self {
                    $(Self::$settings(model) => model.score(recording),)*
                }
            }
        }
    };
}

systems! {
    "gmm" => Gmm, GmmModel;
    "patches" => Patches, PatchesModel;
    "ngram" => Ngram, NgramModel;
    "dtw" => Dtw, DtwModel;
    "notes" => Notes, NotesModel;
    "tune" => Tune, TuneModel;
    "local" => LocalPatches, LocalPatchesModel;
    "embeddings" => Embeddings, EmbeddingsModel;
}

impl System {
    /// Every system that needs no network, with its default settings.
    pub fn all() -> Vec<Self> {
        vec![
            Gmm::default().into(),
            Patches::default().into(),
            Ngram::default().into(),
            Dtw::default().into(),
            Notes::default().into(),
            Tune::default().into(),
            LocalPatches::default().into(),
        ]
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for System {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::all()
            .into_iter()
            .find(|system| system.name() == name)
            .ok_or_else(|| {
                let names: Vec<_> = Self::all().iter().map(Self::name).collect();
                Error::setting("the system", name, format!("one of {}", names.join(", ")))
            })
    }
}
