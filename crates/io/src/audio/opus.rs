//! Decoding Opus, which Symphonia cannot.

use opus_pure::{MAX_PACKET_SAMPLES, OpusMSDecoder};
use symphonia::core::packet::Packet;

use crate::ErrorKind;

/// Opus counts time at this rate, whatever it was recorded at.
const OPUS_RATE: u32 = 48_000;
/// For three to eight channels, the Opus channel that goes to each WAV channel. Opus uses the order
/// of Vorbis, with the centre second and the low-frequency channel last.
const ORDERS: [&[usize]; 6] = [
    &[0, 2, 1],
    &[0, 1, 2, 3],
    &[0, 2, 1, 3, 4],
    &[0, 2, 1, 5, 3, 4],
    &[0, 2, 1, 6, 5, 3, 4],
    &[0, 2, 1, 7, 5, 6, 3, 4],
];

pub(super) struct Opus {
    decoder: OpusMSDecoder,
    /// The frames at the start that the header says to drop.
    pub pre_skip: u16,
    gain: f32,
    order: &'static [usize],
    interleaved: Vec<f32>,
}

impl Opus {
    /// Reads the identification header of RFC 7845, section 5.1.
    pub fn new(header: &[u8]) -> Result<Self, ErrorKind> {
        let damaged = || ErrorKind::Undecodable("the Opus header is damaged".into());
        let (fixed, mapping) = header.split_first_chunk::<19>().ok_or_else(damaged)?;
        let (version, channels, family) = (fixed[8], fixed[9], fixed[18]);
        // MP4 has the same fields, big-endian, as version 0.
        let field = if version == 0 {
            u16::from_be_bytes
        } else {
            u16::from_le_bytes
        };
        let unsupported = || ErrorKind::UnsupportedCodec("this layout of Opus channels".into());
        let decoder = OpusMSDecoder::new(OPUS_RATE as i32, channels.into(), family)
            .map_err(|_| unsupported())?;
        // The decoder assumes the standard channel mapping table, so a file with another is
        // refused.
        let layout = decoder.layout();
        let streams = [layout.nb_streams as u8, layout.nb_coupled_streams as u8];
        if family != 0 && !mapping.starts_with(&[&streams[..], &layout.mapping].concat()) {
            return Err(unsupported());
        }
        let gain_db = f32::from(field([fixed[16], fixed[17]]) as i16) / 256.0;
        Ok(Self {
            decoder,
            pre_skip: field([fixed[10], fixed[11]]),
            gain: 10f32.powf(gain_db / 20.0),
            order: if family == 1 && (3..=8).contains(&channels) {
                ORDERS[usize::from(channels) - 3]
            } else {
                &[]
            },
            interleaved: vec![0.0; MAX_PACKET_SAMPLES * usize::from(channels)],
        })
    }

    pub fn decode(&mut self, packet: &Packet, planes: &mut Vec<Vec<f32>>) -> Option<u32> {
        let channels = self.decoder.channels();
        let len = self
            .decoder
            .decode(&packet.data, MAX_PACKET_SAMPLES, &mut self.interleaved)
            .ok()?;
        let len = len.saturating_sub(packet.trim_end.get() as usize);
        planes.resize(channels, Vec::new());
        for (channel, plane) in planes.iter_mut().enumerate() {
            let channel = self.order.get(channel).copied().unwrap_or(channel);
            let frames = self.interleaved.chunks_exact(channels).take(len);
            plane.clear();
            plane.extend(frames.map(|frame| self.gain * frame[channel]));
        }
        Some(OPUS_RATE)
    }
}
