//! Charts of sound. However long it is, only a few thousand columns are kept.

use std::ops::Range;
use std::path::Path;

use birdsong_dsp::{Stft, StftSettings};
use birdsong_io::{AudioOptions, AudioReader};
use nalgebra::DMatrix;

use crate::raster::Raster;
use crate::series::Shape;
use crate::{Axis, Chart, Error, Result, Series};

/// At least one column for each pixel of a figure.
const MIN_COLUMNS: usize = 1600;
/// Short enough to resolve the notes of a trill.
const WINDOW_SECONDS: f64 = 0.0107;

pub(crate) fn window_at(sample_rate: f64) -> usize {
    ((WINDOW_SECONDS * sample_rate) as usize).clamp(64, 1024)
}

impl Chart {
    /// A spectrogram of samples that begin `start` seconds into their recording.
    ///
    /// Where frames outnumber pixels the loudest is shown, so a brief call in a long recording
    /// is still seen. Series over it are in seconds and hertz.
    pub fn spectrogram(samples: &[f32], sample_rate: u32, start: f64) -> Result<Self> {
        let mut spectrogram = Spectrogram::new(sample_rate, samples.len())?;
        spectrogram.push(samples)?;
        Ok(spectrogram.finish(start))
    }

    /// A spectrogram of a whole file of any length, in constant memory.
    pub fn spectrogram_of_file(path: impl AsRef<Path>, options: AudioOptions) -> Result<Self> {
        let path = path.as_ref();
        let refused = |cause| Error::in_recording(path, cause);
        let mut reader = AudioReader::open(path, options)?;
        let rate = reader.sample_rate();
        // The stated length only sets the hop. It is taken as at least a second, since a wrongly
        // short one would give a tiny hop for a long file.
        let seconds = reader.source().duration().unwrap_or(f64::INFINITY).max(1.0);
        let mut spectrogram =
            Spectrogram::new(rate, (seconds * f64::from(rate)) as usize).map_err(refused)?;
        while let Some(block) = reader.next_block()? {
            spectrogram.push(block).map_err(refused)?;
        }
        Ok(spectrogram.finish(0.0))
    }

    /// A spectrogram of each of `stretches`, in seconds, from one pass through a file. A stretch is
    /// cut short where the file ends.
    pub fn spectrograms_of_stretches(
        path: impl AsRef<Path>,
        options: AudioOptions,
        stretches: &[Range<f64>],
    ) -> Result<Vec<Self>> {
        let path = path.as_ref();
        let refused = |cause| Error::in_recording(path, cause);
        let mut reader = AudioReader::open(path, options)?;
        let (rate, mut parts) = (reader.sample_rate(), Vec::new());
        for stretch in stretches {
            let [start, end] =
                [stretch.start, stretch.end].map(|time| (time * f64::from(rate)) as usize);
            let samples = start..end.max(start);
            parts.push((
                Spectrogram::new(rate, samples.len()).map_err(refused)?,
                samples,
            ));
        }
        let ends = parts.iter().map(|(_, samples)| samples.end);
        let (mut now, last) = (0, ends.max().unwrap_or(0));
        while now < last
            && let Some(block) = reader.next_block()?
        {
            let index = |sample: usize| sample.saturating_sub(now).min(block.len());
            for (spectrogram, samples) in &mut parts {
                spectrogram
                    .push(&block[index(samples.start)..index(samples.end)])
                    .map_err(refused)?;
            }
            now += block.len();
        }
        let start = |samples: Range<usize>| samples.start as f64 / f64::from(rate);
        Ok(parts
            .into_iter()
            .map(|(spectrogram, samples)| spectrogram.finish(start(samples)))
            .collect())
    }

    /// Shades a spectrogram by each frequency's level over its own background, so that a faint
    /// call shows beside rumble, hum or insects. A sound that never stops becomes white.
    #[must_use]
    pub fn over_background(mut self) -> Self {
        if let Some(raster) = self.raster.as_mut().filter(|raster| raster.is_spectrogram) {
            raster.subtract_background();
        }
        self
    }

