//! The textbook HSMM: its durations, and what is asked of a fitted one.

use approx::assert_relative_eq;
use birdsong_duration::{
    Censoring, Duration, Family, Hsmm, Node, SegmentModel, Sigma, Training, Visit, textbook,
};
use birdsong_hmm::{
    DiagonalGaussians, Distribution, Emissions, Fitting, Hmm, Parameters, Topology, frames,
};
use nalgebra::DMatrix;

use crate::censoring::{free, levels};

#[test]
fn parametric_durations_have_the_pmfs_of_scipy() {
    #[rustfmt::skip]
    let table = [
        (Distribution::Poisson { rate: 10.0 }, [4.5399929762e-05, 6.3055458003e-02, 1.5377671421e-09]),
        (Distribution::NegativeBinomial { mean: 6.0, size: 1.5 }, [8.9442719100e-02, 6.8760700277e-02, 3.0167730086e-04]),
        (Distribution::Gamma { mean: 8.0, shape: 2.5 }, [1.3169986816e-02, 8.9161000710e-02, 1.7348665533e-04]),
        (Distribution::LogNormal { log_mean: 2.0, log_sigma: 0.6 }, [4.2906033320e-04, 9.9813821848e-02, 7.1301894007e-04]),
    ];
    for (distribution, expected) in table {
        let duration = Duration::parametric(distribution).unwrap();
        let found = [1, 7, 35].map(|frames| duration.pmf(frames));
        assert_relative_eq!(
            &found[..],
            &expected[..],
            epsilon = 0.0,
            max_relative = 1e-9
        );
        assert!(duration.pmf(0) == 0.0 && duration.pmf(duration.states() + 50) > 0.0);
    }
    assert!(Duration::parametric(Distribution::Bernoulli { probability: 0.5 }).is_err());
    assert!(Duration::negative_binomial(10.0, Sigma(2.0)).is_err());
    assert!(Duration::poisson(1e6).is_err());
}

#[test]
fn durations_have_the_mean_and_the_spread_asked_for() {
    for (mean, sigma) in [
        (10.0, 15.0),
        (10.0, 6.0),
        (3.0, 2.0),
        (40.0, 7.0),
        (1.5, 1.0),
    ] {
        for duration in [
            Duration::nearest(Family::Ferguson, mean, Sigma(sigma)),
            Duration::negative_binomial(mean, Sigma(sigma)),
            Duration::gamma(mean, Sigma(sigma)),
            Duration::log_normal(mean, Sigma(sigma)),
        ] {
            let duration = duration.unwrap();
            assert_relative_eq!(duration.mean(), mean, max_relative = 1e-5);
            assert_relative_eq!(duration.sigma(), sigma, max_relative = 0.02);
        }
    }
    for mean in [1.0, 2.3, 10.0] {
        assert_relative_eq!(
            Duration::nearest(Family::Ferguson, mean, Sigma(0.0))
                .unwrap()
                .mean(),
            mean,
            epsilon = 1e-6
        );
    }
}

fn alternating() -> Hsmm<DiagonalGaussians> {
    let durations = [Duration::poisson(4.0), Duration::csdm(9.0, Sigma(3.0))];
    Hsmm::new(
        SegmentModel::ergodic(durations.map(Result::unwrap)).unwrap(),
        levels(&[0.0, 2.0], 1.0),
    )
    .unwrap()
}

