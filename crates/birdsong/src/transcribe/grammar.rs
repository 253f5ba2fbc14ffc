//! Joins the syllables' chains by a bigram, with gaps and pauses between them.

use std::collections::BTreeMap;

use birdsong_duration::{Duration, Node, SegmentModel};

use super::syllables::Chain;
use crate::corpus::marked_frames::Mark;
use crate::error::{Error, Result};

/// A longer silence is a pause: it ends a bout, and the bigram starts again.
pub(crate) const PAUSE_SECONDS: f64 = 0.3;
const MEAN_PAUSE_SECONDS: f64 = 2.0;
/// The prior for gaps: each syllable counts as having been followed once by a gap this long.
const PRIOR_GAP_SECONDS: f64 = 0.05;

/// Counts of what followed one syllable type, or a pause, in training.
#[derive(Clone, Debug, Default)]
struct Successors {
    syllables: BTreeMap<usize, f64>,
    /// How often the next syllable followed at once, after a gap, and after a pause.
    touches: f64,
    gaps: f64,
    pauses: f64,
    /// The total length of the gaps.
    gap_frames: f64,
}

/// Builds the model in which any syllable can follow any other. The emissions are numbered through
/// all the syllables' states, and the background's comes last.
pub(super) fn build(
    chains: &[Chain],
    marks: &[Vec<Mark<'_>>],
    frame_rate: f64,
) -> Result<SegmentModel> {
    let successors = count(chains.len(), marks, frame_rate);
    let (mut builder, mut emissions) = (SegmentModel::builder(), 0..);
    let mut ends = Vec::new();
    for chain in chains {
        let states = chain.durations.iter().cloned().zip(&mut emissions);
        ends.push(builder.chain(states.map(|(duration, emission)| (emission, duration))));
    }
    let silence = |mean_frames: f64| Duration::self_loop(mean_frames.max(2.0)).map_err(Error::from);
    let pause = builder.segment(emissions.start, silence(MEAN_PAUSE_SECONDS * frame_rate)?);
    let any_syllable = builder.junction();
    builder
        .arc(Node::Start, pause, 0.9)
        .arc(Node::Start, any_syllable, 0.1);
    for &(first, _) in &ends {
        builder.arc(any_syllable, first, 1.0 / ends.len() as f64);
    }
    for (index, after) in successors.iter().enumerate() {
        // Witten-Bell smoothing: the more different successors were seen, the likelier is a new
        // one.
        let unseen = after.syllables.len().max(1) as f64;
        let total = after.syllables.values().sum::<f64>() + unseen;
        let next = builder.junction();
        builder.arc(next, any_syllable, unseen / total);
        for (&syllable, count) in &after.syllables {
            builder.arc(next, ends[syllable].0, count / total);
        }
        let Some(&(_, last)) = ends.get(index) else {
            builder.arc(pause, next, 0.9).arc(pause, Node::End, 0.1);
            continue;
        };
        let (touches, gaps, pauses) = (after.touches + 0.1, after.gaps + 1.0, after.pauses + 0.5);
        let gap = builder.segment(
            emissions.start,
            silence((after.gap_frames + PRIOR_GAP_SECONDS * frame_rate) / gaps)?,
        );
        let total = touches + gaps + pauses;
        builder
            .arc(last, next, touches / total)
            .arc(last, gap, gaps / total)
            .arc(last, pause, pauses / total);
        builder.arc(gap, next, 1.0);
    }
    builder.build().map_err(Error::from)
}

/// The successors of each syllable, and then those of a pause.
fn count(syllables: usize, marks: &[Vec<Mark<'_>>], frame_rate: f64) -> Vec<Successors> {
    let mut successors = vec![Successors::default(); syllables + 1];
    for song in marks {
        let mut before = syllables;
        for (index, mark) in song.iter().enumerate() {
            *successors[before].syllables.entry(mark.class).or_default() += 1.0;
            before = mark.class;
            let after = &mut successors[mark.class];
            let gap = |next: &Mark<'_>| next.frames.start.saturating_sub(mark.frames.end) as f64;
            match song.get(index + 1).map(gap) {
                Some(0.0) => after.touches += 1.0,
                Some(gap) if gap < PAUSE_SECONDS * frame_rate => {
                    (after.gaps, after.gap_frames) = (after.gaps + 1.0, after.gap_frames + gap)
                }
                _ => (after.pauses, before) = (after.pauses + 1.0, syllables),
            }
        }
    }
    successors
}
