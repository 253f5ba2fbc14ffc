//! Tracks the pitch of a recording, to read, to see and to hear.
//!
//! This is `birdsong pitch`. Its code is in `crates/cli/src/commands/pitch.rs`.

fn main() -> std::process::ExitCode {
    birdsong_cli::run_subcommand("pitch")
}
