//! Chooses detections to check, and writes a page to check them in.

use birdsong::survey::{Survey, Verdict};

use crate::arguments::SurveyArgs;
use crate::outputs::Content;
use crate::print::counted;
use crate::review_page::{PAGE, Review, SHEET};
use crate::{Console, Outcome};

/// With fewer rows for a label, its precision is hardly measured.
const FEW_ROWS: usize = 10;
const USUAL_ROWS: u16 = 50;
const MAX_ROWS: u16 = 2000;

/// Chooses some of a survey's detections for you to check, and writes a web page that plays them.
///
/// Open DIR/index.html, or fill in the last column of DIR/verdicts.csv with yes, no or unsure. Rows
/// are drawn at random from both sides of the threshold. Rows that --verdicts already answer are
/// left out.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    survey: SurveyArgs,
    /// For a detection history: show the best three rows of each label, site and night that has
    /// detections and no yes. The page skips the rest of a night after a yes
    #[arg(long)]
    confirm: bool,
    /// How many rows to review, up to 2000, divided among the labels [default: 50, or with
    /// --confirm 2000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MAX_ROWS)))]
    count: Option<u16>,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let (confirm, count, args) = (args.confirm, args.count, args.survey);
    let sheet = args.out.join(SHEET);
    if sheet.symlink_metadata().is_ok() {
        let why = "already exists, and verdicts are never replaced; give another --out";
        return Err(format!("{}: {why}", sheet.display()).into());
    }
    let mut outputs = args.outputs(console);
    outputs.claim(&sheet, Content::Text)?;
    let (survey, labels, rounds) = args.read(console)?;
    let (options, earlier) = (args.options(&survey), rounds.concat());
    let count = usize::from(count.unwrap_or(if confirm { MAX_ROWS } else { USUAL_ROWS }));
    let groups = if confirm {
        let nights = survey.to_confirm(&labels, &options, &earlier);
        first_nights(nights, count, console)
    } else {
        let rows = survey.draw(&labels, count, options.threshold, &earlier);
        rows.into_iter().map(|row| vec![row]).collect()
    };
    if groups.is_empty() && confirm {
        console.note("no night is left to confirm, so nothing was written");
        return Ok(());
    } else if groups.is_empty() {
        return Err(
            "there is no row left to review; a search with a lower --threshold lists more".into(),
        );
    } else if !confirm {
        console.warn(sample_warnings(
            &survey,
            labels.len(),
            count,
            options.threshold,
        ));
    }

    let review = Review {
        folder: &args.out,
        groups: &groups,
        labels: &survey.labels,
    };
    review.write(&mut outputs, console)?;
    let rows = groups.concat();
    let above = rows
        .iter()
        .filter(|row| row.detection.score >= options.threshold);
    let which = match confirm {
        true => format!("to confirm {}", counted(groups.len(), &args.by)),
        false => format!(
            "to review, {} of them at or above the threshold",
            above.count()
        ),
    };
    console.note(format_args!(
        "{}: {} {which}",
        args.out.join(PAGE).display(),
        counted(rows.len(), "row")
    ));
    Ok(())
}

/// The first nights whose rows fit within `count`, but at least one night.
fn first_nights(
    mut nights: Vec<Vec<Verdict>>,
    count: usize,
    console: &Console,
) -> Vec<Vec<Verdict>> {
    let (all, mut rows) = (nights.len(), 0);
    nights.retain(|night| {
        rows += night.len();
        rows <= count || rows == night.len()
    });
    console.warn((nights.len() < all).then(|| {
        format!(
            "{} of {all} nights are beyond --count; answer these, then run this again with their --verdicts",
            all - nights.len()
        )
    }));
    nights
}

fn sample_warnings(
    survey: &Survey,
    labels: usize,
    count: usize,
    threshold: f64,
) -> impl Iterator<Item = String> {
    let is_few = labels > 1 && count < FEW_ROWS * labels;
    let few = is_few.then(|| {
        format!("--count {count} is low for {labels} labels; raise it, or choose with --label")
    });
    let is_cut = (survey.run.as_ref()).is_some_and(|run| run.threshold >= threshold);
    let cut = "the table has no rows below the threshold; search with --threshold=-100 to review missed calls too";
    few.into_iter().chain(is_cut.then(|| cut.into()))
}
