//! Finds where each call model fits a recording best, at which transposition and tempo.

use std::ops::Range;

use birdsong_hmm::DiagonalGaussians;

use super::background::Background;
use super::call_model::CallModel;
use super::features::{Feature, FeatureExtractor, TuneFrames};
use super::layout::SILENCE;
use super::scan::{Chain, Found, Gaussians, Haystack, Searcher};
use super::settings::Search;
use crate::error::Result;

/// Silence is added at both ends, so that a call at the edge of a clip has its margin.
const PADDING_SECONDS: f64 = 0.2;
/// A transposed or stretched variant is searched for only near the unchanged model's best match. It
/// may start within this time of the expected place, plus `SLACK_SHARE` of the model's length.
const SLACK_SECONDS: f64 = 0.06;
const SLACK_SHARE: f64 = 0.1;

/// The frames of a recording that are searched.
pub(crate) struct SearchSpace {
    haystack: Haystack,
    /// The index in the recording of each searched frame. Padding maps to the recording's ends.
    origins: Vec<usize>,
    floor: f64,
}

impl SearchSpace {
    /// The `frames` of a recording, with every pause cut down to `longest_pause` frames.
    pub fn new(
        extractor: &FeatureExtractor,
        background: &Background,
        sound: &TuneFrames,
        frames: Range<usize>,
        longest_pause: usize,
    ) -> Result<Self> {
        let padding = extractor.frames_in(PADDING_SECONDS);
        let all: Vec<usize> = frames.clone().collect();
        let mut kept = Vec::new();
        for run in all.chunk_by(|&one, &next| !sound.is_note(one) && !sound.is_note(next)) {
            let head = run.len().min(longest_pause.div_ceil(2));
            let tail = run.len().saturating_sub(longest_pause / 2).max(head);
            kept.extend_from_slice(&run[..head]);
            kept.extend_from_slice(&run[tail..]);
        }
        let mut chosen = vec![None; padding];
        chosen.extend(kept.iter().copied().map(Some));
        chosen.resize(chosen.len() + padding, None);
        let origins = [
            vec![frames.start; padding],
            kept,
            vec![frames.end; padding + 1],
        ]
        .concat();
        Ok(Self {
            haystack: background.haystack(sound, &chosen)?,
            origins,
            floor: background.floor,
        })
    }

    /// The score of a match, or the floor if there is none.
    pub fn score_of(&self, hit: Option<&Hit>) -> f64 {
        hit.map_or(self.floor, |hit| hit.score.max(self.floor))
    }

    pub fn searcher(&self) -> Searcher<'_> {
        Searcher::new(&self.haystack)
    }

    fn len(&self) -> usize {
        self.haystack.frame_count()
    }
}

/// A call model prepared for the search, at each tempo and transposition. The unchanged variant
/// comes first.
#[derive(Clone, Debug)]
pub(crate) struct SearchModel {
    tempos: Vec<(f64, Chain)>,
    transpositions: Vec<(f64, Gaussians)>,
    exhaustive: bool,
    margins: [usize; 2],
    frames: f64,
    sung_frames: f64,
    slack: f64,
}

/// The best match of a call model.
#[derive(Clone, Debug)]
pub(crate) struct Hit {
    /// The log-likelihood ratio against the background, divided by the expected number of frames in
    /// the model's notes.
    pub score: f64,
    tempo: usize,
    transposition: usize,
    /// The starts that were tried.
    starts: Range<usize>,
    found: Found,
}

/// Where a match lies in the recording, and which variant it is.
#[derive(Clone, Debug)]
pub(crate) struct MatchPlace {
    pub frames: Range<usize>,
    pub stretch: f64,
    pub octaves: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Located {
    pub score: f64,
    /// `None` if the search space is too short for the model.
    pub place: Option<MatchPlace>,
}

impl SearchModel {
    pub fn new(model: &CallModel, extractor: &FeatureExtractor, search: Search) -> Result<Self> {
        let (octaves, tempo) = (search.transposition_octaves, search.tempo);
        let stretches = &[1.0, 1.0 / tempo, tempo][..if tempo > 1.0 { 3 } else { 1 }];
        let transposes = octaves > 0.0 && extractor.row_of(Feature::Pitch).is_some();
        let shifts = &[0.0, -octaves, octaves][..if transposes { 3 } else { 1 }];
        let chain = |&stretch: &f64| Ok((stretch, model.layout.stretched(stretch)?.chain()?));
        let gaussians =
            |&shift: &f64| Ok((shift, Gaussians::new(&transposed(model, extractor, shift)?)));
        let frames = model.layout.frames();
        // If notes or rounds can be skipped, a match's end says little about its start, so the
        // slack is wider.
        let mut phrases = model.layout.phrases.iter();
        let varies = model.layout.repeat.is_some() || phrases.any(|phrase| phrase.presence < 1.0);
        Ok(Self {
            tempos: stretches.iter().map(chain).collect::<Result<_>>()?,
            transpositions: shifts.iter().map(gaussians).collect::<Result<_>>()?,
            exhaustive: search.exhaustive,
            margins: model.layout.margins,
            frames,
            sung_frames: model.layout.sung_frames(),
            slack: SLACK_SECONDS * extractor.frame_rate()
                + frames * if varies { 1.0 } else { SLACK_SHARE },
        })
    }

