#![doc = include_str!("../README.md")]

mod batch;
mod corpus;
mod error;
pub mod evaluation;
pub mod events;
mod features;
mod front_end;
mod fusion;
mod identify;
mod model_file;
mod output;
mod progress;
mod recogniser;
mod recording;
mod stored_matrix;
pub mod synthetic;
pub mod systems;

pub use birdsong_dsp as dsp;
pub use birdsong_duration as duration;
pub use birdsong_hmm as hmm;
pub use birdsong_io as io;
pub use birdsong_ngram as ngram;
#[cfg(feature = "plot")]
pub use birdsong_plot as plot;
pub use birdsong_stringmatch as stringmatch;

pub use corpus::{Corpus, CorpusOptions, Example, LoadReport, MOST_CLASSES, Mark, MarkKind};
pub use error::{Error, ModelFault, Result};
pub use features::{Cepstra, Spectrogram};
pub use front_end::FrontEnd;
pub use fusion::{Fusion, Weights};
pub use identify::{Candidate, FileResult, Identifier, IdentifyOptions, Sighting, Window};
pub use model_file::Task;
pub use progress::{Progress, Stage, Step};
pub use recogniser::{BoxedTrainer, ClassScore, Evidence, HeldOutScores, Recogniser, Trainer};
pub use recording::{Recording, SHORTEST_SECONDS};
pub use systems::System;
