//! What every kind of model can do.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;
use rand::RngExt;

use crate::support::*;

/// Emissions as a user would write them, with none of the optional methods.
#[derive(Clone, Debug)]
struct Own<E>(E);

impl<E: Emissions> Emissions for Own<E> {
    fn count(&self) -> usize {
        self.0.count()
    }

    fn dimensions(&self) -> usize {
        self.0.dimensions()
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        self.0.score(frames, out);
    }
}

impl<E: Trainable> Trainable for Own<E> {
    type Accumulator = E::Accumulator;

    fn accumulator(&self) -> E::Accumulator {
        self.0.accumulator()
    }

    fn accumulate(&self, sums: &mut E::Accumulator, frames: Frames<'_>, weights: &[f64]) {
        self.0.accumulate(sums, frames, weights);
    }

    fn merge(&self, sums: &mut E::Accumulator, other: E::Accumulator) -> Result<()> {
        self.0.merge(sums, other)
    }

    fn update(&mut self, sums: &E::Accumulator, options: &Update) -> Result<UpdateReport> {
        self.0.update(sums, options)
    }
}

impl<E: Parameters> Parameters for Own<E> {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        self.0.map_parameters(map).map(Self)
    }
}

fn pair(members: [Distribution; 2]) -> Univariate {
    Univariate::from_distributions(members).unwrap()
}

/// `Own` has no expected log-likelihood, so its standard errors come from differences of the
/// likelihood itself.
#[track_caller]
fn assert_errors_agree<D, E>(
    truth: &Model<D, E>,
    frames: &DMatrix<f64>,
    given: impl Fn(&D) -> Model<D, Own<E>>,
) where
    D: Dynamics,
    E: Trainable + Parameters + Clone + Send,
{
    let logs = |estimates: Vec<Estimate>| {
        Vec::from_iter(
            estimates
                .iter()
                .filter_map(|one| Some(one.standard_error?.ln())),
        )
    };
    let fast = logs(truth.standard_errors([frames]).unwrap());
    assert!(fast.len() >= 6);
    assert_all_close(
        &fast,
        &logs(given(truth.dynamics()).standard_errors([frames]).unwrap()),
        1e-3,
    );
}

#[test]
fn standard_errors_by_the_gradient_equal_those_by_the_likelihood() {
    fn check<E: Trainable + Sample + Parameters + Clone + Send>(truth: E) {
        let truth = Hmm::new(sticky(), truth).unwrap();
        let frames = truth.sample(500, 0).unwrap().0;
        let fitted = truth.fit([&frames], &from_here()).unwrap().model;
        let own = |topology: &Topology| {
            Hmm::new(topology.clone(), Own(fitted.emissions().clone())).unwrap()
        };
        assert_errors_agree(&fitted, &frames, own);
    }
    let levels = [1.0, 4.0];
    let factors: [Factor; 5] = [
        poisson(levels).into(),
        pair(levels.map(|mean| Distribution::NegativeBinomial { mean, size: 1.5 })).into(),
        pair(levels.map(|mean| Distribution::ZeroInflatedGamma {
            zero_mass: 0.2,
            mean,
            shape: 2.0,
        }))
        .into(),
        pair(levels.map(|x| Distribution::VonMises {
            mean: x / 4.0,
            concentration: x,
        }))
        .into(),
        Categorical::new(&[[0.6, 0.3, 0.1], [0.2, 0.3, 0.5]])
            .unwrap()
            .into(),
    ];
    check(Product::new(factors).unwrap());
    check(
        Mixtures::new(
            unit_gaussians(&[0.0, 4.0, 7.0, 11.0]),
            vec![vec![0.5; 2]; 2],
        )
        .unwrap(),
    );
    let noise = FullGaussians::try_from(&unit_gaussians(&[0.0, 2.0])).unwrap();
    check(Factor::from(noise.clone()));
    let regression = Regression::new(noise, vec![row(&[0.5]), row(&[-0.3])]).unwrap();
    check(Factor::from(regression.into_autoregressive().unwrap()));

    let rule = Transitions::logistic(2, 1)
        .unwrap()
        .with_coefficients(0, 1, &[-2.0, 1.0])
        .unwrap();
    let truth = VaryingHmm::new(rule, unit_gaussians(&[0.0, 3.0])).unwrap();
    let covariates = frames::from_values((0..600).map(|t| f64::from(t).sin()));
    let frames = truth.sample(&covariates, 0).unwrap().0;
    let fitted = truth.fit([&frames], &from_here()).unwrap().model;
    assert_errors_agree(&fitted, &frames, |_| {
        let own = VaryingHmm::new(
            fitted.transitions().clone(),
            Own(fitted.emissions().clone()),
        );
        own.unwrap()
            .with_initial(fitted.initial_probabilities())
            .unwrap()
    });
}

