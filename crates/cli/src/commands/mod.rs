//! The subcommands. Each has a type `Args`, whose doc comments are its help, and a function `run`.

mod calls;
mod cluster;
mod compare;
mod discover;
mod duration_cost;
mod evaluate;
mod identify;
mod import;
mod info;
mod labels;
mod lengths;
mod measure;
mod note_models;
mod pitch;
mod recordings;
mod report;
mod review;
mod spot;
mod syntax;
mod train;
mod transcribe;

use clap::CommandFactory;

use crate::{Console, Outcome};

/// Recognises bird song from a few examples.
///
/// Results go to standard output, and progress and warnings to standard error. The exit status is 1
/// if the work or any file failed, and 2 for wrong usage. None of your files is replaced without
/// --force.
#[derive(clap::Parser)]
#[command(name = "birdsong", version, rename_all = "snake_case")]
pub enum Command {
    Train(train::Args),
    Identify(identify::Args),
    Transcribe(transcribe::Args),
    Discover(discover::Args),
    Cluster(cluster::Args),
    Measure(measure::Args),
    Syntax(syntax::Args),
    Spot(spot::Args),
    Import(import::Args),
    Review(review::Args),
    Report(report::Args),
    Evaluate(evaluate::Args),
    Info(info::Args),
    #[command(subcommand)]
    Calls(calls::Args),
    Pitch(pitch::Args),
    Compare(compare::Args),
    #[command(alias = "note-models")]
    NoteModels(note_models::Args),
    Labels(labels::Args),
    Recordings(recordings::Args),
    #[command(alias = "duration-cost")]
    DurationCost(duration_cost::Args),
    /// Prints a script for tab completion in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub fn run(self, console: &Console) -> Outcome {
        match self {
            Self::Train(args) => train::run(args, console),
            Self::Identify(args) => identify::run(args, console),
            Self::Transcribe(args) => transcribe::run(args, console),
            Self::Discover(args) => discover::run(args, console),
            Self::Cluster(args) => cluster::run(args, console),
            Self::Measure(args) => measure::run(args, console),
            Self::Syntax(args) => syntax::run(args, console),
            Self::Spot(args) => spot::run(args, console),
            Self::Import(args) => import::run(args, console),
            Self::Review(args) => review::run(args, console),
            Self::Report(args) => report::run(args, console),
            Self::Evaluate(args) => evaluate::run(args, console),
            Self::Info(args) => info::run(args, console),
            Self::Calls(args) => calls::run(args, console),
            Self::Pitch(args) => pitch::run(args, console),
            Self::Compare(args) => compare::run(args, console),
            Self::NoteModels(args) => note_models::run(args, console),
            Self::Labels(args) => labels::run(args, console),
            Self::Recordings(args) => recordings::run(args, console),
            Self::DurationCost(args) => duration_cost::run(args, console),
            Self::Completions { shell } => {
                // `generate` panics if it cannot write, as into a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "birdsong", &mut script);
                Ok(console.print(|out| out.write_all(&script))?)
            }
        }
    }
}
