use std::ops::Range;

use approx::assert_relative_eq;
use birdsong_stringmatch::Error;
use birdsong_stringmatch::notes::{Note, Segmenter, Tune};
use nalgebra::{DMatrix, DVector};
use proptest::collection::vec;
use proptest::prelude::*;

fn sounding_spans(tune: &Tune) -> Vec<Range<usize>> {
    tune.spans()
        .zip(tune.notes())
        .filter(|(_, note)| !note.is_rest())
        .map(|(span, _)| span)
        .collect()
}

fn only_note(pitch_hz: &[f64], volume: &[f64]) -> Note {
    let segmenter = Segmenter {
        min_frames: 1,
        ..Segmenter::default()
    };
    let tune = segmenter
        .segment(pitch_hz, volume, &vec![0.0; volume.len()])
        .unwrap();
    assert_eq!(tune.notes().len(), 1);
    tune.notes()[0]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_parabola_solves_the_weighted_equations(frames in vec((500.0..8000.0f64, 0.1..1.0f64), 3..60)) {
        let (pitch_hz, volume): (Vec<f64>, Vec<f64>) = frames.into_iter().unzip();
        let count = volume.len();
        let rows = DMatrix::from_fn(count, 3, |i, power| volume[i] * (i as f64 + 0.5).powi(power as i32));
        let targets = DVector::from_fn(count, |i, _| volume[i] * pitch_hz[i].log2());
        let (q, r) = rows.qr().unpack();
        let expected = r.solve_upper_triangular(&q.tr_mul(&targets)).unwrap();

        let note = only_note(&pitch_hz, &volume);
        let pitch = note.pitch().unwrap();
        assert_relative_eq!(&[pitch.constant, pitch.linear, pitch.quadratic][..], expected.as_slice(), epsilon = 1e-8);
        let volume = DVector::from_vec(volume);
        assert_relative_eq!(note.volume(), volume.norm() / volume.max() / (count as f64).sqrt(), epsilon = 1e-12);
    }

    #[test]
    fn notes_are_the_frames_that_reach_an_onset(
        frames in vec((0..3usize, 0..3usize), 0..50), max_gap in 0..3usize, min_frames in 0..4usize,
    ) {
        // Grade 0 passes the onset threshold, 1 only the sustain threshold, and 2 neither. The
        // last frame is the loudest, and no note.
        let grade: Vec<usize> = frames.iter().map(|&(volume, cost)| volume.max(cost)).collect();
        let track = |grades: [f64; 3], pick: fn(&(usize, usize)) -> usize| -> Vec<f64> {
            frames.iter().map(|frame| grades[pick(frame)]).chain([1.0]).collect()
        };
        let (volume, cost) = (track([0.5, 0.07, 0.01], |f| f.0), track([0.1, 0.18, 0.5], |f| f.1));
        let voiced: Vec<usize> = (0..grade.len())
            .filter(|&i| (0..grade.len()).any(|j| grade[j] == 0 && grade[i.min(j)..=i.max(j)].iter().all(|&g| g < 2)))
            .collect();
        let expected: Vec<Range<usize>> = voiced
            .chunk_by(|a, b| b - a <= max_gap + 1)
            .map(|run| run[0]..run[run.len() - 1] + 1)
            .filter(|span| span.len() >= min_frames)
            .collect();

        let segmenter = Segmenter { max_gap, min_frames, ..Segmenter::default() };
        let tune = segmenter.segment(&vec![3000.0; cost.len()], &volume, &cost).unwrap();
        assert_eq!(sounding_spans(&tune), expected);
    }
}

#[test]
fn short_notes_get_a_level_or_a_line() {
    let level = only_note(&[1024.0], &[1.0]).pitch().unwrap();
    assert_eq!(
        (level.constant, level.linear, level.quadratic),
        (10.0, 0.0, 0.0)
    );
    let line = only_note(&[1024.0, 2048.0], &[1.0, 0.3]).pitch().unwrap();
    assert_eq!(line.quadratic, 0.0);
    assert_relative_eq!(
        &[line.at(0.5), line.at(1.5)][..],
        &[10.0, 11.0][..],
        epsilon = 1e-12
    );
}

#[test]
fn an_unvoiced_frame_inside_a_note_does_not_bend_it() {
    for unvoiced in [f64::NAN, 0.0] {
        let note = only_note(&[1024.0, 1024.0, unvoiced, 1024.0], &[1.0; 4]);
        assert_relative_eq!(note.mean_pitch().unwrap(), 10.0, epsilon = 1e-12);
    }
}

#[test]
fn silence_has_no_notes() {
    let segmenter = Segmenter::default();
    assert_eq!(segmenter.segment::<f32>(&[], &[], &[]), Ok(Tune::default()));
    assert_eq!(
        segmenter.segment(&[900.0; 9], &[0.0; 9], &[0.0; 9]),
        Ok(Tune::default())
    );
}

#[test]
fn bad_input_is_named() {
    let segmenter = Segmenter::default();
    assert_eq!(
        segmenter.segment(&[900.0; 2], &[1.0; 2], &[0.0]),
        Err(Error::TrackLength {
            track: "cost",
            frames: 1,
            expected: 2
        })
    );
    for (volume, cost) in [(-20.0, 0.0), (f64::NAN, 0.0), (1.0, f64::NAN)] {
        assert!(matches!(
            segmenter.segment(&[900.0], &[volume], &[cost]),
            Err(Error::InvalidValue { .. })
        ));
    }
    assert!(
        Segmenter {
            sustain_volume: 0.5,
            ..segmenter
        }
        .check()
        .is_err()
    );
    assert!(
        Segmenter {
            onset_cost: f64::NAN,
            ..segmenter
        }
        .check()
        .is_err()
    );
}
