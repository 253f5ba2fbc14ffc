use approx::assert_relative_eq;
use birdsong_ngram::{Classifier, Counts, Error, RankNormaliser, SvmSettings};
use proptest::collection::vec;
use proptest::prelude::*;

fn count(text: &str) -> Counts {
    Counts::of_symbols(text.as_bytes(), 3).unwrap()
}

fn train(examples: &[(&str, Option<usize>)]) -> Result<Classifier, Error> {
    let counts: Vec<Counts> = examples.iter().map(|example| count(example.0)).collect();
    Classifier::train(
        counts.iter().zip(examples.iter().map(|example| example.1)),
        SvmSettings::default(),
    )
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_rank_is_the_share_of_references_below(references in vec(vec(0..3u8, 0..12), 1..8), probe in vec(0..4u8, 0..12)) {
        let count = |symbols: &Vec<u8>| Counts::of_symbols(symbols, 2).unwrap();
        let (references, probe): (Vec<_>, _) = (references.iter().map(count).collect(), count(&probe));
        let ranks = RankNormaliser::fit(&references);
        let vector = ranks.transform(&probe);
        for (index, &ngram) in ranks.ngrams().iter().enumerate() {
            let value = probe.get(ngram);
            let below = |other: f64| if other == value { 0.5 } else { f64::from(other < value) };
            let share = references.iter().map(|other| below(other.get(ngram))).sum::<f64>() / references.len() as f64;
            let found = vector.iter().find(|entry| entry.0 == index).map_or(0.0, |entry| entry.1);
            assert_relative_eq!(f64::from(found), if value == 0.0 { 0.0 } else { share }, epsilon = 1e-6);
        }
    }
}

#[test]
fn one_class_alone_scores_its_own_patterns_highest() {
    let classifier = train(&[("abcabcabc", Some(0))]).unwrap();
    let [own, shuffled, nothing] =
        ["bcabca", "cbacba", ""].map(|text| classifier.scores(&count(text))[0]);
    assert!(own > shuffled && shuffled > nothing && nothing < 0.0);
}

#[test]
fn background_counts_against_every_class() {
    let classes = [("ababxyxy", Some(0)), ("cdcdxyxy", Some(1))];
    let scores = |examples: &[_]| train(examples).unwrap().scores(&count("xyxyxy"));
    let (without, with) = (
        scores(&classes),
        scores(&[classes[0], classes[1], ("xyxy", None)]),
    );
    assert!(
        with[0] < without[0] - 0.2 && with[1] < without[1] - 0.2,
        "{with:?} {without:?}"
    );
}

#[test]
fn every_class_needs_an_example() {
    assert_eq!(train(&[("ab", None)]), Err(Error::EmptyClass(0)));
    assert_eq!(
        train(&[("ab", Some(0)), ("cd", Some(usize::MAX))]),
        Err(Error::EmptyClass(1))
    );
}

#[cfg(feature = "serde")]
#[test]
fn a_stored_classifier_is_checked() {
    let classifier = train(&[("abab", Some(0)), ("abcd", Some(1))]).unwrap();
    let text = serde_json::to_string(&classifier).unwrap();
    assert_eq!(
        serde_json::from_str::<Classifier>(&text).unwrap(),
        classifier
    );
    assert!(
        serde_json::from_str::<Classifier>(&text.replace("\"references\":3", "\"references\":1"))
            .is_err()
    );
}
