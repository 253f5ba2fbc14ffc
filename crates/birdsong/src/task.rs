//! The three jobs that a model can be trained for.

use std::fmt;

/// What a model was trained to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Task {
    /// Say which class a recording is.
    #[default]
    Identify,
    /// Label every syllable of a song.
    Transcribe,
    /// Find the calls in a long recording.
    Spot,
}

impl Task {
    pub(crate) const ALL: [Self; 3] = [Self::Identify, Self::Transcribe, Self::Spot];
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Identify => "identify",
            Self::Transcribe => "transcribe",
            Self::Spot => "spot",
        })
    }
}
