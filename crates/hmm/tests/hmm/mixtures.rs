//! K-means, and Gaussian mixtures on their own.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::textbook::log_add;
use birdsong_hmm::{
    Codebook, Emissions, Error, GaussianMixtures, Gmm, GmmStart, GmmTraining, Hmm, KMeans, Stop,
    Topology, Update,
};
use rand::RngExt;

use crate::support::*;

fn truth() -> Gmm {
    let means = DMatrix::from_vec(2, 3, vec![-6.0, 5.0, 0.0, 0.0, 7.0, -4.0]);
    Gmm::new(
        vec![0.2, 0.5, 0.3],
        means,
        DMatrix::from_vec(2, 3, vec![1.0, 0.5, 2.0, 1.0, 0.3, 1.5]),
    )
    .unwrap()
}

fn draw(gmm: &Gmm, frames: usize) -> DMatrix<f64> {
    let hmm = Hmm::new(
        Topology::ergodic([0]).unwrap(),
        GaussianMixtures::from_gmms([gmm]).unwrap(),
    )
    .unwrap();
    hmm.sample(frames, 5).unwrap().0
}

#[test]
fn a_mixture_is_recovered_from_its_samples() {
    let (truth, frames) = (truth(), draw(&truth(), 9000));
    for start in [GmmStart::KMeans, GmmStart::Splitting] {
        let (gmm, report) = GmmTraining {
            start,
            ..GmmTraining::new(3)
        }
        .fit_with_progress(&frames, |_, _| ())
        .unwrap();
        assert_eq!(report.stop, Stop::Converged);
        assert_never_falls(&report);
        assert_close(
            *report.log_likelihoods.last().unwrap(),
            gmm.log_likelihood(&frames).unwrap(),
            1e-12,
        );
        let matches = Codebook::new(gmm.means().clone())
            .unwrap()
            .assign(truth.means())
            .unwrap();
        assert_all_close(
            gmm.means().select_columns(&matches).as_slice(),
            truth.means().as_slice(),
            0.06,
        );
        assert_all_close(
            gmm.variances().select_columns(&matches).as_slice(),
            truth.variances().as_slice(),
            0.1,
        );
        assert_all_close(
            &matches
                .iter()
                .map(|&m| gmm.weights()[m])
                .collect::<Vec<_>>(),
            truth.weights(),
            0.02,
        );
    }
}

#[test]
fn fitting_does_not_depend_on_the_number_of_threads() {
    let frames = draw(&truth(), 20_000);
    let fit = || {
        GmmTraining {
            max_iterations: 2,
            ..GmmTraining::new(5)
        }
        .fit(&frames)
        .unwrap()
    };
    assert_eq!(with_threads(1, fit), with_threads(3, fit));
}

#[test]
fn component_scores_add_up_to_the_mixture() {
    let (gmm, frames) = (truth(), draw(&truth(), 50));
    let components = gmm.component_log_likelihoods(&frames).unwrap();
    let sums: Vec<f64> = components
        .column_iter()
        .map(|scores| scores.iter().copied().reduce(log_add).unwrap())
        .collect();
    assert_all_close(&gmm.log_likelihoods(&frames).unwrap(), &sums, 1e-13);
    assert_close(
        gmm.component_log_likelihood(2, frames.column(7).as_slice()),
        components[(2, 7)],
        1e-13,
    );
}

#[test]
fn map_adaptation_follows_reynolds() {
    let background = Gmm::new(vec![0.5, 0.5], row(&[0.0, 100.0]), row(&[1.0, 1.0])).unwrap();
    let frames = row(&[1.0, 2.0, 2.0, 3.0]);
    // Four frames against a relevance of 12 move the first component a quarter of the way.
    let adapted = background
        .adapted(&frames, &Update::adapt_means_and_weights(12.0))
        .unwrap();
    assert_all_close(adapted.means().as_slice(), &[0.5, 100.0], 1e-14);
    assert_all_close(adapted.weights(), &[0.625 / 1.125, 0.5 / 1.125], 1e-14);
    assert_eq!(adapted.variances(), background.variances());
    assert_eq!(
        background
            .adapted(&frames, &Update::adapt_means(12.0))
            .unwrap()
            .weights(),
        [0.5, 0.5]
    );
}

