//! Pitch tracking, spectra, cepstra and synthesis for bird song.
