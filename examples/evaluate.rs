//! Measures how good a model is, or reproduces one of the papers' tables.
//!
//! This is `birdsong evaluate`. Its code is in `crates/cli/src/commands/evaluate.rs`.

fn main() -> std::process::ExitCode {
    birdsong_cli::run_subcommand("evaluate")
}
