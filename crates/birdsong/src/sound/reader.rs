//! Reads a source block by block, either from its start or in chosen ranges.

use std::ops::Range;

use birdsong_dsp::{FlooredStft, LogMel, LogMelSettings, MelFrames};
use birdsong_io::{AudioOptions, AudioReader, Resampler, Warning};

use super::frame_buffer::{merged, widened};
use super::source::{Source, SourceContent};
use crate::error::{Error, Result};
use crate::parallel::locked;

/// Samples in memory are returned in blocks of this length, so that they are read as a file is.
pub(crate) const BLOCK_SAMPLES: usize = 1 << 14;
/// The reader seeks only over a gap of at least this length, and decodes through a shorter one.
const MIN_SKIPPED_SECONDS: u64 = 60;

pub(crate) struct Reader<'a> {
    pub source: &'a Source,
    input: ReaderInput<'a>,
    /// The rate that the sound was recorded at.
    pub source_rate: u32,
    /// The rate of the blocks that are returned.
    pub rate: u32,
    block: Vec<f32>,
    /// The sample after the last of `block`.
    end: u64,
}

enum ReaderInput<'a> {
    Encoded(Box<AudioReader>),
    Memory {
        samples: &'a [f32],
        next: usize,
        /// `None` once the last samples have been flushed from it.
        resampler: Option<Box<Resampler>>,
    },
}

impl Source {
    /// Opens the source, resampled to `rate` if that is given.
    pub(crate) fn open(&self, rate: Option<u32>) -> Result<Reader<'_>> {
        let options = AudioOptions {
            channel: self.channel(),
            sample_rate: rate,
        };
        let encoded = |reader: AudioReader| {
            (
                reader.source().sample_rate,
                ReaderInput::Encoded(reader.into()),
            )
        };
        let memory = |samples, own_rate| -> Result<_> {
            let resampler = Resampler::new(own_rate, rate.unwrap_or(own_rate));
            let resampler = Some(
                resampler
                    .map_err(|error| Error::recording(self.name(), error))?
                    .into(),
            );
            Ok((
                own_rate,
                ReaderInput::Memory {
                    samples,
                    next: 0,
                    resampler,
                },
            ))
        };
        let (source_rate, input) = match &self.content {
            SourceContent::File(path) => encoded(AudioReader::open(path, options)?),
            SourceContent::Samples(samples, own_rate) => memory(&samples[..], *own_rate)?,
            SourceContent::Decoded(sound) => {
                memory(sound.samples(), sound.front_end().sample_rate())?
            }
            SourceContent::Stream(input) => {
                let input = locked(input).take();
                let input = input.ok_or_else(|| {
                    Error::recording(self.name(), "a stream can be read only once")
                })?;
                encoded(AudioReader::from_wav_stream(self.name(), input, options)?)
            }
        };
        Ok(Reader {
            source: self,
            input,
            source_rate,
            rate: rate.unwrap_or(source_rate),
            block: Vec::new(),
            end: 0,
        })
    }
}

