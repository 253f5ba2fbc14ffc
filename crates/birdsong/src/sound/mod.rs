//! Audio input for every job: sources, the front end, and windows and frames of a stream.

pub(crate) mod bands;
pub(crate) mod frame_buffer;
pub(crate) mod front_end;
pub(crate) mod identity;
pub(crate) mod quiet;
pub(crate) mod reader;
pub(crate) mod recording;
pub(crate) mod source;
pub(crate) mod windows;
