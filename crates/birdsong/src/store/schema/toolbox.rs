//! The forms of the lower crates' types, made through their public constructors only.

use birdsong_dsp::{
    ActivitySettings, Band, CepstraSettings, LogMelSettings, MelScale, PitchMethod, PitchSettings,
    StftSettings, Taper,
};
use birdsong_duration::{Duration, Node, SegmentModel, Shape};
use birdsong_hmm::{DiagonalGaussians, GaussianMixtures, Gmm};
use birdsong_ngram::{Classifier, LatticeSettings, LinearSvm, Ngram, NoteModels, RankNormaliser};
use birdsong_stringmatch::edit::EditCosts;
use birdsong_stringmatch::notes::{Measure, Note, NoteCosts, Parabola, Segmenter};
use serde_json::{Value, json};

use super::values::Ragged;
use crate::error::check_range;
use crate::store::document::{Read, Reader, Refusal, Stored, Writer, names, record};

names!(MelScale { Slaney => "slaney", Htk => "htk", Linear => "linear" });
names!(Taper { Hann => "hann", Hamming => "hamming", Rectangular => "rectangular" });
names!(Measure { Rhythm => "rhythm", Absolute => "absolute", Squared => "squared" });
record!(StftSettings { sample_rate, window, hop, fft_size, taper } => Self::check);
record!(LogMelSettings { stft, band, bands, scale, noise_seconds, noise_factor, peak_seconds, floor_db } => Self::check);
record!(ActivitySettings { range_db, peak_seconds, min_snr_db, max_gap_seconds, min_seconds } => Self::check);
record!(CepstraSettings {
    coefficients,
    delta_radius,
    delta_weight
});
record!(PitchSettings {
    sample_rate, hop, window_seconds, band, method, fundamental_db, steady_tones, noise_seconds, peak_seconds,
} => Self::check);
record!(LatticeSettings { acoustic_scale, min_posterior } => Self::check);
record!(Segmenter { onset_volume, sustain_volume, onset_cost, sustain_cost, max_gap, min_frames } => Self::check);
record!(Parabola {
    constant,
    linear,
    quadratic
});

impl Stored for Band {
    fn write(&self, out: &mut Writer) -> Value {
        out.object(&[("low_hz", &self.low_hz()), ("high_hz", &self.high_hz())])
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(Self::new(from.get("low_hz")?, from.get("high_hz")?)?)
    }
}

/// No system lets another method be chosen.
impl Stored for PitchMethod {
    fn write(&self, out: &mut Writer) -> Value {
        if *self == Self::Als {
            "als".into()
        } else {
            out.unsupported()
        }
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        (from.value == "als")
            .then_some(Self::Als)
            .ok_or_else(|| Refusal::new("must be \"als\""))
    }
}

impl Stored for DiagonalGaussians {
    fn write(&self, out: &mut Writer) -> Value {
        out.object(&[("means", self.means()), ("variances", self.variances())])
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(Self::new(from.get("means")?, from.get("variances")?)?)
    }
}

impl Stored for GaussianMixtures {
    fn write(&self, out: &mut Writer) -> Value {
        out.object(&[
            ("components", self.components()),
            ("weights", &self.weights().to_vec()),
        ])
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(Self::new(from.get("components")?, from.get("weights")?)?)
    }
}

impl Stored for Gmm {
    fn write(&self, out: &mut Writer) -> Value {
        out.object(&[
            ("components", self.components()),
            ("weights", &vec![self.weights().to_vec()]),
        ])
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(GaussianMixtures::read(from)?.try_into()?)
    }
}

/// A list of the shape's name and its parameters, since a model holds very many.
impl Stored for Duration {
    fn write(&self, out: &mut Writer) -> Value {
        match self.shape() {
            Shape::SelfLoop { self_loop } => json!(["self_loop", self_loop]),
            Shape::Ferguson { weights, tail_loop } => json!(["ferguson", weights, tail_loop]),
            Shape::Gaussian {
                centre,
                spread,
                states,
            } => json!(["gaussian", centre, spread, states]),
            Shape::Csdm { states, self_loop } => json!(["csdm", states, self_loop]),
            Shape::ExtendedCsdm {
                states,
                self_loop,
                enter,
                skip,
            } => json!(["extended_csdm", states, self_loop, enter, skip]),
            _ => out.unsupported(),
        }
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(Self::new(match from.get::<String>(0)?.as_str() {
            "self_loop" => Shape::SelfLoop {
                self_loop: from.get(1)?,
            },
            "ferguson" => Shape::Ferguson {
                weights: from.get(1)?,
                tail_loop: from.get(2)?,
            },
            "gaussian" => Shape::Gaussian {
                centre: from.get(1)?,
                spread: from.get(2)?,
                states: from.get(3)?,
            },
            "csdm" => Shape::Csdm {
                states: from.get(1)?,
                self_loop: from.get(2)?,
            },
            "extended_csdm" => Shape::ExtendedCsdm {
                states: from.get(1)?,
                self_loop: from.get(2)?,
                enter: from.get(3)?,
                skip: from.get(4)?,
            },
            other => return Err(Refusal::new(format!("{other:?} is no kind of duration"))),
        })?)
    }
}

