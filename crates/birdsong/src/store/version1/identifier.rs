//! Version 1 identifiers and their six systems.

use serde_json::{Value, json};

use super::{Body, Migrated};
use crate::store::schema::values::{Ragged, number};

const FEATURES: [&str; 10] = [
    "pitch",
    "normalised_pitch",
    "volume",
    "log_volume",
    "cost",
    "delta_pitch",
    "delta_delta_pitch",
    "delta_volume",
    "spread",
    "modulation",
];

fn spectrogram((bands, window, hop, noise_factor): (u64, f64, f64, f32)) -> Value {
    json!({
        "bands": bands, "window_seconds": window, "hop_seconds": hop, "noise_factor": noise_factor,
        "noise_seconds": 10.0, "peak_seconds": 1.0, "scale": "slaney",
    })
}

fn denoising() -> Value {
    json!({
        "echo_decay_per_second": 16.0, "echo_delay_seconds": 0.03, "echo_share": 0.6,
        "min_share_left": 0.02, "peak_seconds": 0.5, "max_gain": 20.0,
    })
}

fn activity([range, peak, snr, gap, length]: [f32; 5]) -> Value {
    json!({
        "range_db": range, "peak_seconds": peak, "min_snr_db": snr,
        "max_gap_seconds": gap, "min_seconds": length,
    })
}

