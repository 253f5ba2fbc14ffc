//! Finds recordings with the same audio, which inflate test results or confuse two classes.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};

use birdsong::io::{AudioOptions, AudioReader, find_recordings};
use birdsong::{Annotated, Corpus, ModelInfo, TrainedOn};
use rayon::prelude::*;

/// Only recordings that agree in this many samples are decoded to their ends.
const OPENING_SAMPLES: usize = 1 << 16;
/// Resampling can change a length by less than this.
const SAME_LENGTH_SECONDS: f64 = 1e-3;

/// A warning for each set of identical recordings in the folders.
///
/// Decoded samples are compared, so a copy is found even with another name, other tags or another
/// lossless format.
pub fn warnings(folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<String> {
    // One search for each folder, so that a folder that is given twice is listed twice.
    let found = folders
        .into_iter()
        .flat_map(|folder| find_recordings([folder]).recordings);
    let paths = found
        .map(|recording| recording.path)
        .filter(|path| path.is_file())
        .collect();
    let mut sets: Vec<_> = alike(paths, OPENING_SAMPLES)
        .flat_map(|candidates| alike(candidates, usize::MAX))
        .collect();
    sets.sort();
    let warning = |set: &Vec<PathBuf>| {
        let names = Vec::from_iter(set.iter().map(|path| path.display().to_string()));
        format!("identical recordings: {}", names.join(" and "))
    };
    sets.iter().map(warning).collect()
}

/// A warning for each example that is a copy of another in its class, at another level or in
/// another format.
pub fn copies(corpus: &Corpus) -> Vec<String> {
    let sound = |index: usize| corpus.examples()[index].original();
    let mut pairs = corpus.copies();
    // Exact copies are already reported by `warnings`.
    pairs.retain(|&(one, other)| sound(one).samples() != sound(other).samples());
    let warning = |(one, other)| {
        let (one, other) = (sound(one).name(), sound(other).name());
        format!("{other}: is a copy of {one}, so neither is tested against the other")
    };
    pairs.into_iter().map(warning).collect()
}

/// A warning for each test recording with the same name and length as one of the model's training
/// recordings. A model stores nothing else to recognise them by.
pub fn trained_on(model: &ModelInfo, test: &Corpus) -> Vec<String> {
    let trained = model.training.iter().flat_map(|record| &record.recordings);
    let seconds: BTreeMap<&str, f64> = trained
        .map(|TrainedOn { name, seconds, .. }| (name.as_str(), *seconds))
        .collect();
    let is_trained = |recording: &&Annotated| {
        seconds
            .get(recording.short_name())
            .is_some_and(|seconds| (seconds - recording.seconds()).abs() < SAME_LENGTH_SECONDS)
    };
    let warning = |recording: &Annotated| {
        format!(
            "{}: may be identical to a training recording, which had this name and length",
            recording.name()
        )
    };
    test.annotated()
        .iter()
        .filter(is_trained)
        .map(warning)
        .collect()
}

/// The sets of two or more recordings that agree in their first `samples` samples.
fn alike(paths: Vec<PathBuf>, samples: usize) -> impl Iterator<Item = Vec<PathBuf>> {
    let hashes: Vec<_> = paths.par_iter().map(|path| hash(path, samples)).collect();
    let mut sets: BTreeMap<u64, Vec<PathBuf>> = BTreeMap::new();
    for (path, hash) in paths.into_iter().zip(hashes) {
        // A file that cannot be read is reported when the corpus is loaded.
        if let Ok(hash) = hash {
            sets.entry(hash).or_default().push(path);
        }
    }
    sets.into_values().filter(|set| set.len() > 1)
}

fn hash(path: &Path, mut samples: usize) -> birdsong::io::Result<u64> {
    let mut reader = AudioReader::open(path, AudioOptions::default())?;
    let mut hasher = DefaultHasher::new();
    hasher.write_u32(reader.sample_rate());
    while samples > 0
        && let Some(block) = reader.next_block()?
    {
        let block = &block[..samples.min(block.len())];
        block
            .iter()
            .for_each(|sample| hasher.write_u32(sample.to_bits()));
        samples -= block.len();
    }
    Ok(hasher.finish())
}
