use approx::assert_relative_eq;
use birdsong_ngram::{SparseVector, SvmSettings};
use proptest::collection::vec;
use proptest::prelude::*;

const DIMENSIONS: usize = 8;

fn examples() -> impl Strategy<Value = Vec<(SparseVector, bool)>> {
    let vector = vec((0..DIMENSIONS, -1.0..1.0f32), 0..5)
        .prop_map(|entries| SparseVector::new(entries).unwrap());
    vec((vector, prop::bool::weighted(0.3)), 1..30)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_solution_meets_the_optimality_conditions(examples in examples(), cost in 0.05..10.0, balanced: bool) {
        let settings = SvmSettings { cost, balanced, tolerance: 1e-5, max_epochs: 1_000_000 };
        let fit = settings.train(&examples.iter().map(|(vector, side)| (vector, *side)).collect::<Vec<_>>()).unwrap();
        assert!(fit.converged);

        let count = |side| examples.iter().filter(|example| example.1 == side).count().max(1) as f64;
        let (mut weights, mut bias, mut loss) = ([0.0; DIMENSIONS], 0.0, 0.0);
        for ((vector, positive), &multiplier) in examples.iter().zip(&fit.multipliers) {
            let sign = if *positive { 1.0 } else { -1.0 };
            let bound = cost * if *positive && balanced { count(false) / count(true) } else { 1.0 };
            let margin = sign * fit.svm.score(vector);
            assert!((0.0..=bound).contains(&multiplier));
            assert!(multiplier == 0.0 || margin < 1.0 + 1e-4, "a support vector outside the margin");
            assert!(multiplier == bound || margin > 1.0 - 1e-4, "a violation that is not paid in full");
            vector.iter().for_each(|(index, value)| weights[index] += multiplier * sign * f64::from(value));
            bias += multiplier * sign;
            loss += bound * (1.0 - margin).max(0.0);
        }
        for (&found, expected) in fit.svm.weights().iter().zip(weights).chain([(&fit.svm.bias(), bias)]) {
            assert_relative_eq!(f64::from(found), expected, epsilon = 1e-5);
        }
        let half_norm = (weights.iter().map(|weight| weight * weight).sum::<f64>() + bias * bias) / 2.0;
        let dual = fit.multipliers.iter().sum::<f64>() - half_norm;
        assert_relative_eq!(half_norm + loss, dual, max_relative = 1e-2);
    }
}

#[test]
fn bad_input_is_refused() {
    assert!(SparseVector::new([(0, f32::NAN)]).is_err());
    assert!(SparseVector::new([(usize::MAX, 1.0)]).is_err());
    assert!(SvmSettings::default().train(&[]).is_err());
    let settings = SvmSettings {
        cost: f64::NAN,
        ..SvmSettings::default()
    };
    assert!(settings.train(&[(&SparseVector::default(), true)]).is_err());
}
