//! The `birdsong` command.

fn main() -> std::process::ExitCode {
    birdsong_cli::run(std::env::args_os())
}