#[test]
fn with_self_loops_it_is_a_plain_hmm() {
    let rows = [[0.75, 0.25], [0.1, 0.9]];
    let hmm = Hmm::new(
        Topology::from_rows(&[0.3, 0.7], &rows).unwrap(),
        levels(&[0.0, 2.0], 1.0),
    )
    .unwrap();
    let durations = [4.0, 10.0].map(|mean| Duration::self_loop(mean).unwrap());
    let model = SegmentModel::from_rows(&[0.3, 0.7], &[[0.0, 1.0], [1.0, 0.0]], durations).unwrap();
    assert_eq!(
        model.transition_matrix().unwrap().as_slice(),
        [0.0, 1.0, 1.0, 0.0]
    );
    let shares = hmm.topology().stationary_distribution().unwrap();
    assert_relative_eq!(
        &model.stationary_distribution().unwrap()[..],
        &shares[..],
        epsilon = 1e-14
    );
    let (hsmm, frames) = (
        Hsmm::new(model, hmm.emissions().clone()).unwrap(),
        hmm.sample(40, 0).unwrap().0,
    );
    assert_relative_eq!(
        hsmm.log_likelihood(&frames).unwrap(),
        hmm.log_likelihood(&frames).unwrap(),
        epsilon = 1e-11
    );
    assert_relative_eq!(
        hsmm.forecast(&frames, 3).unwrap().states,
        hmm.forecast(&frames, 3).unwrap().states,
        epsilon = 1e-12
    );
    let (ours, theirs) = (
        hsmm.pseudo_residuals(&frames, 0).unwrap(),
        hmm.pseudo_residuals(&frames, 0).unwrap(),
    );
    ours.iter()
        .zip(theirs)
        .for_each(|(a, b)| assert_relative_eq!(a.unwrap(), b.unwrap(), epsilon = 1e-10));
    assert_eq!(hsmm.parameter_count(), hmm.parameter_count());
}

#[test]
fn a_forecast_is_the_posterior_of_frames_that_say_nothing() {
    let hsmm = alternating();
    let frames = hsmm.sample(15, 0).unwrap().0;
    let scores = hsmm
        .emissions()
        .log_likelihoods(&frames)
        .unwrap()
        .resize_horizontally(21, 0.0);
    let expected = hsmm.segment_model().posteriors(&scores).unwrap().occupancy;
    assert_relative_eq!(
        hsmm.forecast(&frames, 6).unwrap().states,
        expected.columns(15, 6).into(),
        epsilon = 1e-10
    );
}

#[test]
fn drawn_paths_agree_with_the_posteriors() {
    let (model, emissions) = alternating().into_parts();
    let model = SegmentModel::from_rows(
        &[0.5, 0.5],
        &[[0.4, 0.6], [1.0, 0.0]],
        model.segments().iter().map(|s| s.duration.clone()),
    )
    .unwrap();
    for (first, last) in [(false, true), (true, true), (false, false)] {
        let hsmm = Hsmm::new(
            model.with_censoring(Censoring { first, last }).unwrap(),
            emissions.clone(),
        )
        .unwrap();
        let frames = hsmm.sample(20, 1).unwrap().0;
        let (mut occupancy, mut visits) = (DMatrix::zeros(2, 20), [0.0; 2]);
        for Visit {
            segment,
            start,
            end,
        } in hsmm.sample_paths(&frames, 2000, 0).unwrap().concat()
        {
            (start..end).for_each(|frame| occupancy[(segment, frame as usize)] += 1.0 / 2000.0);
            visits[segment] += 1.0 / 2000.0;
        }
        let expected = hsmm.posteriors(&frames).unwrap();
        assert_relative_eq!(occupancy, expected.occupancy, epsilon = 0.04);
        assert_relative_eq!(&visits[..], &expected.visits[..], epsilon = 0.07);
    }
}

#[test]
fn an_iteration_equals_the_textbook() {
    let flat = Duration::ferguson(&[0.0, 1.0, 1.0, 1.0, 1.0], 0.0).unwrap();
    let mut hsmm = Hsmm::new(
        SegmentModel::ergodic(vec![flat; 3]).unwrap(),
        levels(&[0.0, 1.0, 2.0], 1.0),
    )
    .unwrap();
    let sequences = [0, 1].map(|seed| hsmm.sample(20, seed).unwrap().0);
    let expected = textbook::baum_welch(&hsmm, &sequences).unwrap();
    hsmm.train(
        &sequences,
        &Training {
            max_iterations: 1,
            ..free()
        },
    )
    .unwrap();
    let values = |hsmm: &Hsmm<DiagonalGaussians>| -> Vec<f64> {
        hsmm.parameters()
            .unwrap()
            .into_iter()
            .map(|(_, value)| value)
            .collect()
    };
    assert_relative_eq!(&values(&hsmm)[..], &values(&expected)[..], epsilon = 1e-9);
}

