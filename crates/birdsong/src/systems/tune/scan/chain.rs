//! The durations and the order of a model's segments, as tables of log-probabilities.

use birdsong_duration::{Duration, Error, MAX_DURATION_STATES};

use crate::error::{Result, check_range};

/// The most frames that a chain may span, with every part repeated as often as it can be.
const MAX_SPAN: usize = 1_000_000;

/// Segments that follow one another, and may be passed over or repeated together.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// The emission and the duration of each segment.
    pub segments: Vec<(usize, Duration)>,
    /// The probabilities of going through them 0, 1, 2, … times.
    pub rounds: Vec<f64>,
}

impl Part {
    /// Segments that are gone through exactly once.
    pub fn once(segments: Vec<(usize, Duration)>) -> Self {
        let rounds = vec![0.0, 1.0];
        Self { segments, rounds }
    }
}

/// A left-to-right model without its emissions, prepared for a [`Searcher`](super::Searcher).
#[derive(Clone, Debug, PartialEq)]
pub struct Chain {
    pub(super) stages: Vec<PartTables>,
    pub(super) emissions: usize,
    /// The longest duration of any one segment.
    pub(super) longest: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct PartTables {
    pub links: Vec<SegmentTable>,
    /// The tables of the links, one after another, each from its longest duration to its shortest.
    pub log_pmfs: Vec<f32>,
    /// Empty for a stage that is gone through exactly once.
    pub log_rounds: Vec<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SegmentTable {
    pub emission: usize,
    pub shortest: usize,
    pub longest: usize,
}

impl Chain {
    /// The parts in order. Each duration is cut where its log-probability has fallen `cut` under
    /// its peak: 4.5 keeps three σ of a Gaussian. A lower cut makes the search faster.
    pub fn new(parts: &[Part], cut: f64) -> Result<Self> {
        check_range("the cut of a duration", cut, 0.0..=80.0)?;
        let least_share = (-cut).exp();
        if parts.is_empty() {
            return Err(Error::NoSegments.into());
        }
        let (mut stages, mut span) = (Vec::with_capacity(parts.len()), 0);
        for part in parts {
            let mut stage = PartTables {
                links: Vec::with_capacity(part.segments.len()),
                log_pmfs: Vec::new(),
                log_rounds: log_rounds(part)?,
            };
            for (emission, duration) in &part.segments {
                let link = tabulate(*emission, duration, least_share, &mut stage.log_pmfs)?;
                span += link.longest * (part.rounds.len() - 1);
                check_range("frames in a chain", span, 0..=MAX_SPAN)?;
                stage.links.push(link);
            }
            stages.push(stage);
        }
        let links = || stages.iter().flat_map(|stage| &stage.links);
        Ok(Self {
            emissions: links().fold(0, |most, link| link.emission.saturating_add(1).max(most)),
            longest: links().fold(0, |most, link| link.longest.max(most)),
            stages,
        })
    }
}

fn log_rounds(part: &Part) -> Result<Vec<f32>> {
    if part.segments.is_empty() {
        return Err(Error::NoSegments.into());
    }
    check_range("rounds of a part", part.rounds.len(), 0..=MAX_SPAN)?;
    for &probability in &part.rounds {
        check_range(
            "the probability of a number of rounds",
            probability,
            0.0..=1.0,
        )?;
    }
    let sum = part.rounds.iter().sum();
    check_range(
        "the sum of the probabilities of rounds",
        sum,
        1.0 - 1e-6..=1.0 + 1e-6,
    )?;
    if part.rounds.len() == 1 {
        return Err(Error::NeverEmits.into());
    }
    if part.rounds == [0.0, 1.0] {
        return Ok(Vec::new());
    }
    Ok(part.rounds.iter().map(|p| p.ln() as f32).collect())
}

/// Appends the log-probabilities of the durations that are kept, the longest first.
fn tabulate(
    emission: usize,
    duration: &Duration,
    least_share: f64,
    table: &mut Vec<f32>,
) -> Result<SegmentTable> {
    // A Ferguson stack's pmf can have several peaks. It only falls once past both the last state
    // and the mean.
    let last_rise = duration.states().max(duration.mean().ceil() as usize);
    let (mut pmf, mut peak) = (Vec::new(), 0.0_f64);
    for probability in duration.pmf_iter() {
        if pmf.len() > last_rise && probability < least_share * peak {
            break;
        }
        check_range("frames in one duration", pmf.len(), 0..=MAX_DURATION_STATES)?;
        peak = peak.max(probability);
        pmf.push(probability);
    }
    let kept = |&probability: &f64| probability >= least_share * peak;
    let shortest = pmf.iter().position(kept).ok_or(Error::NeverEmits)?;
    let longest = pmf.iter().rposition(kept).ok_or(Error::NeverEmits)?;
    table.extend(pmf[shortest..=longest].iter().rev().map(|p| p.ln() as f32));
    Ok(SegmentTable {
        emission,
        shortest,
        longest,
    })
}
