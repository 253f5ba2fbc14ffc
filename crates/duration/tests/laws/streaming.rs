//! The decoder on streams.

use approx::assert_relative_eq;
use birdsong_duration::{Decoder, Duration, Error, Family, Node, SegmentModel, Sigma, Visit};
use nalgebra::DMatrix;
use rand::RngExt;

use crate::random::{self, for_seeds};
use crate::reference::{NEVER, Reference};

/// A background, segment 0, and a call of two segments.
fn calls(family: Family) -> SegmentModel {
    let mut builder = SegmentModel::builder();
    let background = builder.segment(0, Duration::self_loop(200.0).unwrap());
    let part = Duration::nearest(family, 10.0, Sigma(2.0)).unwrap();
    let (first, last) = builder.chain([(1, part.clone()), (2, part)]);
    builder
        .arc(Node::Start, background, 1.0)
        .arc(last, background, 1.0);
    builder
        .arc(background, first, 0.9)
        .arc(background, Node::End, 0.1);
    builder.build().unwrap()
}

/// Frames that plainly come from the emissions that `truth` names.
fn plain(frames: usize, truth: impl Fn(usize) -> usize) -> DMatrix<f64> {
    DMatrix::from_fn(
        3,
        frames,
        |row, frame| if row == truth(frame) { 0.0 } else { -6.0 },
    )
}

fn one_call(frame: usize) -> usize {
    match frame {
        100..110 => 1,
        110..120 => 2,
        _ => 0,
    }
}

fn decode(
    mut decoder: Decoder,
    logs: &DMatrix<f64>,
    block: usize,
) -> Result<(Vec<Visit>, f64), Error> {
    let mut visits = Vec::new();
    for first in (0..logs.ncols()).step_by(block) {
        visits.extend(decoder.push(&logs.columns(first, block.min(logs.ncols() - first)))?);
    }
    let rest = decoder.finish_anywhere()?;
    Ok(([visits, rest.visits].concat(), rest.log_probability))
}

#[test]
fn block_sizes_change_nothing() {
    for_seeds(40, |rng| {
        let (model, logs) = (random::model(rng, 6, 6), random::logs(rng, 700));
        let decoder = model.decoder([u64::MAX, 30][rng.random_range(0..2)]);
        let whole = decode(decoder.clone(), &logs, 700);
        for block in [1, 37, 256] {
            assert_eq!(decode(decoder.clone(), &logs, block), whole);
        }
    });
}

#[test]
fn no_frame_waits_longer_than_the_delay_and_the_path_stays_possible() {
    let forced = std::cell::Cell::new(0);
    for_seeds(150, |rng| {
        let (model, logs) = (random::model(rng, 6, 6), random::logs(rng, 100));
        let delay = rng.random_range(0..40);
        let (mut decoder, mut path) = (model.decoder(delay), Vec::new());
        for frame in logs.column_iter() {
            let Ok(visits) = decoder.push(&frame) else {
                return;
            };
            path.extend(visits);
            assert!(decoder.frames() - decoder.decided_frames() <= delay);
            assert_eq!(
                path.last().map_or(0, |last| last.end),
                decoder.open_visit().map_or(0, |open| open.start)
            );
        }
        let Ok(rest) = decoder.finish() else { return };
        path.extend(rest.visits);
        let score = Reference::best(&model, &logs, Some(&path));
        assert!(score > NEVER && rest.log_probability <= score + 1e-6);
        if decoder.forced_decisions() == 0 {
            assert_relative_eq!(
                score,
                Reference::best(&model, &logs, None),
                max_relative = 1e-11
            );
        }
        forced.set(forced.get() + decoder.forced_decisions());
    });
    assert!(forced.get() > 100);
}

#[test]
fn a_call_comes_out_while_the_background_after_it_goes_on() {
    for family in Family::ALL {
        let mut decoder = calls(family).decoder(u64::MAX).with_check_interval(10);
        let visits = decoder.push(&plain(300, one_call)).unwrap();
        let starts: Vec<(usize, u64)> = visits
            .iter()
            .map(|visit| (visit.segment, visit.start))
            .collect();
        assert_eq!(starts, [(0, 0), (1, 100), (2, 110)]);
        let open = decoder.open_visit().unwrap();
        assert_eq!((open.segment, open.start), (0, 120));
        assert!(open.end > 250);
    }
}

#[test]
fn paths_that_never_agree_are_decided_by_the_delay() {
    let mut builder = SegmentModel::builder();
    for emission in 0..2 {
        let segment = builder.segment(emission, Duration::gaussian(5.0, Sigma(1.0)).unwrap());
        builder
            .arc(Node::Start, segment, 0.5)
            .arc(segment, segment, 0.9)
            .arc(segment, Node::End, 0.1);
    }
    let model = builder.build().unwrap();
    let logs = DMatrix::from_fn(2, 3000, |row, _| 0.01 * row as f64);
    assert_eq!(model.decoder(u64::MAX).push(&logs).unwrap(), []);
    let mut decoder = model.decoder(400);
    let visits = decoder.push(&logs).unwrap();
    assert!(visits.iter().all(|visit| visit.segment == 1) && visits.len() > 500);
    assert!(decoder.forced_decisions() > 0);
}

/// Scores that were never renormalised would reach 2e16, where a duration no longer counts.
#[test]
fn late_frames_are_as_exact_as_early_ones_in_the_same_memory() {
    for family in [Family::Ferguson, Family::Csdm] {
        let mut decoder = calls(family).decoder(2000);
        let mut block = plain(1024, one_call);
        block[(1, 109)] = -6.0;
        let alone = calls(family).viterbi(&block).unwrap().visits;
        block.add_scalar_mut(-1e11);
        let mut sizes = Vec::new();
        for round in 0..200 {
            let visits = decoder.push(&block).unwrap();
            let ends: Vec<u64> = visits
                .iter()
                .map(|visit| visit.end - round * 1024)
                .collect();
            assert_eq!(ends, [alone[0].end, alone[1].end, alone[2].end]);
            if round % 100 == 99 {
                // The commas of the debug text count the values that the decoder holds.
                sizes.push(format!("{decoder:?}").matches(',').count());
            }
        }
        assert_eq!(sizes[0], sizes[1]);
    }
}

#[test]
fn a_stream_may_be_cut_off_in_a_call() {
    let mut decoder = calls(Family::Ferguson).decoder(1000);
    assert_eq!(decoder.finish_anywhere().unwrap().visits, []);
    assert_eq!(decoder.push(&plain(114, one_call)).unwrap(), []);
    assert_eq!(
        decoder.finish_anywhere().unwrap().visits[2],
        Visit {
            segment: 2,
            start: 110,
            end: 114
        }
    );
    assert_eq!(decoder.finish().unwrap().visits.last().unwrap().segment, 0);
}

#[test]
fn a_bad_frame_loses_no_visit() {
    let mut decoder = calls(Family::Ferguson).decoder(1000);
    let mut logs = plain(6000, one_call);
    logs[(1, 5999)] = f64::NAN;
    assert!(
        decoder
            .push(&logs)
            .unwrap_err()
            .to_string()
            .contains("frame 5999")
    );
    assert_eq!(decoder.push(&plain(1, one_call)).unwrap().len(), 3);
}
