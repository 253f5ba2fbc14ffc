//! Opus in Ogg and WebM, as phones and browsers record it.

use birdsong_io::{AudioOptions, WarningKind, read_audio};
use opus_pure::{
    Application, MAX_PACKET_BYTES, OggOpusWriter, OpusEncoder, OpusHead, OpusMSEncoder,
};

use crate::audio::{read, warnings};
use crate::encode::{relative_error, tone};
use crate::{Scratch, assert_says};

const PACKET_LEN: usize = 960;
const PACKETS: usize = 50;
const LEN: usize = 47_000;

fn call() -> Vec<f32> {
    tone(1234.0, 0.3, 48_000, PACKETS * PACKET_LEN)
}

fn encode(channels: usize) -> (OpusHead, Vec<Vec<u8>>) {
    let mut encoder = OpusEncoder::new(48_000, channels, Application::Audio).unwrap();
    encoder.bitrate_bps = 128_000;
    let head = OpusHead::for_encoder(&encoder, 48_000);
    let frames: Vec<f32> = call()
        .iter()
        .flat_map(|&sample| vec![sample; channels])
        .collect();
    let packets = frames.chunks(PACKET_LEN * channels).map(|block| {
        let mut packet = vec![0; MAX_PACKET_BYTES];
        let len = encoder.encode(block, PACKET_LEN, &mut packet).unwrap();
        packet[..len].to_vec()
    });
    (head, packets.collect())
}

fn ogg(channels: usize) -> Vec<u8> {
    let (head, packets) = encode(channels);
    let last_len = LEN + usize::from(head.pre_skip) - (PACKETS - 1) * PACKET_LEN;
    let mut writer = OggOpusWriter::new(Vec::new(), head).unwrap();
    for (index, packet) in packets.iter().enumerate() {
        let len = if index + 1 == PACKETS {
            last_len
        } else {
            PACKET_LEN
        };
        writer
            .write_packet_with_duration(packet, len as u32)
            .unwrap();
    }
    writer.finish().unwrap()
}

fn element(id: &[u8], contents: &[u8]) -> Vec<u8> {
    [
        id,
        &(contents.len() as u32 | 1 << 28).to_be_bytes(),
        contents,
    ]
    .concat()
}

/// Mono, with no stated length, and each packet at the millisecond that `time_of` gives.
fn webm(time_of: impl Fn(u16) -> u16) -> Vec<u8> {
    let (head, packets) = encode(1);
    let head = [
        &b"OpusHead\x01\x01"[..],
        &head.pre_skip.to_le_bytes(),
        &48_000u32.to_le_bytes(),
        &[0; 3],
    ];
    webm_of(&head.concat(), packets, time_of)
}

fn webm_of(head: &[u8], packets: Vec<Vec<u8>>, time_of: impl Fn(u16) -> u16) -> Vec<u8> {
    let audio = [
        element(b"\xb5", &48_000f32.to_be_bytes()),
        element(b"\x9f", &head[9..10]),
    ];
    let track = [
        element(b"\xd7", &[1]),
        element(b"\x73\xc5", &[1]),
        element(b"\x83", &[2]),
        element(b"\x86", b"A_OPUS"),
        element(b"\x63\xa2", head),
        element(b"\xe1", &audio.concat()),
    ];
    let info = [
        element(b"\x2a\xd7\xb1", &1_000_000u32.to_be_bytes()),
        element(b"\x4d\x80", b"a"),
        element(b"\x57\x41", b"a"),
    ];
    let mut cluster = element(b"\xe7", &[0]);
    for (index, packet) in (0..).zip(packets) {
        cluster.extend(element(
            b"\xa3",
            &[&[0x81][..], &time_of(index).to_be_bytes(), &[0x80], &packet].concat(),
        ));
    }
    [
        element(b"\x1a\x45\xdf\xa3", &element(b"\x42\x82", b"webm")),
        b"\x18\x53\x80\x67\x01\xff\xff\xff\xff\xff\xff\xff".to_vec(),
        element(b"\x15\x49\xa9\x66", &info.concat()),
        element(b"\x16\x54\xae\x6b", &element(b"\xae", &track.concat())),
        b"\x1f\x43\xb6\x75\x01\xff\xff\xff\xff\xff\xff\xff".to_vec(),
        cluster,
    ]
    .concat()
}

/// A shift of one sample would give 0.16.
#[track_caller]
fn assert_is_the_call(samples: &[f32]) {
    let error = relative_error(&samples[2000..LEN], &call()[2000..LEN]);
    assert!(error < 0.08, "{error}");
}

#[test]
fn ogg_opus_has_its_exact_length_and_time_also_when_chained() {
    let audio = read(&[ogg(1), ogg(2), ogg(2)].concat()).unwrap();
    assert_eq!(
        (audio.sample_rate, audio.samples.len(), audio.warnings),
        (48_000, 3 * LEN, vec![])
    );
    audio.samples.chunks(LEN).for_each(assert_is_the_call);
}

#[test]
fn timestamps_that_stray_are_not_damage() {
    let audio = read(&webm(|index| {
        3 + 20 * index + [0, 9, 4][usize::from(index % 3)]
    }))
    .unwrap();
    assert_eq!(audio.warnings, []);
    assert_is_the_call(&audio.samples);
}

#[test]
fn a_real_gap_in_webm_keeps_later_times() {
    let audio = read(&webm(|index| 20 * index + if index < 25 { 0 } else { 500 })).unwrap();
    assert!(matches!(
        warnings(&audio)[..],
        [WarningKind::Damaged { seconds: 0.5, .. }]
    ));
}

#[test]
fn surround_channels_come_in_the_order_of_wav() {
    // RFC 7845 has the centre second, where WAV has it third.
    let mut encoder = OpusMSEncoder::new(48_000, 6, 1, Application::Audio).unwrap();
    let frames = Vec::from_iter(
        call()
            .into_iter()
            .flat_map(|sample| [0.0, sample, 0.0, 0.0, 0.0, 0.0]),
    );
    let packets = frames.chunks(6 * PACKET_LEN).map(|block| {
        let mut packet = vec![0; 4 * MAX_PACKET_BYTES];
        let len = encoder.encode(block, PACKET_LEN, &mut packet).unwrap();
        packet[..len].to_vec()
    });
    let head = b"OpusHead\x01\x06\0\0\x80\xbb\0\0\0\0\x01\x04\x02\0\x04\x01\x02\x03\x05";
    let scratch = Scratch::new();
    let path = scratch.write(
        "six.webm",
        webm_of(head, packets.collect(), |index| 20 * index),
    );
    let is_heard = |channel| {
        let audio = read_audio(
            &path,
            AudioOptions {
                channel: Some(channel),
                sample_rate: None,
            },
        );
        audio
            .unwrap()
            .samples
            .iter()
            .any(|sample| sample.abs() > 0.1)
    };
    assert_eq!(
        [1, 2, 3, 4, 5, 6].map(is_heard),
        [false, false, true, false, false, false]
    );
}

#[test]
fn channels_that_stand_for_no_loudspeakers_are_refused_by_their_layout() {
    let mut bytes = ogg(2);
    let head = bytes
        .windows(8)
        .position(|bytes| bytes == b"OpusHead")
        .unwrap();
    bytes[head + 18] = 255;
    assert_says(read(&bytes[..head + 40]).unwrap_err(), "layout");
}
