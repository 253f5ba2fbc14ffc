//! Times as recorders state them.

use std::fs;

use birdsong_io::{Clock, ClockTime, parse_zone, write_wav};

use crate::Scratch;
use crate::encode::{RATE, chunk, pcm, wav_format};

/// The clock of a WAV file with this name, and with these chunks after its samples.
fn clock_of(name: &str, chunks: &[(&str, &str)], format: Option<&str>) -> Clock {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    write_wav(&path, &[0.0; 100], 8000).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    for (id, text) in chunks {
        bytes.extend(id.bytes().chain((text.len() as u32).to_le_bytes()));
        bytes.extend(text.bytes().chain((text.len() % 2 == 1).then_some(0)));
    }
    fs::write(&path, bytes).unwrap();
    Clock::read(&path, format.map(|format| format.parse().unwrap()).as_ref()).unwrap()
}

fn time_of(name: &str, chunks: &[(&str, &str)]) -> Option<String> {
    let time = clock_of(name, chunks, None).start;
    time.map(|time| time.to_string().replace(".000", ""))
}

#[test]
fn names_give_their_time_and_other_numbers_give_none() {
    for (name, zone) in [
        ("20240501_040509.WAV", ""),
        ("20240501_040509T.WAV", ""),
        ("24F3190361DA2B45_20240501_040509.WAV", ""),
        ("POND_0+1_20240501$040509.wav", ""),
        ("étang_1999_01_20240501_040509_30_0.wav", ""),
        ("20240501-040509-0001.wav", ""),
        ("20240501040509.wav", ""),
        ("2024-05-01 04.05.09.wav", ""),
        ("2024-05-01T04-05-09Z.wav", "+00:00"),
        ("20240501T040509+1000_Creek.wav", "+10:00"),
        ("RIDGE2023_03_20240501_040509.wav", ""),
        ("SwiftOne_20240501_040509_-0400.wav", "-04:00"),
        ("POND_20240501_040509_Z.WAV", "+00:00"),
        ("20240501T040509+00.wav", "+00:00"),
        ("20240501T040509Z.pond.wav", "+00:00"),
        ("20240501T040509+0200.part1.wav", "+02:00"),
        ("2024-05-01 04.05.09 AM -0400.wav", "-04:00"),
        ("20240501_040509-0015.wav", ""),
        ("20240501_040509_+10.25_+3.5.wav", ""),
        (
            "S20240501T040509.250000+1000_E20240501T050509.000000+1000_-20.0+140.0.wav",
            ".250+10:00",
        ),
        ("S20240501T040509676+1000.wav", ".676+10:00"),
        ("2024-05-01-birdnet-04:05:09.wav", ""),
        ("2024-05-01 at 4.05.09 AM.wav", ""),
    ] {
        let expected = format!("2024-05-01T04:05:09{zone}");
        assert_eq!(time_of(name, &[]), Some(expected), "{name}");
    }
    for name in [
        "XC539630.wav",
        "20240501.wav",
        "20240501_0001.wav",
        "20240230_040000.wav",
        "20240501_250000.wav",
        "120240501_040000.wav",
        "20240501_0400001.wav",
        "19700101_000000.WAV",
        "20240501_take_000012.wav",
        "UNIT_240503_195202.wav",
    ] {
        assert_eq!(time_of(name, &[]), None, "{name}");
    }
}

#[test]
fn guano_goes_before_a_comment_and_a_comment_before_a_name() {
    let name = "20200101_000000.WAV";
    for (stated, zone) in [
        ("", "+00:00"),
        (" (UTC)", "+00:00"),
        (" (UTC+1)", "+01:00"),
        (" (UTC-0:30)", "-00:30"),
    ] {
        let comment = format!("Recorded at 19:31:30 03/09/2024{stated} by AudioMoth 1");
        let expected = format!("2024-09-03T19:31:30{zone}");
        assert_eq!(time_of(name, &[("LIST", &comment)]), Some(expected));
    }
    for (stated, expected) in [
        ("2015-12-31T23:59:59", "2015-12-31T23:59:59"),
        ("2015-12-31T23:59:59.123Z", "2015-12-31T23:59:59.123+00:00"),
        ("2015-12-31 23:59:59-4:00\0", "2015-12-31T23:59:59-04:00"),
        ("soon", "2024-09-03T19:31:30+00:00"),
    ] {
        let guano = format!("GUANO|Version: 1.0\nWA|Timestamp: 1\nTimestamp:  {stated}\nTE: 1");
        let comment = "Recorded at 19:31:30 03/09/2024 (UTC) by AudioMoth";
        let time = time_of(name, &[("LIST", comment), ("odd ", "x"), ("guan", &guano)]);
        assert_eq!(time.as_deref(), Some(expected));
    }
}

