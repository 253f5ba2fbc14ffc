//! Prints the results of an identifier's tests on held-out recordings.

use birdsong::{Expectation, Tally};

/// At most this many of the classes that were never accepted are listed.
const NAMED_CLASSES: usize = 8;

/// A line for its own classes, one for other sound, and one for the classes that need more examples.
pub fn expectation(expected: &Expectation, classes: &[String]) -> Vec<String> {
    let tally = |tally: Tally| {
        let share = tally.share()?;
        Some(format!(
            "{:.0}% ({} of {})",
            100.0 * share,
            tally.count,
            tally.of
        ))
    };
    let mut lines = vec![match (tally(expected.recall()), tally(expected.precision)) {
        (None, _) => "own classes: no recording could be held out, so the threshold is a guess; give each class two or more".to_owned(),
        (Some(recall), None) => format!("own classes: accepts {recall} of held-out recordings"),
        (Some(recall), Some(precision)) => format!(
            "own classes: accepts {recall} of held-out recordings; {precision} of what it accepts is right"
        ),
    }];
    lines.extend(tally(expected.strangers).map(|share| {
        format!("strangers: names a wrong class in {share} of the recordings of a class that it was trained without")
    }));
    lines.extend(
        tally(expected.background)
            .map(|share| format!("background: names a class in {share} of held-out windows")),
    );
    let missed = classes.iter().zip(&expected.by_class);
    let missed = missed.filter(|(_, own)| own.count == 0 && own.of > 0);
    let mut missed = Vec::from_iter(missed.map(|(class, _)| class.clone()));
    if missed.len() > NAMED_CLASSES {
        let more = missed.split_off(NAMED_CLASSES).len();
        missed.push(format!("and {more} more"));
    }
    if !missed.is_empty() {
        lines.push(format!(
            "never accepted when held out, so in need of more recordings: {}",
            missed.join(", ")
        ));
    }
    lines
}
