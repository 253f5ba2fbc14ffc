//! Tells singers apart by the short patterns in their songs, with n-gram counts and a linear SVM.
//!
//! `ngrams [CSV]` takes the columns `bird` and `song`, with a letter for each syllable. The songs
//! whose bird is empty are classified.

use birdsong::io::Sheet;
use birdsong::ngram::{Classifier, Counts, SvmSettings};

/// Both birds sing each syllable about equally often, so only the order tells them apart.
const SONGS: [(&str, &str); 6] = [
    ("red", "iiabcdabcdabcd"),
    ("red", "iabcdabccdabcd"),
    ("blue", "iiadcbadcbadcb"),
    ("blue", "iadcbaddcbadcb"),
    ("", "iiiabcdabd"),
    ("", "adcbadcadcb"),
];

fn main() -> anyhow::Result<()> {
    let mut songs = Vec::from(SONGS.map(|(bird, song)| (bird.to_owned(), song.to_owned())));
    if let Some(path) = std::env::args_os().nth(1) {
        songs.clear();
        for row in Sheet::read(path, &["bird", "song"])?.rows() {
            let row = row?;
            songs.push((row.text("bird").to_owned(), row.text("song").to_owned()));
        }
    }
    let count = |song: &str| Counts::of_symbols(&Vec::from_iter(song.chars()), 3);
    let (unknown, mut known): (Vec<_>, Vec<_>) = songs.iter().partition(|song| song.0.is_empty());
    known.sort();

    let (mut birds, mut examples) = (Vec::new(), Vec::new());
    for (class, own) in known.chunk_by(|one, next| one.0 == next.0).enumerate() {
        birds.push(&own[0].0);
        for (_, song) in own {
            examples.push((count(song)?, class));
        }
    }
    let examples = examples
        .iter()
        .map(|(counts, class)| (counts, Some(*class)));
    let classifier = Classifier::train(examples, SvmSettings::default())?;

    for (_, song) in unknown {
        let scores = classifier.scores(&count(song)?).into_iter().zip(&birds);
        if let Some((score, bird)) = scores.max_by(|one, other| one.0.total_cmp(&other.0)) {
            println!("{song}: {bird}, with a score of {score:.2}");
        }
    }
    Ok(())
}
