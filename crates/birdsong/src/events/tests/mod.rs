//! Both tasks on synthetic sound, whose events are known exactly.

mod discovery;
mod folders;
mod measures;
mod spotting;
mod transcription;

use std::f64::consts::TAU;

use birdsong_io::Segment;
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};

use super::{Annotated, Detector, Event, Measures};
use crate::batch::stream::events_in;
use crate::{Progress, Source};

const RATE: u32 = 24_000;

/// A note: its start and length in seconds, and its first and last pitch in hertz.
type Note = [f64; 4];

/// Noise, the calls that were added to it, and the marks of those with a label.
struct Scene {
    samples: Vec<f32>,
    marks: Vec<Segment>,
    rng: ChaCha12Rng,
}

impl Scene {
    fn new(seconds: f64, seed: u64) -> Self {
        let mut rng = ChaCha12Rng::seed_from_u64(seed);
        let samples = (0..(seconds * f64::from(RATE)) as usize)
            .map(|_| rng.random_range(-0.005..0.005))
            .collect();
        Self {
            samples,
            marks: Vec::new(),
            rng,
        }
    }

    /// Adds a call, a little different in pitch, tempo and level each time, and returns its end.
    fn sing(&mut self, start: f64, notes: &[Note], label: Option<&str>) -> f64 {
        let [pitch, tempo, level] =
            [0.02, 0.05, 0.3].map(|by| 1.0 + self.rng.random_range(-by..by));
        let mut end = start;
        for &[offset, seconds, first_hz, last_hz] in notes {
            let (from, seconds) = (start + tempo * offset, tempo * seconds);
            let stretch = self
                .samples
                .iter_mut()
                .skip((from * f64::from(RATE)) as usize);
            for (index, sample) in stretch
                .take((seconds * f64::from(RATE)) as usize)
                .enumerate()
            {
                let time = index as f64 / f64::from(RATE);
                let cycles =
                    pitch * time * (first_hz + 0.5 * (last_hz - first_hz) * time / seconds);
                let fade = (time.min(seconds - time) / 0.004).min(1.0);
                *sample += (0.05 * level * fade * (TAU * cycles).sin()) as f32;
            }
            end = from + seconds;
        }
        self.marks
            .extend(label.map(|label| Segment::new(start, end, label)));
        end
    }

    fn with(mut self, starts: &[f64], notes: &[Note], label: Option<&str>) -> Self {
        for &start in starts {
            self.sing(start, notes, label);
        }
        self
    }

    fn annotated(&self) -> Annotated {
        Annotated::from_samples("scene", &self.samples[..], RATE, self.marks.clone()).unwrap()
    }

    /// Asserts that exactly the marks are found, within `tolerance` seconds on average.
    #[track_caller]
    fn assert_found_by(&self, detector: &impl Detector, tolerance: f64) {
        self.assert_events(detector.detect(&self.samples, RATE).unwrap(), tolerance);
    }

    #[track_caller]
    fn assert_events(&self, events: Vec<Event>, tolerance: f64) {
        assert!(events.is_sorted_by(|a, b| a.start <= b.start));
        let mut measures = Measures::default();
        measures.add(
            &self.marks,
            &Vec::from_iter(events.iter().cloned().map(Segment::from)),
        );
        assert_eq!(measures.total().f1(), Some(1.0), "{measures:?}{events:.2?}");
        assert!(
            measures.boundary_error().unwrap() < tolerance,
            "{measures:?}"
        );
    }
}

/// Blocks of any size give the same events, and all but those of the last `delay` seconds come
/// before the stream ends.
fn assert_streams(detector: &impl Detector, scene: &Scene, delay: f64) {
    let (mut stream, mut events) = (detector.stream(RATE).unwrap(), Vec::new());
    assert!(stream.push(&[0.0, f32::NAN]).is_err());
    for block in scene.samples.chunks(331) {
        events.extend(stream.push(block).unwrap());
    }
    let last = stream.finish().unwrap();
    assert!(!events.is_empty());
    assert!(
        last.iter()
            .all(|event| event.end > scene.samples.len() as f64 / f64::from(RATE) - delay),
        "{last:?}"
    );
    assert_eq!(
        [events, last].concat(),
        detector.detect(&scene.samples, RATE).unwrap()
    );
}

/// Dividing one long source among many cores gives exactly the events of one stream.
fn assert_shares_among_cores(detector: &impl Detector, scene: &Scene, seconds: usize) {
    let samples = Vec::from_iter(
        scene
            .samples
            .iter()
            .copied()
            .cycle()
            .take(seconds * RATE as usize),
    );
    let expected = detector.detect(&samples, RATE).unwrap();
    let source = Source::samples("night", samples, RATE);
    let cores = rayon::ThreadPoolBuilder::new()
        .num_threads(32)
        .build()
        .unwrap();
    let (events, searched) = cores.install(|| events_in(detector, &source, Progress::SILENT));
    assert_eq!(searched.unwrap().seconds, seconds as f64);
    assert!(events.len() > seconds / 10 && events == expected);
}

fn assert_hears_nothing_in_silence(detector: &impl Detector) {
    for samples in [
        vec![],
        vec![0.3],
        vec![0.0; 48_000],
        Scene::new(0.25, 7).samples,
        Scene::new(6.0, 8).samples,
    ] {
        assert_eq!(detector.detect(&samples, RATE).unwrap(), []);
    }
}
