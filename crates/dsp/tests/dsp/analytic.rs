use std::f64::consts::TAU;

use birdsong_dsp::{AnalyticSignal, EnvelopeSettings, HilbertFilter, VolumeMeasure, synthesise};

use crate::signals::{RATE, call, hiss, largest_difference, tone};

#[test]
fn the_analytic_signal_equals_scipys_for_even_and_odd_lengths() {
    // scipy.signal.hilbert(SAMPLES[:length]).imag
    const SAMPLES: [f64; 7] = [3.0, -1.0, 4.0, 1.0, -5.0, 9.0, 2.0];
    let even = [
        5.77350269190,
        -0.57735026919,
        -1.15470053838,
        5.19615242271,
        -4.61880215352,
        -4.61880215352,
    ];
    let odd = [
        0.45888909751,
        1.81322626299,
        -3.05612740702,
        6.50018327622,
        -5.86132581836,
        -3.34800756383,
        3.49316215249,
    ];
    for expected in [&even[..], &odd[..]] {
        let analytic = AnalyticSignal::new(&SAMPLES[..expected.len()]).unwrap();
        assert_eq!(analytic.values().len(), expected.len());
        for ((value, real), imaginary) in analytic.values().iter().zip(SAMPLES).zip(expected) {
            assert!((value.re - real).abs() < 1e-9 && (value.im - imaginary).abs() < 1e-9);
        }
    }
}

#[test]
fn an_amplitude_modulated_tone_gives_back_its_message_and_carrier() {
    let message = |n: usize| 1.0 + 0.5 * (TAU * 3.0 * n as f64 / 1001.0).cos();
    let phase = |n: usize| TAU * 200.0 * n as f64 / 1001.0;
    let samples: Vec<f64> = (0..1001).map(|n| message(n) * phase(n).cos()).collect();
    let analytic = AnalyticSignal::new(&samples).unwrap();
    let (envelope, phases, frequency_hz) = (
        analytic.envelope(),
        analytic.phase(),
        analytic.frequency_hz(1001),
    );
    for n in 0..1001 {
        assert!((f64::from(envelope[n]) - message(n)).abs() < 1e-6);
        assert!((phases[n] - phase(n)).abs() < 1e-9);
        assert!((frequency_hz[n] - 200.0).abs() < 1e-4);
    }
}

#[test]
fn frequency_and_envelope_rebuild_any_signal() {
    for length in [1, 2, 4000, 4001] {
        let samples = hiss(length, 0.3);
        let rebuilt = AnalyticSignal::new(&samples)
            .unwrap()
            .resynthesise(RATE)
            .unwrap();
        assert_eq!(rebuilt.len(), length);
        assert!(largest_difference(&samples, &rebuilt) < 1e-4);
    }
    assert_eq!(
        AnalyticSignal::new::<f32>(&[]).unwrap().resynthesise(RATE),
        Ok(vec![])
    );
}

#[test]
fn the_hilbert_filter_keeps_its_promised_band() {
    for hz in [360.0, 3000.0, 6000.0, 11_640.0] {
        let mut filter = HilbertFilter::new(100).unwrap();
        let mut analytic = filter.push(&tone(0.05, hz, 1.0)).unwrap();
        analytic.extend(filter.finish());
        assert_eq!(analytic.len(), 1200);
        for (n, value) in analytic.iter().enumerate().take(1100).skip(100) {
            let expected = -(TAU * hz * (n + 1) as f64 / f64::from(RATE)).cos();
            assert!((f64::from(value.im) - expected).abs() < 1e-3, "{hz} Hz");
        }
    }
}

#[test]
fn both_volume_measures_follow_a_swell_on_time() {
    let swell: Vec<f32> = (0..100)
        .map(|frame| 0.5 - 0.4 * (0.2 * frame as f32).cos())
        .collect();
    let samples = synthesise(&[1730.0; 100], &swell, 200.0, RATE).unwrap();
    for measure in [VolumeMeasure::Analytic, VolumeMeasure::Rectified] {
        let volume = EnvelopeSettings {
            measure,
            ..EnvelopeSettings::new(RATE, 120)
        }
        .analyse(&samples)
        .unwrap();
        assert_eq!(volume.len(), 100);
        assert!(
            largest_difference(&volume[8..92], &swell[8..92]) < 0.005,
            "{measure:?}"
        );
    }
}

#[test]
fn beats_between_harmonics_alias_only_without_the_low_pass() {
    let samples = call(RATE, 0.5, &[1.0, 0.5], |_| 1030.0);
    let ripple = |low_pass| {
        let volume = EnvelopeSettings {
            low_pass,
            ..EnvelopeSettings::new(RATE, 120)
        }
        .analyse(&samples)
        .unwrap();
        largest_difference(&volume[10..90], std::iter::repeat(&volume[10]))
    };
    assert!(ripple(true) < 0.002 && ripple(false) > 0.4);
}

#[test]
fn the_synthesiser_follows_the_thesiss_formula_at_any_frame_rate() {
    // A linear rise from 1 to 3 kHz, given as two frames and as 22,050 / 110 a second.
    let (rate, rise) = (22_050, |time: f64| 1000.0 + 2000.0 * time);
    let expected = call(rate, 0.9, &[0.5], |time| rise(time + 0.5 / f64::from(rate)));
    for frame_rate in [1.0, 22_050.0 / 110.0] {
        let frames = frame_rate as usize + 1;
        let pitch_hz: Vec<f32> = (0..frames)
            .map(|frame| rise(frame as f64 / frame_rate) as f32)
            .collect();
        let samples = synthesise(&pitch_hz, &vec![0.5; frames], frame_rate, rate).unwrap();
        assert_eq!(
            samples.len(),
            (frames as f64 / frame_rate * 22_050.0).round() as usize
        );
        assert!(largest_difference(&samples, &expected) < 1e-3);
    }
}

#[test]
fn a_pitch_beyond_half_the_rate_is_silent() {
    let samples = synthesise(&[5000.0; 2], &[1.0; 2], 10.0, 8000).unwrap();
    assert_eq!(samples, [0.0; 1600]);
}