#[test]
fn there_are_no_standard_errors_away_from_the_maximum() {
    let errors = |rate: f64| {
        let emissions = poisson([rate]);
        Hmm::ergodic(emissions)
            .unwrap()
            .standard_errors([&row(&[8.0, 9.0, 10.0])])
    };
    assert_eq!(errors(1.0), Err(Error::NotAtMaximum));
    assert_eq!(errors(30.0), Err(Error::NotAtMaximum));
    assert_close(
        errors(9.0).unwrap()[0].standard_error.unwrap(),
        3f64.sqrt(),
        1e-4,
    );
}

#[test]
fn emissions_of_ones_own_join_a_product() {
    let counts = poisson([1.0, 5.0]);
    let levels = unit_gaussians(&[0.0, 2.0]);
    let ours = Product::new([Factor::from(counts.clone()), levels.clone().into()]).unwrap();
    let ours = Hmm::new(sticky(), ours.with_missing([1]).unwrap()).unwrap();
    let mut frames = ours.sample(200, 0).unwrap().0;
    frames[(1, 7)] = f64::NAN;
    let theirs = Product::new([counts])
        .unwrap()
        .with(Own(levels))
        .unwrap()
        .with_missing([1]);
    let theirs = Hmm::new(sticky(), theirs.unwrap()).unwrap();
    assert_eq!(
        theirs
            .fit([&frames], &from_here())
            .unwrap()
            .model
            .parameters(),
        ours.fit([&frames], &from_here())
            .unwrap()
            .model
            .parameters()
    );
}

#[test]
fn a_huge_score_that_the_graph_forces_costs_the_other_frames_nothing() {
    let topology = Topology::from_rows(&[1.0, 0.0], &[[0.5; 2]; 2]).unwrap();
    for huge in [-1e17, -1e150] {
        let scores = DMatrix::from_column_slice(2, 2, &[huge, 0.0, -5.0, 0.0]);
        let ranked = topology.best_paths(&scores, 2).unwrap();
        assert_eq!(ranked[1].states, states(&[0, 0]));
        for path in [
            topology.viterbi(&scores).unwrap(),
            topology.viterbi_batch(&[&scores]).unwrap().remove(0),
            textbook::viterbi(&topology, &scores).unwrap(),
            ranked[0].clone(),
        ] {
            assert_eq!((path.states, path.log_probability), (states(&[0, 1]), huge));
        }
    }
    let varying = VaryingHmm::new(
        Transitions::logistic(2, 0).unwrap(),
        unit_gaussians(&[0.0, 3.0]),
    );
    let varying = varying.unwrap().with_initial(&[1.0, 0.0]).unwrap();
    assert_eq!(
        varying.viterbi(&row(&[1e9, 3.0])).unwrap().states,
        states(&[0, 1])
    );
}

#[test]
fn zero_and_tiny_arcs_keep_the_plain_kernel_and_lose_nothing() {
    for (seed, count) in (0..60).zip([2, 3, 4, 7, 20].into_iter().cycle()) {
        let rng = &mut rng(seed);
        let mut rows = vec![vec![1.0 / count as f64; count]; count];
        rows[0][1] += std::mem::replace(&mut rows[0][0], [0.0, 1e-100][seed as usize % 2]);
        let topology = Topology::from_rows(&vec![1.0 / count as f64; count], &rows).unwrap();
        assert_eq!(topology.kernel(), Kernel::CheckedPlain);
        // Two frames ask for the forbidden stay, some mildly and some by hundreds of nats.
        let mut scores = random_scores(rng, &topology, 600, 8.0);
        let at = rng.random_range(0..599);
        scores
            .view_mut((0, at), (1, 2))
            .add_scalar_mut(5.0 * seed as f64);
        let (found, expected) = (
            topology.posteriors(&scores).unwrap(),
            textbook::posteriors(&topology, &scores).unwrap(),
        );
        assert_close(found.log_likelihood, expected.log_likelihood, 1e-13);
        assert_close(
            topology.log_likelihood(&scores).unwrap(),
            expected.log_likelihood,
            1e-13,
        );
        assert_all_close(found.states.as_slice(), expected.states.as_slice(), 1e-10);
        assert_all_close(&found.arc_counts, &expected.arc_counts, 1e-10);
    }
}

