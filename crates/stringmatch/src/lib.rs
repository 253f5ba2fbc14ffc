//! Dynamic time warping, edit distance with fragmentation and consolidation, and tunes as notes.
