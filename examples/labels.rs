//! Shows the segments of a label file as CSV, or converts it to another format.
//!
//! This is `birdsong labels`. Its code is in `crates/cli/src/commands/labels.rs`.

fn main() -> std::process::ExitCode {
    birdsong_cli::run_subcommand("labels")
}
