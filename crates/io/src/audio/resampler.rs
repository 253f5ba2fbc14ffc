//! Changing the sample rate without moving anything in time.

use std::ops::RangeInclusive;

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler as _};

/// The sample rates, in hertz, that are read, written and converted.
pub const SAMPLE_RATES: RangeInclusive<u32> = 1_000..=2_000_000;

/// The filter's minimum length in samples at the lower rate, which keeps the passband flat up to
/// 90% of the Nyquist frequency.
const MIN_FILTER_LEN: usize = 512;

/// A sample rate outside [`SAMPLE_RATES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a sample rate of {rate} Hz is outside the supported {} to {} Hz",
    SAMPLE_RATES.start(),
    SAMPLE_RATES.end()
)]
#[non_exhaustive]
pub struct RateError {
    /// The rate that was given, in hertz.
    pub rate: u32,
}

pub(super) fn check_rate(rate: u32) -> Result<(), RateError> {
    if SAMPLE_RATES.contains(&rate) {
        Ok(())
    } else {
        Err(RateError { rate })
    }
}

/// How many samples at `to_hz` fall within `len` samples at `from_hz`.
pub(super) fn resampled_len(len: u64, from_hz: u32, to_hz: u32) -> u64 {
    let exact = (u128::from(len) * u128::from(to_hz)).div_ceil(u128::from(from_hz));
    exact.try_into().unwrap_or(u64::MAX)
}

/// Converts mono samples to another rate. See [`Resampler`] for the result's timing and length.
pub fn resample(samples: &[f32], from_hz: u32, to_hz: u32) -> Result<Vec<f32>, RateError> {
    let mut resampler = Resampler::new(from_hz, to_hz)?;
    let mut output = Vec::new();
    resampler.push(samples, &mut output);
    resampler.finish(&mut output);
    Ok(output)
}

/// Converts a stream of mono samples to another rate.
///
/// Output sample `n` is the sound at `n / to_hz` seconds: the filter's delay is removed. In all,
/// `len` samples become `len * to_hz / from_hz`, rounded up, however they are cut into blocks.
///
/// ```
/// let mut resampler = birdsong_io::Resampler::new(48_000, 24_000)?;
/// let mut output = Vec::new();
/// for block in [0.0; 4800].chunks(256) {
///     resampler.push(block, &mut output);
/// }
/// resampler.finish(&mut output);
/// assert_eq!(output.len(), 2400);
/// # Ok::<(), birdsong_io::RateError>(())
/// ```
#[derive(Debug)]
pub struct Resampler {
    from_hz: u32,
    to_hz: u32,
    /// `None` when the rates are equal.
    filter: Option<Fft<f32>>,
    /// Input that does not yet fill one of the filter's chunks.
    pending: Vec<f32>,
    delay_left: usize,
    taken: u64,
    given: u64,
}

impl Resampler {
    /// A resampler between two rates in hertz. Equal rates pass samples through untouched.
    pub fn new(from_hz: u32, to_hz: u32) -> Result<Self, RateError> {
        check_rate(from_hz)?;
        check_rate(to_hz)?;
        let filter = (from_hz != to_hz).then(|| design_filter(from_hz as usize, to_hz as usize));
        let delay_left = filter.as_ref().map_or(0, Fft::output_delay);
        Ok(Self {
            from_hz,
            to_hz,
            filter,
            pending: Vec::new(),
            delay_left,
            taken: 0,
            given: 0,
        })
    }

    /// Takes more input, and appends to `output` whatever that completes.
    pub fn push(&mut self, mut input: &[f32], output: &mut Vec<f32>) {
        let Some(filter) = &self.filter else {
            return output.extend_from_slice(input);
        };
        let chunk_len = filter.input_frames_next();
        self.taken += input.len() as u64;
        while let Some((head, rest)) = input.split_at_checked(chunk_len - self.pending.len()) {
            self.pending.extend_from_slice(head);
            self.convert_pending(output);
            input = rest;
        }
        self.pending.extend_from_slice(input);
    }

    /// Ends the stream, and appends the rest of the output.
    pub fn finish(mut self, output: &mut Vec<f32>) {
        let len = resampled_len(self.taken, self.from_hz, self.to_hz);
        while self.given < len {
            self.convert_pending(output);
        }
        output.truncate(output.len() - (self.given - len) as usize);
    }

    /// Converts one chunk, padded with silence if it is short.
    fn convert_pending(&mut self, output: &mut Vec<f32>) {
        let Some(filter) = &mut self.filter else {
            return;
        };
        let (len_in, len_out) = (filter.input_frames_next(), filter.output_frames_next());
        let start = output.len();
        self.pending.resize(len_in, 0.0);
        output.resize(start + len_out, 0.0);
        let sized = "the buffers were just sized for the filter";
        let source = InterleavedSlice::new(&self.pending, 1, len_in).expect(sized);
        let mut sink = InterleavedSlice::new_mut(&mut output[start..], 1, len_out).expect(sized);
        filter
            .process_into_buffer(&source, &mut sink, None)
            .expect(sized);
        self.pending.clear();
        let delay = std::mem::take(&mut self.delay_left);
        output.drain(start..start + delay);
        self.given += (len_out - delay) as u64;
    }
}

fn design_filter(from_hz: usize, to_hz: usize) -> Fft<f32> {
    let (mut common_hz, mut rest) = (from_hz, to_hz);
    while rest != 0 {
        (common_hz, rest) = (rest, common_hz % rest);
    }
    // A period is the shortest time that is a whole number of samples at both rates. The delay is
    // half a chunk, so with an even number of periods in a chunk it is a whole number of samples
    // too.
    let periods = MIN_FILTER_LEN
        .div_ceil(from_hz.min(to_hz) / common_hz)
        .next_power_of_two()
        .max(2);
    Fft::new(
        from_hz,
        to_hz,
        periods * (from_hz / common_hz),
        1,
        FixedSync::Both,
    )
    .expect("the rates and the chunk are not zero")
}
