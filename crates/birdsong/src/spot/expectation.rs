//! What training expects of a class.

/// How one class did in training, at the threshold that was chosen for it.
///
/// These are forecasts from little sound. [`evaluate_spotting`](crate::events::evaluate_spotting)
/// measures a spotter on recordings that it has not heard.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Expectation {
    /// The marked calls that were each tested by scorers that had not learned from them.
    pub held_out_calls: usize,
    /// How many of them were found.
    pub held_out_found: usize,
    /// Whether whole recordings were held out. If not, recall on another bird will be lower.
    pub across_recordings: bool,
    /// The false alarms in sound that is known to hold no call, by cross-validation.
    pub absent: EventRate,
    /// The events in sound that nobody has reviewed. Some of them may be calls.
    pub unreviewed: EventRate,
    /// The false alarms among generated birds that were not trained on. Those are denser than a real
    /// survey's, and nearer the calls in pitch and length. With a pretrained network there are none,
    /// since they exist only as spectrograms.
    pub generated: EventRate,
}

impl Expectation {
    /// The share of held-out calls that were found, unless there was only one call.
    pub fn recall(&self) -> Option<f64> {
        (self.held_out_calls > 0).then(|| self.held_out_found as f64 / self.held_out_calls as f64)
    }
}

/// The unmarked events that were reported in some sound.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct EventRate {
    /// How many there were.
    pub events: usize,
    /// The length of the sound.
    pub seconds: f64,
}

impl EventRate {
    /// Events an hour, if there was any sound.
    pub fn per_hour(&self) -> Option<f64> {
        (self.seconds > 0.0).then(|| 3600.0 * self.events as f64 / self.seconds)
    }
}
