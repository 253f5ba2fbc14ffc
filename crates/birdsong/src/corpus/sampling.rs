//! Draws windows evenly from recordings that are too long to learn from whole.

use std::ops::Range;

use birdsong_io::Presence;

use super::Corpus;
use crate::error::{Result, check_range};
use crate::parallel;
use crate::sound::recording::{Recording, SHORTEST_SECONDS};

/// Sets where each draw falls within its stratum. The fractional parts of its multiples never
/// repeat, so the draws do not line up with a recorder's schedule.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

/// The windows to use from recordings of these `lengths`, in seconds and in order.
///
/// Each recording is cut into equal parts of about `window_seconds`. If those last more than
/// `max_seconds` in all, they are sampled by strata: all parts are laid end to end, divided into
/// equal strata, and one part is drawn from each. So every moment is equally likely to be used,
/// however the sound is split into files.
pub(crate) fn even_windows(
    lengths: &[f64],
    window_seconds: f64,
    max_seconds: f64,
) -> Vec<Vec<Range<f64>>> {
    let parts = |seconds: &f64| (seconds / window_seconds).round().max(1.0);
    let all: f64 = lengths.iter().map(parts).sum();
    let count = (all * (max_seconds / lengths.iter().sum::<f64>()).min(1.0)).round();
    let draw = |share: u64| {
        let [first, end] = [share, share + 1].map(|share| (share as f64 * all / count).floor());
        first + ((end - first) * ((share + 1) as f64 * GOLDEN_RATIO).fract()).floor()
    };
    let (mut drawn, mut before) = ((0..count as u64).map(draw).peekable(), 0.0);
    let windows_of = |seconds: &f64| {
        let (own, mut windows) = (parts(seconds), Vec::new());
        while let Some(part) = drawn.next_if(|&part| part < before + own) {
            let edge = |part: f64| seconds * ((part - before) / own);
            windows.push(edge(part)..edge(part + 1.0));
        }
        before += own;
        windows
    };
    lengths.iter().map(windows_of).collect()
}

impl Corpus {
    /// Windows of about `window_seconds` from the recordings that have no rows: the background if
    /// `presence` is absent, and the unlabelled sound if it is unreviewed. Each comes with the
    /// index of its recording in [`annotated`](Self::annotated).
    ///
    /// The windows cover all of that sound if it lasts up to `max_seconds`, and otherwise about
    /// that much is drawn evenly from it. The result is the same for one long file as for its
    /// pieces.
    pub fn sample(
        &self,
        presence: Presence,
        window_seconds: f64,
        max_seconds: f64,
    ) -> Result<Vec<(usize, Recording)>> {
        check_range(
            "the window in seconds",
            window_seconds,
            2.0 * SHORTEST_SECONDS..=3600.0,
        )?;
        check_range("the sample in seconds", max_seconds, 0.0..=12.0 * 3600.0)?;
        let others = (self.examples.len()..).zip(&self.others);
        let chosen = Vec::from_iter(
            others.filter(|(_, one)| one.has_no_rows() && one.unmarked() == presence),
        );
        let lengths = Vec::from_iter(chosen.iter().map(|(_, one)| one.seconds()));
        let windows = even_windows(&lengths, window_seconds, max_seconds);
        let excerpts = parallel::map_indices(chosen.len(), |own| {
            chosen[own].1.excerpts(&windows[own], self.front_end())
        })?;
        let numbered = chosen
            .iter()
            .zip(excerpts)
            .flat_map(|(&(index, _), own)| own.into_iter().map(move |excerpt| (index, excerpt)));
        Ok(numbered.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_short_files_is_heard_and_a_long_file_gives_what_its_pieces_would() {
        let pieces = even_windows(&[60.0; 180], 10.0, 1800.0);
        let mut by_start = [0; 6];
        (pieces.iter().flatten())
            .for_each(|window| by_start[(window.start / 10.0).round() as usize] += 1);
        assert!(
            by_start.iter().all(|count| (28..=32).contains(count)),
            "{by_start:?}"
        );

        let starts = (0..).zip(&pieces).flat_map(|(file, windows)| {
            windows
                .iter()
                .map(move |window| f64::from(60 * file) + window.start)
        });
        let joined = even_windows(&[60.0 * 180.0], 10.0, 1800.0).concat();
        assert_eq!(joined.len(), 180);
        assert!(
            joined
                .iter()
                .zip(starts)
                .all(|(window, start)| (window.start - start).abs() < 1e-6)
        );
    }

    #[test]
    fn sound_within_the_budget_is_heard_whole_and_more_keeps_to_it() {
        let within = even_windows(&[0.5, 24.0, 10.0], 10.0, 40.0);
        let edges = Vec::from_iter(
            within
                .concat()
                .iter()
                .map(|window| [window.start, window.end]),
        );
        assert_eq!(edges, [[0.0, 0.5], [0.0, 12.0], [12.0, 24.0], [0.0, 10.0]]);
        for lengths in [vec![1.0, 3e7, 40.0], vec![5.0; 5000], vec![10.1; 179]] {
            let windows = even_windows(&lengths, 10.0, 1800.0);
            let heard: f64 = windows
                .iter()
                .flatten()
                .map(|window| window.end - window.start)
                .sum();
            assert!((1780.0..1820.0).contains(&heard), "{heard}");
            assert!(
                windows
                    .iter()
                    .all(|own| own.is_sorted_by(|a, b| a.end <= b.start))
            );
        }
    }
}
