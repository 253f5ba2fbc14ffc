//! Learns each class's direction among the network's embeddings, and how much that may change a score.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::windows::first_sample;
use super::{EmbeddingScorer, Rescoring, centred};
use crate::augment::other_sounds::{Purpose, other_sounds};
use crate::augment::synthetic;
use crate::corpus::annotated::Annotated;
use crate::corpus::marked_frames::index_marks;
use crate::error::Result;
use crate::features::network::Network;
use crate::learn::normalisation::Moments;
use crate::parallel;
use crate::progress::Progress;
use crate::sample::even_sample;
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;
use crate::spot::candidates::Scored;

/// The most calls of one class that are embedded.
const MAX_CALLS: usize = 100;
/// The negative examples are `INVENTED` generated songs, as many generated noises, and
/// `DECOY_SOURCES` of the calls played backwards.
const INVENTED: usize = 32;
const DECOY_SOURCES: usize = 4;
/// Only events with at least this score are worth running the network on.
const PROMISING_FROM: f64 = -5.0;
/// The change of score is halfway at this cosine, or at this many standard deviations of the
/// negative examples' cosines if that is more.
const MIDPOINT: f64 = 0.28;
const MIDPOINT_DEVIATIONS: f64 = 1.5;
const WIDTH: f64 = 0.1;
/// The most that a score falls and rises, if the network separates the class well.
const FALL: f64 = 6.0;
const RISE: f64 = 2.0;
/// Those limits apply in full if the area under the ROC curve, of held-out calls against the negative
/// examples, is at least this. They shrink to zero at an area of 0.5, which is chance.
const FULL_TRUST_AUC: f64 = 0.9;

/// A sound's class, its recording and its seconds.
type Sound = (usize, usize, Range<f64>);

/// The embedding of the window around a sound.
struct Embedded {
    class: usize,
    recording: usize,
    start: f64,
    description: Vec<f32>,
}

/// A [`Rescoring`], with the calls that it was learned from.
pub(in crate::spot) struct Learned {
    pub rescoring: Rescoring,
    front_end: FrontEnd,
    heard: Vec<Embedded>,
}

impl Learned {
    /// Rescores the events of each scene, which comes with the index of its recording. The classes'
    /// directions leave that recording out, so that the new scores are held out too.
    pub fn rescore<'a>(
        &self,
        scenes: impl Iterator<Item = (usize, &'a mut Vec<Scored>)>,
        recordings: &[Annotated],
        frame_rate: f64,
        progress: Progress<'_>,
    ) -> Result<()> {
        let Rescoring {
            network,
            centre,
            promising_from,
            scorers,
        } = &self.rescoring;
        let (mut promising, mut wanted) = (Vec::new(), Vec::new());
        for (recording, events) in scenes {
            for event in events {
                if event.score < *promising_from {
                    event.score -= scorers[event.class].fall;
                    continue;
                }
                let [start, end] = event.candidate.edges.map(|frame| frame / frame_rate);
                wanted.push((event.class, recording, start..end));
                promising.push(event);
            }
        }
        let heard = embed(network, self.front_end, recordings, &wanted, progress)?;
        for (event, sound) in promising.into_iter().zip(heard) {
            network.expect_length(&sound.description, centre.len())?;
            let direction = Calls::of(sound.class, &self.heard, centre).direction_without(&sound);
            let cosine = centred(&sound.description, centre).dot(&direction);
            event.score += scorers[sound.class].change(cosine.into());
        }
        Ok(())
    }
}

impl Rescoring {
    pub(in crate::spot) fn learn(
        network: &Network,
        front_end: FrontEnd,
        recordings: &[Annotated],
        progress: Progress<'_>,
    ) -> Result<Learned> {
        let front_end = front_end.with_network_rate(network.info().sample_rate)?;
        front_end.check_audible("the network", network.info().sample_rate)?;
        let (labels, marks) = index_marks(recordings, 1.0, MAX_CALLS)?;
        let marks = marks.iter().enumerate().flat_map(|(recording, marks)| {
            let sampled = marks.iter().filter(|mark| mark.sampled);
            sampled.map(move |mark| (mark.class, recording, mark.segment.start..mark.segment.end))
        });
        let marks = Vec::from_iter(marks);
        let heard = embed(network, front_end, recordings, &marks, progress)?;
        let others = describe_others(network, front_end, recordings, &marks)?;
        for description in others
            .iter()
            .chain(heard.iter().map(|one| &one.description))
        {
            network.expect_length(description, others[0].len())?;
        }

        let all = DMatrix::from_iterator(others[0].len(), others.len(), others.concat());
        let centre = DMatrix::from_columns(&[all.column_mean()]);
        let others = Vec::from_iter(others.iter().map(|other| centred(other, &centre)));
        let scorer = |class| Calls::of(class, &heard, &centre).scorer(&others);
        let rescoring = Self {
            network: network.clone(),
            promising_from: PROMISING_FROM,
            scorers: (0..labels.len()).map(scorer).collect(),
            centre,
        };
        Ok(Learned {
            rescoring,
            front_end,
            heard,
        })
    }
}

/// The calls of one class.
struct Calls<'a> {
    heard: Vec<&'a Embedded>,
    centre: &'a DMatrix<f32>,
}

