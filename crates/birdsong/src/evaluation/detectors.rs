//! Measures a transcriber or a spotter, on test recordings or by cross-validation.

use birdsong_io::Segment;

use crate::batch::stream::{Detector, events_in};
use crate::corpus::annotated::Annotated;
use crate::corpus::folds::split_marked;
use crate::error::{Error, Result};
use crate::evaluation::agreement::Measures;
use crate::parallel;
use crate::progress::Progress;
use crate::spot::{Spotter, SpotterSettings};
use crate::transcribe::{Transcriber, TranscriberSettings};

const FOLDS: usize = 5;

/// Trains a [`Transcriber`] and measures it on `test`. With no `test`, each of up to five folds of
/// `train` is tested in turn; a fold holds whole recordings, and whole groups of them.
pub fn evaluate_transcription(
    train: &[Annotated],
    test: Option<&[Annotated]>,
    settings: &TranscriberSettings,
    progress: Progress<'_>,
) -> Result<Measures> {
    let mut measures = Measures::default();
    for TrainTestSplit { trained, tested } in splits(train, test)? {
        let transcriber = Transcriber::train(&trained, settings, progress)?;
        add_events(&mut measures, &transcriber, &tested, progress)?;
    }
    Ok(measures)
}

/// As [`evaluate_transcription`], for a [`Spotter`]. It is measured at the threshold that training
/// chose, and over all thresholds. A call that nobody marked counts as a false alarm.
///
/// If all marks are in one recording or group, each fold is a stretch of time with some of them.
/// Recordings that are wholly unreviewed are learned from, and never tested.
pub fn evaluate_spotting(
    train: &[Annotated],
    test: Option<&[Annotated]>,
    settings: &SpotterSettings,
    progress: Progress<'_>,
) -> Result<Measures> {
    let mut measures = Measures::default();
    let (unreviewed, reviewed): (Vec<_>, Vec<_>) =
        train.iter().cloned().partition(Annotated::is_unreviewed);
    let splits = splits(&reviewed, test).or_else(|_| splits_in_time(&reviewed))?;
    for mut split in splits {
        split.trained.extend_from_slice(&unreviewed);
        let spotter = Spotter::train(&split.trained, settings, progress)?;
        let spotter = spotter.with_threshold(f64::NEG_INFINITY)?;
        add_candidates(&mut measures, &spotter, &split.tested, progress)?;
    }
    Ok(measures)
}

/// Measures every event of a trained detector, yours or ours, against the marks of `test`.
pub fn measure_transcription(
    detector: &impl Detector,
    test: &[Annotated],
    progress: Progress<'_>,
) -> Result<Measures> {
    let mut measures = Measures::default();
    add_events(&mut measures, detector, test, progress).map(|()| measures)
}

/// As [`measure_transcription`], but only events with a score of zero or more count as found. Those
/// with lower scores are used by the measures that sweep the threshold, so lower a spotter's
/// threshold with [`Spotter::with_threshold`] first.
pub fn measure_spotting(
    detector: &impl Detector,
    test: &[Annotated],
    progress: Progress<'_>,
) -> Result<Measures> {
    let mut measures = Measures::default();
    add_candidates(&mut measures, detector, test, progress).map(|()| measures)
}

fn add_events(
    measures: &mut Measures,
    detector: &dyn Detector,
    test: &[Annotated],
    progress: Progress<'_>,
) -> Result<()> {
    for (recording, found) in test.iter().zip(detect_all(detector, test, progress)?) {
        measures.add(recording.marks(), &found);
    }
    Ok(())
}

fn add_candidates(
    measures: &mut Measures,
    detector: &dyn Detector,
    test: &[Annotated],
    progress: Progress<'_>,
) -> Result<()> {
    for (recording, mut found) in test.iter().zip(detect_all(detector, test, progress)?) {
        measures.add_candidates(recording.marks(), &found, recording.reviewed_seconds());
        found.retain(|event| event.score >= Some(0.0));
        measures.add(recording.marks(), &found);
    }
    Ok(())
}

