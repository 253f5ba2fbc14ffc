//! A topology compiled for the kernels.
//!
//! Each state gets a slot in a row of values: some padding, the emitting states, then the null
//! states. Arcs between emitting states become a dense matrix or its well-filled diagonals, which
//! vectorise; the others are followed one by one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use super::cells::Cells;
use super::mixing::MixingPlan;
use super::planner;
use super::pointers::SmallModel;
use crate::scaled::{LANES, Scaled};
use crate::vector::WIDEST;
use crate::{StateId, Topology};

/// An arc between two slots. In the backward pass its source and its target are swapped.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub source: usize,
    pub weight: Scaled,
    pub log: f64,
    pub arc: usize,
}

/// The links into one slot.
#[derive(Clone, Debug)]
pub(super) struct IncomingArcs {
    pub target: usize,
    pub links: Vec<Link>,
}

/// How the vectorised arcs are arranged, as rows of cells with a cell for each target.
#[derive(Clone, Debug)]
pub(super) enum Shape {
    /// A row for each source, padding included.
    Dense,
    /// A row for each diagonal. Each number is the source slot of that diagonal's first cell, whose
    /// target is the first emitting state.
    Bands(Vec<usize>),
}

/// The arcs, laid out for the forward or for the backward pass. The backward pass is the forward
/// pass on the reversed graph.
#[derive(Clone, Debug)]
pub(super) struct Pass {
    /// The slot in which all paths begin.
    pub origin: usize,
    pub shape: Shape,
    /// The arc probabilities of the cells: plain numbers if dense, and otherwise mantissas, which
    /// go with `exponents`.
    pub weights: Cells,
    pub exponents: Cells,
    /// The logarithms of the cells, tiled if dense.
    pub logs: Cells,
    /// If dense, the weights [in tiles](Cells::tiled).
    pub tiles: Cells,
    /// The index of each cell that holds an arc, and the index of that arc.
    pub cells: Vec<(usize, usize)>,
    /// 1 for each emitting state that a cell leads to, and otherwise 0.
    pub reached: Vec<f64>,
    /// The links into emitting states that have no cell. They apply at every frame but the first.
    pub sparse: Vec<IncomingArcs>,
    /// The links from null into emitting states, for the first frame.
    pub entries: Vec<IncomingArcs>,
    /// The links into the null states that can lie between two frames, in topological order.
    pub inner_nulls: Vec<IncomingArcs>,
    /// The links into all null states, in topological order. They apply before the first frame and
    /// after the last.
    pub all_nulls: Vec<IncomingArcs>,
    /// Every link into each slot.
    pub incoming: Vec<Vec<Link>>,
}

