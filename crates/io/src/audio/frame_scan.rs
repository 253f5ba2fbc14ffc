//! Noticing lost sound in MP3 and raw AAC.
//!
//! These are bare series of packets with no timestamps. Their readers step over damage without a
//! word, which would move everything after it. So each packet is looked up in the file, and the
//! bytes between packets tell how many were lost: exactly at a constant bit rate.

use std::fs::File;
use std::io::{self, Read};

use crate::ErrorKind;

const READ_LEN: u64 = 1 << 16;
/// Any bytes hold a chance packet or two, but not this many in a row.
const CONVINCING_PACKETS: u64 = 4;
/// A packet's own header and the odd stray byte are not damage.
const MAX_HEADER_LEN: u64 = 16;
/// Small tags of many kinds can follow the last packet.
const MAX_TRAILER_LEN: u64 = 8192;

pub(super) struct FrameScan {
    file: File,
    buffer: Vec<u8>,
    /// Where in `buffer` the last packet ended.
    cursor: usize,
    packets: u64,
    packet_bytes: u64,
}

impl FrameScan {
    pub fn new(file: File) -> Self {
        Self {
            file,
            buffer: Vec::new(),
            cursor: 0,
            packets: 0,
            packet_bytes: 0,
        }
    }

    /// Moves past a packet that was decoded, and returns how many were lost before it.
    pub fn lost_before(&mut self, packet: &[u8]) -> Result<u64, ErrorKind> {
        let is_expected = self.packets == 0 || self.is_at_tag()?;
        let mut skipped = 0;
        loop {
            let unread = &self.buffer[self.cursor..];
            if let Some(at) = unread
                .windows(packet.len())
                .position(|bytes| bytes == packet)
            {
                skipped += at as u64;
                self.cursor += at + packet.len();
                break;
            }
            let passed = unread.len().saturating_sub(packet.len());
            skipped += passed as u64;
            self.cursor += passed;
            if !self.read_more()? {
                return Err(ErrorKind::Undecodable(
                    "the file changed while it was read".into(),
                ));
            }
        }
        let is_damage = !is_expected && skipped > MAX_HEADER_LEN;
        if is_damage && self.packets < CONVINCING_PACKETS {
            return Err(ErrorKind::NotAudio);
        }
        self.packets += 1;
        self.packet_bytes += packet.len() as u64
            + if skipped <= MAX_HEADER_LEN {
                skipped
            } else {
                0
            };
        Ok(if is_damage {
            (skipped * self.packets + self.packet_bytes / 2) / self.packet_bytes
        } else {
            0
        })
    }

    /// Whether sound was lost after the last packet.
    pub fn has_lost_end(&mut self) -> Result<bool, ErrorKind> {
        let has_lost_end =
            !self.is_at_tag()? && (self.buffer.len() - self.cursor) as u64 > MAX_TRAILER_LEN;
        if has_lost_end && self.packets < CONVINCING_PACKETS {
            Err(ErrorKind::NotAudio)
        } else {
            Ok(has_lost_end)
        }
    }

    /// Tags stand at the end, and between files that were joined.
    fn is_at_tag(&mut self) -> io::Result<bool> {
        if (self.buffer.len() - self.cursor) as u64 <= MAX_TRAILER_LEN {
            self.read_more()?;
        }
        Ok(starts_with_tag(&self.buffer[self.cursor..]))
    }

    fn read_more(&mut self) -> io::Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.cursor));
        Ok((&self.file).take(READ_LEN).read_to_end(&mut self.buffer)? > 0)
    }
}

/// Whether bytes begin an ID3 or APE tag.
pub(super) fn starts_with_tag(bytes: &[u8]) -> bool {
    [&b"ID3"[..], b"TAG", b"APET"]
        .iter()
        .any(|tag| bytes.starts_with(tag))
}
