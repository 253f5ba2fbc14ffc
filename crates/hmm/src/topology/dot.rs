//! Export to Graphviz.

use super::{StateId, Topology};

impl Topology {
    /// The graph in Graphviz's DOT language, for `dot -Tsvg`.
    ///
    /// An emitting state shows its number and its emission's, a null state is a dot, and a frozen
    /// arc is dashed.
    pub fn to_dot(&self) -> String {
        let name = |state: StateId| match state {
            StateId::START => "start".to_owned(),
            StateId::END => "end".to_owned(),
            _ => format!("s{}", state.index()),
        };
        let mut dot = String::from("digraph hmm {\n  rankdir=LR;\n  start [shape=plaintext];\n");
        if !self.is_open_ended() {
            dot += "  end [shape=plaintext];\n";
        }
        for state in self.states() {
            let look = match self.emission(state) {
                Some(emission) => {
                    format!("shape=circle, label=\"{}\\ne{emission}\"", state.index())
                }
                None => "shape=point".to_owned(),
            };
            dot += &format!("  {} [{look}];\n", name(state));
        }
        for arc in self.arcs() {
            let p = arc.probability;
            let label = if p > 0.0 && p < 1e-3 {
                format!("{p:.1e}")
            } else {
                format!("{p:.3}")
            };
            let style = if arc.frozen { ", style=dashed" } else { "" };
            dot += &format!(
                "  {} -> {} [label=\"{label}\"{style}];\n",
                name(arc.from),
                name(arc.to)
            );
        }
        dot + "}\n"
    }
}
