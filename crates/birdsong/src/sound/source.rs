//! Where sound comes from.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use birdsong_io::RecordingPath;

use super::recording::Recording;

/// A file, samples in memory or a live stream. Every job takes them alike. Clones share the sound.
///
/// ```
/// use birdsong::Source;
///
/// let night = Source::file("survey/pond/0400.flac").with_channel(Some(2));
/// let clip = Source::samples("clip", vec![0.0; 48_000], 48_000);
/// let microphone = Source::wav_stream("microphone", std::io::stdin());
/// assert!(night.path().is_some() && clip.path().is_none() && microphone.path().is_none());
/// ```
#[derive(Clone)]
pub struct Source {
    name: String,
    /// The relative path that output files are named after.
    relative: PathBuf,
    pub(super) content: SourceContent,
    channel: Option<usize>,
}

#[derive(Clone)]
pub(super) enum SourceContent {
    File(PathBuf),
    /// Mono samples and their rate.
    Samples(Arc<[f32]>, u32),
    Decoded(Arc<Recording>),
    /// A WAV stream. It is `None` once a reader has taken it.
    Stream(Arc<Mutex<Option<Box<dyn Read + Send + Sync>>>>),
}

impl Source {
    /// A recording in any format that [`io`](birdsong_io) reads. It is not opened yet.
    pub fn file(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self {
            relative: path.file_name().unwrap_or_default().into(),
            ..Self::new(
                path.display().to_string(),
                SourceContent::File(path.to_owned()),
            )
        }
    }

    /// Mono samples. `name` stands in messages and names the outputs.
    pub fn samples(
        name: impl Into<String>,
        samples: impl Into<Arc<[f32]>>,
        sample_rate: u32,
    ) -> Self {
        Self::new(
            name.into(),
            SourceContent::Samples(samples.into(), sample_rate),
        )
    }

    /// A WAV stream of unknown length, such as a recorder's pipe. It can be read once.
    pub fn wav_stream(name: impl Into<String>, input: impl Read + Send + Sync + 'static) -> Self {
        let input: Box<dyn Read + Send + Sync> = Box::new(input);
        Self::new(
            name.into(),
            SourceContent::Stream(Arc::new(Mutex::new(Some(input)))),
        )
    }

    pub(crate) fn decoded(recording: &Arc<Recording>) -> Self {
        Self::new(
            recording.name().into(),
            SourceContent::Decoded(Arc::clone(recording)),
        )
    }

    fn new(name: String, content: SourceContent) -> Self {
        Self {
            relative: Path::new(&name)
                .file_name()
                .unwrap_or("sound".as_ref())
                .into(),
            name,
            content,
            channel: None,
        }
    }

    /// Listens to one channel of a file or a stream, counted from 1. With `None` all are mixed.
    #[must_use]
    pub fn with_channel(self, channel: Option<usize>) -> Self {
        Self { channel, ..self }
    }

    /// The file's path, or the name that was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its path, if it is a file.
    pub fn path(&self) -> Option<&Path> {
        match &self.content {
            SourceContent::File(path) => Some(path),
            _ => None,
        }
    }

    /// Its path or name, with the relative path that output files are named after.
    pub fn place(&self) -> RecordingPath {
        RecordingPath {
            path: self.path().unwrap_or(self.name.as_ref()).to_owned(),
            relative: self.relative.clone(),
        }
    }

    /// The channel that is listened to, unless all are mixed.
    pub fn channel(&self) -> Option<usize> {
        self.channel
    }

    /// The decoded recording, if the source is one.
    pub(crate) fn recording(&self) -> Option<&Arc<Recording>> {
        match &self.content {
            SourceContent::Decoded(recording) => Some(recording),
            _ => None,
        }
    }

    /// Whether it is a live stream, whose results should be reported without waiting for more
    /// samples.
    pub(crate) fn is_live(&self) -> bool {
        matches!(self.content, SourceContent::Stream(_))
    }
}

/// A file that was found below a folder. Its output files get the same sub-folders.
impl From<&RecordingPath> for Source {
    fn from(found: &RecordingPath) -> Self {
        Self {
            relative: found.relative.clone(),
            ..Self::file(&found.path)
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source")
            .field("name", &self.name)
            .field("channel", &self.channel)
            .finish_non_exhaustive()
    }
}
