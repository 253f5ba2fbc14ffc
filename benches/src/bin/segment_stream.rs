//! The streaming decoder on a loop of syllables over a background, at 250 frames a second.
//!
//! Usage: `segment_stream [MINUTES CHAINS LENGTH]`. The log-likelihoods are ready-made, so this
//! times the search alone. Every syllable played must be found.

use std::error::Error;
use std::time::Instant;

use birdsong_duration::{Duration, Family, Node, SegmentModel, Sigma};
use nalgebra::DMatrix;
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};

const FRAME_RATE: usize = 250;
const SEGMENT_FRAMES: usize = 3;
const GAP_FRAMES: usize = 35;

/// Chains that each end in a stretch of background, joined by a bigram. Segment 0 and emission 0
/// are the background at the start.
fn model(family: Family, chains: usize, length: usize) -> birdsong_duration::Result<SegmentModel> {
    let (part, gap) = (
        Duration::nearest(family, SEGMENT_FRAMES as f64, Sigma(1.0))?,
        Duration::self_loop(50.0)?,
    );
    let mut builder = SegmentModel::builder();
    let mut gaps = vec![builder.segment(0, gap.clone())];
    builder.arc(Node::Start, gaps[0], 1.0);
    let mut firsts = vec![Node::End];
    for chain in 0..chains {
        let parts = (1..=length).map(|place| (chain * length + place, part.clone()));
        let (first, last) = builder.chain(parts.chain([(0, gap.clone())]));
        firsts.push(first);
        gaps.push(last);
    }
    for &gap in &gaps {
        for &first in &firsts {
            builder.arc(gap, first, 1.0 / firsts.len() as f64);
        }
    }
    builder.build()
}

/// One second: a syllable between two stretches of background, in noise.
fn second(rng: &mut ChaCha12Rng, chain: usize, chains: usize, length: usize) -> DMatrix<f64> {
    DMatrix::from_fn(chains * length + 1, FRAME_RATE, |emission, frame| {
        let place = frame.wrapping_sub(GAP_FRAMES) / SEGMENT_FRAMES;
        let truth = if place < length {
            chain * length + place + 1
        } else {
            0
        };
        rng.random_range(-4.0..0.0) - if emission == truth { 0.0 } else { 8.0 }
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = std::env::args().skip(1).map(|text| text.parse());
    let (minutes, sizes) = match arguments.collect::<Result<Vec<usize>, _>>()?[..] {
        [] => (2, vec![(10, 5), (20, 15), (30, 30)]),
        [minutes @ (1..), chains @ (1..), length @ 1..=60] => (minutes, vec![(chains, length)]),
        _ => return Err("usage: segment_stream [MINUTES CHAINS LENGTH], LENGTH up to 60".into()),
    };
    println!("model     chains length  ms per second of audio");
    for (chains, length) in sizes {
        let mut rng = ChaCha12Rng::seed_from_u64(0);
        let seconds = [0, chains - 1].map(|chain| second(&mut rng, chain, chains, length));
        for family in [Family::SelfLoop, Family::Ferguson, Family::Csdm] {
            let mut decoder = model(family, chains, length)?.decoder(10 * FRAME_RATE as u64);
            let (start, mut visits) = (Instant::now(), 0);
            for block in seconds.iter().cycle().take(60 * minutes) {
                visits += decoder.push(block)?.len();
            }
            visits += decoder.finish()?.visits.len();
            let cost = start.elapsed().as_secs_f64() * 1e3 / (60 * minutes) as f64;
            assert_eq!(visits, 60 * minutes * (length + 1) + 1);
            println!("{:9} {chains:6} {length:6}  {cost:.3}", family.name());
        }
    }
    Ok(())
}
