//! How a transcriber and a spotter are stored.

use std::any::Any;
use std::sync::Arc;

use serde_json::{Value, json};

use super::values::Flat;
use crate::sound::bands::Bands;
use crate::spot::Spotter;
use crate::spot::class::{Class, ScoreFusion};
use crate::spot::expectation::{EventRate, Expectation};
use crate::spot::finder::{Finder, FinderCosts};
use crate::spot::local::LocalScorer;
use crate::spot::rescoring::{EmbeddingScorer, Rescoring};
use crate::spot::scorers::CallScorer;
use crate::spot::scorers::network::{Layer, NetworkScorer};
use crate::spot::scorers::traits::{Exemplar, TraitScorer};
use crate::spot::templates::grid::Grid;
use crate::spot::templates::{Template, Templates};
use crate::store::document::{Read, Reader, Stored, Writer, record};
use crate::store::retired::kernel::KernelScorer;
use crate::transcribe;
use crate::transcribe::features::FeatureSettings;
use crate::transcribe::novelty::Novelty;

record!(transcribe::Model as "transcriber" 3 {
    front_end, features, labels, chain_lengths, emissions, grammar, frame_weight, quiet_db, lead_per_db, novelty, max_shift, training,
} => Self::check);
record!(Novelty as "novelty" 2 { whitening, means, spreads, tolerance });
record!(FeatureSettings { mel, depth_db, cepstra } => Self::check);

record!(Spotter as "spotter" 3 { front_end, bands, classes, local, threshold, rescoring, training } => Self::check);
record!(LocalScorer as "shared local patches" 1 { dictionaries, ridge, leaders });
record!(Rescoring as "rescoring" 1 { network, centre, promising_from, scorers });
record!(EmbeddingScorer { direction, midpoint, width, fall, rise } => Self::check);
record!(Class {
    label,
    finder,
    shifts,
    scorers,
    fusion,
    gives_bands,
    expectation
});
record!(ScoreFusion as "call fusion" 2 { weights, rival_share, company_weight, threshold, unit });
record!(Expectation {
    held_out_calls,
    held_out_found,
    across_recordings,
    absent,
    unreviewed,
    generated
});
record!(EventRate { events, seconds });
record!(Finder as "finder" 1 { weights, median_frames, spread, longest_frames, gap_cost, parts_at_dips, costs });
record!(FinderCosts {
    echo_share, echo_decay, audible_db, full_db, edge_db, ripple_db, dip_credit, call_cost, flat_start_cost, flat_end_cost, trim_db,
} => Self::check);
record!(TraitScorer as "traits" 1 { calls, others, birds_centre, among_birds, within_species, close_share, close_width });
record!(Exemplar { traits, weight });
record!(KernelScorer as "patch kernel" 1 { bands, examples, coefficients });
record!(NetworkScorer as "patch network" 1 { bands, centre, deviations, layers });
record!(Layer { weights, bias });
record!(Grid {
    first_band,
    gains,
    step
});

impl Stored for CallScorer {
    fn write(&self, out: &mut Writer) -> Value {
        match self {
            Self::Traits(scorer) => scorer.write(out),
            Self::Templates(scorer) => scorer.write(out),
            Self::Retired(scorer) => {
                match (scorer.as_ref() as &dyn Any).downcast_ref::<KernelScorer>() {
                    Some(kernel) => kernel.write(out),
                    None => out.unsupported(),
                }
            }
            Self::Network(scorer) => scorer.write(out),
            Self::Local => json!({ "part": "local score", "version": 1 }),
        }
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        match from.get::<String>("part")?.as_str() {
            "traits" => Stored::read(from).map(Self::Traits),
            "call templates" => Stored::read(from).map(Self::Templates),
            "patch kernel" => Ok(Self::Retired(Arc::new(KernelScorer::read(from)?))),
            "patch network" => Stored::read(from).map(Self::Network),
            _ => from.expect_part("local score", 1).map(|()| Self::Local),
        }
    }
}

impl Stored for Templates {
    fn write(&self, out: &mut Writer) -> Value {
        out.object(&[
            ("part", &String::from("call templates")),
            ("version", &1u32),
            ("grid", self.grid()),
            ("templates", &self.templates().to_vec()),
        ])
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        from.expect_part("call templates", 1)?;
        Ok(Self::new(from.get("grid")?, from.get("templates")?)?)
    }
}

impl Stored for Template {
    fn write(&self, out: &mut Writer) -> Value {
        out.object(&[
            ("values", &Flat(self.values.clone())),
            ("frames", &self.frames),
        ])
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        let (Flat(values), frames) = (from.get("values")?, from.get("frames")?);
        Ok(Self { values, frames })
    }
}

impl Stored for Bands {
    fn write(&self, out: &mut Writer) -> Value {
        self.mel.write(out)
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(Self::of(Stored::read(from)?)?)
    }
}
