//! Trains a model on a folder of recordings.
//!
//! This is `birdsong train`. Its code is in `crates/cli/src/commands/train.rs`.

fn main() -> std::process::ExitCode {
    birdsong_cli::run_subcommand("train")
}
