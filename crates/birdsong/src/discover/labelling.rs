//! The sample's sounds with their types, and the steps that improve them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use birdsong_io::Segment;

use super::cluster::Sequence;
use super::sample::Piece;
use crate::batch::stream::Detector;
use crate::corpus::annotated::Annotated;
use crate::corpus::marked_frames::frames_of;
use crate::error::{Error, Result};
use crate::parallel;
use crate::progress::Progress;
use crate::quantile::quantile;
use crate::sort::sort_by_key;
use crate::transcribe::grammar::PAUSE_SECONDS;
use crate::transcribe::metric::{columns, counts};
use crate::transcribe::{Transcriber, TranscriberSettings, UNKNOWN_LABEL};

/// A type needs at least this many sounds, and `MIN_SHARE` of all the sounds.
const MIN_SOUNDS: usize = 5;
const MIN_SHARE: f64 = 0.003;
/// A sound is cage noise if its type is this much fainter than the song, and it is not within a
/// bout of song. Introductory notes are faint too, but lead into song.
const NOISE_UNDER_SONG_DB: f64 = 10.0;
/// How many pieces are decoded with a type disabled, to see how else its sounds can be labelled.
const PIECES_PER_TYPE: usize = 4;
/// The share of the type's sounds that must then get the same sequence of labels.
const MIN_AGREEMENT: f64 = 0.6;

/// A sound in a piece of the sample.
#[derive(Clone, Debug)]
pub(super) struct Sound {
    pub piece: usize,
    pub frames: Range<u64>,
    /// Its type, if it has one.
    pub label: Option<String>,
}

pub(super) struct Labelling<'a> {
    pub pieces: &'a [Piece],
    pub settings: &'a TranscriberSettings,
    pub frame_rate: f64,
    /// In order of piece and time. Everything between them is background.
    pub sounds: Vec<Sound>,
}

