//! Bad input is an error, and odd input gives finite results.

use birdsong_dsp::{
    AnalyticSignal, Band, EnvelopeSettings, Error, LogMelSettings, MAX_SAMPLE, MfccSettings,
    PitchMethod, PitchSettings, PitchTracker, StftSettings, synthesise,
};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::signals::{RATE, hiss};

#[test]
fn a_bad_sample_is_named_and_leaves_the_stream_as_it_was() {
    let (settings, good) = (PitchSettings::birds(RATE), hiss(1000, 0.1));
    for bad in [f32::NAN, f32::INFINITY, -1e20] {
        let mut tracker = PitchTracker::new(settings).unwrap();
        tracker.push(&good).unwrap();
        assert!(matches!(
            tracker.push(&[0.0, bad]),
            Err(Error::Sample { index: 1001, .. })
        ));
        assert_eq!(tracker.finish(), settings.analyse(&good).unwrap());
        assert!(AnalyticSignal::new(&[bad]).is_err());
        assert!(EnvelopeSettings::new(RATE, 1).analyse(&[bad]).is_err());
        assert!(synthesise(&[bad], &[1.0], 200.0, RATE).is_err());
    }
}

#[test]
fn bands_are_parsed_and_checked() {
    assert_eq!(" 2000 - 8e3 ".parse(), Band::new(2000.0, 8000.0));
    for text in [
        "",
        "2000",
        "8000-2000",
        "5-5",
        "-1-5",
        "nan-5",
        "1-inf",
        "2k-8k",
    ] {
        assert_eq!(text.parse::<Band>(), Err(Error::Band(text.to_owned())));
    }
    let settings = PitchSettings {
        band: "5000-9000".parse().unwrap(),
        ..PitchSettings::birds(8000)
    };
    assert!(matches!(settings.check(), Err(Error::BandAboveRate { .. })));
}

#[test]
fn absurd_settings_are_refused() {
    let birds = PitchSettings::birds(RATE);
    for settings in [
        PitchSettings::birds(0),
        PitchSettings::birds(u32::MAX),
        PitchSettings { hop: 0, ..birds },
        PitchSettings {
            hop: usize::MAX,
            ..birds
        },
        PitchSettings {
            window_seconds: f32::NAN,
            ..birds
        },
        PitchSettings {
            noise_seconds: 1e9,
            ..birds
        },
    ] {
        assert!(matches!(
            PitchTracker::new(settings),
            Err(Error::OutOfRange { .. })
        ));
    }
    let mel = LogMelSettings::new(RATE);
    for stft in [
        StftSettings::new(RATE, usize::MAX, 1),
        StftSettings::new(RATE, 100_000, 1),
    ] {
        assert!(LogMelSettings { stft, ..mel }.check().is_err());
    }
    assert!(
        MfccSettings {
            coefficients: 49,
            ..MfccSettings::new(RATE)
        }
        .check()
        .is_err()
    );
    assert!(matches!(
        synthesise(&[1.0], &[], 200.0, RATE),
        Err(Error::Length { .. })
    ));
}

#[cfg(feature = "serde")]
#[test]
fn settings_round_trip_and_are_checked_on_loading() {
    let settings = (PitchSettings::speech(RATE), LogMelSettings::new(RATE));
    let json = serde_json::to_string(&settings).unwrap();
    let load = |json: &str| serde_json::from_str::<(PitchSettings, LogMelSettings)>(json);
    assert_eq!(load(&json).unwrap(), settings);
    for (good, bad) in [
        (":120", ":0"),
        (":800.0", ":8.0"),
        (":48,", ":48000,"),
        (":512", ":2"),
    ] {
        assert!(load(&json.replace(good, bad)).is_err(), "{bad}");
    }
}

fn odd_signal() -> impl Strategy<Value = Vec<f32>> {
    let gains = prop::sample::select(vec![0.0, 1e-38, 1e-15, 1.0, MAX_SAMPLE]);
    let piece = (0..700usize, gains, 0..3usize).prop_map(|(length, gain, kind)| {
        let shapes = [
            hiss(length, 0.5),
            vec![1.0; length],
            [1.0, -1.0].repeat(length / 2),
        ];
        shapes[kind]
            .iter()
            .map(|sample| gain * sample.clamp(-1.0, 1.0))
            .collect::<Vec<_>>()
    });
    prop::collection::vec(piece, 0..4).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_accepted_settings_give_finite_frames(
        samples in odd_signal(),
        method in 0..PitchMethod::NAMED.len(),
        (window, hop) in (17..300usize, 1..400usize),
        low_hz in prop_oneof![Just(0.0), Just(3998.0), 0.0..3990f32],
        width_hz in prop_oneof![Just(1.5), 2.0..8000f32],
    ) {
        let band = Band::new(low_hz, low_hz + width_hz).unwrap();
        let settings = PitchSettings {
            method: PitchMethod::NAMED[method].1,
            window_seconds: window as f32 / 8000.0,
            hop,
            band,
            ..PitchSettings::birds(8000)
        };
        let tracks = settings.analyse(&samples).unwrap();
        prop_assert!(tracks.pitch_hz.iter().all(|hz| (low_hz..=band.high_hz()).contains(hz)));
        prop_assert!(tracks.cost.iter().all(|cost| (0.0..=1.0).contains(cost)));
        for track in [tracks.log_pitch(), tracks.volume, tracks.snr_db, tracks.spread_hz, tracks.volume_db] {
            prop_assert_eq!(track.len(), samples.len().div_ceil(hop));
            prop_assert!(track.iter().all(|value| value.is_finite()));
        }

        let stft = StftSettings::new(8000, window, hop);
        let frames = LogMelSettings { stft, band, ..LogMelSettings::new(8000) }.analyse(&samples).unwrap();
        let values = frames.log_mel.iter().chain(&frames.level_db).chain(&frames.peak_db).chain(&frames.snr_db);
        prop_assert!(values.into_iter().all(|value| value.is_finite()));
    }
}
