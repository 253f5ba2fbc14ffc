//! Averaging channels without cancelling what they share.
//!
//! A microphone that is wired the other way round, or stands half a wavelength further from the
//! bird, records the opposite of its neighbour. So in each block a channel is inverted if it
//! opposes the sum of those before it.

use std::f32::consts::TAU;

const BLOCK_SECONDS: f32 = 0.1;
/// A change of polarity is faded, so that it does not click.
const FADE_SECONDS: f32 = 0.005;
/// Polarity is judged above this frequency, because wind and rumble lie below it and are often
/// louder than the bird.
const HIGH_PASS_HZ: f32 = 300.0;
/// A channel is inverted when its correlation falls below the first of these, which unrelated noise
/// does not reach, and restored when it rises above the second.
const INVERT_BELOW: f32 = -0.3;
const RESTORE_ABOVE: f32 = 0.1;

#[derive(Default)]
pub(super) struct Mixer {
    channels: Vec<Channel>,
    sample_rate: f32,
    /// The high-passed sum of the channels that have been added in this block.
    reference: Vec<f32>,
    high_passed: Vec<f32>,
}

#[derive(Clone, Default)]
struct Channel {
    /// Samples that do not yet fill a block.
    pending: Vec<f32>,
    /// 1 or -1, once a block has been mixed.
    polarity: Option<f32>,
}

impl Mixer {
    /// Takes samples by channel, and appends to `output` the blocks that they complete.
    pub fn push(&mut self, planes: &[Vec<f32>], sample_rate: u32, output: &mut Vec<f32>) {
        if planes.len() != self.channels.len() {
            self.flush(output);
            self.channels = vec![Channel::default(); planes.len()];
            self.sample_rate = sample_rate as f32;
        }
        if let [mono] = planes {
            return output.extend_from_slice(mono);
        }
        for (channel, plane) in self.channels.iter_mut().zip(planes) {
            channel.pending.extend_from_slice(plane);
        }
        let block_len = (BLOCK_SECONDS * self.sample_rate) as usize;
        while self.pending_len() >= block_len {
            self.mix(block_len, output);
        }
    }

    /// Appends what is left of a block.
    pub fn flush(&mut self, output: &mut Vec<f32>) {
        if self.pending_len() > 0 {
            self.mix(self.pending_len(), output);
        }
    }

    fn pending_len(&self) -> usize {
        self.channels.first().map_or(0, |first| first.pending.len())
    }

    fn mix(&mut self, len: usize, output: &mut Vec<f32>) {
        let start = output.len();
        output.resize(start + len, 0.0);
        self.reference.clear();
        self.reference.resize(len, 0.0);
        let gain = 1.0 / self.channels.len() as f32;
        let fade_len = FADE_SECONDS * self.sample_rate;
        for channel in &mut self.channels {
            high_pass(
                &channel.pending[..len],
                self.sample_rate,
                &mut self.high_passed,
            );
            let new = match correlation(&self.reference, &self.high_passed) {
                ..INVERT_BELOW => -1.0,
                RESTORE_ABOVE.. => 1.0,
                _ => channel.polarity.unwrap_or(1.0),
            };
            let old = channel.polarity.replace(new).unwrap_or(new);
            for (sum, sample) in self.reference.iter_mut().zip(&self.high_passed) {
                *sum += new * sample;
            }
            let samples = output[start..].iter_mut().zip(&channel.pending);
            for (index, (sum, sample)) in (0i32..).zip(samples) {
                let polarity = old + (new - old) * (index as f32 / fade_len).min(1.0);
                *sum += gain * polarity * sample;
            }
            channel.pending.drain(..len);
        }
    }
}

/// Two first-order filters in a row, which start at rest on the first sample.
fn high_pass(samples: &[f32], sample_rate: f32, output: &mut Vec<f32>) {
    // Single precision would decay to denormal numbers, which are slow, within a silent block.
    let decay = f64::from((-TAU * HIGH_PASS_HZ / sample_rate).exp());
    let (mut last_input, mut once, mut twice) = (f64::from(samples[0]), 0.0, 0.0);
    output.clear();
    output.extend(samples.iter().map(|&sample| {
        let (input, last_once) = (f64::from(sample), once);
        once = decay * once + (input - last_input);
        twice = decay * twice + (once - last_once);
        last_input = input;
        twice as f32
    }));
}

/// From -1 to 1, and 0 if either is silent.
fn correlation(a: &[f32], b: &[f32]) -> f32 {
    let (mut product, mut energy_a, mut energy_b) = (0.0, 0.0, 0.0);
    for (&a, &b) in a.iter().zip(b) {
        let (a, b) = (f64::from(a), f64::from(b));
        product += a * b;
        energy_a += a * a;
        energy_b += b * b;
    }
    (product / (energy_a * energy_b).sqrt().max(f64::MIN_POSITIVE)) as f32
}
