//! The crate's errors. Each names the file or setting at fault, and the cause.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use crate::task::Task;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a recording, a corpus, a setting or a model file cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A recording or a label file could not be read or written.
    #[error(transparent)]
    Io(#[from] birdsong_io::Error),
    /// A signal or a setting was refused by the `dsp` crate.
    #[error(transparent)]
    Dsp(#[from] birdsong_dsp::Error),
    /// A model or its data was refused by the `hmm` or the `duration` crate.
    #[error(transparent)]
    Hmm(#[from] birdsong_hmm::Error),
    /// A chart could not be made or saved.
    #[cfg(feature = "plot")]
    #[error(transparent)]
    Plot(#[from] birdsong_plot::Error),
    /// Note models or n-gram counts were refused by the `ngram` crate.
    #[error(transparent)]
    Ngram(#[from] birdsong_ngram::Error),
    /// Sequences or costs were refused by the `stringmatch` crate.
    #[error(transparent)]
    Stringmatch(#[from] birdsong_stringmatch::Error),
    /// Sound cannot be resampled from its rate.
    #[error(transparent)]
    Rate(#[from] birdsong_io::RateError),
    /// A recording is too short to hold a call.
    #[error("{name}: lasts {seconds:.3} s, and a recording needs at least {shortest} s")]
    TooShort {
        /// The recording.
        name: String,
        /// Its length.
        seconds: f64,
        /// The least that is needed, in seconds.
        shortest: f64,
    },
    /// More audio would have to be held in memory than is allowed.
    #[error(
        "{name}: more than {longest_hours} h of audio, which is the most that is held in memory"
    )]
    TooLong {
        /// The recording or folder.
        name: String,
        /// The limit.
        longest_hours: f64,
    },
    /// A recording cannot be analysed.
    #[error("{name}: {cause}")]
    Recording {
        /// The recording.
        name: String,
        /// What is wrong with it.
        cause: Box<Error>,
    },
    /// The sound cannot be used for what was asked. The text says why, and an enclosing
    /// [`Error::Recording`] names the recording.
    #[error("{0}")]
    Unfit(String),
    /// A recording's sample rate is too low to contain one of the model's classes.
    #[error(
        "at {sample_rate} samples a second it holds nothing above {} Hz, and {class:?} lies above {low_hz:.0} Hz",
        sample_rate / 2
    )]
    ClassAboveRate {
        /// The class.
        class: String,
        /// The frequency above which the class has three quarters of its energy.
        low_hz: f64,
        /// The recording's rate.
        sample_rate: u32,
    },
    /// The calls that were marked lie outside the band that the model is to listen to.
    #[error(
        "the calls marked {label:?} lie at about {:.0}-{:.0} Hz, outside the band {}-{} Hz",
        marked.low_hz,
        marked.high_hz,
        listened.low_hz,
        listened.high_hz
    )]
    MarksOutsideBand {
        /// Their label.
        label: String,
        /// The frequencies of one of those calls.
        marked: birdsong_io::Band,
        /// The model's band.
        listened: birdsong_io::Band,
    },
    /// A class has no recording that could be learned from.
    #[error("{class}: this class has no usable recording")]
    EmptyClass {
        /// The class, or its folder.
        class: String,
    },
    /// The label files of a class mark several sounds, and none is named after the class.
    #[error(
        "{}: it is unclear which labels mark this class; name them from among {labels:?}",
        folder.display()
    )]
    UnclearLabels {
        /// The folder of the class.
        folder: PathBuf,
        /// The labels that were found.
        labels: Vec<String>,
    },
    /// A class's folder has a name that is not valid UTF-8.
    #[error("{folder:?}: a class's folder needs a name in UTF-8; rename it")]
    ClassName {
        /// The folder.
        folder: PathBuf,
    },
    /// There is only one class, and no background to distinguish it from.
    #[error(
        "{class} is the only class: add a second class, or recordings of other sounds as the background"
    )]
    OnlyClass {
        /// The class.
        class: String,
    },
    /// The parts of a model, or the scores of a system, do not fit together.
    #[error("{0}")]
    Inconsistent(&'static str),
    /// The training data is not enough for what was asked. The text says what is needed.
    #[error("{0}")]
    NotEnoughData(String),
    /// A setting is out of its range.
    #[error("{name} is {value}, but must be {expected}")]
    Setting {
        /// The setting.
        name: &'static str,
        /// The value given.
        value: String,
        /// The values that are possible.
        expected: String,
    },
    /// A table has a row or a header that cannot be used.
    #[error("{}: {cause}", path.display())]
    Table {
        /// The file.
        path: PathBuf,
        /// What is wrong, and on which line.
        cause: String,
    },
    /// A survey's table was written by a different run, so this run cannot resume it.
    #[error("{}: {cause}, and was left as it is", path.display())]
    OtherRun {
        /// The table or its record.
        path: PathBuf,
        /// How the runs differ.
        cause: String,
    },
    /// A model file cannot be loaded.
    #[error("{}: {fault}", path.display())]
    Model {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        fault: ModelFault,
    },
    /// A pretrained network cannot be used.
    #[error("the network {name} {fault}")]
    Network {
        /// The network.
        name: String,
        /// What is wrong.
        fault: NetworkFault,
    },
    /// The work was [cancelled](crate::Progress::cancelled_by).
    #[error("the work was cancelled")]
    Cancelled,
    /// A user's own recogniser or detector failed.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

/// What is wrong with a pretrained network.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NetworkFault {
    /// A model was loaded, and not given the network that it was trained with.
    #[error("is needed by this model, and has not been given to it")]
    NotGiven,
    /// The model was trained with another network, or with another output, rate or window of it.
    #[error("is not the one that the model was trained with, which is {0}")]
    Different(String),
    /// The model uses no network.
    #[error("is of no use to this model, which was trained without one")]
    NotNeeded,
    /// The recordings were not resampled for the network, whose sample rate is given.
    #[error("needs recordings whose front end has a network rate of {0} Hz")]
    Rate(u32),
    /// An embedding, whose length is given, is empty, too long, or of another length than the
    /// others.
    #[error("gave an embedding of {0} numbers, but all must have one length, from 1 to 16384")]
    Length(usize),
    /// An embedding holds a NaN or an infinity.
    #[error("gave an embedding with a number that is not finite")]
    NotFinite,
}

