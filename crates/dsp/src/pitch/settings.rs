//! The pitch tracker's settings.

use crate::{
    Band, FlooredStft, MAX_WINDOW, NOISE_SECONDS, StftSettings, Taper,
    error::{Result, check_hop, check_peak_seconds, check_range, check_sample_rate, checked_serde},
    math::samples_in,
};

/// How the pitch is found. The other tracks are the same for every method.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum PitchMethod {
    /// Adaptive least squares on the noise-subtracted spectrum, refined in a narrow band.
    Als,
    /// Adaptive least squares as in the thesis: sample by sample, on band-pass filters of the
    /// signal as recorded, with the band chosen by its cost.
    FilterbankAls {
        /// Whether to feed the low bands a half-wave rectified signal, which restores a missing
        /// fundamental. The high bands never get it, because its harmonics would alias.
        rectify: bool,
    },
    /// The lag at which neighbouring windows of the signal as recorded agree best. Its cost is one
    /// minus their correlation.
    CrossCorrelation,
    /// The highest peak of the noise-subtracted periodogram. The taper is used for the other tracks
    /// too.
    Peak(Taper),
    /// The best path through the periodogram, by dynamic programming with a penalty on jumps in
    /// pitch.
    SmoothPath,
    /// The harmonic product spectrum, for calls whose fundamental is weak or missing. The band must
    /// hold the harmonics too.
    HarmonicProduct,
    /// As [`Als`](Self::Als), but a harmonic stack gives its fundamental even if that is weak or
    /// missing. Neither the background nor a pitch outside the band is voiced.
    #[default]
    HarmonicAls,
}

impl PitchMethod {
    /// Every method, under a short name for command lines and tables.
    pub const NAMED: [(&'static str, Self); 9] = [
        ("harmonic-als", Self::HarmonicAls),
        ("als", Self::Als),
        ("filterbank", Self::FilterbankAls { rectify: false }),
        (
            "filterbank-rectified",
            Self::FilterbankAls { rectify: true },
        ),
        ("correlation", Self::CrossCorrelation),
        ("peak", Self::Peak(Taper::Hamming)),
        ("peak-untapered", Self::Peak(Taper::Rectangular)),
        ("path", Self::SmoothPath),
        ("harmonic-product", Self::HarmonicProduct),
    ];

    /// The method that has this name in [`NAMED`](Self::NAMED).
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMED
            .iter()
            .find(|(known, _)| *known == name)
            .map(|&(_, method)| method)
    }
}

/// The settings of a [`PitchTracker`](crate::PitchTracker).
///
/// ```
/// use birdsong_dsp::{PitchSettings, synthesise};
///
/// let whistle = synthesise(&[3000.0; 100], &[0.5; 100], 200.0, 24_000)?;
/// let settings = PitchSettings { band: "2000-8000".parse()?, ..PitchSettings::birds(24_000) };
/// let tracks = settings.analyse(&whistle)?;
/// assert_eq!(tracks.len(), 100);
/// assert!((tracks.pitch_hz[50] - 3000.0).abs() < 1.0);
/// assert!((tracks.volume[50] - 0.5).abs() < 0.01);
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(remote = "Self")
)]
pub struct PitchSettings {
    /// Samples per second.
    pub sample_rate: u32,
    /// Samples from one frame to the next. One gives a pitch for every sample.
    pub hop: usize,
    /// The length of the analysis window. It should hold three periods of the lowest pitch.
    pub window_seconds: f32,
    /// Where the pitch is sought and the volume measured, cut to what the sampling rate allows.
    pub band: Band,
    /// How the pitch is found.
    pub method: PitchMethod,
    /// How many dB weaker than the strongest harmonic a fundamental may be and still be taken as
    /// the pitch, for [`PitchMethod::Als`] and the default. The default also finds weaker ones from
    /// the spacing of a stack's harmonics. With zero, both follow the strongest harmonic.
    pub fundamental_db: f32,
    /// Whether a tone that lasts long enough to be background still counts in `volume` while
    /// nothing else sounds. It is off in the presets, because in the field such a tone is an
    /// insect.
    pub steady_tones: bool,
    /// The length of the window over which the noise floor is estimated; see [`FlooredStft`].
    pub noise_seconds: f32,
    /// `volume_db` is relative to the maximum within this many seconds on either side.
    pub peak_seconds: f32,
}
checked_serde!(PitchSettings);

impl PitchSettings {
    /// About 200 frames a second over [`Band::BIRDS`], from windows of 16 ms.
    pub fn birds(sample_rate: u32) -> Self {
        Self {
            sample_rate,
            hop: (sample_rate as usize / 200).max(1),
            window_seconds: 0.016,
            band: Band::BIRDS,
            method: PitchMethod::default(),
            fundamental_db: 15.0,
            steady_tones: false,
            noise_seconds: NOISE_SECONDS,
            peak_seconds: 1.5,
        }
    }

    /// About 200 frames a second over [`Band::SPEECH`], from windows of 56 ms, by ALS as it was
    /// designed for voices: with the rectifier.
    pub fn speech(sample_rate: u32) -> Self {
        Self {
            window_seconds: 0.056,
            band: Band::SPEECH,
            method: PitchMethod::FilterbankAls { rectify: true },
            fundamental_db: 25.0,
            ..Self::birds(sample_rate)
        }
    }

    /// Returns an error if a setting is out of range.
    pub fn check(&self) -> Result<()> {
        check_sample_rate(self.sample_rate)?;
        check_hop(self.hop)?;
        let rate = f64::from(self.sample_rate);
        check_range(
            "the window in seconds",
            self.window_seconds,
            16.0 / rate..=MAX_WINDOW as f64 / rate,
        )?;
        self.band.cut_to(self.sample_rate)?;
        check_range("fundamental_db", self.fundamental_db, 0.0..=60.0)?;
        check_peak_seconds(self.peak_seconds, 120.0)?;
        FlooredStft::check(&self.stft(), self.noise_seconds)
    }

    /// Frames per second.
    pub fn frame_rate(&self) -> f64 {
        f64::from(self.sample_rate) / self.hop as f64
    }

    /// The time of a frame's centre, in seconds.
    pub fn time_of(&self, frame: usize) -> f64 {
        frame as f64 * self.hop as f64 / f64::from(self.sample_rate)
    }

    /// The STFT from which the tracks are computed. Spectra less than a sixteenth of a window apart
    /// are nearly the same, so its hop may be a multiple of the tracks' hop, and the frames between
    /// are interpolated.
    pub(super) fn stft(&self) -> StftSettings {
        let window = samples_in(self.window_seconds.into(), self.sample_rate);
        let mut stft = StftSettings::new(
            self.sample_rate,
            window,
            self.hop * (window / (16 * self.hop)).max(1),
        );
        if stft.fft_size / 4 * 3 >= window {
            stft.fft_size = stft.fft_size / 4 * 3;
        }
        if let PitchMethod::Peak(taper) = self.method {
            stft.taper = taper;
        }
        stft
    }
}
