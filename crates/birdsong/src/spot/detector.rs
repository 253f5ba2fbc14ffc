//! Chooses the tracker that runs a spotter on a stream.

use super::Spotter;
use super::rescoring::RescoringTracker;
use super::tracker::CallTracker;
use crate::batch::stream::{Detector, EventStream};
use crate::corpus::audibility::{check_class_audible, class_low_hz};
use crate::error::Result;
use crate::sound::front_end::FrontEnd;

impl Detector for Spotter {
    fn front_end(&self) -> FrontEnd {
        self.front_end
    }

    fn stream(&self, sample_rate: u32) -> Result<EventStream> {
        self.front_end.check_audible("the stream", sample_rate)?;
        for class in self.classes.iter() {
            let low_hz = class_low_hz(&class.finder.weights, &self.bands.centres_hz);
            check_class_audible(&class.label, low_hz, sample_rate)?;
        }
        if let Some(rescoring) = &self.rescoring {
            let tracker = RescoringTracker::new(self, rescoring, sample_rate)?;
            return EventStream::resampled(sample_rate, sample_rate, tracker);
        }
        let spotter = self.clone();
        EventStream::on_mel_frames(
            sample_rate,
            self.front_end,
            self.bands.mel,
            CallTracker::memory(self),
            move |origin| CallTracker::new(&spotter, origin),
        )
    }
}
