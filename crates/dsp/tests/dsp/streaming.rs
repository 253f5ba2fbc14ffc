//! No result depends on how its input is cut into blocks.

use birdsong_dsp::{
    ActivityDetector, ActivitySettings, Deltas, Envelope, EnvelopeSettings, LogMel, LogMelSettings,
    Mfcc, MfccSettings, PitchMethod, PitchSettings, PitchTracker, Synthesiser, Tracks, synthesise,
    with_deltas,
};
use nalgebra::DMatrix;

use crate::signals::{add, call, hiss, wobble};

const RATE: u32 = 8000;

fn song() -> Vec<f32> {
    let mut samples = hiss(24_001, 0.01);
    for start in [0, 9000, 22_000] {
        add(
            &mut samples,
            start,
            &call(RATE, 0.4, &[0.2, 0.4], wobble(1100.0, 0.2, 7.0)),
        );
    }
    samples
}

/// Blocks of uneven lengths, with empty and single ones among them.
fn blocks(mut values: &[f32]) -> impl Iterator<Item = &[f32]> {
    let lengths = [0, 1, 1, 7, 40, 0, 333, 2, 9001].into_iter().cycle();
    lengths.map_while(move |length| {
        (!values.is_empty()).then(|| values.split_off(..length.min(values.len())).unwrap())
    })
}

#[test]
fn tracks() {
    let samples = song();
    for (name, method) in PitchMethod::NAMED {
        for hop in [3, 40] {
            let settings = PitchSettings {
                method,
                hop,
                noise_seconds: 1.5,
                peak_seconds: 0.3,
                ..PitchSettings::birds(RATE)
            };
            let (mut tracker, mut tracks) =
                (PitchTracker::new(settings).unwrap(), Tracks::default());
            blocks(&samples).for_each(|block| tracks.append(&tracker.push(block).unwrap()));
            assert!(
                tracks.len() * hop > RATE as usize,
                "{name} holds back too much"
            );
            tracks.append(&tracker.finish());
            assert!(tracks == settings.analyse(&samples).unwrap(), "{name}");
        }
    }
}

#[test]
fn log_mel_and_activity() {
    let settings = LogMelSettings {
        noise_seconds: 1.5,
        peak_seconds: 0.3,
        ..LogMelSettings::new(RATE)
    };
    let mut stream = LogMel::new(settings).unwrap();
    let mut frames = stream.push(&[]).unwrap();
    blocks(&song()).for_each(|block| frames.append(&stream.push(block).unwrap()));
    assert!(frames.len() > 100);
    frames.append(&stream.finish());
    assert!(frames == settings.analyse(&song()).unwrap());

    let activity = ActivitySettings {
        peak_seconds: 0.5,
        ..ActivitySettings::default()
    };
    let mut detector = ActivityDetector::new(activity, 100.0).unwrap();
    let pairs = blocks(&frames.level_db).zip(blocks(&frames.snr_db));
    let mut sounds: Vec<_> = pairs
        .flat_map(|(level, snr)| detector.push(level, snr).unwrap())
        .collect();
    sounds.extend(detector.finish());
    assert_eq!(sounds.len(), 3);
    assert_eq!(
        sounds,
        activity
            .detect(&frames.level_db, &frames.snr_db, 100.0)
            .unwrap()
    );
}

#[test]
fn mfccs_and_deltas() {
    let settings = MfccSettings::new(RATE);
    let (mut mfcc, mut deltas) = (Mfcc::new(settings).unwrap(), Deltas::new(20, 2, 2).unwrap());
    let mut cepstra: Vec<DMatrix<f32>> = blocks(&song())
        .map(|block| mfcc.push(block).unwrap())
        .collect();
    cepstra.push(mfcc.finish());
    let mut features: Vec<_> = cepstra
        .iter()
        .map(|block| deltas.push(block).unwrap())
        .collect();
    features.push(deltas.finish());
    let whole = with_deltas(&settings.analyse(&song()).unwrap(), 2, 2).unwrap();
    assert!(features.iter().flatten().eq(&whole));
}

#[test]
fn envelope_and_synthesis() {
    let settings = EnvelopeSettings::new(RATE, 40);
    let mut envelope = Envelope::new(settings).unwrap();
    let mut volume: Vec<f32> = blocks(&song())
        .flat_map(|block| envelope.push(block).unwrap())
        .collect();
    volume.extend(envelope.finish());
    assert_eq!(volume, settings.analyse(&song()).unwrap());

    let pitch_hz: Vec<f32> = volume
        .iter()
        .map(|volume| 1000.0 + 1000.0 * volume)
        .collect();
    let mut synthesiser = Synthesiser::new(199.7, RATE).unwrap();
    let pairs = blocks(&pitch_hz).zip(blocks(&volume));
    let mut samples: Vec<f32> = pairs
        .flat_map(|(pitch, volume)| synthesiser.push(pitch, volume).unwrap())
        .collect();
    samples.extend(synthesiser.finish());
    assert!(samples == synthesise(&pitch_hz, &volume, 199.7, RATE).unwrap());
}
