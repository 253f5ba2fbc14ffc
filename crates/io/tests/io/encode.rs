//! The simplest valid files of each audio format.

pub const RATE: u32 = 8000;
pub const FLAC_BLOCK: usize = 256;
pub const MP3_FRAME_SAMPLES: usize = 1152;

/// Up to 65,535 distinct samples that are never zero, so that silence and shifts both show.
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

/// Silent mono AAC at 48 kHz, in frames of 1024 samples with ADTS headers.
pub fn adts(frames: usize) -> Vec<u8> {
    [
        0xff, 0xf1, 0x4c, 0x40, 0x01, 0x7f, 0xfc, 0x01, 0x18, 0x20, 0x07,
    ]
    .repeat(frames)
}

pub fn aiff(samples: &[i16]) -> Vec<u8> {
    let chunk = |id: &[u8], contents: &[u8]| {
        [id, &(contents.len() as u32).to_be_bytes(), contents].concat()
    };
    // One channel of 16 bits, and the rate as an 80-bit float.
    let common = [
        &[0, 1][..],
        &(samples.len() as u32).to_be_bytes(),
        &[0, 16, 0x40, 0x0b, 0xfa],
        &[0; 7],
    ];
    let sound: Vec<u8> = [0; 4]
        .iter()
        .chain(samples)
        .flat_map(|sample| sample.to_be_bytes())
        .collect();
    chunk(
        b"FORM",
        &[
            b"AIFF".to_vec(),
            chunk(b"COMM", &common.concat()),
            chunk(b"SSND", &sound),
        ]
        .concat(),
    )
}

pub fn id3v1() -> Vec<u8> {
    [&b"TAG"[..], &[b' '; 125]].concat()
}

pub fn id3v2(contents: &[u8]) -> Vec<u8> {
    let len = [21, 14, 7, 0].map(|shift| (contents.len() >> shift) as u8 & 0x7f);
    [&b"ID3\x04\0\0"[..], &len, contents].concat()
}

pub fn tone(hz: f32, level: f32, rate: u32, len: usize) -> Vec<f32> {
    let step = std::f64::consts::TAU * f64::from(hz) / f64::from(rate);
    (0..len)
        .map(|n| level * (step * n as f64).sin() as f32)
        .collect()
}

/// The size of the difference between two sounds, as a share of the second's.
pub fn relative_error(found: &[f32], expected: &[f32]) -> f32 {
    let error: f32 = found
        .iter()
        .zip(expected)
        .map(|(a, b)| (a - b).powi(2))
        .sum();
    (error / expected.iter().map(|sample| sample * sample).sum::<f32>()).sqrt()
}
