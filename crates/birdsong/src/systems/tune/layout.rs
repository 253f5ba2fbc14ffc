//! The order and durations of a call model's states. From them are built a segment model, for the
//! exact algorithms, and a chain, for the fast search.

use birdsong_duration::{Duration, Family, Node, SegmentModel, SegmentModelBuilder, Shape, Sigma};

use super::scan::{Chain, Part};
use crate::error::{Error, Result, check_range};

/// The emission of every silence.
pub(super) const SILENCE: usize = 0;
/// The segments of an exact model that stand for its end states.
pub(super) const END_SEGMENTS: [usize; 2] = [0, 1];
/// The search drops durations that are this many nats less likely than the best: three σ.
const CUT: f64 = 4.5;
/// The limit on a model's [greatest length](CallLayout::reach), in frames.
const MAX_FRAMES: f64 = 200_000.0;
const MAX_ROUNDS: usize = 10_000;

pub(crate) type State = (usize, Duration);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CallLayout {
    /// The durations of the silent end states, which absorb errors in where the call was marked to
    /// start and end.
    pub ends: [Duration; 2],
    /// How many quiet frames a search expects before and after it.
    pub margins: [usize; 2],
    pub phrases: Vec<NoteStates>,
    pub repeat: Option<Loop>,
}

/// The states of one note. If a silence precedes the note, its state comes first.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NoteStates {
    pub states: Vec<State>,
    /// The probability that it is sung.
    pub presence: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Loop {
    pub gap: Duration,
    /// The probabilities of 0, 1, 2, … rounds after the first.
    pub further_rounds: Vec<f64>,
    /// The probability of one more round, if `further_rounds` is a truncated geometric
    /// distribution.
    pub again: Option<f64>,
}

impl CallLayout {
    pub fn states(&self) -> impl Iterator<Item = &State> {
        self.phrases.iter().flat_map(|phrase| &phrase.states)
    }

    /// The expected number of rounds.
    pub fn rounds(&self) -> f64 {
        let Some(repeat) = &self.repeat else {
            return 1.0;
        };
        let further = repeat.further_rounds.iter().enumerate();
        let weighted = further.map(|(rounds, probability)| rounds as f64 * probability);
        1.0 + weighted.sum::<f64>()
    }

    /// The expected number of frames in notes.
    pub fn sung_frames(&self) -> f64 {
        let notes = self.states().filter(|(emission, _)| *emission != SILENCE);
        self.rounds() * notes.map(|(_, duration)| duration.mean()).sum::<f64>()
    }

    /// The expected number of frames from the first note to the last.
    pub fn frames(&self) -> f64 {
        let gap = self.repeat.as_ref().map_or(0.0, |repeat| repeat.gap.mean());
        let round: f64 = self.states().map(|(_, duration)| duration.mean()).sum();
        (self.rounds() - 1.0) * gap + self.rounds() * round
    }

    /// Returns an error if a loaded layout is invalid, or would take too much time or memory to
    /// prepare.
    pub fn check(&self, emissions: usize) -> Result<()> {
        check_range("the number of notes", self.phrases.len(), 1..=MAX_ROUNDS)?;
        for phrase in &self.phrases {
            check_range("the probability of a note", phrase.presence, 0.001..=1.0)?;
            check_range(
                "the number of states in a note",
                phrase.states.len(),
                1..=MAX_ROUNDS,
            )?;
        }
        for (emission, _) in self.states() {
            check_range("an emission", *emission, 0..=emissions - 1)?;
        }
        if let Some(repeat) = &self.repeat {
            check_range(
                "the number of rounds",
                repeat.further_rounds.len(),
                2..=MAX_ROUNDS,
            )?;
            for &probability in repeat.further_rounds.iter().chain(&repeat.again) {
                check_range("the probability of a round", probability, 0.0..=1.0)?;
            }
            check_range(
                "the sum over rounds",
                repeat.further_rounds.iter().sum(),
                1.0 - 1e-9..=1.0 + 1e-9,
            )?;
        }
        let durations = self.states().map(|(_, duration)| duration);
        check_range(
            "the states of a call model",
            durations.map(Duration::states).sum(),
            1..=MAX_FRAMES as usize,
        )?;
        check_range(
            "the length of a call model in frames",
            self.reach(),
            0.0..=MAX_FRAMES,
        )?;
        check_range(
            "the frames of a call model's notes",
            self.sung_frames(),
            0.5..=MAX_FRAMES,
        )
    }

    /// Its greatest plausible length in frames: with every round sung, and every state five σ
    /// longer than its mean.
    pub fn reach(&self) -> f64 {
        let reach = |duration: &Duration| {
            (duration.mean() + 5.0 * duration.sigma()).max(duration.states() as f64)
        };
        let round: f64 = self.states().map(|(_, duration)| reach(duration)).sum();
        let rounds = self.repeat.as_ref().map_or(round, |repeat| {
            repeat.further_rounds.len() as f64 * (round + reach(&repeat.gap))
        });
        rounds
            + self.ends.iter().map(reach).sum::<f64>()
            + self.margins[0] as f64
            + self.margins[1] as f64
    }

