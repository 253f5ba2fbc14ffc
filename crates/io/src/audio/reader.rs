//! Reading a recording as mono samples, in blocks or whole.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::decoder::{AudioInfo, Decoder};
use super::resampler::resampled_len;
use crate::{Error, ErrorKind, Resampler, Result, Warning};

const MIN_BLOCK_LEN: usize = 4096;
/// 4 GiB of samples: 12 hours at 24 kHz.
const MAX_WHOLE_LEN: usize = 1 << 30;

/// How to read a recording. By default its channels are averaged and its rate is kept.
///
/// A channel is inverted for as long as it would cancel the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AudioOptions {
    /// The one channel to read, counted from 1.
    pub channel: Option<usize>,
    /// The rate to convert to, in hertz.
    pub sample_rate: Option<u32>,
}

impl AudioOptions {
    /// Averages the channels and converts to `sample_rate` hertz.
    pub fn at_rate(sample_rate: u32) -> Self {
        Self {
            channel: None,
            sample_rate: Some(sample_rate),
        }
    }
}

/// A whole recording in memory.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Audio {
    /// Mono samples, with full scale at ±1. They are finite, and there is at least one.
    pub samples: Vec<f32>,
    /// The rate of `samples`, in hertz.
    pub sample_rate: u32,
    /// The recording before mixing and resampling.
    pub source: AudioInfo,
    /// What was wrong with the file and was worked around.
    pub warnings: Vec<Warning>,
}

impl Audio {
    /// The length in seconds.
    pub fn duration(&self) -> f64 {
        self.samples.len() as f64 / f64::from(self.sample_rate)
    }
}

/// Reads a whole recording of up to 2³⁰ samples. [`AudioReader`] has no such limit.
pub fn read_audio(path: impl AsRef<Path>, options: AudioOptions) -> Result<Audio> {
    let path = path.as_ref();
    let mut reader = AudioReader::open(path, options)?;
    let (source, sample_rate) = (reader.source(), reader.sample_rate());
    let stated_len = resampled_len(source.frames.unwrap_or(0), source.sample_rate, sample_rate);
    let check_len = |len: u64| {
        let limit_minutes = MAX_WHOLE_LEN as u64 / u64::from(sample_rate) / 60;
        if len > MAX_WHOLE_LEN as u64 {
            return Err(Error::new(path, ErrorKind::TooLong { limit_minutes }));
        }
        Ok(())
    };
    check_len(stated_len)?;
    let mut samples = Vec::with_capacity(stated_len.min(1 << 24) as usize);
    while let Some(block) = reader.next_block()? {
        check_len((samples.len() + block.len()) as u64)?;
        samples.extend_from_slice(block);
    }
    Ok(Audio {
        samples,
        sample_rate,
        source,
        warnings: reader.warnings(),
    })
}

/// Reads a recording of any length as blocks of mono samples, in constant memory.
///
/// The format is told from the content, not the name. Sample `n` is the sound at
/// `n / sample_rate` seconds, also after resampling and after a damaged stretch.
///
/// ```
/// use birdsong_io::{AudioOptions, AudioReader};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("night.wav");
/// # birdsong_io::write_wav(&path, &[0.0; 48_000], 48_000)?;
/// let mut reader = AudioReader::open(&path, AudioOptions::at_rate(24_000))?;
/// let mut len = 0;
/// while let Some(block) = reader.next_block()? {
///     len += block.len();
/// }
/// assert_eq!((reader.source().sample_rate, len), (48_000, 24_000));
/// assert!(reader.warnings().is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct AudioReader {
    path: PathBuf,
    decoder: Decoder,
    sample_rate: u32,
    /// `None` once the file has ended or failed.
    resampler: Option<Resampler>,
    decoded: Vec<f32>,
    block: Vec<f32>,
}

impl AudioReader {
    /// Opens a recording. An empty one, or one without the channel asked for, is an error.
    pub fn open(path: impl AsRef<Path>, options: AudioOptions) -> Result<Self> {
        let path = path.as_ref();
        Self::new(path, Decoder::open(path, options.channel), options)
    }

