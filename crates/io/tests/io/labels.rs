use birdsong_io::{
    Band, LabelFormat, LabelOptions, LabelWriter, Labels, Overwrite, Presence, Result, Segment,
    read_labels, write_labels,
};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::{Scratch, assert_says, seeded};

const FORMATS: [LabelFormat; 3] = [LabelFormat::Audacity, LabelFormat::Raven, LabelFormat::Csv];
const AUDACITY: &str = "0.5\t1.25\twren\n\\\t2000\t8000\n2\t3\tmésange, bleue\n";
const RAVEN: &str = "\
Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tAnnotation\tSpecies
1\tWaveform 1\t2\t0.5\t1.25\t\t
1\tSpectrogram 1\t2\t0.5\t1.25\t2000\t8000\t\twren
2\tSpectrogram 1\t1\t2\t3\t0\t0\t\tmésange, bleue
";
const TEXTGRID: &str = r#"File type = "ooTextFile"
Object class = "TextGrid"
xmin = 0 xmax = 3 tiers? <exists> size = 3
item [1]: class = "TextTier" name = "peaks" xmin = 0 xmax = 3 points: size = 1
    points [1]: number = 0.75 mark = "top" ! a comment with 1 "quote
item [2]: "IntervalTier" "birds" 0 3 4
    0 0.5 ""
    0.5 1.25 "wren"
    1.25 2 " "
    2 3 "mésange, bleue"
item [3]: "IntervalTier" "notes" 0 3 1 0 3 "say ""hi"""
"#;

pub fn read_from(bytes: impl AsRef<[u8]>, tier_or_column: Option<&str>) -> Result<Labels> {
    let options = LabelOptions {
        tier_or_column: tier_or_column.map(String::from),
    };
    read_labels(Scratch::new().write("a.txt", bytes), &options)
}

pub fn segments(bytes: impl AsRef<[u8]>) -> Vec<Segment> {
    read_from(bytes, None).unwrap().segments
}

#[track_caller]
fn assert_two_birds(bytes: impl AsRef<[u8]>) {
    let found: Vec<_> = segments(&bytes)
        .into_iter()
        .map(|segment| (segment.start, segment.end, segment.label))
        .collect();
    let expected = [
        (0.5, 1.25, "wren".into()),
        (2.0, 3.0, "mésange, bleue".into()),
    ];
    assert_eq!(
        found,
        expected,
        "{}",
        String::from_utf8_lossy(bytes.as_ref())
    );
}

#[test]
fn every_format_survives_other_systems() {
    for text in [AUDACITY, RAVEN, TEXTGRID] {
        let utf16 = format!("\u{feff}{text}");
        assert_two_birds(text);
        assert_two_birds(format!("\u{feff}{}", text.replace('\n', "\r\n\r\n")));
        assert_two_birds(text.replace('\n', "\r"));
        assert_two_birds(text.replace('.', ","));
        assert_two_birds(text.replace('é', "e\u{301}").replace(", ", ",\u{a0}"));
        assert_two_birds(
            utf16
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>(),
        );
        assert_two_birds(
            utf16
                .encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect::<Vec<_>>(),
        );
        let latin1: Vec<u8> = text.chars().map(|c| c as u8).collect();
        assert_says(read_from(latin1, None).unwrap_err(), "save it as UTF-8");
    }
}

#[test]
fn tables_survive_spreadsheets_and_typing() {
    for text in [
        "sep=;\nMy survey;;\n;;\nSTART;END;Label\n0,5;1,25;wren\n;;\n2;3;mésange, bleue\nTotal;2,5;4,25\n",
        "\"\",\"Begin.Time..s.\",\"End.Time..s.\",\"Vogel\"\n\"1\",5E-01,1.25, wren \n\"2\",2,3,\"mésange, bleue\"",
        "onset_ms,duration_ms,label\n500,750,wren\nonset_ms,duration_ms,label\n\"2000.0\",1000,\"mésange, bleue\"",
        "start\tend\tspecies\tnotes\n0:00.5\t0:00:01.25\twren\t\"far\naway\"\n2\t3\t\"mésange, bleue\"",
        "Pond\n# by the gate\n0.5\t1.25\twren\t\t\n\t\t\n2\t3\t\"mésange, bleue\"\t\t",
        "0,5;1,25;wren\n2;3;mésange, bleue",
        "0.5,1.25,wren\n2,3,\"mésange, bleue\"",
        "0.5  1.25 wren\n2 3 mésange, bleue",
    ] {
        assert_two_birds(text);
    }
}

