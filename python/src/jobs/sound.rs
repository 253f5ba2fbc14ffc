//! Sound from Python, as paths or samples, and what was wrong with it.

use std::path::PathBuf;
use std::sync::Arc;

use birdsong::io::{self, AudioOptions, find_recordings};
use birdsong::{FrontEnd, Progress, Recording, Source};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rayon::prelude::*;

use crate::arrays::{NewVector, Vector};
use crate::error::{Failure, Result};
use crate::work::Watch;

/// A file or a folder, or samples with their name and rate.
pub enum Sound {
    Path(PathBuf),
    Samples(String, Arc<[f32]>, u32),
}

impl<'py> FromPyObject<'_, 'py> for Sound {
    type Error = PyErr;

    fn extract(sound: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if !sound.is_instance_of::<PyTuple>() {
            return Ok(Self::Path(sound.extract()?));
        }
        let (name, samples, rate): (_, Vector<'py, f32>, _) = sound.extract()?;
        Ok(Self::Samples(name, samples.as_slice()?.into(), rate))
    }
}

/// The problems that did not stop a job. Python turns them into warnings.
#[derive(Default, IntoPyObject)]
pub struct Notes {
    pub warnings: Vec<String>,
    /// The files that were left out.
    pub failures: Vec<PyErr>,
}

impl Notes {
    pub fn warn(&mut self, warnings: impl IntoIterator<Item = impl ToString>) {
        (self.warnings).extend(warnings.into_iter().map(|warning| warning.to_string()));
    }

    pub fn fail(&mut self, error: impl Into<Failure>) {
        self.failures.push(error.into().0);
    }

    /// Raises the first failure if nothing is left to work on.
    pub fn unless_all_failed(&mut self, usable: usize) -> Result<()> {
        match usable == 0 && !self.failures.is_empty() {
            true => Err(self.failures.swap_remove(0).into()),
            false => Ok(()),
        }
    }
}

pub fn front_end(band: Option<(f64, f64)>) -> Result<FrontEnd> {
    Ok(band.map_or(Ok(FrontEnd::default()), |(low, high)| {
        FrontEnd::band(low, high)
    })?)
}

impl Sound {
    /// The sound as a single source. A folder must be expanded first.
    pub fn source(&self, channel: Option<usize>) -> Source {
        match self {
            Self::Path(path) => Source::file(path).with_channel(channel),
            Self::Samples(name, samples, rate) => Source::samples(name, samples.clone(), *rate),
        }
    }

    /// Reads the whole sound into memory, and returns its file's warnings too.
    pub fn recording(
        &self,
        front_end: FrontEnd,
        channel: Option<usize>,
    ) -> birdsong::Result<(Recording, Vec<io::Warning>)> {
        match self {
            Self::Path(path) => Recording::read(path, front_end, channel),
            Self::Samples(name, samples, rate) => {
                Ok((Recording::new(name, samples, *rate, front_end)?, Vec::new()))
            }
        }
    }
}

/// The sounds, with each folder replaced by the recordings in it.
pub fn expanded(sounds: &[Sound], notes: &mut Notes) -> Vec<Sound> {
    let expand = |sound: &Sound| match sound {
        Sound::Path(path) => {
            let found = find_recordings([path]);
            found.errors.into_iter().for_each(|error| notes.fail(error));
            Vec::from_iter(
                found
                    .recordings
                    .into_iter()
                    .map(|file| Sound::Path(file.path)),
            )
        }
        Sound::Samples(name, samples, rate) => {
            vec![Sound::Samples(name.clone(), samples.clone(), *rate)]
        }
    };
    sounds.iter().flat_map(expand).collect()
}

/// Reads the sounds into memory. Those that cannot be read are noted, unless none can.
pub fn recordings(
    sounds: &[Sound],
    front_end: FrontEnd,
    channel: Option<usize>,
    progress: Progress<'_>,
    all_notes: &mut Notes,
) -> Result<Vec<Recording>> {
    let (mut notes, mut usable) = (Notes::default(), Vec::new());
    let sounds = expanded(sounds, &mut notes);
    let stage = progress.stage("reading", sounds.len());
    let read = |sound: &Sound| {
        let read = sound.recording(front_end, channel);
        stage.advance().map(|()| read)
    };
    for read in sounds
        .par_iter()
        .map(read)
        .collect::<birdsong::Result<Vec<_>>>()?
    {
        match read {
            Ok((recording, warnings)) => {
                notes.warn(warnings);
                usable.push(recording);
            }
            Err(error) => notes.fail(error),
        }
    }
    notes.unless_all_failed(usable.len())?;
    all_notes.warnings.append(&mut notes.warnings);
    all_notes.failures.append(&mut notes.failures);
    Ok(usable)
}

#[pyfunction]
pub fn read_audio(
    py: Python<'_>,
    path: PathBuf,
    sample_rate: Option<u32>,
    channel: Option<usize>,
) -> Result<(NewVector<'_, f32>, u32, Notes)> {
    let (options, mut notes) = (
        AudioOptions {
            channel,
            sample_rate,
        },
        Notes::default(),
    );
    let audio = Watch::default().run(py, &None, || Ok(io::read_audio(&path, options)?))?;
    notes.warn(audio.warnings);
    Ok((
        PyArray1::from_vec(py, audio.samples),
        audio.sample_rate,
        notes,
    ))
}

#[pyfunction]
pub fn write_wav(py: Python<'_>, path: PathBuf, samples: Vector<'_, f32>, rate: u32) -> Result<()> {
    let samples = samples.as_slice()?;
    Ok(py.detach(|| io::write_wav(path, samples, rate))?)
}