impl Pass {
    /// The links into emitting states that have no cell, at the first frame of the pass or later.
    #[inline(always)]
    pub fn single_links(&self, is_first: bool) -> &[IncomingArcs] {
        if is_first {
            &self.entries
        } else {
            &self.sparse
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// The emitting states, in the order of their slots.
    pub(super) states: Vec<StateId>,
    /// Their emissions, padded to whole vectors.
    pub(super) emissions: Vec<usize>,
    /// Whether the nth emitting state has emission n.
    pub(super) untied: bool,
    /// For each vector of states, their emission if they all have the same.
    pub(super) shared: Vec<Option<usize>>,
    /// The slot of the first emitting state.
    pub(super) first: usize,
    /// How many slots a row has.
    pub(super) width: usize,
    /// The slot of each node of the graph.
    pub(super) slots: Vec<usize>,
    /// The diagonals to vectorise, as target minus source, or `None` if the matrix is dense.
    offsets: Option<Vec<isize>>,
    passes: [OnceLock<Pass>; 2],
    pub(super) mixing: OnceLock<Option<MixingPlan>>,
    pub(super) small: OnceLock<Option<Box<SmallModel>>>,
}

impl Plan {
    pub(crate) fn new(topology: &Topology) -> Self {
        let graph = &topology.graph;
        let (states, mut emissions): (Vec<StateId>, Vec<usize>) = topology
            .states()
            .filter_map(|state| Some((state, topology.emission(state)?)))
            .unzip();
        let untied = emissions.iter().copied().eq(0..states.len());
        let mut slots = vec![states.len(); graph.end() + 1];
        states
            .iter()
            .enumerate()
            .for_each(|(slot, state)| slots[state.index()] = slot);

        let mut diagonals = BTreeMap::new();
        for arc in topology
            .arcs()
            .iter()
            .filter(|arc| fits_a_cell(arc.probability))
        {
            let (from, to) = (slots[graph.node(arc.from)], slots[graph.node(arc.to)]);
            if from.max(to) < states.len() {
                *diagonals.entry(to as isize - from as isize).or_insert(0) += 1;
            }
        }
        let offsets = planner::diagonals(states.len(), diagonals);
        let farthest = offsets
            .iter()
            .flatten()
            .map(|offset| offset.unsigned_abs())
            .max();
        let first = farthest.unwrap_or(0).next_multiple_of(LANES);
        let lanes = if offsets.is_none() && states.len() > LANES {
            WIDEST
        } else {
            LANES
        };
        emissions.resize(states.len().next_multiple_of(lanes), 0);
        for (rank, &node) in graph.null_order.iter().enumerate() {
            slots[node] = emissions.len() + rank;
        }
        slots.iter_mut().for_each(|slot| *slot += first);
        Self {
            width: first
                + emissions.len()
                + graph.null_order.len().max(first).next_multiple_of(LANES),
            offsets,
            passes: Default::default(),
            mixing: OnceLock::new(),
            small: OnceLock::new(),
            shared: emissions
                .chunks(LANES)
                .map(|of| of.iter().all(|&other| other == of[0]).then_some(of[0]))
                .collect(),
            states,
            emissions,
            untied,
            first,
            slots,
        }
    }

    /// The slots of the emitting states.
    #[inline(always)]
    pub(super) fn emitting(&self) -> Range<usize> {
        self.first..self.first + self.states.len()
    }

    /// The number of emitting states, rounded up to whole vectors.
    #[inline(always)]
    pub(super) fn padded(&self) -> usize {
        self.emissions.len()
    }

    pub(super) fn is_dense(&self) -> bool {
        self.offsets.is_none()
    }

    pub(super) fn forward(&self, topology: &Topology) -> &Pass {
        self.passes[0].get_or_init(|| self.pass(topology, false))
    }

    pub(super) fn backward(&self, topology: &Topology) -> &Pass {
        self.passes[1].get_or_init(|| self.pass(topology, true))
    }

    fn pass(&self, topology: &Topology, reversed: bool) -> Pass {
        let graph = &topology.graph;
        let mut incoming = vec![Vec::new(); self.width];
        for (index, arc) in topology
            .arcs()
            .iter()
            .enumerate()
            .filter(|(_, arc)| arc.probability > 0.0)
        {
            let (from, to) = (
                self.slots[graph.node(arc.from)],
                self.slots[graph.node(arc.to)],
            );
            let (source, target) = if reversed { (to, from) } else { (from, to) };
            incoming[target].push(Link {
                source,
                weight: Scaled::new(arc.probability),
                log: arc.probability.ln(),
                arc: index,
            });
        }
        let mut nulls: Vec<usize> = graph
            .null_order
            .iter()
            .map(|&node| self.slots[node])
            .collect();
        if reversed {
            nulls.reverse();
        }
        let inner = self.inner_slots(&incoming, &nulls);
        let sign = if reversed { -1 } else { 1 };
        let (shape, rows) = match &self.offsets {
            None => (Shape::Dense, self.padded()),
            Some(offsets) => {
                let sources = offsets
                    .iter()
                    .map(|offset| self.first.wrapping_add_signed(-sign * offset));
                (Shape::Bands(sources.collect()), offsets.len())
            }
        };

        let mut probabilities = Cells::zeros(rows * self.padded());
        let (mut cells, mut reached) = (Vec::new(), vec![0.0; self.padded()]);
        let sparse = group_by_target(&incoming, self.emitting(), |target, link| {
            let (column, probability) =
                (target - self.first, topology.arcs()[link.arc].probability);
            let row = match &shape {
                _ if !self.emitting().contains(&link.source) => None,
                Shape::Dense => Some(link.source - self.first),
                Shape::Bands(sources) => sources
                    .iter()
                    .position(|source| source + column == link.source),
            };
            let free_cell = row
                .map(|row| row * self.padded() + column)
                .filter(|&cell| probabilities[cell] == 0.0 && fits_a_cell(probability));
            if let Some(cell) = free_cell {
                probabilities[cell] = probability;
                cells.push((cell, link.arc));
                reached[column] = 1.0;
            }
            free_cell.is_none() && inner[link.source]
        });
        let (logs, tiles) = match shape {
            Shape::Dense => {
                let tiles = probabilities.tiled(self.padded());
                (tiles.map(f64::ln), tiles)
            }
            Shape::Bands(_) => (probabilities.map(f64::ln), Cells::default()),
        };
        let (weights, exponents) = match shape {
            Shape::Dense => (probabilities, Cells::default()),
            Shape::Bands(_) => (
                probabilities.map(|p| Scaled::new(p).mantissa),
                probabilities.map(|p| Scaled::new(p).exponent),
            ),
        };
        Pass {
            origin: self.slots[if reversed { graph.end() } else { graph.start() }],
            entries: group_by_target(&incoming, self.emitting(), |_, link| {
                !self.emitting().contains(&link.source)
            }),
            inner_nulls: group_by_target(&incoming, nulls.iter().copied(), |target, link| {
                inner[target] && inner[link.source]
            }),
            all_nulls: group_by_target(&incoming, nulls.iter().copied(), |_, _| true),
            shape,
            weights,
            exponents,
            logs,
            tiles,
            cells,
            reached,
            sparse,
            incoming,
        }
    }

    /// Marks the emitting states, and the null states that lie on a path between two emitting
    /// states.
    fn inner_slots(&self, incoming: &[Vec<Link>], nulls: &[usize]) -> Vec<bool> {
        let mut follows = vec![false; self.width];
        follows[self.emitting()].fill(true);
        let mut precedes = follows.clone();
        for &null in nulls {
            follows[null] = incoming[null].iter().any(|link| follows[link.source]);
        }
        for slot in self.emitting().chain(nulls.iter().rev().copied()) {
            if precedes[slot] {
                incoming[slot]
                    .iter()
                    .for_each(|link| precedes[link.source] = true);
            }
        }
        follows
            .into_iter()
            .zip(precedes)
            .map(|(follows, precedes)| follows && precedes)
            .collect()
    }
}

/// The vector kernels treat denormal numbers as zero, so an arc that unlikely gets no cell and is
/// handled as a single link.
fn fits_a_cell(probability: f64) -> bool {
    probability >= f64::MIN_POSITIVE
}

fn group_by_target(
    incoming: &[Vec<Link>],
    targets: impl Iterator<Item = usize>,
    mut keep: impl FnMut(usize, &Link) -> bool,
) -> Vec<IncomingArcs> {
    targets
        .map(|target| IncomingArcs {
            target,
            links: incoming[target]
                .iter()
                .copied()
                .filter(|link| keep(target, link))
                .collect(),
        })
        .filter(|arcs| !arcs.links.is_empty())
        .collect()
}