/// Logistic transitions with no slopes, and the plain model that equals them.
fn twins(count: usize, spread: f64) -> (VaryingHmm<DiagonalGaussians>, Hmm<DiagonalGaussians>) {
    let (rng, mut rule) = (
        &mut rng(count as u64),
        Transitions::logistic(count, 0).unwrap(),
    );
    for (from, to) in (0..count * count)
        .map(|cell| (cell / count, cell % count))
        .filter(|cell| cell.0 != cell.1)
    {
        rule = rule
            .with_coefficients(from, to, &[spread * rng.random_range(-1.0..0.2)])
            .unwrap();
    }
    let rows = rule.matrix(&[]).unwrap().transpose();
    let rows = Vec::from_iter(rows.as_slice().chunks(count));
    let topology = Topology::from_rows(&vec![1.0 / count as f64; count], &rows).unwrap();
    let emissions = unit_gaussians(&Vec::from_iter((0..count).map(|state| state as f64)));
    (
        VaryingHmm::new(rule, emissions.clone()).unwrap(),
        Hmm::new(topology, emissions).unwrap(),
    )
}

#[test]
fn varying_transitions_that_do_not_vary_give_what_a_topology_gives() {
    for (count, spread) in [
        (2, 3.0),
        (3, 3.0),
        (4, 300.0),
        (4, 3.0),
        (9, 3.0),
        (9, 300.0),
    ] {
        let (varying, plain) = twins(count, spread);
        let frames = twins(count, 1.0).1.sample(700, 0).unwrap().0;
        let (found, expected) = (
            varying.posteriors(&frames).unwrap(),
            plain.posteriors(&frames).unwrap(),
        );
        assert_close(found.log_likelihood, expected.log_likelihood, 1e-12);
        assert_all_close(found.states.as_slice(), expected.states.as_slice(), 1e-10);
        assert_all_close(&found.arc_counts, &expected.arc_counts, 1e-10);
        let ranked = varying.best_paths(&frames, 5).unwrap();
        assert_eq!(ranked.len(), 5);
        assert_eq!(ranked[0].arcs, varying.viterbi(&frames).unwrap().arcs);
        for (found, expected) in ranked.iter().zip(plain.best_paths(&frames, 5).unwrap()) {
            assert_eq!(
                (&found.states, &found.arcs),
                (&expected.states, &expected.arcs)
            );
            assert_close(found.log_probability, expected.log_probability, 1e-12);
        }

        // The filter outlives its model.
        let mut filter = twins(count, spread).0.filter().unwrap();
        [0..1, 1..1, 1..700]
            .into_iter()
            .for_each(|t| filter.push(frames.columns(t.start, t.len())).unwrap());
        assert_close(filter.log_likelihood(), expected.log_likelihood, 1e-12);
        assert_all_close(
            &filter.probabilities(),
            expected.states.column(699).as_slice(),
            1e-10,
        );
    }
}

#[test]
fn labels_train_varying_transitions() {
    let mut model = twins(2, 1.0).0;
    let frames = row(&[5.0, 7.0, 6.0, 1.0, 2.0, 6.0]);
    let labelled = Sequence::labelled(&frames, &states(&[0, 0, 0, 1, 1, 0]));
    let training = Training {
        tolerance: 1e-13,
        ..Training::default()
    };
    model.train([labelled], &training).unwrap();
    assert_all_close(model.emissions().means().as_slice(), &[6.0, 1.5], 1e-12);
    assert_close(
        model.transitions().matrix(&[]).unwrap()[(0, 1)],
        1.0 / 3.0,
        1e-6,
    );
    let unknown = Sequence::new(&frames).label(0..1, [StateId::new(2)]);
    assert!(model.train([unknown], &training).is_err());
}
