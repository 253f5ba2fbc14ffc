//! Cutting MP3 and raw AAC into packets.
//!
//! These formats are plain series of frames, with no container and no timestamps. Symphonia's
//! readers skip damage silently, which would shift everything after it in time. Here the number of
//! lost frames is estimated from the bytes skipped, which is exact at a constant bit rate.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use symphonia::core::packet::Packet;
use symphonia::core::units::{Duration, Timestamp};

use super::file_part::FilePart;
use super::signatures::{is_container, tag_len};
use crate::ErrorKind;

/// Enough bytes for the longest frame and the header after it.
const LOOKAHEAD_LEN: usize = 1 << 14;
/// A stream must start with this many frames in a row. Any data may contain one or two by chance.
const MIN_FRAMES: u64 = 4;
/// An encoder's padding lies within this many frames of the end.
const MAX_PADDING_FRAMES: usize = 8;
/// Up to this many stray bytes between frames do not count as damage.
const MAX_STRAY_LEN: u64 = 16;
/// Up to this many bytes after the last frame do not count as damage, since small tags of many
/// kinds can follow it.
const MAX_TRAILER_LEN: u64 = 8192;

/// The header of an MP3 or ADTS frame.
#[derive(Clone, Copy)]
struct Header {
    len: usize,
    /// The number of bytes at the start of the frame that are not passed to the codec.
    prefix_len: usize,
    samples: u64,
    /// The bits that give the codec, the rate and the number of channels.
    layout: [u8; 3],
}

impl Header {
    fn read(bytes: &[u8]) -> Option<Self> {
        match *bytes.first_chunk::<6>()? {
            header @ [0xff, second, ..] if second & 0xf6 == 0xf0 => Self::adts(header),
            header @ [0xff, second, ..] if second & 0xe6 == 0xe2 => Self::mp3(header),
            _ => None,
        }
    }

    fn adts([_, flags, rate, channels, len_middle, len_low]: [u8; 6]) -> Option<Self> {
        let len = usize::from(channels & 3) << 11
            | usize::from(len_middle) << 3
            | usize::from(len_low) >> 5;
        let prefix_len = if flags & 1 == 0 { 9 } else { 7 };
        (len > prefix_len).then_some(Self {
            len,
            prefix_len,
            samples: 1024,
            layout: [0xf0, rate & 0xfd, channels & 0xc0],
        })
    }

    fn mp3([_, flags, rates, mode, ..]: [u8; 6]) -> Option<Self> {
        const MPEG_1: [usize; 14] = [
            32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320,
        ];
        const MPEG_2: [usize; 14] = [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];
        let (kilobits, rate_divisor, samples) = match flags >> 3 & 3 {
            3 => (MPEG_1, 1, 1152),
            2 => (MPEG_2, 2, 576),
            0 => (MPEG_2, 4, 576),
            _ => return None,
        };
        let kilobits = kilobits.get(usize::from(rates >> 4).checked_sub(1)?)?;
        let rate = [44_100, 48_000, 32_000].get(usize::from(rates >> 2 & 3))? / rate_divisor;
        let is_mono = mode >> 6 == 3;
        Some(Self {
            len: samples * 125 * kilobits / rate + usize::from(rates >> 1 & 1),
            prefix_len: 0,
            samples: samples as u64,
            layout: [flags & 0xfe, rates & 0x0c, is_mono.into()],
        })
    }
}

/// Whether bytes begin with a frame and another like it.
pub(super) fn starts_with_frames(bytes: &[u8]) -> bool {
    Header::read(bytes).is_some_and(|first| {
        let second = bytes.get(first.len..).and_then(Header::read);
        second.is_some_and(|second| second.layout == first.layout)
    })
}

/// Whether an MP3 frame is a Xing, Info or VBRI header, which holds no sound.
fn is_info_frame(frame: &[u8]) -> bool {
    let notes = frame.iter().skip(6).take(32).position(|&byte| byte != 0);
    notes.is_some_and(|zeros| {
        zeros >= 7
            && matches!(
                frame.get(6 + zeros..10 + zeros),
                Some(b"Xing" | b"Info" | b"VBRI")
            )
    })
}

/// The frames of a file, up to a change of codec, rate or channels.
pub(super) struct BareFrames {
    file: FilePart,
    buffer: Vec<u8>,
    /// Where in `buffer` the unread bytes start.
    cursor: usize,
    /// Where in `file` they start.
    position: u64,
    layout: Option<[u8; 3]>,
    frames: u64,
    frame_bytes: u64,
    next_sample: u64,
    /// The samples that the encoder says it added at the end.
    padding: Option<Range<u64>>,
    queue: VecDeque<Packet>,
    has_ended: bool,
    /// Where in `file` a stream of another layout starts.
    pub next_stream: Option<u64>,
    /// Whether more than [`MAX_TRAILER_LEN`] unreadable bytes follow the last frame.
    pub has_lost_end: bool,
}

