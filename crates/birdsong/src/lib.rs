#![doc = include_str!("../README.md")]

mod batch;
mod corpus;
mod dice;
mod error;
pub mod evaluation;
pub mod events;
mod features;
mod identify;
mod learn;
mod output;
mod progress;
mod quantile;
mod sample;
mod sort;
mod store;
pub mod synthetic;
pub mod systems;
mod task;

pub use birdsong_dsp as dsp;
pub use birdsong_duration as duration;
pub use birdsong_hmm as hmm;
pub use birdsong_io as io;
pub use birdsong_ngram as ngram;
#[cfg(feature = "plot")]
pub use birdsong_plot as plot;
pub use birdsong_stringmatch as stringmatch;

pub use corpus::annotated::Annotated;
pub use corpus::example::Example;
pub use corpus::front_end::FrontEnd;
pub use corpus::load::{CorpusOptions, LoadReport};
pub use corpus::marks::{Mark, MarkKind};
pub use corpus::record::{TrainedOn, TrainingRecord};
pub use corpus::recording::{Recording, SHORTEST_SECONDS};
pub use corpus::{Corpus, MAX_CLASSES};
pub use error::{Error, ModelFault, NetworkFault, Result};
pub use features::cepstra::Cepstra;
pub use features::denoising::Denoising;
pub use features::network::{Embedder, Network, NetworkInfo};
pub use features::spectrogram::Spectrogram;
pub use identify::combiner::Weights;
pub use identify::files::{FileResult, Finding, IdentifyOptions, Window};
pub use identify::fusion::{Fusion, Selection};
pub use identify::sightings::{Sighting, Sightings};
pub use identify::{Candidate, Identifier};
pub use progress::{Progress, Stage, Step};
pub use store::ModelInfo;
pub use systems::System;
pub use systems::recogniser::{
    BoxedTrainer, ClassScore, Evidence, Fold, HeldOutScores, Recogniser, Trainer,
};
pub use task::Task;
