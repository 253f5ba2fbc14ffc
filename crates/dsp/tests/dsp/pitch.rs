use birdsong_dsp::{
    Band, PitchMethod, PitchSettings, Tracks, VOICED_COST, VOLUME_FLOOR_DB, synthesise,
};

use crate::signals::{RATE, add, call, hiss, in_noise, largest_difference, tone, wobble};

const SECOND: usize = RATE as usize;

fn birds(method: PitchMethod) -> PitchSettings {
    PitchSettings {
        method,
        ..PitchSettings::birds(RATE)
    }
}

fn track(samples: &[f32]) -> Tracks {
    PitchSettings::birds(RATE).analyse(samples).unwrap()
}

/// The share of frames within `cents` of the truth, but for a window at either end.
fn share_within(
    cents: f64,
    settings: PitchSettings,
    samples: &[f32],
    truth: impl Fn(f64) -> f64,
) -> f64 {
    let pitch_hz = settings.analyse(samples).unwrap().pitch_hz;
    assert_eq!(pitch_hz.len(), samples.len().div_ceil(settings.hop));
    let margin = (f64::from(settings.window_seconds) * settings.frame_rate()).ceil() as usize;
    let frames = margin..pitch_hz.len() - margin;
    let error = |frame: usize| {
        1200.0 * (f64::from(pitch_hz[frame]) / truth(settings.time_of(frame))).log2()
    };
    frames
        .clone()
        .filter(|&frame| error(frame).abs() < cents)
        .count() as f64
        / frames.len() as f64
}

#[test]
fn als_is_within_50_cents_down_to_5_db() {
    let whistles =
        [250.0, 700.0, 2500.0, 5512.5, 10_000.0].map(|hz| (wobble(hz, 0.03, 5.0), &[1.0][..]));
    let others = [
        (wobble(4000.0, 0.2, 18.0), &[1.0][..]),
        (wobble(400.0, 0.03, 5.0), &[1.0, 0.6, 0.3][..]),
        (wobble(1200.0, 0.03, 5.0), &[0.5, 1.0, 0.6][..]),
    ];
    for (pitch_hz, harmonics) in whistles.into_iter().chain(others) {
        for snr_db in [20.0, 5.0] {
            let samples = in_noise(22_050, &call(22_050, 1.0, harmonics, pitch_hz), snr_db);
            let share = share_within(50.0, PitchSettings::birds(22_050), &samples, pitch_hz);
            assert!(
                share >= 0.98,
                "{share} at {} Hz and {snr_db} dB",
                pitch_hz(0.0)
            );
        }
    }
}

#[test]
fn a_stack_gives_its_fundamental_however_weak() {
    for (hz, strongest) in [(420.0, 7.0), (420.0, 3.0), (700.0, 5.0), (1100.0, 4.0)] {
        let level_db = |harmonic: f64| -25.0 * (harmonic - strongest).abs() / (strongest - 1.0);
        let harmonics = Vec::from_iter((1..10).map(|k| 10f64.powf(level_db(k.into()) / 20.0)));
        let pitch_hz = wobble(hz, 0.03, 5.0);
        let samples = in_noise(RATE, &call(RATE, 0.5, &harmonics, pitch_hz), 20.0);
        let share = |settings| share_within(20.0, settings, &samples, pitch_hz);
        assert!(share(PitchSettings::birds(RATE)) > 0.98, "{hz} Hz");
        assert!(track(&samples).cost[5..95].iter().all(|&cost| cost < 0.05));
        let strongest_only = PitchSettings {
            fundamental_db: 0.0,
            ..PitchSettings::birds(RATE)
        };
        assert_eq!(share(strongest_only), 0.0);
    }
}

#[test]
fn a_buzz_and_two_birds_at_once_are_no_stacks() {
    for others in [[3500.0, 4500.0], [2400.0, 6400.0]] {
        let mut samples = in_noise(RATE, &tone(0.3, 4000.0, 1.0), 40.0);
        for hz in others {
            add(&mut samples, 0, &tone(0.3, hz, 0.3));
        }
        let lowest = track(&samples).pitch_hz.into_iter().reduce(f32::min);
        assert!(lowest > Some(3500.0), "{lowest:?} with {others:?}");
    }
}

#[test]
fn every_method_is_on_time() {
    // Four octaves a second: a frame's delay would be 24 cents.
    let sweep = |time: f64| 2000.0 * (4.0 * time).exp2();
    let samples = in_noise(RATE, &call(RATE, 0.5, &[1.0], sweep), 30.0);
    for (name, method) in PitchMethod::NAMED {
        let cents = if name == "peak-untapered" { 30.0 } else { 6.0 };
        assert!(
            share_within(cents, birds(method), &samples, sweep) > 0.9,
            "{name}"
        );
    }
}

