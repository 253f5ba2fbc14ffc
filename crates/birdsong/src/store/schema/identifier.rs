//! How an identifier and its systems are stored.

use std::any::Any;
use std::sync::Arc;

use birdsong_stringmatch::notes::Note;
use serde_json::Value;

use crate::corpus::record::{TrainedOn, TrainingRecord};
use crate::features::cepstra::Cepstra;
use crate::features::denoising::Denoising;
use crate::features::dictionary::Whitening;
use crate::features::local::shape::LocalShape;
use crate::features::local::{LocalDictionaries, LocalDictionary, LocalEncoder};
use crate::features::network::{Network, NetworkInfo};
use crate::features::spectrogram::Spectrogram;
use crate::identify::Identifier;
use crate::identify::decision::DecisionRule;
use crate::identify::expectation::{Expectation, Tally};
use crate::identify::windows::Windowing;
use crate::learn::calibration::Calibration;
use crate::learn::normalisation::{Moments, ZNorm};
use crate::learn::ridge::Ridge;
use crate::sound::front_end::FrontEnd;
use crate::store::document::{Read, Reader, Stored, Writer, names, record};
use crate::store::retired::combiner::Combiner;
use crate::store::retired::presence::{LogOdds, PresenceModel, Probabilities, Softmax};
use crate::systems::ngram::alphabet::NoteAlphabet;
use crate::systems::ngram::phrases::Phrasing;
use crate::systems::patches::dictionary::Dictionary;
use crate::systems::patches::encoder::PatchEncoder;
use crate::systems::patches::shape::PatchShape;
use crate::systems::patches::{PatchesModel, Stretches};
use crate::systems::templates::dtw::{DtwMatcher, DtwModel, DtwTemplate};
use crate::systems::templates::library::{Library, TemplateInfo};
use crate::systems::templates::notes::{NoteMatcher, NotesModel};
use crate::systems::tune::background::Background;
use crate::systems::tune::call_model::{CallModel, Tone};
use crate::systems::tune::features::{Feature, FeatureExtractor, TrackScaling};
use crate::systems::tune::layout::{CallLayout, Loop, NoteStates};
use crate::systems::tune::{Scoring, Search, model};
use crate::systems::{EmbeddingsModel, GmmModel, LocalPatchesModel, NgramModel, TrainedSystem};

record!(Identifier as "identifier" 2 {
    front_end, classes, class_low_hz, windowing, decision, recognisers, training,
} optional { expectation } => Self::check);
record! { Expectation { by_class, precision, strangers, background } }
record!(Tally { count, of });
record! { TrainingRecord { release, settings, recordings } }
record! { TrainedOn { name, seconds, marks } }
record!(Windowing { window_seconds, whole_seconds, overlap } => Self::check);
record!(Calibration as "calibration" 1 { scales, weights, slopes, offset } => Self::check);
record!(Combiner as "fusion" 2 {
    moments, prior_classes, weights, calibration, steadiness,
} optional { steady_seconds } => Self::check);
record!(PresenceModel as "presence" 2 { class, bird, vetoes, typical_spread } => Self::check);
record!(LogOdds { slope, offset } => Self::check);
record!(Softmax as "softmax" 1 { slope, unknown_logit } => Self::check);
record!(Moments { mean, variance } => Self::check);
record!(ZNorm { mean, sigma } => Self::check);
record!(Ridge { centre, weights } => Self::check);

record!(Spectrogram { bands, window_seconds, hop_seconds, noise_factor, noise_seconds, peak_seconds, scale } => Self::check);
record!(Denoising {
    echo_decay_per_second, echo_delay_seconds, echo_share, min_share_left, peak_seconds, max_gain,
} => Self::check);
record!(Cepstra {
    spectrogram, floor_db, denoising, coefficients, delta_radius, delta_weight, normalise, activity,
} => Self::check);

record!(GmmModel as "gmm" 1 { cepstra, top_components, background, shifts, other_birds, z_norms } => Self::check);

record!(PatchesModel as "patches" 1 { encoder, ridge, knows_other_sound, stretches } => Self::check);
record!(Stretches { frames, share } => Self::check);
record! { PatchEncoder { spectrogram, denoising, floor_db, dictionaries } }
record! { Dictionary { shape, whitening, entries, weakness_penalty, chance_similarity } }
record!(Whitening { projection, centre });
record!(PatchShape { cell_bands, cell_frames, cells, stride, min_strength } => Self::check);

record!(LocalPatchesModel as "local" 1 { encoder, widths, ridge } => Self::check);
record!(LocalDictionaries { dictionaries, regions, step_frames, chance_similarity } => Self::check);
record! { LocalDictionary { shape, whitening, entries } }
record!(LocalShape { cell_bands, cell_frames, height, length, stride, faint } => Self::check);

record!(EmbeddingsModel as "embeddings" 2 { network, ridge, knows_other_sound, best_window_share } => Self::check);
record!(NetworkInfo { name, checksum, output, sample_rate, window_samples } => Self::check);

record!(NgramModel as "ngram" 1 { alphabet, order, classifier } => Self::check);
record!(NoteAlphabet { phrasing, models, lattice, min_posterior, min_count } => Self::check);
record!(Phrasing { cepstra, pooled_frames, context_seconds, pause_seconds } => Self::check);

record!(Library<DtwMatcher, DtwTemplate> as "dtw" 1 { matcher, classes, templates, entries } => Self::check);
record!(Library<NoteMatcher, Vec<Note>> as "notes" 1 { matcher, classes, templates, entries } => Self::check);
record! { DtwMatcher { spectrogram, floor_db, cepstra, activity, context_seconds } }
record! { NoteMatcher { segmenter, costs, pitch, min_snr_db, pitch_tolerance_octaves } }
record! { TemplateInfo { class, description, z_norm } }

