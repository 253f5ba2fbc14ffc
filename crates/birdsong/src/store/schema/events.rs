//! The forms of a transcriber and a spotter.

use serde_json::Value;

use crate::events::spot::bands::Bands;
use crate::events::spot::finder::{Finder, FinderCosts};
use crate::events::spot::trait_scorer::{Exemplar, TraitScorer};
use crate::events::spot::{Class, Spotter};
use crate::events::transcribe;
use crate::events::transcribe::features::FeatureSettings;
use crate::store::document::{Read, Reader, Stored, Writer, record};

record!(transcribe::Model as "transcriber" 1 {
    front_end, features, labels, chain_lengths, emissions, grammar, frame_weight, quiet_db, lead_per_db, training,
} => Self::check);
record!(FeatureSettings { mel, depth_db, cepstra } => Self::check);

record!(Spotter as "spotter" 1 { front_end, bands, classes, threshold, training } => Self::check);
record!(Class {
    label,
    finder,
    scorer,
    threshold,
    shifts
});
record!(Finder as "finder" 1 { weights, median_frames, spread, longest_frames, gap_cost, parts_at_dips, costs });
record!(FinderCosts {
    echo_share, echo_decay, audible_db, full_db, edge_db, ripple_db, dip_credit, call_cost, flat_start_cost, flat_end_cost, trim_db,
} => Self::check);
record!(TraitScorer as "traits" 1 { calls, others, birds_centre, among_birds, within_species, close_share, close_width });
record!(Exemplar { traits, weight });

impl Stored for Bands {
    fn write(&self, out: &mut Writer) -> Value {
        self.mel.write(out)
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(Self::of(Stored::read(from)?)?)
    }
}
