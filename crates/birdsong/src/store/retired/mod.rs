//! The code for parts that older model files hold, and that training does not make.

pub(super) mod combiner;
pub(super) mod kernel;
pub(super) mod presence;
mod steadiness;
