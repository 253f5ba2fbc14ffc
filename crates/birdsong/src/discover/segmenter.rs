//! Finds separate sounds by their level alone, before any type is known.

use std::ops::Range;

/// A sound is a run of frames that are more than this far above the noise.
const AUDIBLE_DB: f32 = 5.0;
/// Its loudest frame must be at least this far above the noise.
const MIN_PEAK_DB: f32 = 9.0;
/// A dip this deep separates two sounds, even if echo keeps the gap above the noise.
const DIP_DB: f32 = 14.0;
/// The start and end of a sound are trimmed where they are this far below its peak, as echo and
/// breath are.
const TRIM_DB: f32 = 30.0;
/// A shorter sound is a click.
const MIN_SECONDS: f64 = 0.024;

/// The frames of each sound, given each frame's signal-to-noise ratio.
pub(super) fn sounds(snr_db: &[f32], frame_rate: f64) -> Vec<Range<u64>> {
    let shortest = ((MIN_SECONDS * frame_rate).round() as usize).max(1);
    let mut sounds = Vec::new();
    let mut first = 0;
    for run in snr_db.split(|&level| level <= AUDIBLE_DB) {
        split(run, first, shortest, &mut sounds);
        first += run.len() + 1;
    }
    sounds
}

/// Splits a run of frames recursively at its deepest dip, and adds the resulting sounds. The run
/// starts at frame `first`.
fn split(levels: &[f32], first: usize, shortest: usize, sounds: &mut Vec<Range<u64>>) {
    let peak = levels.iter().copied().fold(f32::MIN, f32::max);
    if levels.len() < shortest || peak < MIN_PEAK_DB {
        return;
    }
    let before = running_maxima(levels.iter());
    let after = running_maxima(levels.iter().rev());
    let depth = |at: usize| before[at].min(after[levels.len() - 1 - at]) - levels[at];
    let deepest =
        (shortest..levels.len() - shortest).max_by(|&a, &b| depth(a).total_cmp(&depth(b)));
    if let Some(dip) = deepest.filter(|&dip| depth(dip) >= DIP_DB) {
        split(&levels[..dip], first, shortest, sounds);
        split(&levels[dip + 1..], first + dip + 1, shortest, sounds);
        return;
    }
    let [head, tail] =
        [before, after].map(|maxima| maxima.partition_point(|&level| level < peak - TRIM_DB));
    if levels.len() >= head + shortest + tail {
        sounds.push((first + head) as u64..(first + levels.len() - tail) as u64);
    }
}

fn running_maxima<'a>(levels: impl Iterator<Item = &'a f32>) -> Vec<f32> {
    let maxima = levels.scan(f32::MIN, |maximum, &level| {
        *maximum = level.max(*maximum);
        Some(*maximum)
    });
    maxima.collect()
}
