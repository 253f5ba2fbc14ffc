//! From a file's streams to mono samples at the file's own rate, each at its right time.
//!
//! Every format is handled alike: when a stream ends, the rest of the file is searched for another,
//! and decoding continues there. If sound is left that cannot be read, the error gives its time.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use super::container::Container;
use super::mixer::Mixer;
use super::resampler::check_rate;
use super::stream::{Decoded, MAX_PACKET_FRAMES, Stream};
use super::wav_format::Input;
use crate::{ErrorKind, WarningKind};

/// The largest sample accepted. Float files are sometimes scaled like 32-bit integers, but far
/// beyond that, powers overflow.
const MAX_LEVEL: f32 = 1e10;
/// More lost sound than this means that the timestamps are damaged, and filling it with silence
/// would take very long.
const MAX_LOST_SECONDS: u64 = 3600;
const SILENCE_BLOCK: u64 = 4096;
/// Editors and encoders may end a recording with this much digital silence.
const MAX_MARGIN_SECONDS: f64 = 1.0;

/// A recording as its file stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct AudioInfo {
    /// Frames per second.
    pub sample_rate: u32,
    /// The number of channels.
    pub channels: usize,
    /// The length that the file states, if any. For some MP3 files it is an estimate, for joined
    /// files it is the first one's, and a damaged file can state anything. Use it to show
    /// progress and not to allocate.
    pub frames: Option<u64>,
}

impl AudioInfo {
    /// The stated length in seconds.
    pub fn duration(&self) -> Option<f64> {
        self.frames
            .map(|frames| frames as f64 / f64::from(self.sample_rate))
    }
}

/// Decodes one file, in the order of its packets.
pub(super) struct Decoder {
    path: PathBuf,
    /// The current stream, or `None` after the last.
    stream: Option<Stream>,
    channel: Option<usize>,
    is_live: bool,
    mixer: Mixer,
    pub info: AudioInfo,
    /// The last packet's samples by channel, if they are still to be given.
    planes: Vec<Vec<f32>>,
    /// Frames of silence to give before `planes`.
    gap: u64,
    frames_decoded: u64,
    pub frames_given: u64,
    /// The value of the last sample, and the frame since which every sample has had that value.
    constant_run: (f32, u64),
    is_triggered: bool,
    is_converted_trigger: bool,
    sizes_were_wrong: bool,
    is_cut_off: bool,
    /// The first damaged frame, and how many there are in all.
    damage: Option<(u64, u64)>,
}

