//! Learns notes without labels, and shows them under each waveform (Graciarena et al., figures 1 to 3).
//!
//! This is `birdsong note_models`. Its code is in `crates/cli/src/commands/note_models.rs`.

fn main() -> std::process::ExitCode {
    birdsong_cli::run_subcommand("note_models")
}