#[test]
fn both_forms_of_als_work_at_any_rate_and_per_sample() {
    let pitch_hz = wobble(2000.0, 0.1, 9.0);
    for method in [
        PitchMethod::Als,
        PitchMethod::FilterbankAls { rectify: true },
    ] {
        for (rate, hop) in [(8000, 1), (8000, 7), (44_100, 4410), (384_000, 1920)] {
            let settings = PitchSettings {
                method,
                hop,
                ..PitchSettings::birds(rate)
            };
            let samples = in_noise(rate, &call(rate, 0.3, &[1.0], pitch_hz), 30.0);
            assert_eq!(
                share_within(20.0, settings, &samples, pitch_hz),
                1.0,
                "{method:?} at {rate}"
            );
        }
    }
}

#[test]
fn a_bat_is_tracked_in_a_band_of_its_own() {
    let settings = PitchSettings {
        band: Band::new(20_000.0, 120_000.0).unwrap(),
        window_seconds: 0.001,
        hop: 96,
        ..PitchSettings::birds(384_000)
    };
    let fall = |time: f64| 100_000.0 - 3e6 * time;
    assert_eq!(
        share_within(10.0, settings, &call(384_000, 0.02, &[1.0], fall), fall),
        1.0
    );
}

#[test]
fn the_speech_preset_finds_voices_even_without_their_fundamental() {
    for harmonics in [
        [1.0, 0.8, 0.9, 1.0, 0.6, 0.3],
        [0.0, 1.0, 0.8, 0.6, 0.4, 0.3],
    ] {
        for hz in [85.0, 140.0, 260.0] {
            let pitch_hz = wobble(hz, 0.05, 2.0);
            let mut samples = call(16_000, 1.0, &harmonics, pitch_hz);
            add(&mut samples, 0, &hiss(16_000, 0.1));
            let share = share_within(50.0, PitchSettings::speech(16_000), &samples, pitch_hz);
            assert!(share > 0.95, "{share} at {hz} Hz with {harmonics:?}");
        }
    }
}

#[test]
fn the_harmonic_product_finds_a_missing_fundamental_where_the_peak_does_not() {
    let samples = in_noise(
        RATE,
        &call(RATE, 0.5, &[0.0, 0.6, 1.0, 0.7, 0.4], |_| 800.0),
        20.0,
    );
    assert_eq!(
        share_within(10.0, birds(PitchMethod::HarmonicProduct), &samples, |_| {
            800.0
        }),
        1.0
    );
    assert_eq!(
        share_within(
            10.0,
            birds(PitchMethod::named("peak").unwrap()),
            &samples,
            |_| 2400.0
        ),
        1.0
    );
}

#[test]
fn the_smooth_path_stays_through_a_louder_blip() {
    let mut samples = in_noise(RATE, &tone(1.0, 2000.0, 0.3), 20.0);
    add(&mut samples, SECOND / 2, &tone(0.015, 7000.0, 0.6));
    assert_eq!(
        share_within(20.0, birds(PitchMethod::SmoothPath), &samples, |_| 2000.0),
        1.0
    );
    assert!(
        share_within(
            20.0,
            birds(PitchMethod::named("peak").unwrap()),
            &samples,
            |_| 2000.0
        ) < 1.0
    );
}

#[test]
fn pitch_and_volume_are_the_birds_under_louder_wind_and_insects() {
    let mut samples = hiss(10 * SECOND, 0.02);
    for _ in 0..2 {
        let mut rumble = 0.0;
        for sample in &mut samples {
            rumble = 0.97 * rumble + *sample;
            *sample = 0.3 * rumble;
        }
    }
    add(&mut samples, 0, &hiss(10 * SECOND + 1, 0.003));
    add(&mut samples, 0, &tone(10.0, 7000.0, 0.2));
    add(&mut samples, 5 * SECOND, &tone(0.5, 3100.0, 0.1));
    add(&mut samples, 5 * SECOND, &tone(0.5, 5000.0, 0.02));
    let tracks = track(&samples);
    let (bird, pause) = (tracks.slice(1004..1096), tracks.slice(1104..1300));
    assert!(largest_difference(&bird.pitch_hz, &[3100.0; 92]) < 10.0);
    assert!(largest_difference(&bird.volume, &[0.1; 92]) < 0.01);
    assert!(bird.snr_db.iter().all(|&db| db > 15.0) && bird.volume_db.iter().all(|&db| db > -2.0));
    assert!(
        pause.snr_db.iter().all(|&db| db < 6.0) && pause.volume_db.iter().all(|&db| db < -15.0)
    );
}

#[test]
fn a_band_shuts_out_a_louder_bird() {
    let mut samples = in_noise(RATE, &tone(0.5, 1500.0, 1.0), 40.0);
    add(&mut samples, 0, &tone(0.5, 6200.0, 0.1));
    for method in [
        "als",
        "filterbank",
        "correlation",
        "peak",
        "path",
        "harmonic-product",
    ] {
        let settings = PitchSettings {
            band: "5000-9000".parse().unwrap(),
            ..birds(PitchMethod::named(method).unwrap())
        };
        assert_eq!(
            share_within(20.0, settings, &samples, |_| 6200.0),
            1.0,
            "{method}"
        );
        assert!((settings.analyse(&samples).unwrap().volume[50] - 0.1).abs() < 0.005);
    }
}

