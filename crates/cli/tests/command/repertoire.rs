//! From unlabelled song to its types, their measures and their order.

use birdsong::io::{AudioOptions, read_audio, write_wav};

use crate::scratch::{Bird, CALL_SECONDS, OWL, RATE, STARTS, Scratch, WREN};

fn rows(text: &str) -> Vec<csv::StringRecord> {
    let reader = csv::Reader::from_reader(text.as_bytes());
    reader.into_records().map(Result::unwrap).collect()
}

fn labels(scratch: &Scratch, name: &str) -> Vec<String> {
    let label = |line: &str| line.rsplit('\t').next().unwrap().to_owned();
    scratch.text(name).lines().map(label).collect()
}

#[test]
fn discovered_types_are_renamed_merged_and_trained_on() {
    let scratch = Scratch::new();
    for seed in 0..5 {
        scratch.record(&format!("songs/owl{seed}.wav"), OWL, seed);
        scratch.record(&format!("songs/wren{seed}.wav"), WREN, 10 + seed);
    }
    scratch.write("songs/broken.wav", "not sound");
    scratch.says(
        "discover songs --out found",
        1,
        &["broken.wav", "found 2 types"],
    );
    assert!(scratch.has_picture("found/catalogue.png"));
    let [owl, wren] = ["owl", "wren"].map(|bird| labels(&scratch, &format!("found/{bird}0.txt")));
    assert!(owl.len() == 3 && wren.len() == 3 && owl[0] != wren[0]);
    assert_eq!(labels(&scratch, "found/owl4.txt"), owl);
    scratch.says("discover songs --out found", 1, &["--force"]);
    scratch.says("syntax found", 0, &[]);
    for line in ["measure found", "train found --task transcribe -o model"] {
        scratch.says(line, 1, &["--labels DIR", "beside their recordings"]);
    }

    scratch.write("names.csv", "Types\r\nTYPE;Name\r\na;call\r\nb;call\r\n");
    let transcribe = "transcribe found/transcriber.model songs/owl0.wav songs/wren0.wav";
    let again = format!("{transcribe} --names names.csv --out found");
    scratch.says(&again, 1, &["table of names", "--force"]);
    scratch.run(&format!("{transcribe} --names names.csv --out songs"), 0);
    assert_eq!(labels(&scratch, "songs/wren0.txt"), ["call"; 3]);
    std::fs::remove_file(scratch.path("songs/broken.wav")).unwrap();
    scratch.says(
        "train songs --task transcribe -o model",
        0,
        &["1 label from 6 marks"],
    );
    scratch.write("names.csv", "type,name\nz,call\n");
    scratch.says(
        &format!("{transcribe} --names names.csv --out other"),
        1,
        &["names.csv", "a, b"],
    );

    scratch.record("stranger.wav", ("stranger", 9000.0, 8500.0), 20);
    let once = read_audio(scratch.path("stranger.wav"), AudioOptions::default()).unwrap();
    write_wav(scratch.path("twice.wav"), &once.samples.repeat(2), RATE).unwrap();
    let line = "transcribe found/transcriber.model stranger.wav twice.wav --out strange";
    let printed = scratch.says(line, 0, &["twice.wav: 6 of 6 sounds fit no type"]);
    assert!(!printed.errors.contains("stranger.wav"));
    assert_eq!(labels(&scratch, "strange/stranger.txt"), ["?"; 3]);
}

#[test]
fn a_call_below_the_band_is_not_given_the_frequencies_of_its_edge() {
    for hz in [140.0, 180.0] {
        let scratch = Scratch::new();
        scratch.record_marked("boom", ("bittern", hz, hz), 1);
        let printed = scratch.says("measure boom.wav", 0, &["3 sounds", "--band 50-2000"]);
        let row = &rows(&printed.out)[0];
        assert_eq!([5, 6, 9, 10, 11, 12].map(|cell| &row[cell]), [""; 6]);
        let by_als = scratch.run("measure boom.wav --method als", 0).out;
        assert_eq!(&rows(&by_als)[0][5], "");

        let printed = scratch.run("measure boom.wav --band 50-2000 --window 0.06", 0);
        let pitch_hz: f64 = rows(&printed.out)[0][5].parse().unwrap();
        assert!((pitch_hz / hz - 1.0).abs() < 0.02 && printed.errors.is_empty());
    }
}

#[test]
fn a_glide_is_measured_as_it_was_made() {
    const BIRD: Bird = ("=glide", 2500.0, 3500.0);
    let scratch = Scratch::new();
    scratch.record_marked("song", BIRD, 1);
    let printed = scratch.run("measure song.wav", 0).out;
    assert!(printed.starts_with("file,start,end,label,duration,pitch_hz,"));
    let (header, rows) = (printed.lines().next().unwrap(), rows(&printed));
    assert_eq!((rows.len(), &rows[0][3]), (3, "'=glide"));
    for (column, truth, tolerance) in [
        ("duration", CALL_SECONDS, 1e-6),
        ("gap", STARTS[1] - STARTS[0] - CALL_SECONDS, 1e-6),
        ("pitch_hz", 3000.0, 50.0),
        // The deviation of a uniform distribution is its width over the root of 12.
        ("pitch_cv", 1000.0 / 12f64.sqrt() / 3000.0, 0.005),
        ("low_hz", 2500.0, 200.0),
        ("high_hz", 3500.0, 200.0),
        ("mean_hz", 3000.0, 50.0),
        ("level_db", 10.0 * (0.2f64 * 0.2 / 2.0).log10(), 0.3),
        ("modulation_index", 1.0, 0.01),
    ] {
        let index = header.split(',').position(|name| name == column).unwrap();
        let value: f64 = rows[0][index].parse().unwrap();
        assert!((value - truth).abs() < tolerance, "{column} is {value}");
    }
    scratch.record("unlabelled.wav", OWL, 2);
    scratch.says("measure unlabelled.wav", 1, &["label file"]);
}

