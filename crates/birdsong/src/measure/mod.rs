//! Measures labelled song: each sound, and their order.

pub(crate) mod acoustics;
pub(crate) mod spectrum;
pub(crate) mod syntax;
