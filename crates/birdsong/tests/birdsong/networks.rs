//! Models with a source of embeddings. The birds here differ only above the default band, so only
//! the network can tell them apart.

use std::f32::consts::{PI, TAU};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use birdsong::dsp::StftSettings;
use birdsong::events::{Detector, Event, Spotter, SpotterSettings};
use birdsong::io::{Segment, write_wav};
use birdsong::systems::{Embeddings, LocalPatches, Patches};
use birdsong::{
    Annotated, Corpus, Embedder, Error, FrontEnd, Fusion, Identifier, IdentifyOptions, Network,
    NetworkFault, NetworkInfo, Progress, Recording, Result, System, Trainer,
};

const RATE: u32 = 32_000;
const OVERTONES_HZ: [f32; 3] = [12_750.0, 13_750.0, 14_750.0];

/// The power in each band of 500 Hz, changed by `alter`.
#[derive(Clone)]
pub struct BandPowers {
    checksum: &'static str,
    alter: fn(Vec<f32>) -> Vec<f32>,
    windows: Arc<AtomicUsize>,
}

impl BandPowers {
    pub fn network() -> Network {
        Network::new(Self::altered("1", |powers| powers)).unwrap()
    }

    fn altered(checksum: &'static str, alter: fn(Vec<f32>) -> Vec<f32>) -> Self {
        Self {
            checksum,
            alter,
            windows: Arc::default(),
        }
    }
}

impl Embedder for BandPowers {
    fn info(&self) -> NetworkInfo {
        NetworkInfo {
            name: "band powers".into(),
            checksum: self.checksum.into(),
            output: "powers".into(),
            sample_rate: RATE,
            window_samples: RATE as usize,
        }
    }

    fn embed(&self, window: &[f32]) -> Result<Vec<f32>> {
        self.windows.fetch_add(1, Ordering::Relaxed);
        assert_eq!(window.len(), RATE as usize);
        let power = StftSettings::new(RATE, 256, 256)
            .analyse(window)?
            .column_mean();
        let bands = power.as_slice().chunks_exact(power.len() / 32);
        Ok((self.alter)(bands.map(|bins| bins.iter().sum()).collect()))
    }
}

/// One whistle every 0.7 s, with an overtone that tells the `bird`.
fn song(bird: usize, calls: usize, mut noise: u32) -> (Vec<f32>, Vec<Segment>) {
    let sample = |index: usize| {
        noise = noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let time = ((index % 22_400) as f32 / RATE as f32 - 0.3).clamp(0.0, 0.15);
        let whistle = (TAU * time * (2e3 + 4e3 * time)).sin();
        let overtone = 2.0 * (TAU * time * OVERTONES_HZ[bird]).sin();
        0.1 * (PI * time / 0.15).sin() * (whistle + overtone)
            + 0.01 * (noise as f32 / 2f32.powi(32) - 0.5)
    };
    let mark =
        |call: usize| Segment::new(0.7 * call as f64 + 0.3, 0.7 * call as f64 + 0.45, "call");
    (
        (0..calls * 22_400).map(sample).collect(),
        (0..calls).map(mark).collect(),
    )
}

fn recording(bird: usize, noise: u32, front_end: FrontEnd) -> Recording {
    Recording::new("song", &song(bird, 2, noise).0, RATE, front_end).unwrap()
}

fn corpus(front_end: FrontEnd) -> Corpus {
    let mut corpus = Corpus::default();
    for noise in 0..9 {
        let bird = noise as usize % 3;
        corpus
            .add(&bird.to_string(), recording(bird, noise, front_end))
            .unwrap();
    }
    corpus
}

fn wide() -> FrontEnd {
    FrontEnd::default().with_network_rate(RATE).unwrap()
}

fn alone(network: Network, front_end: FrontEnd) -> Result<Identifier> {
    Fusion::of([System::from(Embeddings { network })]).train(&corpus(front_end), Progress::SILENT)
}

fn fault<T>(outcome: Result<T>) -> Option<NetworkFault> {
    match outcome {
        Err(Error::Network { fault, .. }) => Some(fault),
        _ => None,
    }
}

