//! Measures a task on test recordings or by cross-validation.

use birdsong_io::Segment;
use rayon::prelude::*;

use super::{
    Annotated, Detector, Measures, Spotter, SpotterSettings, Transcriber, TranscriberSettings,
};
use crate::{Error, Progress, Result};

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
    let learn = |recordings: &[Annotated]| Transcriber::train(recordings, settings, progress);
    run(train, test, progress, learn, |tested, found| {
        measures.add(tested.marks(), &found)
    })?;
    Ok(measures)
}

/// As [`evaluate_transcription`] for a [`Spotter`], at the threshold that it chooses, and with
/// its equal error rate. A call that nobody marked counts as a false alarm.
pub fn evaluate_spotting(
    train: &[Annotated],
    test: Option<&[Annotated]>,
    settings: &SpotterSettings,
    progress: Progress<'_>,
) -> Result<Measures> {
    let mut measures = Measures::default();
    let learn = |recordings: &[Annotated]| {
        Spotter::train(recordings, settings, progress)?.with_threshold(f64::NEG_INFINITY)
    };
    run(train, test, progress, learn, |tested, mut found| {
        measures.add_candidates(tested.marks(), &found, tested.seconds());
        found.retain(|event| event.score >= Some(0.0));
        measures.add(tested.marks(), &found);
    })?;
    Ok(measures)
}

fn run<D: Detector>(
    train: &[Annotated],
    test: Option<&[Annotated]>,
    progress: Progress<'_>,
    learn: impl Fn(&[Annotated]) -> Result<D>,
    mut tally: impl FnMut(&Annotated, Vec<Segment>),
) -> Result<()> {
    let rounds = match test {
        Some([]) => {
            return Err(Error::NotEnoughData(
                "no test recording has a label file".into(),
            ));
        }
        Some(test) => vec![(train.to_vec(), test.to_vec())],
        None => folds(train)?,
    };
    for (trained, tested) in rounds {
        let detector = learn(&trained)?;
        let stage = progress.stage("testing", tested.len());
        let detect = |recording: &Annotated| {
            recording
                .detected_by(&detector)
                .inspect(|_| stage.advance())
        };
        let found: Vec<_> = tested.par_iter().map(detect).collect::<Result<_>>()?;
        for (recording, events) in tested.iter().zip(found) {
            tally(recording, events.into_iter().map(Segment::from).collect());
        }
    }
    Ok(())
}

/// What each round trains on and what it tests.
fn folds(recordings: &[Annotated]) -> Result<Vec<(Vec<Annotated>, Vec<Annotated>)>> {
    let mut groups: Vec<Vec<&Annotated>> = Vec::new();
    for recording in recordings {
        match groups
            .iter_mut()
            .find(|group| recording.group().is_some() && group[0].group() == recording.group())
        {
            Some(group) => group.push(recording),
            None => groups.push(vec![recording]),
        }
    }
    // Groups with marks are dealt first, so that every fold gets some.
    let is_unmarked =
        |group: &Vec<&Annotated>| group.iter().all(|recording| recording.marks().is_empty());
    groups.sort_by_key(is_unmarked);
    let count = groups
        .partition_point(|group| !is_unmarked(group))
        .min(FOLDS);
    if count < 2 {
        let needed = "cross-validation needs two recordings with marks, of different groups if groups are given; or give a test folder";
        return Err(Error::NotEnoughData(needed.into()));
    }
    let side = |fold: usize, tested: bool| -> Vec<Annotated> {
        let chosen = groups
            .iter()
            .enumerate()
            .filter(|(index, _)| (index % count == fold) == tested);
        chosen
            .flat_map(|(_, group)| group.iter().copied().cloned())
            .collect()
    };
    Ok((0..count)
        .map(|fold| (side(fold, false), side(fold, true)))
        .collect())
}
