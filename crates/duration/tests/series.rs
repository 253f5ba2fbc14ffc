//! Published fits of five data sets, through the public API.
//!
//! The data is not in the repository. Run these with `.ci/checks/series`, or set `SERIES` to its
//! folder and pass `--ignored`.

use approx::assert_relative_eq;
use birdsong_duration::{Duration, Hsmm, SegmentModel};
use birdsong_hmm::*;
use nalgebra::DMatrix;

/// The rows of a table, with NaN for an empty cell.
fn table(name: &str) -> Vec<Vec<f64>> {
    let folder = std::env::var("SERIES").expect("SERIES must name the folder of the data");
    let text = std::fs::read_to_string(format!("{folder}/{name}.csv")).unwrap();
    let cell = |cell: &str| {
        if cell.is_empty() {
            f64::NAN
        } else {
            cell.parse().unwrap()
        }
    };
    text.lines()
        .skip(1)
        .map(|line| line.split(',').map(cell).collect())
        .collect()
}

/// A sequence for each value of the first column.
fn sequences(name: &str) -> Vec<DMatrix<f64>> {
    let sequence = |rows: &[Vec<f64>]| frames::from_rows(rows.iter().map(|row| &row[1..])).unwrap();
    table(name)
        .chunk_by(|a, b| a[0] == b[0])
        .map(sequence)
        .collect()
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}

#[test]
#[ignore = "needs the data"]
fn earthquakes() {
    let counts = frames::from_values(table("earthquakes").iter().map(|row| row[1]));
    for (states, expected) in [(2, -341.8787), (3, -328.5275)] {
        let model = Hmm::ergodic(Univariate::new(Family::Poisson, states).unwrap()).unwrap();
        for seed in 0..10 {
            let fit = model
                .fit(
                    [&counts],
                    &Fitting {
                        seed,
                        ..Fitting::default()
                    },
                )
                .unwrap();
            assert_relative_eq!(fit.log_likelihood, expected, epsilon = 5e-5);
            if seed == 0 {
                println!("earthquakes, {states} states: {fit}");
            }
        }
    }
}

#[test]
#[ignore = "needs the data"]
fn earthquakes_with_four_states() {
    let counts = frames::from_values(table("earthquakes").iter().map(|row| row[1]));
    let model = Hmm::ergodic(Univariate::new(Family::Poisson, 4).unwrap()).unwrap();
    let fit = |seed| {
        model
            .fit(
                [&counts],
                &Fitting {
                    seed,
                    ..Fitting::default()
                },
            )
            .unwrap()
    };
    let reached = (0..100)
        .filter(|&seed| fit(seed).log_likelihood > -326.286)
        .count();
    println!("earthquakes, 4 states: {reached} seeds of 100 reach -326.285");
    assert!(reached >= 90);
}

