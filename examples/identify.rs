//! Says which bird each recording holds.
//!
//! This is `birdsong identify`. Its code is in `crates/cli/src/commands/identify.rs`.

fn main() -> std::process::ExitCode {
    birdsong_cli::run_subcommand("identify")
}
