//! What labels mean for training. A label marks a whole call (the thesis's macro transcription), or
//! a note or silence within one (its micro transcription).

use std::collections::BTreeMap;
use std::ops::Range;

use birdsong_io::{Band, Presence, Segment};

use crate::sort::sort_ascending;
use crate::sound::front_end::FrontEnd;

/// A point label marks this long a stretch, centred on it.
const POINT_SECONDS: f64 = 0.5;
/// A longer silence ends a call, unless a mark says otherwise.
pub(crate) const PAUSE_SECONDS: f64 = 0.35;
/// The most states of a note, as in `CALL.64`. A larger number after the dot is part of the name,
/// as in `bird.2024`.
pub(crate) const MAX_SUB_STATES: usize = 64;

/// Two events match if their overlap is at least this share of their union.
pub(crate) const MIN_OVERLAP: f64 = 0.3;

/// What a label says that a stretch of sound is (thesis §5.3.5).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MarkKind {
    /// `CALL`: a whole call.
    Call,
    /// `CALL.3`: a note of a call.
    Note {
        /// The number of states that the note is split into.
        sub_states: usize,
    },
    /// `CALL.sil`: a silence within a call.
    Silence,
    /// `CALL.sil.loopback`: the silence after which a call repeats.
    Loopback,
}

/// A labelled stretch of a training recording.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    /// The label without its ending: the name of the call.
    pub call: String,
    /// What the ending says.
    pub kind: MarkKind,
    /// The samples that it covers, at the recording's rate.
    pub samples: Range<usize>,
    /// The lowest and highest frequency that were marked.
    pub band_hz: Option<(f64, f64)>,
}

impl Mark {
    /// Reads a segment of a recording that has `length` samples.
    pub fn from_segment(segment: &Segment, front_end: FrontEnd, length: usize) -> Self {
        let (call, kind) = split_label(&segment.label);
        let seconds = seconds_of(segment);
        let start = front_end
            .samples_in(seconds.start)
            .min(length.saturating_sub(1));
        let end = front_end.samples_in(seconds.end).min(length).max(start + 1);
        let band = segment.band.filter(|band| band.high_hz > band.low_hz);
        Self {
            call: call.to_owned(),
            kind,
            samples: start..end,
            band_hz: band.map(|band| (band.low_hz, band.high_hz)),
        }
    }

    /// The segment that reads back as this mark.
    pub fn to_segment(&self, front_end: FrontEnd) -> Segment {
        let label = match self.kind {
            MarkKind::Call => self.call.clone(),
            MarkKind::Note { sub_states } => format!("{}.{sub_states}", self.call),
            MarkKind::Silence => format!("{}.sil", self.call),
            MarkKind::Loopback => format!("{}.sil.loopback", self.call),
        };
        let [start, end] =
            [self.samples.start, self.samples.end].map(|sample| front_end.seconds_of(sample));
        let band = self
            .band_hz
            .map(|(low_hz, high_hz)| Band { low_hz, high_hz });
        Segment {
            band,
            ..Segment::new(start, end, label)
        }
    }
}

/// The intersection of two stretches over their union.
pub(crate) fn overlap(a: Range<f64>, b: Range<f64>) -> f64 {
    (a.end.min(b.end) - a.start.max(b.start)).max(0.0) / (a.end.max(b.end) - a.start.min(b.start))
}

/// Whether two stretches are the same sound: they match by [`MIN_OVERLAP`], and share more than
/// half of the shorter. Neighbouring windows of an identifier overlap by exactly half, so they
/// count as different sounds.
pub(crate) fn is_same_sound(a: Range<f64>, b: Range<f64>) -> bool {
    let shared = a.end.min(b.end) - a.start.max(b.start);
    shared > 0.51 * (a.end - a.start).min(b.end - b.start) && overlap(a, b) >= MIN_OVERLAP
}

/// The name of the call that a label belongs to.
pub(super) fn call_of(label: &str) -> &str {
    split_label(label).0
}

fn split_label(label: &str) -> (&str, MarkKind) {
    fn before<'a>(label: &'a str, ending: &str) -> Option<&'a str> {
        let (call, rest) = label.split_at_checked(label.len().checked_sub(ending.len())?)?;
        rest.eq_ignore_ascii_case(ending).then_some(call)
    }
    let label = label.trim();
    let note = || {
        let (call, number) = label.rsplit_once('.')?;
        let sub_states = number
            .parse()
            .ok()
            .filter(|count| (1..=MAX_SUB_STATES).contains(count))?;
        Some((call, MarkKind::Note { sub_states }))
    };
    (before(label, ".sil.loopback").map(|call| (call, MarkKind::Loopback)))
        .or_else(|| before(label, ".sil").map(|call| (call, MarkKind::Silence)))
        .or_else(note)
        .filter(|(call, _)| !call.is_empty())
        .unwrap_or((label, MarkKind::Call))
}