    /// The segment model. Its segments are the two end states, the states in order, and then the
    /// loop's gap. A loop with a distribution over its rounds is unrolled, unless `tied` replaces
    /// it with a geometric loop of the same mean.
    pub fn exact(&self, tied: bool) -> Result<SegmentModel> {
        let mut builder = SegmentModel::builder();
        let [before, after] = self
            .ends
            .clone()
            .map(|duration| builder.segment(SILENCE, duration));
        let (first, done) = (builder.junction(), builder.junction());
        // An end state can be skipped, in case a call fills its recording.
        builder
            .arc(Node::Start, before, 0.5)
            .arc(Node::Start, first, 0.5)
            .arc(before, first, 1.0);
        builder
            .arc(done, after, 0.5)
            .arc(done, Node::End, 0.5)
            .arc(after, Node::End, 1.0);
        let mut last = self.add_round(&mut builder, first);
        match &self.repeat {
            None => {}
            Some(repeat) if tied || repeat.again.is_some() => {
                let again = repeat.again.unwrap_or(1.0 - 1.0 / self.rounds());
                let gap = builder.segment(SILENCE, repeat.gap.clone());
                builder
                    .arc(last, gap, again)
                    .arc(gap, first, 1.0)
                    .arc(last, done, 1.0 - again);
                return builder.build().map_err(Error::from);
            }
            Some(repeat) => {
                for round in 1..repeat.further_rounds.len() {
                    let further: f64 = repeat.further_rounds[round..].iter().sum();
                    let again = further
                        / (further + repeat.further_rounds[round - 1]).max(f64::MIN_POSITIVE);
                    let gap = builder.segment(SILENCE, repeat.gap.clone());
                    builder.arc(last, gap, again).arc(last, done, 1.0 - again);
                    last = self.add_round(&mut builder, gap);
                }
            }
        }
        builder.arc(last, done, 1.0);
        builder.build().map_err(Error::from)
    }

    fn add_round(&self, builder: &mut SegmentModelBuilder, mut from: Node) -> Node {
        for phrase in &self.phrases {
            let (first, last) = builder.chain(phrase.states.iter().cloned());
            builder.arc(from, first, phrase.presence);
            from = if phrase.presence < 1.0 {
                let next = builder.junction();
                builder
                    .arc(from, next, 1.0 - phrase.presence)
                    .arc(last, next, 1.0);
                next
            } else {
                last
            };
        }
        from
    }

    /// Copies the durations from a trained [`exact`](Self::exact) model with a tied loop.
    pub fn set_durations(&mut self, trained: &SegmentModel) {
        for (duration, segment) in self.durations_mut().zip(trained.segments()) {
            duration.clone_from(&segment.duration);
        }
    }

    /// In the order of the segments of an [`exact`](Self::exact) model with a tied loop.
    fn durations_mut(&mut self) -> impl Iterator<Item = &mut Duration> {
        let states = self
            .phrases
            .iter_mut()
            .flat_map(|phrase| &mut phrase.states);
        (self.ends.iter_mut())
            .chain(states.map(|(_, duration)| duration))
            .chain(self.repeat.iter_mut().map(|repeat| &mut repeat.gap))
    }

    /// The same with every state `factor` times as long.
    pub fn stretched(&self, factor: f64) -> Result<Self> {
        let mut stretched = self.clone();
        if factor == 1.0 {
            return Ok(stretched);
        }
        for duration in stretched.durations_mut().skip(END_SEGMENTS.len()) {
            let (mean, sigma) = ((duration.mean() * factor).max(1.0), duration.sigma());
            *duration = match *duration.shape() {
                Shape::Gaussian { centre, spread, .. } if centre >= 1.0 => {
                    Duration::gaussian((centre * factor).max(1.0), Sigma(spread))
                }
                // `Duration::nearest` would correct the Gaussian for its truncation. That is not
                // done here, since it would change the scores of saved models.
                _ if duration.family() == Family::Ferguson => {
                    Duration::gaussian(mean, Sigma(sigma.max(1e-3)))
                }
                _ => Duration::nearest(duration.family(), mean, Sigma(sigma)),
            }?;
        }
        Ok(stretched)
    }

    /// The model for a search, with its margins in place of its end states.
    pub fn chain(&self) -> Result<Chain> {
        let margin = |frames: usize| -> Result<Option<Part>> {
            if frames == 0 {
                return Ok(None);
            }
            let fixed = Duration::gaussian(frames as f64, Sigma(0.01))?;
            Ok(Some(Part::once(vec![(SILENCE, fixed)])))
        };
        let mut parts = Vec::from_iter(margin(self.margins[0])?);
        for NoteStates { states, presence } in &self.phrases {
            parts.push(Part {
                segments: states.clone(),
                rounds: vec![1.0 - presence, *presence],
            });
        }
        if let Some(repeat) = &self.repeat {
            let round =
                std::iter::once((SILENCE, repeat.gap.clone())).chain(self.states().cloned());
            parts.push(Part {
                segments: round.collect(),
                rounds: repeat.further_rounds.clone(),
            });
        }
        parts.extend(margin(self.margins[1])?);
        Chain::new(&parts, CUT)
    }
}

impl Loop {
    /// Fits a loop to the numbers of `rounds` that some calls had. The distribution is geometric
    /// with their mean. If `counted`, it is their histogram, smoothed by a Gaussian whose σ is 15%
    /// of each number and at least half a round.
    pub fn fitted(gap: Duration, rounds: &[usize], counted: bool) -> Self {
        let most = rounds.iter().fold(1, |most, &rounds| rounds.max(most)) * 3 / 2 + 2;
        let mean = rounds.iter().sum::<usize>() as f64 / rounds.len() as f64;
        let again = (1.0 - 1.0 / mean).max(0.5);
        let blurred = |count: usize, seen: usize| {
            let sigma = (0.15 * seen as f64).max(0.5);
            (-0.5 * ((count as f64 - seen as f64) / sigma).powi(2)).exp() / sigma
        };
        let weight = |count: usize| match counted {
            true => 1e-9 + rounds.iter().map(|&seen| blurred(count, seen)).sum::<f64>(),
            false => again.powf(count as f64),
        };
        let total: f64 = (1..=most).map(weight).sum();
        let further_rounds = (1..=most).map(|count| weight(count) / total).collect();
        Self {
            gap,
            further_rounds,
            again: (!counted).then_some(again),
        }
    }
}
