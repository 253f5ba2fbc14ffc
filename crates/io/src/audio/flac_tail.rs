//! Recovering the last frame of a FLAC stream.
//!
//! A frame does not state its length. Symphonia ends one where the next starts or the file ends,
//! and so drops the last if a tag or another file follows it.

use symphonia::core::checksum::Crc16Ansi;
use symphonia::core::io::Monitor;
use symphonia::core::packet::Packet;
use symphonia::core::units::{Duration, Timestamp};

use super::codec::Codec;

/// 65,535 samples of 32 bits in 8 channels, with room for headers.
pub(super) const MAX_FRAME_LEN: usize = (1 << 21) + 1024;
const CHECKSUM_LEN: usize = 2;

/// The complete and undamaged frame at the start of `bytes`, if there is one.
pub(super) fn first_frame(bytes: &[u8], start: Timestamp, codec: &mut Codec) -> Option<Packet> {
    let packet = |len: usize| Packet::new(0, start, Duration::ZERO, &bytes[..len]);
    let mut decodes = |len| codec.decode(&packet(len), &mut Vec::new()).is_some();
    let mut checksum = Crc16Ansi::new(0);
    // The checksum over a frame and its footer is zero. It can be zero by chance too, so the
    // samples must also end just before the footer.
    let len = (1..=bytes.len()).find(|&len| {
        checksum.process_byte(bytes[len - 1]);
        checksum.crc() == 0 && len > CHECKSUM_LEN && decodes(len)
    })?;
    (!decodes(len - CHECKSUM_LEN - 1)).then(|| packet(len))
}
