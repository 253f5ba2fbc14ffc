use birdsong_duration::{Duration, Node, SegmentModel, Sigma};
use birdsong_hmm::{DiagonalGaussians, Emissions, nalgebra::DMatrix};
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};

use super::*;

const EMISSIONS: usize = 4;
const FLOOR: f64 = -3.0;
/// Deep enough that no best path is cut.
const NO_CUT: f64 = 80.0;

struct Case {
    parts: Vec<Part>,
    gaussians: DiagonalGaussians,
    frames: DMatrix<f64>,
    background: Vec<f64>,
    shared: Option<Vec<f64>>,
}

impl Case {
    fn random(random: &mut ChaCha12Rng, length: usize) -> Self {
        let parts = (0..random.random_range(1..4))
            .map(|_| random_part(random))
            .collect();
        let dimensions = random.random_range(1..4);
        let mut matrix = |rows, columns, low: f64, high: f64| {
            DMatrix::from_fn(rows, columns, |_, _| random.random_range(low..high))
        };
        let (means, variances) = (
            matrix(dimensions, EMISSIONS, 9.0, 12.0),
            matrix(dimensions, EMISSIONS, 0.2, 1.0),
        );
        let (frames, shared) = (
            matrix(dimensions, length, 8.0, 13.0),
            matrix(1, length, -2.0, 0.5),
        );
        let background = matrix(1, length, -2.0, -1.0) * dimensions as f64;
        Self {
            parts,
            gaussians: DiagonalGaussians::new(means, variances).unwrap(),
            frames,
            background: background.as_slice().to_vec(),
            shared: random.random_bool(0.5).then(|| shared.as_slice().to_vec()),
        }
    }

    fn haystack(&self) -> Haystack {
        let haystack = Haystack::new(&self.frames, &self.background, FLOOR).unwrap();
        match &self.shared {
            Some(scores) => haystack.with_shared(scores).unwrap(),
            None => haystack,
        }
    }

    /// Exact segment Viterbi between two end states, whose frames and arcs cost nothing in all.
    fn exact(&self) -> Option<f64> {
        let mut builder = SegmentModel::builder();
        let [before, after] =
            [(); 2].map(|()| builder.segment(EMISSIONS, Duration::self_loop(2.0).unwrap()));
        let mut from = builder.junction();
        builder
            .arc(Node::Start, before, 0.5)
            .arc(Node::Start, from, 0.5)
            .arc(before, from, 1.0);
        for part in &self.parts {
            let next = builder.junction();
            for (rounds, &probability) in part.rounds.iter().enumerate() {
                let (first, last) = builder.chain((0..rounds).flat_map(|_| part.segments.clone()));
                builder.arc(from, first, probability).arc(last, next, 1.0);
            }
            from = next;
        }
        builder
            .arc(from, after, 0.5)
            .arc(from, Node::End, 0.5)
            .arc(after, Node::End, 1.0);
        let likelihoods = self.gaussians.log_likelihoods(&self.frames).unwrap();
        let scores = DMatrix::from_fn(EMISSIONS + 1, self.frames.ncols(), |row, frame| {
            match (row, &self.shared) {
                (EMISSIONS, _) => 2f64.ln(),
                (0, Some(shared)) => shared[frame],
                _ => (likelihoods[(row, frame)] - self.background[frame]).max(FLOOR),
            }
        });
        let path = builder.build().unwrap().viterbi(&scores).ok()?;
        Some(path.log_probability + 4f64.ln())
    }
}

fn random_part(random: &mut ChaCha12Rng) -> Part {
    let mut segment = || {
        let mean = random.random_range(1.0..7.0);
        let duration = match random.random_range(0..5) {
            0 => Duration::self_loop(mean),
            1 => Duration::csdm_with_states(mean + 2.0, 3),
            2 => Duration::ferguson(&[0.2, 0.5, 0.0, 0.0, 0.3], 0.0),
            _ => Duration::gaussian(mean, Sigma(0.8)),
        };
        (random.random_range(0..EMISSIONS), duration.unwrap())
    };
    let segments = vec![segment(), segment()];
    match random.random_range(0..4) {
        0 => Part {
            segments,
            rounds: vec![0.3, 0.7],
        },
        1 => Part {
            segments,
            rounds: vec![0.0, 0.2, 0.0, 0.8],
        },
        _ => Part::once(segments),
    }
}