#[test]
fn splitting_keeps_the_mean_and_halves_the_heaviest() {
    let split = GaussianMixtures::from_gmms([&truth(), &truth()])
        .unwrap()
        .split(5, 0)
        .unwrap();
    assert_eq!(
        (split.count(), split.weights()[1].as_slice()),
        (2, &[0.2, 0.25, 0.15, 0.25, 0.15][..])
    );
    let mean = split.components().means().columns(5, 5) * row(&split.weights()[1]).transpose();
    assert_all_close(mean.as_slice(), &[0.9, -0.2], 1e-14);
}

#[test]
fn kmeans_finds_separate_clusters_for_any_seed() {
    let rng = &mut rng(0);
    let frames = DMatrix::from_fn(2, 2000, |d, t| {
        10.0 * [t % 5, t % 20 / 5][d] as f64 + rng.random_range(-1.0..1.0)
    });
    for seed in 0..5 {
        let codebook = KMeans {
            seed,
            ..KMeans::new(20)
        }
        .fit(&frames)
        .unwrap();
        let mut codes = codebook.assign(&frames).unwrap();
        assert!((20..2000).all(|t| codes[t] == codes[t - 20]));
        codes.sort_unstable();
        codes.dedup();
        assert_eq!(codes.len(), 20);
    }
}

#[test]
fn a_codebook_assigns_the_nearest_centre() {
    let frames = draw(&truth(), 500) * 1e-9;
    let codebook = KMeans::new(19).fit(&frames).unwrap();
    for (frame, code) in frames.column_iter().zip(codebook.assign(&frames).unwrap()) {
        let distances: Vec<f64> = codebook
            .centres()
            .column_iter()
            .map(|centre| (centre - frame).norm())
            .collect();
        assert!(
            distances
                .iter()
                .all(|&distance| distance >= distances[code])
        );
    }
}

#[test]
fn identical_or_too_few_frames_do_no_harm() {
    let frames = DMatrix::repeat(3, 40, 0.1);
    for start in [GmmStart::KMeans, GmmStart::Splitting] {
        let gmm = GmmTraining {
            start,
            ..GmmTraining::new(4)
        }
        .fit(&frames)
        .unwrap();
        assert!(
            gmm.log_likelihood(&frames.add_scalar(1.0))
                .unwrap()
                .is_finite()
        );
    }
    assert!(matches!(
        GmmTraining::new(41).fit(&frames),
        Err(Error::OutOfRange { .. })
    ));
    assert!(matches!(
        KMeans::new(41).fit(&frames),
        Err(Error::OutOfRange { .. })
    ));
    assert_eq!(
        KMeans::new(1).fit(&DMatrix::zeros(3, 0)),
        Err(Error::Empty("frames"))
    );
    assert_eq!(
        GmmTraining::new(1).fit(&DMatrix::zeros(0, 3)),
        Err(Error::Empty("dimensions"))
    );
}

#[test]
fn a_mixture_of_regressions_is_missing_where_a_predictor_is() {
    use birdsong_hmm::{Family, Mixtures, Product, Regression, Univariate, frames};
    let lines = Mixtures::new(Regression::standard(1, 1, 2).unwrap(), vec![vec![0.5; 2]]).unwrap();
    let counts = Product::new([Univariate::new(Family::Poisson, 1).unwrap()]).unwrap();
    let both = counts.with(lines).unwrap().with_missing([1]).unwrap();
    let frame = frames::from_rows([[0.0, 3.0, f64::NAN]]).unwrap();
    assert_eq!(both.log_likelihoods(&frame).unwrap().as_slice(), [-1.0]);
}
