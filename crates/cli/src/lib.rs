//! The `birdsong` command: its flags, tables and pictures, and the papers' sweeps.
//!
//! A program that wants results as data should use the [`birdsong`] crate.

mod arguments;
mod commands;
mod console;
mod duplicates;
mod failure;
mod label_batch;
mod outputs;
mod pictures;
mod print;
mod reading;
mod resynthesis;
mod review_page;
mod sweeps;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use console::{Console, Outcome};

/// Runs a command line, which begins with the program's name. Help and wrong usage end the process.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let command = commands::Command::parse_from(arguments);
    Console::run(|console| command.run(console))
}
