//! The sounds and the spectrograms of each row on the page.

use std::ops::Range;
use std::path::Path;

use birdsong::io::{AudioOptions, AudioReader, resample, wav_bytes};
use birdsong::plot::bare_spectrogram;
use birdsong::survey::Detection;
use serde_json::{Value, json};

use crate::Outcome;

/// The two views of a row, close and wide. Each has the seconds of sound on either side of the
/// call, the width of its picture, and the suffix of its file names.
const VIEWS: [(f64, usize, &str); 2] = [(1.0, 1024, ""), (4.0, 640, "-context")];
/// A longer call is cut to this length.
const MAX_SECONDS: f64 = 60.0;
/// A call above this is played `SLOWING` times slower, as a bat detector would.
const ULTRASOUND_HZ: f64 = 15_000.0;
const SLOWING: u32 = 10;
/// The lowest and highest sample rates that every browser plays.
const PLAYED_RATES: [u32; 2] = [8000, 48_000];
/// The top of the frequency axis for a row that has no band.
const USUAL_TOP_HZ: f64 = 12_000.0;

/// A row, and its place on the page.
#[derive(Clone, Copy)]
pub struct Clip<'a> {
    pub row: &'a Detection,
    pub index: usize,
}

/// The sound of a clip's widest view, or as much of it as the recording has.
pub struct Excerpt {
    samples: Vec<f32>,
    first: usize,
    rate: u32,
}

impl Clip<'_> {
    /// How many times slower it is played.
    pub fn slowing(&self) -> u32 {
        let is_ultrasound = (self.row.band).is_some_and(|band| band.low_hz > ULTRASOUND_HZ);
        if is_ultrasound { SLOWING } else { 1 }
    }

    /// The paths of each view's sound and picture, relative to the page's folder.
    pub fn names(&self) -> [[String; 2]; 2] {
        VIEWS.map(|(.., ending)| {
            ["wav", "png"].map(|kind| format!("clips/{:04}{ending}.{kind}", self.index + 1))
        })
    }

    fn samples(&self, margin: f64, rate: u32) -> Range<usize> {
        let (row, margin) = (self.row, margin / f64::from(self.slowing()));
        let ends = [
            row.start - margin,
            row.end.min(row.start + MAX_SECONDS) + margin,
        ];
        let [start, end] = ends.map(|time| (time * f64::from(rate)) as usize);
        start..end
    }

    /// Gives `write` the name and the bytes of each file. Returns the highest frequency of the
    /// pictures, and what the page needs to know of each view.
    pub fn write(
        &self,
        excerpt: &Excerpt,
        write: impl Fn(&str, &[u8]) -> Outcome,
    ) -> Outcome<(f64, Vec<Value>)> {
        let (first, rate, mut views) = (excerpt.first, excerpt.rate, Vec::new());
        // An octave above the call shows its next harmonic, and leaves out the empty top.
        let top_hz = self.row.band.map_or(USUAL_TOP_HZ, |band| {
            (band.high_hz / 250.0).ceil().max(4.0) * 500.0
        });
        let (top_hz, slowed) = (top_hz.min(f64::from(rate) / 2.0), rate / self.slowing());
        for ((margin, columns, _), [sound, picture]) in VIEWS.into_iter().zip(self.names()) {
            let Range { start, end } = self.samples(margin, rate);
            let samples = &excerpt.samples[start - first..excerpt.samples.len().min(end - first)];
            let played_rate = slowed.clamp(PLAYED_RATES[0], PLAYED_RATES[1]);
            let mut played = resample(samples, slowed, played_rate)?;
            let gain = 0.9
                / played
                    .iter()
                    .fold(1e-6, |peak, sample| sample.abs().max(peak));
            played.iter_mut().for_each(|sample| *sample *= gain);
            write(&sound, &wav_bytes(&sound, &played, played_rate)?)?;
            write(&picture, &bare_spectrogram(samples, rate, top_hz, columns)?)?;
            let [start, end] = [start, start + samples.len()].map(|at| at as f64 / f64::from(rate));
            views.push(json!({ "sound": sound, "picture": picture, "start": start, "end": end }));
        }
        Ok((top_hz, views))
    }
}

/// Cuts excerpts from one channel of a recording, and seeks past what lies between them.
pub struct Cutter {
    reader: AudioReader,
    /// The samples that have been read, from the start of the last excerpt.
    held: Vec<f32>,
    first: usize,
}

impl Cutter {
    pub fn open(path: &Path, channel: Option<usize>) -> Outcome<Self> {
        let options = AudioOptions {
            channel,
            sample_rate: None,
        };
        Ok(Self {
            reader: AudioReader::open(path, options)?,
            held: Vec::new(),
            first: 0,
        })
    }

    /// This is fastest if clips are cut in order of their starts.
    pub fn cut(&mut self, clip: Clip<'_>) -> Outcome<Excerpt> {
        let (row, rate) = (clip.row, self.reader.sample_rate());
        let wanted = clip.samples(VIEWS[1].0, rate);
        let stale = wanted
            .start
            .checked_sub(std::mem::replace(&mut self.first, wanted.start));
        match stale.filter(|&stale| stale < self.held.len()) {
            Some(stale) => _ = self.held.drain(..stale),
            None => {
                self.held.clear();
                self.reader.seek(wanted.start as f64 / f64::from(rate))?;
            }
        }
        while self.held.len() < wanted.len()
            && let Some(block) = self.reader.next_block()?
        {
            self.held.extend_from_slice(block);
        }
        let samples = self.held[..wanted.len().min(self.held.len())].to_vec();
        if samples.is_empty()
            || (wanted.start + samples.len()) as f64 <= row.start * f64::from(rate)
        {
            return Err(format!("{}: the row at {} s is past its end", row.file, row.start).into());
        }
        Ok(Excerpt {
            samples,
            first: wanted.start,
            rate,
        })
    }
}
