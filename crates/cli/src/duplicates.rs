//! Finds recordings that hold the same sound, which flatter a test or confuse two classes.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};

use birdsong::io::{AudioOptions, AudioReader, find_recordings};
use rayon::prelude::*;

/// Only recordings that agree in this many samples are decoded to their ends.
const OPENING_SAMPLES: usize = 1 << 16;

/// A warning for each set of identical recordings in the folders.
///
/// Samples are compared, so another name, other tags or a lossless format hide nothing.
pub fn warnings<'a>(folders: impl IntoIterator<Item = &'a Path>) -> Vec<String> {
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

/// The sets of two or more recordings that agree in their first `samples` samples.
fn alike(paths: Vec<PathBuf>, samples: usize) -> impl Iterator<Item = Vec<PathBuf>> {
    let hashes: Vec<_> = paths.par_iter().map(|path| hash(path, samples)).collect();
    let mut sets: BTreeMap<u64, Vec<PathBuf>> = BTreeMap::new();
    for (path, hash) in paths.into_iter().zip(hashes) {
        // A file that cannot be read is named when the corpus is loaded.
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