#[test]
fn a_network_hears_above_the_working_rate_in_clips_and_in_windows_of_a_file() {
    let mut fusion = Fusion::with_network(BandPowers::network());
    fusion.systems[0] = Patches {
        entries: 20,
        transposition_bands: 0,
    }
    .into();
    fusion.systems[2] = LocalPatches { entries: 16 }.into();
    let identifier = fusion.train(&corpus(wide()), Progress::SILENT).unwrap();
    assert!(identifier.weights()[1] > identifier.weights()[0]);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("three birds.wav");
    write_wav(
        &path,
        &[0, 1, 2].map(|bird| song(bird, 4, 20).0).concat(),
        RATE,
    )
    .unwrap();
    let options = IdentifyOptions {
        window_seconds: Some(1.4),
        channel: None,
    };
    let windows = identifier.identify_file(&path, options).windows;
    for bird in 0..3 {
        assert_eq!(
            identifier.identify(&recording(bird, 30, wide())).unwrap()[0].class,
            bird
        );
        let window = &windows[4 * bird + 1];
        assert_eq!(window.ranking[0].class, bird);
        approx::assert_abs_diff_eq!(window.start, 2.8 * bird as f64 + 0.7, epsilon = 1e-9);
    }
}

#[test]
fn a_narrowed_band_holds_for_the_network_too() {
    let lead = |front_end| {
        let system = Embeddings {
            network: BandPowers::network(),
        };
        let model = system.train(&corpus(front_end), Progress::SILENT).unwrap();
        let scores = birdsong::Recogniser::score(&model, &recording(0, 30, front_end)).unwrap();
        (scores[0].score - scores[1].score).abs()
    };
    let narrow = FrontEnd::band(200.0, 8000.0)
        .unwrap()
        .with_network_rate(RATE);
    assert!(lead(wide()) > 0.5 && lead(narrow.unwrap()) < 0.05);
}

#[test]
fn a_loaded_identifier_needs_the_very_network_and_then_scores_as_before() {
    let (folder, network) = (tempfile::tempdir().unwrap(), BandPowers::network());
    let (path, clip) = (folder.path().join("model"), || recording(1, 30, wide()));
    let trained = alone(network.clone(), wide()).unwrap();
    trained.save(&path).unwrap();
    let loaded = Identifier::load(&path).unwrap();
    assert_eq!(
        fault(loaded.identify(&clip())),
        Some(NetworkFault::NotGiven)
    );
    let other = Network::new(BandPowers::altered("2", |powers| powers)).unwrap();
    assert!(matches!(
        fault(loaded.clone().with_network(&other)),
        Some(NetworkFault::Different(_))
    ));
    let ranking = loaded.with_network(&network).unwrap().identify(&clip());
    assert_eq!(ranking.unwrap(), trained.identify(&clip()).unwrap());
}

#[test]
fn a_faulty_network_and_sound_without_its_rate_are_refused() {
    let network = |alter| Network::new(BandPowers::altered("1", alter)).unwrap();
    let message = |alter| alone(network(alter), wide()).unwrap_err().to_string();
    assert!(
        message(|_| vec![f32::NAN; 4])
            .ends_with("band powers gave an embedding with a number that is not finite")
    );
    assert!(message(|_| Vec::new()).contains("an embedding of 0 numbers"));
    assert!(
        message(|powers| vec![1.0; 2 + usize::from(powers[25] > powers[27])])
            .contains("one length")
    );
    assert_eq!(
        fault(alone(BandPowers::network(), FrontEnd::default())),
        Some(NetworkFault::Rate(RATE))
    );
}

fn spotter(embedder: Option<BandPowers>) -> Spotter {
    let marked = [1, 2].map(|noise| {
        let (samples, marks) = song(0, 4, noise);
        Annotated::from_samples("dusk", samples, RATE, marks).unwrap()
    });
    let settings = SpotterSettings {
        simulated_minutes: 2.0,
        network: embedder.map(|embedder| Network::new(embedder).unwrap()),
        ..SpotterSettings::default()
    };
    let trained = Spotter::train(&marked, &settings, Progress::SILENT).unwrap();
    trained.with_threshold(-100.0).unwrap()
}

