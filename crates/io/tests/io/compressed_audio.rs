//! FLAC, MP3 and AAC files that are damaged or odd.

use birdsong_io::WarningKind;
use proptest::prelude::*;

use crate::audio::{read, warnings};
use crate::encode::*;
use crate::{assert_says, seeded};

#[test]
fn text_and_a_chance_frame_or_two_are_not_audio() {
    for bytes in [
        b"field notes\n".repeat(50),
        [mp3(2, 64), vec![1; 20_000]].concat(),
    ] {
        assert_says(read(&bytes).unwrap_err(), "take 1.ogg: not audio");
    }
}

#[test]
fn a_damaged_flac_frame_becomes_silence_in_its_place() {
    let mut samples = ramp(40 * FLAC_BLOCK);
    let mut bytes = flac(&samples);
    let frame_len = 9 + 2 * FLAC_BLOCK;
    bytes[42 + 10 * frame_len + 100] ^= 1;
    samples[10 * FLAC_BLOCK..11 * FLAC_BLOCK].fill(0);
    let audio = read(&bytes).unwrap();
    assert_eq!(
        warnings(&audio),
        [WarningKind::Damaged {
            first: 0.32,
            seconds: 0.032
        }]
    );
    assert_eq!(audio.samples, as_float(&samples));
    assert!(matches!(
        warnings(&read(&bytes[..9 * frame_len]).unwrap())[..],
        [WarningKind::CutOff { .. }]
    ));
}

#[test]
fn lost_mp3_frames_keep_their_time() {
    let mut bytes = mp3(100, 64);
    bytes[50 * 192..60 * 192].fill(0);
    let audio = read(&bytes).unwrap();
    assert_eq!(audio.samples.len(), 100 * MP3_FRAME_SAMPLES);
    assert_eq!(
        warnings(&audio),
        [WarningKind::Damaged {
            first: 1.2,
            seconds: 0.24
        }]
    );
}

#[test]
fn an_mp3_with_no_header_is_read_whole_whatever_its_first_bit_rate() {
    let tag = id3v1();
    for (first, rest) in [(320, 64), (64, 320)] {
        let audio =
            read(&[mp3(20, first), tag.clone(), mp3(80, rest), tag.clone()].concat()).unwrap();
        assert_eq!(
            (audio.samples.len(), audio.warnings),
            (100 * MP3_FRAME_SAMPLES, vec![])
        );
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn damage_to_flac_never_moves_what_follows(at in 42..9000usize, junk in prop::collection::vec(any::<u8>(), 0..700), len in 0..700usize) {
        let samples = ramp(20 * FLAC_BLOCK);
        let mut bytes = flac(&samples);
        bytes.splice(at..at + len, junk);
        if let Ok(audio) = read(&bytes) {
            prop_assert!(audio.samples.iter().zip(as_float(&samples)).all(|(&read, true_value)| read == true_value || read == 0.0));
            prop_assert!(audio.samples == as_float(&samples) || !audio.warnings.is_empty());
        }
    }
}

#[test]
fn surround_aac_is_refused_by_its_layout() {
    // Three bits across the third and fourth bytes of each frame's header give its channels.
    let mut frame = adts(1);
    (frame[2], frame[3]) = (frame[2] | 1, frame[3] & 0x3f | 0x80);
    assert_says(
        read(&frame.repeat(20)).unwrap_err(),
        "more than two channels",
    );
}
