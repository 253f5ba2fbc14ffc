//! Tests of the public API against closed forms, slow references and other libraries' values.

mod analytic;
mod features;
mod noise;
mod pitch;
mod refusals;
mod signals;
mod streaming;
