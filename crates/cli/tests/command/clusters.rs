//! `cluster`, and training on what it finds.

use birdsong::io::write_wav;

use crate::scratch::{OWL, RATE, Scratch, WREN};

#[test]
fn clips_are_grouped_drawn_and_copied_into_folders_that_train() {
    let scratch = Scratch::new();
    for (seed, bird) in (0..).zip([WREN, OWL, OWL, WREN, OWL, WREN, OWL]) {
        scratch.record(&format!("clips/={seed}.wav"), bird, seed);
    }
    write_wav(scratch.path("clips/silent.wav"), &[0.0; 9000], RATE).unwrap();
    scratch.write("clips/broken.wav", "no sound");
    let line = "cluster clips --plot p.png --vectors v.csv --folders birds";
    let printed = scratch.says(line, 1, &["broken.wav", "2 clusters in 8 clips"]);
    let clusters = printed
        .out
        .lines()
        .map(|row| row.split(',').nth(1).unwrap());
    assert!(
        clusters.eq(["cluster", "2", "1", "1", "2", "1", "2", "1", ""]),
        "{}",
        printed.out
    );
    assert!(scratch.has_picture("p.png") && scratch.text("v.csv").lines().count() == 8);
    assert_eq!(
        scratch.read("birds/cluster_2/=3.wav"),
        scratch.read("clips/=3.wav")
    );
    scratch.says(
        "train birds --system dtw -o model",
        0,
        &["2 classes from 7 recordings"],
    );

    scratch.says(
        "cluster clips --folders birds --force",
        1,
        &["not an empty folder"],
    );
    scratch.says("cluster clips --vectors v.csv", 1, &["already exists"]);
    scratch.says("cluster birds --count 3", 0, &["3 clusters"]);
    scratch.says("cluster birds --count 8", 2, &["number of clusters is 8"]);
    scratch.says("cluster clips/=0.wav", 2, &["number of clips is 1"]);
}
