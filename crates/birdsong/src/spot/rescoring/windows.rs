//! The network's windows on a stream. They overlap by half, and calls in one window share it.

use std::collections::HashMap;

use crate::error::Result;
use crate::features::network::{Network, NetworkInfo};
use crate::sound::frame_buffer::FrameBuffer;
use crate::sound::front_end::FrontEnd;

#[derive(Debug)]
pub(super) struct Windows {
    network: Network,
    front_end: FrontEnd,
    sound: FrameBuffer,
    has_ended: bool,
    /// By their first samples.
    described: HashMap<u64, Vec<f32>>,
}

impl Windows {
    pub fn new(network: &Network, front_end: FrontEnd) -> Self {
        Self {
            network: network.clone(),
            front_end,
            sound: FrameBuffer::new(1, 0),
            has_ended: false,
            described: HashMap::new(),
        }
    }

    /// Takes samples at the network's rate.
    pub fn push(&mut self, samples: &[f32]) {
        self.sound.extend(samples.iter().copied());
    }

    pub fn end(&mut self) {
        self.has_ended = true;
    }

    /// The description of the window that best centres a call, once all of that has been heard.
    pub fn around(&mut self, start: f64, end: f64) -> Result<Option<&[f32]>> {
        let (length, heard) = (self.length(), self.sound.frames().end);
        let wanted = first_sample(self.network.info(), (start + end) / 2.0);
        if wanted + length > heard && !self.has_ended {
            return Ok(None);
        }
        let first = wanted.min(heard.saturating_sub(length));
        if !self.described.contains_key(&first) {
            let samples = Vec::from_iter(self.sound.view(first..first + length).iter().copied());
            let description = self.network.describe(&samples, self.front_end)?;
            self.described.insert(first, description);
        }
        Ok(Some(&self.described[&first]))
    }

    /// No call that starts before `seconds` will be asked for.
    pub fn forget_before(&mut self, seconds: f64) {
        let last_window = self.sound.frames().end.saturating_sub(self.length());
        let needed = first_sample(self.network.info(), seconds).min(last_window);
        self.sound.forget_before(needed);
        self.described.retain(|&first, _| first >= needed);
    }

    fn length(&self) -> u64 {
        self.network.info().window_samples as u64
    }
}

/// The first sample of the window that best centres a moment.
pub(super) fn first_sample(network: &NetworkInfo, seconds: f64) -> u64 {
    let hop = network.window_samples as u64 / 2;
    let hops = seconds * f64::from(network.sample_rate) / hop as f64;
    (hops.round() as u64).saturating_sub(1) * hop
}
