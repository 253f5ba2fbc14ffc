//! From a file's packets to mono samples at the file's own rate, each at its right time.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use symphonia::core::codecs::audio::AudioDecoder;
use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::Track;
use symphonia::core::packet::Packet;
use symphonia::core::units::Duration;

use super::container::{Container, explain};
use super::resampler::check_rate;
use crate::{AudioInfo, ErrorKind, WarningKind};

/// Float files are sometimes scaled like 32-bit integers. Far beyond that, powers overflow.
const MAX_LEVEL: f32 = 1e10;
/// More lost sound than this means that the timestamps are damaged, and would take ages to fill.
const MAX_LOST_SECONDS: u64 = 3600;
/// Some containers round their timestamps to a millisecond.
const ROUNDING_SECONDS: f64 = 0.002;
/// What headers may overstate: a last packet that was cut short.
const MAX_SHORTFALL: u64 = 4096;
const SILENCE_BLOCK: u64 = 4096;

/// Decodes one file, in the order of its packets.
pub(super) struct Decoder {
    container: Container,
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
    /// Frames of the lead-in that are still to be dropped.
    lead_in_left: u64,
    cut_off: bool,
    /// The first damaged frame, and how many there are in all.
    damage: Option<(u64, u64)>,
}

impl Decoder {
    /// Opens a file and decodes its first packet, which settles its rate and channels.
    pub fn open(path: &Path, channel: Option<usize>) -> Result<Self, ErrorKind> {
        contain_panics(|| {
            let container = Container::open(path)?;
            let (track, codec) = container.track()?;
            let frames = container
                .wav_frames
                .or(track.num_frames)
                .filter(|&frames| frames > 0);
            let frames = frames.map(|frames| frames.saturating_sub(container.lead_in));
            let info = AudioInfo {
                sample_rate: 0,
                channels: 0,
                frames,
            };
            let mut decoder = Self {
                lead_in_left: container.lead_in,
                container,
                track,
                codec,
                channel,
                info,
                planes: Vec::new(),
                gap: 0,
                position: 0,
                stream_start: 0,
                lost_packet: false,
                cut_off: false,
                damage: None,
            };
            if !decoder.decode_packet()? {
                return Err(if decoder.cut_off || decoder.lost_packet {
                    ErrorKind::Undecodable("the file is damaged or cut off before any sound".into())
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
        if self.decoded_len() == 0 && !contain_panics(|| self.decode_packet())? {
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
        let sizes = self
            .container
            .sizes_were_wrong
            .then_some(WarningKind::WrongSizes);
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
            let rate = sound.spec().rate();
            sound.copy_to_vecs_planar(&mut self.planes);
            self.settle_rate(rate)?;
            let dropped = self.lead_in_left.min(self.decoded_len() as u64);
            self.lead_in_left -= dropped;
            for plane in &mut self.planes {
                plane.drain(..dropped as usize);
            }
            match &mut self.container.splitter {
                Some(splitter) => splitter.split(&mut self.planes),
                None => self.measure_gap(&packet)?,
            }
            if self.decoded_len() > 0 {
                return Ok(true);
            }
        }
        self.cut_off |= self.has_lost_end()?;
        Ok(false)
    }

    fn decoded_len(&self) -> usize {
        self.planes.first().map_or(0, Vec::len)
    }

    fn settle_rate(&mut self, rate: u32) -> Result<(), ErrorKind> {
        check_rate(rate)?;
        if self.info.sample_rate != 0 && self.info.sample_rate != rate {
            let (old, at) = (self.info.sample_rate, self.seconds(self.position));
            let why = format!("the sample rate changes from {old} to {rate} Hz at {at:.3} s");
            return Err(ErrorKind::Undecodable(why));
        }
        self.info.sample_rate = rate;
        Ok(())
    }

    fn next_packet(&mut self) -> Result<Option<Packet>, ErrorKind> {
        loop {
            match self.container.format.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.track.id => {}
                Ok(Some(packet)) if !packet.data.is_empty() => {
                    return Ok(Some(self.untrimmed(packet)));
                }
                Ok(Some(_)) if self.container.wav_frames.is_none() => {}
                Ok(_) => return Ok(None),
                Err(Fault::IoError(cause)) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                    self.cut_off |= self.info.frames.is_none();
                    return Ok(None);
                }
                Err(Fault::ResetRequired) => {
                    (self.track, self.codec) = self.container.track()?;
                    self.stream_start = self.position;
                }
                Err(fault) => return Err(explain(fault)),
            }
        }
    }

    /// The MP3 reader trims all that follows the length it expects. That length is only a guess
    /// when there is no header, and only the first part's when files were joined.
    fn untrimmed(&self, mut packet: Packet) -> Packet {
        let padding = u64::from(self.track.padding.unwrap_or(0));
        if self.container.scan.is_some() && packet.trim_end.get() > padding {
            packet.trim_end = Duration::ZERO;
        }
        packet
    }

    fn has_lost_end(&mut self) -> Result<bool, ErrorKind> {
        let is_short = self
            .info
            .frames
            .is_some_and(|frames| self.position + MAX_SHORTFALL < frames);
        Ok(match &mut self.container.scan {
            // Only an encoder that states its delay states a length that is not a guess.
            Some(scan) => scan.has_lost_end()? || (is_short && self.track.delay.is_some()),
            None => is_short || self.lost_packet,
        })
    }

    /// Finds how much sound was lost before a packet that has just been decoded.
    fn measure_gap(&mut self, packet: &Packet) -> Result<(), ErrorKind> {
        let lost = match &mut self.container.scan {
            Some(scan) => scan.lost_before(&packet.data)? * packet.dur.get(),
            None => self.jump_in_timestamps(packet),
        };
        if lost > 0 {
            let (_, in_all) = self.damage.get_or_insert((self.position, 0));
            *in_all = in_all.saturating_add(lost);
            if *in_all > MAX_LOST_SECONDS * u64::from(self.info.sample_rate) {
                let at = self.seconds(self.position);
                return Err(ErrorKind::Undecodable(format!(
                    "too damaged to follow after {at:.3} s"
                )));
            }
            self.gap += lost;
        }
        Ok(())
    }

    fn jump_in_timestamps(&mut self, packet: &Packet) -> u64 {
        let Some(base) = self.track.time_base.filter(|_| self.decoded_len() > 0) else {
            return 0;
        };
        let rate = f64::from(self.info.sample_rate);
        let start = packet.pts.saturating_add(packet.trim_start);
        let ticks = start.get() as f64 - self.track.start_ts.get().max(0) as f64;
        let start = ticks * f64::from(base.numer.get()) * rate / f64::from(base.denom.get());
        let jump = start - (self.position - self.stream_start + self.container.lead_in) as f64;
        let tolerance = if std::mem::take(&mut self.lost_packet) {
            0.0
        } else {
            ROUNDING_SECONDS * rate
        };
        if jump > tolerance {
            jump.round() as u64
        } else {
            0
        }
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
        output.resize(start + self.decoded_len(), 0.0);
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

/// One damaged file must not end a batch, even if it trips an assertion in a codec.
fn contain_panics<T>(work: impl FnOnce() -> Result<T, ErrorKind>) -> Result<T, ErrorKind> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(ErrorKind::Undecodable("the file is damaged".into())))
}
