//! The lines of a Raven selection table.
//!
//! Raven needs a channel and a band in every row. Where the segment has none, two more columns
//! say what was filled in, so that it reads back as it was.

use std::io::{self, Write};

use super::extra_columns::{ExtraColumns, or_empty, verdict};
use super::rows::tab_cell;
use super::{Band, Segment};

/// The value of the column `Mix` for a segment of all channels, whose row has to name channel 1.
pub(super) const ALL_CHANNELS: &str = "all channels";
/// The top of a filled-in band when the recording's rate is unknown. Raven is reported to refuse a
/// band above the Nyquist frequency, and nearly every recording reaches this one.
const HIGH_HZ_IF_RATE_IS_UNKNOWN: f64 = 4000.0;

pub(super) fn write_header(out: &mut impl Write, extra: ExtraColumns) -> io::Result<()> {
    write!(
        out,
        "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\t"
    )?;
    let optional = [
        (extra.file, "Begin File\t"),
        (extra.path, "Begin Path\t"),
        (extra.names_recordings(), "File Offset (s)\t"),
        (true, "Annotation\tScore\tMix\tAuto Band (Hz)"),
        (extra.verdict, "\tValid"),
    ];
    for (_, titles) in optional.iter().filter(|(is_wanted, _)| *is_wanted) {
        write!(out, "{titles}")?;
    }
    writeln!(out)
}

pub(super) fn write_row(
    out: &mut impl Write,
    number: u64,
    segment: &Segment,
    drawn: &DrawnBand,
    extra: ExtraColumns,
) -> io::Result<()> {
    let shift = if extra.names_recordings() {
        segment.recording_start
    } else {
        0.0
    };
    let (start, end) = (segment.start + shift, segment.end + shift);
    let channel = segment.channel.unwrap_or(1);
    let Band { low_hz, high_hz } = drawn.band;
    // The `Debug` format writes a whole number with a decimal point, without which crowsetta
    // refuses the table.
    write!(
        out,
        "{number}\tSpectrogram 1\t{channel}\t{start:.6}\t{end:.6}\t{low_hz:?}\t{high_hz:?}\t"
    )?;
    let recording = segment.recording.as_deref().unwrap_or("");
    if extra.file {
        write!(out, "{}\t", tab_cell(recording))?;
    }
    if extra.path {
        write!(
            out,
            "{}\t",
            tab_cell(segment.recording_path.as_deref().unwrap_or(recording))
        )?;
    }
    if extra.names_recordings() {
        write!(out, "{:.6}\t", segment.start)?;
    }
    let mix = if segment.channel.is_none() {
        ALL_CHANNELS
    } else {
        ""
    };
    write!(
        out,
        "{}\t{}\t{mix}\t{}",
        tab_cell(&segment.label),
        or_empty(segment.score),
        drawn.filled_in
    )?;
    if extra.verdict {
        write!(out, "\t{}", verdict(segment.presence))?;
    }
    writeln!(out)
}

/// The band of a selection's box.
pub(super) struct DrawnBand {
    band: Band,
    /// The cell `Auto Band (Hz)`, with the limits that were filled in: `2000 to 4000`, `to 4000` or
    /// nothing.
    filled_in: String,
}

impl DrawnBand {
    pub fn new(marked: Option<Band>, estimate: Option<Band>, sample_rate: Option<u32>) -> Self {
        let nyquist_hz = sample_rate.map(|rate| f64::from(rate / 2));
        let within_recording = |band: Band| {
            let high_hz = band.high_hz.min(nyquist_hz.unwrap_or(f64::INFINITY));
            (band.low_hz < high_hz).then_some(Band { high_hz, ..band })
        };
        let up_from = |low_hz: f64| {
            let fallback = HIGH_HZ_IF_RATE_IS_UNKNOWN.max((2.0 * low_hz).ceil());
            Band {
                low_hz,
                high_hz: nyquist_hz.filter(|&hz| hz > low_hz).unwrap_or(fallback),
            }
        };
        match marked {
            Some(band) if band.has_high_limit() => Self {
                band: within_recording(band).unwrap_or(band),
                filled_in: String::new(),
            },
            Some(band) => {
                let band = up_from(band.low_hz);
                Self {
                    band,
                    filled_in: format!("to {}", band.high_hz),
                }
            }
            None => {
                let whole_hz = |band: Band| Band {
                    low_hz: band.low_hz.floor(),
                    high_hz: band.high_hz.ceil(),
                };
                let estimate = estimate.filter(Band::is_valid).map(whole_hz);
                let band = estimate.and_then(within_recording).unwrap_or(up_from(0.0));
                Self {
                    band,
                    filled_in: format!("{} to {}", band.low_hz, band.high_hz),
                }
            }
        }
    }
}

/// A row's frequency limits, without those that were filled in when it was written. If somebody has
/// moved the box since, both limits count as marked.
pub(super) fn marked_limits(limits: [Option<f64>; 2], filled_in: &str) -> [Option<f64>; 2] {
    let Some((low, high)) = filled_in.split_once("to") else {
        return limits;
    };
    match [low, high].map(|limit| limit.trim().parse().ok()) {
        filled_in if filled_in == limits => [None, None],
        [None, high] if high == limits[1] => [limits[0], None],
        _ => limits,
    }
}
