//! A shorter run of notes slid along a longer one.

use std::ops::RangeInclusive;

use super::note::{sounding_frames, total_frames};
use super::{Note, Parabola};

/// Frames in which one note of each run sounds.
pub(super) struct Overlap {
    pub frames: usize,
    /// The longer run's pitch less the shorter one's, with time counted from the overlap's start.
    pub difference: Parabola,
}

pub(super) struct Slide<'a> {
    pub short: &'a [Note],
    pub long: &'a [Note],
    /// By how many frames the lengths differ.
    pub slack: usize,
}

impl<'a> Slide<'a> {
    pub fn new(a: &'a [Note], b: &'a [Note]) -> Self {
        let (a_frames, b_frames) = (total_frames(a), total_frames(b));
        let (short, long) = if a_frames <= b_frames { (a, b) } else { (b, a) };
        Self {
            short,
            long,
            slack: a_frames.abs_diff(b_frames),
        }
    }

    /// The lags at which the shorter run stays within the longer.
    pub fn lags(&self) -> RangeInclusive<usize> {
        0..=self.slack
    }

    /// Visits the overlaps at one lag, and returns the number of mismatched frames: those that
    /// sound in just one run, and those of the longer run that the shorter does not reach.
    pub fn visit(&self, lag: usize, mut visit: impl FnMut(Overlap)) -> usize {
        let mut mismatched = self.slack;
        let (mut shorts, mut longs) = (self.short.iter().peekable(), self.long.iter().peekable());
        let (mut short_start, mut long_start) = (lag, 0);
        while let (Some(short), Some(long)) = (shorts.peek(), longs.peek()) {
            let (short_end, long_end) = (short_start + short.frames(), long_start + long.frames());
            let start = short_start.max(long_start);
            let frames = short_end.min(long_end).saturating_sub(start);
            match (short.pitch(), long.pitch()) {
                (Some(short), Some(long)) if frames > 0 => {
                    let difference = long.seen_from((start - long_start) as f64)
                        - short.seen_from((start - short_start) as f64);
                    visit(Overlap { frames, difference });
                }
                (None, None) => {}
                _ => mismatched += frames,
            }
            if short_end <= long_end {
                shorts.next();
                short_start = short_end;
            } else {
                longs.next();
                long_start = long_end;
            }
        }
        mismatched
    }

    /// No lag has fewer mismatched frames than this.
    ///
    /// Whatever sound, and whatever silence, the shorter run has beyond the longer one's must
    /// lie against the other kind.
    pub fn least_mismatch(&self) -> usize {
        let kinds = |run| {
            let sounding = sounding_frames(run);
            (sounding, total_frames(run) - sounding)
        };
        let (short, long) = (kinds(self.short), kinds(self.long));
        self.slack + short.0.saturating_sub(long.0) + short.1.saturating_sub(long.1)
    }
}
