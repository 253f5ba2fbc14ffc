//! Checks that recordings and their label files can be read, before any training.
//!
//! This is `birdsong recordings`. Its code is in `crates/cli/src/commands/recordings.rs`.

fn main() -> std::process::ExitCode {
    birdsong_cli::run_subcommand("recordings")
}
