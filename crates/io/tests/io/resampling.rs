use std::f64::consts::TAU;

use birdsong_io::{Resampler, resample};
use proptest::prelude::*;

use crate::seeded;

fn tone(hz: f64, rate: u32) -> Vec<f32> {
    (0..rate / 4)
        .map(|n| (TAU * hz * f64::from(n) / f64::from(rate)).sin() as f32)
        .collect()
}

/// The largest difference away from the ends, where the tone's sudden start rings.
fn largest_error(found: &[f32], expected: &[f32]) -> f32 {
    let errors = found.iter().zip(expected).map(|(a, b)| (a - b).abs());
    errors
        .take(expected.len() * 3 / 4)
        .skip(expected.len() / 4)
        .max_by(f32::total_cmp)
        .expect("something to compare")
}

#[test]
fn a_tone_keeps_its_level_and_phase_to_nine_tenths_of_the_band() {
    for (from, to) in [
        (44_100, 24_000),
        (32_000, 24_000),
        (384_000, 24_000),
        (250_000, 22_050),
        (8000, 24_000),
        (22_501, 24_000),
    ] {
        for share in [0.05, 0.9] {
            let hz = share * f64::from(from.min(to)) / 2.0;
            let error = largest_error(&resample(&tone(hz, from), from, to).unwrap(), &tone(hz, to));
            assert!(error < 1e-3, "{from} to {to} Hz at {hz} Hz: {error}");
        }
    }
}

#[test]
fn what_the_new_rate_cannot_hold_is_removed() {
    for from in [32_000, 44_100, 384_000] {
        let aliased = resample(&tone(12_100.0, from), from, 24_000).unwrap();
        assert!(largest_error(&aliased, &[0.0; 6000]) < 1e-4, "{from}");
    }
}

#[test]
fn absurd_rates_are_refused() {
    assert_eq!(resample(&[0.0], 0, 24_000).unwrap_err().rate, 0);
    assert_eq!(
        resample(&[0.0], 24_000, u32::MAX).unwrap_err().rate,
        u32::MAX
    );
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn length_is_exact_however_the_input_is_cut(
        len in prop_oneof![0..4usize, 0..5000usize],
        block in 1..2000usize,
        from in prop::sample::select(vec![8000u32, 24_000, 32_000, 44_100]),
    ) {
        let samples: Vec<f32> = (0..len).map(|n| (n as f32).sin()).collect();
        let mut resampler = Resampler::new(from, 24_000).unwrap();
        let mut output = Vec::new();
        samples.chunks(block).for_each(|block| resampler.push(block, &mut output));
        resampler.finish(&mut output);
        prop_assert_eq!(output.len(), (len * 24_000).div_ceil(from as usize));
        prop_assert_eq!(output, resample(&samples, from, 24_000).unwrap());
    }
}
