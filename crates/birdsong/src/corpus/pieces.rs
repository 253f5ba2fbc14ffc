//! Examples that are made from others: pieces, and copies at a lower rate.

use std::ops::Range;
use std::sync::Arc;

use birdsong_io::resample;

use super::annotated::Annotated;
use super::example::Example;
use super::marks::Mark;
use crate::error::Result;
use crate::sound::recording::Recording;

/// A cut may move by up to this share of a piece's length, to the quietest moment there.
const CUT_SLACK: f64 = 0.1;
/// The span over which that quietness is measured.
const CUT_SECONDS: f64 = 0.1;

impl Example {
    /// Cuts the example into `count` pieces of about equal length, at quiet moments. If the example
    /// has marks, pieces without one are left out.
    pub(crate) fn pieces(&self, count: usize) -> Result<Vec<Self>> {
        let (samples, front_end) = (self.recording().samples(), self.recording().front_end());
        let (length, width) = (samples.len() / count, front_end.samples_in(CUT_SECONDS));
        let slack = (CUT_SLACK * length as f64) as usize;
        let power = |at: &usize| {
            samples[at - width / 2..][..width]
                .iter()
                .map(|sample| sample * sample)
                .sum::<f32>()
        };
        let quietest_near = |at: usize| {
            let places = (at - slack..=at + slack).step_by(width);
            places
                .min_by(|one, other| power(one).total_cmp(&power(other)))
                .unwrap_or(at)
        };
        let inner = (1..count).map(|piece| quietest_near(piece * length));
        let cuts = Vec::from_iter([0].into_iter().chain(inner).chain([samples.len()]));
        let mut pieces = cuts
            .windows(2)
            .map(|ends| self.piece(ends[0]..ends[1]))
            .collect::<Result<Vec<_>>>()?;
        pieces.retain(|piece| piece.marks().is_empty() == self.marks().is_empty());
        Ok(pieces)
    }

    fn piece(&self, samples: Range<usize>) -> Result<Self> {
        let within = |mark: &Mark| {
            let [start, end] = [mark.samples.start, mark.samples.end]
                .map(|at| at.clamp(samples.start, samples.end) - samples.start);
            (start < end).then(|| Mark {
                samples: start..end,
                ..mark.clone()
            })
        };
        let mut piece = self.transformed(|whole| whole.part(samples.clone()))?;
        piece.marks = self.marks().iter().filter_map(within).collect();
        let start = self.recording().front_end().seconds_of(samples.start);
        piece.annotated.short_name += &format!(" (from {start:.2} s on)");
        Ok(piece)
    }

    /// The example as if it had been recorded at the lower `sample_rate`.
    pub(crate) fn at_rate(&self, sample_rate: u32) -> Result<Self> {
        self.transformed(|whole| {
            let rate = whole.front_end().sample_rate();
            let mut samples = resample(
                &resample(whole.samples(), rate, sample_rate)?,
                sample_rate,
                rate,
            )?;
            samples.resize(whole.samples().len(), 0.0);
            whole.with_samples(samples)
        })
    }

    /// Applies `change` to both the original and the isolated sound.
    fn transformed(&self, change: impl Fn(&Recording) -> Result<Recording>) -> Result<Self> {
        let transformed = |whole: &Recording| change(whole).map(Arc::new);
        let original = transformed(self.original())?;
        let mut annotated = Annotated::decoded(&original);
        annotated.short_name = self.short_name().to_owned();
        annotated.set_group(self.group().map(String::from));
        Ok(Self {
            class: self.class,
            isolated: if self.marks.is_empty() {
                Arc::clone(&original)
            } else {
                transformed(self.recording())?
            },
            original,
            marks: Arc::clone(&self.marks),
            annotated,
            is_soundscape: self.is_soundscape,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Corpus, FrontEnd, MarkKind};

    #[test]
    fn pieces_keep_the_marks_at_their_sound_and_unmarked_ones_are_left_out() {
        let calls = [24_000..36_000, 235_000..250_000];
        let tone = |n: usize| {
            f32::from(calls.iter().any(|call| call.contains(&n))) * (0.7 * n as f32).sin()
        };
        let samples = Vec::from_iter((0..720_000).map(tone));
        let marks = calls.clone().map(|samples| Mark {
            call: "owl".into(),
            kind: MarkKind::Call,
            samples,
            band_hz: None,
        });
        let (mut corpus, night) = (
            Corpus::default(),
            Recording::new("night", &samples, 24_000, FrontEnd::default()),
        );
        corpus
            .add_marked("owl", night.unwrap(), marks.into())
            .unwrap();

        let pieces = corpus.examples()[0].pieces(3).unwrap();
        assert_eq!(pieces.len(), 2);
        for (piece, call) in pieces.iter().zip(calls) {
            assert_eq!(
                piece.original().samples()[piece.marks()[0].samples.clone()],
                samples[call]
            );
        }
    }
}
