//! The schema of format version 2, which `docs/model-files.md` describes.
//!
//! Only these files say what is stored, and under which name. A change to a part's fields, or to
//! what its numbers mean, needs a new version of that part and a migration from the old one.

mod events;
mod identifier;
mod toolbox;
pub(super) mod values;