impl Labelling<'_> {
    /// Clusters the sounds that the segmenter found, to give them their first types.
    pub fn cluster(&mut self) -> Result<()> {
        for (piece, Piece { sounds, .. }) in self.pieces.iter().enumerate() {
            self.sounds.extend(sounds.iter().map(|frames| Sound {
                piece,
                frames: frames.clone(),
                label: Some(String::new()),
            }));
        }
        self.merge(Sequence::split)
    }

    /// Merges the types that are too alike.
    pub fn merge_alike(&mut self) -> Result<()> {
        let labels = Vec::from_iter(self.counts().into_keys().map(String::from));
        let number =
            |(_, label): (&Sound, &str)| labels.partition_point(|lower| lower.as_str() < label);
        let types = self.labelled().map(number).collect();
        self.merge(|_| Ok(types))
    }

    /// Merges clusters of the labelled sounds into types. Rare types lose their label, and cage
    /// noise becomes background.
    fn merge(&mut self, clusters: impl FnOnce(&Sequence) -> Result<Vec<usize>>) -> Result<()> {
        self.check_any()?;
        let sounds = Vec::from_iter(self.labelled().map(|(sound, _)| sound));
        let spectrogram = |sound: &Sound| &self.pieces[sound.piece].spectrogram;
        let thumbnail = |sound: &&Sound| spectrogram(sound).thumbnail(&sound.frames).values;
        let thumbnails = Vec::from_iter(sounds.iter().map(thumbnail));
        // A sound without a type is not clustered, but it still joins its neighbours into one bout.
        let (mut follows, mut is_joined) = (Vec::new(), false);
        for (index, sound) in self.sounds.iter().enumerate() {
            is_joined = is_joined && self.follows(&self.sounds[index - 1], sound);
            if sound.label.is_some() {
                follows.push(std::mem::replace(&mut is_joined, true));
            }
        }
        let sequence = Sequence::new(columns(&thumbnails), follows);
        let (types, metric) = sequence.merge(clusters(&sequence)?)?;

        let mut levels = vec![Vec::new(); counts(&types).len()];
        for (sound, &class) in sounds.iter().zip(&types) {
            levels[class].push(spectrogram(sound).level_db(&sound.frames));
        }
        let median = |levels: Vec<f64>| quantile(levels, 0.5).unwrap_or(0.0);
        let faint_db = median(levels.concat()) - NOISE_UNDER_SONG_DB;
        let levels = Vec::from_iter(levels.into_iter().map(median));
        let in_song = sequence.are_song(&types, &metric, |class| levels[class] >= faint_db);
        let mut counts = vec![0; levels.len()];
        (types.iter().zip(&in_song))
            .for_each(|(&class, &is_song)| counts[class] += usize::from(is_song));
        let least = MIN_SHARE * types.len() as f64;
        let mut types = types.into_iter().zip(in_song);
        self.sounds.retain_mut(|sound| {
            let Some((class, is_song)) = sound.label.as_ref().and_then(|_| types.next()) else {
                return true;
            };
            let is_common = counts[class] >= MIN_SOUNDS && counts[class] as f64 >= least;
            sound.label = is_common.then(|| class.to_string());
            is_song
        });
        self.check_any()
    }

    fn check_any(&self) -> Result<()> {
        let needed = format!(
            "no sound was found {MIN_SOUNDS} times: give more song, or a band and a channel that hold it"
        );
        let any = self.labelled().next();
        any.map(drop).ok_or(Error::NotEnoughData(needed))
    }

    pub fn train(&self) -> Result<Transcriber> {
        let mut marks = vec![Vec::new(); self.pieces.len()];
        for sound in &self.sounds {
            let seconds = |frame: u64| frame as f64 / self.frame_rate;
            let (start, end) = (seconds(sound.frames.start), seconds(sound.frames.end));
            let label = sound.label.as_deref().unwrap_or(UNKNOWN_LABEL);
            marks[sound.piece].push(Segment::new(start, end, label));
        }
        let rate = self.settings.front_end.sample_rate();
        let annotate = |(piece, marks): (&Piece, _)| {
            Annotated::from_samples(&piece.name, piece.samples.clone(), rate, marks)
        };
        let recordings: Vec<_> = self
            .pieces
            .iter()
            .zip(marks)
            .map(annotate)
            .collect::<Result<_>>()?;
        Transcriber::train(&recordings, self.settings, Progress::SILENT)
    }

    /// Replaces the sounds and their labels with those that the transcriber finds.
    pub fn decode(&mut self, transcriber: &Transcriber) -> Result<()> {
        self.sounds = self.transcribe(transcriber, &Vec::from_iter(0..self.pieces.len()))?;
        self.check_any()
    }

    fn transcribe(&self, transcriber: &Transcriber, pieces: &[usize]) -> Result<Vec<Sound>> {
        let rate = self.settings.front_end.sample_rate();
        let transcribe = |&piece: &usize| {
            let events = transcriber.detect(&self.pieces[piece].samples, rate)?;
            let sounds = events.into_iter().map(Segment::from).map(|found| Sound {
                piece,
                frames: frames_of(&found, self.frame_rate),
                label: Some(found.label).filter(|label| label != UNKNOWN_LABEL),
            });
            Ok(Vec::from_iter(sounds))
        };
        Ok(parallel::map(pieces, transcribe)?.concat())
    }

    /// If a gap is so short that it is only sometimes found, the same song is segmented in two
    /// ways: as one type, and as a sequence of others. This removes the labels of the rarer
    /// segmentation.
    pub fn drop_duplicate_segmentations(&mut self, transcriber: &Transcriber) -> Result<()> {
        let (counts, mut dropped) = (self.counts(), Vec::new());
        for (&whole, &count) in &counts {
            let Some(parts) = self.other_segmentation(transcriber, whole)? else {
                continue;
            };
            let is_run = |sounds: &&[Sound]| {
                sounds
                    .iter()
                    .map(|sound| sound.label.as_ref())
                    .eq(parts.iter().map(Some))
            };
            let runs = self.sounds.windows(parts.len()).filter(is_run).count();
            if runs >= count {
                dropped.push(whole.to_owned());
            } else {
                let is_mostly_part = |part: &String| counts.get(part.as_str()) < Some(&(2 * runs));
                dropped.extend(parts.into_iter().filter(is_mostly_part));
            }
        }
        for sound in &mut self.sounds {
            sound.label.take_if(|label| dropped.contains(label));
        }
        self.check_any()
    }

    /// The sequence of two or more types that most sounds of `label` are decoded as when that label
    /// is disabled.
    fn other_segmentation(
        &self,
        transcriber: &Transcriber,
        label: &str,
    ) -> Result<Option<Vec<String>>> {
        let own = || {
            self.labelled()
                .filter(|(_, other)| *other == label)
                .map(|(sound, _)| sound)
        };
        let counts = counts(&Vec::from_iter(own().map(|sound| sound.piece)));
        let mut pieces = Vec::from_iter((0..counts.len()).filter(|&piece| counts[piece] > 0));
        sort_by_key(&mut pieces, |&piece| Reverse(counts[piece]));
        pieces.truncate(PIECES_PER_TYPE);
        let decoded = self.transcribe(&transcriber.without(label)?, &pieces)?;
        let (mut segmentations, mut total) = (HashMap::<_, usize>::new(), 0);
        for sound in own().filter(|sound| pieces.contains(&sound.piece)) {
            let is_within = |part: &&Sound| {
                part.piece == sound.piece
                    && sound
                        .frames
                        .contains(&part.frames.start.midpoint(part.frames.end))
            };
            let parts: Option<Vec<String>> = decoded
                .iter()
                .filter(is_within)
                .map(|part| part.label.clone())
                .collect();
            *segmentations.entry(parts.unwrap_or_default()).or_default() += 1;
            total += 1;
        }
        // More than half must agree, so at most one segmentation can qualify.
        let is_agreed = |(parts, count): &(Vec<String>, usize)| {
            parts.len() > 1 && *count as f64 >= MIN_AGREEMENT * f64::from(total)
        };
        Ok(segmentations
            .into_iter()
            .find(is_agreed)
            .map(|(parts, _)| parts))
    }

    /// Names the types a, b, c and so on, so that the usual song reads in alphabetical order.
    pub fn name(&mut self) {
        let mut transitions = HashMap::<_, usize>::new();
        let mut last: Option<(&Sound, &str)> = None;
        for (sound, label) in self.labelled() {
            let before = last.filter(|(before, _)| self.follows(before, sound));
            *transitions
                .entry((before.map(|(_, label)| label), label))
                .or_default() += 1;
            last = Some((sound, label));
        }
        let (mut left, mut order) = (Vec::from_iter(self.counts()), Vec::<String>::new());
        while let Some(&(next, _)) = left.iter().max_by_key(|&&(label, count)| {
            let last = order.last().map(String::as_str);
            (transitions.get(&(last, label)).copied(), count)
        }) {
            order.push(next.to_owned());
            left.retain(|&(label, _)| label != next);
        }
        for label in self.sounds.iter_mut().flat_map(|sound| &mut sound.label) {
            *label = letters(order.iter().take_while(|earlier| *earlier != label).count());
        }
    }

    pub fn labelled(&self) -> impl Iterator<Item = (&Sound, &str)> {
        (self.sounds.iter()).filter_map(|sound| Some((sound, sound.label.as_deref()?)))
    }

    /// The number of sounds of each type.
    fn counts(&self) -> BTreeMap<&str, usize> {
        let mut counts = BTreeMap::new();
        self.labelled()
            .for_each(|(_, label)| *counts.entry(label).or_default() += 1);
        counts
    }

    /// Whether `sound` follows `before` without a pause.
    fn follows(&self, before: &Sound, sound: &Sound) -> bool {
        let gap = sound.frames.start.saturating_sub(before.frames.end);
        before.piece == sound.piece && (gap as f64) < PAUSE_SECONDS * self.frame_rate
    }
}

/// a to z, and then aa, ab and so on.
fn letters(number: usize) -> String {
    let before = (number / 26).checked_sub(1).map(letters);
    format!(
        "{}{}",
        before.unwrap_or_default(),
        char::from(b'a' + (number % 26) as u8)
    )
}
