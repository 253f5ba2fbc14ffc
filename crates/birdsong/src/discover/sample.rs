//! Draws a sample of bounded length from any amount of sound, favouring the parts with much song.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use birdsong_dsp::LogMelSettings;

use super::segmenter;
use crate::error::{Error, Result};
use crate::parallel;
use crate::progress::Progress;
use crate::rng::Rng;
use crate::sort::sort_by_key;
use crate::sound::front_end::FrontEnd;
use crate::sound::source::Source;
use crate::sound::windows::Windower;
use crate::transcribe::thumbnails::SpectrumBuffer;

/// Recordings are sampled in pieces of this length, which holds a few songs.
const PIECE_SECONDS: f64 = 20.0;

/// A stretch of one recording, at the working rate.
pub(super) struct Piece {
    /// The index of its recording, and its position within that.
    place: (usize, usize),
    /// Pieces are kept from the highest priority down.
    priority: f32,
    pub name: String,
    pub samples: Arc<[f32]>,
    pub spectrogram: SpectrumBuffer,
    pub sounds: Vec<Range<u64>>,
}

/// A weighted reservoir sample without replacement (Efraimidis and Spirakis). The result does not
/// depend on the order in which pieces are offered.
struct Reservoir {
    /// In order of decreasing priority.
    pieces: Vec<Piece>,
    max_samples: usize,
    /// The highest priority of any piece that was dropped.
    refused: f32,
}

impl Reservoir {
    fn offer(&mut self, piece: Piece) {
        if piece.priority > self.refused {
            let rank = (self.pieces).partition_point(|kept| kept.priority > piece.priority);
            self.pieces.insert(rank, piece);
        }
        let mut samples: usize = self.pieces.iter().map(|piece| piece.samples.len()).sum();
        while let Some(last) = self.pieces.pop_if(|_| samples > self.max_samples) {
            samples -= last.samples.len();
            self.refused = last.priority;
        }
        self.pieces.retain(|piece| piece.priority > self.refused);
    }
}

/// The pieces in the order of the recordings, and the errors of those that could not be read to
/// their end.
pub(super) fn draw(
    recordings: &[Source],
    minutes: f64,
    front_end: FrontEnd,
    mel: &LogMelSettings,
    progress: Progress<'_>,
) -> Result<(Vec<Piece>, Vec<Error>)> {
    let reservoir = Mutex::new(Reservoir {
        pieces: Vec::new(),
        max_samples: front_end.samples_in(60.0 * minutes),
        refused: f32::NEG_INFINITY,
    });
    let stage = progress.stage("sampling", recordings.len());
    let offer = |piece| parallel::locked(&reservoir).offer(piece);
    let failures = parallel::map_indices(recordings.len(), |number| {
        let outcome = cut(&recordings[number], number, front_end, mel, progress, offer);
        stage.advance()?;
        Ok(outcome.err())
    })?;
    let mut pieces = std::mem::take(&mut parallel::locked(&reservoir).pieces);
    sort_by_key(&mut pieces, |piece| piece.place);
    Ok((pieces, failures.into_iter().flatten().collect()))
}

/// Offers each piece of a recording that has a sound in it.
fn cut(
    source: &Source,
    number: usize,
    front_end: FrontEnd,
    mel: &LogMelSettings,
    progress: Progress<'_>,
    offer: impl Fn(Piece),
) -> Result<()> {
    let (mut reader, name) = (source.open(Some(front_end.sample_rate()))?, source.name());
    front_end.check_audible(name, reader.source_rate)?;
    let (mut rng, mut pieces) = (Rng::new(number as u64), 0);
    let mut take = |samples: &[f32]| -> Result<()> {
        let frames = mel
            .analyse(samples)
            .map_err(|cause| Error::recording(name, cause))?;
        let mut spectrogram = SpectrumBuffer::new(mel);
        spectrogram.push(&frames);
        let sounds = segmenter::sounds(&frames.snr_db, mel.stft.frame_rate());
        pieces += 1;
        if !sounds.is_empty() {
            // Weighting by the squared rate of sounds favours song over the many pieces with one
            // stray knock.
            let rate = sounds.len() as f64 / front_end.seconds_of(samples.len()).max(1.0);
            offer(Piece {
                place: (number, pieces),
                priority: rng.uniform(f32::MIN_POSITIVE..1.0).ln() / rate.powi(2) as f32,
                name: name.to_owned(),
                samples: samples.into(),
                spectrogram,
                sounds,
            });
        }
        Ok(())
    };
    let length = front_end.samples_in(PIECE_SECONDS);
    let mut windows = Windower::new(length, length, 0).read(&mut reader);
    windows.try_for_each(|window| progress.check().and_then(|()| take(&window?.samples)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reservoir_keeps_the_best_pieces_that_fit_in_any_order() {
        // Priorities and lengths. The fourth would fit, but is worse than one that does not.
        let offers = [(-1.0, 4), (-2.0, 4), (-3.0, 5), (-4.0, 1)];
        for order in [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1], [3, 0, 1, 2]] {
            let mut reservoir = Reservoir {
                pieces: Vec::new(),
                max_samples: 10,
                refused: f32::NEG_INFINITY,
            };
            for index in order {
                reservoir.offer(Piece {
                    place: (index, 0),
                    priority: offers[index].0,
                    name: String::new(),
                    samples: vec![0.0; offers[index].1].into(),
                    spectrogram: SpectrumBuffer::new(&LogMelSettings::new(24_000)),
                    sounds: Vec::new(),
                });
            }
            let kept = Vec::from_iter(reservoir.pieces.iter().map(|piece| piece.place.0));
            assert_eq!(kept, [0, 1], "{order:?}");
        }
    }
}
