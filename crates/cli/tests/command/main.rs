//! Runs the real binary in scratch folders, on a few seconds of synthetic sound.

mod bands;
mod batches;
mod clusters;
mod durations;
mod evaluation;
mod jobs;
mod networks;
mod outputs;
mod repertoire;
mod results;
mod resuming;
mod scratch;
mod spotting;
mod streams;
mod survey;