/// The seconds that a row covers. A point label covers the half second around it.
fn seconds_of(row: &Segment) -> Range<f64> {
    let margin = if row.end == row.start {
        POINT_SECONDS / 2.0
    } else {
        0.0
    };
    row.start - margin..row.end + margin
}

/// A row for each whole call, in order of their starts.
///
/// Notes and silences belong to the call around them, and a run of notes outside any marked call
/// becomes a call. A point label does not say where its call starts and ends, so its half second
/// becomes unreviewed, and is learned neither as a call nor as other sound.
pub(super) fn whole_calls(mut rows: Vec<Segment>) -> Vec<Segment> {
    sort_ascending(&mut rows, |row| row.start);
    let (mut calls, parts): (Vec<_>, Vec<_>) = rows
        .into_iter()
        .partition(|row| split_label(&row.label).1 == MarkKind::Call);
    let mut runs = BTreeMap::<&str, Vec<Segment>>::new();
    for part in &parts {
        let (call, MarkKind::Note { .. }) = split_label(&part.label) else {
            continue;
        };
        let middle = part.start.midpoint(part.end);
        let begun = &calls[..calls.partition_point(|row| row.start <= middle)];
        if begun
            .iter()
            .rfind(|row| row.label == call)
            .is_some_and(|row| row.end > middle)
        {
            continue;
        }
        let runs = runs.entry(call).or_default();
        match runs.last_mut() {
            Some(run) if run.presence == part.presence && part.start <= run.end + PAUSE_SECONDS => {
                run.end = run.end.max(part.end);
                run.band = run.band.zip(part.band).map(|(one, other)| Band {
                    low_hz: one.low_hz.min(other.low_hz),
                    high_hz: one.high_hz.max(other.high_hz),
                });
            }
            _ => runs.push(Segment {
                label: call.to_owned(),
                ..part.clone()
            }),
        }
    }
    calls.extend(runs.into_values().flatten());
    for point in calls.iter_mut().filter(|row| row.start == row.end) {
        let Range { start, end } = seconds_of(point);
        (point.start, point.end) = (start.max(0.0), end);
        if point.presence == Presence::Present {
            point.presence = Presence::Unreviewed;
        }
    }
    sort_ascending(&mut calls, |call| call.start);
    calls
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_split_into_a_call_and_a_kind_and_join_again() {
        let cases = [
            ("394.call", "394.call", MarkKind::Call),
            ("394.call.3", "394.call", MarkKind::Note { sub_states: 3 }),
            ("owl.sil", "owl", MarkKind::Silence),
            ("owl.sil.loopback", "owl", MarkKind::Loopback),
            ("bird.2024", "bird.2024", MarkKind::Call),
            ("ðéðé", "ðéðé", MarkKind::Call),
        ];
        for (label, call, kind) in cases {
            let segment = Segment::new(1.0, 1.5, label);
            let mark = Mark::from_segment(&segment, FrontEnd::default(), 48_000);
            assert_eq!(
                (mark.call.as_str(), mark.kind, mark.samples.clone()),
                (call, kind, 24_000..36_000)
            );
            assert_eq!(mark.to_segment(FrontEnd::default()), segment);
        }
    }

    #[test]
    fn notes_and_silences_join_their_calls_and_a_point_is_left_open() {
        let rows = [
            (1.0, 2.0, "wren"),
            (1.0, 1.4, "wren.3"),
            (1.4, 1.6, "wren.sil"),
            (1.6, 2.0, "wren.2"),
            (3.0, 3.25, "owl.1"),
            (3.5, 3.75, "owl.1"),
            (5.0, 5.5, "owl.4"),
            (7.0, 7.0, "owl"),
        ];
        let calls = whole_calls(
            rows.map(|(start, end, label)| Segment::new(start, end, label))
                .into(),
        );
        let open = Segment {
            presence: Presence::Unreviewed,
            ..Segment::new(6.75, 7.25, "owl")
        };
        assert_eq!(
            calls,
            [
                Segment::new(1.0, 2.0, "wren"),
                Segment::new(3.0, 3.75, "owl"),
                Segment::new(5.0, 5.5, "owl"),
                open
            ]
        );
    }
}
