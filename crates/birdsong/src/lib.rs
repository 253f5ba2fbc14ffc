//! Recognise bird song from a few examples.

pub use birdsong_dsp as dsp;
pub use birdsong_duration as duration;
pub use birdsong_hmm as hmm;
pub use birdsong_io as io;
pub use birdsong_ngram as ngram;
pub use birdsong_stringmatch as stringmatch;

#[cfg(feature = "plot")]
pub mod plot;
