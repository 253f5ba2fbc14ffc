//! The numbers of the tutorial's worked example.

use birdsong_hmm::textbook::Trellis;

use crate::support::*;

const SOFT: [f64; 2] = [0.8, 0.2];
const LOUD: [f64; 2] = [0.2, 0.8];

fn bird(frames: &[[f64; 2]]) -> birdsong_hmm::Result<Trellis<2>> {
    Trellis::new([1.0, 0.0], [[0.9, 0.1], [0.05, 0.95]], frames)
}

#[test]
fn the_trellis_has_the_numbers_that_the_tutorial_works_out() {
    let trellis = bird(&[SOFT, LOUD, LOUD]).unwrap();
    let exact = |found: Vec<[f64; 2]>, expected: [f64; 6]| {
        assert_all_close(&found.concat(), &expected, 1e-15)
    };
    exact(
        trellis.forward(),
        [0.8, 0.0, 0.144, 0.064, 0.02656, 0.06016],
    );
    exact(trellis.backward(), [0.1084, 0.5878, 0.26, 0.77, 1.0, 1.0]);
    assert_close(
        trellis.likelihood().unwrap(),
        0.02592 + 0.01152 + 0.00064 + 0.04864,
        1e-15,
    );
    let (path, probability) = trellis.viterbi().unwrap();
    assert_eq!(path, [0, 1, 1]);
    assert_close(probability, 0.04864, 1e-15);

    let rounded = |found: Vec<f64>, expected: &[f64]| assert_all_close(&found, expected, 5e-4);
    let gamma = trellis.gamma().unwrap();
    rounded(gamma.concat(), &[1.0, 0.0, 0.432, 0.568, 0.306, 0.694]);
    rounded(
        trellis.xi().unwrap().concat().concat(),
        &[0.432, 0.568, 0.0, 0.0, 0.299, 0.133, 0.007, 0.561],
    );
    rounded(
        trellis.reestimated().unwrap().1.concat(),
        &[0.510, 0.490, 0.013, 0.987],
    );
    let is_loud = |t: usize| f64::from(t > 0);
    rounded(vec![trellis.weighted_mean(0, is_loud).unwrap()], &[0.425]);
}

#[test]
fn underflow_and_bad_input_are_errors() {
    let likelihood = |pairs| bird(&[SOFT, LOUD].repeat(pairs)).unwrap().likelihood();
    assert!(likelihood(300).is_ok() && likelihood(500).is_err());
    assert!(bird(&[]).is_err() && bird(&[[f64::NAN, 1.0]]).is_err());
    let unvisited = bird(&[SOFT]).unwrap().weighted_mean(1, |_| 1.0);
    assert!(unvisited.is_err());
    assert!(Trellis::new([0.5], [[1.0]], &[[1.0]]).is_err());
}