#[test]
fn bands_channels_and_scores_are_kept() {
    let band = Some(Band {
        low_hz: 2000.0,
        high_hz: 8000.0,
    });
    let kept = |text: &str| {
        segments(text)
            .iter()
            .map(|segment| (segment.band, segment.channel, segment.score))
            .collect::<Vec<_>>()
    };
    assert_eq!(kept(AUDACITY), [(band, None, None), (None, None, None)]);
    assert_eq!(kept(RAVEN), [(band, Some(2), None), (None, Some(1), None)]);
    assert_eq!(
        kept("0\t3\tOwl\t0.25\n\\\t-1\t-1"),
        [(None, None, Some(0.25))]
    );
    assert_eq!(
        kept("start,end,bottom.freq,top.freq\n0.1,1,2,8"),
        [(band, None, None)]
    );
    assert_eq!(
        kept("start;end;low;high;confidence\n0,1;1;2000;8000,0;25%"),
        [(band, None, Some(0.25))]
    );
}

#[test]
fn times_in_a_sequence_of_files_are_counted_within_each() {
    let table = "Begin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\n1.23456\t2\ta.wav\t1.2346\n60.5\t61.25\tb.wav\t0.5\n";
    let found: Vec<_> = segments(table)
        .into_iter()
        .map(|segment| (segment.recording.unwrap(), segment.start, segment.end))
        .collect();
    assert_eq!(
        found,
        [("a.wav".into(), 1.23456, 2.0), ("b.wav".into(), 0.5, 1.25)]
    );
    assert_says(
        read_from(table.replace("File Offset", "Other"), None).unwrap_err(),
        "add the measurement File Offset",
    );
}

#[test]
fn the_tier_or_column_can_be_chosen() {
    let first = |text, name| read_from(text, Some(name)).map(|labels| labels.segments[0].clone());
    assert_eq!(
        first(TEXTGRID, "peaks").unwrap(),
        Segment {
            line: Some(5),
            ..Segment::new(0.75, 0.75, "top")
        }
    );
    assert_eq!(first(TEXTGRID, "Notes").unwrap().label, "say \"hi\"");
    assert_eq!(first(RAVEN, "selection").unwrap().label, "1");
    assert_says(
        first(TEXTGRID, "bird").unwrap_err(),
        r#"["peaks", "birds", "notes"]"#,
    );
    assert_says(&read_from(TEXTGRID, None).unwrap().warnings[0], "notes");
    assert_says(
        &read_from("start,end,label,species\n1,2,song,wren", None)
            .unwrap()
            .warnings[0],
        "species",
    );
}

#[test]
fn faults_name_the_line_and_the_cause() {
    for (text, message) in [
        (
            "1\t2\ta\r\n\r\n4\t3\tb",
            "a.txt:3: the segment ends at 3 s, before its start at 4 s",
        ),
        (
            "start,end,label\r1,2,\"a\rb\"\r\r4,3,c",
            "a.txt:5: the segment ends",
        ),
        ("-1\t2\ta", "a.txt:1: -1 to 2 s"),
        ("1\tNaN\ta", "a.txt:1: the end \"NaN\""),
        ("1.5 2.5 a\n3\t4\tb", "a.txt:1: the start"),
        ("#DIV/0!\t2\ta\n3\t4\tb", "a.txt:1: the start \"#DIV/0!\""),
        ("\\\t1\t2\n1\t2\ta", "a.txt:1: a frequency row"),
        (
            "0.5\t1\ta\n1,234\t1,235\tb",
            "a.txt:2: the start \"1,234\" could be",
        ),
        (
            "onset_ms,offset_ms\n500,900\n\"1,200\",\"1,700\"",
            "a.txt:3: the start \"1,200\" could be",
        ),
        ("start;end\n1.234,5;1.235,5", "thousands separator"),
        (
            "start;end;low;high\n0,1;1;2.000;8.000",
            "a.txt:2: the frequency \"2.000\" could be",
        ),
        (
            "start;end;low;high\n1;2;2,000;8,000",
            "a.txt:2: the frequency \"2,000\" could be",
        ),
        ("start,end,label\n0,5,1,25,a", "a.txt:2: more cells"),
        ("0,5,1,25,a", "a.txt:1: more cells"),
        (
            "start,end,label\n1,2,\"a\n3,4,b\n",
            "a.txt:2: a quotation mark",
        ),
        ("start,end,who,what\n1,2,Ann,wren", "any of the columns"),
        ("take,channel,von,bis\n1,1,0.5,0.7", "not a label file"),
        ("12 14 birds were seen", "not a label file"),
        ("1\t2\ta\n\0\0\0", "a.txt:2: not readable as text"),
        (
            &TEXTGRID[..TEXTGRID.find("1.25 2").unwrap()],
            "a.txt:9: expected a time, found the end",
        ),
        (
            &TEXTGRID.replace("size = 3", "size = 2"),
            "a.txt:11: there is more",
        ),
        (
            &TEXTGRID.replace("size = 3", "size = 1e18"),
            "found the end",
        ),
    ] {
        assert_says(read_from(text, None).unwrap_err(), message);
    }
}

