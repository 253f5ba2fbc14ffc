//! From a file's packets to mono samples at the file's own rate, each at its right time.

use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use symphonia::core::codecs::audio::{AudioCodecId, AudioDecoder, well_known as codecs};
use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, Track, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream};
use symphonia::core::packet::Packet;

use super::resampler::check_rate;
use super::wav_repair;
use crate::{AudioInfo, ErrorKind, WarningKind};

/// Float files are sometimes scaled like 32-bit integers. Far beyond that, powers overflow.
const MAX_LEVEL: f32 = 1e10;
/// A longer jump in the timestamps is itself damage, and would take ages to fill.
const MAX_GAP_SECONDS: u64 = 600;
const SILENCE_BLOCK: u64 = 4096;

/// Decodes one file, in the order of its packets.
pub(super) struct Decoder {
    format: Box<dyn FormatReader>,
    track: Track,
    codec: Box<dyn AudioDecoder>,
    channel: Option<usize>,
    pub info: AudioInfo,
    /// The last packet's samples by channel, if they are still to be given.
    planes: Vec<Vec<f32>>,
    /// Frames of silence to give before `planes`.
    gap: u64,
    /// Frames given so far.
    position: u64,
    /// Where the current stream began: an Ogg file can be a chain of them.
    stream_start: u64,
    /// Whether a packet was lost since the last good one.
    lost_packet: bool,
    sizes_were_wrong: bool,
    cut_off: bool,
    /// The first damaged frame, and how many there are in all.
    damage: Option<(u64, u64)>,
}

impl Decoder {
    /// Opens a file and decodes its first packet, which settles its rate and channels.
    pub fn open(path: &Path, channel: Option<usize>) -> Result<Self, ErrorKind> {
        contain_panics(|| {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            if metadata.is_file() && metadata.len() == 0 {
                return Err(ErrorKind::EmptyRecording);
            }
            if metadata.is_dir() {
                return Err(io::Error::from(io::ErrorKind::IsADirectory).into());
            }
            let wav = if metadata.is_file() {
                wav_repair::repair(&file)?
            } else {
                None
            };
            let (source, frames, sizes_were_wrong): (Box<dyn MediaSource>, _, _) = match wav {
                Some(wav) => (wav.source, Some(wav.frames), wav.sizes_were_wrong),
                None => (Box::new(file), None, false),
            };
            let stream = MediaSourceStream::new(source, Default::default());
            let format = symphonia::default::get_probe()
                .probe(&Hint::new(), stream, Default::default(), Default::default())
                .map_err(|fault| match fault {
                    Fault::Unsupported(why) if why.contains("probe") => ErrorKind::NotAudio,
                    fault => explain(fault),
                })?;
            let (track, codec) = choose_track(&*format)?;
            let info = AudioInfo {
                sample_rate: 0,
                channels: 0,
                frames: frames.or(track.num_frames),
            };
            let mut decoder = Self {
                format,
                track,
                codec,
                channel,
                info,
                planes: Vec::new(),
                gap: 0,
                position: 0,
                stream_start: 0,
                lost_packet: false,
                sizes_were_wrong,
                cut_off: false,
                damage: None,
            };
            if !decoder.decode_packet()? {
                return Err(if decoder.lost_packet {
                    ErrorKind::Undecodable("every packet is damaged".into())
                } else {
                    ErrorKind::EmptyRecording
                });
            }
            decoder.info.channels = decoder.planes.len();
            Ok(decoder)
        })
    }

    /// Appends some samples to `output`, or returns `false` at the end of the file.
    pub fn read(&mut self, output: &mut Vec<f32>) -> Result<bool, ErrorKind> {
        if self.planes.first().is_none_or(Vec::is_empty)
            && !contain_panics(|| self.decode_packet())?
        {
            return Ok(false);
        }
        let start = output.len();
        if self.gap > 0 {
            let len = self.gap.min(SILENCE_BLOCK);
            output.resize(start + len as usize, 0.0);
            self.gap -= len;
        } else {
            self.mix_down(output)?;
            self.check_levels(&output[start..])?;
            self.planes.iter_mut().for_each(Vec::clear);
        }
        self.position += (output.len() - start) as u64;
        Ok(true)
    }

    /// What has been worked around so far.
    pub fn warnings(&self) -> impl Iterator<Item = WarningKind> {
        let damage = self.damage.map(|(first, frames)| WarningKind::Damaged {
            first: self.seconds(first),
            seconds: self.seconds(frames),
        });
        let sizes = self.sizes_were_wrong.then_some(WarningKind::WrongSizes);
        let cut_off = self.cut_off.then(|| WarningKind::CutOff {
            seconds: self.seconds(self.position),
        });
        [sizes, damage, cut_off].into_iter().flatten()
    }

    fn seconds(&self, frames: u64) -> f64 {
        frames as f64 / f64::from(self.info.sample_rate)
    }

    /// Fills `planes` from the next packet that holds sound, or returns `false` at the end.
    fn decode_packet(&mut self) -> Result<bool, ErrorKind> {
        while let Some(packet) = self.next_packet()? {
            let Ok(sound) = self.codec.decode(&packet) else {
                self.lost_packet = true;
                continue;
            };
            if sound.is_empty() {
                continue;
            }
            let rate = sound.spec().rate();
            check_rate(rate)?;
            sound.copy_to_vecs_planar(&mut self.planes);
            if self.info.sample_rate != 0 && self.info.sample_rate != rate {
                let (old, at) = (self.info.sample_rate, self.seconds(self.position));
                let why = format!("the sample rate changes from {old} to {rate} Hz at {at:.3} s");
                return Err(ErrorKind::Undecodable(why));
            }
            self.info.sample_rate = rate;
            self.measure_gap(&packet)?;
            return Ok(true);
        }
        Ok(false)
    }

