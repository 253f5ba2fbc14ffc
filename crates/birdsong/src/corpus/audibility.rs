//! Checks that a class's frequencies lie within a recording's sample rate and within a model's
//! band.

use std::collections::BTreeMap;

use birdsong_dsp::{LogMelSettings, MelFilterbank, MelScale, StftSettings};
use birdsong_io::{Band, Segment};
use nalgebra::DVector;

use super::annotated::Annotated;
use crate::error::{Error, Result};
use crate::parallel;
use crate::sound::front_end::FrontEnd;

/// A class's lower frequency is the one below which it has this share of its energy.
const LOW_SHARE: f32 = 0.25;
/// The band of a sound leaves out this share of its energy at each end.
const TAIL_SHARE: f32 = 0.025;
/// The most marks of each label whose spectra are checked, on each side of the band.
const MAX_MARKS_CHECKED: usize = 10;
/// The hop of the spectrogram above the band, which is short enough for a bat's call.
const HOP_SECONDS: f64 = 0.004;
/// A mel band counts as part of a marked sound if its power is this many times its noise.
const MIN_POWER_RATIO: f32 = 3.0;
/// The hop below the band, where longer frames are needed to resolve low frequencies.
const LOW_HOP_SECONDS: f64 = 0.04;
/// The ratio of power to noise below the band, where gusts of wind exceed the usual ratio.
const MIN_LOW_POWER_RATIO: f32 = 100.0;
/// A call is outside the band if less than this share of its energy is in it. So little comes from
/// the clicks at its start and end.
const MIN_SHARE_IN_BAND: f32 = 1e-3;

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Above,
    Below,
}

/// The centre of each band of a mel spectrogram.
pub(crate) fn centres_hz(mel: &LogMelSettings) -> Result<Vec<f32>> {
    let filters = MelFilterbank::new(&mel.stft, mel.band, mel.bands, mel.scale)?;
    Ok(filters.centres_hz().to_vec())
}

/// The first band at which the cumulative sum of `powers` reaches `share` of their total.
fn quantile(powers: &[f32], share: f32) -> usize {
    let mut left = share * powers.iter().sum::<f32>();
    let reaches_share = |power: &f32| {
        left -= power;
        left <= 0.0
    };
    powers
        .iter()
        .position(reaches_share)
        .unwrap_or(powers.len() - 1)
}

/// The frequency above which a class has most of its energy, from its power in each mel band.
pub(crate) fn class_low_hz(powers: &[f32], centres_hz: &[f32]) -> f64 {
    centres_hz[quantile(powers, LOW_SHARE)].into()
}

/// The band that holds nearly all of a sound, from its power in each mel band.
pub(crate) fn occupied_band(powers: &[f32], centres_hz: &[f32]) -> Band {
    // A mel band reaches to the centres of its neighbours.
    let low = quantile(powers, TAIL_SHARE).saturating_sub(1);
    let high = (quantile(powers, 1.0 - TAIL_SHARE) + 1).min(centres_hz.len() - 1);
    Band {
        low_hz: centres_hz[low].into(),
        high_hz: centres_hz[high].into(),
    }
}

/// Returns an error if a class with this [`class_low_hz`] lies above half of `sample_rate`, since
/// it would silently never be found.
pub(crate) fn check_class_audible(label: &str, low_hz: f64, sample_rate: u32) -> Result<()> {
    if low_hz < f64::from(sample_rate) / 2.0 {
        return Ok(());
    }
    Err(Error::ClassAboveRate {
        class: label.to_owned(),
        low_hz,
        sample_rate,
    })
}

/// Returns an error if most marks of some label have boxes outside the band, or have their energy
/// outside it.
pub(crate) fn check_marks_in_band(recordings: &[Annotated], front_end: FrontEnd) -> Result<()> {
    let outside = match boxes_outside(recordings, front_end) {
        None => match energy_outside(recordings, front_end, Side::Above)? {
            None => energy_outside(recordings, front_end, Side::Below)?,
            above => above,
        },
        drawn => drawn,
    };
    outside.map_or(Ok(()), |(label, band)| {
        Err(Error::MarksOutsideBand {
            label: label.to_owned(),
            marked: band,
            listened: Band {
                low_hz: front_end.low_hz(),
                high_hz: front_end.high_hz(),
            },
        })
    })
}

/// A label most of whose boxes lie wholly outside the band, and the first such box.
fn boxes_outside(recordings: &[Annotated], front_end: FrontEnd) -> Option<(&str, Band)> {
    let is_outside =
        |band: &Band| band.low_hz >= front_end.high_hz() || band.high_hz <= front_end.low_hz();
    let mut boxes = BTreeMap::<&str, Vec<Option<Band>>>::new();
    for mark in recordings.iter().flat_map(Annotated::marks) {
        boxes
            .entry(&mark.label)
            .or_default()
            .push(mark.band.filter(is_outside));
    }
    boxes.into_iter().find_map(|(label, boxes)| {
        let outside = Vec::from_iter(boxes.iter().flatten());
        (2 * outside.len() > boxes.len()).then(|| (label, *outside[0]))
    })
}