#[test]
fn a_network_moves_the_scores_of_promising_calls_and_not_their_edges() {
    let embedder = BandPowers::altered("1", |powers| powers[24..].to_vec());
    let (plain, helped) = (spotter(None), spotter(Some(embedder.clone())));
    let survey = [
        song(0, 4, 5).0,
        vec![0.0; 60 * RATE as usize],
        song(2, 4, 6).0,
    ]
    .concat();
    embedder.windows.store(0, Ordering::Relaxed);
    let [before, after] = [&plain, &helped].map(|spotter| spotter.detect(&survey, RATE).unwrap());
    assert!((1..=before.len()).contains(&embedder.windows.load(Ordering::Relaxed)));
    let edges =
        |events: &[Event]| Vec::from_iter(events.iter().map(|event| (event.start, event.end)));
    assert_eq!(edges(&before), edges(&after));
    assert_eq!(before.len(), 8, "{before:?}");
    for (before, after) in before.iter().zip(&after) {
        let change = after.score - before.score;
        assert!(
            if before.start < 3.0 {
                change > 1.0
            } else {
                change < -4.0
            },
            "{after:?}: {change}"
        );
    }

    let folder = tempfile::tempdir().unwrap();
    helped.save(folder.path().join("model")).unwrap();
    let loaded = Spotter::load(folder.path().join("model")).unwrap();
    assert_eq!(fault(loaded.stream(RATE)), Some(NetworkFault::NotGiven));
    let loaded = loaded
        .with_network(&Network::new(embedder).unwrap())
        .unwrap();
    let (mut stream, mut in_blocks) = (loaded.stream(RATE).unwrap(), Vec::new());
    survey
        .chunks(1234)
        .for_each(|block| in_blocks.extend(stream.push(block).unwrap()));
    in_blocks.extend(stream.finish().unwrap());
    assert_eq!(in_blocks, after);

    let deaf = spotter(Some(BandPowers::altered("1", |_| vec![1.0; 4])));
    assert_eq!(deaf.detect(&survey, RATE).unwrap(), before);
}

#[test]
fn a_spotter_expects_what_it_does_with_its_network_also_in_a_high_band() {
    let marked = [1, 2].map(|noise| {
        let (samples, marks) = song(0, 4, noise);
        Annotated::from_samples("dusk", samples, RATE, marks).unwrap()
    });
    // Only the network hears that this is another bird. It fades into the noise, so that some of its
    // scores lie just over the threshold.
    let (near, hiss) = (song(2, 12, 3).0, song(2, 12, 4).0);
    let fading = near.iter().zip(hiss).enumerate();
    let fading =
        fading.map(|(at, (one, other))| one + 6.0 * at as f32 / RATE as f32 * (one - other));
    let survey = Annotated::from_samples("survey", Vec::from_iter(fading), RATE, Vec::new());
    let recordings = [&marked[..], &[survey.unwrap()]].concat();
    let overtones = Network::new(BandPowers::altered("1", |powers| powers[24..].to_vec())).unwrap();
    let train = |network, front_end| {
        let settings = SpotterSettings {
            simulated_minutes: 2.0,
            network,
            front_end,
            ..SpotterSettings::default()
        };
        Spotter::train(&recordings, &settings, Progress::SILENT).unwrap()
    };
    let [alone, helped] = [None, Some(overtones)].map(|network| {
        train(network, FrontEnd::default())
            .expectation("call")
            .unwrap()
    });
    assert!(
        helped.unreviewed.events < alone.unreviewed.events,
        "{helped:?} {alone:?}"
    );
    assert_eq!(helped.recall(), Some(1.0));
    assert_eq!(helped.generated.per_hour(), None);

    let high = train(
        Some(BandPowers::network()),
        FrontEnd::band(11_500.0, 15_500.0).unwrap(),
    );
    assert_eq!(high.detect(&song(0, 4, 9).0, RATE).unwrap().len(), 4);
}
