//! Finds the recording that a verdict refers to, even if the file has been moved or converted.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use birdsong_io::normalised;

use super::detection::Detection;
use crate::sound::identity::{place, split_path};

/// A recording that a verdict may be about.
pub(crate) struct Known<'a> {
    pub file: &'a str,
    pub site: &'a str,
    pub checksum: Option<&'a str>,
}

pub(crate) struct Locator<'a> {
    known: Vec<Known<'a>>,
    /// By file stem in normalised Unicode, since an editor may have changed how accents are
    /// encoded.
    by_name: HashMap<String, Vec<usize>>,
    by_checksum: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Locator<'a> {
    pub fn new(known: Vec<Known<'a>>) -> Self {
        let (mut by_name, mut by_checksum) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (index, one) in known.iter().enumerate() {
            by_name.entry(name_of(one.file)).or_default().push(index);
            if let Some(checksum) = one.checksum {
                by_checksum.entry(checksum).or_default().push(index);
            }
        }
        Self {
            known,
            by_name,
            by_checksum,
        }
    }

    /// The recordings whose file stem is the same as the row's, in any folder and format.
    pub fn namesakes(&self, row: &Detection) -> &[usize] {
        self.by_name
            .get(&name_of(&row.file))
            .map_or(&[], Vec::as_slice)
    }

    /// The recording that a row refers to. In order of preference, that is: one with the row's
    /// checksum; the one at the row's path; or, if that file is gone and checksums cannot be
    /// compared, the only recording with the same stem at the same site.
    pub fn find(&self, row: &Detection) -> Option<usize> {
        let own_place = place(normalised(&row.file));
        let is_at_path = |&index: &usize| place(normalised(self.known[index].file)) == own_place;
        let at_path = self.namesakes(row).iter().copied().find(is_at_path);
        if let Some(equal) = row
            .checksum
            .as_deref()
            .and_then(|checksum| self.by_checksum.get(checksum))
        {
            let shared_end = |&index: &usize| {
                let [own, other] =
                    [&*row.file, self.known[index].file].map(|path| path.rsplit(['/', '\\']));
                own.zip(other)
                    .take_while(|(own, other)| own == other)
                    .count()
            };
            let nearest = || {
                equal
                    .iter()
                    .copied()
                    .min_by_key(|index| Reverse(shared_end(index)))
            };
            return at_path
                .filter(|index| equal.contains(index))
                .or_else(nearest);
        }
        let may_be_it = |&&index: &&usize| {
            let other = &self.known[index];
            let is_converted = split_path(other.file)[2] != split_path(&row.file)[2];
            other.site == &*row.site
                && (is_converted || row.checksum.is_none() || other.checksum.is_none())
        };
        at_path.or_else(
            || match Vec::from_iter(self.namesakes(row).iter().filter(may_be_it))[..] {
                [&only] if !Path::new(&*row.file).exists() => Some(only),
                _ => None,
            },
        )
    }
}

pub(crate) fn name_of(path: &str) -> String {
    normalised(split_path(path)[1])
}