/// A label most of whose marks have their energy on one `side` of the band, and the frequencies of
/// the first such mark.
fn energy_outside(
    recordings: &[Annotated],
    front_end: FrontEnd,
    side: Side,
) -> Result<Option<(&str, Band)>> {
    let mut counts = BTreeMap::<&str, usize>::new();
    let mut chosen = Vec::new();
    for recording in recordings {
        if side == Side::Above && recording.sample_rate() <= front_end.sample_rate() {
            continue;
        }
        let mut marks = Vec::new();
        for mark in recording.marks() {
            let count = counts.entry(&mark.label).or_default();
            if *count < MAX_MARKS_CHECKED {
                *count += 1;
                marks.push(mark);
            }
        }
        if !marks.is_empty() {
            chosen.push((recording, marks));
        }
    }
    let listen = |(recording, marks): &(&Annotated, Vec<&Segment>)| {
        bands_outside(recording, marks, front_end, side)
    };
    let heard = parallel::map(&chosen, listen)?;
    let marks = chosen.iter().flat_map(|(_, marks)| marks);
    let heard = Vec::from_iter(marks.zip(heard.into_iter().flatten()));
    Ok(counts.into_iter().find_map(|(label, count)| {
        let of_label = heard.iter().filter(|(mark, _)| mark.label == label);
        let above = Vec::from_iter(of_label.filter_map(|(_, band)| *band));
        (2 * above.len() > count).then(|| (label, above[0]))
    }))
}

/// For each mark, the frequencies of its sound if that lies wholly on one `side` of the band.
fn bands_outside(
    recording: &Annotated,
    marks: &[&Segment],
    front_end: FrontEnd,
    side: Side,
) -> Result<Vec<Option<Band>>> {
    let (rate, hop_seconds, least_ratio) = match side {
        Side::Above => (recording.sample_rate(), HOP_SECONDS, MIN_POWER_RATIO),
        Side::Below => (
            front_end.sample_rate(),
            LOW_HOP_SECONDS,
            MIN_LOW_POWER_RATIO,
        ),
    };
    let settings = LogMelSettings {
        stft: StftSettings::from_seconds(rate, 2.0 * hop_seconds, hop_seconds),
        band: birdsong_dsp::Band::new(20.0, rate as f32 / 2.0)?,
        scale: MelScale::Htk,
        peak_seconds: 0.0,
        ..LogMelSettings::new(rate)
    };
    let centres_hz = centres_hz(&settings)?;
    let bands_under = |edge: f64| centres_hz.partition_point(|&hz| f64::from(hz) <= edge);
    let in_band = match side {
        Side::Above => 0..bands_under(front_end.high_hz()),
        Side::Below => bands_under(front_end.low_hz())..centres_hz.len(),
    };
    let zeros = DVector::<f32>::zeros(settings.bands);
    let mut sums = vec![(zeros.clone(), zeros); marks.len()];
    let frames = |mark: &Segment| {
        let [start, end] = [mark.start, mark.end + hop_seconds]
            .map(|time| (time * settings.stft.frame_rate()) as u64);
        start..end
    };
    let wanted = marks.iter().map(|mark| frames(mark));
    recording
        .source()
        .open(Some(rate))?
        .spectra(settings, wanted, &mut |first, mel| {
            let index = |frame: u64| frame.saturating_sub(first) as usize;
            for (mark, (power, noise)) in marks.iter().zip(&mut sums) {
                for frame in index(frames(mark).start)..index(frames(mark).end).min(mel.len()) {
                    *power += mel.power.column(frame);
                    *noise += mel.noise.column(frame);
                }
            }
            Ok(())
        })?;
    let sound_beyond = |(power, noise): &(DVector<f32>, DVector<f32>)| {
        // Where a codec has removed the high frequencies, the faintest artefact is far above the
        // noise floor. So no band's noise is taken to be less than the median noise within the
        // model's band.
        let in_band_noise = noise.as_slice()[in_band.clone()]
            .iter()
            .copied()
            .map(f64::from);
        let least = crate::quantile::quantile(in_band_noise, 0.5).unwrap_or(0.0) as f32;
        let sound = power.zip_map(noise, |power, noise| {
            (power - MIN_POWER_RATIO * noise.max(least)).max(0.0)
        });
        let clear = power.zip_map(noise, |power, noise| {
            (power - least_ratio * noise.max(least)).max(0.0)
        });
        let is_beyond = sound.rows_range(in_band.clone()).sum() < MIN_SHARE_IN_BAND * clear.sum();
        is_beyond.then(|| occupied_band(sound.as_slice(), &centres_hz))
    };
    Ok(sums.iter().map(sound_beyond).collect())
}

/// A call's estimated band, widened by a factor of 1.5 on each side to take in its fainter parts.
pub(crate) fn with_margin(band: Band) -> Band {
    const MARGIN: f64 = 1.5;
    Band {
        low_hz: band.low_hz / MARGIN,
        high_hz: band.high_hz * MARGIN,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    #[test]
    fn a_scrap_in_an_emptied_treble_is_not_taken_for_the_marked_call() {
        let mut rng = Rng::new(0);
        let noise = Vec::from_iter((0..48_000).map(|_| rng.around(0.02)));
        let without_treble = birdsong_io::resample(&noise, 24_000, 48_000).unwrap();
        let is_refused = |level: f32| {
            let mut samples = without_treble.clone();
            for (n, sample) in samples[24_000..36_000].iter_mut().enumerate() {
                *sample += level * (2.5 * n as f32).sin();
            }
            let marks = vec![Segment::new(0.5, 0.75, "warbler")];
            let marked = Annotated::from_samples("clip", samples, 48_000, marks).unwrap();
            check_marks_in_band(&[marked], FrontEnd::default()).is_err()
        };
        assert_eq!([0.002, 0.2].map(is_refused), [false, true]);
    }
}
