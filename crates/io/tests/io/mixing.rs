//! Averaging channels that oppose each other.

use crate::audio::read;
use crate::encode::*;

const LEN: usize = 2 * RATE as usize;

fn mixed(channels: &[&[f32]]) -> Vec<f32> {
    let frames = (0..LEN).flat_map(|n| {
        channels
            .iter()
            .flat_map(move |channel| channel[n].to_le_bytes())
    });
    let format = wav_format(3, channels.len() as u16, RATE, 32);
    read(&riff(&[
        format,
        chunk(b"data", &frames.collect::<Vec<_>>()),
    ]))
    .unwrap()
    .samples
}

fn sum(a: &[f32], gain: f32, b: &[f32]) -> Vec<f32> {
    a.iter().zip(b).map(|(a, b)| a + gain * b).collect()
}

fn noise(mut state: u32) -> Vec<f32> {
    let next = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        state as i32 as f32 / 2e11
    };
    std::iter::repeat_with(next).take(LEN).collect()
}

#[test]
fn opposite_channels_give_what_either_gives() {
    let mut call = tone(2100.0, 0.5, RATE, LEN);
    call[..5000].fill(0.0);
    let opposite = sum(&[0.0; LEN], -1.0, &call);
    assert_eq!(mixed(&[&call, &opposite]), call);
    assert!(relative_error(&mixed(&[&call, &call, &opposite, &opposite]), &call) < 1e-6);
    let (left, right) = (sum(&noise(1), 1.0, &call), sum(&noise(2), -0.9, &call));
    assert!(relative_error(&mixed(&[&left, &right]), &call) < 0.1);
}

#[test]
fn louder_rumble_does_not_decide_the_polarity() {
    let (call, rumble) = (tone(2100.0, 0.05, RATE, LEN), tone(40.0, 0.5, RATE, LEN));
    let left = sum(&call, 1.0, &rumble);
    for right in [sum(&rumble, -1.0, &call), sum(&call, -1.0, &rumble)] {
        assert!(relative_error(&mixed(&[&left, &right]), &call) < 1e-3);
    }
}

#[test]
fn the_polarity_follows_a_bird_that_moves() {
    let call = tone(2100.0, 0.5, RATE, LEN);
    let mut right = call.clone();
    right[LEN / 4..LEN / 2]
        .iter_mut()
        .for_each(|sample| *sample *= -1.0);
    assert!(relative_error(&mixed(&[&call, &right]), &call) < 0.1);
}

#[test]
fn unrelated_channels_are_averaged_as_they_are() {
    let (left, right) = (noise(1), noise(2));
    let mean: Vec<f32> = sum(&left, 1.0, &right)
        .iter()
        .map(|sum| sum / 2.0)
        .collect();
    assert_eq!(mixed(&[&left, &right]), mean);
}
