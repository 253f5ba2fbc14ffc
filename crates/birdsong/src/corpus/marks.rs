//! What labels mean for training: macro and micro transcriptions, and whose they are.

use std::collections::BTreeSet;
use std::ops::Range;

use birdsong_io::Segment;

use crate::FrontEnd;

/// A point label marks this long a stretch, centred on it.
const POINT_SECONDS: f64 = 0.5;
/// A larger number after the dot is part of a name, as in `bird.2024`.
const MOST_SUB_STATES: usize = 64;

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
        let margin = if segment.end > segment.start {
            0.0
        } else {
            POINT_SECONDS / 2.0
        };
        let start = front_end
            .samples_in(segment.start - margin)
            .min(length.saturating_sub(1));
        let end = front_end
            .samples_in(segment.end + margin)
            .min(length)
            .max(start + 1);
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
            .map(|(low_hz, high_hz)| birdsong_io::Band { low_hz, high_hz });
        Segment {
            band,
            ..Segment::new(start, end, label)
        }
    }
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
            .filter(|count| (1..=MOST_SUB_STATES).contains(count))?;
        Some((call, MarkKind::Note { sub_states }))
    };
    (before(label, ".sil.loopback").map(|call| (call, MarkKind::Loopback)))
        .or_else(|| before(label, ".sil").map(|call| (call, MarkKind::Silence)))
        .or_else(note)
        .unwrap_or((label, MarkKind::Call))
}

/// Which of the call names that are `found` in one class's label files mean that class and
/// whether that is a guess, or `None` if it is unclear.
/// `named` holds the user's `LABEL` and `CLASS=LABEL`.
pub(super) fn own_calls<'a>(
    class: &str,
    classes: &[&str],
    found: &BTreeSet<&'a str>,
    named: &[String],
) -> Option<(BTreeSet<&'a str>, bool)> {
    let is_another_class = |call: &str| {
        classes
            .iter()
            .any(|other| *other != class && same_name(other, call))
    };
    let named: Vec<(&str, bool)> = (named.iter())
        .filter_map(|name| match name.split_once('=') {
            Some((owner, label)) if classes.iter().any(|known| same_name(known, owner)) => {
                same_name(owner, class).then_some((label, true))
            }
            _ => Some((name.as_str(), false)),
        })
        .collect();
    let is_named = |call: &str| {
        named.iter().any(|&(label, for_this_class)| {
            same_name(label, call) && (for_this_class || !is_another_class(call))
        })
    };
    // `wren.song`, and BirdNET's `Troglodytes troglodytes, Wren`, also name their class.
    let is_the_class = |call: &str| {
        same_name(call, class)
            || (!is_another_class(call)
                && call.split(['.', ',']).any(|part| same_name(part, class)))
    };
    let own: BTreeSet<_> = found
        .iter()
        .copied()
        .filter(|call| is_named(call) || is_the_class(call))
        .collect();
    if !own.is_empty() || found.is_empty() {
        return Some((own, false));
    }
    let only_one_sound =
        named.is_empty() && found.len() == 1 && !found.iter().any(|call| is_another_class(call));
    only_one_sound.then(|| (found.clone(), true))
}

/// Folder names and labels differ in letter case and in what stands between their words.
pub(crate) fn same_name(one: &str, other: &str) -> bool {
    let words = |name: &str| {
        birdsong_io::normalised(name)
            .to_lowercase()
            .replace(['_', '-'], " ")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    words(one) == words(other)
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
    fn other_birds_are_never_taken_for_the_class() {
        let own = |found: &[&'static str], named: &[&str]| {
            let named: Vec<String> = named.iter().map(|name| name.to_string()).collect();
            let calls = own_calls(
                "Wood_owl",
                &["Wood_owl", "dove"],
                &found.iter().copied().collect(),
                &named,
            );
            calls.map(|(own, _)| Vec::from_iter(own))
        };
        assert_eq!(
            own(&["wood owl", "Wood-Owl.wow", "dove"], &[]),
            Some(vec!["Wood-Owl.wow", "wood owl"])
        );
        assert!(same_name("Me\u{301}sange_noire", "m\u{e9}sange noire"));
        assert_eq!(own(&["song"], &[]), Some(vec!["song"]));
        assert_eq!(own(&["WOOW", "EATO"], &[]), None);
        assert_eq!(own(&["EATO"], &["Wood_owl=WOOW"]), None);
        assert_eq!(own(&["Dove"], &[]), None);
        assert_eq!(own(&["WOOW", "EATO"], &["woow"]), Some(vec!["WOOW"]));
        assert_eq!(
            own(&["WOOW", "DOVE1"], &["Wood_owl=WOOW", "dove=DOVE1"]),
            Some(vec!["WOOW"])
        );
    }
}
