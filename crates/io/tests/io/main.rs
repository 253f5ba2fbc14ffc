//! Tests of `birdsong-io` on files that they build byte by byte.

mod audio;
mod clock;
#[cfg(feature = "codecs")]
mod compressed_audio;
#[cfg_attr(not(feature = "codecs"), allow(dead_code))]
mod encode;
mod file_table;
mod files;
mod finder;
#[cfg(feature = "codecs")]
mod joined_audio;
mod labels;
mod mixing;
#[cfg(feature = "codecs")]
mod opus;
mod other_tools;
mod raven_output;
mod recorders;
mod resampling;
mod streams;
mod verdicts;

use std::path::PathBuf;

use proptest::test_runner::{Config, RngSeed};

/// A folder that is removed when the test ends.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

#[track_caller]
fn assert_says(message: impl ToString, part: &str) {
    let message = message.to_string();
    assert!(message.contains(part), "{message:?} lacks {part:?}");
}

#[test]
fn public_types_cross_threads() {
    fn check<T: Send + Sync>() {}
    check::<(
        birdsong_io::AudioReader,
        birdsong_io::LabelFinder,
        birdsong_io::LabelWriter,
        birdsong_io::Error,
    )>();
}
