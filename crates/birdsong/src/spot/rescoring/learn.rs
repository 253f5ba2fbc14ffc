//! Learns where each class lies among the embeddings, and how far the network is to be trusted on it.

use birdsong_io::Segment;
use nalgebra::{DMatrix, DVector};

use super::windows::Windows;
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
use crate::sort::{sort_by, sort_by_key};
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;
use crate::spot::verdicts::Reviewed;

/// The most calls of one class that the network hears.
const MAX_CALLS: usize = 100;
/// The other sounds are so many invented songs, as many invented noises, and decoys of so many calls.
const INVENTED: usize = 32;
const DECOY_SOURCES: usize = 4;
const PROMISING_FROM: f64 = -5.0;
/// The midpoint is this cosine, or so many deviations of the other sounds' if that is more.
const MIDPOINT: f64 = 0.28;
const MIDPOINT_DEVIATIONS: f64 = 1.5;
const WIDTH: f64 = 0.1;
/// The changes of score for a network that is trusted in full.
const FALL: f64 = 6.0;
const RISE: f64 = 2.0;
/// It is, once a held-out call outranks this share of the other sounds; at a half it has no say.
const TRUSTED_FROM: f64 = 0.9;

/// The window around a marked or reviewed sound.
struct Heard {
    class: usize,
    recording: usize,
    start: f64,
    description: Vec<f32>,
}

impl Rescoring {
    /// Also gives each of `reviewed` the change that its score gets without its own recording.
    pub(in crate::spot) fn learn(
        network: &Network,
        front_end: FrontEnd,
        recordings: &[Annotated],
        reviewed: &mut [Reviewed],
        progress: Progress<'_>,
    ) -> Result<Self> {
        let front_end = front_end.with_network_rate(network.info().sample_rate)?;
        front_end.check_audible("the network", network.info().sample_rate)?;
        let (labels, marks) = index_marks(recordings, 1.0, MAX_CALLS)?;
        let marks = marks.iter().enumerate().flat_map(|(recording, marks)| {
            let sampled = marks.iter().filter(|mark| mark.sampled);
            sampled.map(move |mark| (recording, mark.segment))
        });
        let marks = Vec::from_iter(marks);
        let verdicts = reviewed.iter().map(|one| (one.recording, &one.segment));
        let wanted = Vec::from_iter(marks.iter().copied().chain(verdicts));
        let descriptions = listen(network, front_end, recordings, &wanted, progress)?;
        let heard = wanted
            .iter()
            .zip(descriptions)
            .map(|(&(recording, row), description)| Heard {
                class: labels.partition_point(|label| *label < row.label),
                recording,
                start: row.start,
                description,
            });
        let heard = Vec::from_iter(heard);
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
        let (calls, verdicts) = heard.split_at(marks.len());
        let mut scorers = Vec::new();
        for class in 0..labels.len() {
            let calls = Calls {
                heard: Vec::from_iter(calls.iter().filter(|call| call.class == class)),
                centre: &centre,
            };
            let scorer = calls.scorer(&others);
            for (one, verdict) in reviewed
                .iter_mut()
                .zip(verdicts)
                .filter(|(_, one)| one.class == class)
            {
                let cosine =
                    centred(&verdict.description, &centre).dot(&calls.direction_without(verdict));
                one.change = scorer.change(cosine.into());
            }
            scorers.push(scorer);
        }
        Ok(Self {
            network: network.clone(),
            centre,
            promising_from: PROMISING_FROM,
            scorers,
        })
    }
}

/// The calls of one class.
struct Calls<'a> {
    heard: Vec<&'a Heard>,
    centre: &'a DMatrix<f32>,
}

impl Calls<'_> {
    fn scorer(&self, others: &[DVector<f32>]) -> EmbeddingScorer {
        let share_outranked = |call: &&Heard| {
            let direction = self.direction_without(call);
            let own = centred(&call.description, self.centre).dot(&direction);
            let lower = others.iter().filter(|other| other.dot(&direction) < own);
            lower.count() as f64 / others.len() as f64
        };
        let outranked = Moments::of(&Vec::from_iter(self.heard.iter().map(share_outranked))).mean;
        let trust = ((outranked - 0.5) / (TRUSTED_FROM - 0.5)).clamp(0.0, 1.0);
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

    /// From the calls of other recordings; failing those, from the other half of the calls; and
    /// from all if there is only one.
    fn direction_without(&self, sound: &Heard) -> DVector<f32> {
        let middle = self.heard[self.heard.len() / 2].start;
        (self.direction(|call| call.recording != sound.recording))
            .or_else(|| self.direction(|call| (call.start < middle) != (sound.start < middle)))
            .or_else(|| self.direction(|_| true))
            .unwrap_or_else(|| DVector::zeros(self.centre.len()))
    }

    fn direction(&self, is_kept: impl Fn(&Heard) -> bool) -> Option<DVector<f32>> {
        let kept = self.heard.iter().filter(|call| is_kept(call));
        let sum = kept
            .map(|call| centred(&call.description, self.centre))
            .reduce(|sum, one| sum + one);
        sum?.try_normalize(0.0)
    }
}

/// The description of the window around each row, which is given with the index of its recording.
fn listen(
    network: &Network,
    front_end: FrontEnd,
    recordings: &[Annotated],
    rows: &[(usize, &Segment)],
    progress: Progress<'_>,
) -> Result<Vec<Vec<f32>>> {
    let mut order = Vec::from_iter(0..rows.len());
    sort_by(&mut order, |&a, &b| {
        (rows[a].0.cmp(&rows[b].0)).then(rows[a].1.start.total_cmp(&rows[b].1.start))
    });
    let by_recording = Vec::from_iter(order.chunk_by(|&a, &b| rows[a].0 == rows[b].0));
    let stage = progress.stage("embeddings", by_recording.len());
    let listen_to = |indices: &&[usize]| {
        let (mut windows, mut described) = (Windows::new(network, front_end), Vec::new());
        let recording = &recordings[rows[indices[0]].0];
        let mut catch_up = |windows: &mut Windows| {
            for &index in &indices[described.len()..] {
                let row = rows[index].1;
                windows.forget_before(row.start);
                match windows
                    .around(row.start, row.end)
                    .map_err(|error| recording.fault(error))?
                {
                    Some(description) => described.push((index, description.to_vec())),
                    None => break,
                }
            }
            Ok(())
        };
        let last_end = indices
            .iter()
            .map(|&index| rows[index].1.end)
            .fold(0.0, f64::max);
        let (rate, seconds) = (network.info().sample_rate, network.info().window_seconds());
        let needed = 0..((last_end + seconds) * f64::from(rate)).ceil() as u64;
        recording
            .source()
            .open(Some(rate))?
            .stretch(needed, &mut |block| {
                windows.push(block);
                catch_up(&mut windows)
            })?;
        windows.end();
        catch_up(&mut windows)?;
        stage.advance()?;
        Ok(described)
    };
    let mut described = parallel::map(&by_recording, listen_to)?.concat();
    sort_by_key(&mut described, |&(index, _)| index);
    Ok(described
        .into_iter()
        .map(|(_, description)| description)
        .collect())
}

/// Invented songs and noises, and some of the calls played backwards at other speeds.
fn describe_others(
    network: &Network,
    front_end: FrontEnd,
    recordings: &[Annotated],
    marks: &[(usize, &Segment)],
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
    for &(recording, mark) in even_sample(marks, DECOY_SOURCES) {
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
