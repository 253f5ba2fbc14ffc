//! The sound that the kept models are asked about, and their answers as text.

use std::f64::consts::{PI, TAU};
use std::fmt::Write;

use birdsong::events::Detector;
use birdsong::io::Segment;
use birdsong::{Identifier, Recogniser, Recording};

const LABELS: [&str; 2] = ["rise", "fall"];
const NOTE_SECONDS: f64 = 0.15;
const SPACING_SECONDS: f64 = 0.5;

/// Rising and falling whistles in noise. It uses no generator that a dependency could change.
pub fn song(notes: &[usize], mut noise: u32) -> (Vec<f32>, Vec<Segment>) {
    let start_of = |place: usize| SPACING_SECONDS * (place as f64 + 0.5);
    let sample = |index: u32| {
        noise = noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let whistle = |(place, &note): (usize, &usize)| {
            let time = (f64::from(index) / 24e3 - start_of(place)).clamp(0.0, NOTE_SECONDS);
            let (hz, half_slope) = [(2e3, 4e3), (6e3, -5e3)][note];
            (PI * time / NOTE_SECONDS).sin().abs().sqrt()
                * (TAU * time * (hz + half_slope * time)).sin()
        };
        (0.2 * notes.iter().enumerate().map(whistle).sum::<f64>()
            + 0.02 * (f64::from(noise) / 2f64.powi(32) - 0.5)) as f32
    };
    let mark = |(place, &note): (usize, &usize)| {
        Segment::new(
            start_of(place),
            start_of(place) + NOTE_SECONDS,
            LABELS[note],
        )
    };
    (
        (0..(start_of(notes.len()) * 24e3) as u32)
            .map(sample)
            .collect(),
        notes.iter().enumerate().map(mark).collect(),
    )
}

/// Songs like the training sound, and unlike it: mixed, slower and lower, and in a wood.
fn probes() -> Vec<Vec<f32>> {
    let mixed = song(&[1, 0, 1, 1, 0], 9).0;
    let between = |index: usize| {
        let (before, share) = (index * 9 / 10, (index * 9 % 10) as f32 / 10.0);
        (1.0 - share) * mixed[before] + share * mixed[before + 1]
    };
    let slower = (0..mixed.len()).map(between).collect();
    let mut echoing = mixed.clone();
    for index in 1100..echoing.len() {
        echoing[index] += 0.6 * echoing[index - 1100];
    }
    vec![
        song(&[0, 0], 9).0,
        song(&[1, 1], 9).0,
        mixed,
        slower,
        echoing,
    ]
}

/// The fused ranking of each probe, and each system's scores and evidence.
pub fn scores_of(identifier: &Identifier) -> String {
    let mut text = String::new();
    for (number, probe) in probes().iter().enumerate() {
        let probe = Recording::new("probe", probe, 24_000, identifier.front_end()).unwrap();
        for class in identifier.identify(&probe).unwrap() {
            let (label, score, probability) = (class.label, class.score, class.probability);
            writeln!(
                text,
                "probe{number} fused {label} {score:.6} {probability:.6}"
            )
            .unwrap();
        }
        for (index, system) in identifier.recognisers().iter().enumerate() {
            for class in system.score(&probe).unwrap() {
                let place = class.evidence.map(|found| (found.model, found.samples));
                writeln!(
                    text,
                    "probe{number} system{index} {:.6} {place:?}",
                    class.score
                )
                .unwrap();
            }
        }
    }
    text
}

/// The events in each probe.
pub fn events_of(detector: &(impl Detector + ?Sized)) -> String {
    let mut text = String::new();
    for (number, probe) in probes().iter().enumerate() {
        for event in detector.detect(probe, 24_000).unwrap() {
            let (start, end, label, score) = (event.start, event.end, event.label, event.score);
            writeln!(text, "probe{number} {start:.6} {end:.6} {label} {score:.6}").unwrap();
        }
    }
    text
}
