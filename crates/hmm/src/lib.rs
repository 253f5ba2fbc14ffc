//! Exact and fast hidden Markov models with null states, mixtures and tied parameters.
