//! Tables as other tools write them, and as spreadsheets then save them.

use birdsong_io::{Band, LabelFinder, Presence, Segment, write_wav};

use crate::labels::{read_from, segments};
use crate::{Scratch, assert_says};

type Summary = (f64, f64, String, Presence);

/// Every row of a comma-separated table, which must read the same however it is saved.
#[track_caller]
fn rows(text: &str) -> Vec<Segment> {
    let read = |bytes: &[u8]| {
        let labels = read_from(bytes, None).unwrap();
        let rows = labels.segments.into_iter().chain(labels.other_rows);
        rows.map(|row| Segment { line: None, ..row })
            .collect::<Vec<_>>()
    };
    let clean = read(text.as_bytes());
    let windows = format!(
        "\u{feff}My survey\r\n\r\n{}\r\n",
        text.replace('\n', "\r\n")
    );
    let unicode_text = windows.replace(',', "\t");
    let utf16: Vec<u8> = unicode_text
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let european = text
        .replace(',', ";")
        .replace('.', ",")
        .replace(",wav", ".wav");
    for saved in [windows.as_bytes(), &utf16, european.as_bytes()] {
        assert_eq!(read(saved), clean, "{}", String::from_utf8_lossy(saved));
    }
    clean
}

#[track_caller]
pub fn assert_rows(text: &str, expected: &[(f64, f64, &str, Presence)]) {
    let found: Vec<Summary> = rows(text)
        .into_iter()
        .map(|row| (row.start, row.end, row.label, row.presence))
        .collect();
    let expected: Vec<Summary> = expected
        .iter()
        .map(|&(start, end, label, presence)| (start, end, label.into(), presence))
        .collect();
    assert_eq!(found, expected, "{text}");
}

const WREN: (f64, f64, &str, Presence) = (1.0, 1.3, "wren", Presence::Present);
const BAND: Option<Band> = Some(Band {
    low_hz: 2000.0,
    high_hz: 4000.0,
});

#[test]
fn das_declares_labels_that_it_has_not_used() {
    assert_rows(
        ",name,start_seconds,stop_seconds\n0,wren,1.0,1.3\n1,trill,,0.0\n2,pulse,nan,nan",
        &[WREN],
    );
    assert_says(
        read_from("name,start,end\ntrill,,0", None).unwrap_err(),
        "the start is missing",
    );
}

#[test]
fn kaleidoscope_gives_an_offset_and_prefers_the_manual_id() {
    let table =
        "INDIR,FOLDER,IN FILE,CHANNEL,OFFSET,DURATION,Fmin,Fmax,TIME,TOP1MATCH*,TOP1DIST,MANUAL ID
/d,s,a.wav,0,3.0,3.0,2.5,4.5,05:00:03,Wren,0.8,
/d,s,a.wav,1,7.0,1.0,2.5,4.5,05:00:07,Wren,0.8,Owl
/d,s,a.wav,0,9.0,1.0,2.5,4.5,05:00:09,Wren,0.8,Noise
/d,s,a.wav,0,11.0,1.0,2.5,4.5,05:00:11,NoID,0.8,";
    assert_rows(
        table,
        &[
            (3.0, 6.0, "Wren", Presence::Present),
            (7.0, 8.0, "Owl", Presence::Present),
            (9.0, 10.0, "Wren", Presence::Absent),
            (11.0, 12.0, "NoID", Presence::Unreviewed),
        ],
    );
    let owl = &rows(table)[1];
    assert_eq!(
        (owl.recording.as_deref(), owl.channel, owl.band),
        (Some("a.wav"), Some(2), None)
    );
    let two_sites = rows(&table.replacen(",s,", ",t,", 1));
    assert_eq!(two_sites[0].recording.as_deref(), Some("t/a.wav"));
}

#[test]
fn boxes_keep_their_band() {
    for text in [
        "audio_file,annotation_file,annotation,start_time,end_time,low_f,high_f\na.wav,a,wren,1,1.3,2000,4000\nb.wav,b,,,,,",
        ",label,min_t,min_f,max_t,max_f,min_y\n0,wren,1,2000,1.3,4000,46",
        "START,END,EXTENT START,EXTENT END,LABEL\n1.000000000,1.300000000,2000,4000,wren",
        "1.000000000,1.300000000,2000,4000,wren",
    ] {
        assert_rows(text, &[WREN]);
        assert_eq!(rows(text)[0].band, BAND, "{text}");
    }
}

#[test]
fn sonic_visualiser_regions_have_a_value_before_their_duration() {
    assert_rows(
        "TIME,VALUE,DURATION,LABEL\n1.000000000,7,0.300000000,wren",
        &[WREN],
    );
    assert_rows("1.000000000,7,0.300000000,wren", &[WREN]);
    assert_rows("1.000000000,2500,0.300000000,0.8,wren", &[WREN]);
    assert_rows(
        "1.000000000,7,0.300000000",
        &[(1.0, 1.3, "", Presence::Present)],
    );
    for unclear in ["1\t7\t0.3\twren", "1,7,0.3", "1.000000000,2500,wren"] {
        assert_says(read_from(unclear, None).unwrap_err(), "add a header");
    }
}

#[test]
fn a_table_of_clips_has_a_column_for_each_class() {
    let table = "file,start_time,end_time,wren,owl\na.wav,1,1.3,1,0\na.wav,2,3,0.0,0";
    assert_rows(
        table,
        &[
            WREN,
            (2.0, 3.0, "wren", Presence::Absent),
            (2.0, 3.0, "owl", Presence::Absent),
        ],
    );
    assert_says(
        read_from(table.replace("0.0", "-7.5"), None).unwrap_err(),
        "table of scores",
    );
}

