//! Which stretches of the training recordings become templates.

use std::ops::Range;

use birdsong_dsp::ActivitySettings;

use crate::corpus::Corpus;
use crate::error::Result;
use crate::features::loudest::loudest_window;
use crate::features::spectrogram::Spectrogram;
use crate::parallel;
use crate::sound::recording::Recording;

/// The longest stretch, before its margins.
const CALL_SECONDS: f64 = 0.8;
/// A template includes this much on either side of its call, so that a match must also be quiet
/// there.
const MARGIN_SECONDS: f64 = 0.03;
const CALLS_PER_RECORDING: usize = 3;
/// The limit keeps the time of a search from growing with the corpus.
const CALLS_PER_CLASS: usize = 24;

/// A stretch of one of the corpus's examples.
pub(crate) struct TemplateCall {
    pub example: usize,
    pub samples: Range<usize>,
}

/// The loudest stretches of each example. In a marked example they lie within the marks, since the
/// rest has been lowered to the noise floor.
pub(super) fn choose(corpus: &Corpus) -> Result<Vec<TemplateCall>> {
    corpus.check_examples()?;
    let each = parallel::map(corpus.examples(), |example| loudest(example.recording()))?;
    let mut taken = vec![0; corpus.classes().len()];
    let mut calls = Vec::new();
    for rank in 0..CALLS_PER_RECORDING {
        for (example, stretches) in each.iter().enumerate() {
            let taken = &mut taken[corpus.examples()[example].class()];
            if let Some(samples) = stretches.get(rank).filter(|_| *taken < CALLS_PER_CLASS) {
                *taken += 1;
                calls.push(TemplateCall {
                    example,
                    samples: samples.clone(),
                });
            }
        }
    }
    Ok(calls)
}

/// The settings for detecting sounds. They keep shorter sounds than the cepstral features do.
pub(super) fn activity() -> ActivitySettings {
    ActivitySettings {
        min_seconds: 0.02,
        ..ActivitySettings::default()
    }
}

fn loudest(recording: &Recording) -> Result<Vec<Range<usize>>> {
    let mel = recording.spectrogram(&Spectrogram::default())?;
    let frames = |seconds: f64| (seconds * mel.stft.frame_rate()).round() as usize;
    let loudest_db = mel.level_db.iter().copied().fold(f32::MIN, f32::max);
    let mut amplitudes = vec![0.0; mel.level_db.len()];
    for frame in mel.sounds(&activity())?.into_iter().flatten() {
        amplitudes[frame] = 10f32.powf((mel.level_db[frame] - loudest_db) / 20.0);
    }
    let (length, margin) = (
        frames(CALL_SECONDS).min(amplitudes.len()),
        frames(MARGIN_SECONDS),
    );
    let mut stretches = Vec::new();
    for _ in 0..CALLS_PER_RECORDING {
        let Some(start) = loudest_window(&amplitudes, length) else {
            break;
        };
        let window = &mut amplitudes[start..start + length];
        let sounding = |amplitude: &f32| *amplitude > 0.0;
        let Some((first, last)) = window
            .iter()
            .position(sounding)
            .zip(window.iter().rposition(sounding))
        else {
            break;
        };
        window.fill(0.0);
        let end = (start + last + 1 + margin) * mel.stft.hop;
        stretches.push(
            (start + first).saturating_sub(margin) * mel.stft.hop
                ..end.min(recording.samples().len()),
        );
    }
    Ok(stretches)
}
