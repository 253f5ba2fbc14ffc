//! Each kind of emission against its formula.

use std::f64::consts::TAU;

use birdsong_hmm::nalgebra::{DMatrix, DVector};
use birdsong_hmm::textbook::log_add;
use birdsong_hmm::*;
use rand::RngExt;

use crate::support::*;

fn uniform(rng: &mut Rng, rows: usize, columns: usize) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns, |_, _| rng.random_range(0.2..3.0))
}

fn updated<E: Trainable>(
    mut emissions: E,
    frames: &DMatrix<f64>,
    weights: &DMatrix<f64>,
    options: &Update,
) -> E {
    let mut accumulator = emissions.accumulator();
    emissions.accumulate(&mut accumulator, frames.as_view(), weights.as_slice());
    emissions.update(&accumulator, options).unwrap();
    emissions
}

fn by_formula(gaussians: &DiagonalGaussians, frames: Frames<'_>) -> DMatrix<f64> {
    let (means, variances) = (gaussians.means(), gaussians.variances());
    DMatrix::from_fn(means.ncols(), frames.ncols(), |g, t| {
        let term = |d| {
            (frames[(d, t)] - means[(d, g)]).powi(2) / variances[(d, g)]
                + (TAU * variances[(d, g)]).ln()
        };
        -0.5 * (0..means.nrows()).map(term).sum::<f64>()
    })
}

#[test]
fn diagonal_gaussians_of_every_size_equal_the_formula() {
    let rng = &mut rng(0);
    for (count, dimensions, length) in
        [(1, 1, 1), (7, 2, 3), (8, 13, 64), (9, 5, 67), (35, 40, 131)]
    {
        let (means, variances) = (
            uniform(rng, dimensions, count),
            uniform(rng, dimensions, count),
        );
        let larger = uniform(rng, dimensions + 2, length + 1);
        let frames = larger.view((1, 1), (dimensions, length));
        let gaussians = DiagonalGaussians::new(means, variances).unwrap();
        let expected = by_formula(&gaussians, frames);
        assert_all_close(
            gaussians.log_likelihoods(frames).unwrap().as_slice(),
            expected.as_slice(),
            1e-13,
        );
        let full = FullGaussians::try_from(&gaussians).unwrap();
        assert_all_close(
            full.log_likelihoods(frames).unwrap().as_slice(),
            expected.as_slice(),
            1e-13,
        );
    }
}

#[test]
fn a_full_gaussian_equals_the_bivariate_formula() {
    let covariance =
        |values: [f64; 4]| FullGaussians::new(DMatrix::zeros(2, 1), vec![square(values)]);
    let (x, y, rho) = (0.3f64, -1.2f64, 0.8f64);
    let expected = -(TAU * (1.0 - rho * rho).sqrt()).ln()
        - (x * x - 2.0 * rho * x * y + y * y) / (2.0 * (1.0 - rho * rho));
    let found = covariance([1.0, rho, rho, 1.0])
        .unwrap()
        .log_likelihoods(&DMatrix::from_vec(2, 1, vec![x, y]));
    assert_close(found.unwrap()[0], expected, 1e-14);
    for bad in [
        [1.0, 2.0, 2.0, 1.0],
        [1.0, 0.5, 0.1, 1.0],
        [f64::NAN, 0.0, 0.0, 1.0],
        [f64::INFINITY, 0.0, 0.0, 1.0],
        [0.0; 4],
    ] {
        assert_eq!(covariance(bad), Err(Error::Covariance(0)));
    }
}

#[test]
fn updates_give_the_weighted_moments_even_far_from_the_origin() {
    let rng = &mut rng(1);
    let (near, weights) = (uniform(rng, 3, 300), uniform(rng, 11, 300));
    let frames = near.add_scalar(1e8);
    let start = DiagonalGaussians::flat_start(11, [&frames]).unwrap();
    let full = updated(
        FullGaussians::try_from(&start).unwrap(),
        &frames,
        &weights,
        &Update::default(),
    );
    let diagonal = updated(start, &frames, &weights, &Update::default());
    for g in 0..11 {
        let shares: DVector<f64> = weights.row(g).transpose() / weights.row(g).sum();
        let mean = &near * &shares;
        let covariance =
            &near * DMatrix::from_diagonal(&shares) * near.transpose() - &mean * mean.transpose();
        for means in [diagonal.means(), full.means()] {
            assert_all_close(
                means.column(g).add_scalar(-1e8).as_slice(),
                mean.as_slice(),
                1e-7,
            );
        }
        assert_all_close(
            diagonal.variances().column(g).as_slice(),
            covariance.diagonal().as_slice(),
            1e-7,
        );
        assert_all_close(
            full.covariances()[g].as_slice(),
            covariance.as_slice(),
            1e-7,
        );
    }
}

#[test]
fn options_choose_what_changes() {
    let (frames, weights) = (row(&[1.0, 3.0]), DMatrix::repeat(2, 2, 1.0));
    let check = |options: Update, means: [f64; 2], variances: [f64; 2]| {
        let start = unit_gaussians(&[0.0, 2.0]);
        let full = updated(
            FullGaussians::try_from(&start).unwrap(),
            &frames,
            &weights,
            &options,
        );
        let diagonal = updated(start, &frames, &weights, &options);
        assert_all_close(diagonal.means().as_slice(), &means, 1e-14);
        assert_all_close(full.means().as_slice(), &means, 1e-14);
        assert_all_close(diagonal.variances().as_slice(), &variances, 1e-14);
        assert_all_close(
            &[full.covariances()[0][0], full.covariances()[1][0]],
            &variances,
            1e-14,
        );
    };
    check(Update::default(), [2.0, 2.0], [1.0, 1.0]);
    check(
        Update {
            means: false,
            ..Update::default()
        },
        [0.0, 2.0],
        [5.0, 1.0],
    );
    check(
        Update {
            frozen: vec![0],
            variance_floors: vec![1.5],
            ..Update::default()
        },
        [0.0, 2.0],
        [1.0, 1.5],
    );
    check(Update::adapt_means(6.0), [0.5, 2.0], [1.0, 1.0]);
    check(
        Update {
            relevance: 2.0,
            ..Update::default()
        },
        [1.0, 2.0],
        [2.0, 1.0],
    );
}