#[test]
fn numbers_are_labels_only_under_a_title_that_says_so() {
    let labels = |title: &str, cells: [&str; 3]| {
        let body = (1..)
            .zip(cells)
            .map(|(at, cell)| format!("\n{at},1,{at},{at}.5,{cell}"));
        let text = format!(
            "Selection,Channel,Begin Time (s),End Time (s),{title}{}",
            body.collect::<String>()
        );
        let labels = rows(&text)
            .into_iter()
            .map(|row| row.label)
            .collect::<String>();
        (labels, read_from(text, None).unwrap().warnings.len())
    };
    for title in ["Song Type", "syllable_id", "SongType", "Cluster No"] {
        assert_eq!(labels(title, ["1", "2", "1"]), ("121".into(), 0), "{title}");
    }
    assert_eq!(labels("Quality", ["1", "2", "1"]), ("".into(), 1));
    assert_eq!(
        labels("Peak Freq (Hz)", ["2.5", "error", "3.5"]),
        ("".into(), 0)
    );
    assert_eq!(labels("SNR (dB)", ["Inf", "3", "4"]), ("".into(), 0));
}

#[test]
fn a_selection_in_several_channels_is_one_mark() {
    let table = "Selection,View,Channel,Begin Time (s),End Time (s),Annotation
1,Waveform 1,1,1,1.3,
1,Spectrogram 1,1,1,1.3,wren
1,Waveform 1,2,1,1.3,wren
1,Spectrogram 1,2,1,1.3,wren
2,Spectrogram 1,2,1,1.3,wren";
    assert_rows(table, &[WREN, WREN]);
    assert_eq!(
        rows(table)
            .iter()
            .map(|row| row.channel)
            .collect::<Vec<_>>(),
        [None, Some(2)]
    );
}

#[test]
fn a_band_may_have_only_one_limit() {
    let band = |limits| {
        segments(format!("1\t2\twren\n\\\t{limits}"))[0]
            .band
            .unwrap()
    };
    assert_eq!(
        (band("2000\t-1").low_hz, band("2000\t-1").has_high_limit()),
        (2000.0, false)
    );
    assert_eq!(
        band("-1\t4000"),
        Band {
            low_hz: 0.0,
            high_hz: 4000.0
        }
    );
}

#[test]
fn a_format_with_no_reader_is_named() {
    let matlab = &b"MATLAB 5.0 MAT-file\0\x01IM"[..];
    for (bytes, name) in [
        (matlab, "MATLAB"),
        (b"PK\x03\x04\0", "Excel"),
        (b"<?xml ?><sv>", "Sonic Visualiser"),
    ] {
        assert_says(read_from(bytes, None).unwrap_err(), name);
    }
    let (scratch, finder) = (Scratch::new(), LabelFinder::default());
    write_wav(scratch.path("a.wav"), &[0.0], 8000).unwrap();
    scratch.write("a.wav.not.mat", matlab);
    assert_eq!(finder.labels_for(scratch.path("a.wav"), 1.0).unwrap(), None);
    assert_says(&finder.warnings()[0], "MATLAB");
}

#[test]
fn detectors_tables_give_their_species_and_recordings() {
    for table in [
        "INDIR,FOLDER,IN FILE,OFFSET,DURATION,scientific_name,common_name,confidence\nD:/s,pond,a.wav,1,0.25,Troglodytes,wren,0.5",
        "input,start_time,end_time,species_name,confidence\na.wav,1,1.25,wren,0.5",
        "start_sec,end_sec,filename,family,species,predicted_category,prob\n1,1.25,a.wav,Troglodytidae,,wren,0.5",
        "sound.files,start,end,species,scores,detection.class\na.wav,1,1.25,wren,0.5,true.positive\na.wav,3,4,wren,0.4,false.positive",
    ] {
        let [row] = &segments(table)[..] else {
            panic!("{table}")
        };
        assert_eq!(
            (row.recording.as_deref(), &*row.label, row.score),
            (Some("a.wav"), "wren", Some(0.5))
        );
    }
    assert_eq!(
        segments("start,end,sound.files,selec.file\n1,2,a.wav,a.Table.1.selections.txt")[0].label,
        ""
    );
}

#[test]
fn birdnet_hears_the_mix_though_it_writes_channel_one() {
    let header =
        "Selection\tChannel\tBegin Time (s)\tEnd Time (s)\tCommon Name\tSpecies Code\tConfidence";
    assert_eq!(
        segments(format!("{header}\n1\t1\t0\t3\twren\twinwre4\t0.9"))[0].channel,
        None
    );
}

#[test]
fn a_value_is_no_end_and_tiers_are_not_mixed() {
    assert_says(
        read_from("1.000000000\t2500\towl\n2.000000000\t2600\towl", None).unwrap_err(),
        "Sonic Visualiser",
    );
    let table =
        "tmin\ttier\ttext\ttmax\n1\tsyllables\ta\t1.4\n1\tmotifs\tm\t2.4\n1.2\tpeaks\tp\t1.2";
    for (tier, label) in [(None, "a"), (Some("motifs"), "m")] {
        let labels = read_from(table, tier).unwrap();
        assert_eq!(
            Vec::from_iter(labels.segments.iter().map(|row| &*row.label)),
            [label]
        );
        assert_eq!(labels.warnings.len(), usize::from(tier.is_none()));
    }
}
