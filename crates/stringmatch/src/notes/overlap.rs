//! A shorter run of notes slid along a longer one.

use super::note::{sounding_frames, total_frames};
use super::{Note, Parabola};

/// Frames in which one note of each run sounds.
pub(super) struct Overlap {
    pub frames: usize,
    /// The longer run's pitch minus the shorter one's, with time counted from the overlap's start.
    pub difference: Parabola,
}

/// Two runs of notes and rests. A lag is the number of frames by which the shorter starts after the
/// longer.
pub(super) struct RunPair<'a> {
    pub short: &'a [Note],
    pub long: &'a [Note],
    /// By how many frames the lengths differ.
    pub max_lag: usize,
    /// No lag has fewer mismatched frames than this.
    pub least_mismatch: usize,
}

impl<'a> RunPair<'a> {
    pub fn new(a: &'a [Note], b: &'a [Note]) -> Self {
        let (a_frames, b_frames) = (total_frames(a), total_frames(b));
        let (short, long) = if a_frames <= b_frames { (a, b) } else { (b, a) };
        let max_lag = a_frames.abs_diff(b_frames);
        // If the shorter run has more frames of sound, or of silence, than the longer one, that
        // surplus is mismatched at every lag.
        let (short_sound, long_sound) = (sounding_frames(short), sounding_frames(long));
        let surplus = short_sound.saturating_sub(long_sound)
            + long_sound.saturating_sub(short_sound + max_lag);
        Self {
            short,
            long,
            max_lag,
            least_mismatch: max_lag + surplus,
        }
    }

    /// The least cost over the lags that keep the shorter run within the longer, with its lag,
    /// unless that is above `limit`.
    ///
    /// `cost_at` takes a lag and the best cost so far, and returns the number of mismatched frames
    /// and the cost of the difference in shape. Moving by one frame removes at most one mismatched
    /// frame for each note, so lags that cannot improve on the best are skipped.
    pub fn cheapest(
        &self,
        limit: f64,
        mut cost_at: impl FnMut(usize, f64) -> (usize, f64),
    ) -> Option<(f64, usize)> {
        let (mut cheapest, mut to_beat) = (None, limit.next_up());
        let mut lag = 0;
        while lag <= self.max_lag && (self.least_mismatch as f64) < to_beat {
            let (mismatched, shape) = cost_at(lag, to_beat);
            if mismatched as f64 + shape < to_beat {
                to_beat = mismatched as f64 + shape;
                cheapest = Some((to_beat, lag));
            }
            lag += 1 + (mismatched as f64 - to_beat) as usize / self.short.len();
        }
        cheapest
    }

    /// Visits the overlaps at one lag, and returns the number of mismatched frames: those that
    /// sound in just one run, and those of the longer run that the shorter does not reach.
    pub fn visit(&self, lag: usize, mut visit: impl FnMut(Overlap)) -> usize {
        let mut mismatched = self.max_lag;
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
}
