//! Chooses detections to check, and writes a page to check them in.

use birdsong::events::survey::write_verdicts;
use birdsong::io::{Overwrite, write_atomically};

use crate::arguments::SurveyArgs;
use crate::outputs::Content;
use crate::print::counted;
use crate::review_page::ReviewPage;
use crate::{Console, Outcome};

/// With fewer rows for a label, its precision is hardly measured.
const FEW_ROWS: usize = 10;

/// Chooses a survey's detections to check, and writes a page to check them in.
///
/// Open DIR/index.html, or fill the last column of DIR/verdicts.csv with yes, no or unsure. Rows
/// are drawn at random on both sides of the threshold, leaving out those that --verdicts answer.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    survey: SurveyArgs,
    /// How many rows, up to 2000, shared among the labels
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..=2000))]
    count: u16,
}

pub fn run(
    Args {
        survey: args,
        count,
    }: Args,
    console: &Console,
) -> Outcome {
    let sheet = args.out.join("verdicts.csv");
    if sheet.symlink_metadata().is_ok() {
        let why = "already exists, and verdicts are never replaced; give another --out";
        return Err(format!("{}: {why}", sheet.display()).into());
    }
    let mut outputs = args.outputs(console);
    outputs.claim(&sheet, Content::Text)?;
    let survey = args.read(console)?;
    let earlier = args.rounds(&survey, console)?.concat();
    let threshold = args.threshold(&survey);
    let rows = survey.draw(&survey.labels, count.into(), threshold, &earlier);
    if rows.is_empty() {
        return Err(
            "there is no row left to review; a run with a lower --threshold lists more".into(),
        );
    }
    let labels = survey.labels.len();
    console.warn(
        (labels > 1 && usize::from(count) < FEW_ROWS * labels).then(|| {
            format!("--count {count} is low for {labels} labels; raise it, or choose with --label")
        }),
    );
    let is_cut = (survey.run.as_ref()).is_some_and(|run| run.threshold >= threshold);
    console.warn(is_cut.then_some(
        "the run listed nothing under the threshold; with --threshold=-100 its missed calls are reviewed too",
    ));

    let page = ReviewPage::plan(&args.out, &rows, &mut outputs)?;
    page.write(console)?;
    write_atomically(&sheet, Overwrite::Never, |out| write_verdicts(out, &rows))?;
    let above = rows.iter().filter(|row| row.detection.score >= threshold);
    console.note(format_args!(
        "{}: {} to review, {} of them from the threshold up",
        page.path().display(),
        counted(rows.len(), "row"),
        above.count()
    ));
    Ok(())
}