impl Stored for Node {
    fn write(&self, _: &mut Writer) -> Value {
        match self {
            Self::Start => json!(["start"]),
            Self::End => json!(["end"]),
            Self::Segment(index) => json!(["segment", index]),
            Self::Junction(index) => json!(["junction", index]),
        }
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        match from.get::<String>(0)?.as_str() {
            "start" => Ok(Self::Start),
            "end" => Ok(Self::End),
            "segment" => Ok(Self::Segment(from.get(1)?)),
            "junction" => Ok(Self::Junction(from.get(1)?)),
            other => Err(Refusal::new(format!("{other:?} is no kind of node"))),
        }
    }
}

/// A segment is its emission and duration, and an arc its two nodes and then its probability.
impl Stored for SegmentModel {
    fn write(&self, out: &mut Writer) -> Value {
        let segments = Vec::from_iter(
            self.segments()
                .iter()
                .map(|one| (one.emission, one.duration.clone())),
        );
        let arcs = Vec::from_iter(
            self.arcs()
                .iter()
                .map(|arc| ([arc.from, arc.to], arc.probability)),
        );
        out.object(&[
            ("segments", &segments),
            ("junctions", &self.junction_count()),
            ("arcs", &arcs),
        ])
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        let (mut builder, junctions) = (Self::builder(), from.get("junctions")?);
        check_range("the number of junctions", junctions, 0..=Self::MAX_STATES)?;
        for _ in 0..junctions {
            builder.junction();
        }
        for (emission, duration) in from.get::<Vec<_>>("segments")? {
            builder.segment(emission, duration);
        }
        for ([source, target], probability) in from.get::<Vec<([Node; 2], f64)>>("arcs")? {
            builder.arc(source, target, probability);
        }
        Ok(builder.build()?)
    }
}

impl Stored for NoteModels {
    fn write(&self, out: &mut Writer) -> Value {
        out.object(&[
            ("gaussians", self.gaussians()),
            ("self_loops", &self.self_loops().to_vec()),
        ])
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(Self::new(from.get("gaussians")?, from.get("self_loops")?)?)
    }
}

impl Stored for Classifier {
    fn write(&self, out: &mut Writer) -> Value {
        let (ranks, machines) = (self.ranks(), self.machines().iter());
        out.object(&[
            ("references", &ranks.references()),
            (
                "ngrams",
                &Ragged(
                    ranks
                        .ngrams()
                        .iter()
                        .map(|ngram| ngram.symbols().collect())
                        .collect(),
                ),
            ),
            ("frequencies", &Ragged(ranks.values().to_vec())),
            (
                "weights",
                &Ragged(machines.clone().map(|svm| svm.weights().to_vec()).collect()),
            ),
            ("biases", &Vec::from_iter(machines.map(LinearSvm::bias))),
        ])
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        let (Ragged::<u32>(ngrams), Ragged(frequencies)) =
            (from.get("ngrams")?, from.get("frequencies")?);
        let ngrams = ngrams
            .iter()
            .map(|symbols| Ngram::new(symbols))
            .collect::<Result<_, _>>()?;
        let ranks = RankNormaliser::new(from.get("references")?, ngrams, frequencies)?;
        let (Ragged(weights), biases) = (from.get("weights")?, from.get::<Vec<f32>>("biases")?);
        check_range(
            "the number of biases",
            biases.len(),
            weights.len()..=weights.len(),
        )?;
        let machines = weights
            .into_iter()
            .zip(biases)
            .map(|(weights, bias)| LinearSvm::new(weights, bias));
        Ok(Self::new(ranks, machines.collect::<Result<_, _>>()?))
    }
}

impl Stored for NoteCosts {
    fn write(&self, out: &mut Writer) -> Value {
        out.object(&[
            ("measure", &self.measure()),
            ("mismatch_octaves", &self.mismatch_octaves()),
            ("max_run", &self.max_run()),
        ])
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        let costs = Self::new(from.get("measure")?).with_max_run(from.get("max_run")?)?;
        Ok(costs.with_mismatch_octaves(from.get("mismatch_octaves")?)?)
    }
}

impl Stored for Note {
    fn write(&self, out: &mut Writer) -> Value {
        out.object(&[
            ("frames", &self.frames()),
            ("pitch", &self.pitch()),
            ("volume", &self.volume()),
        ])
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(match from.get("pitch")? {
            Some(pitch) => Self::new(from.get("frames")?, pitch, from.get("volume")?)?,
            None => Self::rest(from.get("frames")?)?,
        })
    }
}
