//! Pitch, the analytic signal and synthesis.

use birdsong::dsp::{self, Band, PitchMethod, PitchSettings, PitchTracker, Tracks};
use numpy::{Complex64, PyArray1};
use pyo3::prelude::*;

use crate::arrays::{NewVector, Vector};
use crate::error::{Result, unknown};
use crate::work::{Callback, Watch};

/// The samples that are tracked between two looks for Ctrl-C.
const BLOCK: usize = 1 << 14;

/// The settings that the caller changed from the preset.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct PitchOptions {
    speech: bool,
    method: Option<String>,
    band: Option<(f32, f32)>,
    hop: Option<usize>,
    window_seconds: Option<f32>,
}

impl PitchOptions {
    fn settings(self, rate: u32) -> Result<PitchSettings> {
        let mut settings = match self.speech {
            true => PitchSettings::speech(rate),
            false => PitchSettings::birds(rate),
        };
        if let Some(name) = self.method {
            let known = PitchMethod::NAMED.map(|(name, _)| name);
            settings.method =
                PitchMethod::named(&name).ok_or_else(|| unknown("method", &name, known))?;
        }
        if let Some((low_hz, high_hz)) = self.band {
            settings.band = Band::new(low_hz, high_hz)?;
        }
        settings.hop = self.hop.unwrap_or(settings.hop);
        settings.window_seconds = self.window_seconds.unwrap_or(settings.window_seconds);
        Ok(settings)
    }
}

/// Returns the frame rate, and the tracks in the order of Python's `dsp.Tracks`.
#[pyfunction]
fn pitch<'py>(
    py: Python<'py>,
    samples: Vector<'py, f32>,
    rate: u32,
    options: PitchOptions,
    progress: Callback,
) -> Result<(f64, [NewVector<'py, f32>; 6])> {
    let (samples, settings) = (samples.as_slice()?, options.settings(rate)?);
    let (watch, frame_rate) = (Watch::default(), settings.frame_rate());
    let tracks = watch.run(py, &progress, || {
        let (mut tracker, mut tracks) = (PitchTracker::new(settings)?, Tracks::default());
        for (index, block) in samples.chunks(BLOCK).enumerate() {
            watch.check();
            tracks.append(&tracker.push(block)?);
            watch.report("samples", index * BLOCK + block.len(), Some(samples.len()));
        }
        tracks.append(&tracker.finish());
        Ok(tracks)
    })?;
    let tracks = [
        tracks.pitch_hz,
        tracks.volume,
        tracks.cost,
        tracks.snr_db,
        tracks.spread_hz,
        tracks.volume_db,
    ];
    Ok((
        frame_rate,
        tracks.map(|track| PyArray1::from_vec(py, track)),
    ))
}

/// The analytic signal, and its envelope, phase and frequency.
type Analytic<'py> = (
    NewVector<'py, Complex64>,
    NewVector<'py, f32>,
    NewVector<'py>,
    NewVector<'py, f32>,
);

#[pyfunction]
fn analytic<'py>(py: Python<'py>, samples: Vector<'py>, rate: u32) -> Result<Analytic<'py>> {
    let samples = samples.as_slice()?;
    let (envelope, phase, frequency_hz, signal) = Watch::default().run(py, &None, || {
        let signal = dsp::AnalyticSignal::new(samples)?;
        Ok((
            signal.envelope(),
            signal.phase(),
            signal.frequency_hz(rate),
            signal,
        ))
    })?;
    Ok((
        PyArray1::from_slice(py, signal.values()),
        PyArray1::from_vec(py, envelope),
        PyArray1::from_vec(py, phase),
        PyArray1::from_vec(py, frequency_hz),
    ))
}

#[pyfunction]
fn synthesise<'py>(
    py: Python<'py>,
    pitch_hz: Vector<'py, f32>,
    volume: Vector<'py, f32>,
    frame_rate: f64,
    rate: u32,
) -> Result<NewVector<'py, f32>> {
    let (pitch_hz, volume) = (pitch_hz.as_slice()?, volume.as_slice()?);
    let work = || Ok(dsp::synthesise(pitch_hz, volume, frame_rate, rate)?);
    Ok(PyArray1::from_vec(
        py,
        Watch::default().run(py, &None, work)?,
    ))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VOICED_COST", dsp::VOICED_COST)?;
    module.add_function(wrap_pyfunction!(pitch, module)?)?;
    module.add_function(wrap_pyfunction!(analytic, module)?)?;
    module.add_function(wrap_pyfunction!(synthesise, module)?)
}
