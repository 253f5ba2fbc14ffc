//! How the lower crates' types are stored. They are read back only through their public
//! constructors.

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
use crate::store::document::{Read, ReadError, Reader, Stored, Writer, names, record};

/// Implements [`Stored`] for a type with private fields, as a JSON object. Each field is written
/// from a getter. After `=>`, the fields that were read are passed to a constructor, which checks
/// them.
macro_rules! constructed {
    ($type:ty, |$this:ident| { $($field:ident: $getter:expr),* $(,)? } => $constructor:expr) => {
        impl Stored for $type {
            fn write(&self, out: &mut Writer) -> Value {
                let $this = self;
                out.object(&[$((stringify!($field), $getter)),*])
            }

            fn read(from: Reader<'_>) -> Read<Self> {
                $(let $field = from.get(stringify!($field))?;)*
                Ok($constructor?)
            }
        }
    };
}

names!(MelScale { Slaney => "slaney", Htk => "htk", Linear => "linear" });
names!(Taper { Hann => "hann", Hamming => "hamming", Rectangular => "rectangular" });
names!(Measure { Rhythm => "rhythm", Absolute => "absolute", Squared => "squared" });
record!(StftSettings { sample_rate, window, hop, fft_size, taper } => Self::check);
record!(LogMelSettings { stft, band, bands, scale, noise_seconds, noise_factor, peak_seconds, floor_db } => Self::check);
record!(ActivitySettings { range_db, peak_seconds, min_snr_db, max_gap_seconds, min_seconds } => Self::check);
record! { CepstraSettings { coefficients, delta_radius, delta_weight } }
record!(PitchSettings {
    sample_rate, hop, window_seconds, band, method, fundamental_db, steady_tones, noise_seconds, peak_seconds,
} => Self::check);
record!(LatticeSettings { acoustic_scale, min_posterior } => Self::check);
record!(Segmenter { onset_volume, sustain_volume, onset_cost, sustain_cost, max_gap, min_frames } => Self::check);
record! { Parabola { constant, linear, quadratic } }

constructed!(Band, |band| { low_hz: &band.low_hz(), high_hz: &band.high_hz() }
    => Self::new(low_hz, high_hz));

/// Only ALS can be stored, since no system lets the user choose another method.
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
            .ok_or_else(|| ReadError::new("must be \"als\""))
    }
}

constructed!(DiagonalGaussians, |all| { means: all.means(), variances: all.variances() }
    => Self::new(means, variances));

constructed!(GaussianMixtures, |all| { components: all.components(), weights: &all.weights().to_vec() }
    => Self::new(components, weights));

constructed!(Gmm, |gmm| { components: gmm.components(), weights: &vec![gmm.weights().to_vec()] }
    => Self::try_from(GaussianMixtures::new(components, weights)?));

/// Stored as a list of the shape's name and its parameters. That is shorter than an object, and a
/// model holds very many durations.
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
            other => return Err(ReadError::new(format!("{other:?} is no kind of duration"))),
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
            other => Err(ReadError::new(format!("{other:?} is no kind of node"))),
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

constructed!(NoteModels, |all| { gaussians: all.gaussians(), self_loops: &all.self_loops().to_vec() }
    => Self::new(gaussians, self_loops));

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

constructed!(NoteCosts, |costs| {
    measure: &costs.measure(), mismatch_octaves: &costs.mismatch_octaves(), max_run: &costs.max_run(),
} => Self::new(measure).with_max_run(max_run)?.with_mismatch_octaves(mismatch_octaves));

constructed!(Note, |note| { frames: &note.frames(), pitch: &note.pitch(), volume: &note.volume() }
=> match pitch {
    Some(pitch) => Self::new(frames, pitch, volume),
    None => Self::rest(frames),
});