    /// `None` if the search space is too short for the model.
    pub fn find(&self, space: &SearchSpace, searcher: &mut Searcher<'_>) -> Result<Option<Hit>> {
        let mut best = self.try_variant(searcher, 0, 0, 0..space.len())?;
        let plain_end = best
            .as_ref()
            .map(|hit| hit.found.end)
            .filter(|_| !self.exhaustive);
        for (tempo, (stretch, _)) in self.tempos.iter().enumerate() {
            // A variant is expected to be centred where the unchanged model's match is.
            let starts = plain_end.map_or(0..space.len(), |end| {
                let start = end as f64
                    - (self.margins[0] + self.margins[1]) as f64
                    - self.frames * (1.0 + stretch) / 2.0;
                (start - self.slack) as usize..(start + self.slack).max(0.0) as usize + 1
            });
            let transpositions = match &best {
                _ if tempo == 0 => 1..self.transpositions.len(),
                Some(best) if !self.exhaustive => best.transposition..best.transposition + 1,
                _ => 0..self.transpositions.len(),
            };
            for transposition in transpositions {
                let hit = self.try_variant(searcher, tempo, transposition, starts.clone())?;
                if hit.as_ref().map(|hit| hit.score) > best.as_ref().map(|best| best.score) {
                    best = hit;
                }
            }
        }
        Ok(best)
    }

    /// The score and the place of its best match, using a searcher of its own.
    pub(super) fn locate(&self, space: &SearchSpace) -> Result<Located> {
        let mut searcher = space.searcher();
        let hit = self.find(space, &mut searcher)?;
        let place = hit
            .as_ref()
            .map(|hit| self.place(hit, space, &mut searcher));
        Ok(Located {
            score: space.score_of(hit.as_ref()),
            place: place.transpose()?,
        })
    }

    pub fn place(
        &self,
        hit: &Hit,
        space: &SearchSpace,
        searcher: &mut Searcher<'_>,
    ) -> Result<MatchPlace> {
        let (stretch, chain) = &self.tempos[hit.tempo];
        let (octaves, gaussians) = &self.transpositions[hit.transposition];
        let start = searcher.start_of(chain, gaussians, hit.starts.clone())?;
        let first = start.unwrap_or(hit.starts.start) + self.margins[0];
        let end = hit.found.end.saturating_sub(self.margins[1]).max(first);
        Ok(MatchPlace {
            frames: space.origins[first]..space.origins[end],
            stretch: *stretch,
            octaves: *octaves,
        })
    }

    fn try_variant(
        &self,
        searcher: &mut Searcher<'_>,
        tempo: usize,
        transposition: usize,
        starts: Range<usize>,
    ) -> Result<Option<Hit>> {
        let (_, chain) = &self.tempos[tempo];
        let found = searcher.best(chain, &self.transpositions[transposition].1, starts.clone())?;
        let score = |found: Found| f64::from(found.score) / self.sung_frames;
        Ok(found.map(|found| Hit {
            score: score(found),
            tempo,
            transposition,
            starts,
            found,
        }))
    }
}

/// A model's Gaussians with its notes `octaves` higher.
pub(super) fn transposed(
    model: &CallModel,
    extractor: &FeatureExtractor,
    octaves: f64,
) -> Result<DiagonalGaussians> {
    let mut means = model.gaussians.means().clone();
    if let Some(row) = extractor.row_of(Feature::Pitch) {
        for emission in SILENCE + 1..means.ncols() {
            means[(row, emission)] += octaves;
        }
    }
    let variances = model.gaussians.variances().clone();
    Ok(DiagonalGaussians::new(means, variances)?)
}
