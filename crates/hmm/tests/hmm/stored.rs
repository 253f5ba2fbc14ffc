//! Saving and loading.

use std::fmt::Debug;

use birdsong_hmm::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::*;

fn mixture_model() -> Hmm<GaussianMixtures> {
    let mut builder = Topology::left_to_right([0, 1], 0.3)
        .unwrap()
        .repeated(0.5)
        .unwrap()
        .to_builder();
    builder.tie([1, 3].map(ArcId::new));
    builder.freeze(ArcId::new(0));
    let emissions = Mixtures::new(
        unit_gaussians(&[0.1, 2.0, 3.0]),
        vec![vec![1.0], vec![0.0, 1.0]],
    )
    .unwrap();
    Hmm::new(builder.build().unwrap(), emissions).unwrap()
}

fn assert_round_trip<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    assert_eq!(
        &serde_json::from_str::<T>(&serde_json::to_string(value).unwrap()).unwrap(),
        value
    );
    assert_eq!(
        &postcard::from_bytes::<T>(&postcard::to_stdvec(value).unwrap()).unwrap(),
        value
    );
}

#[test]
fn everything_loads_bit_for_bit() {
    let (hmm, frames) = (mixture_model(), row(&[0.3, 1.7, 2.9, 3.3]));
    let mut statistics = hmm.statistics();
    hmm.accumulate(&mut statistics, &frames, Method::BaumWelch)
        .unwrap();
    assert_round_trip(&hmm);
    assert_round_trip(&statistics);
    assert_round_trip(&weather());
    assert_round_trip(&FullGaussians::try_from(hmm.emissions().components()).unwrap());
    assert_round_trip(&GmmTraining::new(2).fit(&frames).unwrap());
    assert_round_trip(&KMeans::new(2).fit(&frames).unwrap());
}

/// Every way of replacing one number, or of shortening one list.
fn damaged(value: &Value) -> Vec<Value> {
    fn within<K: serde_json::value::Index>(value: &Value, key: K) -> Vec<Value> {
        let replace = |part| {
            let mut copy = value.clone();
            copy[&key] = part;
            copy
        };
        damaged(&value[&key]).into_iter().map(replace).collect()
    }
    match value {
        Value::Object(fields) => fields.keys().flat_map(|key| within(value, key)).collect(),
        Value::Array(items) => (0..items.len())
            .flat_map(|index| within(value, index))
            .chain([json!(items[1..])])
            .collect(),
        _ => vec![
            json!(0),
            json!(2),
            json!(-1),
            json!(u32::MAX),
            json!(u64::MAX),
            json!(1e308),
            json!(null),
        ],
    }
}

#[test]
fn a_damaged_model_is_refused_or_still_works() {
    let frames = row(&[0.3, 1.7, 2.9, 3.3]);
    let copies = damaged(&serde_json::to_value(mixture_model()).unwrap());
    let loaded: Vec<Hmm<GaussianMixtures>> = copies
        .iter()
        .filter_map(|copy| serde_json::from_value(copy.clone()).ok())
        .collect();
    assert!(!loaded.is_empty() && loaded.len() < copies.len() / 3);
    for mut hmm in loaded {
        assert!(
            !hmm.log_likelihood(&frames)
                .is_ok_and(|log| !log.is_finite())
        );
        assert!(
            hmm.sample(20, 0)
                .unwrap()
                .0
                .iter()
                .all(|value| value.is_finite())
        );
        assert!(
            !hmm.train([&frames], &Training::default())
                .is_ok_and(|report| report.stop == Stop::LikelihoodFell)
        );
    }
}

#[test]
fn products_and_logistic_transitions_load_and_are_checked() {
    let rates = Univariate::new(Family::Poisson, 2).unwrap();
    let rates = rates
        .with_prior(Distribution::Poisson { rate: 2.0 }, 1.0)
        .unwrap();
    let means = nalgebra::DMatrix::from_vec(3, 2, vec![0.1, 0.2, 0.3, 0.4, 0.5, 0.6]);
    let factors: [Factor; 4] = [
        rates.into(),
        SphericalGaussians::new(means, &[0.1, 0.7]).unwrap().into(),
        TiedGaussians::standard(2, 2).unwrap().into(),
        Regression::autoregressive(1, 2, 2).unwrap().into(),
    ];
    let product = Product::new(factors).unwrap().with_missing([0]).unwrap();
    assert_round_trip(&product.accumulator());
    let model = VaryingHmm::new(Transitions::logistic(2, 1).unwrap(), product).unwrap();
    assert_round_trip(&model);
    for (pointer, bad) in [
        ("/initial/0", json!(0.9)),
        ("/transitions/covariates", json!(2)),
        ("/emissions/missing/0", json!(4)),
        (
            "/emissions/factors/0/Univariate/distributions/0/Poisson/rate",
            json!(-1.0),
        ),
    ] {
        let mut stored = serde_json::to_value(&model).unwrap();
        *stored.pointer_mut(pointer).unwrap() = bad;
        assert!(serde_json::from_value::<VaryingHmm<Product>>(stored).is_err());
    }
}

#[test]
fn stationary_starts_and_covariates_load_bit_for_bit() {
    let calls = LogLinear::new(Family::NegativeBinomial, 1, 2)
        .unwrap()
        .with_offset();
    let model = VaryingHmm::new(Transitions::logistic(2, 1).unwrap(), calls).unwrap();
    let model = model
        .with_parameters([("slope[1][0]", 0.3), ("switch[0][1].slope[0]", 0.7)])
        .unwrap();
    assert_round_trip(&model.with_covariates(2, ["initial[1]"]).unwrap());
    let stationary = model.with_stationary_start().unwrap();
    assert_round_trip(&stationary.clone().without_constraints());
    let (mut statistics, frames) = (
        model.statistics(),
        frames::from_rows([[1.0, 0.2, 0.0, 0.5], [4.0, 0.1, 1.0, 0.9]]).unwrap(),
    );
    model
        .accumulate(&mut statistics, &frames, Method::BaumWelch)
        .unwrap();
    assert_round_trip(&statistics);
    let loaded: VaryingHmm<LogLinear> = serde_json::from_value(json!(stationary)).unwrap();
    assert_eq!(loaded, stationary);
}

#[test]
fn constraints_are_saved_as_text_and_refused_by_a_binary_format() {
    let model = Hmm::ergodic(unit_gaussians(&[0.0, 3.0])).unwrap();
    let model = model
        .with_stationary_start()
        .unwrap()
        .sharing(["variance[*]"])
        .unwrap();
    let model = model.fixing("transition[0][1]", 0.2).unwrap();
    let load = |stored| serde_json::from_value::<Hmm<DiagonalGaussians>>(stored);
    assert_eq!(load(json!(model)).unwrap().parameter_count(), Ok(4));
    assert_eq!(load(json!(model)).unwrap(), model);
    assert!(postcard::to_stdvec(&model).is_err());
    // Whatever follows a model in a binary format must not be taken for its constraints.
    assert_round_trip(&(model.clone().without_constraints(), 7u8));

    let (data, mut refused) = ([row(&[0.3, 1.7, 2.9, 3.3])], 0);
    for constraints in damaged(&json!(model)["constraints"]) {
        let mut stored = json!(model);
        stored["constraints"] = constraints;
        let fit = load(stored)
            .ok()
            .and_then(|loaded| loaded.sorted().ok()?.fit(&data, &from_here()).ok());
        refused += usize::from(fit.is_none());
        assert!(fit.is_none_or(|fit| fit.log_likelihood.is_finite()));
    }
    assert!(refused > 30, "{refused}");
}
