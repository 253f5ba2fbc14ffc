//! What runs the parts that older files hold and training no longer makes.

pub(super) mod combiner;
pub(super) mod kernel;
pub(super) mod presence;
mod steadiness;
