//! Sound that follows the end of a file's first stream.

use birdsong_io::{ErrorKind, WarningKind};

use crate::assert_says;
use crate::audio::{read, warnings};
use crate::encode::*;

fn stereo_mp3(frames: usize) -> Vec<u8> {
    let mut frame = mp3(1, 64);
    frame[3] = 0;
    frame.repeat(frames)
}

/// With a first frame that states its length, and a delay and a padding of 576 and 1152 samples.
fn lame_mp3(frames: usize) -> Vec<u8> {
    let mut first = mp3(1, 64);
    let info = [
        &b"Info\0\0\0\x01"[..],
        &(frames as u32).to_be_bytes(),
        b"Lavf58.76",
        &[0; 12],
        &[0x24, 0x04, 0x80],
    ]
    .concat();
    first[21..][..info.len()].copy_from_slice(&info);
    [first, mp3(frames, 64)].concat()
}

#[track_caller]
fn assert_reads_cleanly(parts: &[Vec<u8>], len: usize) {
    let audio = read(&parts.concat()).unwrap();
    assert_eq!((audio.samples.len(), audio.warnings), (len, vec![]));
}

#[test]
fn an_mp3_is_followed_through_a_change_of_channels() {
    let len = 70 * MP3_FRAME_SAMPLES;
    assert_reads_cleanly(&[mp3(30, 64), stereo_mp3(40)], len);
    assert_reads_cleanly(
        &[stereo_mp3(30), id3v1(), id3v2(&[0; 40]), mp3(40, 64)],
        len,
    );
}

#[test]
fn cover_art_between_joined_mp3s_is_not_sound() {
    let art = [mp3(9, 64), vec![0xff; 100_000]].concat();
    assert_reads_cleanly(
        &[mp3(30, 64), id3v2(&art), mp3(40, 64)],
        70 * MP3_FRAME_SAMPLES,
    );
}

#[test]
fn joined_mp3s_lose_only_the_first_lead_in() {
    assert_reads_cleanly(&[lame_mp3(30)], 30 * MP3_FRAME_SAMPLES - 576 - 1152);
    // The decoder adds a delay of 529 samples to the encoder's.
    assert_reads_cleanly(
        &[lame_mp3(30), lame_mp3(40)],
        70 * MP3_FRAME_SAMPLES - 576 - 529,
    );
}

#[test]
fn raw_aac_keeps_its_time_across_damage_and_is_followed_into_an_mp3() {
    assert_reads_cleanly(&[adts(50), mp3(10, 64)], 50 * 1024 + 10 * MP3_FRAME_SAMPLES);
    let mut bytes = adts(50);
    bytes[20 * 11..23 * 11].fill(0);
    let audio = read(&bytes).unwrap();
    assert_eq!(audio.samples.len(), 50 * 1024);
    assert!(matches!(
        warnings(&audio)[..],
        [WarningKind::Damaged { seconds: 0.064, .. }]
    ));
}

#[test]
fn lossless_files_are_followed_in_any_order() {
    let samples = ramp(12 * FLAC_BLOCK);
    let (first, second) = samples.split_at(5 * FLAC_BLOCK);
    let encoders = [|samples: &[i16]| wav(samples, 1), flac, aiff];
    for (a, b) in encoders
        .iter()
        .flat_map(|a| encoders.iter().map(move |b| (a, b)))
    {
        for between in [vec![], id3v1(), id3v2(&[0; 40])] {
            let audio = read(&[a(first), between, b(second)].concat()).unwrap();
            assert_eq!(
                (audio.samples, audio.warnings),
                (as_float(&samples), vec![])
            );
        }
    }
}

#[test]
fn a_flac_keeps_its_last_frame_whatever_follows_it() {
    let samples = ramp(6 * FLAC_BLOCK);
    let ape = [&b"APETAGEX"[..], &[0; 24]].concat();
    for after in [
        id3v1(),
        id3v2(b"notes"),
        ape,
        vec![0xff; 3],
        b"LYRICSBEGIN".repeat(999),
    ] {
        let audio = read(&[id3v2(&[0; 9999]), flac(&samples), after].concat()).unwrap();
        assert_eq!(
            (audio.samples, audio.warnings),
            (as_float(&samples), vec![])
        );
    }
}

#[test]
fn a_flac_that_lacks_one_frame_is_cut_off() {
    let bytes = flac(&ramp(6 * FLAC_BLOCK));
    let audio = read(&[&bytes[..bytes.len() - 9], &id3v1()].concat()).unwrap();
    assert_eq!(warnings(&audio), [WarningKind::CutOff { seconds: 0.16 }]);
}

#[test]
fn what_cannot_be_followed_is_an_error_with_its_time() {
    let second = wav(&ramp(8000), 1);
    let gsm = riff(&[wav_format(0x31, 1, RATE, 0), chunk(b"data", &[0; 65])]);
    let mut undecodable = mp3(1, 64);
    undecodable[4..21].fill(0xff);
    for (parts, message) in [
        (
            [mp3(50, 64), second.clone()],
            "past 1.200 s: the sample rate changes from 48000 to 8000 Hz",
        ),
        ([second, gsm], "past 1.000 s: GSM"),
        (
            [mp3(50, 64), undecodable.repeat(20)],
            "past 1.200 s: the last 20 packets",
        ),
    ] {
        let error = read(&parts.concat()).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::UnreadableAfter { .. }));
        assert_says(error, message);
    }
}
