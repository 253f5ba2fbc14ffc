//! Which labels mean which class.

/// Picks the call names that mean `class` from those `found` in its folder's label files. `named`
/// holds the user's `LABEL` and `CLASS=LABEL`.
///
/// Returns the names and whether they are a guess, or `None` if it is unclear.
pub(super) fn own_calls<'a>(
    class: &str,
    classes: &[&str],
    found: &[&'a str],
    named: &[String],
) -> Option<(Vec<&'a str>, bool)> {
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
    let own: Vec<_> = found
        .iter()
        .copied()
        .filter(|call| is_named(call) || is_the_class(call))
        .collect();
    if !own.is_empty() || found.is_empty() {
        return Some((own, false));
    }
    let only_one_sound =
        named.is_empty() && found.len() == 1 && !found.iter().any(|call| is_another_class(call));
    only_one_sound.then(|| (found.to_vec(), true))
}

/// Whether two names are equal but for letter case and for spaces, `_` and `-` between words. A
/// name of one character must match exactly, since song labs give `a` and `A` to different
/// syllables.
pub(crate) fn same_name(one: &str, other: &str) -> bool {
    name_key(one) == name_key(other)
}

/// A canonical form of a name, which is equal for names that are [the same](same_name).
pub(super) fn name_key(name: &str) -> String {
    let name = birdsong_io::normalised(name);
    if name.chars().count() == 1 {
        return name.to_string();
    }
    let spaced = name.to_lowercase().replace(['_', '-'], " ");
    Vec::from_iter(spaced.split_whitespace()).join(" ")
}

/// The class that `call` marks when labels are the classes, or `None` if it is not among those
/// `named` as `LABEL` or `CLASS=LABEL`. If none are named, every call is its own class.
pub(super) fn class_of<'a>(call: &'a str, named: &'a [String]) -> Option<&'a str> {
    if named.is_empty() {
        return Some(call);
    }
    let as_label = named.iter().map(|name| (name.as_str(), name.as_str()));
    let pairs = as_label.chain(named.iter().filter_map(|name| name.split_once('=')));
    let exact = pairs.clone().find(|&(_, label)| label == call);
    let (class, _) = exact.or_else(|| pairs.clone().find(|&(_, label)| same_name(label, call)))?;
    Some(class)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn named_labels_match_in_any_case_unless_they_are_one_letter() {
        let named = ["Little owl", "a", "wren=WIWR"].map(String::from);
        let classes = ["LITTLE_OWL", "a", "A", "wiwr", "robin"].map(|call| class_of(call, &named));
        assert_eq!(
            classes,
            [Some("Little owl"), Some("a"), None, Some("wren"), None]
        );
    }

    #[test]
    fn other_birds_are_never_taken_for_the_class() {
        let own = |found: &[&'static str], named: &[&str]| {
            let named: Vec<String> = named.iter().map(|name| name.to_string()).collect();
            let calls = own_calls(
                "Wood_owl",
                &["Wood_owl", "dove"],
                &crate::sort::distinct(found.to_vec()),
                &named,
            );
            calls.map(|(own, _)| own)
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

    #[test]
    fn a_letter_matches_itself_however_its_accent_is_spelled() {
        assert!(same_name("E\u{301}", "\u{c9}"));
    }
}
