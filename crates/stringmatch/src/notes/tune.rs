use std::fmt;
use std::ops::Range;

use super::Note;

/// Notes and rests, one after another.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Tune {
    start: usize,
    notes: Vec<Note>,
}

impl Tune {
    /// A tune whose first note begins at frame `start`.
    pub fn new(start: usize, notes: Vec<Note>) -> Self {
        Self { start, notes }
    }

    /// The notes and rests.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The frames that each note or rest occupies.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.notes.iter().scan(self.start, |next, note| {
            let start = *next;
            *next = start.saturating_add(note.frames());
            Some(start..*next)
        })
    }

    /// The octaves from each note's mean pitch to the next one's, passing over rests.
    pub fn intervals(&self) -> Vec<f64> {
        let pitches: Vec<f64> = self.notes.iter().filter_map(Note::mean_pitch).collect();
        pitches.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    /// The direction of each interval (§3.4). One within `tolerance` octaves is a repeat.
    ///
    /// ```
    /// use birdsong_stringmatch::notes::{Note, Parabola, Tune};
    ///
    /// let note = |semitone: u8| Note::new(10, Parabola::level(f64::from(semitone) / 12.0), 1.0);
    /// let three_blind_mice = [4, 2, 0, 4, 2, 0, 7, 5, 5, 4, 7, 5, 5, 4].map(|n| note(n).unwrap());
    /// let contour = Tune::new(0, three_blind_mice.to_vec()).contour(0.5 / 12.0);
    /// assert_eq!(contour.iter().map(|step| step.to_string()).collect::<String>(), "DDUDDUDRDUDRD");
    /// ```
    pub fn contour(&self, tolerance: f64) -> Vec<Direction> {
        let direction = |interval: f64| {
            if interval == 0.0 || interval.abs() <= tolerance {
                Direction::Repeat
            } else if interval > 0.0 {
                Direction::Up
            } else {
                Direction::Down
            }
        };
        self.intervals().into_iter().map(direction).collect()
    }
}

/// Where a tune goes from one note to the next. It displays as `U`, `D` or `R`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Direction {
    /// The next note is higher.
    Up,
    /// It is lower.
    Down,
    /// It has about the same pitch.
    Repeat,
}

impl fmt::Display for Direction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Up => "U",
            Self::Down => "D",
            Self::Repeat => "R",
        })
    }
}
