//! Joins the syllables' chains by a bigram, with gaps and pauses between them.

use std::collections::BTreeMap;

use birdsong_duration::{Duration, Node, SegmentModel};

use super::syllables::Chain;
use crate::events::annotated::Mark;
use crate::{Error, Result};

/// After a longer silence the song begins afresh.
const PAUSE_SECONDS: f64 = 0.3;
const MEAN_PAUSE_SECONDS: f64 = 2.0;
/// Every syllable is taken to have been followed once by a gap this long.
const PRIOR_GAP_SECONDS: f64 = 0.05;

/// What came after one syllable, or after a pause.
#[derive(Clone, Debug, Default)]
struct Sequel {
    syllables: BTreeMap<usize, f64>,
    touches: f64,
    gaps: f64,
    gap_frames: f64,
    pauses: f64,
}

/// The loop of all syllables. The background's emission follows those of their states.
pub(super) fn build(
    chains: &[Chain],
    marks: &[Vec<Mark<'_>>],
    frame_rate: f64,
) -> Result<SegmentModel> {
    let sequels = count(chains.len(), marks, frame_rate);
    let (mut builder, mut emissions) = (SegmentModel::builder(), 0..);
    let ends: Vec<(Node, Node)> = (chains.iter())
        .map(|chain| {
            builder.chain(
                chain
                    .durations
                    .iter()
                    .cloned()
                    .zip(&mut emissions)
                    .map(|(duration, emission)| (emission, duration)),
            )
        })
        .collect();
    let silence =
        |mean_frames: f64| Duration::self_loop(mean_frames.max(2.0)).map_err(Error::other);
    let pause = builder.segment(emissions.start, silence(MEAN_PAUSE_SECONDS * frame_rate)?);
    let any_syllable = builder.junction();
    builder
        .arc(Node::Start, pause, 0.9)
        .arc(Node::Start, any_syllable, 0.1);
    for &(first, _) in &ends {
        builder.arc(any_syllable, first, 1.0 / ends.len() as f64);
    }
    for (index, sequel) in sequels.iter().enumerate() {
        // Witten-Bell: the more kinds of sequel were seen, the likelier is a new one.
        let unseen = sequel.syllables.len().max(1) as f64;
        let total = sequel.syllables.values().sum::<f64>() + unseen;
        let next = builder.junction();
        builder.arc(next, any_syllable, unseen / total);
        for (&syllable, count) in &sequel.syllables {
            builder.arc(next, ends[syllable].0, count / total);
        }
        let Some(&(_, last)) = ends.get(index) else {
            builder.arc(pause, next, 0.9).arc(pause, Node::End, 0.1);
            continue;
        };
        let (touches, gaps, pauses) =
            (sequel.touches + 0.1, sequel.gaps + 1.0, sequel.pauses + 0.5);
        let gap = builder.segment(
            emissions.start,
            silence((sequel.gap_frames + PRIOR_GAP_SECONDS * frame_rate) / gaps)?,
        );
        let total = touches + gaps + pauses;
        builder
            .arc(last, next, touches / total)
            .arc(last, gap, gaps / total)
            .arc(last, pause, pauses / total);
        builder.arc(gap, next, 1.0);
    }
    builder.build().map_err(Error::other)
}

/// The sequel of each syllable, and then that of a pause.
fn count(syllables: usize, marks: &[Vec<Mark<'_>>], frame_rate: f64) -> Vec<Sequel> {
    let mut sequels = vec![Sequel::default(); syllables + 1];
    for song in marks {
        let mut before = syllables;
        for (index, mark) in song.iter().enumerate() {
            *sequels[before].syllables.entry(mark.class).or_default() += 1.0;
            before = mark.class;
            let sequel = &mut sequels[mark.class];
            match song
                .get(index + 1)
                .map(|next| next.frames.start.saturating_sub(mark.frames.end) as f64)
            {
                Some(0.0) => sequel.touches += 1.0,
                Some(gap) if gap < PAUSE_SECONDS * frame_rate => {
                    (sequel.gaps, sequel.gap_frames) = (sequel.gaps + 1.0, sequel.gap_frames + gap)
                }
                _ => (sequel.pauses, before) = (sequel.pauses + 1.0, syllables),
            }
        }
    }
    sequels
}
