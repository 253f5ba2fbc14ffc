//! The jobs on sound: training, identifying, spotting, transcribing and clustering.

mod model;
mod sound;
mod train;

use birdsong::Clustering;
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::arrays::NewVector;
use crate::error::Result;
use crate::work::{Callback, run_job};
use sound::{Notes, Sound, front_end, recordings};

/// A clip's name, cluster, silhouette and vector.
type Member<'py> = (String, Option<usize>, f64, NewVector<'py, f32>);

#[pyfunction]
fn cluster(
    py: Python<'_>,
    sounds: Vec<Sound>,
    count: Option<usize>,
    band: Option<(f64, f64)>,
    channel: Option<usize>,
    progress: Callback,
) -> Result<(Vec<Member<'_>>, Notes)> {
    let (front_end, mut notes) = (front_end(band)?, Notes::default());
    let (clips, members) = run_job(py, &progress, |progress| {
        let clips = recordings(&sounds, front_end, channel, progress, &mut notes)?;
        let members = Clustering { count }.run(&clips, progress)?;
        Ok((clips, members))
    })?;
    let members = clips.iter().zip(members).map(|(clip, member)| {
        let vector = PyArray1::from_vec(py, member.vector);
        (
            clip.name().to_owned(),
            member.cluster,
            member.silhouette,
            vector,
        )
    });
    Ok((members.collect(), notes))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<model::Trained>()?;
    module.add_class::<model::Stream>()?;
    module.add_function(wrap_pyfunction!(cluster, module)?)?;
    module.add_function(wrap_pyfunction!(sound::read_audio, module)?)?;
    module.add_function(wrap_pyfunction!(sound::write_wav, module)?)?;
    module.add_function(wrap_pyfunction!(train::train_on_folder, module)?)?;
    module.add_function(wrap_pyfunction!(train::train_on_sounds, module)?)
}