impl<'a> Calls<'a> {
    fn of(class: usize, all: &'a [Embedded], centre: &'a DMatrix<f32>) -> Self {
        let heard = all.iter().filter(|call| call.class == class).collect();
        Self { heard, centre }
    }

    fn scorer(&self, others: &[DVector<f32>]) -> EmbeddingScorer {
        let share_outranked = |call: &&Embedded| {
            let direction = self.direction_without(call);
            let own = centred(&call.description, self.centre).dot(&direction);
            let lower = others.iter().filter(|other| other.dot(&direction) < own);
            lower.count() as f64 / others.len() as f64
        };
        let auc = Moments::of(&Vec::from_iter(self.heard.iter().map(share_outranked))).mean;
        let trust = ((auc - 0.5) / (FULL_TRUST_AUC - 0.5)).clamp(0.0, 1.0);
        let direction = self
            .direction(|_| true)
            .unwrap_or_else(|| DVector::zeros(self.centre.len()));
        let cosines = Vec::from_iter(others.iter().map(|other| f64::from(other.dot(&direction))));
        EmbeddingScorer {
            direction: DMatrix::from_columns(&[direction]),
            midpoint: MIDPOINT.max(MIDPOINT_DEVIATIONS * Moments::of(&cosines).z_norm().sigma),
            width: WIDTH,
            fall: trust * FALL,
            rise: trust * RISE,
        }
    }

    /// The class's direction, from the calls of other recordings than `sound`'s. If there are none, it
    /// is from the other half of the calls, or from the only call.
    fn direction_without(&self, sound: &Embedded) -> DVector<f32> {
        let middle = self.heard[self.heard.len() / 2].start;
        (self.direction(|call| call.recording != sound.recording))
            .or_else(|| self.direction(|call| (call.start < middle) != (sound.start < middle)))
            .or_else(|| self.direction(|_| true))
            .unwrap_or_else(|| DVector::zeros(self.centre.len()))
    }

    fn direction(&self, is_kept: impl Fn(&Embedded) -> bool) -> Option<DVector<f32>> {
        let kept = self.heard.iter().filter(|call| is_kept(call));
        let sum = kept
            .map(|call| centred(&call.description, self.centre))
            .reduce(|sum, one| sum + one);
        sum?.try_normalize(0.0)
    }
}

/// Embeds the window around each sound. The sounds are in order of their recordings.
fn embed(
    network: &Network,
    front_end: FrontEnd,
    recordings: &[Annotated],
    sounds: &[Sound],
    progress: Progress<'_>,
) -> Result<Vec<Embedded>> {
    let by_recording = Vec::from_iter(sounds.chunk_by(|one, other| one.1 == other.1));
    let stage = progress.stage("embeddings", by_recording.len());
    let embed_all = |sounds: &&[Sound]| {
        let (whole, info) = (&recordings[sounds[0].1], network.info());
        let (length, rate) = (info.window_samples as u64, info.sample_rate);
        let last = ((whole.seconds() * f64::from(rate)) as u64).saturating_sub(length);
        let first_of = |(.., seconds): &Sound| {
            first_sample(info, seconds.start.midpoint(seconds.end)).min(last)
        };
        let (mut reader, mut described) = (whole.source().open(Some(rate))?, BTreeMap::new());
        for first in BTreeSet::from_iter(sounds.iter().map(first_of)) {
            let description = network.describe(&reader.samples(first..first + length)?, front_end);
            described.insert(first, description.map_err(|error| whole.fault(error))?);
        }
        stage.counted(Vec::from_iter(sounds.iter().map(|sound| Embedded {
            class: sound.0,
            recording: sound.1,
            start: sound.2.start,
            description: described[&first_of(sound)].clone(),
        })))
    };
    Ok(parallel::map(&by_recording, embed_all)?
        .into_iter()
        .flatten()
        .collect())
}

/// Invented songs and noises, and some of the calls played backwards at other speeds.
fn describe_others(
    network: &Network,
    front_end: FrontEnd,
    recordings: &[Annotated],
    marks: &[Sound],
) -> Result<Vec<Vec<f32>>> {
    let (seconds, rate) = (network.info().window_seconds(), front_end.sample_rate());
    let mut sounds = other_sounds(front_end, seconds, Purpose::Training, INVENTED)?;
    for species in 0..INVENTED {
        let song = synthetic::recording(species, 0)?;
        let (own, samples) = (song.front_end(), song.samples());
        if front_end.low_hz() >= own.high_hz() {
            break;
        }
        let samples = &samples[..samples.len().min(own.samples_in(seconds))];
        sounds.push(Recording::new(
            song.name(),
            samples,
            own.sample_rate(),
            front_end,
        )?);
    }
    for &(_, recording, ref mark) in even_sample(marks, DECOY_SOURCES) {
        let [first, last] = [mark.start - seconds / 2.0, mark.end + seconds / 2.0];
        let [start, end] = [first, last].map(|time| front_end.samples_in(time) as u64);
        let samples = recordings[recording].open(front_end)?.samples(start..end)?;
        sounds.extend(
            Recording::new(recordings[recording].name(), &samples, rate, front_end)?.decoys()?,
        );
    }
    let describe = |sound: &Recording| {
        let windows = sound.embeddings(network)?;
        Ok(windows[windows.len() / 2].description.clone())
    };
    parallel::map(&sounds, describe)
}
