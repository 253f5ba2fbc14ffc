//! The arguments that choose a pitch tracker.

use birdsong::dsp::{Band, PitchMethod, PitchSettings};
use clap::builder::{PossibleValuesParser, TypedValueParser};

/// How the pitch is tracked.
#[derive(clap::Args, Debug)]
pub struct TrackerArgs {
    /// Listen only between these frequencies, in Hz [default: 200-11000; for speech 50-800]
    #[arg(long, value_name = "LOW-HIGH")]
    band: Option<Band>,
    /// Track a human voice
    #[arg(long)]
    speech: bool,
    /// How to find the pitch [default: harmonic-als; for speech filterbank-rectified]
    #[arg(long, value_parser = PossibleValuesParser::new(PitchMethod::NAMED.map(|(name, _)| name))
        .try_map(|name| PitchMethod::named(&name).ok_or("unknown method")))]
    method: Option<PitchMethod>,
    /// The step between analysis frames, in samples; 1 gives a frame for every sample [default: 5
    /// ms]
    #[arg(long, value_name = "SAMPLES", value_parser = clap::value_parser!(u32).range(1..))]
    hop: Option<u32>,
    /// The length of the analysis window [default: 0.016; for speech 0.056]
    #[arg(long, value_name = "SECONDS")]
    window: Option<f32>,
}

impl TrackerArgs {
    /// The settings for a recording of `rate` samples a second. Steady tones are tracked, and not
    /// removed as noise.
    pub fn settings(&self, rate: u32) -> PitchSettings {
        let preset = if self.speech {
            PitchSettings::speech(rate)
        } else {
            PitchSettings::birds(rate)
        };
        PitchSettings {
            band: self.band.unwrap_or(preset.band),
            method: self.method.unwrap_or(preset.method),
            hop: self.hop.map_or(preset.hop, |hop| hop as usize),
            window_seconds: self.window.unwrap_or(preset.window_seconds),
            steady_tones: true,
            ..preset
        }
    }

    /// The same, but the default window is shorter for a band of ultrasound, whose calls are brief.
    pub fn settings_to_measure(&self, rate: u32) -> PitchSettings {
        let mut settings = self.settings(rate);
        if self.window.is_none() {
            settings.window_seconds /= (settings.band.low_hz() / 5000.0).max(1.0);
        }
        settings
    }
}