#[test]
fn the_textbook_trains_a_model_with_an_impossible_arc() {
    let mut builder = SegmentModel::builder();
    let flat = Duration::ferguson(&[0.0, 1.0, 1.0], 0.0).unwrap();
    let [low, high] = [0, 1].map(|emission| builder.segment(emission, flat.clone()));
    builder
        .arc(Node::Start, high, 0.0)
        .arc(Node::Start, low, 1.0);
    builder
        .arc(low, high, 1.0)
        .arc(high, low, 0.5)
        .arc(high, Node::End, 0.5);
    let hsmm = Hsmm::new(builder.build().unwrap(), levels(&[0.0, 30.0], 1.0)).unwrap();
    // The high segment is left three times, and the last of them is for the end.
    let frames = DMatrix::from_row_slice(1, 6, &[0.0, 30.0, 1.0, 31.0, -1.0, 29.0]);
    let trained = textbook::baum_welch(&hsmm, [&frames]).unwrap();
    let arcs = trained.segment_model().arcs().iter();
    let found = Vec::from_iter(arcs.map(|arc| arc.probability));
    assert_relative_eq!(
        &found[..],
        &[0.0, 1.0, 1.0, 2.0 / 3.0, 1.0 / 3.0][..],
        epsilon = 1e-12
    );
}

#[test]
fn fitting_finds_the_durations_and_their_standard_errors() {
    let model = |means: [f64; 2]| {
        SegmentModel::ergodic(means.map(|mean| Duration::poisson(mean).unwrap())).unwrap()
    };
    let (frames, visits) = Hsmm::new(model([5.0, 40.0]), levels(&[0.0, 30.0], 1.0))
        .unwrap()
        .sample(2000, 0)
        .unwrap();
    let start = Hsmm::new(
        model([2.0, 2.0]),
        DiagonalGaussians::standard(1, 2).unwrap(),
    )
    .unwrap();
    let fit = start
        .fit(
            [&frames],
            &Fitting {
                starts: 4,
                ..Fitting::default()
            },
        )
        .unwrap();
    assert_eq!(fit.parameter_count, 7);
    // The segments are plain to see, and the sequence ends in the long one.
    assert_eq!(visits[visits.len() - 1].segment, 1);
    let lengths = visits
        .iter()
        .filter(|visit| visit.segment == 0)
        .map(|visit| (visit.end - visit.start) as f64);
    let lengths = frames::from_values(lengths);
    let name = format!(
        "duration[{}].rate",
        fit.model.emissions().means().transpose().column(0).imin()
    );
    let estimates = fit.model.standard_errors([&frames]).unwrap();
    let rate = estimates
        .iter()
        .find(|estimate| estimate.name == name)
        .unwrap();
    assert_relative_eq!(rate.value, lengths.mean() - 1.0, epsilon = 1e-5);
    assert_relative_eq!(
        rate.standard_error.unwrap(),
        (rate.value / lengths.len() as f64).sqrt(),
        max_relative = 1e-3
    );
}

#[test]
fn the_prior_stays_where_training_began() {
    let uniform = Duration::ferguson(&[0.0, 1.0, 1.0, 1.0, 1.0], 0.0).unwrap();
    let mut hsmm = Hsmm::new(
        SegmentModel::chain([(0, uniform)]).unwrap(),
        levels(&[0.0], 1.0),
    )
    .unwrap();
    let calls = [2, 2, 3].map(|length| frames::from_values(0..length));
    hsmm.train(
        &calls,
        &Training {
            relevance: 4.0,
            ..free()
        },
    )
    .unwrap();
    let pmf: Vec<f64> = hsmm.segment_model().segments()[0]
        .duration
        .pmf_iter()
        .take(5)
        .collect();
    assert_relative_eq!(
        &pmf[..],
        &[0.0, 1.0, 3.0, 2.0, 1.0].map(|count| count / 7.0)[..],
        epsilon = 1e-12
    );
}

#[test]
fn viterbi_recovers_from_an_outlier() {
    let hsmm = alternating();
    let mut frames = hsmm.sample(60, 0).unwrap().0;
    let mut visits = |outlier: f64| {
        frames[10] = outlier;
        hsmm.viterbi(&frames).unwrap().visits
    };
    assert_eq!(visits(1e9), visits(100.0));
}
