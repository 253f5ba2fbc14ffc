//! The one set of options from which every model of the thesis is built.

use birdsong_duration::{Duration, DurationTraining, Family, Sigma};
use serde::Serialize;

use super::features::Feature;
use crate::corpus::Corpus;
use crate::error::{Error, Result, check_range};

const FINE_SECONDS: f64 = 0.005;
const COARSE_SECONDS: f64 = 0.02;
/// A recording under this length is a clip of one brief call.
const CLIP_SECONDS: f64 = 1.0;
const STATE_FRAMES: f64 = 1.5;

/// The tune system: hidden Markov models of pitch, volume and rhythm, one for each kind of call.
///
/// The defaults search field recordings. [`Tune::thesis`] is the thesis's best model, and the
/// fields give all its others. The [module](super) has an example.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tune {
    /// What a frame holds.
    pub features: Vec<Feature>,
    /// The time between frames: 5 to 50 ms, rounded to the tracks' 5 ms. With `None` it is 20 ms,
    /// or 5 ms if most training recordings are under a second, where a call would have few frames.
    pub frame_seconds: Option<f64>,
    /// How many calls are taken from each 30 s of a recording that has no marks.
    pub calls: usize,
    /// The length of the stretch that such a call is taken from.
    pub call_seconds: f64,
    /// A note that no label splits gets a state for each stretch of this length. With `None`
    /// that is a frame and a half.
    pub state_seconds: Option<f64>,
    /// For each of these lengths, the loudest excerpt of a call also becomes a model, since a
    /// bird's notes vary less than its whole songs. Only for [`Scoring::Anywhere`].
    pub excerpt_seconds: Vec<f64>,
    /// How a call is divided into states.
    pub states: States,
    /// How long a state lasts.
    pub durations: Durations,
    /// How long a silence lasts, if not as `durations` says. CSDM here, with self-loops for the
    /// notes, is the smart left-to-right model (§5.3.6.2).
    pub silence_durations: Option<Durations>,
    /// Whether durations stay frozen (§5.3.7.1) or are trained.
    pub weights: DurationTraining,
    /// Whether the models share their silence.
    pub silence: Silence,
    /// How a call that repeats itself is modelled.
    pub repetition: Repetition,
    /// Whether notes may be skipped (§7.1.2), each with its frequency in the pooled calls. The
    /// longest note and the notes of a loop are never skipped.
    pub optional_notes: bool,
    /// Two calls of one name are pooled if the model of the first scores the second within this
    /// many nats a frame of its own call. Zero pools none, and infinity pools all.
    pub pooling: f64,
    /// The number of Baum-Welch iterations on each pool.
    pub iterations: usize,
    /// The most models in a class, for whole calls and for each length of excerpt. Every
    /// recording's best call is used before any recording's second.
    pub most_models: usize,
    /// How a model is compared with a recording.
    pub scoring: Scoring,
}

/// How a call is divided into states.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub enum States {
    /// Evenly, this many to a second, with no regard to notes (§5.3.6.1).
    PerSecond(f64),
    /// A state for each note and each silence: the thesis's simple models.
    Simple,
    /// Each note as its transcription says.
    Split,
    /// Each note into one state more than that (§6.2.11).
    SplitOnceMore,
}

/// The distribution of a state's length (§5.3.7.2). Its mean comes from the transcription.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub enum Durations {
    /// Geometric, as in a plain HMM.
    SelfLoop,
    /// A Ferguson stack that samples a Gaussian.
    Ferguson {
        /// σ as a share of the mean. It is never less than 0.7 of a frame.
        sigma_share: f64,
    },
    /// Compounded self-loops.
    Csdm {
        /// The more sub-states, the less the length can vary. There is at most one a frame.
        states_per_second: f64,
    },
    /// Compounded self-loops of which some may be skipped, with the fewest sub-states that reach a σ.
    ExtendedCsdm {
        /// As for a Ferguson stack.
        sigma_share: f64,
    },
}

/// Whether the models share their silence (§6.2.6).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Silence {
    /// Each model learns its own, and with trained weights the length of its end states too.
    PerModel,
    /// All models share one, and their end states are frozen: the thesis's enhanced silence.
    Shared,
}

/// How a call is modelled if its transcription has a loopback, which means that it repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Repetition {
    /// It is modelled from left to right, as often as it was sung.
    AsSung,
    /// One round is modelled, with a loop: the number of rounds is geometric (§5.3.6.3).
    Looped,
    /// One round is modelled, with a distribution over the number of rounds (§7.1.2).
    Counted,
}

/// How a model is compared with a recording.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub enum Scoring {
    /// By its best match anywhere, against a background.
    Anywhere(Search),
    /// By the forward algorithm on all of a recording that is one call, as in the thesis. A
    /// training recording without marks is then taken for one call too.
    Whole,
}

/// How far a match may depart from its model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Search {
    /// A model is also tried this many octaves higher and lower, up to 1.
    pub transposition_octaves: f64,
    /// A model is also tried slower and faster by this factor, from 1 to 2.
    pub tempo: f64,
    /// Whether every transposition and tempo is tried at every frame. Otherwise long pauses are
    /// shortened, and variants are tried only near the unchanged model's best match: first the
    /// transpositions, and then the tempos of the best of those.
    pub exhaustive: bool,
}

