//! The crates' errors as Python exceptions: `OSError` from the file system, and else `ValueError`.

use std::fmt::Display;

use birdsong::io::ErrorKind;
use birdsong::{dsp, hmm, io, stringmatch};
use pyo3::PyErr;
use pyo3::exceptions::PyValueError;

pub type Result<T> = std::result::Result<T, Failure>;

/// An exception that is yet to be raised. Any thread can make one.
pub struct Failure(pub PyErr);

impl Failure {
    pub fn value(message: impl Display) -> Self {
        Self(PyValueError::new_err(message.to_string()))
    }

    fn of_file(cause: &io::Error, message: impl Display) -> Self {
        match cause.kind() {
            ErrorKind::Io(cause) => {
                Self(std::io::Error::new(cause.kind(), message.to_string()).into())
            }
            _ => Self::value(message),
        }
    }
}

/// The error for a name that is not among the `known` ones.
pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Failure {
    let known = Vec::from_iter(known).join(", ");
    Failure::value(format!("there is no {what} {name:?}; there are {known}"))
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::of_file(&error, &error)
    }
}

impl From<birdsong::Error> for Failure {
    fn from(error: birdsong::Error) -> Self {
        let mut root = &error;
        while let birdsong::Error::Recording { cause, .. } = root {
            root = cause;
        }
        match root {
            birdsong::Error::Io(cause) => Self::of_file(cause, &error),
            _ => Self::value(error),
        }
    }
}

/// In Python a frame is a row of `X`, so what Rust calls its rows are columns.
fn in_python_terms(error: &hmm::Error) -> String {
    match error {
        hmm::Error::InSequence { index, cause } => {
            format!("sequence {index}: {}", in_python_terms(cause))
        }
        hmm::Error::BadFrame {
            frame,
            row,
            value,
            allowed,
        } => {
            let allowed = allowed.replace("Product::with_missing", "missing=True");
            let allowed = allowed.replace("rows", "columns");
            format!("frame {frame} holds {value:?} in column {row}, but must hold {allowed}")
        }
        hmm::Error::Mismatch { what, .. } if what.contains("in a frame") => {
            (error.to_string().replace("dimensions (rows)", "rows")).replace("rows", "columns")
        }
        _ => error.to_string(),
    }
}

impl From<hmm::Error> for Failure {
    fn from(error: hmm::Error) -> Self {
        Self::value(in_python_terms(&error))
    }
}

macro_rules! value_errors {
    ($($error:ty),*) => {
        $(impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::value(error)
            }
        })*
    };
}

value_errors!(
    dsp::Error,
    stringmatch::Error,
    serde_json::Error,
    numpy::AsSliceError
);
