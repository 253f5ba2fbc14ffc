use birdsong_dsp::{FlooredStft, NOISE_SECONDS, Spectrum, StftSettings};

use crate::signals::{RATE, add, call, decibels, hiss, tone, wobble};

const DEVIATION: f32 = 0.01;
const SECOND: usize = RATE as usize;
/// The bin of 3 kHz.
const BIN: usize = 32;

/// The floor of each 10 ms frame, in dB above white noise of `DEVIATION`.
fn floor_db(samples: &[f32]) -> Vec<Vec<f32>> {
    let mut stft = FlooredStft::new(StftSettings::new(RATE, 256, 240), NOISE_SECONDS).unwrap();
    let per_bin = DEVIATION * DEVIATION / 128.0;
    let mut floors = Vec::new();
    let mut keep = |frame: Spectrum<'_>| {
        floors.push(
            frame
                .noise
                .iter()
                .map(|noise| decibels(noise / per_bin))
                .collect(),
        )
    };
    stft.push(samples, &mut keep).unwrap();
    stft.finish(keep);
    floors
}

fn mean(floor_db: &[f32]) -> f32 {
    decibels(floor_db.iter().map(|db| 10f32.powf(db / 10.0)).sum::<f32>() / floor_db.len() as f32)
}

#[test]
fn hiss_reads_as_its_mean_power_from_the_first_frame() {
    for (samples, tolerance_db) in [(SECOND / 4, 2.0), (2 * SECOND, 1.0), (12 * SECOND, 0.5)] {
        let floors = floor_db(&hiss(samples, DEVIATION));
        assert_eq!(floors.len(), samples / 240);
        for floor in [&floors[0], &floors[floors.len() - 1]] {
            assert!(
                mean(floor).abs() < tolerance_db,
                "{} dB in {samples} samples",
                mean(floor)
            );
        }
    }
}

#[test]
fn a_clip_that_is_all_bird_keeps_the_bird_out_of_the_floor() {
    let mut harsh = vec![0.0; SECOND / 4];
    for partial in 0..20 {
        add(
            &mut harsh,
            0,
            &tone(
                0.25,
                2000.0 + 100.0 * f64::from(partial) + f64::from(partial * partial),
                0.1,
            ),
        );
    }
    for mut clip in [tone(0.25, 3000.0, 0.5), harsh] {
        add(&mut clip, 0, &hiss(SECOND / 4, DEVIATION));
        assert!(floor_db(&clip)[12][BIN] < 8.0);
    }
}

#[test]
fn a_long_whistle_or_an_endless_trill_is_not_background() {
    for (start, bird) in [
        (0, tone(6.0, 3000.0, 0.5)),
        (4, tone(6.0, 3000.0, 0.5)),
        (0, call(RATE, 14.0, &[0.1], wobble(4000.0, 0.4, 12.5))),
    ] {
        let mut samples = hiss(14 * SECOND, DEVIATION);
        add(&mut samples, start * SECOND, &bird);
        assert!(floor_db(&samples).iter().all(|floor| floor[BIN] < 6.0));
    }
}

#[test]
fn an_insect_that_never_stops_is_background() {
    let mut samples = hiss(12 * SECOND, DEVIATION);
    add(&mut samples, 0, &tone(12.0, 3000.0, 0.1));
    let floor = &floor_db(&samples)[0];
    // The tone has 50 times the hiss's power, two thirds of it in one bin of 128.
    assert!(floor[BIN] > decibels(50.0 * 128.0 * 2.0 / 3.0) && floor[BIN + 6].abs() < 2.0);
}

#[test]
fn the_floor_follows_a_change_of_background() {
    let floors = floor_db(
        &[
            hiss(12 * SECOND, DEVIATION),
            hiss(12 * SECOND, 10.0 * DEVIATION),
        ]
        .concat(),
    );
    assert!(mean(&floors[1100]).abs() < 1.5 && (mean(&floors[1800]) - 20.0).abs() < 1.5);
}

#[test]
fn digital_silence_is_passed_over() {
    let padded = [vec![0.0; 6 * SECOND], hiss(3 * SECOND, DEVIATION)].concat();
    assert!(mean(&floor_db(&padded)[700]).abs() < 1.0);
    assert!(
        floor_db(&[0.0; SECOND])
            .concat()
            .iter()
            .all(|db| db.is_finite())
    );
}