    /// Reads a WAV stream of unknown length, as `arecord`, `sox` and `ffmpeg` write it to a pipe.
    /// `name` is used only in messages. If the stream ends within a sample, only that sample is
    /// left out.
    ///
    /// ```no_run
    /// let mut live = birdsong_io::AudioReader::from_wav_stream("-", std::io::stdin(), Default::default())?;
    /// while let Some(block) = live.next_block()? {
    ///     println!("{} more samples", block.len());
    /// }
    /// # Ok::<(), birdsong_io::Error>(())
    /// ```
    pub fn from_wav_stream(
        name: impl AsRef<Path>,
        input: impl Read + Send + Sync + 'static,
        options: AudioOptions,
    ) -> Result<Self> {
        let name = name.as_ref();
        Self::new(
            name,
            Decoder::of_live_wav(name, Box::new(input), options.channel),
            options,
        )
    }

    fn new(
        path: &Path,
        decoder: Result<Decoder, ErrorKind>,
        options: AudioOptions,
    ) -> Result<Self> {
        let fail = |kind: ErrorKind| Error::new(path, kind);
        let mut decoder = decoder.map_err(fail)?;
        let mut decoded = Vec::new();
        decoder.read(&mut decoded).map_err(fail)?;
        let source_rate = decoder.info.sample_rate;
        let sample_rate = options.sample_rate.unwrap_or(source_rate);
        let resampler =
            Some(Resampler::new(source_rate, sample_rate).map_err(|cause| fail(cause.into()))?);
        Ok(Self {
            path: path.to_owned(),
            decoder,
            sample_rate,
            resampler,
            decoded,
            block: Vec::new(),
        })
    }

    /// The recording before mixing and resampling.
    pub fn source(&self) -> AudioInfo {
        self.decoder.info
    }

    /// The rate of the blocks, in hertz.
    pub fn sample_rate(&self) -> u32 {
        self.sample_rate
    }

    /// The next few thousand samples, all finite, or `None` at the end and after an error.
    pub fn next_block(&mut self) -> Result<Option<&[f32]>> {
        self.block.clear();
        while self.block.len() < MIN_BLOCK_LEN {
            let Some(mut resampler) = self.resampler.take() else {
                break;
            };
            let more = self
                .decoder
                .read(&mut self.decoded)
                .map_err(|kind| Error::new(&self.path, kind))?;
            resampler.push(&self.decoded, &mut self.block);
            self.decoded.clear();
            if more {
                self.resampler = Some(resampler);
            } else {
                resampler.finish(&mut self.block);
            }
        }
        Ok((!self.block.is_empty()).then_some(&self.block))
    }

    /// Makes the next block start at the file's sample nearest to `seconds`. Past the end there are
    /// no more blocks.
    ///
    /// Plain WAV seeks directly, and FLAC skips its packets without decoding them. Any other format
    /// is decoded up to that time, and from the start of the file when seeking backwards, so visit
    /// several times in ascending order. For a WAV stream, seeking backwards is an error.
    pub fn seek(&mut self, seconds: f64) -> Result<()> {
        let fail = |kind: ErrorKind| Error::new(&self.path, kind);
        let (decoder, decoded) = (&mut self.decoder, &mut self.decoded);
        let frame = (seconds * f64::from(decoder.info.sample_rate)).round() as u64;
        self.resampler = None;
        if frame < decoder.frames_given - decoded.len() as u64 {
            decoder.rewind().map_err(fail)?;
            decoded.clear();
        }
        let mut has_more = true;
        while has_more && decoder.frames_given <= frame {
            decoded.clear();
            decoder.skip_towards(frame).map_err(fail)?;
            has_more = decoder.read(decoded).map_err(fail)?;
        }
        let kept = decoder.frames_given.saturating_sub(frame) as usize;
        decoded.drain(..decoded.len() - kept);
        let resampler = Resampler::new(decoder.info.sample_rate, self.sample_rate);
        self.resampler = Some(resampler.map_err(|cause| fail(cause.into()))?);
        Ok(())
    }

    /// A warning if the recording is digital silence, or ends in more than a second of it, as
    /// after a dead microphone or an unfinished copy. Ask after the last block.
    pub fn silence(&self) -> Option<Warning> {
        let kind = self.decoder.silence()?;
        Some(Warning::new(&self.path, None, kind))
    }

    /// What has been worked around so far, at most one of each kind. Ask after the last block.
    pub fn warnings(&self) -> Vec<Warning> {
        self.decoder
            .warnings()
            .map(|kind| Warning::new(&self.path, None, kind))
            .collect()
    }
}

impl fmt::Debug for AudioReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AudioReader")
            .field("path", &self.path)
            .field("source", &self.source())
            .field("sample_rate", &self.sample_rate)
            .finish_non_exhaustive()
    }
}
