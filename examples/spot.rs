//! Finds calls in recordings of any length.
//!
//! This is `birdsong spot`. Its code is in `crates/cli/src/commands/spot.rs`.

fn main() -> std::process::ExitCode {
    birdsong_cli::run_subcommand("spot")
}