#[test]
fn syntax_counts_within_bouts_and_files() {
    let scratch = Scratch::new();
    scratch.write(
        "labels/1.txt",
        "0\t0.1\ta\n0.2\t0.3\tb\n5\t5.1\ta\n5.2\t5.3\ta\n",
    );
    scratch.write("labels/2.txt", "0\t0.1\tb\n");
    let printed = scratch
        .run("syntax labels labels/2.txt --plot syntax.png", 0)
        .out;
    assert!(
        printed.contains("Bouts: 2, and stray calls: 1") && printed.contains("1.000 bits"),
        "{printed}"
    );
    assert!(scratch.has_picture("syntax.png"));
}

#[test]
fn two_label_files_of_a_recording_count_once_and_must_agree() {
    let scratch = Scratch::new();
    scratch.record("songs/1.wav", ("a", 2500.0, 3500.0), 1);
    scratch.write("labels/1.txt", "0\t0.1\ta\n");
    scratch.write("labels/1.csv", "start,end,label\n0,0.1,a\n");
    assert!(
        scratch
            .run("syntax labels", 0)
            .out
            .contains("stray calls: 1")
    );
    assert_eq!(
        rows(&scratch.run("measure songs --labels labels", 0).out).len(),
        1
    );
    scratch.write("labels/1.csv", "start,end,label\n0,0.1,b\n");
    for line in ["syntax labels", "measure songs --labels labels"] {
        scratch.says(line, 1, &["two label files that differ", "1.csv"]);
    }
}

#[test]
fn a_folder_is_compared_in_a_matrix() {
    let scratch = Scratch::new();
    scratch.record_classes("birds", 1);
    let matrix = rows(&scratch.run("compare birds --plot matrix.png", 0).out);
    let cell = |a: usize, b: usize| matrix[a][b + 1].parse::<f64>().unwrap();
    assert_eq!((cell(0, 0), cell(0, 2)), (1.0, cell(2, 0)));
    assert!(cell(0, 1).min(cell(2, 3)) > cell(0, 2) + 0.3, "{matrix:?}");
    assert!(scratch.has_picture("matrix.png"));
}

#[test]
fn discovering_again_spares_your_labels_and_names_those_of_the_earlier_run() {
    let scratch = Scratch::new();
    for seed in 0..4 {
        scratch.record(&format!("a/owl{seed}.wav"), OWL, seed);
        scratch.record(&format!("b/wren{seed}.wav"), WREN, 10 + seed);
    }
    let mine = "1\t2\tmine\n";
    scratch.write("a/owl0.txt", mine);
    scratch.says(
        "discover a -o a --force",
        0,
        &["owl0.txt: kept", "wrote 3 label"],
    );
    scratch.write("a/owl1.txt", mine);
    scratch.says(
        "discover a -o a --force",
        0,
        &["1 more: kept", "wrote 2 label"],
    );
    assert_eq!(
        [scratch.text("a/owl0.txt"), scratch.text("a/owl1.txt")],
        [mine; 2]
    );
    scratch.says(
        "discover b -o a --force",
        0,
        &["3 label files of an earlier run", "owl1.txt"],
    );
}

#[test]
fn two_days_are_summarised_apart() {
    let scratch = Scratch::new();
    scratch.record_marked("songs/20240501_060000", ("a", 2000.0, 2000.0), 1);
    scratch.record_marked("songs/20240502_060000", ("a", 3000.0, 3000.0), 2);
    let summary = rows(&scratch.run("measure songs --by day", 0).out);
    let pitches = summary.iter().filter(|row| &row[2] == "pitch_hz");
    let pitches = pitches.map(|row| {
        (
            &row[0],
            &row[3],
            (row[4].parse::<f64>().unwrap() / 100.0).round(),
        )
    });
    assert_eq!(
        Vec::from_iter(pitches),
        [("2024-05-01", "3", 20.0), ("2024-05-02", "3", 30.0)]
    );

    scratch.write(
        "labels/1/x.txt",
        "0\t0.1\ta\n0.2\t0.3\tb\n0.4\t0.5\ta\n0.6\t0.7\ta\n",
    );
    scratch.write("labels/2/x.txt", "0\t0.1\ta\n0.2\t0.3\tb\n");
    let printed = scratch.run("syntax labels --by folder", 0).out;
    assert!(
        printed.contains("labels/1,transition,a,b,1,0.333333")
            && printed.contains("labels/2,transition,a,b,1,1.0")
    );
    scratch.says("syntax labels", 0, &["2 folders are pooled"]);
    scratch.says("syntax labels --by day", 1, &["--time-format"]);
}
