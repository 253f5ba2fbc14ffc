//! The compiled part of the Python package: `birdsong._birdsong`.
//!
//! It passes arrays to the Rust crates and their results back. The Python files beside it hold the
//! public API, and `_birdsong.pyi` has the types of what is here.

mod arrays;
mod dsp;
mod dtw;
mod edit;
mod error;
mod hmm;
mod jobs;
mod work;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use pyo3::prelude::*;

/// Runs the `birdsong` command, and returns its exit status.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    let code = py.detach(|| birdsong_cli::run(arguments));
    // Only a Rust program flushes this when it ends.
    let is_flushed = std::io::stdout().flush().is_ok();
    let status = (0..=u8::MAX).find(|&status| ExitCode::from(status) == code);
    status.unwrap_or(1).max(u8::from(!is_flushed))
}

#[pymodule]
fn _birdsong(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    dsp::register(module)?;
    dtw::register(module)?;
    edit::register(module)?;
    hmm::register(module)?;
    jobs::register(module)?;
    // Nothing here is public.
    module.delattr("__all__")
}
