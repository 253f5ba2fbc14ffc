//! WAV files as particular recorders write them.

use birdsong_io::{AudioOptions, WarningKind, read_audio};

use crate::audio::{read, warnings};
use crate::encode::*;
use crate::{Scratch, assert_says};

fn in_four_bytes(channels: u16, words: impl Iterator<Item = i32>) -> Vec<u8> {
    let mut format = wav_format(1, channels, RATE, 24);
    format[20] = 4 * channels as u8;
    riff(&[
        format,
        chunk(
            b"data",
            &words.flat_map(i32::to_le_bytes).collect::<Vec<_>>(),
        ),
    ])
}

#[test]
fn twenty_four_bits_are_found_at_either_end_of_four_bytes() {
    let mut samples = vec![0; 40_000];
    samples.extend((0..3000).map(|n| (n * 5501) % (1 << 24) - (1 << 23)));
    let expected: Vec<f32> = samples
        .iter()
        .map(|&sample| sample as f32 / 8_388_608.0)
        .collect();
    let layouts: [fn(i32) -> i32; 3] =
        [|low| low, |unsigned| unsigned & 0xff_ffff, |high| high << 8];
    for layout in layouts {
        for channels in [1, 2] {
            let words = samples
                .iter()
                .flat_map(|&sample| vec![layout(sample); channels.into()]);
            let audio = read(&in_four_bytes(channels, words)).unwrap();
            assert!(audio.samples == expected && audio.warnings.is_empty());
        }
    }
}

#[test]
fn a_wrong_block_size_does_not_drop_samples() {
    let mut bytes = wav(&ramp(600), 1);
    bytes[32] = 4;
    assert_eq!(read(&bytes).unwrap().samples, as_float(&ramp(600)));
}

/// Two calls, with the block that stands for `blocks` silent ones between them, at byte 1024.
fn triggered(comment: &[u8], blocks: u32) -> (Vec<u8>, Vec<i16>) {
    let header = [wav_format(1, 1, RATE, 16), chunk(b"LIST", comment)];
    let call = ramp((1024 - 20 - header.concat().len()) / 2);
    let mut count: Vec<i16> = (0..32)
        .map(|bit| if blocks >> bit & 1 == 1 { 1 } else { -1 })
        .collect();
    count.resize(256, 0);
    let data = chunk(b"data", &pcm(&[&call[..], &count, &call].concat()));
    (riff(&[header.concat(), data]), call)
}

#[test]
fn a_triggered_audiomoth_recording_gets_its_silence_back() {
    let scratch = Scratch::new();
    for (name, comment) in [
        ("20240501_040000T.WAV", &b"INFO"[..]),
        (
            "renamed.wav",
            b"INFO by AudioMoth. Amplitude threshold was 512",
        ),
    ] {
        let (bytes, call) = triggered(comment, 1875);
        let audio = read_audio(scratch.write(name, bytes), AudioOptions::default()).unwrap();
        let expected = as_float(&[&call[..], &vec![0; 60 * RATE as usize], &call].concat());
        assert!(
            audio.samples == expected && audio.warnings.is_empty(),
            "{name}"
        );
        assert_eq!(audio.source.frames, Some(expected.len() as u64));
    }
    let (from_elsewhere, call) = triggered(b"INFO", 1875);
    assert_eq!(
        read(&from_elsewhere).unwrap().samples.len(),
        2 * call.len() + 256
    );
    assert_says(
        read(&triggered(b"AudioMoth trigger.", u32::MAX).0).unwrap_err(),
        "48 hours",
    );
}

#[test]
fn metadata_that_is_cut_short_is_not_sound() {
    let samples = ramp(3000);
    for id in [b"guan", b"wamd", b"xyz1"] {
        let text = b"GUANO|Version: 1.0\n".repeat(200);
        let bytes = riff(&[
            wav_format(1, 1, RATE, 16),
            chunk(b"data", &pcm(&samples)),
            chunk(id, &text),
        ]);
        let audio = read(&bytes[..bytes.len() - 1000]).unwrap();
        assert_eq!(
            (audio.samples, audio.warnings),
            (as_float(&samples), vec![])
        );
    }
}

#[test]
fn metadata_after_samples_of_unstated_length_is_not_sound() {
    let samples = ramp(3000);
    for stated in [0, 2000, u32::MAX] {
        let mut bytes = [wav(&samples, 1), chunk(b"guan", b"GUANO|Version: 1.0")].concat();
        bytes[40..44].copy_from_slice(&stated.to_le_bytes());
        let audio = read(&bytes).unwrap();
        assert_eq!(
            (warnings(&audio), audio.samples),
            (vec![WarningKind::WrongSizes], as_float(&samples))
        );
    }
}

#[cfg(feature = "codecs")]
#[test]
fn a_triggered_recording_that_was_converted_draws_a_warning() {
    let scratch = Scratch::new();
    let path = scratch.write("20240501_040000T.flac", flac(&ramp(4096)));
    let audio = read_audio(path, AudioOptions::default()).unwrap();
    assert_eq!(warnings(&audio), [WarningKind::ConvertedTrigger]);
}