impl BareFrames {
    pub fn new(file: FilePart, padding: Option<Range<u64>>) -> Self {
        Self {
            file,
            buffer: Vec::new(),
            cursor: 0,
            position: 0,
            layout: None,
            frames: 0,
            frame_bytes: 0,
            next_sample: 0,
            padding,
            queue: VecDeque::new(),
            has_ended: false,
            next_stream: None,
            has_lost_end: false,
        }
    }

    /// The next packet, with a timestamp in samples that counts the frames that were lost.
    pub fn next_packet(&mut self) -> Result<Option<Packet>, ErrorKind> {
        while !self.has_ended && self.queue.len() < MAX_PADDING_FRAMES {
            self.has_ended = !self.queue_frame()?;
        }
        let Some(mut packet) = self.queue.pop_front() else {
            return Ok(None);
        };
        // The padding is trimmed only at the end of the file. Editors keep it between joined files,
        // so the times of labels made in them include it.
        if let Some(padding) = &self.padding
            && self.has_ended
            && self.next_stream.is_none()
            && self.next_sample <= padding.end
        {
            let end = packet.pts.get() as u64 + packet.dur.get();
            let excess = end.saturating_sub(padding.start);
            packet.trim_end = Duration::new(excess.min(packet.dur.get()));
        }
        Ok(Some(packet))
    }

    /// Returns `false` at the end of the stream.
    fn queue_frame(&mut self) -> Result<bool, ErrorKind> {
        let (header, skipped) = self.find_frame()?;
        let max_skipped = if header.is_some() {
            MAX_STRAY_LEN
        } else {
            MAX_TRAILER_LEN
        };
        let is_damaged = skipped > max_skipped;
        if is_damaged && self.frames < MIN_FRAMES {
            return Err(ErrorKind::NotAudio);
        }
        let Some(header) = header else {
            self.has_lost_end = is_damaged;
            return Ok(false);
        };
        if is_damaged {
            let lost = skipped as f64 * self.frames as f64 / self.frame_bytes as f64;
            self.next_sample += lost.round() as u64 * header.samples;
        }
        let frame = &self.buffer[self.cursor..][header.prefix_len..header.len];
        if !is_info_frame(frame) {
            let start = Timestamp::new(self.next_sample as i64);
            self.queue
                .push_back(Packet::new(0, start, Duration::new(header.samples), frame));
            self.next_sample += header.samples;
        }
        self.layout = Some(header.layout);
        self.frames += 1;
        self.frame_bytes += header.len as u64;
        self.advance(header.len as u64)?;
        Ok(true)
    }

    /// Moves to the stream's next frame, if any, and counts the skipped bytes that are not part of
    /// a tag.
    fn find_frame(&mut self) -> io::Result<(Option<Header>, u64)> {
        let (mut skipped, mut follows_tag) = (0, false);
        loop {
            self.fill_buffer()?;
            let bytes = &self.buffer[self.cursor..];
            let Some(&first_byte) = bytes.first() else {
                return Ok((None, skipped));
            };
            let header = Header::read(bytes).filter(|header| header.len <= bytes.len());
            if let Some(header) = header
                && self.layout.is_none_or(|layout| layout == header.layout)
                && (skipped == 0 || header.len == bytes.len() || starts_with_frames(bytes))
            {
                return Ok((Some(header), skipped));
            }
            let is_new_layout = header.is_some_and(|header| {
                starts_with_frames(bytes) && starts_with_frames(&bytes[header.len..])
            });
            if is_new_layout || is_container(bytes) {
                self.next_stream = Some(self.position);
                return Ok((None, skipped));
            }
            let tag_len = tag_len(bytes);
            follows_tag = tag_len.is_some() || (follows_tag && first_byte == 0);
            skipped += u64::from(!follows_tag);
            self.advance(tag_len.unwrap_or(1))?;
        }
    }

    fn fill_buffer(&mut self) -> io::Result<()> {
        let unread = self.buffer.len() - self.cursor;
        if unread < LOOKAHEAD_LEN && self.position + (unread as u64) < self.file.len() {
            self.buffer.drain(..std::mem::take(&mut self.cursor));
            let mut more = (&mut self.file).take(4 * LOOKAHEAD_LEN as u64);
            more.read_to_end(&mut self.buffer)?;
        }
        Ok(())
    }

    fn advance(&mut self, len: u64) -> io::Result<()> {
        self.position += len;
        if len <= (self.buffer.len() - self.cursor) as u64 {
            self.cursor += len as usize;
        } else {
            self.cursor = self.buffer.len();
            self.file.seek(SeekFrom::Start(self.position))?;
        }
        Ok(())
    }
}