impl Decoder {
    /// Opens a file and decodes its first packet, which settles its rate and channels.
    pub fn open(path: &Path, channel: Option<usize>) -> Result<Self, ErrorKind> {
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            let why = "a folder, pipe or device, not a file";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, why).into());
        }
        if metadata.len() == 0 {
            return Err(ErrorKind::EmptyRecording);
        }
        Self::new(path, catch_panics(|| Container::open(path, 0))?, channel)
    }

    /// Goes back to the start of the file. A stream that is not a file cannot.
    pub fn rewind(&mut self) -> Result<(), ErrorKind> {
        if self.is_live {
            let why = "a stream cannot seek backwards";
            return Err(io::Error::new(io::ErrorKind::NotSeekable, why).into());
        }
        *self = Self::open(&self.path, self.channel)?;
        Ok(())
    }

    /// As [`open`](Self::open), for a WAV stream that is not a file.
    pub fn of_live_wav(
        name: &Path,
        input: Input,
        channel: Option<usize>,
    ) -> Result<Self, ErrorKind> {
        Self::new(
            name,
            catch_panics(|| Container::of_live_wav(name, input))?,
            channel,
        )
    }

    fn new(path: &Path, container: Container, channel: Option<usize>) -> Result<Self, ErrorKind> {
        let mut decoder = Self {
            path: path.to_owned(),
            channel,
            is_live: container.is_live,
            mixer: Mixer::default(),
            info: AudioInfo {
                sample_rate: 0,
                channels: 0,
                frames: container.frames,
            },
            planes: Vec::new(),
            gap: 0,
            frames_decoded: 0,
            frames_given: 0,
            constant_run: (0.0, 0),
            is_triggered: container.is_triggered,
            is_converted_trigger: container.is_converted_trigger,
            sizes_were_wrong: container.sizes_were_wrong,
            is_cut_off: false,
            damage: None,
            stream: Some(Stream::new(container)),
        };
        if !catch_panics(|| decoder.decode_packet())? {
            return Err(if decoder.is_cut_off {
                ErrorKind::Undecodable("the file is damaged or cut off before any sound".into())
            } else {
                ErrorKind::EmptyRecording
            });
        }
        decoder.info.channels = decoder.planes.len();
        Ok(decoder)
    }

    /// Appends any samples that are ready to `output`, and returns whether more may come.
    pub fn read(&mut self, output: &mut Vec<f32>) -> Result<bool, ErrorKind> {
        let has_more = self.decoded_len() > 0
            || catch_panics(|| self.decode_packet()).map_err(|cause| self.with_time(cause))?;
        let start = output.len();
        if !has_more || self.gap > 0 {
            self.mixer.flush(output);
            let len = self.gap.min(SILENCE_BLOCK);
            output.resize(output.len() + len as usize, 0.0);
            self.gap -= len;
        } else {
            let channels = self.planes.len();
            let chosen = match self.channel {
                None => &self.planes[..],
                Some(channel) if (1..=channels).contains(&channel) => {
                    &self.planes[channel - 1..channel]
                }
                Some(channel) => return Err(ErrorKind::NoSuchChannel { channel, channels }),
            };
            self.mixer.push(chosen, self.info.sample_rate, output);
            self.planes.iter_mut().for_each(Vec::clear);
        }
        self.check_levels(&output[start..])?;
        if let samples @ [.., last] = &output[start..] {
            let change = samples.iter().rposition(|sample| sample != last);
            if change.is_some() || *last != self.constant_run.0 {
                self.constant_run = (
                    *last,
                    self.frames_given + change.map_or(0, |at| at as u64 + 1),
                );
            }
        }
        self.frames_given += (output.len() - start) as u64;
        Ok(has_more)
    }

    /// Skips most of the way to `frame` without decoding, if it is far ahead and the format allows
    /// that.
    pub fn skip_towards(&mut self, frame: u64) -> Result<(), ErrorKind> {
        let ahead = frame.saturating_sub(self.frames_decoded);
        let Some(stream) = self.stream.as_mut().filter(|_| ahead > MAX_PACKET_FRAMES) else {
            return Ok(());
        };
        let skipped = catch_panics(|| stream.skip(ahead))?;
        if skipped > 0 {
            self.frames_decoded += skipped;
            (self.frames_given, self.gap) = (self.frames_decoded, 0);
            self.constant_run.1 = self.frames_given;
            self.planes.iter_mut().for_each(Vec::clear);
            self.mixer = Mixer::default();
        }
        Ok(())
    }

    /// A warning if the samples so far are all digital silence, or end in more of it than an editor
    /// would add.
    pub fn silence(&self) -> Option<WarningKind> {
        let (from, all) = (
            self.seconds(self.constant_run.1),
            self.seconds(self.frames_given),
        );
        let is_long = all - from > MAX_MARGIN_SECONDS && !self.is_triggered;
        (from == 0.0 || is_long).then_some(WarningKind::Silence { from })
    }

    /// What has been worked around so far.
    pub fn warnings(&self) -> impl Iterator<Item = WarningKind> {
        let damage = self.damage.map(|(first, frames)| WarningKind::Damaged {
            first: self.seconds(first),
            seconds: self.seconds(frames),
        });
        let sizes = self.sizes_were_wrong.then_some(WarningKind::WrongSizes);
        let cut_off = self.is_cut_off.then(|| WarningKind::CutOff {
            seconds: self.seconds(self.frames_decoded),
        });
        [
            sizes,
            damage,
            cut_off,
            self.is_converted_trigger
                .then_some(WarningKind::ConvertedTrigger),
        ]
        .into_iter()
        .flatten()
    }

    fn seconds(&self, frames: u64) -> f64 {
        frames as f64 / f64::from(self.info.sample_rate)
    }

    fn decoded_len(&self) -> usize {
        self.planes.first().map_or(0, Vec::len)
    }

    fn with_time(&self, cause: ErrorKind) -> ErrorKind {
        ErrorKind::UnreadableAfter {
            seconds: self.seconds(self.frames_decoded),
            cause: match cause {
                ErrorKind::Undecodable(why) => why,
                ErrorKind::EmptyRecording => "an empty file is joined on".into(),
                cause => cause.to_string(),
            },
        }
    }

    /// Fills `planes` from the next packet of any stream, or returns `false` at the end.
    fn decode_packet(&mut self) -> Result<bool, ErrorKind> {
        while let Some(stream) = &mut self.stream {
            if let Some(Decoded { sample_rate, gap }) = stream.decode(&mut self.planes)? {
                self.set_rate(sample_rate)?;
                self.add_gap(gap)?;
                self.frames_decoded += self.decoded_len() as u64;
                return Ok(true);
            }
            self.is_cut_off |= stream.is_cut_off();
            let next_start = stream.container.next_stream()?;
            let next = next_start
                .map(|start| Container::open(&self.path, start))
                .transpose()?;
            self.sizes_were_wrong |= next.as_ref().is_some_and(|next| next.sizes_were_wrong);
            self.stream = next.map(Stream::new);
        }
        Ok(false)
    }

    fn set_rate(&mut self, rate: u32) -> Result<(), ErrorKind> {
        check_rate(rate)?;
        let old = self.info.sample_rate;
        if old != 0 && old != rate {
            let why = format!("the sample rate changes from {old} to {rate} Hz");
            return Err(ErrorKind::Undecodable(why));
        }
        self.info.sample_rate = rate;
        Ok(())
    }

    fn add_gap(&mut self, frames: u64) -> Result<(), ErrorKind> {
        if frames > 0 {
            let (_, in_all) = self.damage.get_or_insert((self.frames_decoded, 0));
            *in_all = in_all.saturating_add(frames);
            if *in_all > MAX_LOST_SECONDS * u64::from(self.info.sample_rate) {
                return Err(ErrorKind::Undecodable("too damaged to follow".into()));
            }
            self.gap = frames;
            self.frames_decoded += frames;
        }
        Ok(())
    }

    fn check_levels(&self, samples: &[f32]) -> Result<(), ErrorKind> {
        let is_sound = |sample: &f32| sample.abs() <= MAX_LEVEL;
        // Counting has no early exit, so the compiler vectorises it.
        if samples.iter().filter(|sample| is_sound(sample)).count() == samples.len() {
            return Ok(());
        }
        let index = samples.iter().take_while(|sample| is_sound(sample)).count();
        Err(ErrorKind::BadSample {
            seconds: self.seconds(self.frames_given + index as u64),
            value: samples[index],
        })
    }
}

/// Turns a panic into an error. A damaged file may fail an assertion in a codec, and must not end a
/// batch.
fn catch_panics<T>(work: impl FnOnce() -> Result<T, ErrorKind>) -> Result<T, ErrorKind> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(ErrorKind::Undecodable("the file is damaged".into())))
}
