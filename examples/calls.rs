//! Shows the calls that the tune system finds, and lets you hear those that it has learned.
//!
//! This is `birdsong calls`. Its code is in `crates/cli/src/commands/calls.rs`.

fn main() -> std::process::ExitCode {
    birdsong_cli::run_subcommand("calls")
}
