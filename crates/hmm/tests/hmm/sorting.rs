//! Sorting the states of a model, with its constraints.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;

use crate::support::*;

#[test]
fn sorting_keeps_the_model() {
    fn check<D: Dynamics, E: Sortable + Parameters>(model: Model<D, E>, frames: DMatrix<f64>) {
        let sorted = model.sorted().unwrap();
        assert!(
            (0..3)
                .map(|emission| sorted.emissions().mean_of(emission))
                .is_sorted()
        );
        assert_close(
            sorted.log_likelihood(&frames).unwrap(),
            model.log_likelihood(&frames).unwrap(),
            1e-13,
        );
        assert_eq!(sorted.parameter_count(), model.parameter_count());
    }
    let (counts, rates) = (row(&[1.0, 0.0, 2.0, 2.0, 1.0]), poisson([5.0, 1.0, 3.0]));
    let mut tied = Topology::left_to_right([2, 0, 1, 0], 0.4)
        .unwrap()
        .repeated(0.5)
        .unwrap()
        .to_builder();
    tied.tie([1, 5].map(ArcId::new));
    check(
        Hmm::new(tied.build().unwrap(), rates.clone()).unwrap(),
        counts.clone(),
    );
    let uneven = Topology::from_rows(
        &[0.2, 0.8, 0.0],
        &[[0.1, 0.6, 0.3], [0.5, 0.0, 0.5], [0.2, 0.1, 0.7]],
    )
    .unwrap();
    let mixed = Mixtures::new(
        unit_gaussians(&[9.0, 4.0, -1.0, 2.0]),
        vec![vec![0.3, 0.7], vec![1.0], vec![1.0]],
    )
    .unwrap();
    check(Hmm::new(uneven.clone(), mixed).unwrap(), counts.clone());
    let both = Product::new([
        Factor::from(rates.clone()),
        Categorical::random(3, 3, 0).unwrap().into(),
    ])
    .unwrap();
    let two_rows = DMatrix::from_fn(2, 5, |row, t| counts[(t + row) % 5]);
    check(Hmm::new(uneven.clone(), both).unwrap(), two_rows.clone());
    let logistic = Transitions::logistic(3, 1)
        .unwrap()
        .with_coefficients(2, 0, &[1.0, -2.0])
        .unwrap();
    let inner = logistic.clone();
    let given =
        Transitions::given(3, 1, move |x, matrix| *matrix = inner.matrix(x).unwrap()).unwrap();
    for rule in [logistic, given] {
        let model = VaryingHmm::new(rule, rates.clone()).unwrap();
        check(
            model.with_initial(&[0.1, 0.2, 0.7]).unwrap(),
            two_rows.clone(),
        );
    }
    let first = Hmm::new(uneven, rates)
        .unwrap()
        .with_covariates(1, ["initial[0]"])
        .unwrap();
    check(
        first
            .with_parameters([("initial[0].slope[0]", 1.5)])
            .unwrap(),
        two_rows,
    );
}

#[test]
fn a_fixed_parameter_finds_its_state_and_follows_it_when_states_are_sorted() {
    let truth = Hmm::new(sticky(), poisson([2.0, 20.0])).unwrap();
    let (counts, states) = truth.sample(200, 1).unwrap();
    let low = counts.iter().zip(states).filter(|pair| pair.1.index() == 0);
    let (low, data) = (
        frames::from_values(low.map(|pair| *pair.0)).mean(),
        [counts],
    );
    let model = Hmm::ergodic(poisson([1.0; 2]))
        .unwrap()
        .fixing("rate[0]", 20.0)
        .unwrap();
    let fit = model
        .fixing("transition[0][1]", 0.1)
        .unwrap()
        .fit(&data, &few_starts())
        .unwrap();
    let sorted = fit.model.sorted().unwrap();
    assert_close(
        sorted.log_likelihood(&data[0]).unwrap(),
        fit.log_likelihood,
        1e-12,
    );
    let again = sorted.fit(&data, &from_here()).unwrap().model;
    let value = |name| again.parameter(name).unwrap();
    assert_all_close(
        &[value("rate[1]"), value("transition[1][0]")],
        &[20.0, 0.1],
        1e-14,
    );
    assert_close(value("rate[0]"), low, 1e-3);
}

#[test]
fn a_certain_first_state_follows_its_state_when_states_are_sorted() {
    let model = Hmm::ergodic(poisson([9.0, 5.0, 1.0])).unwrap();
    let sorted = model.fixing("initial[0]", 1.0).unwrap().sorted().unwrap();
    let refusal = sorted.with_parameters([("initial[2]", 0.5)]).unwrap_err();
    assert_eq!(refusal.to_string(), "initial[2] would be both 1 and 0.5");
}