record!(model::Parts as "tune" 1 { extractor, background, scoring, longest_pause, sharpness, calls, z_norms });
record! { FeatureExtractor { pitch, decimation, features, scaling } }
record!(TrackScaling {
    note_db, pause_db, noise_snr_db, snr_slope, max_slope_octaves, delta_radius, normalising_seconds,
} => Self::check);
record! { Background { notes, silence, by_level, floor, sounding_db, sound_in_silence } }
record! { Search { transposition_octaves, tempo, exhaustive } }
record!(CallModel { class, name, source, source_seconds, calls, frame_rate, gaussians, tones, layout } => Self::check);
record! { CallLayout { ends, margins, phrases, repeat } }
record!(NoteStates { states, presence });
record! { Loop { gap, further_rounds, again } }
names!(Feature {
    Pitch => "pitch",
    NormalisedPitch => "normalised_pitch",
    Volume => "volume",
    LogVolume => "log_volume",
    Cost => "cost",
    DeltaPitch => "delta_pitch",
    DeltaDeltaPitch => "delta_delta_pitch",
    DeltaVolume => "delta_volume",
    Spread => "spread",
    Modulation => "modulation",
});

impl Stored for FrontEnd {
    fn write(&self, out: &mut Writer) -> Value {
        out.object(&[
            ("low_hz", &self.low_hz()),
            ("high_hz", &self.high_hz()),
            ("sample_rate", &self.sample_rate()),
            ("network_rate", &self.network_rate()),
        ])
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        let front_end = Self::band(from.get("low_hz")?, from.get("high_hz")?)?;
        front_end.check_rate(from.get("sample_rate")?)?;
        let network_rate = from.optional("network_rate")?;
        Ok(network_rate.map_or(Ok(front_end), |rate| front_end.with_network_rate(rate))?)
    }
}

/// Only the network's description is stored. A loaded model must be given the network itself.
impl Stored for Network {
    fn write(&self, out: &mut Writer) -> Value {
        self.info.write(out)
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Stored::read(from).map(Self::missing)
    }
}

impl Stored for LocalEncoder {
    fn write(&self, out: &mut Writer) -> Value {
        let mut fields = self.patches.write(out);
        fields["spectrogram"] = self.spectrogram.write(out);
        fields["denoising"] = self.denoising.write(out);
        fields
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(Self {
            spectrogram: from.get("spectrogram")?,
            denoising: from.get("denoising")?,
            patches: Stored::read(from)?,
        })
    }
}

impl Stored for Arc<dyn DecisionRule> {
    fn write(&self, out: &mut Writer) -> Value {
        let any: &dyn Any = self.as_ref();
        match (
            any.downcast_ref::<Calibration>(),
            any.downcast_ref::<Combiner>(),
        ) {
            (Some(calibration), _) => calibration.write(out),
            (_, Some(older)) => older.write(out),
            _ => out.unsupported(),
        }
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(match from.get::<String>("part")?.as_str() {
            "fusion" => Arc::new(Combiner::read(from)?),
            _ => Arc::new(Calibration::read(from)?),
        })
    }
}

impl Stored for Probabilities {
    fn write(&self, out: &mut Writer) -> Value {
        match self {
            Self::Presence(presence) => presence.write(out),
            Self::Softmax(softmax) => softmax.write(out),
        }
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        match from.get::<String>("part")?.as_str() {
            "softmax" => Stored::read(from).map(Self::Softmax),
            _ => Stored::read(from).map(Self::Presence),
        }
    }
}

impl Stored for TrainedSystem {
    fn write(&self, out: &mut Writer) -> Value {
        match self {
            Self::Embeddings(model) => model.write(out),
            Self::Gmm(model) => model.write(out),
            Self::Patches(model) => model.write(out),
            Self::LocalPatches(model) => model.write(out),
            Self::Ngram(model) => model.write(out),
            Self::Dtw(model) => model.0.write(out),
            Self::Notes(model) => model.0.write(out),
            Self::Tune(model) => model.parts.write(out),
        }
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(match from.get::<String>("part")?.as_str() {
            "embeddings" => Self::Embeddings(Box::new(Stored::read(from)?)),
            "gmm" => Self::Gmm(Box::new(Stored::read(from)?)),
            "patches" => Self::Patches(Box::new(Stored::read(from)?)),
            "local" => Self::LocalPatches(Box::new(Stored::read(from)?)),
            "ngram" => Self::Ngram(Box::new(Stored::read(from)?)),
            "dtw" => Self::Dtw(Box::new(DtwModel(Stored::read(from)?))),
            "notes" => Self::Notes(Box::new(NotesModel(Stored::read(from)?))),
            "tune" => Self::Tune(Box::new(model::Parts::read(from)?.try_into()?)),
            _ => return Err(from.unknown_part()?),
        })
    }
}

impl Stored for DtwTemplate {
    fn write(&self, out: &mut Writer) -> Value {
        self.0.write(out)
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Stored::read(from).map(Self)
    }
}

/// The search, or `null` where a recording is scored whole.
impl Stored for Scoring {
    fn write(&self, out: &mut Writer) -> Value {
        match self {
            Self::Anywhere(search) => search.write(out),
            Self::Whole => Value::Null,
        }
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        Ok(Option::read(from)?.map_or(Self::Whole, Self::Anywhere))
    }
}

/// The pitch in octaves, and then the level in dB.
impl Stored for Tone {
    fn write(&self, out: &mut Writer) -> Value {
        [self.octaves, self.level_db].write(out)
    }

    fn read(from: Reader<'_>) -> Read<Self> {
        let [octaves, level_db] = Stored::read(from)?;
        Ok(Self { octaves, level_db })
    }
}