impl Reader<'_> {
    /// The next samples, or `None` at the end.
    pub fn next_block(&mut self) -> Result<Option<&[f32]>> {
        self.block.clear();
        match &mut self.input {
            ReaderInput::Encoded(reader) => self
                .block
                .extend_from_slice(reader.next_block()?.unwrap_or_default()),
            ReaderInput::Memory {
                samples,
                next,
                resampler,
            } => {
                while self.block.is_empty()
                    && let Some(mut running) = resampler.take()
                {
                    let first = std::mem::replace(next, samples.len().min(*next + BLOCK_SAMPLES));
                    if first < *next {
                        running.push(&samples[first..*next], &mut self.block);
                        *resampler = Some(running);
                    } else {
                        running.finish(&mut self.block);
                    }
                }
            }
        }
        self.end += self.block.len() as u64;
        Ok((!self.block.is_empty()).then_some(&self.block))
    }

    /// The time at the end of the last block.
    pub fn seconds(&self) -> f64 {
        self.end as f64 / f64::from(self.rate)
    }

    /// The length according to the file's header, or that of the samples in memory.
    pub fn stated_seconds(&self) -> Option<f64> {
        match &self.input {
            ReaderInput::Encoded(reader) => reader.source().duration(),
            ReaderInput::Memory { samples, .. } => {
                Some(samples.len() as f64 / f64::from(self.source_rate))
            }
        }
    }

    /// The warnings from decoding so far.
    pub fn warnings(&self) -> Vec<Warning> {
        match &self.input {
            ReaderInput::Encoded(reader) => reader.warnings(),
            ReaderInput::Memory { .. } => Vec::new(),
        }
    }

    /// A warning if a file or a stream has ended in digital silence.
    pub fn silence(&self) -> Option<Warning> {
        match &self.input {
            ReaderInput::Encoded(reader) => reader.silence(),
            ReaderInput::Memory { .. } => None,
        }
    }

    /// Passes the range `samples` to `sink`, block by block, and stops early at the end of the
    /// sound. Ranges are read fastest in ascending order.
    pub fn stretch(
        &mut self,
        samples: Range<u64>,
        sink: &mut dyn FnMut(&[f32]) -> Result<()>,
    ) -> Result<()> {
        let within_reach = self.end + MIN_SKIPPED_SECONDS * u64::from(self.rate);
        if !(self.end - self.block.len() as u64..=within_reach).contains(&samples.start) {
            self.seek(samples.start)?;
        }
        loop {
            let first = self.end - self.block.len() as u64;
            let [from, to] =
                [samples.start, samples.end].map(|at| (at.clamp(first, self.end) - first) as usize);
            if from < to {
                sink(&self.block[from..to])?;
            }
            if self.end >= samples.end || self.next_block()?.is_none() {
                return Ok(());
            }
        }
    }

    /// The range `samples`, cut short at the end of the sound.
    pub fn samples(&mut self, samples: Range<u64>) -> Result<Vec<f32>> {
        let mut all = Vec::new();
        self.stretch(samples, &mut |block| {
            all.extend_from_slice(block);
            Ok(())
        })?;
        Ok(all)
    }

    /// Passes blocks of the spectrogram that cover the `wanted` frames to `sink`, each with the
    /// number of its first frame. The reader must have the sample rate of `settings`.
    pub fn spectra(
        &mut self,
        settings: LogMelSettings,
        wanted: impl IntoIterator<Item = Range<u64>>,
        sink: &mut dyn FnMut(u64, &MelFrames) -> Result<()>,
    ) -> Result<()> {
        let (name, hop) = (self.source.name(), settings.stft.hop as u64);
        // To get the same noise floor as in the whole recording, each run includes the floor's span
        // on both sides, and starts on a boundary of the blocks at which the floor is updated.
        let margin = settings.stft.frames_in(settings.noise_seconds) as u64;
        let block = FlooredStft::block_frames(&settings.stft) as u64;
        let runs = wanted.into_iter().map(|frames| {
            let Range { start, end } = widened(&frames, margin);
            let is_near_start = start * hop < MIN_SKIPPED_SECONDS * u64::from(self.rate);
            (if is_near_start {
                0
            } else {
                start - start % block
            })..end
        });
        for run in merged(runs.collect()) {
            let (mut mel, mut first) = (LogMel::new(settings)?, run.start);
            let mut give = |frames: MelFrames| {
                first += frames.len() as u64;
                match frames.len() as u64 {
                    0 => Ok(()),
                    count => sink(first - count, &frames),
                }
            };
            self.stretch(
                run.start * hop..run.end.saturating_mul(hop),
                &mut |samples| {
                    give(
                        mel.push(samples)
                            .map_err(|error| Error::recording(name, error))?,
                    )
                },
            )?;
            give(mel.finish())?;
        }
        Ok(())
    }

    fn seek(&mut self, sample: u64) -> Result<()> {
        (self.end, self.block) = (sample, Vec::new());
        let seconds = self.seconds();
        match &mut self.input {
            ReaderInput::Encoded(reader) => reader.seek(seconds)?,
            ReaderInput::Memory {
                samples,
                next,
                resampler,
            } => {
                *next = samples
                    .len()
                    .min((seconds * f64::from(self.source_rate)).round() as usize);
                *resampler = Some(Resampler::new(self.source_rate, self.rate)?.into());
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    #[test]
    fn a_far_stretch_has_the_frames_of_the_whole_spectrogram() {
        let mut rng = Rng::new(0);
        let samples = Vec::from_iter((0..200 * 8000).map(|n| rng.around(1.0 + n as f32 / 1e5)));
        let settings = LogMelSettings {
            peak_seconds: 0.0,
            ..LogMelSettings::new(8000)
        };
        let whole = settings.analyse(&samples).unwrap();
        let (source, wanted) = (Source::samples("noise", samples, 8000), 15_001..15_300);
        let (mut heard, mut compared) = (0, 0);
        let mut compare = |first, frames: &MelFrames| {
            heard += frames.len();
            for (frame, column) in (first..).zip(0..frames.len()) {
                if wanted.contains(&frame) {
                    assert_eq!(
                        frames.power.column(column),
                        whole.power.column(frame as usize)
                    );
                    assert_eq!(
                        frames.noise.column(column),
                        whole.noise.column(frame as usize)
                    );
                    compared += 1;
                }
            }
            Ok(())
        };
        source
            .open(None)
            .unwrap()
            .spectra(settings, [wanted.clone()], &mut compare)
            .unwrap();
        assert!(compared == 299 && heard < whole.len() / 5);
    }
}
