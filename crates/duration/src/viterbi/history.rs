//! The back pointers of the surviving paths.
//!
//! The back pointers since the decoder's last check are kept in a table, which is cheap to write.
//! At a check, the few cells that surviving paths still lead back to become the links of a tree,
//! and the table is emptied. The trunk of the tree is the part of the path that all survivors
//! share.

use super::{Plan, Visit};

/// A back pointer to the beginning of a visit: a row of the table, or [`LINK`] plus the index of a
/// link. It fits in 32 bits, and has 64 only so that one vector mask can select both it and its
/// score.
pub(super) type Tag = u64;

const LINK: Tag = 1 << 31;
const NONE: u32 = u32::MAX;

/// An unfinished visit, which is the end of a surviving path. Setting its score to −∞ drops it.
pub(super) struct Survivor<'a> {
    pub slot: usize,
    pub score: &'a mut f64,
    pub tag: &'a mut Tag,
    /// Its score including the log-probability of the likeliest duration that it can still have.
    /// This makes the visits to different segments comparable.
    pub best_case: f64,
}

/// The beginning of a visit. It ends where the next one on the path begins.
#[derive(Debug, Clone, Copy)]
struct Link {
    start: u64,
    slot: u32,
    /// Always an earlier link, or `NONE`.
    parent: u32,
}

#[derive(Debug, Clone, Default)]
pub(super) struct History {
    /// The frame of the table's first row.
    pub first_frame: u64,
    /// For each row, the tag of the visit that left each slot before that frame.
    pub exits: Vec<u32>,
    /// For each row, the slot (or the origin) that won each of the network's sums.
    pub winners: Vec<u32>,
    /// The link already made for each cell of `exits`, and which cells have one.
    made: Vec<u32>,
    touched: Vec<usize>,
    links: Vec<Link>,
    /// For each link, the number of survivors whose paths contain it. After pruning it is the
    /// link's new index.
    counts: Vec<u32>,
}

/// The link that a tag names, once it has been [linked](History::link).
fn index(tag: Tag) -> usize {
    (tag - LINK) as usize
}

impl History {
    pub fn link_count(&self) -> usize {
        self.links.len()
    }

    /// The slot whose exit won a value of the network at a row, or else the origin.
    pub fn winner(&self, plan: &Plan, row: usize, value: usize) -> usize {
        match value.checked_sub(plan.network.origin + 1) {
            Some(sum) => self.winners[row * plan.network.sums.len() + sum] as usize,
            None => value,
        }
    }

    /// Copies a visit to `slot` and the visits before it from the table into the tree, and returns
    /// the tag of its link.
    #[inline]
    pub fn link(&mut self, plan: &Plan, mut slot: usize, mut tag: Tag) -> Tag {
        let slots = plan.network.origin;
        if self.made.len() < self.exits.len() {
            self.made.resize(self.exits.len(), NONE);
        }
        let known = self.touched.len();
        let mut parent = loop {
            if tag >= LINK {
                break index(tag) as u32;
            }
            let row = tag as usize;
            let cell = row * slots + slot;
            if self.made[cell] != NONE {
                break self.made[cell];
            }
            self.touched.push(cell);
            slot = self.winner(plan, row, plan.network.entries[slot].value);
            if slot == slots {
                break NONE;
            }
            tag = self.exits[row * slots + slot].into();
        };
        for &cell in self.touched[known..].iter().rev() {
            let start = self.first_frame + (cell / slots) as u64;
            self.links.push(Link {
                start,
                slot: (cell % slots) as u32,
                parent,
            });
            parent = self.links.len() as u32 - 1;
            self.made[cell] = parent;
        }
        LINK + Tag::from(parent)
    }

    /// Empties the table, once every survivor has its link.
    pub fn restart_table(&mut self, first_frame: u64) {
        self.touched
            .drain(..)
            .for_each(|cell| self.made[cell] = NONE);
        self.exits.clear();
        self.winners.clear();
        self.first_frame = first_frame;
    }

    /// A test of whether a path agrees with that of `leader` on every frame before `horizon`.
    pub fn agreement_with(&self, leader: Tag, horizon: u64) -> impl Fn(Tag) -> bool + use<> {
        let mut anchors: Vec<usize> = Vec::with_capacity(self.links.len());
        for (own, link) in self.links.iter().enumerate() {
            let is_anchor = link.start < horizon || link.parent == NONE;
            anchors.push(if is_anchor {
                own
            } else {
                anchors[link.parent as usize]
            });
        }
        move |tag| anchors[index(tag)] == anchors[index(leader)]
    }

    pub fn begin_count(&mut self) {
        self.counts.clear();
        self.counts.resize(self.links.len(), 0);
    }

    #[inline]
    pub fn count(&mut self, survivor: Tag) {
        self.counts[index(survivor)] += 1;
    }

    /// Moves the finished visits that all counted survivors share to `decided`, and drops the links
    /// that none of them needs. Returns the next visit, ending at the last frame that they all
    /// agree on. Every tag must then be [renumbered](Self::renumbered).
    pub fn prune(&mut self, plan: &Plan, now: u64, decided: &mut Vec<Visit>) -> Option<Visit> {
        let survivors: u32 = self.counts.iter().sum();
        let mut fork = None;
        for (own, link) in self.links.iter().enumerate().rev() {
            if self.counts[own] == survivors {
                fork = Some(own);
                break;
            }
            if link.parent != NONE {
                self.counts[link.parent as usize] += self.counts[own];
            }
        }
        let mut open = fork.and_then(|fork| {
            self.trace(plan, LINK + fork as Tag, now, decided);
            self.links[fork].parent = NONE;
            decided.pop()
        });
        let mut kept = 0;
        for own in fork.unwrap_or(0)..self.links.len() {
            let mut link = self.links[own];
            if self.counts[own] == 0 {
                continue;
            }
            if link.parent != NONE {
                link.parent = self.counts[link.parent as usize];
                if let Some(open) = &mut open {
                    open.end = open.end.min(link.start);
                }
            }
            self.links[kept] = link;
            self.counts[own] = kept as u32;
            kept += 1;
        }
        self.links.truncate(kept);
        open
    }

    #[inline]
    pub fn renumbered(&self, tag: Tag) -> Tag {
        LINK + Tag::from(self.counts[index(tag)])
    }

    /// Appends the path that leads to a linked visit, which ends at `end`.
    pub fn trace(&self, plan: &Plan, tag: Tag, mut end: u64, visits: &mut Vec<Visit>) {
        let known = visits.len();
        let mut next = index(tag);
        while let Some(link) = self.links.get(next) {
            visits.push(Visit {
                segment: plan.segments[link.slot as usize],
                start: link.start,
                end,
            });
            (next, end) = (link.parent as usize, link.start);
        }
        visits[known..].reverse();
    }
}
