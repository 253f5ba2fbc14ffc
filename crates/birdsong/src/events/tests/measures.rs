//! Acoustic measures of sounds whose values are known in closed form.

use std::f64::consts::TAU;

use birdsong_dsp::PitchSettings;
use birdsong_io::{Band, Segment};

use crate::events::{Acoustics, SoundMeter, Values};
use crate::rng::Rng;

/// Measures a sound from 0.5 s on, in a second of faint noise over `offset`.
fn measure(
    settings: PitchSettings,
    seconds: f64,
    band: Option<Band>,
    offset: f32,
    mut sound: impl FnMut(f64) -> f64,
) -> Acoustics {
    let (rate, mut rng) = (f64::from(settings.sample_rate), Rng::new(1));
    let samples = (0..settings.sample_rate).map(|index| {
        let time = f64::from(index) / rate - 0.5;
        offset
            + rng.around(1e-4)
            + if (0.0..seconds).contains(&time) {
                sound(time) as f32
            } else {
                0.0
            }
    });
    let mark = Segment {
        band,
        ..Segment::new(0.5, 0.5 + seconds, "a")
    };
    let mut meter = SoundMeter::new(settings, vec![mark]).unwrap();
    meter.push(&Vec::from_iter(samples)).unwrap();
    meter.finish().remove(0)
}

fn tone(amplitude: f64, hz: f64) -> impl Fn(f64) -> f64 {
    move |time| amplitude * (TAU * hz * time).sin()
}

#[track_caller]
fn assert_measures(sound: &Acoustics, amplitude: f64, hz: f64) {
    let spectrum = sound.spectral.unwrap();
    assert!(
        (spectrum.level_db - 10.0 * (amplitude * amplitude / 2.0).log10()).abs() < 0.15,
        "{sound:?}"
    );
    for found in [spectrum.mean_hz, sound.pitch_hz.unwrap()] {
        assert!((found / hz - 1.0).abs() < 0.03, "{sound:?}");
    }
}

#[test]
fn neither_length_nor_an_offset_changes_a_tones_measures() {
    for (seconds, offset) in [(0.004, 0.0), (0.1, 0.0), (0.1, 0.5)] {
        let sound = measure(
            PitchSettings::birds(44_100),
            seconds,
            None,
            offset,
            tone(0.02, 4000.0),
        );
        assert_measures(&sound, 0.02, 4000.0);
    }
}

#[test]
fn a_louder_bird_outside_the_box_is_left_out() {
    let band = Band {
        low_hz: 5000.0,
        high_hz: 7000.0,
    };
    let both = |time| tone(0.5, 2000.0)(time) + tone(0.03, 6000.0)(time);
    assert_measures(
        &measure(PitchSettings::birds(44_100), 0.2, Some(band), 0.0, both),
        0.03,
        6000.0,
    );
}

/// Measures a tone from 0.5 to 0.6 s, over `background` throughout.
fn measure_over(mut background: impl FnMut(f64) -> f64, amplitude: f64, hz: f64) -> Acoustics {
    let samples = (0..32_000).map(|index| {
        let time = f64::from(index) / 32e3;
        let amplitude = amplitude * f64::from((0.5..0.6).contains(&time));
        (background(time) + tone(amplitude, hz)(time)) as f32
    });
    let marks = vec![Segment::new(0.5, 0.6, "a")];
    let mut meter = SoundMeter::new(PitchSettings::birds(32_000), marks).unwrap();
    meter.push(&Vec::from_iter(samples)).unwrap();
    meter.finish().remove(0)
}

/// Noise whose power falls by 12 dB an octave from 50 Hz.
fn rumble() -> impl FnMut(f64) -> f64 {
    let (mut rng, mut once, mut twice) = (Rng::new(2), 0.0, 0.0);
    move |_| {
        once += 0.01 * (f64::from(rng.around(1.0)) - once);
        twice += 0.01 * (once - twice);
        twice
    }
}

#[test]
fn louder_rumble_is_left_out_of_a_sounds_frequencies() {
    let sound = measure_over(rumble(), 0.001, 3000.0);
    let spectrum = sound.spectral.unwrap();
    assert!(!sound.is_outside_band);
    let Band { low_hz, high_hz } = spectrum.limits;
    for hz in [low_hz, high_hz, spectrum.peak_hz, spectrum.mean_hz] {
        assert!((hz - 3000.0).abs() < 130.0, "{sound:?}");
    }
}

#[test]
fn neither_a_call_below_the_band_nor_one_that_goes_on_is_taken_for_rumble() {
    assert!(measure_over(rumble(), 0.3, 150.0).is_outside_band);
    let mut rumble = rumble();
    let with_insect = |time| rumble(time) + tone(0.003, 4000.0)(time);
    let sound = measure_over(with_insect, 0.001, 7000.0);
    assert_eq!(sound.spectral.unwrap().peak_hz, 4000.0);
}

#[test]
fn a_bats_sweep_is_measured_in_its_band_and_named_outside_it() {
    let sweep = |time: f64| 0.2 * (TAU * time * (60e3 - 1.5e6 * time)).sin();
    let bats = PitchSettings {
        band: "20000-90000".parse().unwrap(),
        window_seconds: 0.001,
        ..PitchSettings::birds(192_000)
    };
    assert_measures(&measure(bats, 0.005, None, 0.0, sweep), 0.2, 52_500.0);
    assert!(measure(PitchSettings::birds(192_000), 0.005, None, 0.0, sweep).is_outside_band);
}

#[test]
fn a_low_stacks_upper_formant_is_not_its_pitch() {
    let stack = |time: f64| {
        let amplitude = |number: u32| {
            if number == 20 {
                0.05
            } else if number < 10 {
                0.025
            } else {
                0.002
            }
        };
        (2..25)
            .map(|number| tone(amplitude(number), 350.0 * f64::from(number))(time))
            .sum()
    };
    let pitch_hz = measure(PitchSettings::birds(32_000), 0.08, None, 0.0, stack).pitch_hz;
    assert!(
        pitch_hz.is_none_or(|hz| (hz - 350.0).abs() < 10.0),
        "{pitch_hz:?}"
    );
}

#[test]
fn the_median_of_an_even_count_lies_between_the_middle_two() {
    let median = |values: &[f64]| Values(values.to_vec()).median();
    assert_eq!(median(&[4.0, 1.0, 9.0, 2.0]), Some(3.0));
    assert_eq!((median(&[4.0, 1.0, 9.0]), median(&[])), (Some(4.0), None));
}
