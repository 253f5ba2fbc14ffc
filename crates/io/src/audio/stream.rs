//! Decoding one stream, and measuring the sound that was lost between its packets.

use symphonia::core::packet::Packet;
use symphonia::core::units::Timestamp;

use super::container::Container;
use crate::ErrorKind;

/// Timestamps that were rounded, or read from a phone's clock, are wrong by less than this.
const MAX_JITTER_SECONDS: f64 = 0.1;
/// Truncation spoils the last packet. If more than this many at the end do not decode, there is
/// sound that cannot be read, which is an error.
const MAX_LOST_PACKETS_AT_END: u64 = 4;
/// The longest packet of WAV or FLAC.
pub(super) const MAX_PACKET_FRAMES: u64 = 1 << 17;

/// The rate of the samples that [`Stream::decode`] gave, and the gap before them.
pub(super) struct Decoded {
    pub sample_rate: u32,
    /// The frames that were lost before them.
    pub gap: u64,
}

pub(super) struct Stream {
    pub container: Container,
    /// Frames so far, with the lead-in and the gaps.
    position: u64,
    /// The timestamp of position zero, in frames.
    origin: Option<f64>,
    /// Packets that would not decode since the last that did.
    lost_packets: u64,
}

impl Stream {
    pub fn new(container: Container) -> Self {
        Self {
            container,
            position: 0,
            origin: None,
            lost_packets: 0,
        }
    }

    /// Fills `planes` from the next packet that holds sound, or returns `None` at the end.
    pub fn decode(&mut self, planes: &mut Vec<Vec<f32>>) -> Result<Option<Decoded>, ErrorKind> {
        while let Some(mut packet) = self.container.next_packet()? {
            self.trim_only_padding(&mut packet);
            let Some(sample_rate) = self.container.codec.decode(&packet, planes) else {
                self.lost_packets += 1;
                continue;
            };
            if let Some(splitter) = &mut self.container.splitter {
                splitter.split(planes);
            }
            let len = planes.first().map_or(0, Vec::len) as u64;
            if len == 0 {
                continue;
            }
            let gap = self.gap_before(&packet, sample_rate);
            let gap = gap - self.advance(gap);
            let lead_in = self.advance(len);
            for plane in planes.iter_mut() {
                plane.drain(..lead_in as usize);
            }
            if lead_in < len {
                return Ok(Some(Decoded { sample_rate, gap }));
            }
        }
        if self.lost_packets > MAX_LOST_PACKETS_AT_END {
            let why = format!(
                "the last {} packets are damaged or in another format",
                self.lost_packets
            );
            return Err(ErrorKind::Undecodable(why));
        }
        Ok(None)
    }

    /// Passes over up to `frames` without decoding them, and returns how many.
    pub fn skip(&mut self, frames: u64) -> Result<u64, ErrorKind> {
        if let Some(rest) = self
            .container
            .rest_from(self.position.saturating_add(frames))?
        {
            *self = Self::new(rest);
            return Ok(frames);
        }
        // The last packet may hold fewer frames than it states.
        let frames = frames.min(self.container.min_frames.saturating_sub(self.position));
        let mut skipped = 0;
        while self.container.has_independent_packets()
            && skipped + MAX_PACKET_FRAMES <= frames
            && let Some(packet) = self.container.next_packet()?
        {
            skipped += packet.dur.get();
        }
        self.advance(skipped);
        Ok(skipped)
    }

    /// Whether the stream ended too soon. Call this after its last packet.
    pub fn is_cut_off(&self) -> bool {
        let container = &self.container;
        let is_short = self.position.saturating_sub(container.lead_in) < container.min_frames;
        is_short || container.is_cut_off || self.lost_packets > 0
    }

    /// Symphonia trims every Ogg page to its timestamp. Some encoders stamp a Vorbis page too early,
    /// which would cut sound out of the middle, so only frames past the stated end are trimmed.
    fn trim_only_padding(&self, packet: &mut Packet) {
        if self.container.codec.is_vorbis()
            && let Some(frames) = self.container.frames
        {
            let (kept, trimmed) = (packet.dur.get(), packet.trim_end.get());
            let end = self.position.saturating_add(kept + trimmed);
            let padding = end.saturating_sub(frames).min(trimmed);
            (packet.dur, packet.trim_end) = ((kept + trimmed - padding).into(), padding.into());
        }
    }

    /// Moves on by `frames`, and returns how many of them were lead-in.
    fn advance(&mut self, frames: u64) -> u64 {
        let lead_in = self.container.lead_in.saturating_sub(self.position);
        self.position = self.position.saturating_add(frames);
        lead_in.min(frames)
    }

    /// The number of frames lost before a packet: how far its timestamp is ahead of the frames
    /// decoded so far.
    fn gap_before(&mut self, packet: &Packet, sample_rate: u32) -> u64 {
        let follows_loss = std::mem::take(&mut self.lost_packets) > 0;
        let container = &self.container;
        // The timestamps of channels that are still to be split count samples, not frames.
        let Some(base) = container
            .track
            .time_base
            .filter(|_| container.splitter.is_none())
        else {
            return 0;
        };
        let rate = f64::from(sample_rate);
        let in_frames = |time: Timestamp| {
            time.get() as f64 * f64::from(base.numer.get()) * rate / f64::from(base.denom.get())
        };
        let start = in_frames(packet.pts.saturating_add(packet.trim_start));
        let implied_origin = start - self.position as f64;
        let may_jitter = container.has_loose_timestamps() && !follows_loss;
        if may_jitter
            && self
                .origin
                .is_none_or(|origin| implied_origin - origin < MAX_JITTER_SECONDS * rate)
        {
            self.origin = Some(implied_origin);
        }
        let origin = *self
            .origin
            .get_or_insert(in_frames(container.track.start_ts).max(0.0));
        (implied_origin - origin).round().max(0.0) as u64
    }
}
