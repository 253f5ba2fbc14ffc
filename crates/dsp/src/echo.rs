//! A model of reverberation: exponential decay of the power in each band.

use crate::error::{Result, check_range};

/// How an [`Echo`] builds up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attack {
    /// It rises as slowly as it decays. This estimates the echo's power, so that it can be
    /// subtracted.
    Gradual,
    /// It rises at once. This is an upper bound on the echo's power, so anything above it is a new
    /// sound.
    Instant,
}

/// Follows the power in each band, and lets it die away exponentially.
///
/// ```
/// use birdsong_dsp::{Attack, Echo};
///
/// let mut echo = Echo::new(1, 0.75, Attack::Gradual)?;
/// assert_eq!([16.0, 0.0].map(|power| echo.push([power])[0]), [4.0, 3.0]);
/// let mut echo = Echo::new(1, 0.75, Attack::Instant)?;
/// assert_eq!([16.0, 0.0].map(|power| echo.push([power])[0]), [16.0, 12.0]);
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Echo {
    decay: f32,
    attack: Attack,
    power: Vec<f32>,
}

impl Echo {
    /// An echo that keeps the share `decay` of its power from one frame to the next.
    pub fn new(bands: usize, decay: f32, attack: Attack) -> Result<Self> {
        check_range("the echo's decay", decay, 0.0..=1.0)?;
        Ok(Self {
            decay,
            attack,
            power: vec![0.0; bands],
        })
    }

    /// Takes a frame's power in each band, and returns the echo's. Keep the powers above a small
    /// floor, or the echo decays into denormal numbers, which are slow to compute with.
    pub fn push(&mut self, power: impl IntoIterator<Item = f32>) -> &[f32] {
        let (decay, bands) = (self.decay, self.power.iter_mut().zip(power));
        match self.attack {
            Attack::Gradual => {
                bands.for_each(|(echo, new)| *echo = decay * *echo + (1.0 - decay) * new)
            }
            Attack::Instant => bands.for_each(|(echo, new)| *echo = (decay * *echo).max(new)),
        }
        &self.power
    }
}
