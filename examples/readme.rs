//! Runs the README's program as a test.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
