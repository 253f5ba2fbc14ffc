//! Serde: what is saved loads bit for bit, and what is damaged does not load.

use birdsong_duration::{Censoring, Duration, Hsmm, SegmentModel, Sigma, Statistics, Training};
use birdsong_hmm::DiagonalGaussians;

use crate::random::{self, for_seeds};

#[test]
fn models_and_counts_load_bit_for_bit() {
    for_seeds(50, |rng| {
        let (model, logs) = (random::model(rng, 6, 6), random::logs(rng, 30));
        let loaded: SegmentModel =
            serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap();
        assert_eq!(loaded, model);
        assert_eq!(loaded.log_likelihood(&logs), model.log_likelihood(&logs));

        let mut counts = model.statistics(&Training::default());
        model.accumulate(&mut counts, &logs, |_, _| ()).ok();
        let loaded: Statistics =
            serde_json::from_str(&serde_json::to_string(&counts).unwrap()).unwrap();
        assert_eq!(loaded, counts);
    });
}

#[test]
fn a_damaged_model_is_refused() {
    let model = SegmentModel::chain([(0, Duration::csdm_with_states(10.0, 3).unwrap())]).unwrap();
    let text = serde_json::to_string(&model).unwrap();
    for (sound, damaged) in [
        ("\"states\":3", "\"states\":0"),
        ("\"states\":3", "\"states\":999999999999"),
        ("0.7", "1.7"),
        ("\"junctions\":0", "\"junctions\":18446744073709551615"),
        ("\"Segment\":0", "\"Segment\":1"),
        ("\"probability\":1.0", "\"probability\":0.5"),
    ] {
        assert!(
            serde_json::from_str::<SegmentModel>(&text.replace(sound, damaged)).is_err(),
            "{damaged}"
        );
    }
}

#[test]
fn censoring_and_parametric_durations_are_saved() {
    let durations = [Duration::poisson(4.0), Duration::gamma(9.0, Sigma(3.0))];
    let censoring = Censoring {
        first: true,
        last: true,
    };
    let model = SegmentModel::ergodic(durations.map(Result::unwrap)).unwrap();
    let emissions = DiagonalGaussians::standard(1, 2).unwrap();
    let hsmm = Hsmm::new(model.with_censoring(censoring).unwrap(), emissions).unwrap();
    let loaded: Hsmm<DiagonalGaussians> =
        serde_json::from_str(&serde_json::to_string(&hsmm).unwrap()).unwrap();
    assert_eq!(loaded.segment_model().censoring(), censoring);
    assert_eq!(loaded, hsmm);
}
