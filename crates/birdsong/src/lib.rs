#![doc = include_str!("../README.md")]

mod augment;
pub mod batch;
mod cluster;
mod corpus;
mod discover;
mod error;
pub mod evaluation;
pub mod events;
mod features;
mod identify;
mod learn;
mod measure;
mod output;
mod parallel;
mod progress;
mod quantile;
mod rng;
mod sample;
mod sort;
mod sound;
mod spot;
mod store;
pub mod survey;
pub mod systems;
mod task;
mod transcribe;

pub use birdsong_dsp as dsp;
pub use birdsong_duration as duration;
pub use birdsong_hmm as hmm;
pub use birdsong_io as io;
pub use birdsong_ngram as ngram;
#[cfg(feature = "plot")]
pub use birdsong_plot as plot;
pub use birdsong_stringmatch as stringmatch;

pub use augment::synthetic;
pub use cluster::{Clustering, Member};
pub use corpus::annotated::Annotated;
pub use corpus::example::Example;
pub use corpus::layout::Layout;
pub use corpus::load::{CorpusOptions, LoadReport};
pub use corpus::marks::{Mark, MarkKind};
pub use corpus::record::{TrainedOn, TrainingRecord};
pub use corpus::{Corpus, MAX_CLASSES};
pub use error::{Error, ModelFault, NetworkFault, Result};
pub use features::cepstra::Cepstra;
pub use features::denoising::Denoising;
pub use features::network::{Embedder, Network, NetworkInfo};
pub use features::spectrogram::Spectrogram;
pub use identify::expectation::{Expectation, Tally};
pub use identify::files::{Finding, IdentifyOptions};
pub use identify::fusion::{Fusion, Selection};
pub use identify::results::{FileResult, Sighting, Sightings, Window};
pub use identify::{Candidate, Identifier};
pub use learn::calibration::Weights;
pub use progress::{Progress, Stage, Step};
pub use sound::front_end::FrontEnd;
pub use sound::recording::{Recording, SHORTEST_SECONDS};
pub use sound::source::Source;
pub use store::{Model, ModelInfo};
pub use systems::System;
pub use systems::recogniser::{
    BoxedTrainer, ClassScore, Evidence, Fold, HeldOutScores, Recogniser, Trainer,
};
pub use task::Task;
