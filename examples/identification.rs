//! Trains an identifier, and says which bird each recording holds and when.
//!
//! `identification [FOLDER RECORDING...]` learns a class from each sub-folder of `FOLDER`.

use birdsong::events::Detector;
use birdsong::{Corpus, CorpusOptions, Fusion, LoadReport, Progress, Source, Trainer, synthetic};

fn main() -> anyhow::Result<()> {
    let mut paths = std::env::args_os().skip(1);
    let (corpus, sources) = match paths.next() {
        Some(folder) => {
            let (options, mut report) = (CorpusOptions::default(), LoadReport::default());
            let corpus = Corpus::load(folder, &options, Progress::SILENT, &mut report);
            for warning in &report.warnings {
                eprintln!("warning: {warning}");
            }
            for error in &report.failures {
                eprintln!("error: {error}");
            }
            (corpus?, Vec::from_iter(paths.map(Source::file)))
        }
        None => {
            let song = synthetic::recording(1, 0)?;
            let rate = song.front_end().sample_rate();
            let source = Source::samples(song.name(), song.samples(), rate);
            (synthetic::corpus(3, 3, 1)?, vec![source])
        }
    };
    let identifier = Fusion::default().train(&corpus, Progress::SILENT)?;

    // A long recording is read window by window. `Identifier::identify` ranks every class.
    for source in &sources {
        println!("{}:", source.name());
        identifier.search(source, Progress::SILENT, &mut |bird| {
            println!(
                "  {} from {:.1} to {:.1} s",
                bird.label, bird.start, bird.end
            );
            Ok(())
        })?;
    }
    Ok(())
}
