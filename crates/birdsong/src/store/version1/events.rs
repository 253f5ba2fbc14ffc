//! Version 1 transcribers and spotters.

use serde_json::{Value, json};

use super::{Body, Migrated};
use crate::store::schema::values::number;

const AMONG_BIRDS: [f64; 14] = [
    1.0, 0.6, 0.7, 0.55, 0.7, 0.35, 0.45, 0.35, 1.6, 1.6, 1.6, 1.6, 1.0, 0.8,
];
const WITHIN_SPECIES: [f64; 14] = [
    0.35, 0.25, 0.5, 0.35, 0.35, 0.25, 0.35, 0.25, 1.3, 1.3, 1.3, 1.3, 0.9, 0.7,
];

impl Body<'_> {
    fn stft(&self, window_seconds: f64, hop_seconds: f64) -> Value {
        let samples = |seconds: f64| (seconds * f64::from(self.sample_rate)).round() as u64;
        json!({
            "sample_rate": self.sample_rate,
            "window": samples(window_seconds),
            "hop": samples(hop_seconds),
            "fft_size": samples(window_seconds).checked_next_power_of_two(),
            "taper": "hann",
        })
    }

    pub(super) fn transcriber(&mut self) -> Migrated {
        let (front_end, window, hop) = (self.front_end()?, self.double()?, self.double()?);
        let mel = json!({
            "stft": self.stft(window, hop), "band": self.band(), "bands": 32, "scale": "htk",
            "noise_seconds": self.single()?, "noise_factor": 0.0, "peak_seconds": 0.5, "floor_db": 25.0,
        });
        let cepstra = json!({ "coefficients": 13, "delta_radius": 2, "delta_weight": 1.0 });
        let (_frames_per_state, _background_components) = (self.count()?, self.count()?);
        Ok(json!({
            "part": "transcriber", "version": 1,
            "front_end": front_end,
            "features": { "mel": mel, "depth_db": 70.0, "cepstra": cepstra },
            "labels": self.next::<Vec<String>>()?,
            "chain_lengths": self.next::<Vec<u64>>()?,
            "emissions": self.mixtures()?,
            "grammar": {
                "segments": self.list(Self::segment)?,
                "junctions": self.count()?,
                "arcs": self.list(|body| Ok(json!([[body.node()?, body.node()?], body.double()?])))?,
            },
            "frame_weight": 0.3, "quiet_db": 2.0, "lead_per_db": 2.0, "training": null,
        }))
    }

    fn node(&mut self) -> Migrated {
        Ok(
            match self.variant(&["start", "end", "segment", "junction"])? {
                name @ ("start" | "end") => json!([name]),
                name => json!([name, self.count()?]),
            },
        )
    }

    pub(super) fn spotter(&mut self) -> Migrated {
        let (front_end, (low_hz, high_hz)) = (self.front_end()?, self.band);
        let speed = (low_hz / 5000.0).max((high_hz / 1500.0).clamp(0.25, 1.0));
        let hop = (speed * 125.0).recip();
        let bands = ((700.0 * speed + high_hz) / (700.0 * speed + low_hz)).ln() / 0.04;
        Ok(json!({
            "part": "spotter", "version": 1,
            "front_end": front_end,
            "bands": {
                "stft": self.stft(8.0 / 3.0 * hop, hop), "band": self.band(),
                "bands": (bands.round() as u64).max(8), "scale": "htk",
                "noise_seconds": self.single()?, "noise_factor": 1.5, "peak_seconds": 0.0, "floor_db": 25.0,
            },
            "classes": self.list(Self::spotted_class)?,
            "threshold": number(self.double()?),
            "training": null,
        }))
    }

    fn spotted_class(&mut self) -> Migrated {
        let costs = json!({
            "echo_share": 0.01, "echo_decay": 0.955, "audible_db": 3.0, "full_db": 4.0,
            "edge_db": 6.0, "ripple_db": 2.0, "dip_credit": 4.0, "call_cost": 2.0,
            "flat_start_cost": 4.0, "flat_end_cost": 1.0, "trim_db": 20.0,
        });
        Ok(json!({
            "label": self.text()?,
            "finder": {
                "part": "finder", "version": 1,
                "weights": self.next::<Vec<f32>>()?,
                "median_frames": self.double()?,
                "spread": self.double()?,
                "longest_frames": self.count()?,
                "gap_cost": self.double()?,
                "parts_at_dips": self.flag()?,
                "costs": costs,
            },
            "scorers": [{
                "part": "traits", "version": 1,
                "calls": self.list(Self::exemplar)?,
                "others": self.list(Self::exemplar)?,
                "birds_centre": self.next::<[f32; 14]>()?,
                "among_birds": AMONG_BIRDS, "within_species": WITHIN_SPECIES,
                "close_share": 0.1, "close_width": 0.35,
            }],
            "fusion": {
                "part": "call fusion", "version": 1,
                "weights": [1.0], "company_weight": 0.0, "threshold": self.double()?, "unit": 1.0,
            },
            "gives_bands": false, "expectation": null,
            "shifts": [self.double()?, self.double()?],
        }))
    }

    fn exemplar(&mut self) -> Migrated {
        Ok(json!({ "traits": self.next::<[f32; 14]>()?, "weight": self.single()? }))
    }
}
