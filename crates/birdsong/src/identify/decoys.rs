//! Gives a corpus of few classes something to be told from.
//!
//! Among many classes an unknown bird fits none much better than the rest. Among two it always
//! resembles one more than the other, unless the systems have also heard what is neither.

use std::borrow::Cow;

use crate::corpus::Corpus;
use crate::corpus::recording::Recording;
use crate::error::{Error, Result};

const ENOUGH_CLASSES: usize = 10;
/// Far enough from 1 that no individual of the class sings so.
const DECOY_SPEEDS: [f64; 6] = [0.78, 1.28, 0.62, 1.6, 0.5, 2.0];
const MAX_DECOY_SOURCES: usize = 8;
const MAX_DECOY_SECONDS: f64 = 8.0;

/// A single class gets its background as a second class. A few classes also get decoys in the
/// background: their own recordings, played backwards at other speeds.
pub(super) fn with_a_contrast(corpus: &Corpus) -> Result<Cow<'_, Corpus>> {
    let has_background = corpus.background().next().is_some();
    match corpus.classes() {
        [] => Err(Error::NotEnoughData(
            "there is no class to learn: give each class a sub-folder of recordings".into(),
        )),
        [only] if !has_background => Err(Error::OnlyClass {
            class: only.clone(),
        }),
        [_] => Ok(Cow::Owned(with_decoys(
            corpus,
            corpus.with_background_as_a_class(),
        )?)),
        few if few.len() < ENOUGH_CLASSES => Ok(Cow::Owned(with_decoys(corpus, corpus.clone())?)),
        _ => Ok(Cow::Borrowed(corpus)),
    }
}

fn with_decoys(sources: &Corpus, mut corpus: Corpus) -> Result<Corpus> {
    let step = sources.examples().len().div_ceil(MAX_DECOY_SOURCES);
    for example in sources.examples().iter().step_by(step) {
        for speed in DECOY_SPEEDS {
            match decoy(example.recording(), speed) {
                Err(Error::TooShort { .. }) => {}
                decoy => corpus.add_background(decoy?)?,
            }
        }
    }
    Ok(corpus)
}

fn decoy(source: &Recording, speed: f64) -> Result<Recording> {
    let (samples, front_end) = (source.samples(), source.front_end());
    let loudest = (0..samples.len())
        .max_by(|&one, &other| samples[one].abs().total_cmp(&samples[other].abs()));
    let length = front_end.samples_in(MAX_DECOY_SECONDS * speed.min(1.0));
    let start = loudest.unwrap_or(0).saturating_sub(length / 2);
    let backwards: Vec<f32> = samples[start..]
        .iter()
        .take(length)
        .rev()
        .copied()
        .collect();
    let rate = (speed * f64::from(front_end.sample_rate())).round() as u32;
    let played = birdsong_io::resample(&backwards, rate, front_end.sample_rate())
        .map_err(|error| source.fault(error))?;
    Recording::at_working_rate(
        format!("{}, backwards at {speed} times the speed", source.name()),
        played,
        front_end,
    )
}