impl Default for Search {
    fn default() -> Self {
        Self {
            transposition_octaves: 0.08,
            tempo: 1.12,
            exhaustive: false,
        }
    }
}

impl Default for Tune {
    fn default() -> Self {
        use Feature::*;
        Self {
            features: vec![
                Pitch,
                LogVolume,
                DeltaPitch,
                DeltaVolume,
                Spread,
                Modulation,
                Cost,
            ],
            frame_seconds: None,
            calls: 3,
            call_seconds: 0.9,
            state_seconds: None,
            excerpt_seconds: vec![0.9, 0.25],
            states: States::Split,
            durations: Durations::Ferguson { sigma_share: 0.1 },
            silence_durations: None,
            weights: DurationTraining::Frozen,
            silence: Silence::Shared,
            repetition: Repetition::AsSung,
            optional_notes: false,
            pooling: 0.5,
            iterations: 2,
            most_models: 24,
            scoring: Scoring::Anywhere(Search::default()),
        }
    }
}

impl Tune {
    /// The thesis's best model (table 6.9): split notes, frozen Ferguson stacks with σ at 10%,
    /// loops and shared silence, on absolute pitch and volume at 200 Hz. Each name of a call has
    /// one model, and a recording is scored as a whole.
    pub fn thesis() -> Self {
        Self {
            features: vec![Feature::Pitch, Feature::Volume],
            frame_seconds: Some(FINE_SECONDS),
            state_seconds: Some(0.05),
            excerpt_seconds: Vec::new(),
            repetition: Repetition::Looped,
            pooling: f64::INFINITY,
            iterations: 4,
            scoring: Scoring::Whole,
            ..Self::default()
        }
    }

    pub(super) fn frame_seconds_for(&self, corpus: &Corpus) -> f64 {
        let examples = corpus.examples();
        let clips = examples
            .iter()
            .filter(|example| example.recording().seconds() < CLIP_SECONDS);
        self.frame_seconds
            .unwrap_or(if 2 * clips.count() > examples.len() {
                FINE_SECONDS
            } else {
                COARSE_SECONDS
            })
    }

    pub(super) fn state_frames(&self, frame_rate: f64) -> f64 {
        self.state_seconds
            .map_or(STATE_FRAMES, |seconds| seconds * frame_rate)
    }

    pub(super) fn check(&self) -> Result<()> {
        if let Some(seconds) = self.frame_seconds {
            check_range(
                "the time between frames in seconds",
                seconds,
                FINE_SECONDS..=0.05,
            )?;
        }
        check_range("the number of calls", self.calls, 1..=1000)?;
        check_range(
            "the length of a call in seconds",
            self.call_seconds,
            0.05..=8.0,
        )?;
        if let Some(seconds) = self.state_seconds {
            check_range(
                "the length of a state in seconds",
                seconds,
                FINE_SECONDS..=10.0,
            )?;
        }
        check_range(
            "the number of lengths of excerpts",
            self.excerpt_seconds.len(),
            0..=8,
        )?;
        for &seconds in &self.excerpt_seconds {
            check_range("the length of an excerpt in seconds", seconds, 0.05..=8.0)?;
        }
        if let States::PerSecond(rate) = self.states {
            check_range("the number of states a second", rate, 1.0..=200.0)?;
        }
        self.durations.check()?;
        self.silence_durations.map_or(Ok(()), Durations::check)?;
        check_range(
            "the tolerance of pooling",
            self.pooling,
            0.0..=f64::INFINITY,
        )?;
        check_range("the number of iterations", self.iterations, 0..=1000)?;
        check_range("the most models of a length", self.most_models, 1..=1000)?;
        self.scoring.check()
    }
}

impl Durations {
    /// The least σ. With a smaller one, a short state could have only one length.
    pub(super) const MIN_SIGMA_FRAMES: f64 = 0.7;

    pub(super) fn with_mean(self, mean_frames: f64, frame_rate: f64) -> Result<Duration> {
        let sigma = |share: f64| Sigma((share * mean_frames).max(Self::MIN_SIGMA_FRAMES));
        match self {
            Self::SelfLoop => Duration::self_loop(mean_frames),
            Self::Ferguson { sigma_share } => Duration::gaussian(mean_frames, sigma(sigma_share)),
            Self::ExtendedCsdm { sigma_share } => {
                Duration::nearest(Family::ExtendedCsdm, mean_frames, sigma(sigma_share))
                    .map(Duration::without_skip)
            }
            Self::Csdm { states_per_second } => {
                Duration::csdm_at_rate(mean_frames, states_per_second.min(frame_rate), frame_rate)
            }
        }
        .map_err(Error::from)
    }

    fn check(self) -> Result<()> {
        match self {
            Self::SelfLoop => Ok(()),
            Self::Ferguson { sigma_share } | Self::ExtendedCsdm { sigma_share } => {
                check_range("σ as a share of the mean", sigma_share, 0.0..=2.0)
            }
            Self::Csdm { states_per_second } => check_range(
                "the number of CSDM states a second",
                states_per_second,
                1.0..=200.0,
            ),
        }
    }
}

impl Scoring {
    pub(crate) fn check(self) -> Result<()> {
        let Self::Anywhere(search) = self else {
            return Ok(());
        };
        check_range(
            "the transposition in octaves",
            search.transposition_octaves,
            0.0..=1.0,
        )?;
        check_range("the factor of tempo", search.tempo, 1.0..=2.0)
    }
}
