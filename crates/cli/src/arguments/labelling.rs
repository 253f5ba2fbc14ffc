//! The arguments that transcription and spotting share.

use std::path::PathBuf;

use birdsong::io::LabelFormat;

/// Which recordings are labelled, and where the labels go.
#[derive(clap::Args, Debug)]
pub struct LabellingArgs {
    /// Recordings, or folders to search for them, or - for a WAV stream on standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The folder for the label files, which mirror the recordings' sub-folders
    #[arg(short, long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// The format of the label files: audacity, raven or csv. Only raven and csv include scores
    #[arg(long, default_value_t = LabelFormat::Audacity, requires = "out")]
    pub format: LabelFormat,
    /// Start again, and replace existing outputs. Without this, an interrupted run is resumed, and
    /// outputs made with another model or other settings are an error
    #[arg(long)]
    pub force: bool,
    /// Also draw each recording's labels on its spectrogram, in this folder
    #[arg(long, value_name = "DIR", requires = "out")]
    pub plot: Option<PathBuf>,
    /// The channel to listen to, counted from 1 [default: a mix of all]
    #[arg(long, value_name = "N")]
    pub channel: Option<usize>,
}