/// What is wrong with a model file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelFault {
    /// The file does not begin as a model file does.
    #[error("not a birdsong model file")]
    NotAModel,
    /// The file has a format version that this release does not read.
    #[error(
        "has format version {found}, and this release reads up to version {supported}: update birdsong"
    )]
    Version {
        /// The file's version.
        found: u32,
        /// The latest version that this release reads.
        supported: u32,
    },
    /// The file holds a part, or a version of one, that only a later release can run.
    #[error(
        "holds version {version} of the part {name:?}, which this release does not know: update birdsong"
    )]
    UnknownPart {
        /// The part.
        name: String,
        /// Its version.
        version: u32,
    },
    /// A part of the model failed a check.
    #[error("the model file is damaged: {place}: {cause}")]
    Invalid {
        /// Where in the manifest the part stands, such as `model.systems.1.ridge`.
        place: String,
        /// The check that it failed.
        cause: String,
    },
    /// The model was trained for something else.
    #[error("is a model to {found}, not to {wanted}")]
    WrongTask {
        /// The file's task.
        found: Task,
        /// The task that was asked for.
        wanted: Task,
    },
    /// The file is cut short or its content is altered.
    #[error("the model file is damaged: {0}")]
    Damaged(String),
}

impl Error {
    /// Wraps the error of your own recogniser or detector.
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Other(error.into())
    }

    pub(crate) fn setting(
        name: &'static str,
        value: impl ToString,
        expected: impl ToString,
    ) -> Self {
        Self::Setting {
            name,
            value: value.to_string(),
            expected: expected.to_string(),
        }
    }

    /// Wraps an error with the name of the recording that caused it. A cancellation is not wrapped.
    pub(crate) fn recording(name: impl ToString, cause: impl IntoError) -> Self {
        match cause.into_error() {
            Self::Cancelled => Self::Cancelled,
            cause => Self::Recording {
                name: name.to_string(),
                cause: Box::new(cause),
            },
        }
    }

    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        move |source| birdsong_io::Error::new(path, source).into()
    }
}

// This is not in `task.rs` because the errors import that file.
impl FromStr for Task {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        (Self::ALL.into_iter().find(|task| task.to_string() == text))
            .ok_or_else(|| Error::setting("task", text, "identify, transcribe or spot"))
    }
}

/// An error or a plain message, either of which can be the cause in [`Error::Recording`].
pub(crate) trait IntoError {
    fn into_error(self) -> Error;
}

impl<E: Into<Error>> IntoError for E {
    fn into_error(self) -> Error {
        self.into()
    }
}

impl IntoError for String {
    fn into_error(self) -> Error {
        Error::Unfit(self)
    }
}

impl IntoError for &str {
    fn into_error(self) -> Error {
        Error::Unfit(self.into())
    }
}

/// A count followed by the singular or the plural, such as "1 label" or "2 labels".
pub(crate) fn counted(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

/// Returns [`Error::Inconsistent`] with the message `otherwise` unless the condition holds.
pub(crate) fn ensure(holds: bool, otherwise: &'static str) -> Result<()> {
    holds.then_some(()).ok_or(Error::Inconsistent(otherwise))
}

/// Returns an error unless `count` equals `expected`.
pub(crate) fn check_count(name: &'static str, count: usize, expected: usize) -> Result<()> {
    match count == expected {
        true => Ok(()),
        false => Err(Error::setting(name, count, expected)),
    }
}

/// Returns an error unless `value` is in `range`. A NaN is in no range.
pub(crate) fn check_range<T: PartialOrd + Display>(
    name: &'static str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Error::setting(
        name,
        value,
        format!("from {} to {}", range.start(), range.end()),
    ))
}