fn detect_all(
    detector: &dyn Detector,
    test: &[Annotated],
    progress: Progress<'_>,
) -> Result<Vec<Vec<Segment>>> {
    if test.is_empty() {
        return Err(Error::NotEnoughData(
            "no test recording has a label file".into(),
        ));
    }
    let stage = progress.stage("testing", test.len());
    parallel::map(test, |recording| {
        detect(detector, recording, progress).and_then(|done| stage.counted(done))
    })
}

/// The events that `detector` finds, by the same code that a user's run takes. An event in an
/// unreviewed stretch is neither right nor wrong, so it is left out.
fn detect(
    detector: &dyn Detector,
    recording: &Annotated,
    progress: Progress<'_>,
) -> Result<Vec<Segment>> {
    let (events, searched) = events_in(detector, recording.source(), progress);
    searched?;
    let is_unreviewed = |event: &Segment| {
        let covers =
            |row: &Segment| (row.start..row.end).contains(&event.start.midpoint(event.end));
        recording.unreviewed_rows().any(covers) && !recording.marks().iter().any(covers)
    };
    Ok(events
        .into_iter()
        .map(Segment::from)
        .filter(|event| !is_unreviewed(event))
        .collect())
}

#[derive(Default)]
struct TrainTestSplit {
    trained: Vec<Annotated>,
    tested: Vec<Annotated>,
}

fn splits(train: &[Annotated], test: Option<&[Annotated]>) -> Result<Vec<TrainTestSplit>> {
    if let Some(test) = test {
        return Ok(vec![TrainTestSplit {
            trained: train.to_vec(),
            tested: test.to_vec(),
        }]);
    }
    let folds = split_marked(train, FOLDS);
    if folds.is_empty() {
        let needed = "cross-validation needs two recordings with marks, of different groups if groups are given; or give a test folder";
        return Err(Error::NotEnoughData(needed.into()));
    }
    let split = |fold: &Vec<usize>| TrainTestSplit {
        trained: (0..train.len())
            .filter(|index| !fold.contains(index))
            .map(|index| train[index].clone())
            .collect(),
        tested: fold.iter().map(|&index| train[index].clone()).collect(),
    };
    Ok(folds.iter().map(split).collect())
}

/// Cross-validation over time, for when there are too few recordings. The marks are divided into
/// consecutive folds, whose boundaries lie midway between two marks. A fold's stretch is marked
/// unreviewed for training, and everything else is marked unreviewed for testing.
fn splits_in_time(recordings: &[Annotated]) -> Result<Vec<TrainTestSplit>> {
    let total: usize = recordings.iter().map(|one| one.marks().len()).sum();
    if total < 2 {
        let needed = "cross-validation needs two marked calls; or give a test folder";
        return Err(Error::NotEnoughData(needed.into()));
    }
    let folds = total.min(FOLDS);
    let split = |fold: usize| {
        let (mut split, mut earlier) = (TrainTestSplit::default(), 0);
        for (index, recording) in recordings.iter().enumerate() {
            let marks = recording.marks();
            let boundary = |fold: usize| match (fold * total / folds).saturating_sub(earlier) {
                0 => 0.0,
                next if next < marks.len() => {
                    let (last, next) = (&marks[next - 1], &marks[next]);
                    last.end.min(next.start).midpoint(next.start)
                }
                _ => recording.seconds(),
            };
            let (start, end) = (boundary(fold), boundary(fold + 1));
            if marks.is_empty() && index % folds == fold {
                split.tested.push(recording.clone());
            } else if marks.is_empty() || start >= end {
                split.trained.push(recording.clone());
            } else {
                split.trained.push(recording.clone().left_open(start..end));
                let tested = recording.clone().left_open(0.0..start);
                split
                    .tested
                    .push(tested.left_open(end..recording.seconds()));
            }
            earlier += marks.len();
        }
        split
    };
    Ok((0..folds).map(split).collect())
}