impl Body<'_> {
    pub(super) fn identifier(&mut self) -> Migrated {
        let moments =
            |body: &mut Self| Ok(json!({ "mean": body.double()?, "variance": body.double()? }));
        Ok(json!({
            "part": "identifier", "version": 1,
            "front_end": self.front_end()?,
            "classes": self.next::<Vec<String>>()?,
            "class_low_hz": [],
            "windowing": { "window_seconds": self.double()?, "whole_seconds": self.double()?, "overlap": 0.0 },
            "steadiness": spectrogram((80, 0.021, 0.01, 1.5)),
            "combiner": {
                "part": "fusion", "version": 1,
                "moments": self.list(moments)?,
                "prior_classes": 20.0,
                "weights": self.next::<Vec<f64>>()?,
                "calibration": {
                    "part": "softmax", "version": 1,
                    "slope": self.double()?, "unknown_logit": self.double()?,
                },
            },
            "recognisers": self.list(Self::system)?,
            "training": null,
        }))
    }

    fn system(&mut self) -> Migrated {
        let name = self.variant(&["gmm", "patches", "ngram", "dtw", "notes", "tune"])?;
        let mut system = match name {
            "gmm" => self.gmm()?,
            "patches" => self.patches()?,
            "ngram" => self.ngram()?,
            "dtw" => self.library(Self::warping, Self::matrix::<f32>)?,
            "notes" => self.library(Self::note_matcher, |body| body.list(Self::note))?,
            _ => self.tune()?,
        };
        (system["part"], system["version"]) = (name.into(), 1.into());
        Ok(system)
    }

    fn z_norm(&mut self) -> Migrated {
        Ok(json!({ "mean": self.double()?, "sigma": self.double()? }))
    }

    fn cepstra(&mut self, delta_radius: u64, delta_weight: f64) -> Migrated {
        Ok(json!({
            "spectrogram": spectrogram(self.next()?),
            "floor_db": self.option(|body| Ok(number(body.single()?.into())))?,
            "denoising": denoising(),
            "coefficients": self.count()?,
            "delta_radius": delta_radius, "delta_weight": delta_weight,
            "normalise": self.flag()?,
            "activity": activity(self.next()?),
        }))
    }

    fn gmm(&mut self) -> Migrated {
        Ok(json!({
            "cepstra": self.cepstra(3, 1.0)?,
            "top_components": self.count()?,
            "background": self.mixtures()?,
            "shifts": self.matrix::<f32>()?,
            "other_birds": self.flag()?,
            "z_norms": self.list(Self::z_norm)?,
        }))
    }

    fn patches(&mut self) -> Migrated {
        Ok(json!({
            "encoder": {
                "spectrogram": spectrogram(self.next()?),
                "denoising": denoising(),
                "floor_db": self.single()?,
                "dictionaries": self.list(Self::dictionary)?,
            },
            "ridge": { "centre": self.matrix::<f32>()?, "weights": self.matrix::<f32>()? },
            "knows_other_sound": false, "stretches": null,
        }))
    }

    fn dictionary(&mut self) -> Migrated {
        let [bands, frames, cells, stride]: [u8; 4] = self.next()?;
        Ok(json!({
            "shape": { "cell_bands": bands, "cell_frames": frames, "cells": cells, "stride": stride, "min_strength": 0.3 },
            "whitening": { "projection": self.matrix::<f32>()?, "centre": self.matrix::<f32>()? },
            "entries": self.matrix::<f32>()?,
            "weakness_penalty": 0.1, "chance_similarity": 0.15,
        }))
    }

    fn ngram(&mut self) -> Migrated {
        let mut system = json!({
            "alphabet": {
                "phrasing": {
                    "cepstra": self.cepstra(2, 3.0)?,
                    "pooled_frames": self.count()?,
                    "context_seconds": 0.12, "pause_seconds": 0.3,
                },
                "models": { "gaussians": self.gaussians()?, "self_loops": self.next::<Vec<f64>>()? },
                "lattice": { "acoustic_scale": 0.06, "min_posterior": 2e-4 },
                "min_posterior": 5e-4, "min_count": 5e-3,
            },
            "order": self.count()?,
            "classifier": {
                "references": self.count()?,
                "ngrams": self.ragged::<u32>()?,
                "frequencies": self.ragged::<f32>()?,
            },
        });
        let machines: Vec<(Vec<f32>, f32)> = self.next()?;
        let (weights, biases): (Vec<_>, Vec<_>) = machines.into_iter().unzip();
        system["classifier"]["weights"] = self.with_arrays(&Ragged(weights));
        system["classifier"]["biases"] = biases.into();
        Ok(system)
    }

    fn library(
        &mut self,
        matcher: fn(&mut Self) -> Migrated,
        template: fn(&mut Self) -> Migrated,
    ) -> Migrated {
        let entry = |body: &mut Self| {
            Ok(
                json!({ "class": body.count()?, "description": body.text()?, "z_norm": body.z_norm()? }),
            )
        };
        Ok(json!({
            "matcher": matcher(self)?,
            "classes": self.count()?,
            "templates": self.list(template)?,
            "entries": self.list(entry)?,
        }))
    }

    fn warping(&mut self) -> Migrated {
        Ok(json!({
            "spectrogram": spectrogram(self.next()?),
            "floor_db": 25.0,
            "cepstra": { "coefficients": 16, "delta_radius": 0, "delta_weight": 1.0 },
            "activity": activity([15.0, 5.0, 3.0, 0.02, 0.02]),
            "context_seconds": 0.15,
        }))
    }

    fn note_matcher(&mut self) -> Migrated {
        Ok(json!({
            "segmenter": {
                "onset_volume": self.double()?,
                "sustain_volume": self.double()?,
                "onset_cost": number(self.double()?),
                "sustain_cost": number(self.double()?),
                "max_gap": self.count()?,
                "min_frames": self.count()?,
            },
            "costs": {
                "measure": self.variant(&["rhythm", "absolute", "squared"])?,
                "mismatch_octaves": self.double()?,
                "max_run": self.count()?,
            },
            "pitch": {
                "sample_rate": self.sample_rate, "hop": self.sample_rate / 200,
                "window_seconds": 0.016, "band": self.band(), "method": "als", "fundamental_db": 0.0,
                "steady_tones": false, "noise_seconds": 10.0, "peak_seconds": 1.5,
            },
            "min_snr_db": 6.0, "pitch_tolerance_octaves": 1.0 / 3.0,
        }))
    }

    fn note(&mut self) -> Migrated {
        let parabola = |body: &mut Self| {
            Ok(
                json!({ "constant": body.double()?, "linear": body.double()?, "quadratic": body.double()? }),
            )
        };
        Ok(
            json!({ "frames": self.count()?, "pitch": self.option(parabola)?, "volume": self.double()? }),
        )
    }

    fn tune(&mut self) -> Migrated {
        Ok(json!({
            "extractor": {
                "pitch": self.pitch()?,
                "decimation": self.count()?,
                "features": self.list(|body| Ok(body.variant(&FEATURES)?.into()))?,
                "scaling": {
                    "note_db": -15.0, "pause_db": 12.0, "noise_snr_db": 4.0, "snr_slope": 4.0,
                    "max_slope_octaves": 0.06, "delta_radius": 2, "normalising_seconds": 1.0,
                },
            },
            "background": {
                "notes": self.mixtures()?,
                "silence": self.gaussians()?,
                "by_level": self.flag()?,
                "floor": -4.0, "sounding_db": [-18.0, -9.0], "sound_in_silence": 1.5,
            },
            "scoring": self.scoring()?,
            "longest_pause": self.count()?,
            "sharpness": 0.15,
            "calls": self.list(Self::call_model)?,
            "z_norms": self.list(Self::z_norm)?,
        }))
    }

    fn pitch(&mut self) -> Migrated {
        Ok(json!({
            "sample_rate": self.count()?,
            "hop": self.count()?,
            "window_seconds": self.single()?,
            "band": { "low_hz": self.single()?, "high_hz": self.single()? },
            "method": self.variant(&["als"])?,
            "fundamental_db": self.single()?,
            "steady_tones": self.flag()?,
            "noise_seconds": self.single()?,
            "peak_seconds": self.single()?,
        }))
    }

    fn scoring(&mut self) -> Migrated {
        if self.variant(&["anywhere", "whole"])? == "whole" {
            return Ok(Value::Null);
        }
        Ok(
            json!({ "transposition_octaves": self.double()?, "tempo": self.double()?, "exhaustive": self.flag()? }),
        )
    }

    fn call_model(&mut self) -> Migrated {
        let phrase = |body: &mut Self| {
            Ok(json!({ "states": body.list(Self::segment)?, "presence": body.double()? }))
        };
        let repeat = |body: &mut Self| {
            Ok(json!({
                "gap": body.duration()?,
                "further_rounds": body.next::<Vec<f64>>()?,
                "again": body.option(|body| Ok(number(body.double()?)))?,
            }))
        };
        Ok(json!({
            "class": self.count()?,
            "name": self.text()?,
            "source": self.text()?,
            "source_seconds": { "start": self.double()?, "end": self.double()? },
            "calls": self.count()?,
            "frame_rate": self.double()?,
            "gaussians": self.gaussians()?,
            "tones": self.next::<Vec<[f32; 2]>>()?,
            "layout": {
                "ends": [self.duration()?, self.duration()?],
                "margins": [self.count()?, self.count()?],
                "phrases": self.list(phrase)?,
                "repeat": self.option(repeat)?,
            },
        }))
    }
}
