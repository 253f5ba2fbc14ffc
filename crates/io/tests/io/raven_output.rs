//! What Raven and other programs find in the tables that we write.

use std::collections::HashMap;
use std::path::Path;

use birdsong_io::{
    Band, LabelFormat, LabelWriter, Overwrite, Presence, Segment, read_labels, write_labels,
    write_wav,
};

use crate::labels::segments;
use crate::{Scratch, assert_says};

/// The rows as a reader that honours quotes, such as pandas, sees them.
fn table(path: &Path) -> Vec<HashMap<String, String>> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(b'\t')
        .from_path(path)
        .unwrap();
    reader.deserialize().map(Result::unwrap).collect()
}

fn converted(scratch: &Scratch, text: &str) -> Vec<HashMap<String, String>> {
    let labels = read_labels(scratch.write("a.txt", text), &Default::default()).unwrap();
    let path = scratch.path("elsewhere/out.txt");
    labels
        .write(&path, LabelFormat::Raven, Overwrite::Allow)
        .unwrap();
    table(&path)
}

fn column(table: &[HashMap<String, String>], title: &str) -> Vec<String> {
    table.iter().map(|row| row[title].clone()).collect()
}

#[test]
fn bands_have_a_decimal_point_and_stay_within_the_recording() {
    let scratch = Scratch::new();
    let labels = "1\t2\ta\n3\t4\tb\n\\\t2000\t-1\n5\t6\tc\n\\\t150\t15000";
    assert_eq!(
        column(&converted(&scratch, labels), "High Freq (Hz)"),
        ["4000.0", "4000.0", "15000.0"]
    );
    write_wav(scratch.path("a.wav"), &[0.0], 22_050).unwrap();
    let table = converted(&scratch, labels);
    assert_eq!(column(&table, "Low Freq (Hz)"), ["0.0", "2000.0", "150.0"]);
    assert_eq!(column(&table, "High Freq (Hz)"), ["11025.0"; 3]);
}

#[test]
fn what_was_filled_in_for_raven_is_no_mark_until_it_is_moved() {
    let scratch = Scratch::new();
    let path = scratch.path("a.txt");
    let mut writer = LabelWriter::create(&path, LabelFormat::Raven, Overwrite::Never)
        .unwrap()
        .with_sample_rate(8000);
    let estimate = Band {
        low_hz: 2500.4,
        high_hz: 4100.0,
    };
    writer
        .push_with_estimate(&Segment::new(1.0, 2.0, "wren"), Some(estimate))
        .unwrap();
    writer.finish().unwrap();
    let row = &table(&path)[0];
    assert_eq!(
        ["Channel", "Low Freq (Hz)", "High Freq (Hz)"].map(|title| &row[title]),
        ["1", "2500.0", "4000.0"]
    );

    let text = std::fs::read_to_string(&path).unwrap();
    assert_eq!(
        segments(&text),
        [Segment {
            line: Some(2),
            ..Segment::new(1.0, 2.0, "wren")
        }]
    );
    let moved = segments(text.replace("2500.0", "3000.0"));
    assert_eq!(
        moved[0].band,
        Some(Band {
            low_hz: 3000.0,
            high_hz: 4000.0
        })
    );
}

#[test]
fn a_sequence_of_recordings_keeps_its_times_and_paths() {
    let header = "Begin Time (s)\tEnd Time (s)\tBegin Path\tFile Offset (s)\tBegin File";
    let both =
        format!("{header}\n1\t1.3\tD:\\s\\a.wav\t1\ta.wav\n61\t61.3\tD:\\s\\b.wav\t1\tb.wav");
    for (text, has_names) in [(both.replace("Begin File", "Notes"), false), (both, true)] {
        let table = converted(&Scratch::new(), &text);
        assert_eq!(
            [
                "Begin Time (s)",
                "End Time (s)",
                "File Offset (s)",
                "Begin Path"
            ]
            .map(|title| &table[1][title]),
            ["61.000000", "61.300000", "1.000000", "D:\\s\\b.wav"]
        );
        assert_eq!(
            table[1].get("Begin File").map(String::as_str),
            has_names.then_some("b.wav")
        );
    }
}

#[test]
fn an_open_quote_does_not_swallow_the_rows_below() {
    let table = converted(
        &Scratch::new(),
        "1\t2\t\"tsip call\n3\t4\twren\n5\t6\tsay \"hi\"",
    );
    assert_eq!(
        column(&table, "Annotation"),
        ["\"tsip call", "wren", "say \"hi\""]
    );
}

#[test]
fn a_rejected_row_is_never_written_as_a_mark() {
    let scratch = Scratch::new();
    let table = converted(&scratch, "start,end,label,correct\n1,2,owl,0\n3,4,owl,1");
    assert_eq!(column(&table, "Valid"), ["no", "yes"]);

    let path = scratch.path("b.txt");
    let rejected = Segment {
        presence: Presence::Absent,
        ..Segment::new(1.0, 2.0, "owl")
    };
    let mut writer = LabelWriter::create(&path, LabelFormat::Csv, Overwrite::Never).unwrap();
    assert_says(writer.push(&rejected).unwrap_err(), "not a mark");
    assert_says(
        write_labels(&path, &[rejected], LabelFormat::Audacity, Overwrite::Never).unwrap_err(),
        "not a mark",
    );
    let labels = read_labels(scratch.path("a.txt"), &Default::default()).unwrap();
    labels
        .write(&path, LabelFormat::Audacity, Overwrite::Never)
        .unwrap();
    assert_eq!(
        std::fs::read_to_string(path).unwrap(),
        "3.000000\t4.000000\towl\n"
    );
}
