//! Measures the four duration models against one another.
//!
//! This is `birdsong duration_cost`. Its code is in `crates/cli/src/commands/duration_cost.rs`.

fn main() -> std::process::ExitCode {
    birdsong_cli::run_subcommand("duration_cost")
}