    fn next_packet(&mut self) -> Result<Option<Packet>, ErrorKind> {
        loop {
            match self.format.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.track.id => {}
                Ok(Some(packet)) if !packet.data.is_empty() => return Ok(Some(packet)),
                Ok(_) => break,
                Err(Fault::IoError(cause)) if cause.kind() == io::ErrorKind::UnexpectedEof => break,
                Err(Fault::ResetRequired) => {
                    (self.track, self.codec) = choose_track(&*self.format)?;
                    self.stream_start = self.position;
                }
                Err(fault) => return Err(explain(fault)),
            }
        }
        self.cut_off = self
            .info
            .frames
            .is_some_and(|frames| self.position < frames);
        Ok(None)
    }

    /// Finds from a packet's timestamp how much sound was lost before it.
    fn measure_gap(&mut self, packet: &Packet) -> Result<(), ErrorKind> {
        let Some(base) = self.track.time_base else {
            return Ok(());
        };
        let rate = self.info.sample_rate;
        let start = packet.pts.saturating_add(packet.trim_start);
        let ticks = i128::from(start.get()) - i128::from(self.track.start_ts.get().max(0));
        let start =
            ticks * i128::from(base.numer.get()) * i128::from(rate) / i128::from(base.denom.get());
        let gap = start - i128::from(self.position - self.stream_start);
        // Some containers round their timestamps to a millisecond.
        let tolerance = if self.lost_packet { 0 } else { rate / 500 };
        self.lost_packet = false;
        if gap > i128::from(MAX_GAP_SECONDS * u64::from(rate)) {
            let at = self.seconds(self.position);
            return Err(ErrorKind::Undecodable(format!(
                "the timestamps are damaged at {at:.3} s"
            )));
        }
        if gap > i128::from(tolerance) {
            self.gap = gap as u64;
            self.damage.get_or_insert((self.position, 0)).1 += self.gap;
        }
        Ok(())
    }

    fn mix_down(&self, output: &mut Vec<f32>) -> Result<(), ErrorKind> {
        let channels = self.planes.len();
        let chosen = match self.channel {
            None => &self.planes[..],
            Some(channel) if (1..=channels).contains(&channel) => {
                &self.planes[channel - 1..channel]
            }
            Some(channel) => return Err(ErrorKind::NoSuchChannel { channel, channels }),
        };
        let start = output.len();
        output.resize(start + self.planes[0].len(), 0.0);
        let gain = 1.0 / chosen.len() as f32;
        for plane in chosen {
            for (sum, sample) in output[start..].iter_mut().zip(plane) {
                *sum += gain * sample;
            }
        }
        Ok(())
    }

    fn check_levels(&self, samples: &[f32]) -> Result<(), ErrorKind> {
        let is_sound = |sample: &f32| sample.abs() <= MAX_LEVEL;
        // Counting has no early exit, so it vectorises.
        if samples.iter().filter(|sample| is_sound(sample)).count() == samples.len() {
            return Ok(());
        }
        let index = samples.iter().take_while(|sample| is_sound(sample)).count();
        let seconds = self.seconds(self.position + index as u64);
        Err(ErrorKind::BadSample {
            seconds,
            value: samples[index],
        })
    }
}

fn choose_track(format: &dyn FormatReader) -> Result<(Track, Box<dyn AudioDecoder>), ErrorKind> {
    let no_audio = || ErrorKind::Undecodable("the file has no audio track in a known codec".into());
    let track = format
        .default_track(TrackType::Audio)
        .ok_or_else(no_audio)?;
    let params = track
        .codec_params
        .as_ref()
        .and_then(|params| params.audio())
        .ok_or_else(no_audio)?;
    let registry = symphonia::default::get_codecs();
    if registry.get_audio_decoder(params.codec).is_none() {
        return Err(ErrorKind::UnsupportedCodec(codec_name(params.codec)));
    }
    let codec = registry
        .make_audio_decoder(params, &Default::default())
        .map_err(explain)?;
    Ok((track.clone(), codec))
}

fn codec_name(codec: AudioCodecId) -> String {
    let name = match codec {
        codecs::CODEC_ID_OPUS => "Opus",
        codecs::CODEC_ID_SPEEX => "Speex",
        codecs::CODEC_ID_MP1 => "MP1",
        codecs::CODEC_ID_MP2 => "MP2",
        codecs::CODEC_ID_AC3 | codecs::CODEC_ID_EAC3 => "AC-3",
        codecs::CODEC_ID_DCA => "DTS",
        codecs::CODEC_ID_WMA => "WMA",
        codecs::CODEC_ID_WAVPACK => "WavPack",
        _ => return format!("with number {codec}"),
    };
    name.into()
}

fn explain(fault: Fault) -> ErrorKind {
    match fault {
        Fault::IoError(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
            ErrorKind::Undecodable("the file ends within its header".into())
        }
        Fault::IoError(cause) => cause.into(),
        fault => ErrorKind::Undecodable(fault.to_string()),
    }
}

/// One damaged file must not end a batch, even if it trips an assertion in a codec.
fn contain_panics<T>(work: impl FnOnce() -> Result<T, ErrorKind>) -> Result<T, ErrorKind> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(ErrorKind::Undecodable("the file is damaged".into())))
}
