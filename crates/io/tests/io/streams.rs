//! WAV streams that can be read only once, seeking, and digital silence.

use std::io::{self, Cursor, Read};

use birdsong_io::{AudioOptions, AudioReader, WarningKind};

use crate::encode::{RATE, as_float, chunk, pcm, ramp, riff, wav, wav_format};
use crate::{Scratch, assert_says};

/// Gives a few bytes at a time, as a pipe may.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(37).read(buffer)
    }
}

fn rest(reader: &mut AudioReader) -> birdsong_io::Result<Vec<f32>> {
    let mut samples = Vec::new();
    while let Some(block) = reader.next_block()? {
        samples.extend_from_slice(block);
    }
    Ok(samples)
}

fn piped(bytes: Vec<u8>, channel: Option<usize>) -> birdsong_io::Result<Vec<f32>> {
    let options = AudioOptions {
        channel,
        sample_rate: None,
    };
    let mut reader = AudioReader::from_wav_stream("pipe", Trickle(Cursor::new(bytes)), options)?;
    rest(&mut reader).inspect(|_| assert_eq!(reader.warnings(), []))
}

fn with_sizes(mut bytes: Vec<u8>, riff_len: u32, data_len: u32) -> Vec<u8> {
    bytes[4..8].copy_from_slice(&riff_len.to_le_bytes());
    bytes[40..44].copy_from_slice(&data_len.to_le_bytes());
    bytes
}

#[test]
fn a_stream_gives_every_whole_sample_whatever_sizes_it_states() {
    let samples = ramp(6002);
    let right = as_float(&Vec::from_iter(samples.iter().copied().skip(1).step_by(2)));
    // As FFmpeg, arecord and SoX write them, then none, and too few.
    for (riff_len, data_len) in [
        (u32::MAX, u32::MAX),
        (0x8000_0024, 0x8000_0000),
        (0x7fff_f024, 0x7fff_f000),
        (36, 0),
        (1038, 1002),
    ] {
        for cut_frame in [&[][..], &[7], &[7, 7, 7]] {
            let bytes = [&with_sizes(wav(&samples, 2), riff_len, data_len), cut_frame].concat();
            assert_eq!(
                piped(bytes, Some(2)).unwrap(),
                right,
                "{data_len} {cut_frame:?}"
            );
        }
    }
}

#[test]
fn a_stream_cannot_seek_back_into_a_file_of_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let name = folder.path().join("dawn.wav");
    birdsong_io::write_wav(&name, &[0.5; 100], RATE).unwrap();
    let input = Cursor::new(wav(&ramp(5000), 1));
    let mut reader = AudioReader::from_wav_stream(&name, input, Default::default()).unwrap();
    rest(&mut reader).unwrap();
    let refusal = reader.seek(0.0).unwrap_err().to_string();
    assert!(refusal.contains("cannot seek backwards"), "{refusal}");
}

#[test]
fn headers_and_metadata_within_a_stream_are_not_played() {
    let samples = ramp(5000);
    let tagged = riff(&[
        wav_format(1, 1, RATE, 16),
        chunk(b"LIST", b"INFO"),
        chunk(b"data", &pcm(&samples[3000..])),
        chunk(b"guan", b"GUANO|Version: 1.0"),
    ]);
    let joined = [wav(&samples[..3000], 1), tagged].concat();
    assert_eq!(piped(joined, None).unwrap(), as_float(&samples));
    let mixed = [wav(&samples, 1), wav(&samples, 2)].concat();
    assert_says(piped(mixed, None).unwrap_err(), "changes its format");
}

#[test]
fn a_stream_of_24_bits_in_four_bytes_is_read() {
    let (samples, mut format) = (ramp(20_000), wav_format(1, 1, RATE, 24));
    format[20] = 4;
    let stored = samples
        .iter()
        .flat_map(|&sample| (i32::from(sample) << 8).to_le_bytes());
    let bytes = riff(&[format, chunk(b"data", &Vec::from_iter(stored))]);
    assert_eq!(piped(bytes, None).unwrap(), as_float(&samples));
}

#[test]
fn a_stream_without_wav_is_refused_by_name() {
    assert_says(
        piped(b"OggS and then some more".to_vec(), None).unwrap_err(),
        "must be WAV",
    );
    for kept in [0, 20, 44, 45] {
        assert_says(
            piped(wav(&ramp(9), 1)[..kept].to_vec(), None).unwrap_err(),
            "pipe: ",
        );
    }
}

#[test]
fn seeking_gives_the_samples_that_reading_through_would() {
    // The period is prime, so that a shift by whole buffers shows.
    let samples = Vec::from_iter((0..600_000).map(|n| (n % 32_749 + 1) as i16));
    let scratch = Scratch::new();
    let moth = [
        wav_format(1, 1, RATE, 16),
        chunk(b"LIST", b"AudioMoth "),
        chunk(b"data", &pcm(&samples)),
    ];
    let joined = [wav(&samples[..250_000], 1), wav(&samples[250_000..], 1)].concat();
    for bytes in [wav(&samples, 1), riff(&moth), joined] {
        let mut reader =
            AudioReader::open(scratch.write("a.wav", bytes), Default::default()).unwrap();
        for first in [7, 200_001, 400_000, 599_990, 150_000, 150_100, 0] {
            reader.seek(first as f64 / f64::from(RATE)).unwrap();
            let block = reader.next_block().unwrap().unwrap();
            assert_eq!(block, as_float(&samples[first..][..block.len()]), "{first}");
        }
        reader.seek(70.0).unwrap();
        assert_eq!(rest(&mut reader).unwrap(), as_float(&samples[560_000..]));
        reader.seek(1e9).unwrap();
        assert_eq!(
            (reader.next_block().unwrap().is_none(), reader.warnings()),
            (true, Vec::new())
        );
    }
}

#[test]
fn digital_silence_is_noticed_if_it_is_all_or_a_long_end() {
    let scratch = Scratch::new();
    for (sound, silence, expected) in [
        (0, 100, Some(0.0)),
        (4000, 9000, Some(0.5)),
        (4000, 7000, None),
    ] {
        let samples = [ramp(sound), vec![0; silence]].concat();
        let mut reader =
            AudioReader::open(scratch.write("a.wav", wav(&samples, 1)), Default::default())
                .unwrap();
        rest(&mut reader).unwrap();
        let found = reader.silence().map(|warning| warning.kind().clone());
        assert_eq!(found, expected.map(|from| WarningKind::Silence { from }));
    }
}