    /// The waveform of samples that begin `start` seconds into their recording.
    pub fn waveform(samples: &[f32], sample_rate: u32, start: f64) -> Self {
        let time = |sample: usize| start + sample as f64 / f64::from(sample_rate);
        let step = (samples.len() / (2 * MIN_COLUMNS)).max(1);
        let extremes = samples.chunks(step).enumerate().flat_map(|(index, chunk)| {
            [f32::min, f32::max].map(|pick| {
                (
                    time(index * step),
                    chunk.iter().copied().fold(f32::NAN, pick).into(),
                )
            })
        });
        let chart =
            Self::track(Axis::linear("Amplitude")).series(Series::new(extremes, Shape::Trace));
        chart.x_range(start..=time(samples.len()))
    }
}

struct Spectrogram {
    settings: StftSettings,
    stft: Stft,
    columns: Columns,
    samples: usize,
}

impl Spectrogram {
    fn new(sample_rate: u32, expected_samples: usize) -> birdsong_dsp::Result<Self> {
        let window = window_at(sample_rate.into());
        let hop = (expected_samples / MIN_COLUMNS).clamp(1, window / 2);
        let mut settings = StftSettings::new(sample_rate, window, hop);
        // Padding smooths the picture, and is not worth its time on a long recording.
        if expected_samples / hop < 16 * MIN_COLUMNS {
            settings.fft_size = (4 * window).next_power_of_two().min(2048);
        }
        let columns = Columns {
            bins: settings.bins(),
            powers: Vec::new(),
            frames: 0,
            frames_per_cell: 1,
        };
        Ok(Self {
            settings,
            stft: Stft::new(settings)?,
            columns,
            samples: 0,
        })
    }

    fn push(&mut self, samples: &[f32]) -> birdsong_dsp::Result<()> {
        self.samples += samples.len();
        self.stft
            .push(samples, |spectrum| self.columns.push(spectrum))
    }

    fn finish(self, start: f64) -> Chart {
        let Self {
            settings,
            stft,
            mut columns,
            samples,
        } = self;
        stft.finish(|spectrum| columns.push(spectrum));
        let powers = DMatrix::from_vec(columns.bins, columns.len(), columns.powers);
        let first = start - settings.time_of(1) / 2.0;
        let times = (
            first,
            first + settings.time_of(powers.ncols() * columns.frames_per_cell),
        );
        let (rate, half_bin) = (
            f64::from(settings.sample_rate),
            f64::from(settings.bin_hz()) / 2.0,
        );
        let raster = Raster::spectrogram(powers, times, (-half_bin, rate / 2.0 + half_bin));
        let chart = Chart {
            raster: Some(raster),
            ..Chart::track(Axis::frequency())
        };
        chart
            .x_range(start..=start + samples as f64 / rate)
            .y_range(0.0..=rate / 2.0)
    }
}

/// Spectra, pooled by their maximum into columns that double in width whenever there are too many.
struct Columns {
    bins: usize,
    powers: Vec<f32>,
    frames: usize,
    frames_per_cell: usize,
}

impl Columns {
    fn len(&self) -> usize {
        self.powers.len() / self.bins
    }

    fn push(&mut self, spectrum: &[f32]) {
        if self.frames == 2 * MIN_COLUMNS * self.frames_per_cell {
            let pairs = self
                .powers
                .chunks(2 * self.bins)
                .map(|pair| pair.split_at(self.bins));
            self.powers = pairs
                .flat_map(|(left, right)| left.iter().zip(right).map(|(a, b)| a.max(*b)))
                .collect();
            self.frames_per_cell *= 2;
        }
        let start = self.frames / self.frames_per_cell * self.bins;
        self.powers.resize(start + self.bins, 0.0);
        for (pooled, power) in self.powers[start..].iter_mut().zip(spectrum) {
            *pooled = pooled.max(*power);
        }
        self.frames += 1;
    }
}
