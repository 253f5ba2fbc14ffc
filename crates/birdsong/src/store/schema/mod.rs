//! Format version 2: the form of everything that a model holds. `docs/model-files.md` describes it.
//!
//! Only these files say what is stored, and under which name. A change to a form, or to what its
//! numbers mean, needs a new version of its part and a migration from the old one.

mod events;
mod identifier;
mod toolbox;
pub(super) mod values;