#[test]
#[ignore = "needs the data"]
fn earthquakes_with_a_stationary_start() -> Result<()> {
    let counts = frames::from_values(table("earthquakes").iter().map(|row| row[1]));
    for (states, expected) in [(2, -342.3183), (3, -329.4603)] {
        let model =
            Hmm::ergodic(Univariate::new(Family::Poisson, states)?)?.with_stationary_start()?;
        for seed in 0..10 {
            let fit = model.fit(
                [&counts],
                &Fitting {
                    seed,
                    ..Fitting::default()
                },
            )?;
            println!("earthquakes, {states} states, stationary: {fit}");
            assert_relative_eq!(fit.log_likelihood, expected, epsilon = 5e-5);
            assert_eq!(fit.parameter_count, states * states);
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs the data"]
fn federal_funds_with_one_variance() -> Result<()> {
    let rates = frames::from_values(table("fed_funds").concat());
    let model = Hmm::ergodic(DiagonalGaussians::standard(1, 2)?)?;
    let model = model.with_stationary_start()?.sharing(["variance[*]"])?;
    for seed in 0..10 {
        let fit = model.fit(
            [&rates],
            &Fitting {
                seed,
                ..Fitting::default()
            },
        )?;
        let sorted = fit.model.sorted()?;
        let found = [
            fit.log_likelihood,
            sorted.parameter("mean[0]")?,
            sorted.parameter("mean[1]")?,
            sorted.parameter("variance[0]")?,
        ];
        println!("federal funds: {fit}; {found:.5?}");
        assert_relative_eq!(
            &found[..],
            &[-508.6359, 3.7088, 9.5568, 4.4418][..],
            epsilon = 1.5e-4
        );
        assert_eq!(fit.parameter_count, 5);
    }
    Ok(())
}

#[test]
#[ignore = "needs the data"]
fn federal_funds_with_a_lag() -> Result<()> {
    let lagged = Regression::lagged(&frames::from_values(table("fed_funds").concat()), 1)?;
    let model = Hmm::ergodic(Regression::autoregressive(1, 1, 2)?)?;
    let model = model
        .with_stationary_start()?
        .sharing(["covariance[*][0][0]"])?;
    for seed in 0..10 {
        let fit = model.fit(
            [&lagged],
            &Fitting {
                seed,
                ..Fitting::default()
            },
        )?;
        let sorted = fit
            .model
            .sorted_by(|state| fit.model.emissions().slopes()[state][0])?;
        let found = [
            fit.log_likelihood,
            sorted.parameter("slope[0][0][0]")?,
            sorted.parameter("slope[1][0][0]")?,
        ];
        println!("federal funds with a lag: {fit}; {found:.5?}");
        assert_relative_eq!(
            &found[..],
            &[-264.7107, 0.7631, 1.0612][..],
            epsilon = 1.5e-4
        );
        assert_eq!(fit.parameter_count, 7);
    }
    Ok(())
}

#[test]
#[ignore = "needs the data"]
fn elk() {
    let factors = [Family::ZeroInflatedGamma, Family::VonMises]
        .map(|family| Univariate::new(family, 2).unwrap());
    let movement = Product::new(factors).unwrap().with_missing([0, 1]).unwrap();
    let model = VaryingHmm::new(Transitions::logistic(2, 1).unwrap(), movement).unwrap();
    let fit = model.fit(&sequences("elk"), &Fitting::default()).unwrap();
    println!("elk: {fit}");
    assert_relative_eq!(fit.log_likelihood, -1887.446, epsilon = 5e-4);
    let values = fit.model.parameters().unwrap();
    let step = |state| {
        values
            .iter()
            .find(|(name, _)| *name == format!("factor[0].mean[{state}]"))
            .unwrap()
            .1
    };
    let (slow, fast) = if step(0) < step(1) { (0, 1) } else { (1, 0) };
    let switch = |from, to| fit.model.transitions().coefficients(from, to).unwrap();
    let found = [
        &[step(slow), step(fast)],
        switch(slow, fast),
        switch(fast, slow),
    ]
    .concat();
    println!("elk: mean steps, and the switches' coefficients: {found:.4?}");
    assert_relative_eq!(
        &found[..],
        &[0.353, 3.333, -2.039, -0.366, -0.706, 1.059][..],
        epsilon = 1e-3
    );
}

#[test]
#[ignore = "needs the data"]
fn geyser() {
    let waiting = frames::from_values(table("geyser").iter().map(|row| row[0]));
    let weights: Vec<f64> = (0..=10).map(|frames| f64::from(frames > 0)).collect();
    let visits =
        SegmentModel::ergodic(vec![Duration::ferguson(&weights, 0.0).unwrap(); 2]).unwrap();
    let model = Hsmm::new(visits, DiagonalGaussians::standard(1, 2).unwrap()).unwrap();
    let fit = model.fit([&waiting], &Fitting::default()).unwrap();
    let means = sorted(fit.model.emissions().means().iter().copied());
    println!("geyser: {fit}; means {means:.2?}");
    // The published fit is a little short of this maximum.
    assert!((-1086.3..-1086.2).contains(&fit.log_likelihood));
    assert_relative_eq!(&means[..], &[56.9, 81.8][..], epsilon = 0.15);
}

#[test]
#[ignore = "needs the data"]
fn cut_off() {
    let sequences = sequences("cut_off");
    let rows = [[0.0, 0.5, 0.5], [0.1, 0.0, 0.9], [0.4, 0.6, 0.0]];
    let durations = [11.0, 31.0, 61.0].map(|mean| Duration::poisson(mean).unwrap());
    let levels = DiagonalGaussians::new(
        frames::from_values([10, 15, 20]),
        frames::from_values([2.0, 1.0, 1.5]),
    );
    let truth = Hsmm::new(
        SegmentModel::from_rows(&[1.0 / 3.0; 3], &rows, durations).unwrap(),
        levels.unwrap(),
    )
    .unwrap();
    let each: Vec<f64> = sequences
        .iter()
        .map(|frames| truth.log_likelihood(frames).unwrap())
        .collect();
    let total: f64 = each.iter().sum();
    println!(
        "cut_off: log-likelihood {:.6} of the first, {total:.6} of all",
        each[0]
    );
    assert_relative_eq!(each[0], -123.546_156, epsilon = 1e-6);
    assert_relative_eq!(total, -26_631.378_444, epsilon = 1e-6);

    let guess = SegmentModel::ergodic(vec![Duration::poisson(20.0).unwrap(); 3]).unwrap();
    let model = Hsmm::new(guess, DiagonalGaussians::standard(1, 3).unwrap()).unwrap();
    let fit = model.fit(&sequences, &Fitting::default()).unwrap();
    let means = sorted(
        fit.model
            .segment_model()
            .segments()
            .iter()
            .map(|segment| segment.duration.mean()),
    );
    println!("cut_off: {fit}; mean durations {means:.2?}");
    assert!(fit.log_likelihood > total);
    assert_relative_eq!(&means[..], &[11.0, 31.0, 61.0][..], max_relative = 0.05);
}