#[test]
fn the_search_equals_exact_segment_viterbi() {
    let mut random = ChaCha12Rng::seed_from_u64(1);
    let (mut found, mut impossible) = (0, 0);
    for length in (1..=120).chain([2047, 2049, 4200]) {
        let case = Case::random(
            &mut random,
            if length < 40 { 1 + length / 8 } else { length },
        );
        let (haystack, gaussians) = (case.haystack(), Gaussians::new(&case.gaussians));
        let mut searcher = Searcher::new(&haystack);
        // Another model first leaves the working memory dirty.
        let other = Chain::new(&[random_part(&mut random)], 3.0).unwrap();
        searcher.best(&other, &gaussians, 0..usize::MAX).unwrap();
        let chain = Chain::new(&case.parts, NO_CUT).unwrap();
        match (
            searcher.best(&chain, &gaussians, 0..usize::MAX).unwrap(),
            case.exact(),
        ) {
            (Some(fast), Some(exact)) if (f64::from(fast.score) - exact).abs() < 1e-3 => found += 1,
            (None, None) => impossible += 1,
            (fast, exact) => panic!("case {length}: {fast:?} against {exact:?}"),
        }
    }
    assert!(found > 80 && impossible > 5, "{found} and {impossible}");
}

#[test]
fn a_planted_tune_is_found_across_blocks_and_only_among_its_starts() {
    let row = |values: &[f64]| DMatrix::from_row_slice(1, values.len(), values);
    let mut values = vec![0.0; 5000];
    values[2040..2052].fill(5.0);
    values[2052..2060].fill(9.0);
    let haystack = Haystack::new(&row(&values), &[-1.0; 5000], FLOOR).unwrap();
    let gaussians =
        Gaussians::new(&DiagonalGaussians::new(row(&[5.0, 9.0]), row(&[1.0, 1.0])).unwrap());
    let tune = [(0, 11.0), (1, 9.0)]
        .map(|(emission, mean)| (emission, Duration::gaussian(mean, Sigma(1.0)).unwrap()));
    let chain = Chain::new(&[Part::once(tune.to_vec())], 4.5).unwrap();
    let mut searcher = Searcher::new(&haystack);
    let found = searcher.best(&chain, &gaussians, 0..5000).unwrap().unwrap();
    // One frame of the first note is left out, since that suits its duration better.
    assert_eq!(
        (
            searcher.start_of(&chain, &gaussians, 0..5000).unwrap(),
            found.end
        ),
        (Some(2041), 2060)
    );
    assert!(
        searcher
            .best(&chain, &gaussians, 2100..5000)
            .unwrap()
            .unwrap()
            .score
            < found.score - 40.0
    );
    assert_eq!(searcher.best(&chain, &gaussians, 4995..5000).unwrap(), None);
}

#[test]
fn what_does_not_fit_together_is_refused() {
    let case = Case::random(&mut ChaCha12Rng::seed_from_u64(2), 10);
    let once = |emission| Part::once(vec![(emission, Duration::self_loop(2.0).unwrap())]);
    assert!(Chain::new(&[], 4.0).is_err() && Chain::new(&[once(0)], f64::NAN).is_err());
    assert!(
        Chain::new(
            &[Part {
                rounds: vec![0.5, 0.4],
                ..once(0)
            }],
            4.0
        )
        .is_err()
    );
    assert!(Haystack::new(&case.frames, &[0.0; 9], FLOOR).is_err());
    assert!(Haystack::new(&case.frames, &[f64::NAN; 10], FLOOR).is_err());
    let chain = Chain::new(&[once(EMISSIONS)], 4.0).unwrap();
    assert!(
        Searcher::new(&case.haystack())
            .best(&chain, &Gaussians::new(&case.gaussians), 0..10)
            .is_err()
    );
}
