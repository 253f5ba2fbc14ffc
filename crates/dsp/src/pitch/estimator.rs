//! The pitch methods behind one interface. Some read spectra and some read samples.

use super::{
    Estimate, PitchMethod, PitchSettings, als::Als, correlation::Correlation,
    filterbank::FilterbankAls, foreground::Foreground, path::SmoothPath, peaks, stack::StackFinder,
};
use crate::Band;

#[derive(Debug, Clone)]
pub(super) enum Estimator {
    HarmonicAls(Als, StackFinder),
    Als(Als),
    Peak(Als),
    HarmonicProduct(Als),
    SmoothPath(Als, SmoothPath),
    Filterbank(FilterbankAls),
    Correlation(Box<Correlation>),
}

impl Estimator {
    /// `band` is the settings' band, cut to the sampling rate.
    pub(super) fn new(settings: &PitchSettings, band: Band) -> Self {
        let stft = settings.stft();
        let als = Als::new(&stft, band, settings.fundamental_db);
        match settings.method {
            PitchMethod::HarmonicAls => {
                let stacks = als.stack_finder();
                Self::HarmonicAls(als, stacks)
            }
            PitchMethod::Als => Self::Als(als),
            PitchMethod::Peak(_) => Self::Peak(als),
            PitchMethod::HarmonicProduct => Self::HarmonicProduct(als),
            PitchMethod::SmoothPath => {
                Self::SmoothPath(als, SmoothPath::new(&stft, stft.bins_in(band)))
            }
            PitchMethod::FilterbankAls { rectify } => {
                Self::Filterbank(FilterbankAls::new(settings, band, rectify))
            }
            PitchMethod::CrossCorrelation => {
                Self::Correlation(Box::new(Correlation::new(&stft, band)))
            }
        }
    }

    /// Whether there is an estimate for every frame of the tracks, and not one for every spectrum.
    pub(super) fn runs_at_track_rate(&self) -> bool {
        matches!(self, Self::Filterbank(_))
    }

    /// Takes samples that have already been checked.
    pub(super) fn push_samples(&mut self, samples: &[f32], sink: &mut dyn FnMut(Estimate)) {
        match self {
            Self::Filterbank(bank) => bank.push(samples, sink),
            Self::Correlation(correlation) => correlation.push(samples, sink),
            _ => {}
        }
    }

    #[inline(always)]
    pub(super) fn push_spectrum(&mut self, frame: &Foreground, sink: &mut dyn FnMut(Estimate)) {
        match self {
            Self::HarmonicAls(als, stacks) => sink(als.estimate_with(stacks, frame)),
            Self::Als(als) => sink(als.estimate(frame)),
            Self::Peak(als) => sink(peaks::highest(frame, als)),
            Self::HarmonicProduct(als) => sink(peaks::harmonic_product(frame, als)),
            Self::SmoothPath(als, path) => path.push(frame, als, sink),
            _ => {}
        }
    }

    pub(super) fn finish(&mut self, sink: &mut dyn FnMut(Estimate)) {
        match self {
            Self::SmoothPath(als, path) => path.finish(als, sink),
            Self::Filterbank(bank) => bank.finish(sink),
            Self::Correlation(correlation) => correlation.finish(sink),
            _ => {}
        }
    }
}
