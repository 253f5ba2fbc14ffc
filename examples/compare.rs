//! Prints and draws the alignment of two songs, note by note.
//!
//! This is `birdsong compare`. Its code is in `crates/cli/src/commands/compare.rs`.

fn main() -> std::process::ExitCode {
    birdsong_cli::run_subcommand("compare")
}
