//! Pitch and volume tracks.

use std::sync::Arc;

use birdsong_dsp::{PitchSettings, Tracks};

use crate::error::Result;
use crate::sound::recording::Recording;

impl Recording {
    pub(crate) fn tracks(&self, settings: &PitchSettings) -> Result<Arc<Tracks>> {
        let rate = settings.sample_rate;
        if self.front_end().sample_rate() != rate {
            return Err(self.fault(format!("was not read at the model's {rate} Hz")));
        }
        self.feature(settings, || {
            settings
                .analyse(self.samples())
                .map_err(|error| self.fault(error))
        })
    }
}
