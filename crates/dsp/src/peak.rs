//! The running maximum of a stream.

use std::collections::VecDeque;

/// The largest value within `radius` frames on either side of each frame, in constant time a frame.
///
/// ```
/// let peaks = birdsong_dsp::RunningPeak::of(&[1.0, 5.0, 2.0, 0.0, 1.0], 1);
/// assert_eq!(peaks, [5.0, 5.0, 5.0, 2.0, 1.0]);
/// ```
#[derive(Debug, Clone)]
pub struct RunningPeak {
    radius: u64,
    pushed: u64,
    /// A monotonic queue of the frames that no later frame exceeds. The oldest is first, and is the
    /// largest.
    candidates: VecDeque<(u64, f32)>,
}

impl RunningPeak {
    /// A running maximum whose output comes `radius` frames after its input.
    pub fn new(radius: usize) -> Self {
        Self {
            radius: radius as u64,
            pushed: 0,
            candidates: VecDeque::new(),
        }
    }

    /// The running maximum of a whole sequence.
    pub fn of(values: &[f32], radius: usize) -> Vec<f32> {
        let mut running = Self::new(radius);
        let mut peaks: Vec<f32> = values
            .iter()
            .filter_map(|&value| running.push(value))
            .collect();
        peaks.extend(running.finish());
        peaks
    }

    /// Takes the next value, and returns the peak around the frame `radius` before it, if there is one.
    pub fn push(&mut self, value: f32) -> Option<f32> {
        while self
            .candidates
            .back()
            .is_some_and(|&(_, last)| last <= value)
        {
            self.candidates.pop_back();
        }
        self.candidates.push_back((self.pushed, value));
        self.pushed += 1;
        let frame = (self.pushed - 1).checked_sub(self.radius)?;
        Some(self.peak_around(frame))
    }

    /// Ends the stream, and returns the peaks around the last `radius` frames.
    pub fn finish(mut self) -> impl Iterator<Item = f32> {
        (self.pushed.saturating_sub(self.radius)..self.pushed)
            .map(move |frame| self.peak_around(frame))
    }

    fn peak_around(&mut self, frame: u64) -> f32 {
        // The newest value is always within the window, so the queue never empties.
        while self.candidates[0].0 < frame.saturating_sub(self.radius) {
            self.candidates.pop_front();
        }
        self.candidates[0].1
    }
}