#[test]
fn a_tone_is_voiced_only_within_the_band() {
    let voiced = |hz: f64| {
        let tracks = track(&in_noise(RATE, &tone(0.5, hz, 1.0), 40.0));
        let middle = &tracks.cost[10..90];
        middle.iter().filter(|&&cost| cost < VOICED_COST).count()
    };
    assert_eq!([170.0, 180.0, 190.0].map(voiced), [0; 3]);
    assert_eq!([210.0, 250.0].map(voiced), [80; 2]);
}

#[test]
fn an_endless_tone_has_its_pitch_and_on_request_its_volume() {
    let samples = in_noise(RATE, &tone(11.0, 440.0, 0.5), 20.0);
    let settings = PitchSettings {
        steady_tones: true,
        ..PitchSettings::birds(RATE)
    };
    assert_eq!(
        share_within(20.0, PitchSettings::birds(RATE), &samples, |_| 440.0),
        1.0
    );
    assert!(
        largest_difference(
            &settings.analyse(&samples).unwrap().volume[5..2195],
            &[0.5; 2190]
        ) < 0.05
    );
    assert!(track(&samples).volume[1000] < 0.05);
}

#[test]
fn the_cost_parts_whistles_from_noise_at_the_thesiss_threshold() {
    let voiced = |tracks: Tracks| {
        tracks.cost.iter().filter(|&&cost| cost < 0.15).count() as f32 / tracks.len() as f32
    };
    let mistaken = voiced(track(&hiss(2 * SECOND, 0.1)));
    assert!(mistaken < 0.01, "{mistaken}");
    for hz in [300.0, 3000.0, 6000.0, 10_000.0] {
        assert!(
            voiced(track(&in_noise(RATE, &tone(1.0, hz, 1.0), 10.0))) > 0.98,
            "{hz} Hz"
        );
    }
}

#[test]
fn the_spread_of_two_equal_partials_is_half_their_distance() {
    let spread = |harmonics: &[f64]| track(&call(RATE, 0.25, harmonics, |_| 2000.0)).spread_hz[25];
    assert!((spread(&[1.0, 1.0]) - 1000.0).abs() < 5.0);
    assert!(spread(&[1.0]) < 40.0);
}

#[test]
fn only_the_volume_depends_on_the_recordings_level() {
    let samples = in_noise(
        RATE,
        &call(RATE, 0.5, &[1.0], wobble(3000.0, 0.2, 10.0)),
        10.0,
    );
    let tracks = track(&samples);
    for gain in [1e-6, 3e4] {
        let scaled = track(
            &samples
                .iter()
                .map(|sample| sample * gain)
                .collect::<Vec<_>>(),
        );
        assert!(largest_difference(&tracks.pitch_hz, &scaled.pitch_hz) < 0.1);
        assert!(largest_difference(&tracks.cost, &scaled.cost) < 1e-3);
        assert!(largest_difference(&tracks.volume_db, &scaled.volume_db) < 1e-2);
        assert!(
            largest_difference(&tracks.normalised_volume(), &scaled.normalised_volume()) < 1e-4
        );
        assert!((scaled.volume[50] / tracks.volume[50] / gain - 1.0).abs() < 1e-4);
    }
}

#[test]
fn a_synthesised_tune_gives_back_its_tracks_and_normalises_alike_in_any_key() {
    let volume: Vec<f32> = (0..200)
        .map(|frame| 0.4 - 0.3 * (0.1 * frame as f32).cos())
        .collect();
    let [low, high] = [1500.0, 2500.0].map(|key| {
        let pitch_hz: Vec<f32> = (0..200)
            .map(|frame| key * (frame as f32 / 200.0).exp2())
            .collect();
        let tracks = track(&synthesise(&pitch_hz, &volume, 200.0, RATE).unwrap()).slice(3..197);
        assert!(largest_difference(&tracks.pitch_hz, &pitch_hz[3..]) < 3.0);
        assert!(largest_difference(&tracks.volume, &volume[3..]) < 0.005);
        let weighted: f32 = tracks
            .normalised_pitch()
            .iter()
            .zip(&tracks.volume)
            .map(|(pitch, volume)| pitch * volume)
            .sum();
        assert!(weighted.abs() < 1e-3);
        tracks
    });
    assert!(largest_difference(&low.normalised_pitch(), &high.normalised_pitch()) < 1e-3);
    assert!((high.log_pitch()[90] - low.log_pitch()[90] - (2500f32 / 1500.0).log2()).abs() < 1e-3);
}

#[test]
fn silence_has_no_volume_and_the_highest_cost() {
    for (name, method) in PitchMethod::NAMED {
        let tracks = birds(method).analyse(&[0.0; 1200]).unwrap();
        assert_eq!(tracks.cost, [1.0; 10], "{name}");
        assert_eq!(
            (tracks.mean_pitch_hz(), &tracks.volume[..]),
            (None, &[0.0; 10][..])
        );
        assert_eq!(tracks.volume_db, [VOLUME_FLOOR_DB; 10]);
    }
}