#[test]
fn mixtures_of_unequal_size_equal_the_weighted_sum() {
    let rng = &mut rng(2);
    let components =
        DiagonalGaussians::new(uniform(rng, 2, 14) * 30.0, uniform(rng, 2, 14)).unwrap();
    let frames = uniform(rng, 2, 300) * 30.0;
    let each = components.log_likelihoods(&frames).unwrap();
    let weights = vec![vec![1.0], vec![0.1; 10], vec![0.75, 0.0, 0.25]];
    let expected = DMatrix::from_fn(3, 300, |mixture, t| {
        let terms = weights[mixture].iter().zip([0, 1, 11][mixture]..);
        terms
            .map(|(weight, component)| f64::ln(*weight) + each[(component, t)])
            .reduce(log_add)
            .unwrap()
    });
    let mixtures = Mixtures::new(components, weights).unwrap();
    assert_all_close(
        mixtures.log_likelihoods(&frames).unwrap().as_slice(),
        expected.as_slice(),
        1e-13,
    );
}

#[test]
fn any_number_of_gaussians_score_any_number_of_frames_with_or_without_gaps() {
    for (count, frames) in
        (1..=17).flat_map(|count| [1, 4, 7, 64, 70].map(|frames| (count, frames)))
    {
        let value = |row: usize, column: usize| ((7 * row + 3 * column) as f64).sin();
        let variances = DMatrix::from_fn(2, count, |row, column| 2.0 + value(column, row));
        let gaussians =
            DiagonalGaussians::new(DMatrix::from_fn(2, count, value), variances).unwrap();
        let taller = DMatrix::from_fn(3, frames, value);
        let packed = taller.rows(1, 2).into_owned();
        let expected = by_formula(&gaussians, packed.as_view());
        for frames in [packed.as_view(), taller.rows(1, 2)] {
            let found = gaussians.log_likelihoods(frames).unwrap();
            assert_all_close(found.as_slice(), expected.as_slice(), 1e-14);
        }
    }
}

#[test]
fn a_regression_equals_scipy_and_least_squares() {
    let noise = FullGaussians::new(
        row(&[1.0, 0.0]).transpose(),
        vec![square([2.0, 0.6, 0.6, 1.0])],
    )
    .unwrap();
    let regression = Regression::new(noise, vec![square([2.0, -1.0, 0.0, 0.5])]).unwrap();
    let frame = frames::from_rows([[0.3, 1.1, 0.5, 3.0]]).unwrap();
    assert_close(
        regression.log_likelihoods(&frame).unwrap()[0],
        -2.888273967815204,
        1e-13,
    );
    let sampled = Hmm::ergodic(regression).unwrap().sample(3, 0);
    assert!(matches!(sampled, Err(Error::Unsupported(_))));

    // A predictor far from zero, a copy of it and a constant: only the sum of two slopes is known.
    let points = [(1.0, 0.0), (2.0, 1.0), (4.0, 2.0), (5.0, 3.0)];
    let frames = frames::from_rows(points.map(|(y, x)| [y, 1e9 + x, 1e9 + x, 7.0])).unwrap();
    let line = trained(Regression::standard(1, 3, 1).unwrap(), &frames, 0.0);
    assert_all_close(
        &[line.slopes()[0].sum(), line.covariances()[0][0]],
        &[1.4, 0.05],
        1e-6,
    );
}

#[test]
fn a_product_adds_its_factors_and_skips_what_is_declared_missing() {
    let counts = poisson([2.0]);
    let place = FullGaussians::standard(2, 1).unwrap();
    let product = Product::new([Factor::from(counts.clone()), place.clone().into()]).unwrap();
    let nan = f64::NAN;
    let frames =
        frames::from_rows([[3.0, 1.0, 2.0], [nan, 3.0, 0.0], [5.0, nan, nan], [nan; 3]]).unwrap();
    let refusal = |product: &Product, frames: &DMatrix<f64>| match product.log_likelihoods(frames) {
        Err(Error::BadFrame { frame, row, .. }) => (frame, row),
        other => panic!("{other:?}"),
    };
    assert_eq!(refusal(&product, &frames), (1, 0));
    let product = product.with_missing([0]).unwrap();
    assert_eq!(refusal(&product, &frames), (2, 1));
    let product = product.with_missing([1]).unwrap();
    assert_eq!(
        refusal(
            &product,
            &frames::from_rows([[nan; 3], [1.0, 0.0, nan]]).unwrap()
        ),
        (1, 2)
    );

    let count = counts.log_likelihoods(&row(&[3.0, 5.0])).unwrap();
    let near = place.log_likelihoods(frames.view((1, 0), (2, 2))).unwrap();
    let found = product.log_likelihoods(&frames).unwrap();
    assert_eq!(
        found.as_slice(),
        [count[0] + near[0], near[1], count[1], 0.0]
    );
    let product = trained(product, &frames, 0.0);
    let [Factor::Univariate(counts), Factor::FullGaussians(place)] = product.factors() else {
        panic!("the factors changed kind");
    };
    assert_eq!(
        (counts.means()[0], place.means().as_slice()),
        (4.0, &[2.0, 1.0][..])
    );
}
