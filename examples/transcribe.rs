//! Labels every syllable in recordings of one bird.
//!
//! This is `birdsong transcribe`. Its code is in `crates/cli/src/commands/transcribe.rs`.

fn main() -> std::process::ExitCode {
    birdsong_cli::run_subcommand("transcribe")
}
