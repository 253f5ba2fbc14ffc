//! The simplest valid files of each audio format.

pub const RATE: u32 = 8000;
pub const FLAC_BLOCK: usize = 256;
pub const MP3_FRAME_SAMPLES: usize = 1152;

/// Distinct samples that are never zero, so that silence and shifts both show.
pub fn ramp(len: usize) -> Vec<i16> {
    (1..=len).map(|n| n as i16).collect()
}

pub fn as_float(samples: &[i16]) -> Vec<f32> {
    samples
        .iter()
        .map(|&sample| f32::from(sample) / 32768.0)
        .collect()
}

pub fn chunk(id: &[u8; 4], contents: &[u8]) -> Vec<u8> {
    [id, &(contents.len() as u32).to_le_bytes(), contents].concat()
}

pub fn wav_format(tag: u16, channels: u16, rate: u32, bits: u16) -> Vec<u8> {
    let block = channels * bits.div_ceil(8);
    let fields = [
        tag,
        channels,
        rate as u16,
        (rate >> 16) as u16,
        0,
        0,
        block,
        bits,
    ];
    chunk(b"fmt ", fields.map(u16::to_le_bytes).as_flattened())
}

pub fn riff(chunks: &[Vec<u8>]) -> Vec<u8> {
    chunk(b"RIFF", &[&b"WAVE"[..], &chunks.concat()].concat())
}

pub fn pcm(samples: &[i16]) -> Vec<u8> {
    samples
        .iter()
        .flat_map(|sample| sample.to_le_bytes())
        .collect()
}

/// The size of the data is at byte 40, and the data at 44.
pub fn wav(samples: &[i16], channels: u16) -> Vec<u8> {
    riff(&[
        wav_format(1, channels, RATE, 16),
        chunk(b"data", &pcm(samples)),
    ])
}

/// Mono FLAC of uncompressed frames, up to 127 of them.
pub fn flac(samples: &[i16]) -> Vec<u8> {
    let mut bytes = b"fLaC\x80\0\0\x22\x01\0\x01\0\0\0\0\0\0\0".to_vec();
    bytes.extend((u64::from(RATE) << 44 | 15 << 36 | samples.len() as u64).to_be_bytes());
    bytes.extend([0; 16]);
    for (number, block) in samples.chunks_exact(FLAC_BLOCK).enumerate() {
        let mut frame = vec![0xff, 0xf8, 0x84, 0x08, number as u8];
        frame.extend([(crc(&frame, 0x0700) >> 8) as u8, 0x02]);
        frame.extend(block.iter().flat_map(|sample| sample.to_be_bytes()));
        frame.extend(crc(&frame, 0x8005).to_be_bytes());
        bytes.extend(frame);
    }
    bytes
}

fn crc(bytes: &[u8], polynomial: u16) -> u16 {
    let shift = |crc: u16, _| {
        if crc >> 15 == 1 {
            crc << 1 ^ polynomial
        } else {
            crc << 1
        }
    };
    bytes.iter().fold(0, |crc, &byte| {
        (0..8).fold(crc ^ u16::from(byte) << 8, shift)
    })
}

/// Silent mono MP3 at 48 kHz with no header, at 64 or 320 kbit/s.
pub fn mp3(frames: usize, kilobits: usize) -> Vec<u8> {
    let mut frame = vec![0xff, 0xfb, if kilobits == 64 { 0x54 } else { 0xe4 }, 0xc0];
    frame.resize(3 * kilobits, 0);
    frame.repeat(frames)
}
