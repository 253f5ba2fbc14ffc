//! Audio and label files as recorders and annotation tools save them.