#[test]
fn guano_is_found_after_the_samples_of_rf64_and_an_unpadded_chunk() {
    let parts = [
        b"RF64\xff\xff\xff\xffWAVE".to_vec(),
        chunk(b"ds64", [0u64, 4, 2].map(u64::to_le_bytes).as_flattened()),
        wav_format(1, 1, RATE, 16),
        b"data\xff\xff\xff\xff".to_vec(),
        pcm(&[1, 2]),
        chunk(b"wamd", b"odd"),
        chunk(b"guan", b"Timestamp:2024-05-01T04:00:00Z"),
    ];
    let time = ClockTime::of_recording(Scratch::new().write("a.wav", parts.concat()));
    assert_eq!(
        time.unwrap().unwrap().to_string(),
        "2024-05-01T04:00:00.000+00:00"
    );
}

#[test]
fn a_stated_offset_is_kept_and_unclear_text_is_refused() {
    let (time, zone) = (|text: &str| text.parse::<ClockTime>(), parse_zone);
    let stated = time("2024-05-01T20:00:00Z").unwrap();
    let darwin = zone("UTC+9:30").unwrap();
    assert_eq!(stated.assuming(&darwin), stated);
    assert_eq!(Ok(stated.in_zone(&darwin)), time("2024-05-02 05:30+09:30"));
    for text in ["01/05/2024 04:00", "2024-05-01", "04:00:00", "45413.17"] {
        assert!(time(text).is_err(), "{text}");
    }
    for text in ["", "+25", "Nowhere/Town", "2"] {
        assert!(zone(text).is_err(), "{text}");
    }
}

#[test]
fn afternoons_patterns_and_bext_give_their_time() {
    assert_eq!(
        time_of("2024-05-01 09.30.00 PM.wav", &[]).unwrap(),
        "2024-05-01T21:30:00"
    );
    assert_eq!(
        time_of("2024-05-01 12.30.00 AM.wav", &[]).unwrap(),
        "2024-05-01T00:30:00"
    );
    let bext = format!("{:320}2024-05-0104:05:09", "");
    assert_eq!(
        time_of("take1.wav", &[("bext", &bext)]).unwrap(),
        "2024-05-01T04:05:09"
    );
    let by_pattern = clock_of("240504_0941.wav", &[("bext", &bext)], Some("%y%m%d_%H%M"));
    assert_eq!(by_pattern.start, "2024-05-04T09:41".parse().ok());
    assert_eq!(
        clock_of("a.wav", &[("guan", "TE: 10")], None).time_expansion,
        10.0
    );
}

#[test]
fn a_name_that_disagrees_is_a_doubt_until_a_pattern_chooses_it() {
    let comment = [("LIST", "Recorded at 19:30:00 03/09/2024 (UTC) by AudioMoth")];
    assert_eq!(clock_of("20240903_193000.WAV", &comment, None).doubt, None);
    assert!(
        clock_of("20240903_194000.WAV", &comment, None)
            .doubt
            .is_some()
    );
    let chosen = clock_of("20240903_194000.WAV", &comment, Some("%Y%m%d_%H%M%S"));
    assert_eq!(
        (chosen.start, chosen.doubt),
        ("2024-09-03T19:40".parse().ok(), None)
    );
}

#[test]
fn a_clock_that_missed_the_change_to_summer_time_keeps_its_offset() {
    let time: ClockTime = "2024-03-31T02:30".parse().unwrap();
    let paris = parse_zone("Europe/Paris").unwrap();
    assert_eq!(Ok(time.assuming(&paris)), "2024-03-31T02:30+01:00".parse());
}
