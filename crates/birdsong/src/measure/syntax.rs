//! The order and timing of labelled sounds: transitions, repeats, bouts and lengths.

use birdsong_io::Segment;
use nalgebra::DMatrix;

use crate::corpus::marked_frames::check_label_count;
use crate::error::{Error, Result, check_range};
use crate::quantile::{nth_smallest, quantile};
use crate::sort::{distinct, sort_ascending};

/// A first-order description of song, from the labels of any number of recordings.
///
/// ```
/// use birdsong::events::Syntax;
/// use birdsong::io::Segment;
///
/// let sound = |(n, label): (u8, char)| Segment::new(0.2 * f64::from(n), 0.2 * f64::from(n) + 0.1, label);
/// let syntax = Syntax::new(&[(0..).zip("abaca".chars()).map(sound).collect()], 0.5)?;
/// assert_eq!(syntax.transitions[(0, 1)], 1);
/// assert_eq!(syntax.entropy_rate(), Some(0.5)); // Every other step is a choice of two.
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Syntax {
    /// The types, in alphabetical order.
    pub types: Vec<TypeUsage>,
    /// How often the type of each row is followed by that of each column, within a bout. The last
    /// row counts the types that begin a bout, and the last column those that end one.
    pub transitions: DMatrix<usize>,
    /// The number of sounds in each bout.
    pub bout_sounds: Values,
    /// The length of each bout in seconds.
    pub bout_seconds: Values,
    /// The number of sounds with a pause on both sides. They belong to no bout, and count only in
    /// each type's lengths.
    pub stray_calls: usize,
}

/// How one type is sung.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TypeUsage {
    /// Its label.
    pub label: String,
    /// The length of each of its sounds.
    pub seconds: Values,
    /// The number of sounds in each unbroken run of it. Without repeats all are 1.
    pub repeats: Values,
}

/// A sample of numbers, in the order in which they occurred.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values(pub Vec<f64>);

impl Values {
    /// Their mean, if there are any.
    pub fn mean(&self) -> Option<f64> {
        (!self.0.is_empty()).then(|| self.0.iter().sum::<f64>() / self.0.len() as f64)
    }

    /// Their standard deviation as a sample, if there are two or more.
    pub fn deviation(&self) -> Option<f64> {
        let mean = self.mean().filter(|_| self.0.len() > 1)?;
        let squares: f64 = self.0.iter().map(|value| (value - mean).powi(2)).sum();
        Some((squares / (self.0.len() - 1) as f64).sqrt())
    }

    /// Their median. Of an even number of values, it is the mean of the middle two.
    pub fn median(&self) -> Option<f64> {
        let (mut values, count) = (self.0.clone(), self.0.len());
        let lower = nth_smallest(&mut values, count.checked_sub(1)? / 2)?;
        Some(lower.midpoint(nth_smallest(&mut values, count / 2)?))
    }

    /// The quantile by nearest rank: `share` is 0 for the smallest value and 1 for the largest.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        quantile(self.0.iter().copied(), share.clamp(0.0, 1.0))
    }
}

impl Syntax {
    /// Counts the sounds of each recording. A silence longer than `pause_seconds` ends a bout.
    /// There must be from 1 to 250 different labels.
    pub fn new(recordings: &[Vec<Segment>], pause_seconds: f64) -> Result<Self> {
        check_range("the pause in seconds", pause_seconds, 0.0..=f64::INFINITY)?;
        let sounds = recordings.iter().flatten();
        let labels = distinct(sounds.map(|sound| sound.label.as_str()).collect());
        if labels.is_empty() {
            return Err(Error::NotEnoughData("no sound is labelled".into()));
        }
        check_label_count(labels.len())?;
        let usage = |&label: &&str| TypeUsage {
            label: label.to_owned(),
            ..TypeUsage::default()
        };
        let mut syntax = Self {
            types: labels.iter().map(usage).collect(),
            transitions: DMatrix::zeros(labels.len() + 1, labels.len() + 1),
            bout_sounds: Values::default(),
            bout_seconds: Values::default(),
            stray_calls: 0,
        };
        for recording in recordings {
            let mut sounds = Vec::from_iter(recording);
            sort_ascending(&mut sounds, |sound| sound.start);
            // A long sound may outlast those that start after it.
            let mut end = f64::MIN;
            let goes_on = |sound: &&Segment, next: &&Segment| {
                end = end.max(sound.end);
                next.start - end <= pause_seconds
            };
            for bout in sounds.chunk_by(goes_on) {
                syntax.add_bout(bout);
            }
        }
        Ok(syntax)
    }

    fn add_bout(&mut self, bout: &[&Segment]) {
        if let [call] = bout {
            let class = self.types.partition_point(|usage| usage.label < call.label);
            self.types[class].seconds.0.push(call.duration());
            self.stray_calls += 1;
            return;
        }
        let pause = self.types.len();
        let mut last = pause;
        for run in bout.chunk_by(|a, b| a.label == b.label) {
            let class = self
                .types
                .partition_point(|usage| usage.label < run[0].label);
            self.transitions[(last, class)] += 1;
            self.transitions[(class, class)] += run.len() - 1;
            let usage = &mut self.types[class];
            usage.repeats.0.push(run.len() as f64);
            let lengths = run.iter().map(|sound| sound.duration());
            usage.seconds.0.extend(lengths);
            last = class;
        }
        self.transitions[(last, pause)] += 1;
        let end = bout.iter().map(|sound| sound.end).fold(f64::MIN, f64::max);
        self.bout_sounds.0.push(bout.len() as f64);
        self.bout_seconds.0.push(end - bout[0].start);
    }

    /// [`transitions`](Self::transitions) as shares of their rows.
    pub fn probabilities(&self) -> DMatrix<f64> {
        let totals = self.transitions.column_sum();
        (self.transitions)
            .map_with_location(|row, _, count| count as f64 / totals[row].max(1) as f64)
    }

    /// The entropy in bits of the next sound of a bout, given the previous one: 0 for a fixed
    /// order. Each type is weighted by how often another sound follows it. `None` if no bout has
    /// two sounds.
    pub fn entropy_rate(&self) -> Option<f64> {
        let within = self
            .transitions
            .view_range(..self.types.len(), ..self.types.len());
        let (totals, total) = (within.column_sum(), within.sum());
        let bits = within.map_with_location(|row, _, count| match count {
            0 => 0.0,
            _ => count as f64 * (totals[row] as f64 / count as f64).log2(),
        });
        (total > 0).then(|| bits.sum() / total as f64)
    }
}
