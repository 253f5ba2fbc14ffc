//! The settings of a fit.

/// The settings of [`Model::fit`](crate::Model::fit).
#[derive(Clone, Debug, PartialEq)]
pub struct Fitting {
    /// How many starts to make from the data, beside the model as it is. With 0, that model
    /// alone is trained. Default: 20.
    pub starts: usize,
    /// The seed of their random choices. Default: 0.
    pub seed: u64,
    /// The most updates that the best start gets to converge on all the data. Default: 2000.
    pub max_iterations: usize,
    /// Stop when an update gains less than this many nats per frame. Default: 1e-10.
    pub tolerance: f64,
    /// The least variance in each row, as [`Update::variance_floors`](crate::Update).
    /// Default: empty, for none.
    pub variance_floors: Vec<f64>,
}

impl Default for Fitting {
    fn default() -> Self {
        Self {
            starts: 20,
            seed: 0,
            max_iterations: 2000,
            tolerance: 1e-10,
            variance_floors: Vec::new(),
        }
    }
}