#[test]
fn what_cannot_be_read_back_is_not_written() {
    let scratch = Scratch::new();
    let path = scratch.path("a.txt");
    let in_file = |name: &str| Segment {
        recording: Some(name.into()),
        ..Segment::new(1.0, 2.0, "")
    };
    for bad in [
        vec![Segment::new(2.0, 1.0, "")],
        vec![Segment::new(0.0, f64::NAN, "")],
        vec![in_file("a"), in_file("b")],
    ] {
        assert!(
            write_labels(&path, &bad, LabelFormat::Audacity, Overwrite::Allow).is_err()
                && !path.exists()
        );
    }
}

#[test]
fn a_stream_of_segments_gives_the_same_file_as_a_list() {
    let scratch = Scratch::new();
    let many: Vec<_> = (0..1200)
        .map(|n| Segment::new(n.into(), f64::from(n) + 0.5, "long ".repeat(200)))
        .collect();
    for format in FORMATS {
        let mut writer =
            LabelWriter::create(scratch.path("streamed"), format, Overwrite::Allow).unwrap();
        many.iter()
            .for_each(|segment| writer.push(segment).unwrap());
        writer.finish().unwrap();
        write_labels(scratch.path("whole"), &many, format, Overwrite::Allow).unwrap();
        assert!(
            std::fs::read(scratch.path("streamed")).unwrap()
                == std::fs::read(scratch.path("whole")).unwrap()
        );
    }
}

fn awkward_text() -> impl Strategy<Value = String> {
    prop_oneof![
        "[a1é鶯=+@'\",;|#\\\\ \t\r\n.-]{0,6}".prop_map(|text| text.trim().to_owned()),
        prop::sample::select(vec![
            "start,end",
            "Total",
            "NA",
            "nocall",
            "\"a\"",
            "\\",
            "-1",
            "'=1"
        ])
        .prop_map(String::from),
    ]
}

fn any_segment() -> impl Strategy<Value = Segment> {
    let extras = (
        prop::option::of(1.0..9e3),
        prop::option::of(-1e3..1e3),
        prop::option::of(1..4usize),
        prop::sample::select(vec![
            Presence::Present,
            Presence::Absent,
            Presence::Unreviewed,
        ]),
    );
    (0..99_000_000u32, 0..9_000_000u32, awkward_text(), extras).prop_map(
        |(start, len, label, (low_hz, score, channel, presence))| Segment {
            band: low_hz.map(|low_hz| Band {
                low_hz,
                high_hz: if len % 3 == 0 {
                    Band::NO_LIMIT_HZ
                } else {
                    low_hz + 1.0
                },
            }),
            score,
            channel,
            presence,
            ..Segment::new(f64::from(start) / 1e6, f64::from(start + len) / 1e6, label)
        },
    )
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn written_labels_read_back_exactly(
        mut written in prop::collection::vec(any_segment(), 0..4),
        format in prop::sample::select(&FORMATS[..]),
        recording in prop::option::of(awkward_text()),
    ) {
        for segment in &mut written {
            match format {
                LabelFormat::Audacity => (segment.score, segment.channel, segment.presence) = Default::default(),
                _ => segment.recording = recording.as_ref().map(|name| format!("{name}.wav")),
            }
        }
        let scratch = Scratch::new();
        write_labels(scratch.path("a"), &written, format, Overwrite::Never).unwrap();
        let labels = read_labels(scratch.path("a"), &LabelOptions::default()).unwrap();
        let mut read = [labels.segments, labels.other_rows].concat();
        read.sort_by_key(|segment| segment.line);
        prop_assert_eq!(read.into_iter().map(|segment| Segment { line: None, ..segment }).collect::<Vec<_>>(), written);
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_edit_gives_valid_segments_or_an_error(
        text in prop::sample::select(vec![AUDACITY, RAVEN, TEXTGRID, "file,start,end,label\na.wav,1,2,\"é\"\n", ""]),
        edits in prop::collection::vec(
            (any::<Index>(), 0..9usize, prop_oneof![
                "[0-9e.,;:\"\\\\\t\r\n \\[!#\u{feff}é-]{0,6}".prop_map(String::into_bytes),
                prop::collection::vec(any::<u8>(), 0..4),
            ]),
            1..5,
        ),
    ) {
        let mut bytes = text.as_bytes().to_vec();
        for (at, len, new) in edits {
            let at = at.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + len), new);
        }
        for segment in read_from(bytes, None).into_iter().flat_map(|labels| labels.segments) {
            prop_assert!(0.0 <= segment.start && segment.start <= segment.end && segment.end.is_finite());
        }
    }
}
